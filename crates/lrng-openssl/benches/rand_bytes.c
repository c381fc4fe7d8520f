/* Times RAND_bytes with OpenSSL's own generator and under the configuration given, in turns. */
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TURNS = 201, LONGEST = 16384 };

/* This clock stands still while other programs run. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

/* Returns the nanoseconds that a call took, over about 2 ms. */
static double turn(OSSL_LIB_CTX *context, int len)
{
    static unsigned char bytes[LONGEST];
    double start = now(), elapsed;
    long calls = 0;
    OSSL_LIB_CTX_set0_default(context);
    do {
        for (int i = 0; i < 500; i++, calls++)
            if (RAND_bytes(bytes, len) != 1) {
                ERR_print_errors_fp(stderr);
                exit(1);
            }
    } while ((elapsed = now() - start) < 2e6);
    return elapsed / calls;
}

static int compare(const void *a, const void *b)
{
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double median(double *times)
{
    qsort(times, TURNS, sizeof *times, compare);
    return times[TURNS / 2];
}

static const char *generator(OSSL_LIB_CTX *context)
{
    return EVP_RAND_get0_name(EVP_RAND_CTX_get0_rand(RAND_get0_public(context)));
}

int main(int argc, char **argv)
{
    static const int lens[] = {32, 256, LONGEST};
    OSSL_LIB_CTX *stock = OSSL_LIB_CTX_new(), *ours = OSSL_LIB_CTX_new();
    if (argc != 2 || !OSSL_LIB_CTX_load_config(ours, argv[1])) {
        ERR_print_errors_fp(stderr);
        return 1;
    }
    for (size_t i = 0; i < sizeof lens / sizeof *lens; i++) {
        double stock_times[TURNS], our_times[TURNS];
        for (int n = 0; n < TURNS; n++) {
            stock_times[n] = turn(stock, lens[i]);
            our_times[n] = turn(ours, lens[i]);
        }
        double theirs = median(stock_times), mine = median(our_times);
        printf("  %5d bytes: %s %6.0f ns, %s %6.0f ns, ratio %.2f\n", lens[i], generator(stock),
               theirs, generator(ours), mine, theirs / mine);
    }
    return 0;
}
