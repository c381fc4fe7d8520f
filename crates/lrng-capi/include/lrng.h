/*
 * liblrng: a cryptographic random number generator that accounts for its entropy. See lrng(3).
 *
 * Nothing needs setting up. Every function may be called from any thread, and a child of fork()
 * never repeats its parent. None reports through errno, and drawing leaves it as it was.
 *
 * A call needs 6 KiB of free stack. lrng(3) names the platforms and sandboxes that need more.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef LRNG_H
#define LRNG_H

#include <stddef.h>
#include <stdint.h>

#ifdef __has_attribute
#if __has_attribute(__warn_unused_result__)
#define LRNG_MUST_USE __attribute__((__warn_unused_result__))
#endif
/* Saves a jump in each call to the shared library. */
#if __has_attribute(__noplt__)
#define LRNG_DIRECT __attribute__((__noplt__))
#endif
#endif
#ifndef LRNG_MUST_USE
#define LRNG_MUST_USE
#endif
#ifndef LRNG_DIRECT
#define LRNG_DIRECT
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions that return an int give. Later versions may add negative codes. */
#define LRNG_OK 0
#define LRNG_ERR_INVALID (-1)
#define LRNG_ERR_NOT_SEEDED (-2)
#define LRNG_ERR_SELF_TEST (-3)
#define LRNG_ERR_MEMORY (-4)
#define LRNG_ERR_NO_SNAPSHOT_COUNTER (-5)
#define LRNG_ERR_ALREADY_INITIALIZED (-6)
#define LRNG_ERR_FAILED (-7)
#define LRNG_ERR_NO_SUCH_SOURCE (-8)

/* A constant string that describes any code. */
LRNG_DIRECT const char *lrng_strerror(int code);

/*
 * For keys and nonces. Nothing is buffered, and each call mixes in new noise, so copies of a
 * virtual machine diverge if the CPU has a generator. If the generator fails, buf is zeroed.
 * Here and below, buf is len writable bytes, and may be null if len is 0.
 */
LRNG_MUST_USE int lrng_fill(void *buf, size_t len);

/*
 * For long-term keys. It reseeds from the sources before every 256 bits, and so is far slower.
 * If any of those seeds falls short, it fails and buf is zeroed.
 */
LRNG_MUST_USE int lrng_fill_prediction_resistant(void *buf, size_t len);

/*
 * The fastest calls, from a buffer that each thread has. Without a snapshot counter, that repeats
 * in each copy of a virtual machine. If there is no full seed, they print the cause and abort.
 */
LRNG_DIRECT void lrng_bytes(void *buf, size_t len);
LRNG_DIRECT uint8_t lrng_u8(void);
LRNG_DIRECT uint16_t lrng_u16(void);
LRNG_DIRECT uint32_t lrng_u32(void);
LRNG_DIRECT uint64_t lrng_u64(void);

/* The same, uniform from 0 to bound - 1. A bound of 0 gives 0. */
LRNG_DIRECT uint32_t lrng_below_u32(uint32_t bound);
LRNG_DIRECT uint64_t lrng_below_u64(uint64_t bound);

/* Makes lrng_init() fail where a restored snapshot would go unnoticed. */
#define LRNG_REQUIRE_SNAPSHOT_COUNTER 1u
/*
 * Makes lrng_init() open and map no snapshot counter, since a checkpoint, as by CRIU, cannot save
 * that mapping. Pass it before the first draw, and call lrng_notify_copied() after each restore.
 * The two flags together are invalid.
 */
#define LRNG_NO_SNAPSHOT_COUNTER 2u

/*
 * Optional: seeds now, under the profile "standard" (or null), "independent" or "sp800-90c".
 * Call it before dropping privileges. Only one call can succeed. One that fails changes nothing,
 * so later draws use "standard". It calls malloc(), and aborts if that fails.
 */
LRNG_MUST_USE int lrng_init(const char *profile, unsigned flags);

/*
 * Seeds from the sources now. Every thread's next byte depends on the new seed. If that falls short,
 * with LRNG_ERR_NOT_SEEDED, a generator that was seeded stays usable.
 */
int lrng_reseed(void);

/* Says that the process has been restored from a copy. It reseeds before its next byte. */
void lrng_notify_copied(void);

/*
 * Mixes in len bytes, with no credit, before any thread's next byte. They need not be secret or
 * random. data may be null if len is 0. Call it after lrng_init(), which starts a new generator.
 */
int lrng_add_data(const void *data, size_t len);

/*
 * Repeats the known-answer tests that run before the first output. After LRNG_ERR_SELF_TEST there
 * is no output until they pass.
 */
LRNG_MUST_USE int lrng_self_test(void);

struct lrng_info {
    uint64_t seeds;               /* seeds that had enough credit to count */
    uint32_t seeded;              /* 1 if fully seeded, which happens on first use */
    uint32_t credited_bits;       /* of the latest seed */
    int32_t problem;              /* LRNG_OK, or why the latest seed did not count */
    uint32_t fill_mixes_cpu_word; /* 1 if lrng_fill() has a CPU generator to mix in */
    char profile[32];
    char drng[32];                /* such as "ctr-aes256" */
    char backend[32];             /* such as "vaes" */
    char fork_protection[32];     /* "wipe-on-fork", "process-id" or "not-needed" */
    char snapshot_counter[32];    /* "vmclock", "sysgenid", "kernel-module", or empty */
};

/*
 * Reports without seeding. Pass sizeof *info. Later versions add fields only at the end, accept the
 * size of every earlier one and write no further. Fields that this library lacks are zeroed.
 * It calls malloc(), and aborts if that fails.
 */
int lrng_status(struct lrng_info *info, size_t size);

#define LRNG_HEALTH_STARTING 0u /* it has given nothing yet, or is in its start-up test */
#define LRNG_HEALTH_HEALTHY 1u
#define LRNG_HEALTH_FAILED 2u   /* permanently, so it earns no credit */

struct lrng_source_info {
    uint64_t failures;      /* health failures, and reads that gave less than was asked */
    uint32_t health;        /* one of LRNG_HEALTH_* */
    uint32_t credited_bits; /* in the latest seed */
    char name[32];          /* such as "os", "cpu" or "jitter" */
    char read_by[32];       /* such as "vdso" or "rdseed", or "none" if this machine lacks it */
};

/*
 * As lrng_status(), for one source. Count index up from 0 until LRNG_ERR_NO_SUCH_SOURCE, and know
 * a source by its name, since later versions may have others.
 */
int lrng_source_status(size_t index, struct lrng_source_info *info, size_t size);

#ifdef __cplusplus
}
#endif

#undef LRNG_MUST_USE
#undef LRNG_DIRECT

#endif
