/* Usage: c_memory [--once]
   Heap usage is constant over many calls, including those that fail and those that start threads.
   With --once it makes each call once, for valgrind, which emulates SIMD instructions slowly. */
#include <malloc.h>

#include "harness.h"

enum { WARM_UP_ROUNDS = 50, ROUNDS = 500 };

/* glibc's minimum allocation in bytes. A leak in each round would add at least ROUNDS times this. */
static const size_t MIN_ALLOCATION_SIZE = 32;
/* In bytes: crossbeam's epoch collector frees the records of exited threads in batches, some calls later. */
static const size_t MAX_DEFERRED_BYTES = 200000;

static const geometry cyanide = {3, {1, 6, 7}, {{-1.07, 0, 0}, {0, 0, 0}, {1.15, 0, 0}}};
static const geometry isocyanide = {3, {1, 6, 7}, {{2.17, 0, 0}, {0, 0, 0}, {1.17, 0, 0}}};

static size_t get_allocated_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void call_guess_functions(const oard_model *model, int threads) {
    const oard_reaction reactions[2] = {view_reaction(&cyanide, &isocyanide, OARD_ANGSTROM), {.unit = OARD_BOHR}};
    oard_guesses *guesses[2];
    geometry buffer;
    oard_options options = get_default_options();
    options.threads = threads;
    EXPECT_OK(oard_generate_batch(model, 2, reactions, &options, guesses));
    EXPECT_OK(oard_guess_mode(guesses[0], 0, OARD_MAX_ATOMS, buffer.xyz));
    EXPECT_OK(oard_guess_path(guesses[0], 0, 3, OARD_MAX_ATOMS, buffer.xyz, &buffer.atoms));
    EXPECT_ERROR(oard_guesses_count(guesses[1], &buffer.atoms), OARD_INVALID_INPUT, "no atoms");
    oard_guesses_free(guesses[0]);
    oard_guesses_free(guesses[1]);

    const geometry guess = generate_best_guess(model, &reactions[0]);
    const oard_structure ts = {cyanide.atoms, cyanide.numbers, guess.xyz};
    double confidence;
    EXPECT_OK(oard_confidence(model, &reactions[0], &ts, NULL, &confidence));
}

/* Three harmonic springs, of which that between atoms 0 and 1 is inverted. Its saddle is an equilateral triangle. */
static int32_t compute_springs(void *user_data, size_t atoms, const double (*xyz)[3], double *energy, double (*gradient)[3]) {
    (void)user_data;
    *energy = 0;
    for (size_t i = 0; i < atoms; i++) {
        const size_t j = (i + 1) % atoms;
        const double length = hypot(hypot(xyz[i][0] - xyz[j][0], xyz[i][1] - xyz[j][1]), xyz[i][2] - xyz[j][2]);
        const double stiffness = i == 0 ? -0.2 : 1.0, stretch = length - 1.2;
        *energy += 0.5 * stiffness * stretch * stretch;
        for (int axis = 0; axis < 3; axis++) {
            gradient[i][axis] += stiffness * stretch * (xyz[i][axis] - xyz[j][axis]) / length;
            gradient[j][axis] -= stiffness * stretch * (xyz[i][axis] - xyz[j][axis]) / length;
        }
    }
    return OARD_CALLBACK_OK;
}

static void call_search_functions(const oard_model *model) {
    const char content[] = "3\n\nD 0.6 1.0 0\nC 0 0 0\nN 1.2 0 0\n";
    const oard_potential potential = {.callback = compute_springs};
    oard_system *system;
    oard_optimizer *optimizer;
    oard_optimizer_progress progress;
    oard_saddle *saddle;
    oard_irc *irc;
    oard_irc_options irc_options;
    size_t count;
    EXPECT_OK(oard_parse_structure("ts.xyz", content, strlen(content), OARD_ANGSTROM, NULL, &system));
    EXPECT_OK(oard_create_optimizer(system, NULL, &optimizer));
    EXPECT_OK(oard_run_optimizer(optimizer, &potential, NULL));
    EXPECT_OK(oard_get_optimizer_progress(optimizer, &progress));
    EXPECT(progress.status == OARD_OPTIMIZER_CONVERGED);
    EXPECT_OK(oard_optimize_saddle(system, &potential, NULL, &saddle, &count));
    EXPECT_OK(oard_irc_options_init(&irc_options, sizeof irc_options));
    irc_options.max_gradients = irc_options.max_minimization_gradients = 2;
    EXPECT_OK(oard_follow_irc(saddle, &potential, OARD_IRC_FORWARD, &irc_options, &irc));
    oard_free_irc(irc);
    oard_free_saddle(saddle);
    oard_free_optimizer(optimizer);
    oard_free_system(system);

    const oard_reaction reaction = view_reaction(&cyanide, &isocyanide, OARD_ANGSTROM);
    oard_search_options search_options;
    oard_search_result *result;
    EXPECT_OK(oard_search_options_init(&search_options, sizeof search_options));
    search_options.max_candidates = 1;
    search_options.max_gradients = 3;
    EXPECT_OK(oard_find_ts(model, &reaction, &potential, NULL, NULL, &search_options, &result));
    oard_free_search_result(result);
}

static void run_rounds(int rounds, int threads) {
    oard_model *model = NULL;
    for (int round = 0; round < rounds; round++) {
        if (round % 10 == 0) {
            oard_model_free(model);
            EXPECT_OK(oard_load(NULL, NULL, &model));
        }
        call_guess_functions(model, threads);
        if (threads == 1 || rounds == 1) call_search_functions(model);
    }
    oard_model_free(model);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--once") == 0) {
        run_rounds(1, 2);
        return EXIT_SUCCESS;
    }
    run_rounds(WARM_UP_ROUNDS, 1);
    const size_t initial_bytes = get_allocated_bytes();
    run_rounds(ROUNDS, 1);
    EXPECT(initial_bytes > 0 && get_allocated_bytes() < initial_bytes + ROUNDS * MIN_ALLOCATION_SIZE / 2);
    run_rounds(ROUNDS, 2);
    EXPECT(get_allocated_bytes() < initial_bytes + MAX_DEFERRED_BYTES);
    return EXIT_SUCCESS;
}
