/* Usage: c_older_options REACTANT.xyz PRODUCT.xyz
   A program built with an earlier header passes smaller option structs. They still work, and the
   library neither reads nor writes past them. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

typedef struct {
    size_t size;
    const char *device;
    int32_t backend;
} first_load_options;

typedef struct {
    size_t size;
    int32_t guesses, mapping, use_placement, threads;
    uint64_t seed;
    size_t forming_count;
    const int32_t (*forming)[2];
    size_t breaking_count;
    const int32_t (*breaking)[2];
} first_options;

/* The memory is followed by a guard page, so an access past its end is a segmentation fault. */
static void *allocate_before_guard_page(size_t size) {
    const size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    return pages + page - size;
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    const geometry reactant = read_geometry(argv[1], OARD_ANGSTROM), product = read_geometry(argv[2], OARD_ANGSTROM);
    const oard_reaction reaction = view_reaction(&reactant, &product, OARD_ANGSTROM);

    first_load_options *load = allocate_before_guard_page(sizeof *load);
    oard_model *model;
    EXPECT_OK(oard_load_options_init((oard_load_options *)load, sizeof *load));
    EXPECT(load->size == sizeof *load && load->size < sizeof(oard_load_options));
    load->backend = 9;
    EXPECT_ERROR(oard_load(NULL, (oard_load_options *)load, &model), OARD_INVALID_ARGUMENT, "options.backend");
    load->backend = OARD_BACKEND_NATIVE;
    EXPECT_OK(oard_load(NULL, (oard_load_options *)load, &model));

    first_options *options = allocate_before_guard_page(sizeof *options);
    EXPECT_OK(oard_options_init((oard_options *)options, sizeof *options));
    EXPECT(options->size == sizeof *options && options->size < sizeof(oard_options) && options->guesses == 1);
    const int32_t constraint[1][2] = {{2, 3}};
    options->guesses = 2;
    options->breaking = constraint;
    options->breaking_count = 1;
    oard_guesses *guesses;
    size_t count;
    EXPECT_OK(oard_generate_ts(model, &reaction, (oard_options *)options, &guesses));
    EXPECT_OK(oard_guesses_count(guesses, &count));
    EXPECT(count == 2);
    oard_guesses_free(guesses);

    /* The second layout ends with `jump`. */
    const size_t second_size = offsetof(oard_options, annotations);
    oard_options *second_options = allocate_before_guard_page(second_size);
    EXPECT_OK(oard_options_init(second_options, second_size));
    EXPECT_OK(oard_generate_ts(model, &reaction, second_options, &guesses));
    oard_guesses_free(guesses);

    /* The size from a header that is newer than the library. */
    options->size = sizeof(oard_options) + 8;
    EXPECT_ERROR(oard_generate_ts(model, &reaction, (oard_options *)options, &guesses), OARD_INVALID_ARGUMENT, "options.size");
    oard_model_free(model);
    return EXIT_SUCCESS;
}
