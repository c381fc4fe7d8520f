/* lrng.h, as a program sees it. `cargo xtask capi` links this in each way, and runs it. */
#include "check.h"

#include <lrng.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void fill(void *buf, size_t len)
{
    CHECK(lrng_fill(buf, len) == LRNG_OK);
}

static void fill_resistant(void *buf, size_t len)
{
    CHECK(lrng_fill_prediction_resistant(buf, len) == LRNG_OK);
}

static struct lrng_source_info source(const char *name)
{
    struct lrng_source_info info;
    for (size_t index = 0;; index++) {
        CHECK(lrng_source_status(index, &info, sizeof info) == LRNG_OK);
        if (strcmp(info.name, name) == 0)
            return info;
    }
}

static struct lrng_info status(void)
{
    struct lrng_info info;
    CHECK(lrng_status(&info, sizeof info) == LRNG_OK);
    return info;
}

static void buffers_are_filled_exactly(void)
{
    check_fills(lrng_bytes, SIZE_MAX);
    check_fills(fill, SIZE_MAX);
    check_fills(fill_resistant, 256);
    fill_resistant(NULL, 0);
    lrng_bytes(NULL, 0);
    fill(NULL, 0);
}

static void every_bit_of_a_word_varies(void)
{
    const uint64_t masks[] = {UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX};
    uint64_t set[4] = {0}, clear[4] = {0};
    for (int round = 0; round < 5000; round++) {
        const uint64_t words[] = {lrng_u8(), lrng_u16(), lrng_u32(), lrng_u64()};
        for (int i = 0; i < 4; i++) {
            set[i] |= words[i];
            clear[i] |= words[i] ^ masks[i];
        }
    }
    CHECK(memcmp(set, masks, sizeof set) == 0 && memcmp(clear, masks, sizeof clear) == 0);
}

static uint64_t below_u32(uint64_t bound)
{
    return lrng_below_u32((uint32_t)bound);
}

static void bounded_numbers_are_unbiased(void)
{
    check_unbiased(below_u32, 32);
    check_unbiased(lrng_below_u64, 64);
}

static void children_differ(void)
{
    check_children_differ(lrng_bytes);
    check_children_differ(fill);
    check_children_differ(fill_resistant);
}

static void a_cancelled_thread_finishes_its_draw(void)
{
    check_is_no_cancellation_point(lrng_bytes);
}

static void every_other_call(void *buf, size_t len)
{
    CHECK(lrng_init("sp800-90c", 0) == LRNG_OK && lrng_reseed() == LRNG_OK && status().seeded);
    lrng_notify_copied();
    lrng_bytes(buf, len);
    lrng_notify_copied();
    fill(buf, len);
    CHECK(lrng_add_data(buf, len) == LRNG_OK && lrng_self_test() == LRNG_OK);
    CHECK(source("jitter").health == LRNG_HEALTH_HEALTHY);
}

static void the_stated_stack_is_enough(void)
{
    check_fits_the_stack(lrng_bytes);
    check_fits_the_stack(fill);
    check_fits_the_stack(fill_resistant);
    check_fits_the_stack(every_other_call);
}

static void drawing_leaves_errno_alone(void)
{
    char bytes[8];
    errno = EDOM;
    lrng_u32();
    fill(bytes, sizeof bytes);
    fill_resistant(bytes, sizeof bytes);
    CHECK(errno == EDOM);
}

static void status_follows_seeding(void)
{
    CHECK(!status().seeded && status().seeds == 0);
    lrng_u8();
    struct lrng_info info = status();
    CHECK(info.seeded && info.seeds == 1 && info.credited_bits >= 256 && info.problem == LRNG_OK);
    CHECK(strcmp(info.profile, "standard") == 0 && *info.drng && *info.backend);
    const char *forks = info.fork_protection;
    CHECK(strcmp(forks, "wipe-on-fork") == 0 || strcmp(forks, "process-id") == 0);
    CHECK(lrng_reseed() == LRNG_OK && status().seeds == 2);
    lrng_notify_copied();
    lrng_u8();
    CHECK(status().seeds == 3);
}

static void status_serves_a_later_header(void)
{
    struct {
        struct lrng_info info;
        unsigned char added[16];
    } later;
    memset(&later, 0xff, sizeof later);
    CHECK(lrng_status(&later.info, sizeof later - 8) == LRNG_OK);
    CHECK(zeros(later.added, 8) == 8 && zeros(later.added, 16) == 8);
}

/* Programs built against the first release pass 184, however the structure grows. */
static void status_serves_the_first_header(void)
{
    union {
        struct lrng_info info;
        unsigned char bytes[1024];
    } first;
    memset(&first, 0xff, sizeof first);
    CHECK(lrng_status(&first.info, 183) == LRNG_ERR_INVALID && first.bytes[0] == 0xff);
    CHECK(lrng_status(&first.info, 184) == LRNG_OK);
    CHECK(strcmp(first.info.profile, "standard") == 0 && first.bytes[183] == 0);
    for (size_t at = 184; at < sizeof first; at++)
        CHECK(first.bytes[at] == 0xff);
}

static void prediction_resistance_seeds_for_every_256_bits(void)
{
    unsigned char key[97];
    fill(key, 1);
    fill_resistant(key, 32);
    CHECK(status().seeds == 2);
    fill_resistant(key, 97);
    CHECK(status().seeds == 6);
}

static void added_data_comes_before_the_next_byte_and_earns_nothing(void)
{
    static const char data[100000] = "serial number 0042";
    lrng_u8();
    CHECK(lrng_add_data(NULL, 0) == LRNG_OK);
    lrng_u8();
    CHECK(status().seeds == 1);
    CHECK(lrng_add_data(data, sizeof data) == LRNG_OK);
    lrng_u8();
    CHECK(status().seeds == 2 && source("auxiliary").credited_bits == 0);
}

static void self_tests_pass_before_and_after_seeding(void)
{
    CHECK(lrng_self_test() == LRNG_OK && !status().seeded);
    lrng_u8();
    CHECK(lrng_self_test() == LRNG_OK && status().seeded);
}

static void sources_show_the_profiles_credit(void)
{
    CHECK(source("os").health == LRNG_HEALTH_STARTING && source("os").credited_bits == 0);
    lrng_u8();
    struct lrng_source_info os = source("os");
    CHECK(os.health == LRNG_HEALTH_HEALTHY && os.credited_bits >= 256 && os.failures == 0);
    CHECK(strcmp(os.read_by, "vdso") == 0 || strcmp(os.read_by, "syscall") == 0);
    CHECK(lrng_init("independent", 0) == LRNG_OK);
    CHECK(source("os").credited_bits == 0 && source("cpu").credited_bits == 0);
    CHECK(source("jitter").health == LRNG_HEALTH_HEALTHY && source("jitter").credited_bits >= 256);
}

static void source_status_serves_every_header_and_ends(void)
{
    union {
        struct lrng_source_info info;
        unsigned char bytes[1024];
    } any;
    memset(&any, 0xff, sizeof any);
    CHECK(lrng_source_status(0, &any.info, 79) == LRNG_ERR_INVALID);
    CHECK(lrng_source_status(SIZE_MAX, &any.info, 80) == LRNG_ERR_NO_SUCH_SOURCE);
    CHECK(any.bytes[0] == 0xff);
    CHECK(lrng_source_status(0, &any.info, 80) == LRNG_OK && any.bytes[79] == 0);
    CHECK(any.bytes[80] == 0xff);
    CHECK(lrng_source_status(0, &any.info, 1000) == LRNG_OK && any.bytes[1000] == 0xff);
    CHECK(zeros(any.bytes + sizeof any.info, 1000 - sizeof any.info) == 1000 - sizeof any.info);
}

static void a_failed_init_changes_nothing(void)
{
    lrng_u8();
    starve();
    CHECK(lrng_init("independent", 0) == LRNG_ERR_MEMORY);
    lrng_u8();
    CHECK(status().seeded && strcmp(status().profile, "standard") == 0);
}

static void init_succeeds_once(void)
{
    CHECK(lrng_init("SP800-90C", 0) == LRNG_OK);
    CHECK(status().seeded && strcmp(status().profile, "sp800-90c") == 0);
    CHECK(lrng_init(NULL, 0) == LRNG_ERR_ALREADY_INITIALIZED);
}

static void init_can_require_a_counter(void)
{
    lrng_u8();
    int expected = *status().snapshot_counter ? LRNG_OK : LRNG_ERR_NO_SNAPSHOT_COUNTER;
    CHECK(lrng_init(NULL, LRNG_REQUIRE_SNAPSHOT_COUNTER) == expected);
}

/*
 * Has two system calls, which may be the same one, end in `action`. musl's compiler does not see
 * Linux's headers, so the filter is written in numbers.
 */
#define KILL_PROCESS 0x80000000
#define RETURN_ERROR 0x00050000

static void filter_calls(uint32_t first, uint32_t second, uint32_t action)
{
    enum { LOAD_CALL = 0x20, IF_EQUAL = 0x15, RETURN = 0x06, FILTER_MODE = 2, ALLOW = 0x7fff0000 };
    struct rule {
        uint16_t operation;
        uint8_t skip_if_true, skip_if_false;
        uint32_t operand;
    } rules[] = {
        {LOAD_CALL, 0, 0, 0},
        {IF_EQUAL, 1, 0, first},
        {IF_EQUAL, 0, 1, second},
        {RETURN, 0, 0, action},
        {RETURN, 0, 0, ALLOW},
    };
    struct {
        unsigned short len;
        struct rule *rules;
    } filter = {sizeof rules / sizeof *rules, rules};
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, FILTER_MODE, &filter) == 0);
}

/* Ends the process if it opens a file, so that a search for a counter shows where there is none. */
static void forbid_opening(void)
{
#ifdef SYS_open
    filter_calls(SYS_open, SYS_openat, KILL_PROCESS);
#else
    filter_calls(SYS_openat, SYS_openat, KILL_PROCESS);
#endif
}

static void a_silent_source_shows_and_stops_prediction_resistance(void)
{
    unsigned char key[32];
    fill(key, sizeof key);
    filter_calls(SYS_getrandom, SYS_getrandom, RETURN_ERROR | EPERM);
    CHECK(lrng_fill_prediction_resistant(key, sizeof key) == LRNG_ERR_NOT_SEEDED);
    CHECK(zeros(key, sizeof key) == sizeof key);
    CHECK(source("os").failures > 0 && source("os").credited_bits == 0);
    fill(key, sizeof key);
}

static void init_without_flags(void)
{
    CHECK(lrng_init(NULL, 0) == LRNG_OK);
}

static void init_can_do_without_a_counter(void)
{
    forbid_opening();
    int searched = in_child(init_without_flags);
    CHECK(WIFSIGNALED(searched) && WTERMSIG(searched) == SIGSYS);
    CHECK(lrng_init(NULL, LRNG_NO_SNAPSHOT_COUNTER) == LRNG_OK);
    lrng_notify_copied();
    check_children_differ(lrng_bytes);
    CHECK(status().seeded && !*status().snapshot_counter);
}

static void bytes_into_null(void)
{
    lrng_bytes(NULL, 1);
}

static void bad_arguments_are_refused(void)
{
    struct lrng_info info = {0};
    CHECK(lrng_fill(NULL, 1) == LRNG_ERR_INVALID);
    CHECK(lrng_fill(&info, (size_t)-1) == LRNG_ERR_INVALID);
    CHECK(lrng_fill_prediction_resistant(NULL, 1) == LRNG_ERR_INVALID);
    CHECK(lrng_add_data(NULL, 1) == LRNG_ERR_INVALID);
    CHECK(lrng_add_data(&info, (size_t)-1) == LRNG_ERR_INVALID);
    CHECK(lrng_status(NULL, sizeof info) == LRNG_ERR_INVALID);
    CHECK(lrng_source_status(0, NULL, sizeof info) == LRNG_ERR_INVALID);
    CHECK(lrng_init("kernel", 0) == LRNG_ERR_INVALID && lrng_init("\xff", 0) == LRNG_ERR_INVALID);
    unsigned both = LRNG_REQUIRE_SNAPSHOT_COUNTER | LRNG_NO_SNAPSHOT_COUNTER;
    CHECK(lrng_init(NULL, both) == LRNG_ERR_INVALID && lrng_init(NULL, 4) == LRNG_ERR_INVALID);
    check_aborts(bytes_into_null, "null buffer");
}

static void word_without_memory(void)
{
    starve();
    lrng_u32();
}

static void failure_gives_no_bytes(void)
{
    unsigned char key[32];
    check_aborts(word_without_memory, "the system gave no memory");
    memset(key, 0xff, sizeof key);
    starve();
    CHECK(lrng_fill(key, sizeof key) == LRNG_ERR_MEMORY && zeros(key, sizeof key) == sizeof key);
    CHECK(lrng_reseed() == LRNG_ERR_MEMORY && lrng_self_test() == LRNG_ERR_MEMORY);
    CHECK(lrng_add_data(key, sizeof key) == LRNG_ERR_MEMORY);
}

static void each_code_has_its_own_text(void)
{
    for (int code = LRNG_OK; code >= LRNG_ERR_NO_SUCH_SOURCE; code--)
        for (int other = code - 1; other >= LRNG_ERR_NO_SUCH_SOURCE - 1; other--)
            CHECK(strcmp(lrng_strerror(code), lrng_strerror(other)) != 0);
    CHECK(strstr(lrng_strerror(LRNG_ERR_NOT_SEEDED), "entropy"));
    CHECK(strstr(lrng_strerror(LRNG_ERR_SELF_TEST), "self-test"));
}

/* A key that is made late may make glibc allocate. This program has made none, and not drawn. */
static void the_thread_exit_key_is_made_at_load(void)
{
    long left = 0;
    for (pthread_key_t key; pthread_key_create(&key, NULL) == 0;)
        left++;
    CHECK(left < sysconf(_SC_THREAD_KEYS_MAX));
}

int main(void)
{
    RUN(the_thread_exit_key_is_made_at_load);
    RUN(buffers_are_filled_exactly);
    RUN(every_bit_of_a_word_varies);
    RUN(bounded_numbers_are_unbiased);
    RUN(children_differ);
    RUN(a_cancelled_thread_finishes_its_draw);
    RUN(the_stated_stack_is_enough);
    RUN(drawing_leaves_errno_alone);
    RUN(status_follows_seeding);
    RUN(status_serves_a_later_header);
    RUN(status_serves_the_first_header);
    RUN(prediction_resistance_seeds_for_every_256_bits);
    RUN(added_data_comes_before_the_next_byte_and_earns_nothing);
    RUN(self_tests_pass_before_and_after_seeding);
    RUN(sources_show_the_profiles_credit);
    RUN(source_status_serves_every_header_and_ends);
    RUN(a_silent_source_shows_and_stops_prediction_resistance);
    RUN(a_failed_init_changes_nothing);
    RUN(init_succeeds_once);
    RUN(init_can_require_a_counter);
    RUN(init_can_do_without_a_counter);
    RUN(bad_arguments_are_refused);
    RUN(failure_gives_no_bytes);
    RUN(each_code_has_its_own_text);
    return 0;
}
