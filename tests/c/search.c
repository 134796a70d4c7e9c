/* Usage: c_search ACETALDEHYDE.xyz VINYL-ALCOHOL.xyz
   The optimizer and the search through the C ABI, with GFN2-xTB behind the callbacks. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>

#include "harness.h"

enum { ATOM_COUNT = 7, TRAPS = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW };

static oard_model *model;
static oard_reaction reaction;
static oard_xtb *xtb;

typedef struct {
    pthread_t thread;
    size_t call_count, reset_count;
    /* should_stop returns 1 from this call count on. */
    size_t max_call_count;
} host_data;

static int32_t compute_gradient(void *user_data, size_t atoms, const double (*coordinates)[3], double *energy,
                                double (*gradient)[3]) {
    host_data *host = user_data;
    host->call_count++;
    EXPECT(pthread_equal(pthread_self(), host->thread) && fegetround() == FE_UPWARD && fegetexcept() == TRAPS);
    feraiseexcept(FE_UNDERFLOW);
    return oard_evaluate_xtb(xtb, OARD_BOHR, atoms, coordinates, energy, gradient) ? OARD_CALLBACK_FAILED : OARD_CALLBACK_OK;
}

static void count_reset(void *user_data) { ((host_data *)user_data)->reset_count++; }

static int32_t should_stop(void *user_data) {
    const host_data *host = user_data;
    return host->call_count >= host->max_call_count;
}

static oard_search_result *find_first_saddle(const oard_potential *potential) {
    oard_search_options options;
    oard_search_result *result;
    EXPECT_OK(oard_search_options_init(&options, sizeof options));
    options.stop_at_first = 1;
    EXPECT_OK(oard_find_ts(model, &reaction, potential, NULL, NULL, &options, &result));
    return result;
}

static void test_callback_runs_in_host_environment(const oard_confirmed_saddle *expected) {
    host_data host = {pthread_self(), 0, 0, SIZE_MAX};
    const oard_potential potential = {compute_gradient, &host, NULL, count_reset, should_stop};
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(TRAPS);
    fesetround(FE_UPWARD);
    oard_search_result *result = find_first_saddle(&potential);
    EXPECT(fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT) == FE_UNDERFLOW);
    EXPECT(result->saddle_count == 1 && fabs(result->saddles[0]->energy - expected->energy) < 1e-5);
    EXPECT(result->gradient_count == host.call_count && host.reset_count > 0 && !result->was_stopped);
    oard_free_search_result(result);

    host.max_call_count = host.call_count + 3;
    result = find_first_saddle(&potential);
    EXPECT(result->was_stopped && result->saddle_count == 0 && strstr(result->failure, "stopped"));
    EXPECT(host.call_count == host.max_call_count);
    oard_free_search_result(result);
    fesetenv(FE_DFL_ENV);
}

static void test_host_loop_reaches_saddle(const oard_confirmed_saddle *expected) {
    double coordinates[ATOM_COUNT][3], mode[ATOM_COUNT][3], gradient[ATOM_COUNT][3], energy;
    double hessian[9 * ATOM_COUNT * ATOM_COUNT];
    oard_guesses *guesses;
    EXPECT_OK(oard_generate_ts(model, &reaction, NULL, &guesses));
    EXPECT_OK(oard_guess_coordinates(guesses, 0, ATOM_COUNT, coordinates));
    EXPECT_OK(oard_guess_mode(guesses, 0, ATOM_COUNT, mode));
    EXPECT_ERROR(oard_get_guess_hessian(guesses, 0, ATOM_COUNT, hessian), OARD_INVALID_ARGUMENT, "capacity");
    EXPECT_OK(oard_get_guess_hessian(guesses, 0, sizeof hessian / sizeof *hessian, hessian));
    oard_guesses_free(guesses);

    const oard_system start = {.structure = {ATOM_COUNT, reaction.reactant.numbers, (const double(*)[3])coordinates},
                               .unit = OARD_BOHR};
    oard_optimizer_options options;
    oard_optimizer *optimizer;
    EXPECT_OK(oard_optimizer_options_init(&options, sizeof options));
    options.mode = (const double(*)[3])mode;
    options.hessian = hessian;
    EXPECT_OK(oard_create_optimizer(&start, &options, &optimizer));
    int32_t status = OARD_OPTIMIZER_RUNNING;
    while (status == OARD_OPTIMIZER_RUNNING) {
        EXPECT_OK(oard_evaluate_xtb(xtb, OARD_BOHR, ATOM_COUNT, (const double(*)[3])coordinates, &energy, gradient));
        EXPECT_OK(oard_step_optimizer(optimizer, ATOM_COUNT, coordinates, energy, (const double(*)[3])gradient, NULL, &status));
    }
    EXPECT(status == OARD_OPTIMIZER_CONVERGED && fabs(energy - expected->energy) < 1e-5);

    EXPECT_ERROR(oard_step_optimizer(optimizer, ATOM_COUNT, coordinates, 0, NULL, NULL, &status), OARD_INVALID_INPUT, "ended");
    EXPECT_ERROR(oard_step_optimizer(optimizer, 6, coordinates, 0, NULL, NULL, &status), OARD_INVALID_ARGUMENT, "atoms is 6");
    EXPECT_ERROR(oard_step_optimizer(NULL, 7, coordinates, 0, NULL, NULL, &status), OARD_INVALID_ARGUMENT, "optimizer");
    EXPECT_ERROR(oard_run_optimizer(optimizer, &(oard_potential){0}, NULL), OARD_INVALID_ARGUMENT, "exactly one");
    uint8_t state[8] = {0};
    size_t length;
    EXPECT_ERROR(oard_save_optimizer(optimizer, sizeof state, state, &length), OARD_INVALID_ARGUMENT, "capacity");
    oard_free_optimizer(optimizer);
    EXPECT_ERROR(oard_restore_optimizer(state, sizeof state, OARD_BOHR, &optimizer), OARD_INVALID_INPUT, "saved");
    EXPECT(optimizer == NULL);
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    oard_system *reactant, *product;
    EXPECT_OK(oard_read_structure(argv[1], OARD_BOHR, NULL, &reactant));
    EXPECT_OK(oard_read_structure(argv[2], OARD_BOHR, NULL, &product));
    reaction = (oard_reaction){reactant->structure, product->structure, OARD_BOHR, 0, 0};
    EXPECT_OK(oard_load(NULL, NULL, &model));
    EXPECT_ERROR(oard_create_xtb(reactant, "lava", &xtb), OARD_INVALID_INPUT, "lava");
    EXPECT_OK(oard_create_xtb(reactant, NULL, &xtb));

    oard_search_result *built_in = find_first_saddle(NULL);
    EXPECT(built_in->saddle_count == 1 && built_in->failure[0] == '\0');
    const oard_confirmed_saddle *saddle = built_in->saddles[0];
    EXPECT(saddle->guess_index == 0 && saddle->formed_count == 1 && saddle->formed[0][0] == 2);
    EXPECT(saddle->path_energies[saddle->ts_image] == saddle->energy && saddle->barrier > saddle->reverse_barrier);
    test_callback_runs_in_host_environment(saddle);
    test_host_loop_reaches_saddle(saddle);

    oard_free_search_result(built_in);
    oard_free_xtb(xtb);
    oard_model_free(model);
    oard_free_system(reactant);
    oard_free_system(product);
    return EXIT_SUCCESS;
}
