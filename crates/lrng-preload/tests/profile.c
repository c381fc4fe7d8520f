/*
 * LRNG_PROFILE. `cargo xtask capi` runs this preloaded. The variable is read as a program starts,
 * so each case runs this program again, with the name of a scene to play.
 */
#include "check.h"
#include "sandbox.h"

#include <sys/random.h>
#include <time.h>

static const char *const strict[] = {"independent", "sp800-90c"};
static const char *const calls[] = {"getrandom",  "long getrandom", "getentropy",
                                    "arc4random", "arc4random_buf", "arc4random_uniform"};
#define EACH(item, list) for (const char *const *item = list; item < *(&list + 1); item++)

static const char *scene = "";

static int playing(const char *name)
{
    return strcmp(scene, name) == 0;
}

/* Jitter runs out of time on a clock that fails. The error then names the profile in force. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    return strstr(scene, "no jitter") ? -1 : (int)syscall(SYS_clock_gettime, clock, now);
}

/* The C library's gives null in a set-user-ID program, which only root could make. */
char *secure_getenv(const char *name)
{
    return playing("privileged, no jitter") ? NULL : getenv(name);
}

/* An allocator may itself be the caller, so a first draw must not allocate. */
static int may_allocate = 1;

void *malloc(size_t size)
{
    void *__libc_malloc(size_t);
    CHECK(may_allocate);
    return __libc_malloc(size);
}

static void draw(const char *call)
{
    unsigned char bytes[200] = {0};
    if (strcmp(call, "getrandom") == 0)
        CHECK(getrandom(bytes, 32, 0) == 32);
    else if (strcmp(call, "long getrandom") == 0)
        CHECK(getrandom(bytes, 200, 0) == 200);
    else if (strcmp(call, "getentropy") == 0)
        CHECK(getentropy(bytes, 32) == 0);
    else if (strcmp(call, "arc4random_buf") == 0)
        arc4random_buf(bytes, 32);
    else
        for (int i = 0; i < 32; i++)
            bytes[i] = strcmp(call, "arc4random") == 0 ? arc4random() : arc4random_uniform(256);
    CHECK(zeros(bytes, 32) < 16);
}

/* Runs before every library's constructor. The C library has yet to set `environ` then. */
static void before_constructors(int count, char **arguments, char **environment)
{
    if (count == 3)
        scene = arguments[1];
    if (playing("early, no jitter")) {
        environ = environment;
        draw(arguments[2]);
        _exit(0);
    }
}

__attribute__((used, section(".preinit_array"))) static void *const early = before_constructors;

static void play(const char *call)
{
    unsigned char key[32];
    fputs("main\n", stderr);
    if (playing("no environment, no jitter"))
        clearenv();
    if (playing("no memory"))
        starve();
    if (playing("no kernel") || playing("refused"))
        fake_the_kernel(SECCOMP_RET_ERRNO | EPERM, FLAGS, 0);
    if (playing("refused")) {
        CHECK(getrandom(key, 32, 0) == -1 && errno == EPERM);
        CHECK(getentropy(key, 32) == -1 && errno == EPERM);
        return;
    }
    may_allocate = !playing("plain");
    draw(call);
}

static char said[4096];

/* Returns the status as a shell gives it, and leaves the standard error in `said`. */
static int run(const char *value, const char *name, const char *call)
{
    int status;
    FILE *errors = tmpfile();
    CHECK(errors && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    CHECK((value ? setenv("LRNG_PROFILE", value, 1) : unsetenv("LRNG_PROFILE")) == 0);
    if (fork() == 0) {
        dup2(fileno(errors), 2);
        execl("/proc/self/exe", "profile", name, call, (char *)NULL);
        _exit(1);
    }
    CHECK(wait(&status) > 0);
    memset(said, 0, sizeof said);
    CHECK(pread(fileno(errors), said, sizeof said - 1, 0) >= 0 && fclose(errors) == 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int works_in_silence(const char *value, const char *name, const char *call)
{
    return run(value, name, call) == 0 && strcmp(said, "main\n") == 0;
}

static int aborts(const char *value, const char *name, const char *call, const char *cause)
{
    return run(value, name, call) == 128 + SIGABRT && strstr(said, cause);
}

static void each_profile_serves_each_call_without_allocating(void)
{
    EACH(profile, strict)
        EACH(call, calls)
            CHECK(works_in_silence(*profile, "plain", *call));
}

static void case_and_blanks_do_not_matter(void)
{
    CHECK(aborts(" Independent\t", "no jitter", "getrandom", "the independent profile"));
    CHECK(aborts("SP800-90C\r\n", "no jitter", "getrandom", "the sp800-90c profile"));
    const char *const standard[] = {NULL, "", " \r", "standard", " STANDARD "};
    EACH(value, standard) {
        CHECK(works_in_silence(*value, "no jitter", "getrandom"));
        CHECK(works_in_silence(*value, "no memory", "getrandom"));
    }
}

static void a_bad_value_is_named_and_the_program_does_not_start(void)
{
    static char long_value[10000];
    const char *const bad[] = {"independant", "kernel", "sp800 90c", "standard,independent"};
    EACH(value, bad) {
        CHECK(run(*value, "plain", "getrandom") == 127 && !strstr(said, "main"));
        CHECK(strstr(said, "LRNG_PROFILE") && strstr(said, *value));
    }
    CHECK(run("\033[2J\xff", "plain", "getrandom") == 127 && strstr(said, "\"\\x1b[2J\\xff\"\n"));
    memset(long_value, 'x', sizeof long_value - 1);
    CHECK(run(long_value, "plain", "getrandom") == 127 && strstr(said, "xxx\n"));
}

static void no_other_generator_serves_a_failed_call(void)
{
    EACH(profile, strict)
        EACH(call, calls) {
            CHECK(aborts(*profile, "no jitter", *call, *profile));
            CHECK(aborts(*profile, "no memory", *call, "the system gave no memory"));
        }
}

static void the_profile_holds_before_constructors_and_after_clearenv(void)
{
    EACH(call, calls) {
        CHECK(aborts("independent", "early, no jitter", *call, "the independent profile"));
        CHECK(aborts("independent", "no environment, no jitter", *call, "the independent profile"));
        CHECK(run("typo", "early, no jitter", *call) == 127);
    }
}

static void a_privileged_program_ignores_the_variable(void)
{
    CHECK(works_in_silence("independent", "privileged, no jitter", "getrandom"));
    CHECK(works_in_silence("typo", "privileged, no jitter", "getrandom"));
}

static void jitter_alone_seeds_arc4random(void)
{
    CHECK(aborts("standard", "no kernel", "arc4random", "Fatal glibc error"));
    EACH(profile, strict)
        CHECK(works_in_silence(*profile, "no kernel", "arc4random"));
}

static void a_refused_system_call_is_reported_once(void)
{
    CHECK(works_in_silence("standard", "refused", ""));
    CHECK(run("independent", "refused", "") == 0);
    const char *warning = strstr(said, "refused getrandom");
    CHECK(warning && !strstr(warning + 1, "refused getrandom"));
}

int main(int count, char **arguments)
{
    if (count == 3) {
        play(arguments[2]);
        return 0;
    }
    RUN(each_profile_serves_each_call_without_allocating);
    RUN(case_and_blanks_do_not_matter);
    RUN(a_bad_value_is_named_and_the_program_does_not_start);
    RUN(no_other_generator_serves_a_failed_call);
    RUN(the_profile_holds_before_constructors_and_after_clearenv);
    RUN(a_privileged_program_ignores_the_variable);
    RUN(jitter_alone_seeds_arc4random);
    RUN(a_refused_system_call_is_reported_once);
    return 0;
}
