/* A provider that serves RAND_bytes past OpenSSL's generators, as the FIPS one can from 3.5 on. */
#include <openssl/core_dispatch.h>
#include <sys/random.h>

#ifdef OSSL_FUNC_PROVIDER_RANDOM_BYTES
static int random_bytes(void *context, int which, void *out, size_t len, unsigned strength)
{
    (void)context, (void)which, (void)strength;
    return getrandom(out, len, 0) == (ssize_t)len;
}
#endif

static int get_params(void *context, OSSL_PARAM *list)
{
    (void)context, (void)list;
    return 1;
}

int OSSL_provider_init(const OSSL_CORE_HANDLE *handle, const OSSL_DISPATCH *lent,
                       const OSSL_DISPATCH **table, void **context)
{
    static const OSSL_DISPATCH functions[] = {
        {OSSL_FUNC_PROVIDER_GET_PARAMS, (void (*)(void))get_params},
#ifdef OSSL_FUNC_PROVIDER_RANDOM_BYTES
        {OSSL_FUNC_PROVIDER_RANDOM_BYTES, (void (*)(void))random_bytes},
#endif
        {0, NULL},
    };
    (void)lent;
    *table = functions;
    *context = (void *)handle;
    return 1;
}
