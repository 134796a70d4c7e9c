// Usage: cpp_api REACTANT.xyz PRODUCT.xyz ACETALDEHYDE.xyz
// Valid and invalid calls of the C++ wrapper for guesses.
#include "harness.hpp"

namespace {

constexpr auto bohr = oard::Unit::bohr;

void test_guess_outlives_model_and_other_guesses(const oard::Reaction &reaction) {
    oard::Options options;
    options.guesses = 2;
    const oard::Guess second = oard::Model().generate(reaction, options).at(1);
    const oard::Path path = second.path(5);
    EXPECT(path.images.size() == 5 && path.images[path.ts_image] == second.coordinates);
    EXPECT(path.images.front() == second.ends().reactant && path.images.back() == second.ends().product);
    double squared_norm = 0;
    for (const auto &[x, y, z] : second.mode()) squared_norm += x * x + y * y + z * z;
    EXPECT(std::abs(squared_norm - 1) < 1e-9);
    EXPECT_ERROR(second.path(2), OARD_INVALID_INPUT, "images");
}

void test_guess_has_bonds_and_notes(const oard::Model &model, const oard::Reaction &reaction) {
    const oard::Guess best = model.generate(reaction).front();
    EXPECT(best.broken.size() == 2 && best.broken[0] == std::array{2, 3} && !best.mapping_given);
    EXPECT(reaction.product.numbers[best.mapping[0]] == reaction.reactant.numbers[0]);
    EXPECT(best.has_note(oard::Note::rival_mechanism) && !best.has_note(oard::Note::low_confidence));
    EXPECT(best.notes.find("another mechanism") != std::string::npos);
    EXPECT(best.barrier && best.barrier->height > 40 && best.barrier->uncertainty < 8);
    EXPECT(best.confidence > 0.7 && model.confidence(reaction, best.coordinates) > 0.7);
    EXPECT(model.confidence(reaction, reaction.reactant.coordinates) < 0.1);

    oard::Options constrained;
    constrained.forming = {{2, 8}};
    EXPECT(model.generate(reaction, constrained).front().formed == constrained.forming);
}

void test_batch_continues_after_invalid_reaction(const oard::Model &model, const oard::Reaction &reaction) {
    std::vector reactions(2, reaction);
    reactions[0].product.numbers[0] = 9;
    const auto results = model.generate_batch(reactions);
    EXPECT_ERROR(results[0].guesses(), OARD_INVALID_INPUT, "different atoms");
    EXPECT(results[1].guesses().front().coordinates == model.generate(reaction).front().coordinates);
    EXPECT(model.generate_batch({}).empty());
}

void test_batch_uses_each_stated_state(const oard::Model &model, const oard::Reaction &reaction) {
    std::vector reactions(3, reaction);
    reactions[1].product.state.multiplicity = 3;
    reactions[2].reactant.mass_numbers = {18, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    EXPECT(oard::resolve_state(reactions[1]).multiplicity == 3);
    const auto results = model.generate_batch(reactions);
    // Barriers are estimated only for the singlet.
    EXPECT(results[0].guesses().front().barrier && !results[1].guesses().front().barrier);
    EXPECT_ERROR(results[2].guesses(), OARD_INVALID_INPUT, "different isotopes");

    const oard::Structure ion = oard::parse_structure("od.xyz", "2\ncharge=-1\nO 0 0 0\nD 0.97 0 0\n", bohr);
    EXPECT(ion.state.charge == -1 && !ion.state.multiplicity && oard::resolve_state(ion, bohr).multiplicity == 1);
    EXPECT(std::abs(oard::get_masses(ion, bohr)[1] - 2.0141) < 1e-4);
}

void test_invalid_argument_is_named(const oard::Model &model, const oard::Reaction &reaction) {
    EXPECT_ERROR(model.generate({reaction.reactant, reaction.product}), OARD_INVALID_ARGUMENT, "unit");
    EXPECT_ERROR(model.generate({reaction.reactant, {{1, 1}, {}}, bohr}), OARD_INVALID_ARGUMENT, "product must have");
    EXPECT_ERROR(model.confidence(reaction, {}), OARD_INVALID_ARGUMENT, "ts must have");
    EXPECT_ERROR(model.explore(reaction.reactant, bohr), OARD_INVALID_INPUT, "diffusion model");
    EXPECT_ERROR(oard::read_structure("absent", bohr), OARD_FILE_ERROR, "absent");
    oard::LoadOptions load;
    load.path = "absent";
    EXPECT_ERROR(oard::Model{load}, OARD_FILE_ERROR, "absent");

    using O = oard::Options;
    for (const auto &count : {std::pair{&O::guesses, "guesses"}, {&O::threads, "threads"}, {&O::samples, "samples"},
                              {&O::steps, "steps"}, {&O::resamplings, "resamplings"}, {&O::jump, "jump"}}) {
        O options;
        options.*count.first = -1;
        EXPECT_ERROR(model.generate(reaction, options), OARD_INVALID_ARGUMENT, count.second);
    }
}

void test_diffusion_model_explores_with_libtorch(const oard::Structure &start) {
    oard::LoadOptions load;
    load.built_in = "diffusion";
    if (!oard::has_torch()) {
        EXPECT_ERROR(oard::Model{load}, OARD_DEVICE_ERROR, "--features torch");
        return;
    }
    oard::Options options;
    options.steps = 20;
    options.resamplings = 1;
    const oard::Guess guess = oard::Model(load).explore({start.numbers, {}}, bohr, options).front();
    EXPECT(guess.ends().product.size() == start.numbers.size() && guess.broken.size() + guess.formed.size() > 0);
}

}  // namespace

int main(int argc, char **argv) {
    EXPECT(argc == 4 && oard::version() == oard_version());
    const oard::Reaction reaction{oard::read_structure(argv[1], bohr), oard::read_structure(argv[2], bohr), bohr};
    const oard::Model model;
    test_guess_outlives_model_and_other_guesses(reaction);
    test_guess_has_bonds_and_notes(model, reaction);
    test_batch_continues_after_invalid_reaction(model, reaction);
    test_batch_uses_each_stated_state(model, reaction);
    test_invalid_argument_is_named(model, reaction);
    test_diffusion_model_explores_with_libtorch(oard::read_structure(argv[3], bohr));
}
