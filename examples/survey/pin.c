/*
 * Preloaded by `cargo xtask examples --survey`, makes one source of random bytes constant: what
 * the preload library serves or, with -DKERNEL, what the kernel does. For tests only.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

static void pin(const char *function, void *buf, long len)
{
#ifdef KERNEL
    const char *expected = "libc.so";
#else
    const char *expected = "liblrng_preload.so";
#endif
    Dl_info server;
    if (!dladdr(dlsym(RTLD_NEXT, function), &server) || !strstr(server.dli_fname, expected))
        abort();
    if (len > 0)
        memset(buf, 2, (size_t)len);
}

ssize_t getrandom(void *buf, size_t len, unsigned flags)
{
    ssize_t got = NEXT(getrandom)(buf, len, flags);
    pin(__func__, buf, got);
    return got;
}

int getentropy(void *buf, size_t len)
{
    int error = NEXT(getentropy)(buf, len);
    pin(__func__, buf, error ? 0 : (long)len);
    return error;
}

#ifdef KERNEL
long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long got = NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    if (number == SYS_getrandom)
        pin(__func__, (void *)words[0], got);
    return got;
}
#endif
