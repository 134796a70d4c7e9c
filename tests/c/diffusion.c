/* Usage: c_diffusion ACETALDEHYDE.xyz VINYL-ALCOHOL.xyz
   The diffusion model and exploration through the C ABI, or their error in a build without LibTorch. */
#include "harness.h"

static geometry reactant, product;

static oard_status load_built_in(const char *built_in, oard_model **model) {
    oard_load_options options;
    EXPECT_OK(oard_load_options_init(&options, sizeof options));
    options.built_in = built_in;
    return oard_load(NULL, &options, model);
}

static oard_options get_fast_options(int samples) {
    oard_options options = get_default_options();
    options.samples = samples;
    options.steps = 20;
    options.resamplings = 1;
    return options;
}

static void test_pair_model_cannot_explore(void) {
    oard_model *model;
    oard_guesses *guesses;
    const oard_structure start = view_structure(&reactant);
    EXPECT_ERROR(load_built_in("oracle", &model), OARD_INVALID_ARGUMENT, "options.built_in");
    EXPECT_OK(load_built_in("pair", &model));
    EXPECT_ERROR(oard_explore(model, &start, OARD_ANGSTROM, NULL, &guesses), OARD_INVALID_INPUT, "diffusion model");
    EXPECT(guesses == NULL);
    EXPECT_ERROR(oard_explore(NULL, &start, OARD_ANGSTROM, NULL, &guesses), OARD_INVALID_ARGUMENT, "model");
    EXPECT_ERROR(oard_explore(model, NULL, OARD_ANGSTROM, NULL, &guesses), OARD_INVALID_ARGUMENT, "start");
    EXPECT_ERROR(oard_explore(model, &start, 0, NULL, &guesses), OARD_INVALID_ARGUMENT, "unit");
    EXPECT_ERROR(oard_explore(model, &start, OARD_ANGSTROM, NULL, NULL), OARD_INVALID_ARGUMENT, "guesses");
    const oard_structure without_numbers = {start.atoms, NULL, NULL};
    EXPECT_ERROR(oard_explore(model, &without_numbers, OARD_ANGSTROM, NULL, &guesses), OARD_INVALID_ARGUMENT, "start.numbers");
    oard_model_free(model);
}

static geometry sample_guess(const oard_model *model, const oard_reaction *reaction, uint64_t seed) {
    oard_options options = get_fast_options(8);
    options.seed = seed;
    oard_guesses *guesses;
    EXPECT_OK(oard_generate_ts(model, reaction, &options, &guesses));
    return take_best_guess(guesses);
}

static void test_seeded_guess_is_reproducible_and_scores_above_reactant(const oard_model *model) {
    const oard_reaction reaction = view_reaction(&reactant, &product, OARD_ANGSTROM);
    const geometry guess = sample_guess(model, &reaction, 1), repeated = sample_guess(model, &reaction, 1);
    const geometry other = sample_guess(model, &reaction, 2);
    EXPECT(is_bitwise_equal(&guess, &repeated) && !is_bitwise_equal(&guess, &other));

    const oard_structure ts = {reactant.atoms, reactant.numbers, guess.xyz};
    double guess_confidence, reactant_confidence;
    EXPECT_OK(oard_confidence(model, &reaction, &ts, NULL, &guess_confidence));
    EXPECT_OK(oard_confidence(model, &reaction, &reaction.reactant, NULL, &reactant_confidence));
    EXPECT(0.0 <= reactant_confidence && reactant_confidence < guess_confidence && guess_confidence <= 1.0);
}

/* Checks each proposed reaction, and returns the reactant of the first. */
static geometry check_exploration(const oard_model *model, oard_structure start) {
    oard_options options = get_fast_options(64);
    options.guesses = 3;
    oard_guesses *guesses;
    size_t count;
    EXPECT_OK(oard_explore(model, &start, OARD_ANGSTROM, &options, &guesses));
    EXPECT_OK(oard_guesses_count(guesses, &count));
    EXPECT(count >= 1 && count <= 3);
    geometry first_endpoint = {0}, last_endpoint;
    while (count--) {
        int32_t broken[21][2], formed[21][2];
        size_t broken_count, formed_count;
        EXPECT_OK(oard_guess_ends(guesses, count, start.atoms, first_endpoint.xyz, last_endpoint.xyz));
        EXPECT_OK(oard_guess_bonds(guesses, count, OARD_BROKEN, 21, broken, &broken_count));
        EXPECT_OK(oard_guess_bonds(guesses, count, OARD_FORMED, 21, formed, &formed_count));
        EXPECT(broken_count + formed_count > 0);
        for (size_t k = 0; k < broken_count; k++) {
            EXPECT(get_distance(&first_endpoint, broken[k][0], broken[k][1]) < get_distance(&last_endpoint, broken[k][0], broken[k][1]));
        }
        for (size_t k = 0; k < formed_count; k++) {
            EXPECT(get_distance(&first_endpoint, formed[k][0], formed[k][1]) > get_distance(&last_endpoint, formed[k][0], formed[k][1]));
        }
    }
    oard_guesses_free(guesses);
    return first_endpoint;
}

static void test_exploration_preserves_reactant(const oard_model *model) {
    const geometry preserved = check_exploration(model, view_structure(&reactant));
    for (size_t atom = 1; atom < reactant.atoms; atom++) {
        EXPECT(fabs(get_distance(&preserved, 0, atom) - get_distance(&reactant, 0, atom)) < 1e-4);
    }
    check_exploration(model, (oard_structure){reactant.atoms, reactant.numbers, NULL});

    oard_guesses *guesses;
    const oard_structure radical = {reactant.atoms - 1, reactant.numbers, NULL};
    EXPECT_ERROR(oard_explore(model, &radical, OARD_ANGSTROM, NULL, &guesses), OARD_INVALID_INPUT, "odd electron count");
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    reactant = read_geometry(argv[1], OARD_ANGSTROM);
    product = read_geometry(argv[2], OARD_ANGSTROM);
    test_pair_model_cannot_explore();

    oard_model *model;
    if (oard_has_torch()) {
        EXPECT_OK(load_built_in("diffusion", &model));
        test_seeded_guess_is_reproducible_and_scores_above_reactant(model);
        test_exploration_preserves_reactant(model);
    } else {
        EXPECT_ERROR(load_built_in("diffusion", &model), OARD_DEVICE_ERROR, "--features torch");
        EXPECT(model == NULL);
    }
    oard_model_free(model);
    return EXIT_SUCCESS;
}
