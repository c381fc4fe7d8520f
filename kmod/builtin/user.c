// SPDX-License-Identifier: GPL-2.0
/*
 * getrandom(2), /dev/random and /dev/urandom: when they wait. What they do then is in
 * src/interface/system_calls.rs.
 */

#include <linux/fs.h>
#include <linux/poll.h>
#include <linux/random.h>
#include <linux/syscalls.h>

#include "../c/glue.h"
#include "../c/system.h"
#include "builtin.h"

/* Jitter usually brings the first seed well within this time. */
#define URANDOM_PATIENCE (2 * HZ)

static int await_ready(bool may_sleep)
{
	if (may_sleep)
		return wait_for_random_bytes();
	return rng_is_initialized() ? 0 : -EAGAIN;
}

SYSCALL_DEFINE3(getrandom, char __user *, buf, size_t, len, unsigned int, flags)
{
	int err = lrng_check_getrandom_flags(flags);

	if (!err && !(flags & GRND_INSECURE))
		err = await_ready(!(flags & GRND_NONBLOCK));
	return err ?: lrng_system_read_to(buf, len);
}

static ssize_t read_random(struct kiocb *request, struct iov_iter *to)
{
	return await_ready(lrng_c_may_wait(request)) ?: lrng_system_read(to);
}

/* Reads that come too early give the seed a chance, until one of them has waited in vain. */
static ssize_t read_urandom(struct kiocb *request, struct iov_iter *to)
{
	static bool in_vain;

	if (!rng_is_initialized() && !READ_ONCE(in_vain) &&
	    !wait_event_killable_timeout(lrng_ready_wait, rng_is_initialized(), URANDOM_PATIENCE))
		WRITE_ONCE(in_vain, true);
	if (!rng_is_initialized())
		pr_notice_ratelimited("lrng: %s reads /dev/urandom before a full seed\n",
				      current->comm);
	return lrng_system_read(to);
}

static __poll_t poll_random(struct file *file, poll_table *table)
{
	poll_wait(file, &lrng_ready_wait, table);
	if (rng_is_initialized())
		return EPOLLIN | EPOLLRDNORM;
	return EPOLLOUT | EPOLLWRNORM;
}

static int watch(int descriptor, struct file *file, int on)
{
	return fasync_helper(descriptor, file, on, &lrng_async_files);
}

#define LRNG_COMMON_OPERATIONS				\
	.llseek = noop_llseek,				\
	.write_iter = lrng_system_write,		\
	.splice_read = copy_splice_read,		\
	.splice_write = iter_file_splice_write,		\
	.unlocked_ioctl = lrng_system_ioctl,		\
	.compat_ioctl = compat_ptr_ioctl,		\
	.fasync = watch

const struct file_operations random_fops = {
	LRNG_COMMON_OPERATIONS,
	.read_iter = read_random,
	.poll = poll_random,
};

const struct file_operations urandom_fops = {
	LRNG_COMMON_OPERATIONS,
	.read_iter = read_urandom,
};
