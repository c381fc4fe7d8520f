/* liblrng and the preload library beside glibc. Run it with `cargo xtask capi --bench`. */
#define _DEFAULT_SOURCE
#include <dlfcn.h>
#include <lrng.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

enum { ROUNDS = 41, BULK = 64 << 10 };

static unsigned char buffer[BULK];
static volatile uint32_t sink;

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Defines a function that gives the time of one call, from a loop of direct calls. */
#define TIMED(name, call)                                                                          \
    static double name(uint32_t calls)                                                             \
    {                                                                                              \
        double start = nanoseconds();                                                              \
        for (uint32_t i = 0; i < calls; i++)                                                       \
            call;                                                                                  \
        return (nanoseconds() - start) / calls;                                                    \
    }

/* The bound takes values from 2 to 2^20 + 1, since glibc's time depends on it. */
#define BOUND (2 + (i * 2654435761u >> 12))

TIMED(idle, sink = lrng_strerror(0) != NULL)
TIMED(our_word, sink = lrng_u32())
TIMED(their_word, sink = arc4random())
TIMED(our_bounded, sink = lrng_below_u32(BOUND))
TIMED(their_bounded, sink = arc4random_uniform(BOUND))
TIMED(our_short, lrng_bytes(buffer, 32))
TIMED(our_key, sink = (uint32_t)lrng_fill(buffer, 32))
TIMED(their_short, arc4random_buf(buffer, 32))
TIMED(our_bulk, lrng_bytes(buffer, BULK))
TIMED(their_bulk, arc4random_buf(buffer, BULK))

/* The preload library is opened rather than preloaded, so that plain names are still glibc's. */
static struct {
    __typeof__(getrandom) *getrandom;
    __typeof__(getentropy) *getentropy;
    __typeof__(arc4random) *arc4random;
    __typeof__(arc4random_buf) *arc4random_buf;
    __typeof__(arc4random_uniform) *arc4random_uniform;
} preload;

static size_t len;

TIMED(preloaded_getrandom, sink = (uint32_t)preload.getrandom(buffer, len, 0))
TIMED(their_getrandom, sink = (uint32_t)getrandom(buffer, len, 0))
TIMED(preloaded_getentropy, sink = (uint32_t)preload.getentropy(buffer, 32))
TIMED(their_getentropy, sink = (uint32_t)getentropy(buffer, 32))
TIMED(preloaded_word, sink = preload.arc4random())
TIMED(preloaded_short, preload.arc4random_buf(buffer, 32))
TIMED(preloaded_bounded, sink = preload.arc4random_uniform(BOUND))

static int ascending(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double *values)
{
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

/*
 * The two take turns of about 10 ms, so that a change in the machine's speed meets both.
 * A target of 0 means none.
 */
static void compare(const char *name, double ours(uint32_t), double theirs(uint32_t), double target)
{
    ours(1); /* A thread's first draw seeds its generator. */
    uint32_t our_calls = 1 + (uint32_t)(1e7 / ours(2000));
    uint32_t their_calls = 1 + (uint32_t)(1e7 / theirs(200));
    double our[ROUNDS], their[ROUNDS], ratio[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        our[round] = ours(our_calls);
        their[round] = theirs(their_calls);
        ratio[round] = their[round] / our[round];
    }
    printf("%-40s %10.1f %10.1f %7.2f", name, median(our), median(their), median(ratio));
    if (target > 0)
        printf(" %7.2f %s", target, median(ratio) >= target ? "met" : "MISSED");
    putchar('\n');
}

/* The targets are for a CPU whose generator is fast. */
static void compare_preloaded(void)
{
    void *library = dlopen("liblrng-preload.so", RTLD_NOW);
#define FIND(function) (preload.function = dlsym(library, #function))
    if (!library || !FIND(getrandom) || !FIND(getentropy) || !FIND(arc4random) ||
        !FIND(arc4random_buf) || !FIND(arc4random_uniform)) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    static const size_t lens[] = {4, 32, 192, 193, 256, 4096, BULK};
    for (size_t i = 0; i < sizeof lens / sizeof *lens; i++) {
        char name[40];
        len = lens[i];
        snprintf(name, sizeof name, "preloaded getrandom, %zu B", len);
        compare(name, preloaded_getrandom, their_getrandom, len <= 256 ? 0.7 : 0);
    }
    compare("preloaded getentropy, 32 B", preloaded_getentropy, their_getentropy, 0.7);
    compare("preloaded arc4random", preloaded_word, their_word, 1.25);
    compare("preloaded arc4random_buf, 32 B", preloaded_short, their_short, 1.25);
    compare("preloaded arc4random_uniform", preloaded_bounded, their_bounded, 1.25);
}

int main(void)
{
    struct lrng_info info;
    struct lrng_source_info os = {0};
    if (lrng_init(NULL, 0) != LRNG_OK || lrng_status(&info, sizeof info) != LRNG_OK)
        return 1;
    for (size_t index = 0; strcmp(os.name, "os") != 0; index++)
        if (lrng_source_status(index, &os, sizeof os) != LRNG_OK)
            return 1;
    printf("%s on %s, the OS by %s, medians of %d rounds\n", info.drng, info.backend, os.read_by,
           ROUNDS);
    printf("%-40s %10s %10s %7s %7s\n", "", "lrng, ns", "glibc, ns", "ratio", "target");
    compare("lrng_strerror (a bare call) : arc4random", idle, their_word, 0);
    compare("lrng_u32 : arc4random", our_word, their_word, 0);
    compare("lrng_below_u32 : arc4random_uniform", our_bounded, their_bounded, 0);
    compare("lrng_bytes : arc4random_buf, 32 B", our_short, their_short, 0);
    compare("lrng_bytes : arc4random_buf, 64 KiB", our_bulk, their_bulk, 0);
    compare("lrng_fill : arc4random_buf, 32 B", our_key, their_short, 0);
    compare_preloaded();
    return 0;
}
