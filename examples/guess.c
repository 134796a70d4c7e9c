/* Usage: guess_c REACTANT PRODUCT
   Prints a transition-state guess as XYZ, with atomic numbers for elements. */
#include <stdio.h>
#include <stdlib.h>

#include <oard.h>

static void check_status(oard_status status) {
    if (status != OARD_OK) {
        fprintf(stderr, "error: %s\n", oard_last_error());
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s REACTANT PRODUCT\n", argv[0]);
        return EXIT_FAILURE;
    }
    oard_system *reactant, *product;
    check_status(oard_read_structure(argv[1], OARD_ANGSTROM, NULL, &reactant));
    check_status(oard_read_structure(argv[2], OARD_ANGSTROM, NULL, &product));
    const oard_reaction reaction = {.reactant = reactant->structure, .product = product->structure, .unit = OARD_ANGSTROM};

    /* The annotations carry the charges, spins and isotopes that the files state. */
    const oard_reaction_annotations annotations = {.reactant = reactant->annotations, .product = product->annotations};
    oard_options options;
    int32_t charge, multiplicity;
    check_status(oard_options_init(&options, sizeof options));
    options.annotations = &annotations;
    check_status(oard_resolve_state(&reaction, &annotations, &charge, &multiplicity));

    static double ts[OARD_MAX_ATOMS][3];
    oard_model *model;
    oard_guesses *guesses;
    double confidence;
    int32_t note_codes;
    const char *notes;
    check_status(oard_load(NULL, NULL, &model));
    check_status(oard_generate_ts(model, &reaction, &options, &guesses));
    check_status(oard_guess_coordinates(guesses, 0, OARD_MAX_ATOMS, ts));
    check_status(oard_guess_confidence(guesses, 0, &confidence));
    check_status(oard_guess_notes(guesses, 0, &note_codes, &notes));

    printf("%zu\nconfidence=%.6f charge=%d multiplicity=%d\n", reaction.reactant.atoms, confidence, (int)charge,
           (int)multiplicity);
    for (size_t atom = 0; atom < reaction.reactant.atoms; atom++) {
        printf("%3d %13.6f %13.6f %13.6f\n", (int)reaction.reactant.numbers[atom], ts[atom][0], ts[atom][1], ts[atom][2]);
    }
    if (note_codes) fprintf(stderr, "%s\n", notes);

    oard_guesses_free(guesses);
    oard_model_free(model);
    oard_free_system(reactant);
    oard_free_system(product);
    return EXIT_SUCCESS;
}
