/* Usage: c_api REACTANT.xyz PRODUCT.xyz SADDLE.xyz MODEL
   Valid and invalid calls of the C ABI, on the elimination of ethylene from ethyl formate. */
#include "harness.h"

static oard_model *model;
static geometry reactant, product, saddle;
static oard_reaction reaction;

/* Also checks that a failed call sets the handle to NULL. */
static oard_status try_generate(oard_reaction input, const oard_options *options) {
    oard_guesses *guesses = (oard_guesses *)&input;
    const oard_status status = oard_generate_ts(model, &input, options, &guesses);
    EXPECT((status == OARD_OK) == (guesses != NULL));
    oard_guesses_free(guesses);
    return status;
}

static void test_guess_has_mapping_bonds_and_notes(void) {
    oard_options options = get_default_options();
    options.guesses = 3;
    oard_guesses *guesses;
    EXPECT_OK(oard_generate_ts(model, &reaction, &options, &guesses));

    size_t count;
    double first, second;
    EXPECT_OK(oard_guesses_count(guesses, &count));
    EXPECT(count == 2 || count == 3);
    double barrier, uncertainty;
    EXPECT_OK(oard_guess_barrier(guesses, 0, &barrier, &uncertainty));
    EXPECT(barrier > 40 && barrier < 56 && uncertainty > 0 && uncertainty < 8);
    EXPECT_ERROR(oard_guess_barrier(guesses, 0, &barrier, NULL), OARD_INVALID_ARGUMENT, "uncertainty");
    EXPECT_OK(oard_guess_confidence(guesses, 0, &first));
    EXPECT_OK(oard_guess_confidence(guesses, 1, &second));
    EXPECT(first > 0.7 && first >= second);

    int32_t mapping[OARD_MAX_ATOMS], given, bonds[4][2], codes;
    EXPECT_OK(oard_guess_mapping(guesses, 0, OARD_MAX_ATOMS, mapping, &given));
    EXPECT(given == 0);
    for (size_t atom = 0; atom < reactant.atoms; atom++) EXPECT(product.numbers[mapping[atom]] == reactant.numbers[atom]);
    EXPECT_OK(oard_guess_bonds(guesses, 0, OARD_BROKEN, 4, bonds, &count));
    EXPECT(count == 2 && bonds[0][0] == 2 && bonds[0][1] == 3);
    EXPECT_OK(oard_guess_bonds(guesses, 0, OARD_FORMED, 0, NULL, &count));
    EXPECT(count == 1);
    const char *text;
    EXPECT_OK(oard_guess_notes(guesses, 0, &codes, &text));
    EXPECT(codes == OARD_NOTE_RIVAL_MECHANISM && strstr(text, "another mechanism"));

    geometry buffer;
    EXPECT_ERROR(oard_guess_coordinates(guesses, 3, OARD_MAX_ATOMS, buffer.xyz), OARD_INVALID_ARGUMENT, "index");
    EXPECT_ERROR(oard_guess_coordinates(guesses, 0, 10, buffer.xyz), OARD_INVALID_ARGUMENT, "capacity");
    EXPECT_ERROR(oard_guess_coordinates(guesses, 0, OARD_MAX_ATOMS, NULL), OARD_INVALID_ARGUMENT, "coordinates");
    EXPECT_ERROR(oard_guess_bonds(guesses, 0, 0, 4, bonds, &count), OARD_INVALID_ARGUMENT, "kind");
    EXPECT_ERROR(oard_guess_confidence(guesses, 0, NULL), OARD_INVALID_ARGUMENT, "confidence");
    EXPECT_ERROR(oard_guesses_count(NULL, &count), OARD_INVALID_ARGUMENT, "guesses");
    oard_guesses_free(guesses);
}

static void test_guess_has_mode_endpoints_and_path(void) {
    enum { ATOMS = 11, IMAGES = 5 };
    oard_guesses *guesses;
    geometry mode, first_endpoint, last_endpoint;
    double path[IMAGES * ATOMS][3];
    size_t ts_image;
    EXPECT_OK(oard_generate_ts(model, &reaction, NULL, &guesses));
    EXPECT_OK(oard_guess_mode(guesses, 0, ATOMS, mode.xyz));
    EXPECT_OK(oard_guess_ends(guesses, 0, ATOMS, first_endpoint.xyz, last_endpoint.xyz));
    EXPECT_OK(oard_guess_path(guesses, 0, IMAGES, IMAGES * ATOMS, path, &ts_image));

    geometry buffer;
    EXPECT_ERROR(oard_guess_mode(guesses, 1, ATOMS, buffer.xyz), OARD_INVALID_ARGUMENT, "index");
    EXPECT_ERROR(oard_guess_mode(guesses, 0, ATOMS - 1, buffer.xyz), OARD_INVALID_ARGUMENT, "capacity");
    EXPECT_ERROR(oard_guess_mode(NULL, 0, ATOMS, buffer.xyz), OARD_INVALID_ARGUMENT, "guesses");
    EXPECT_ERROR(oard_guess_ends(guesses, 0, ATOMS, buffer.xyz, NULL), OARD_INVALID_ARGUMENT, "product");
    EXPECT_ERROR(oard_guess_ends(guesses, 0, ATOMS - 1, buffer.xyz, buffer.xyz), OARD_INVALID_ARGUMENT, "capacity");
    EXPECT_ERROR(oard_guess_path(guesses, 0, 3, 3 * ATOMS - 1, buffer.xyz, &buffer.atoms), OARD_INVALID_ARGUMENT, "capacity");
    EXPECT_ERROR(oard_guess_path(guesses, 0, 3, 3 * ATOMS, buffer.xyz, NULL), OARD_INVALID_ARGUMENT, "ts_image");
    EXPECT_ERROR(oard_guess_path(guesses, 0, 2, 3 * ATOMS, buffer.xyz, &buffer.atoms), OARD_INVALID_INPUT, "images");
    EXPECT_ERROR(oard_guess_path(guesses, 0, SIZE_MAX, 3 * ATOMS, buffer.xyz, &buffer.atoms), OARD_INVALID_INPUT, "images");

    const geometry guess = take_best_guess(guesses);
    geometry displaced = guess;
    double squared_sum = 0.0;
    for (size_t k = 0; k < 3 * ATOMS; k++) {
        displaced.xyz[k / 3][k % 3] += 0.1 * mode.xyz[k / 3][k % 3];
        squared_sum += pow(mode.xyz[k / 3][k % 3], 2);
    }
    EXPECT(fabs(squared_sum - 1.0) < 1e-9);
    EXPECT(get_distance(&displaced, 2, 3) > get_distance(&guess, 2, 3));
    EXPECT(fabs(get_distance(&first_endpoint, 2, 3) - get_distance(&reactant, 2, 3)) < 0.01);
    EXPECT(get_distance(&last_endpoint, 2, 3) > get_distance(&guess, 2, 3));
    const size_t image = ATOMS * sizeof path[0];
    EXPECT(memcmp(path, first_endpoint.xyz, image) == 0 && memcmp(path + (IMAGES - 1) * ATOMS, last_endpoint.xyz, image) == 0);
    EXPECT(memcmp(path + ts_image * ATOMS, guess.xyz, image) == 0);
}

static void test_bond_constraint_is_applied(void) {
    const int32_t constraint[1][2] = {{2, 8}};
    oard_options options = get_default_options();
    options.forming = constraint;
    options.forming_count = 1;
    oard_guesses *guesses;
    int32_t bonds[4][2];
    size_t count;
    EXPECT_OK(oard_generate_ts(model, &reaction, &options, &guesses));
    EXPECT_OK(oard_guess_bonds(guesses, 0, OARD_FORMED, 4, bonds, &count));
    EXPECT(count == 1 && bonds[0][0] == 2 && bonds[0][1] == 8);
    oard_guesses_free(guesses);
}

static void test_guess_is_independent_of_unit(char **paths) {
    const geometry first_endpoint = read_geometry(paths[0], OARD_BOHR), last_endpoint = read_geometry(paths[1], OARD_BOHR);
    const oard_reaction in_bohr = view_reaction(&first_endpoint, &last_endpoint, OARD_BOHR);
    const geometry bohr = generate_best_guess(model, &in_bohr), angstrom = generate_best_guess(model, &reaction);
    for (size_t k = 0; k < 3 * first_endpoint.atoms; k++) {
        EXPECT(fabs(bohr.xyz[k / 3][k % 3] * ANGSTROM_PER_BOHR - angstrom.xyz[k / 3][k % 3]) < 0.01);
    }
    EXPECT_ERROR(try_generate(view_reaction(&first_endpoint, &last_endpoint, OARD_ANGSTROM), NULL), OARD_INVALID_INPUT, "Bohr given as");
    EXPECT_ERROR(try_generate(view_reaction(&reactant, &product, OARD_BOHR), NULL), OARD_INVALID_INPUT, "given as Bohr");
}

static void test_confidence_separates_saddle_from_reactant(void) {
    const oard_structure true_ts = view_structure(&saddle), not_ts = view_structure(&reactant), reordered = view_structure(&product);
    double confidence;
    EXPECT_OK(oard_confidence(model, &reaction, &true_ts, NULL, &confidence));
    EXPECT(confidence > 0.7);
    EXPECT_OK(oard_confidence(model, &reaction, &not_ts, NULL, &confidence));
    EXPECT(confidence < 0.1);
    EXPECT_ERROR(oard_confidence(model, &reaction, &reordered, NULL, &confidence), OARD_INVALID_INPUT, "reactant's order");
    EXPECT_ERROR(oard_confidence(model, &reaction, NULL, NULL, &confidence), OARD_INVALID_ARGUMENT, "ts");
}

static void test_batch_continues_after_invalid_reaction(void) {
    oard_reaction reactions[3] = {reaction, reaction, reaction};
    reactions[1].product.atoms--;
    oard_options options = get_default_options();
    options.threads = 2;
    oard_guesses *guesses[3];
    size_t count;
    EXPECT_OK(oard_generate_batch(model, 3, reactions, &options, guesses));
    EXPECT_ERROR(oard_guesses_count(guesses[1], &count), OARD_INVALID_INPUT, "different atoms");
    oard_guesses_free(guesses[1]);
    const geometry single = generate_best_guess(model, &reaction), first = take_best_guess(guesses[0]), last = take_best_guess(guesses[2]);
    EXPECT(is_bitwise_equal(&single, &first) && is_bitwise_equal(&single, &last));
    EXPECT_OK(oard_generate_batch(model, 0, NULL, NULL, NULL));
    EXPECT_ERROR(oard_generate_batch(model, 3, NULL, NULL, guesses), OARD_INVALID_ARGUMENT, "reactions");
}

static void test_invalid_input_is_reported(void) {
    geometry invalid = reactant;
    oard_reaction input = view_reaction(&invalid, &product, OARD_ANGSTROM);
    invalid.numbers[0] = 7;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "different atoms");
    invalid.numbers[0] = 200;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "unknown element");
    invalid = reactant;
    memcpy(invalid.xyz[1], invalid.xyz[0], sizeof invalid.xyz[0]);
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "reactant: atoms O1 and C2 overlap");
    invalid.xyz[1][2] = NAN;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "NaN");
    input.reactant.atoms = 0;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "no atoms");
    input.reactant.atoms = (size_t)-1;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "limit of 500");
    input = reaction;
    input.multiplicity = 2;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_INPUT, "multiplicity 2");
}

static void test_annotations_are_validated(void) {
    const char content[] = "2\ncharge=0\nH 0 0 0\nD 0.74 0 0\n";
    oard_system *system;
    EXPECT_OK(oard_parse_structure("hd.xyz", content, strlen(content), OARD_BOHR, NULL, &system));
    EXPECT(system->annotations.state.has_charge && system->annotations.state.multiplicity == 0);
    EXPECT(system->annotations.mass_numbers[1] == 2 && fabs(system->structure.coordinates[1][0] - 1.398) < 1e-3);
    oard_free_system(system);
    EXPECT_ERROR(oard_read_structure("absent", OARD_BOHR, NULL, &system), OARD_FILE_ERROR, "absent");
    EXPECT(system == NULL);

    int32_t charge, multiplicity, mass_numbers[11] = {-1};
    oard_reaction_annotations annotations = {.product = {.state = {.charge = 1}}};
    EXPECT_OK(oard_resolve_state(&reaction, &annotations, &charge, &multiplicity));
    EXPECT(charge == 1 && multiplicity == 2);
    annotations.reactant.state.has_charge = 1;
    EXPECT_ERROR(oard_resolve_state(&reaction, &annotations, &charge, &multiplicity), OARD_INVALID_INPUT, "charge 0");
    annotations.has_charge = 1;
    EXPECT_OK(oard_resolve_state(&reaction, &annotations, &charge, &multiplicity));
    EXPECT(charge == 0 && multiplicity == 1);

    oard_options options = get_default_options();
    options.annotations = &annotations;
    annotations.reactant.molecule_states = "{\"charges\":[[[11],1]],\"multiplicities\":[]}";
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "reactant.molecule_states");
    annotations.reactant.mass_numbers = mass_numbers;
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "reactant.mass_numbers");
    mass_numbers[0] = 99;
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_INPUT, "mass number 99");
}

static void test_invalid_argument_is_named(void) {
    oard_guesses *guesses;
    EXPECT_ERROR(oard_generate_ts(NULL, &reaction, NULL, &guesses), OARD_INVALID_ARGUMENT, "model");
    EXPECT_ERROR(oard_generate_ts(model, NULL, NULL, &guesses), OARD_INVALID_ARGUMENT, "reaction");
    EXPECT_ERROR(oard_generate_ts(model, &reaction, NULL, NULL), OARD_INVALID_ARGUMENT, "guesses");
    EXPECT_ERROR(try_generate(view_reaction(&reactant, &product, 0), NULL), OARD_INVALID_ARGUMENT, "reaction.unit");
    oard_reaction input = reaction;
    input.product.coordinates = NULL;
    EXPECT_ERROR(try_generate(input, NULL), OARD_INVALID_ARGUMENT, "product.coordinates");

    oard_options options = {0};
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "options.size");
    EXPECT_ERROR(oard_options_init(&options, 4), OARD_INVALID_ARGUMENT, "size");
    options = get_default_options();
    options.guesses = 0;
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "options.guesses");
    options = get_default_options();
    options.mapping = 9;
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "options.mapping");
    options = get_default_options();
    options.breaking_count = 1;
    EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, "options.breaking");
    const char *names[] = {"options.samples", "options.steps", "options.resamplings", "options.jump"};
    int32_t *counts[] = {&options.samples, &options.steps, &options.resamplings, &options.jump};
    for (int k = 0; k < 4; k++) {
        options = get_default_options();
        *counts[k] = -1;
        EXPECT_ERROR(try_generate(reaction, &options), OARD_INVALID_ARGUMENT, names[k]);
    }
    oard_guesses_free(NULL);
    oard_model_free(NULL);
}

static void copy_file_prefix(const char *from, const char *to, size_t length) {
    FILE *source = fopen(from, "rb"), *target = fopen(to, "wb");
    EXPECT(source && target);
    for (size_t k = 0; k < length; k++) fputc(fgetc(source), target);
    fclose(source);
    fclose(target);
}

static void test_invalid_file_is_reported(const char *xyz_path, const char *model_path) {
    oard_model *loaded;
    EXPECT_OK(oard_load(model_path, NULL, &loaded));
    oard_model_free(loaded);
    copy_file_prefix(model_path, "truncated", 100000);
    EXPECT_ERROR(oard_load("truncated", NULL, &loaded), OARD_MODEL_ERROR, "damaged");
    EXPECT(loaded == NULL);
    EXPECT_ERROR(oard_load("absent", NULL, &loaded), OARD_FILE_ERROR, "absent");
    EXPECT_ERROR(oard_load(NULL, NULL, NULL), OARD_INVALID_ARGUMENT, "model");

    geometry buffer;
    copy_file_prefix(xyz_path, "truncated", 200);
    EXPECT_ERROR(oard_read_xyz("truncated", OARD_BOHR, 500, buffer.numbers, buffer.xyz, &buffer.atoms), OARD_INVALID_INPUT, "cut off");
    copy_file_prefix(xyz_path, "truncated", 0);
    EXPECT_ERROR(oard_read_xyz("truncated", OARD_BOHR, 500, buffer.numbers, buffer.xyz, &buffer.atoms), OARD_INVALID_INPUT, "empty");
    EXPECT_ERROR(oard_read_xyz(xyz_path, OARD_BOHR, 3, buffer.numbers, buffer.xyz, &buffer.atoms), OARD_INVALID_ARGUMENT, "capacity");
}

static void test_unavailable_device_is_reported(void) {
    oard_load_options options;
    oard_model *loaded;
    EXPECT_OK(oard_load_options_init(&options, sizeof options));
    options.device = "cuda:99";
    EXPECT_ERROR(oard_load(NULL, &options, &loaded), OARD_DEVICE_ERROR, "CUDA");
    options.device = "abacus";
    EXPECT_ERROR(oard_load(NULL, &options, &loaded), OARD_INVALID_ARGUMENT, "options.device");
    options.device = "cpu";
    options.backend = OARD_BACKEND_TORCH;
    EXPECT(oard_load(NULL, &options, &loaded) == (oard_has_torch() ? OARD_OK : OARD_DEVICE_ERROR));
    oard_model_free(loaded);
}

int main(int argc, char **argv) {
    EXPECT(argc == 5);
    EXPECT(strcmp(oard_last_error(), "") == 0 && strchr(oard_version(), '.'));
    reactant = read_geometry(argv[1], OARD_ANGSTROM);
    product = read_geometry(argv[2], OARD_ANGSTROM);
    saddle = read_geometry(argv[3], OARD_ANGSTROM);
    reaction = view_reaction(&reactant, &product, OARD_ANGSTROM);
    EXPECT_OK(oard_load(NULL, NULL, &model));

    test_guess_has_mapping_bonds_and_notes();
    test_guess_has_mode_endpoints_and_path();
    test_bond_constraint_is_applied();
    test_guess_is_independent_of_unit(argv + 1);
    test_confidence_separates_saddle_from_reactant();
    test_batch_continues_after_invalid_reaction();
    test_invalid_input_is_reported();
    test_annotations_are_validated();
    test_invalid_argument_is_named();
    test_invalid_file_is_reported(argv[1], argv[4]);
    test_unavailable_device_is_reported();
    oard_model_free(model);
    return EXIT_SUCCESS;
}
