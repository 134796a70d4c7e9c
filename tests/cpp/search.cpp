// The optimizer and the search from C++, on the isomerization of HCN with GFN2-xTB.
#include "harness.hpp"

namespace {

constexpr auto angstrom = oard::Unit::angstrom;
const oard::Reaction reaction{{{1, 6, 7}, {{-1.07, 0, 0}, {0, 0, 0}, {1.15, 0, 0}}},
                              {{1, 6, 7}, {{2.17, 0, 0}, {0, 0, 0}, {1.17, 0, 0}}},
                              angstrom};

bool is_near(double actual, double expected, double tolerance = 1e-5) { return std::abs(actual - expected) < tolerance; }

void test_host_loop_survives_failure_and_restart(const oard::Guess &guess, const oard::Xtb &xtb, double expected_energy) {
    oard::Optimizer optimizer({reaction.reactant.numbers, guess.coordinates}, angstrom, guess.get_optimizer_options());
    for (int step = 0; optimizer.is_running(); step++) {
        optimizer.step(step == 3 ? std::nullopt : std::optional(xtb.evaluate(optimizer.get_coordinates())));
        optimizer = oard::Optimizer::restore(optimizer.save(), angstrom);
    }
    const oard::OptimizerProgress progress = optimizer.get_progress();
    EXPECT(progress.status == oard::OptimizerStatus::converged && is_near(progress.energy, expected_energy));
    EXPECT_ERROR(optimizer.step(oard::Evaluation{0, {}}), OARD_INVALID_ARGUMENT, "one row for each atom");
}

void test_exception_reaches_caller(const oard::Model &model, const oard::Xtb &xtb, double expected_energy) {
    int call_count = 0;
    const auto compute_gradient = [&](const oard::Coordinates &coordinates) {
        if (++call_count == 2) throw oard::StopSearch();
        if (call_count == 4) throw std::domain_error("from the host");
        if (call_count % 7 == 0) throw oard::PotentialFailure();
        return xtb.evaluate(coordinates);
    };
    const oard::SearchResult stopped = model.find_ts(reaction, compute_gradient);
    EXPECT(stopped.was_stopped && stopped.saddles.empty() && call_count == 2);
    try {
        model.find_ts(reaction, compute_gradient);
        EXPECT(!"an exception");
    } catch (const std::domain_error &) {
        EXPECT(call_count == 4);
    }
    const oard::SearchResult result = model.find_ts(reaction, compute_gradient, oard::Potential());
    EXPECT(is_near(result.saddles.at(0).energy, expected_energy));
    EXPECT(result.gradient_count == size_t(call_count - 4) && result.screening_gradient_count > 0);
}

void test_saddle_has_irc_and_vibrations(const oard::Guess &guess, const oard::Xtb &xtb,
                                        const oard::ConfirmedSaddle &expected) {
    oard::Structure structure{reaction.reactant.numbers, guess.coordinates};
    oard::OptimizerOptions options = guess.get_optimizer_options();
    options.hessian = guess.hessian();
    const auto saddle = oard::Saddle::optimize(structure, angstrom, xtb, options);
    EXPECT(is_near(saddle.energy, expected.energy));
    const oard::Irc irc = saddle.follow_irc(xtb, oard::IrcDirection::forward);
    EXPECT(irc.failure.empty() && is_near(irc.endpoint_energy, expected.path_energies.back()));

    structure.coordinates = saddle.coordinates;
    EXPECT(is_near(oard::Saddle::verify(structure, angstrom, xtb).energy, expected.energy));
    options.hessian = oard::compute_hessian(structure, angstrom, xtb).hessian;
    const oard::NormalModes vibrations = oard::compute_normal_modes(structure, angstrom, options);
    EXPECT(vibrations.modes.size() == 3 && is_near(-vibrations.wavenumbers[0], expected.imaginary_wavenumber, 40));

    oard::OptimizerOptions constrained;
    constrained.target = oard::Target::minimum;
    constrained.constraints = {{{1, 2}, 1.3}};
    oard::Optimizer optimizer(reaction.reactant, angstrom, constrained);
    EXPECT(optimizer.run(xtb).status == oard::OptimizerStatus::converged);
    EXPECT(is_near(optimizer.get_coordinates()[2][0] - optimizer.get_coordinates()[1][0], 1.3));
}

}  // namespace

int main() {
    const oard::Model model;
    const oard::Guess guess = model.generate(reaction).front();
    const oard::Xtb xtb(reaction.reactant, angstrom);
    const oard::ConfirmedSaddle expected = model.find_ts(reaction).saddles.at(0);
    EXPECT(expected.formed == oard::Bonds{{0, 2}} && expected.barrier > expected.reverse_barrier);
    test_host_loop_survives_failure_and_restart(guess, xtb, expected.energy);
    test_exception_reaches_caller(model, xtb, expected.energy);
    test_saddle_has_irc_and_vibrations(guess, xtb, expected);
}
