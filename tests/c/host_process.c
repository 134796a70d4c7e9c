/* Usage: c_host_process REACTANT.xyz PRODUCT.xyz
   The library's effects on the host process: floating-point traps, threads and fork. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

enum { THREAD_COUNT = 16, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static oard_model *model;
static oard_reaction reaction;
static geometry expected;

static void check_guess(void) {
    oard_guesses *guesses;
    geometry buffer;
    EXPECT_OK(oard_generate_ts(model, &reaction, NULL, &guesses));
    EXPECT_OK(oard_guess_mode(guesses, 0, OARD_MAX_ATOMS, buffer.xyz));
    EXPECT_OK(oard_guess_path(guesses, 0, 5, OARD_MAX_ATOMS, buffer.xyz, &buffer.atoms));
    const geometry guess = take_best_guess(guesses);
    EXPECT(is_bitwise_equal(&guess, &expected));
}

static void check_batch(void) {
    const oard_reaction reactions[2] = {reaction, reaction};
    oard_guesses *guesses[2];
    oard_options options = get_default_options();
    options.threads = 2;
    EXPECT_OK(oard_generate_batch(model, 2, reactions, &options, guesses));
    const geometry first = take_best_guess(guesses[0]), second = take_best_guess(guesses[1]);
    EXPECT(is_bitwise_equal(&first, &expected) && is_bitwise_equal(&second, &expected));
}

static void *run_thread(void *unused) {
    EXPECT(strcmp(oard_last_error(), "") == 0);
    check_guess();
    return unused;
}

static void test_threads_share_model_but_not_error_message(void) {
    EXPECT_ERROR(oard_load(NULL, NULL, NULL), OARD_INVALID_ARGUMENT, "model");
    pthread_t threads[THREAD_COUNT];
    for (int k = 0; k < THREAD_COUNT; k++) EXPECT(pthread_create(&threads[k], NULL, run_thread, NULL) == 0);
    for (int k = 0; k < THREAD_COUNT; k++) EXPECT(pthread_join(threads[k], NULL) == 0);
}

/* A joined thread stays listed briefly while the kernel removes it, with PF_EXITING in field 9 of its stat file. */
static int is_running(const char *thread_id) {
    enum { PF_EXITING = 4 };
    char path[300];
    unsigned flags = PF_EXITING;
    snprintf(path, sizeof path, "/proc/self/task/%s/stat", thread_id);
    FILE *file = thread_id[0] == '.' ? NULL : fopen(path, "r");
    if (!file) return 0;
    const int field_count = fscanf(file, "%*d (%*[^)]) %*c %*d %*d %*d %*d %*d %u", &flags);
    fclose(file);
    return field_count == 1 && !(flags & PF_EXITING);
}

static size_t count_threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    EXPECT(tasks != NULL);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) count += is_running(entry->d_name);
    closedir(tasks);
    return count;
}

static void test_no_thread_outlives_a_batch(void) {
    const size_t initial_count = count_threads();
    EXPECT(initial_count > 0);
    const oard_reaction invalid_reaction = {.unit = OARD_BOHR};
    oard_options options = get_default_options();
    options.threads = THREAD_COUNT;
    for (int round = 0; round < 50; round++) {
        oard_guesses *guesses;
        EXPECT_OK(oard_generate_batch(model, 1, round % 10 ? &invalid_reaction : &reaction, &options, &guesses));
        EXPECT(count_threads() == initial_count);
        oard_guesses_free(guesses);
    }
}

static void test_float_environment_is_restored(void) {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);
    fesetround(FE_UPWARD);
    const int traps = fegetexcept();
    check_guess();
    check_batch();
    EXPECT(fegetexcept() == traps && fegetround() == FE_UPWARD && !fetestexcept(FE_ALL_EXCEPT));
    fesetenv(FE_DFL_ENV);
}

static void test_forked_child_can_use_threads(void) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        check_batch();
        _exit(EXIT_SUCCESS);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    const geometry reactant = read_geometry(argv[1], OARD_ANGSTROM), product = read_geometry(argv[2], OARD_ANGSTROM);
    reaction = view_reaction(&reactant, &product, OARD_ANGSTROM);
    EXPECT_OK(oard_load(NULL, NULL, &model));
    expected = generate_best_guess(model, &reaction);

    test_threads_share_model_but_not_error_message();
    test_no_thread_outlives_a_batch();
    test_float_environment_is_restored();
    test_forked_child_can_use_threads();
    oard_model_free(model);
    return EXIT_SUCCESS;
}
