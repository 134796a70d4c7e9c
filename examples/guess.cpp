// Usage: guess_cpp REACTANT PRODUCT
// Prints a transition-state guess as XYZ, with atomic numbers for elements.
#include <iomanip>
#include <iostream>

#include <oard.hpp>

int main(int argc, char **argv) try {
    if (argc != 3) throw std::runtime_error("usage: guess_cpp REACTANT PRODUCT");
    const auto unit = oard::Unit::angstrom;
    const oard::Reaction reaction{oard::read_structure(argv[1], unit), oard::read_structure(argv[2], unit), unit};
    const oard::State state = oard::resolve_state(reaction);
    const oard::Guess best = oard::Model().generate(reaction).front();

    std::cout << std::fixed << best.coordinates.size() << "\nconfidence=" << best.confidence << " charge=" << state.charge
              << " multiplicity=" << state.multiplicity << '\n';
    for (size_t atom = 0; atom < best.coordinates.size(); atom++) {
        std::cout << std::setw(3) << reaction.reactant.numbers[atom];
        for (const double coordinate : best.coordinates[atom]) std::cout << std::setw(14) << coordinate;
        std::cout << '\n';
    }
    if (!best.notes.empty()) std::cerr << best.notes << '\n';
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
