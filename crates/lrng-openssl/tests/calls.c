/* Uses the provider through libcrypto. `cargo xtask openssl` names the configuration files. */
#include "check.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/rand.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum config { STANDARD = 1, SEED, INDEPENDENT, BAD, BAD_SEED, CONFIGS };

static char **configs;
static unsigned char out[64];

static void use(enum config config)
{
    CHECK(setenv("OPENSSL_CONF", configs[config], 1) == 0);
    CHECK(OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL));
    alarm(120);
}

/* Empties the error queue, and returns whether it had these words. */
static int said(const char *words)
{
    char *text;
    BIO *errors = BIO_new(BIO_s_mem());
    ERR_print_errors(errors);
    BIO_write(errors, "", 1);
    BIO_get_mem_data(errors, &text);
    int found = strstr(text, words) != NULL;
    if (!found)
        fputs(text, stderr);
    BIO_free(errors);
    return found;
}

static unsigned of_provider(const char *key)
{
    unsigned value = UINT_MAX;
    OSSL_PARAM list[] = {OSSL_PARAM_uint(key, &value), OSSL_PARAM_END};
    CHECK(OSSL_PROVIDER_get_params(OSSL_PROVIDER_load(NULL, "lrng"), list) && value != UINT_MAX);
    return value;
}

static unsigned of_generator(EVP_RAND_CTX *generator, const char *key)
{
    unsigned value = UINT_MAX;
    OSSL_PARAM list[] = {OSSL_PARAM_uint(key, &value), OSSL_PARAM_END};
    CHECK(EVP_RAND_CTX_get_params(generator, list) && value != UINT_MAX);
    return value;
}

/* Whether lrng has taken a seed from its sources since the last call. */
static int reseeded(void)
{
    static unsigned before;
    unsigned was = before;
    before = of_provider("seeds");
    return before != was;
}

static EVP_RAND_CTX *make(const char *name, EVP_RAND_CTX *parent)
{
    EVP_RAND *algorithm = EVP_RAND_fetch(NULL, name, NULL);
    EVP_RAND_CTX *generator = EVP_RAND_CTX_new(algorithm, parent);
    CHECK(generator);
    EVP_RAND_free(algorithm);
    return generator;
}

static int is(EVP_RAND_CTX *generator, const char *name)
{
    return generator && EVP_RAND_is_a(EVP_RAND_CTX_get0_rand(generator), name);
}

static void public_bytes(void *bytes, size_t len)
{
    CHECK(RAND_bytes(bytes, len) == 1);
}

static void private_bytes(void *bytes, size_t len)
{
    CHECK(RAND_priv_bytes(bytes, len) == 1);
}

static void *draw_once(void *bytes)
{
    public_bytes(bytes, 16);
    private_bytes((char *)bytes + 16, 16);
    return NULL;
}

static void deny_getrandom(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getrandom, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
}

static void serves_all_three_generators(void)
{
    use(STANDARD);
    check_fills(public_bytes, SIZE_MAX);
    check_fills(private_bytes, SIZE_MAX);
    CHECK(is(RAND_get0_primary(NULL), "LRNG") && RAND_status() == 1);
    CHECK(of_generator(RAND_get0_public(NULL), "requests") > 0);
    CHECK(of_generator(RAND_get0_private(NULL), "requests") > 0);
    CHECK(OSSL_PROVIDER_self_test(OSSL_PROVIDER_load(NULL, "lrng")) == 1);
    CHECK(ERR_peek_error() == 0);
}

static void children_differ(void)
{
    use(STANDARD);
    check_children_differ(public_bytes);
    check_children_differ(private_bytes);
}

static void fits_a_small_stack(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    use(STANDARD);
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN) == 0);
    CHECK(pthread_create(&thread, &attributes, draw_once, out) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && zeros(out, 32) < 16);
}

static void refuses_more_strength_than_it_has(void)
{
    use(STANDARD);
    CHECK(EVP_RAND_get_strength(RAND_get0_public(NULL)) == 256);
    CHECK(RAND_bytes_ex(NULL, out, 32, 256) == 1);
    CHECK(RAND_bytes_ex(NULL, out, 32, 257) != 1 && said("257 bits were asked for"));
    CHECK(!EVP_RAND_instantiate(make("LRNG", NULL), 257, 0, NULL, 0, NULL));
    CHECK(said("insufficient strength"));
    CHECK(RAND_bytes(NULL, 32) != 1 && said("the buffer is null"));
    CHECK(RAND_bytes(out, 32) == 1);
}

static void follows_the_life_cycle(void)
{
    use(STANDARD);
    EVP_RAND_CTX *generator = make("LRNG", NULL);
    for (int round = 0; round < 2; round++) {
        CHECK(EVP_RAND_get_state(generator) == EVP_RAND_STATE_UNINITIALISED);
        CHECK(EVP_RAND_verify_zeroization(generator));
        CHECK(!EVP_RAND_generate(generator, out, 32, 0, 0, NULL, 0) && said("not instantiated"));
        CHECK(!EVP_RAND_reseed(generator, 0, NULL, 0, NULL, 0) && said("not instantiated"));
        CHECK(EVP_RAND_instantiate(generator, 256, round, (unsigned char *)"mine", 4, NULL));
        CHECK(EVP_RAND_get_state(generator) == EVP_RAND_STATE_READY);
        CHECK(!EVP_RAND_verify_zeroization(generator));
        memset(out, 0, sizeof out);
        CHECK(EVP_RAND_nonce(generator, out, 12) && zeros(out, 12) < 8 && zeros(out + 12, 52) == 52);
        CHECK(EVP_RAND_generate(generator, out, 64, 0, 0, NULL, 0) && zeros(out, 64) < 16);
        CHECK(EVP_RAND_uninstantiate(generator));
    }
    EVP_RAND_CTX_free(generator);
}

static void reseeds_when_asked(void)
{
    use(STANDARD);
    EVP_RAND_CTX *public = RAND_get0_public(NULL), *primary = RAND_get0_primary(NULL);
    CHECK(reseeded());
    CHECK(EVP_RAND_generate(public, out, 64, 256, 0, NULL, 0) && !reseeded());
    CHECK(EVP_RAND_generate(public, out, 64, 256, 1, NULL, 0) && reseeded());
    CHECK(EVP_RAND_instantiate(make("LRNG", NULL), 0, 0, NULL, 0, NULL) && !reseeded());
    CHECK(EVP_RAND_instantiate(make("LRNG", NULL), 0, 1, NULL, 0, NULL) && reseeded());
    unsigned count = of_generator(primary, OSSL_DRBG_PARAM_RESEED_COUNTER);
    CHECK(EVP_RAND_reseed(primary, 1, out, 32, NULL, 0) && reseeded());
    RAND_add("data", 4, 4);
    CHECK(reseeded() && RAND_poll() == 1 && reseeded());
    CHECK(of_generator(primary, OSSL_DRBG_PARAM_RESEED_COUNTER) == count + 3);
}

/* lrng takes data in by way of a seed, so a seed shows that the data arrived before the output. */
static void mixes_additional_input_in_first(void)
{
    use(STANDARD);
    EVP_RAND_CTX *public = RAND_get0_public(NULL);
    CHECK(reseeded());
    CHECK(EVP_RAND_generate(public, out, 32, 0, 0, out, 32) && reseeded());
    CHECK(EVP_RAND_generate(public, out, 32, 0, 0, NULL, 32) && !reseeded());
    EVP_RAND_CTX *generator = make("LRNG", NULL);
    CHECK(EVP_RAND_instantiate(generator, 0, 0, (unsigned char *)"mine", 4, NULL));
    CHECK(EVP_RAND_generate(generator, out, 32, 0, 0, NULL, 0) && reseeded());
}

static void seeds_a_programs_own_drbgs(void)
{
    OSSL_PARAM settings[] = {
        OSSL_PARAM_utf8_string(OSSL_DRBG_PARAM_CIPHER, "AES-256-CTR", 11),
        OSSL_PARAM_utf8_string(OSSL_DRBG_PARAM_DIGEST, "SHA512", 6),
        OSSL_PARAM_utf8_string(OSSL_DRBG_PARAM_MAC, "HMAC", 4),
        OSSL_PARAM_END,
    };
    const char *names[] = {"CTR-DRBG", "HASH-DRBG", "HMAC-DRBG"};
    use(STANDARD);
    for (int i = 0; i < 3; i++) {
        EVP_RAND_CTX *child = make(names[i], RAND_get0_primary(NULL));
        CHECK(EVP_RAND_instantiate(child, 256, 0, NULL, 0, settings));
        CHECK(EVP_RAND_generate(child, out, 32, 256, 0, NULL, 0));
        unsigned given = of_provider("seeds_given");
        CHECK(EVP_RAND_generate(child, out, 32, 256, 0, NULL, 0));
        CHECK(of_provider("seeds_given") == given);
        RAND_add("data", 4, 0);
        CHECK(EVP_RAND_generate(child, out, 32, 256, 0, NULL, 0));
        CHECK(EVP_RAND_generate(child, out, 32, 256, 1, NULL, 0));
        CHECK(of_provider("seeds_given") == given + 2);
        EVP_RAND_CTX_free(child);
    }
}

static void *share_the_primary(void *bytes)
{
    draw_once(bytes);
    for (int i = 0; i < 2000; i++)
        CHECK(EVP_RAND_generate(RAND_get0_primary(NULL), bytes, 8, 0, 0, NULL, 0));
    return NULL;
}

/* The count of requests is not atomic, so it would lose some without the lock. */
static void threads_start_together_and_share_a_generator(void)
{
    pthread_t threads[8];
    unsigned char bytes[8][32];
    use(STANDARD);
    for (int i = 0; i < 8; i++)
        CHECK(pthread_create(&threads[i], NULL, share_the_primary, bytes[i]) == 0);
    for (int i = 0; i < 8; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
        for (int j = 0; j < i; j++)
            CHECK(memcmp(bytes[i] + 16, bytes[j] + 16, 16) != 0);
    }
    CHECK(of_generator(RAND_get0_primary(NULL), "requests") == 8 * 2000);
}

/* EVP never leaves a generator locked, so the tests of the lock call the provider directly. */
static const OSSL_DISPATCH *functions;
static void *locked;
static atomic_int entered;

static const OSSL_DISPATCH *row(int number)
{
    const OSSL_DISPATCH *at = functions;
    while (at->function_id != number)
        CHECK(at++->function_id != 0);
    return at;
}

static void take_the_lock(void)
{
    alarm(120);
    CHECK(OSSL_FUNC_rand_lock(row(OSSL_FUNC_RAND_LOCK))(locked));
    entered = 1;
}

static void *take_the_lock_in_a_thread(void *unused)
{
    take_the_lock();
    return unused;
}

static void a_lock_keeps_threads_out_but_not_a_forked_child(void)
{
    int no_cache;
    pthread_t thread;
    use(STANDARD);
    OSSL_PROVIDER *lrng = OSSL_PROVIDER_load(NULL, "lrng");
    functions = OSSL_PROVIDER_query_operation(lrng, OSSL_OP_RAND, &no_cache)->implementation;
    OSSL_FUNC_rand_newctx_fn *newctx = OSSL_FUNC_rand_newctx(row(OSSL_FUNC_RAND_NEWCTX));
    void *provider = OSSL_PROVIDER_get0_provider_ctx(lrng);

    /* Locking is enabled on a child, and must reach its parent. */
    locked = newctx(provider, NULL, NULL);
    void *child = newctx(provider, locked, functions);
    CHECK(OSSL_FUNC_rand_enable_locking(row(OSSL_FUNC_RAND_ENABLE_LOCKING))(child));
    CHECK(OSSL_FUNC_rand_lock(row(OSSL_FUNC_RAND_LOCK))(locked));
    CHECK(in_child(take_the_lock) == 0);
    CHECK(pthread_create(&thread, NULL, take_the_lock_in_a_thread, NULL) == 0);
    usleep(100000);
    CHECK(!entered);
    OSSL_FUNC_rand_unlock(row(OSSL_FUNC_RAND_UNLOCK))(locked);
    CHECK(pthread_join(thread, NULL) == 0 && entered);
}

static void the_seed_source_seeds_the_default_drbg(void)
{
    use(SEED);
    CHECK(of_provider("seeds_given") == 0);
    check_fills(public_bytes, SIZE_MAX);
    CHECK(is(RAND_get0_public(NULL), "CTR-DRBG") && of_provider("seeds_given") > 0);
    CHECK(reseeded() && RAND_poll() == 1 && reseeded());
    check_children_differ(private_bytes);
}

static void no_entropy_is_an_error(enum config config)
{
    use(config);
    deny_getrandom();
    CHECK(RAND_bytes(out, 32) != 1 && said("lrng:") && RAND_status() == 0);
    ERR_clear_error();
    CHECK(RAND_priv_bytes(out, 32) != 1 && said("the generator failed"));
}

static void no_entropy_is_an_error_of_the_generator(void)
{
    no_entropy_is_an_error(STANDARD);
}

static void no_entropy_is_an_error_of_the_seed_source(void)
{
    no_entropy_is_an_error(SEED);
}

static void fails_with_zeros(void)
{
    deny_getrandom();
    memset(out, 1, sizeof out);
    CHECK(RAND_bytes(out, 64) != 1 && said("the generator failed") && zeros(out, 64) == 64);
    CHECK(RAND_status() == 0);
}

static void a_child_without_entropy_gets_an_error(void)
{
    use(STANDARD);
    public_bytes(out, 32);
    CHECK(in_child(fails_with_zeros) == 0);
}

static void no_memory_is_an_error(void)
{
    use(STANDARD);
    CHECK(EVP_RAND_fetch(NULL, "LRNG", NULL) && EVP_RAND_fetch(NULL, "SEED-SRC", NULL));
    starve();
    CHECK(RAND_bytes(out, 32) != 1 && said("no memory"));
}

static void the_profile_takes_effect(void)
{
    use(INDEPENDENT);
    deny_getrandom();
    CHECK(RAND_bytes(out, 32) == 1);
}

static void a_bad_profile_is_named(void)
{
    use(BAD);
    CHECK(RAND_bytes(out, 32) != 1 && said("profile is \"%s%n\", and must be one of"));
}

static void a_bad_profile_does_not_bring_in_another_seed_source(void)
{
    use(BAD_SEED);
    CHECK(RAND_bytes(out, 32) != 1 && said("profile is \"%s%n\""));
}

static OSSL_LIB_CTX *new_context(enum config config)
{
    OSSL_LIB_CTX *context = OSSL_LIB_CTX_new();
    CHECK(OSSL_LIB_CTX_load_config(context, configs[config]));
    return context;
}

static void library_contexts_come_and_go_under_one_profile(void)
{
    for (int i = 0; i < 3; i++) {
        OSSL_LIB_CTX *context = new_context(i == 1 ? SEED : STANDARD);
        CHECK(RAND_bytes_ex(context, out, 32, 0) == 1);
        OSSL_LIB_CTX_free(context);
    }
    CHECK(RAND_bytes_ex(new_context(INDEPENDENT), out, 32, 0) != 1 && said("other settings"));
}

static void draws_and_exits(void)
{
    use(STANDARD);
    public_bytes(out, 32);
    OPENSSL_cleanup();
    exit(0);
}

int main(int argc, char **argv)
{
    CHECK(argc == CONFIGS);
    configs = argv;
    RUN(serves_all_three_generators);
    RUN(children_differ);
    RUN(fits_a_small_stack);
    RUN(refuses_more_strength_than_it_has);
    RUN(follows_the_life_cycle);
    RUN(reseeds_when_asked);
    RUN(mixes_additional_input_in_first);
    RUN(seeds_a_programs_own_drbgs);
    RUN(threads_start_together_and_share_a_generator);
    RUN(a_lock_keeps_threads_out_but_not_a_forked_child);
    RUN(the_seed_source_seeds_the_default_drbg);
    RUN(no_entropy_is_an_error_of_the_generator);
    RUN(no_entropy_is_an_error_of_the_seed_source);
    RUN(a_child_without_entropy_gets_an_error);
    RUN(no_memory_is_an_error);
    RUN(the_profile_takes_effect);
    RUN(a_bad_profile_is_named);
    RUN(a_bad_profile_does_not_bring_in_another_seed_source);
    RUN(library_contexts_come_and_go_under_one_profile);
    RUN(draws_and_exits);
    return 0;
}
