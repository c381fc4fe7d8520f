/* SPDX-License-Identifier: GPL-2.0 */
/* What the livepatch and the built-in kernel share, chiefly src/interface/system*.rs. */
#ifndef _LRNG_SYSTEM_H
#define _LRNG_SYSTEM_H

#include <linux/fs.h>
#include <linux/random.h>
#include <linux/uio.h>

/* As Server there. */
enum lrng_server {
	LRNG_SERVER_STOCK,
	LRNG_SERVER_SWITCHING,
	LRNG_SERVER_LRNG,
};

void lrng_system_set_server(enum lrng_server server);
ssize_t lrng_system_read(struct iov_iter *to);
ssize_t lrng_system_write(struct kiocb *request, struct iov_iter *from);
long lrng_system_ioctl(struct file *file, unsigned int request, unsigned long argument);

static inline int lrng_check_getrandom_flags(unsigned int flags)
{
	switch (flags & ~GRND_NONBLOCK) {
	case 0:
	case GRND_RANDOM:
	case GRND_INSECURE:
		return 0;
	default:
		return -EINVAL;
	}
}

static inline ssize_t lrng_system_read_to(void __user *buf, size_t len)
{
	struct iov_iter to;

	return import_ubuf(ITER_DEST, buf, len, &to) ?: lrng_system_read(&to);
}

#endif /* _LRNG_SYSTEM_H */
