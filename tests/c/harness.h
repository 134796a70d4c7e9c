/* Helpers for the C tests, which print only on failure. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <oard.h>

#define EXPECT(condition) expect((condition), #condition, __LINE__)
#define EXPECT_OK(call) expect((call) == OARD_OK, #call, __LINE__)
#define EXPECT_ERROR(call, status, message) \
    expect((call) == (status) && strstr(oard_last_error(), (message)), #call, __LINE__)

#define ANGSTROM_PER_BOHR 0.529177210544

static inline void expect(int condition, const char *expression, int line) {
    if (!condition) {
        printf("line %d: %s (last error: %s)\n", line, expression, oard_last_error());
        exit(EXIT_FAILURE);
    }
}

typedef struct {
    size_t atoms;
    int32_t numbers[OARD_MAX_ATOMS];
    double xyz[OARD_MAX_ATOMS][3];
} geometry;

static inline geometry read_geometry(const char *path, oard_unit unit) {
    geometry result = {0};
    EXPECT_OK(oard_read_xyz(path, unit, OARD_MAX_ATOMS, result.numbers, result.xyz, &result.atoms));
    return result;
}

static inline oard_structure view_structure(const geometry *source) {
    return (oard_structure){source->atoms, source->numbers, source->xyz};
}

static inline oard_reaction view_reaction(const geometry *reactant, const geometry *product, oard_unit unit) {
    return (oard_reaction){view_structure(reactant), view_structure(product), unit, 0, 0};
}

static inline oard_options get_default_options(void) {
    oard_options options;
    EXPECT_OK(oard_options_init(&options, sizeof options));
    return options;
}

static inline double get_distance(const geometry *source, size_t i, size_t j) {
    const double *a = source->xyz[i], *b = source->xyz[j];
    return hypot(hypot(a[0] - b[0], a[1] - b[1]), a[2] - b[2]);
}

/* Returns the coordinates of guess 0, and frees the guesses. */
static inline geometry take_best_guess(oard_guesses *guesses) {
    geometry best = {0};
    EXPECT_OK(oard_guess_coordinates(guesses, 0, OARD_MAX_ATOMS, best.xyz));
    oard_guesses_free(guesses);
    return best;
}

static inline geometry generate_best_guess(const oard_model *model, const oard_reaction *reaction) {
    oard_guesses *guesses;
    EXPECT_OK(oard_generate_ts(model, reaction, NULL, &guesses));
    return take_best_guess(guesses);
}

static inline int is_bitwise_equal(const geometry *a, const geometry *b) {
    return memcmp(a->xyz, b->xyz, sizeof a->xyz) == 0;
}
