/* What the manual pages promise of the replaced calls. `cargo xtask capi` runs this preloaded. */
#include "check.h"
#include "sandbox.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/random.h>

#define FAILS(call, error) CHECK((errno = 0, call) == -1 && errno == (error))

/* Out of the compiler's sight, which would warn. */
static char *volatile null;

static void by_getrandom(void *buf, size_t len)
{
    CHECK(getrandom(buf, len, 0) == (ssize_t)len);
}

static void by_getentropy(void *buf, size_t len)
{
    CHECK(getentropy(buf, len) == 0);
}

static uint64_t uniform(uint64_t bound)
{
    return arc4random_uniform((uint32_t)bound);
}

/* This program stands in for syscall(), to see what the library asks of the kernel and gets. */
static long (*real_syscall)(long, ...);
static unsigned kernel_calls;
static unsigned char watched[256], from_the_kernel[sizeof watched];

long syscall(long number, ...)
{
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    long result = real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
    kernel_calls += number == SYS_getrandom;
    if (number == SYS_getrandom && words[0] == (long)watched)
        memcpy(from_the_kernel, watched, sizeof watched);
    return result;
}

static void the_calls_are_replaced(void)
{
    void *calls[] = {getrandom, getentropy, arc4random, arc4random_buf, arc4random_uniform};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        Dl_info where;
        CHECK(dladdr(calls[i], &where) && strstr(where.dli_fname, "liblrng-preload.so"));
    }
}

static void buffers_are_filled_exactly(void)
{
    check_fills(by_getrandom, SIZE_MAX);
    check_fills(by_getentropy, 256);
    check_fills(arc4random_buf, SIZE_MAX);
    by_getrandom(null, 0);
    by_getentropy(null, 0);
}

static void numbers_are_unbiased(void)
{
    uint32_t set = 0;
    check_unbiased(uniform, 32);
    for (int i = 0; i < 100; i++)
        set |= arc4random();
    CHECK(set == UINT32_MAX);
}

static void children_differ(void)
{
    check_children_differ(by_getrandom);
    check_children_differ(by_getentropy);
    check_children_differ(arc4random_buf);
}

static void flags_are_checked(void)
{
    for (unsigned flags = 0; flags < 16; flags++) {
        unsigned char bytes[200] = {0};
        if (flags >= 8 || (flags & GRND_RANDOM && flags & GRND_INSECURE)) {
            FAILS(getrandom(bytes, 32, flags), EINVAL);
            FAILS(getrandom(bytes, 0, flags), EINVAL);
            FAILS(getrandom(bytes, 200, flags), EINVAL);
            CHECK(zeros(bytes, 200) == 200);
        } else {
            CHECK(getrandom(bytes, 32, flags) == 32 && zeros(bytes, 32) < 16);
            CHECK(getrandom(bytes, 200, flags) == 200 && zeros(bytes, 200) < 16);
        }
    }
}

static void bad_addresses_are_errors(void)
{
    size_t page = (size_t)getpagesize();
    char *two = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *volatile read_only = two + page;
    CHECK(two != MAP_FAILED && mprotect(read_only, page, PROT_READ) == 0);
    FAILS(getrandom(null, 1, 0), EFAULT);
    FAILS(getrandom(null + 1, 16, 0), EFAULT);
    FAILS(getrandom(read_only, 16, 0), EFAULT);
    CHECK(getrandom(read_only - 100, 200, 0) == 100);
    CHECK(getrandom(two, 2 * page, 0) == (ssize_t)page);
    FAILS(getentropy(null, 1), EFAULT);
    FAILS(getentropy(read_only - 100, 101), EFAULT);
    FAILS(getentropy(two, 257), EIO);
}

/* One page of six is read-only, or none is. Ranges begin and end on both sides of each boundary. */
static void every_count_and_error_is_the_kernels(void)
{
    enum { PAGES = 6 };
    static const long nearby[] = {-70, -33, -2, -1, 0, 1, 2, 33, 70};
    const long page = getpagesize(), near = sizeof nearby / sizeof *nearby;
    for (long bad = 0; bad <= PAGES; bad++) {
        size_t size = (size_t)((PAGES + 2) * page);
        unsigned char *all =
            mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(all != MAP_FAILED && (bad == PAGES || !mprotect(all + bad * page, page, PROT_READ)));
        for (long first = near; first < PAGES * near; first++)
            for (long last = first; last < (PAGES + 1) * near; last++) {
                unsigned char *start = all + first / near * page + nearby[first % near];
                size_t len = (size_t)(all + last / near * page + nearby[last % near] - start);
                errno = 0;
                long expected = real_syscall(SYS_getrandom, start, len, 0);
                int expected_errno = errno;
                size_t count = expected < 0 ? 0 : (size_t)expected;
                CHECK(madvise(all, size, MADV_DONTNEED) == 0);
                errno = 0;
                CHECK(getrandom(start, len, 0) == expected && errno == expected_errno);
                CHECK(zeros(start, count) < 8 + count / 16);
                CHECK(zeros(all, size) - zeros(start, count) == size - count);
            }
    }
}

static void success_leaves_errno_alone(void)
{
    char bytes[8];
    errno = EDOM;
    arc4random_buf(bytes, 8);
    by_getrandom(bytes, 8);
    by_getentropy(bytes, 8);
    CHECK(uniform(arc4random()) < UINT32_MAX && errno == EDOM);
}

static void before_the_kernel_is_ready_nothing_waits_unasked(void)
{
    unsigned char bytes[32] = {0};
    fake_the_kernel(SECCOMP_RET_ERRNO | EAGAIN, FLAGS, GRND_INSECURE);
    FAILS(getrandom(bytes, 32, GRND_NONBLOCK), EAGAIN);
    /* A call that would wait, as lrng's for its seed does, ends the test. */
    fake_the_kernel(SECCOMP_RET_KILL_PROCESS, FLAGS, GRND_INSECURE | GRND_NONBLOCK);
    CHECK(getrandom(bytes, 32, GRND_INSECURE) == 32 && zeros(bytes, 32) < 16);
}

static void a_kernel_that_writes_nothing_is_no_success(void)
{
    char bytes[8];
    fake_the_kernel(SECCOMP_RET_ERRNO | 0, FLAGS, 0);
    CHECK(getrandom(bytes, 8, 0) == 0 && getentropy(bytes, 8) == -1);
}

static void check_arc4random_works(void)
{
    uint32_t set = 0;
    errno = EDOM;
    check_fills(arc4random_buf, SIZE_MAX);
    for (int i = 0; i < 100; i++) {
        set |= arc4random();
        CHECK(uniform(6) < 6);
    }
    CHECK(set == UINT32_MAX && errno == EDOM);
}

static void when_lrng_fails_the_kernel_serves(void)
{
    starve();
    errno = EDOM;
    check_fills(by_getrandom, SIZE_MAX);
    check_fills(by_getentropy, 256);
    CHECK(errno == EDOM);
    check_arc4random_works();
    check_unbiased(uniform, 32);
}

static void without_the_system_call_the_c_library_serves_arc4random(void)
{
    starve();
    fake_the_kernel(SECCOMP_RET_ERRNO | ENOSYS, FLAGS, 0);
    check_arc4random_works();
}

static int kernels_answer;

static void word_from_a_failing_kernel(void)
{
    alarm(10);
    starve();
    fake_the_kernel(SECCOMP_RET_ERRNO | (unsigned)kernels_answer, FLAGS, 0);
    _exit(arc4random() & 1);
}

static void arc4random_aborts_where_glibc_aborts_or_spins(void)
{
    kernels_answer = EPERM;
    check_aborts(word_from_a_failing_kernel, "Fatal glibc error");
    kernels_answer = EINTR;
    check_aborts(word_from_a_failing_kernel, "neither lrng nor the kernel");
    kernels_answer = 0;
    check_aborts(word_from_a_failing_kernel, "neither lrng nor the kernel");
}

static void endless_interruptions_are_an_error(void)
{
    unsigned char key[32];
    alarm(10);
    fake_the_kernel(SECCOMP_RET_ERRNO | EINTR, FLAGS, 0);
    FAILS(getrandom(key, 32, 0), EINTR);
    FAILS(getrandom(watched, sizeof watched, 0), EINTR);
    FAILS(getentropy(key, 32), EIO);
}

static void exit_successfully(int signal)
{
    (void)signal;
    _exit(0);
}

static void before_the_kernel_is_ready_getentropy_outlasts_signals(void)
{
    unsigned char key[32];
    /* The later filter decides: a call that would wait is interrupted, and any other gets EAGAIN. */
    fake_the_kernel(SECCOMP_RET_ERRNO | EAGAIN, FLAGS, 0);
    fake_the_kernel(SECCOMP_RET_ERRNO | EINTR, FLAGS, GRND_NONBLOCK);
    signal(SIGALRM, exit_successfully);
    ualarm(100000, 0);
    _exit(getentropy(key, 32) == 0 ? 2 : 1);
}

static void while_lrng_works_no_byte_is_the_kernels_alone(void)
{
    for (size_t len = 1; len <= sizeof watched; len++) {
        unsigned char changed[sizeof watched] = {0};
        for (int round = 0; round < 8; round++) {
            memset(watched, 0, sizeof watched);
            (round % 2 ? by_getrandom : by_getentropy)(watched, len);
            for (size_t at = 0; at < len; at++)
                changed[at] |= watched[at] ^ from_the_kernel[at];
        }
        CHECK(zeros(changed, len) == 0);
    }
}

static void a_short_request_makes_one_system_call(void)
{
    CHECK(getrandom(watched, 1, GRND_INSECURE) == 1);
    for (size_t len = 1; len <= 192; len++) {
        kernel_calls = 0;
        by_getrandom(watched, len);
        by_getentropy(watched, len);
        CHECK(getrandom(watched, len, GRND_INSECURE) == (ssize_t)len && kernel_calls == 3);
    }
}

static void a_sandbox_set_up_after_the_first_draw_needs_only_getrandom(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrandom, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    arc4random();
    install_filter(rules, sizeof rules / sizeof *rules);
    check_fills(by_getrandom, SIZE_MAX);
    check_fills(by_getentropy, 256);
    check_fills(arc4random_buf, SIZE_MAX);
}

static void when_both_fail_the_error_is_the_kernels(void)
{
    unsigned char key[32];
    fake_the_kernel(SECCOMP_RET_ERRNO | EPERM, LENGTH, 1);
    FAILS(getrandom(key, 32, 0), EPERM);
    FAILS(getentropy(key, 32), EPERM);
    FAILS(getrandom(watched, sizeof watched, 0), EPERM);
}

/* A thread reseeds after 2^20 requests at most. */
static void past_a_reseed(void *buf, size_t len)
{
    for (long i = 0; i <= 1 << 20; i++)
        arc4random_buf(buf, len);
}

static void the_stated_stack_is_enough(void)
{
    check_fits_the_stack(by_getrandom);
    check_fits_the_stack(by_getentropy);
    check_fits_the_stack(past_a_reseed);
}

static void a_cancelled_thread_finishes_its_draw(void)
{
    check_is_no_cancellation_point(by_getentropy);
}

int main(void)
{
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    RUN(the_calls_are_replaced);
    RUN(buffers_are_filled_exactly);
    RUN(numbers_are_unbiased);
    RUN(children_differ);
    RUN(flags_are_checked);
    RUN(bad_addresses_are_errors);
    RUN(every_count_and_error_is_the_kernels);
    RUN(success_leaves_errno_alone);
    RUN(before_the_kernel_is_ready_nothing_waits_unasked);
    RUN(a_kernel_that_writes_nothing_is_no_success);
    RUN(endless_interruptions_are_an_error);
    RUN(before_the_kernel_is_ready_getentropy_outlasts_signals);
    RUN(while_lrng_works_no_byte_is_the_kernels_alone);
    RUN(a_short_request_makes_one_system_call);
    RUN(a_sandbox_set_up_after_the_first_draw_needs_only_getrandom);
    RUN(the_stated_stack_is_enough);
    RUN(a_cancelled_thread_finishes_its_draw);
    /* Under another profile these failures abort, which profile.c tests. */
    if (getenv("LRNG_PROFILE"))
        return 0;
    RUN(when_lrng_fails_the_kernel_serves);
    RUN(without_the_system_call_the_c_library_serves_arc4random);
    RUN(arc4random_aborts_where_glibc_aborts_or_spins);
    RUN(when_both_fail_the_error_is_the_kernels);
    return 0;
}
