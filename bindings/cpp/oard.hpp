// oard for C++17: oard.h with value types and exceptions. MIT OR Apache-2.0.
//
// Atom indices start at 0, and units are those of oard.h. Copies of a Model, a Guess, an Xtb or a Saddle
// share one handle, which the last copy frees. Any number of threads may use one Model or Guess.
#ifndef OARD_HPP
#define OARD_HPP

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <oard.h>

namespace oard {

/// [atoms][3].
using Coordinates = std::vector<std::array<double, 3>>;
/// Pairs of atom indices.
using Bonds = std::vector<std::array<int32_t, 2>>;
/// [3 * atoms][3 * atoms], in Hartree per squared length unit.
using Hessian = std::vector<double>;

enum class Unit : oard_unit { angstrom = OARD_ANGSTROM, bohr = OARD_BOHR };
enum class Backend : int32_t { automatic = OARD_BACKEND_AUTO, native = OARD_BACKEND_NATIVE, torch = OARD_BACKEND_TORCH };
enum class Mapping : int32_t { automatic = OARD_MAPPING_AUTO, given = OARD_MAPPING_GIVEN, search = OARD_MAPPING_SEARCH };
enum class Target : int32_t { saddle = OARD_TARGET_SADDLE, minimum = OARD_TARGET_MINIMUM };
enum class IrcDirection : int32_t { forward = OARD_IRC_FORWARD, reverse = OARD_IRC_REVERSE };
enum class OptimizerStatus : int32_t {
    running = OARD_OPTIMIZER_RUNNING,
    converged = OARD_OPTIMIZER_CONVERGED,
    failed = OARD_OPTIMIZER_FAILED,
    stopped = OARD_OPTIMIZER_STOPPED,
};
enum class Note : int32_t {
    low_confidence = OARD_NOTE_LOW_CONFIDENCE,
    outside_training = OARD_NOTE_OUTSIDE_TRAINING,
    not_one_step = OARD_NOTE_NOT_ONE_STEP,
    product_mirrored = OARD_NOTE_PRODUCT_MIRRORED,
    rival_mechanism = OARD_NOTE_RIVAL_MECHANISM,
    multiplicity_assumed = OARD_NOTE_MULTIPLICITY_ASSUMED,
    spectator = OARD_NOTE_SPECTATOR,
    no_barrier = OARD_NOTE_NO_BARRIER,
    unstable_endpoint = OARD_NOTE_UNSTABLE_ENDPOINT,
    intermediate = OARD_NOTE_INTERMEDIATE,
    other_mechanism = OARD_NOTE_OTHER_MECHANISM,
};

class Error : public std::runtime_error {
public:
    Error(oard_status code, const std::string &message) : std::runtime_error(message), status(code) {}
    /// OARD_INVALID_INPUT, OARD_FILE_ERROR and so on.
    oard_status status;
};

/// A charge and a spin multiplicity, each stated or not.
struct StatedState {
    std::optional<int32_t> charge{}, multiplicity{};
};

struct State {
    int32_t charge, multiplicity;
};

/// One geometry, with its stated charge, spin and isotopes.
struct Structure {
    std::vector<int32_t> numbers;
    Coordinates coordinates;
    StatedState state{};
    /// Empty, or one for each atom, with 0 for an unlabeled atom.
    std::vector<int32_t> mass_numbers{};
    /// The charges and spins of single molecules, where a file states them: opaque, from read_structure.
    std::string molecule_states{};
};

/// A reactant and a product with the same atoms, in any order.
struct Reaction {
    Structure reactant, product;
    /// The length unit of every input and output. It must be set.
    Unit unit{};
    /// It overrides the endpoints' if it is nonzero or `has_charge` is true.
    int32_t charge = 0;
    /// It overrides the endpoints' if it is nonzero. If none is stated, it is the lowest that the charge
    /// allows; a neutral radical must state it.
    int32_t multiplicity = 0;
    bool has_charge = false;
};

/// As oard_load_options, with a model file's path. An empty string selects the default.
struct LoadOptions {
    std::string path, built_in, device;
    Backend backend = Backend::automatic;
};

/// As oard_options.
struct Options {
    int32_t guesses = 1;
    Mapping mapping = Mapping::automatic;
    bool use_placement = false;
    int32_t threads = 1;
    uint64_t seed = 0;
    Bonds forming, breaking;
    int32_t samples = 0, steps = 0, resamplings = 0, jump = 0;
};

/// A distance, angle or dihedral angle that an optimization holds constant.
struct Constraint {
    /// 2, 3 or 4 atom indices.
    std::vector<int32_t> atoms;
    /// In the length unit or in degrees. By default, that of the starting geometry.
    std::optional<double> value{};
};

/// As oard_optimizer_options; 0 and an empty array select the default.
struct OptimizerOptions {
    Target target = Target::saddle;
    int32_t max_gradients = 0;
    double gradient_tolerance = 0, displacement_tolerance = 0, max_bond_drift = 0;
    Coordinates mode;
    Hessian hessian;
    Bonds changing_bonds;
    std::vector<int32_t> frozen_atoms;
    std::vector<Constraint> constraints;
};

/// As oard_irc_options; 0 selects the default.
struct IrcOptions {
    int32_t max_gradients = 0, max_minimization_gradients = 0;
    double gradient_tolerance = 0, max_step = 0;
};

/// As oard_search_options.
struct SearchOptions {
    int32_t max_candidates = 0, max_conformers = -1, max_gradients = 0;
    bool stop_at_first = false;
    Coordinates start;
    std::string solvent;
};

struct Ends {
    Coordinates reactant, product;
};

struct Path {
    std::vector<Coordinates> images;
    /// The index of the transition state in `images`.
    size_t ts_image = 0;
};

namespace detail {

static_assert(sizeof(Coordinates::value_type) == sizeof(double[3]) && sizeof(Bonds::value_type) == sizeof(int32_t[2]));

using GuessesHandle = std::shared_ptr<oard_guesses>;
template <class T> using UniqueHandle = std::unique_ptr<T, void (*)(T *)>;

inline void check_status(oard_status status) {
    if (status != OARD_OK) throw Error(status, oard_last_error());
}

template <class T, size_t N> auto get_rows(std::vector<std::array<T, N>> &table) {
    return reinterpret_cast<T(*)[N]>(table.data());
}

template <class T, size_t N> auto get_rows(const std::vector<std::array<T, N>> &table) {
    return reinterpret_cast<const T(*)[N]>(table.data());
}

template <class T, size_t N> std::vector<std::array<T, N>> copy_rows(const T (*rows)[N], size_t row_count) {
    std::vector<std::array<T, N>> table(row_count);
    for (size_t row = 0; row < row_count; row++) std::copy_n(rows[row], N, table[row].begin());
    return table;
}

inline std::vector<Coordinates> copy_images(const double (*rows)[3], size_t image_count, size_t atom_count) {
    std::vector<Coordinates> images;
    for (size_t image = 0; image < image_count; image++) images.push_back(copy_rows(rows + image * atom_count, atom_count));
    return images;
}

inline const char *view_string(const std::string &value) { return value.empty() ? nullptr : value.c_str(); }

/// Whether an optional array is given. One that is must have `expected_size` entries.
inline bool check_optional_size(size_t size, size_t expected_size, const std::string &name) {
    if (size != 0 && size != expected_size) {
        throw Error(OARD_INVALID_ARGUMENT,
                    name + " has " + std::to_string(size) + " entries, not " + std::to_string(expected_size));
    }
    return size != 0;
}

// A view points into its source, which must outlive it.

inline oard_structure view_structure(const std::vector<int32_t> &numbers, const Coordinates &coordinates,
                                     const char *name) {
    if (coordinates.size() != numbers.size()) {
        throw Error(OARD_INVALID_ARGUMENT, name + std::string(" must have coordinates for each atomic number"));
    }
    return {numbers.size(), numbers.data(), get_rows(coordinates)};
}

inline oard_state view_state(const StatedState &state) {
    return {state.charge.value_or(0), state.charge.has_value(), state.multiplicity.value_or(0)};
}

inline oard_annotations view_annotations(const Structure &structure) {
    const bool has_isotopes = check_optional_size(structure.mass_numbers.size(), structure.numbers.size(), "mass_numbers");
    return {view_state(structure.state), has_isotopes ? structure.mass_numbers.data() : nullptr,
            view_string(structure.molecule_states)};
}

inline oard_reaction_annotations view_annotations(const Reaction &reaction) {
    return {view_annotations(reaction.reactant), view_annotations(reaction.product), reaction.has_charge};
}

inline oard_system view_system(const Structure &structure, Unit unit) {
    return {view_structure(structure.numbers, structure.coordinates, "structure"), static_cast<oard_unit>(unit),
            view_annotations(structure)};
}

inline oard_reaction view_reaction(const Reaction &reaction) {
    return {view_structure(reaction.reactant.numbers, reaction.reactant.coordinates, "reactant"),
            view_structure(reaction.product.numbers, reaction.product.coordinates, "product"),
            static_cast<oard_unit>(reaction.unit), reaction.charge, reaction.multiplicity};
}

inline oard_options view_options(const Options &options, const oard_reaction_annotations *annotations) {
    oard_options raw;
    check_status(oard_options_init(&raw, sizeof raw));
    raw.guesses = options.guesses;
    raw.mapping = static_cast<int32_t>(options.mapping);
    raw.use_placement = options.use_placement;
    raw.threads = options.threads;
    raw.seed = options.seed;
    raw.forming_count = options.forming.size();
    raw.forming = get_rows(options.forming);
    raw.breaking_count = options.breaking.size();
    raw.breaking = get_rows(options.breaking);
    raw.samples = options.samples;
    raw.steps = options.steps;
    raw.resamplings = options.resamplings;
    raw.jump = options.jump;
    raw.annotations = annotations;
    return raw;
}

/// The C arguments of a call on one reaction.
struct ReactionView {
    ReactionView(const Reaction &source, const Options &source_options)
        : reaction(view_reaction(source)), annotations(view_annotations(source)),
          options(view_options(source_options, &annotations)) {}
    ReactionView(const ReactionView &) = delete;

    oard_reaction reaction;
    oard_reaction_annotations annotations;
    oard_options options;
};

/// The C arguments of an optimization.
struct OptimizationView {
    OptimizationView(const Structure &structure, Unit unit, const OptimizerOptions &source)
        : system(view_system(structure, unit)) {
        for (const auto &[atoms, value] : source.constraints) {
            constraints.push_back({static_cast<int32_t>(atoms.size()), {}, value.has_value(), value.value_or(0)});
            std::copy_n(atoms.begin(), std::min<size_t>(atoms.size(), 4), constraints.back().atoms);
        }
        const size_t atom_count = structure.numbers.size();
        check_status(oard_optimizer_options_init(&options, sizeof options));
        options.target = static_cast<int32_t>(source.target);
        options.max_gradients = source.max_gradients;
        options.gradient_tolerance = source.gradient_tolerance;
        options.displacement_tolerance = source.displacement_tolerance;
        options.max_bond_drift = source.max_bond_drift;
        if (check_optional_size(source.mode.size(), atom_count, "options.mode")) options.mode = get_rows(source.mode);
        if (check_optional_size(source.hessian.size(), 9 * atom_count * atom_count, "options.hessian")) {
            options.hessian = source.hessian.data();
        }
        options.changing_bond_count = source.changing_bonds.size();
        options.changing_bonds = get_rows(source.changing_bonds);
        options.frozen_atom_count = source.frozen_atoms.size();
        options.frozen_atoms = source.frozen_atoms.data();
        options.constraint_count = constraints.size();
        options.constraints = constraints.data();
    }
    OptimizationView(const OptimizationView &) = delete;

    oard_system system;
    oard_optimizer_options options;
    std::vector<oard_constraint> constraints;
};

/// Copies a system from the library, and frees it.
inline Structure take_system(oard_system *system) {
    const UniqueHandle<oard_system> handle(system, oard_free_system);
    const auto &[atom_count, numbers, coordinates] = system->structure;
    const auto &[state, mass_numbers, molecule_states] = system->annotations;
    Structure structure{{numbers, numbers + atom_count}, copy_rows(coordinates, atom_count)};
    if (state.has_charge) structure.state.charge = state.charge;
    if (state.multiplicity) structure.state.multiplicity = state.multiplicity;
    if (mass_numbers) structure.mass_numbers.assign(mass_numbers, mass_numbers + atom_count);
    if (molecule_states) structure.molecule_states = molecule_states;
    return structure;
}

class PotentialAdapter;

}  // namespace detail

inline std::string version() { return oard_version(); }

/// Whether this build has LibTorch, which CUDA and the diffusion model need.
inline bool has_torch() { return oard_has_torch() != 0; }

// ---- Structures

/// Reads a file of one geometry, with coordinates in `unit`. `overrides` replaces what the file states.
inline Structure read_structure(const std::string &path, Unit unit, const StatedState &overrides = {}) {
    const oard_state state = detail::view_state(overrides);
    oard_system *system;
    detail::check_status(oard_read_structure(path.c_str(), static_cast<oard_unit>(unit), &state, &system));
    return detail::take_system(system);
}

/// `read_structure` for the `content` of a file called `name`.
inline Structure parse_structure(const std::string &name, const std::string &content, Unit unit,
                                 const StatedState &overrides = {}) {
    const oard_state state = detail::view_state(overrides);
    oard_system *system;
    detail::check_status(
        oard_parse_structure(name.c_str(), content.data(), content.size(), static_cast<oard_unit>(unit), &state, &system));
    return detail::take_system(system);
}

/// The charge and the multiplicity that every call uses for this reaction.
inline State resolve_state(const Reaction &reaction) {
    const detail::ReactionView view(reaction, {});
    State state;
    detail::check_status(oard_resolve_state(&view.reaction, &view.annotations, &state.charge, &state.multiplicity));
    return state;
}

inline State resolve_state(const Structure &structure, Unit unit) {
    const oard_system system = detail::view_system(structure, unit);
    State state;
    detail::check_status(oard_resolve_system_state(&system, &state.charge, &state.multiplicity));
    return state;
}

/// In daltons: the mass of the isotope for a labeled atom, and otherwise the standard atomic weight.
inline std::vector<double> get_masses(const Structure &structure, Unit unit) {
    const oard_system system = detail::view_system(structure, unit);
    std::vector<double> masses(structure.numbers.size());
    detail::check_status(oard_get_masses(&system, masses.size(), masses.data()));
    return masses;
}

// ---- Potentials

/// An energy in Hartree, and its gradient (not the force) in Hartree per length unit.
struct Evaluation {
    double energy;
    Coordinates gradient;
};

/// A potential throws it if it has no energy at a geometry. oard then tries a shorter step.
struct PotentialFailure : std::exception {};

/// A potential throws it to end the search, which returns what it has.
struct StopSearch : std::exception {};

/// GFN2-xTB for the atoms, charge and spin of a structure. It serves one call at a time.
class Xtb {
public:
    Xtb(const Structure &structure, Unit unit, const std::string &solvent = {}) : unit_(unit) {
        const oard_system system = detail::view_system(structure, unit);
        oard_xtb *xtb;
        detail::check_status(oard_create_xtb(&system, detail::view_string(solvent), &xtb));
        handle_.reset(xtb, oard_free_xtb);
    }

    Evaluation evaluate(const Coordinates &coordinates) const {
        Evaluation result{0, Coordinates(coordinates.size())};
        detail::check_status(oard_evaluate_xtb(handle_.get(), static_cast<oard_unit>(unit_), coordinates.size(),
                                               detail::get_rows(coordinates), &result.energy,
                                               detail::get_rows(result.gradient)));
        return result;
    }

private:
    friend class detail::PotentialAdapter;

    std::shared_ptr<oard_xtb> handle_;
    Unit unit_;
};

/// An Xtb, or a function from Coordinates to an Evaluation. Any exception from the function other than
/// PotentialFailure and StopSearch ends the call, and is rethrown to its caller.
class Potential {
public:
    /// The built-in xTB, which only Model::find_ts sets up by itself.
    Potential() = default;
    Potential(Xtb xtb) : xtb_(std::move(xtb)) {}
    template <class Function, class = std::enable_if_t<std::is_invocable_r_v<Evaluation, Function &, const Coordinates &>>>
    Potential(Function function) : function_(std::move(function)) {}

    /// If set, it is called before a geometry that is unrelated to the last.
    std::function<void()> reset_guess;

private:
    friend class detail::PotentialAdapter;

    std::optional<Xtb> xtb_;
    std::function<Evaluation(const Coordinates &)> function_;
};

namespace detail {

/// A Potential as an oard_potential. It catches exceptions, which must not unwind through the library.
class PotentialAdapter {
public:
    /// `potential` may be null. The first exception is stored in `exception`.
    PotentialAdapter(const Potential *potential, std::exception_ptr &exception)
        : potential_(potential), exception_(exception) {
        if (!potential) return;
        raw_ = {potential->function_ ? evaluate : nullptr, this, potential->xtb_ ? potential->xtb_->handle_.get() : nullptr,
                potential->reset_guess ? reset_guess : nullptr, should_stop};
    }
    PotentialAdapter(const PotentialAdapter &) = delete;

    const oard_potential *get() const { return potential_ ? &raw_ : nullptr; }

private:
    static int32_t evaluate(void *user_data, size_t atom_count, const double (*coordinates)[3], double *energy,
                            double (*gradient)[3]) noexcept {
        auto &self = *static_cast<PotentialAdapter *>(user_data);
        try {
            const Evaluation result = self.potential_->function_(copy_rows(coordinates, atom_count));
            if (result.gradient.size() != atom_count) {
                throw Error(OARD_INVALID_ARGUMENT, "the potential's gradient must have one row for each atom");
            }
            *energy = result.energy;
            for (size_t atom = 0; atom < atom_count; atom++) std::copy_n(result.gradient[atom].begin(), 3, gradient[atom]);
            return OARD_CALLBACK_OK;
        } catch (const PotentialFailure &) {
            return OARD_CALLBACK_FAILED;
        } catch (const StopSearch &) {
            return OARD_CALLBACK_STOP;
        } catch (...) {
            self.exception_ = std::current_exception();
            return OARD_CALLBACK_STOP;
        }
    }

    static void reset_guess(void *user_data) noexcept {
        auto &self = *static_cast<PotentialAdapter *>(user_data);
        try {
            if (!self.exception_) self.potential_->reset_guess();
        } catch (...) {
            self.exception_ = std::current_exception();
        }
    }

    static int32_t should_stop(void *user_data) noexcept {
        return static_cast<PotentialAdapter *>(user_data)->exception_ != nullptr;
    }

    const Potential *potential_;
    std::exception_ptr &exception_;
    oard_potential raw_{};
};

/// The potentials of one call.
struct CallbackScope {
    CallbackScope(const Potential *main_potential, const std::optional<Potential> &cheap_potential = {})
        : main(main_potential, exception), cheap(cheap_potential ? &*cheap_potential : nullptr, exception) {}

    /// Rethrows a potential's exception, or else checks the call's status.
    void finish(oard_status status) const {
        if (exception) std::rethrow_exception(exception);
        check_status(status);
    }

    std::exception_ptr exception;
    PotentialAdapter main, cheap;
};

}  // namespace detail

// ---- The optimizer

/// As oard_optimizer_progress.
struct OptimizerProgress {
    OptimizerStatus status;
    size_t gradient_count;
    double energy, max_gradient;
    std::string message;
};

/// A search for a saddle or a minimum. Loop over `step`, or call `run`. It can be moved, but not copied.
class Optimizer {
public:
    Optimizer(const Structure &start, Unit unit, const OptimizerOptions &options = {}) {
        const detail::OptimizationView view(start, unit, options);
        oard_optimizer *optimizer;
        detail::check_status(oard_create_optimizer(&view.system, &view.options, &optimizer));
        handle_.reset(optimizer);
    }

    /// Continues from the result of `save`, with inputs and outputs in `unit`.
    static Optimizer restore(const std::vector<uint8_t> &state, Unit unit) {
        oard_optimizer *optimizer;
        detail::check_status(oard_restore_optimizer(state.data(), state.size(), static_cast<oard_unit>(unit), &optimizer));
        return Optimizer(optimizer);
    }

    std::vector<uint8_t> save() const {
        size_t length;
        detail::check_status(oard_save_optimizer(handle_.get(), 0, nullptr, &length));
        std::vector<uint8_t> state(length);
        detail::check_status(oard_save_optimizer(handle_.get(), state.size(), state.data(), &length));
        return state;
    }

    OptimizerProgress get_progress() const {
        const oard_optimizer_progress raw = read_progress();
        return {static_cast<OptimizerStatus>(raw.status), raw.gradient_count, raw.energy, raw.max_gradient, raw.message};
    }

    /// Whether it needs another gradient.
    bool is_running() const {
        const int32_t status = read_progress().status;
        return status == OARD_OPTIMIZER_RUNNING || status == OARD_OPTIMIZER_STOPPED;
    }

    /// The geometry to evaluate next or, at the end, the last accepted one.
    Coordinates get_coordinates() const {
        Coordinates coordinates(read_progress().atoms);
        detail::check_status(oard_get_optimizer_coordinates(handle_.get(), coordinates.size(), detail::get_rows(coordinates)));
        return coordinates;
    }

    /// Takes the evaluation at `get_coordinates()`; std::nullopt reports a failed calculation. With a cheaper
    /// `surrogate`, the next geometry is searched on that potential, corrected to the gradients so far.
    OptimizerStatus step(const std::optional<Evaluation> &evaluation, const std::optional<Potential> &surrogate = {}) {
        Coordinates coordinates = get_coordinates();
        if (evaluation && evaluation->gradient.size() != coordinates.size()) {
            throw Error(OARD_INVALID_ARGUMENT, "gradient must have one row for each atom");
        }
        detail::CallbackScope scope(nullptr, surrogate);
        int32_t status;
        scope.finish(oard_step_optimizer(handle_.get(), coordinates.size(), detail::get_rows(coordinates),
                                         evaluation ? evaluation->energy : 0,
                                         evaluation ? detail::get_rows(evaluation->gradient) : nullptr,
                                         scope.cheap.get(), &status));
        return static_cast<OptimizerStatus>(status);
    }

    /// Steps until the search ends. After an exception from `potential`, it can run again.
    OptimizerProgress run(const Potential &potential, const std::optional<Potential> &surrogate = {}) {
        detail::CallbackScope scope(&potential, surrogate);
        scope.finish(oard_run_optimizer(handle_.get(), scope.main.get(), scope.cheap.get()));
        return get_progress();
    }

private:
    explicit Optimizer(oard_optimizer *optimizer) { handle_.reset(optimizer); }

    oard_optimizer_progress read_progress() const {
        oard_optimizer_progress raw;
        detail::check_status(oard_get_optimizer_progress(handle_.get(), &raw));
        return raw;
    }

    detail::UniqueHandle<oard_optimizer> handle_{nullptr, oard_free_optimizer};
};

// ---- Saddles and vibrations

/// As oard_irc.
struct Irc {
    std::vector<Coordinates> path;
    std::vector<double> energies, arc_lengths;
    Coordinates endpoint;
    double endpoint_energy;
    size_t gradient_count;
    /// Empty if the minimization converged.
    std::string failure;
};

/// A stationary point with exactly one imaginary frequency, as oard_saddle.
class Saddle {
public:
    Coordinates coordinates, mode;
    double energy = 0, imaginary_wavenumber = 0;
    size_t gradient_count = 0;

    /// Optimizes `start` to a saddle and verifies it. If there is none, it throws OARD_SEARCH_FAILED.
    static Saddle optimize(const Structure &start, Unit unit, const Potential &potential,
                           const OptimizerOptions &options = {}) {
        return Saddle(oard_optimize_saddle, {start, unit, options}, potential);
    }

    /// `optimize` for a geometry that is already stationary, which it does not move.
    static Saddle verify(const Structure &structure, Unit unit, const Potential &potential,
                         const OptimizerOptions &options = {}) {
        return Saddle(oard_verify_saddle, {structure, unit, options}, potential);
    }

    /// Descends along `mode` or against it, and then minimizes.
    Irc follow_irc(const Potential &potential, IrcDirection direction, const IrcOptions &options = {}) const {
        oard_irc_options raw;
        detail::check_status(oard_irc_options_init(&raw, sizeof raw));
        raw.max_gradients = options.max_gradients;
        raw.max_minimization_gradients = options.max_minimization_gradients;
        raw.gradient_tolerance = options.gradient_tolerance;
        raw.max_step = options.max_step;
        detail::CallbackScope scope(&potential);
        oard_irc *irc;
        const oard_status status = oard_follow_irc(handle_.get(), scope.main.get(), static_cast<int32_t>(direction), &raw, &irc);
        const detail::UniqueHandle<oard_irc> handle(irc, oard_free_irc);
        scope.finish(status);
        return {detail::copy_images(irc->path, irc->point_count, irc->atoms),
                {irc->energies, irc->energies + irc->point_count},
                {irc->arc_lengths, irc->arc_lengths + irc->point_count},
                detail::copy_rows(irc->endpoint, irc->atoms),
                irc->endpoint_energy,
                irc->gradient_count,
                irc->failure};
    }

private:
    Saddle(decltype(&oard_optimize_saddle) create, const detail::OptimizationView &view, const Potential &potential) {
        detail::CallbackScope scope(&potential);
        oard_saddle *saddle;
        const oard_status status = create(&view.system, scope.main.get(), &view.options, &saddle, &gradient_count);
        handle_.reset(saddle, oard_free_saddle);
        scope.finish(status);
        coordinates = detail::copy_rows(saddle->coordinates, saddle->atoms);
        mode = detail::copy_rows(saddle->mode, saddle->atoms);
        energy = saddle->energy;
        imaginary_wavenumber = saddle->imaginary_wavenumber;
    }

    std::shared_ptr<oard_saddle> handle_;
};

struct MeasuredHessian {
    Hessian hessian;
    size_t gradient_count;
};

/// By finite differences: two gradients per vibration, or one if `is_central` is false.
inline MeasuredHessian compute_hessian(const Structure &structure, Unit unit, const Potential &potential,
                                       const OptimizerOptions &options = {}, bool is_central = true) {
    const detail::OptimizationView view(structure, unit, options);
    detail::CallbackScope scope(&potential);
    MeasuredHessian result{Hessian(9 * structure.numbers.size() * structure.numbers.size()), 0};
    scope.finish(oard_compute_hessian(&view.system, scope.main.get(), &view.options, is_central, result.hessian.size(),
                                      result.hessian.data(), &result.gradient_count));
    return result;
}

struct NormalModes {
    /// Ascending, in 1/cm and negative where imaginary.
    std::vector<double> wavenumbers;
    /// Normalized Cartesian displacements.
    std::vector<Coordinates> modes;
};

/// The vibrations of `options.hessian`, without `options.frozen_atoms`.
inline NormalModes compute_normal_modes(const Structure &structure, Unit unit, const OptimizerOptions &options) {
    const detail::OptimizationView view(structure, unit, options);
    const size_t atom_count = structure.numbers.size();
    std::vector<double> wavenumbers(3 * atom_count);
    Coordinates rows(wavenumbers.size() * atom_count);
    size_t count;
    detail::check_status(oard_compute_normal_modes(&view.system, &view.options, wavenumbers.size(), wavenumbers.data(),
                                                   detail::get_rows(rows), &count));
    wavenumbers.resize(count);
    return {wavenumbers, detail::copy_images(detail::get_rows(rows), count, atom_count)};
}

// ---- Guesses

/// The estimated energy above the reactant and its expected absolute error, in kcal/mol.
struct Barrier {
    double height, uncertainty;
};

/// Geometries are in the reaction's unit and the reactant's atom order. A guess may outlive its model.
class Guess {
public:
    Coordinates coordinates;
    /// The probability of lying within a per-atom RMSD of 0.346 Å of the true transition state.
    double confidence = 0;
    /// Empty for a reaction outside the estimate's calibration.
    std::optional<Barrier> barrier;
    /// The product atom index of each reactant atom.
    std::vector<int32_t> mapping;
    /// Whether the bond changes are those of the input atom order, and not from a search.
    bool mapping_given = false;
    Bonds broken, formed;
    /// The messages of its notes, one per line.
    std::string notes;

    bool has_note(Note note) const { return (note_codes_ & static_cast<int32_t>(note)) != 0; }

    /// Each atom's displacement toward the product, normalized and not mass-weighted.
    Coordinates mode() const {
        Coordinates result(atom_count_);
        detail::check_status(oard_guess_mode(handle_.get(), index_, atom_count_, detail::get_rows(result)));
        return result;
    }

    /// Both endpoints, assembled around the guess and superimposed on it.
    Ends ends() const {
        Ends result{Coordinates(atom_count_), Coordinates(atom_count_)};
        detail::check_status(oard_guess_ends(handle_.get(), index_, atom_count_, detail::get_rows(result.reactant),
                                             detail::get_rows(result.product)));
        return result;
    }

    /// An interpolated path of at least 3 images, from the reactant through the guess to the product.
    Path path(size_t images) const {
        Coordinates rows(images * atom_count_);
        size_t ts_image;
        detail::check_status(oard_guess_path(handle_.get(), index_, images, rows.size(), detail::get_rows(rows), &ts_image));
        return {detail::copy_images(detail::get_rows(rows), images, atom_count_), ts_image};
    }

    /// An approximate Hessian with one negative eigenvalue, along the mode.
    Hessian hessian() const {
        Hessian result(9 * atom_count_ * atom_count_);
        detail::check_status(oard_get_guess_hessian(handle_.get(), index_, result.size(), result.data()));
        return result;
    }

    /// Options for a saddle search from this guess: its mode and its changing bonds.
    OptimizerOptions get_optimizer_options() const {
        OptimizerOptions options;
        options.mode = mode();
        options.changing_bonds = broken;
        options.changing_bonds.insert(options.changing_bonds.end(), formed.begin(), formed.end());
        return options;
    }

private:
    friend class Result;

    Guess(detail::GuessesHandle handle, size_t index, size_t atom_count)
        : coordinates(atom_count), mapping(atom_count), handle_(std::move(handle)), index_(index), atom_count_(atom_count) {
        int32_t given;
        const char *messages;
        Barrier estimate;
        detail::check_status(oard_guess_coordinates(handle_.get(), index, atom_count, detail::get_rows(coordinates)));
        detail::check_status(oard_guess_confidence(handle_.get(), index, &confidence));
        detail::check_status(oard_guess_mapping(handle_.get(), index, atom_count, mapping.data(), &given));
        detail::check_status(oard_guess_notes(handle_.get(), index, &note_codes_, &messages));
        detail::check_status(oard_guess_barrier(handle_.get(), index, &estimate.height, &estimate.uncertainty));
        if (estimate.uncertainty > 0) barrier = estimate;
        mapping_given = given != 0;
        notes = messages;
        broken = read_bonds(OARD_BROKEN);
        formed = read_bonds(OARD_FORMED);
    }

    Bonds read_bonds(int32_t kind) const {
        size_t count;
        detail::check_status(oard_guess_bonds(handle_.get(), index_, kind, 0, nullptr, &count));
        Bonds bonds(count);
        detail::check_status(oard_guess_bonds(handle_.get(), index_, kind, count, detail::get_rows(bonds), &count));
        return bonds;
    }

    detail::GuessesHandle handle_;
    size_t index_, atom_count_;
    int32_t note_codes_ = 0;
};

/// The result of one reaction in a batch.
class Result {
public:
    /// Best first. For an invalid reaction, it throws that reaction's Error.
    std::vector<Guess> guesses() const {
        size_t count;
        detail::check_status(oard_guesses_count(handle_.get(), &count));
        std::vector<Guess> all;
        for (size_t index = 0; index < count; index++) all.push_back(Guess(handle_, index, atom_count_));
        return all;
    }

private:
    friend class Model;

    Result(oard_guesses *handle, size_t atom_count) : handle_(handle, oard_guesses_free), atom_count_(atom_count) {}

    detail::GuessesHandle handle_;
    size_t atom_count_;
};

// ---- The search

/// As oard_confirmed_saddle.
struct ConfirmedSaddle {
    Coordinates coordinates, mode;
    double energy, barrier, reverse_barrier, imaginary_wavenumber;
    Ends ends;
    Path path;
    std::vector<double> path_energies;
    Bonds broken, formed;
    int32_t guess_index;
    std::string source;
};

/// As oard_intermediate.
struct Intermediate {
    Coordinates coordinates;
    double energy;
    std::string description;
};

/// As oard_search_result.
class SearchResult {
public:
    /// Lowest first; empty if none was confirmed.
    std::vector<ConfirmedSaddle> saddles;
    std::vector<Intermediate> intermediates;
    size_t gradient_count, screening_gradient_count;
    bool was_stopped;
    std::string notes, attempts, failure;

    bool has_note(Note note) const { return (note_codes_ & static_cast<int32_t>(note)) != 0; }

private:
    friend class Model;

    explicit SearchResult(const oard_search_result &raw)
        : gradient_count(raw.gradient_count), screening_gradient_count(raw.screening_gradient_count),
          was_stopped(raw.was_stopped != 0), notes(raw.notes), attempts(raw.attempts), failure(raw.failure),
          note_codes_(raw.note_codes) {
        using detail::copy_rows;
        for (size_t index = 0; index < raw.saddle_count; index++) {
            const oard_confirmed_saddle &saddle = *raw.saddles[index];
            saddles.push_back({copy_rows(saddle.coordinates, raw.atoms), copy_rows(saddle.mode, raw.atoms), saddle.energy,
                               saddle.barrier, saddle.reverse_barrier, saddle.imaginary_wavenumber,
                               {copy_rows(saddle.reactant, raw.atoms), copy_rows(saddle.product, raw.atoms)},
                               {detail::copy_images(saddle.path, saddle.point_count, raw.atoms), saddle.ts_image},
                               {saddle.path_energies, saddle.path_energies + saddle.point_count},
                               copy_rows(saddle.broken, saddle.broken_count), copy_rows(saddle.formed, saddle.formed_count),
                               saddle.guess_index, saddle.source});
        }
        for (size_t index = 0; index < raw.intermediate_count; index++) {
            const oard_intermediate &minimum = *raw.intermediates[index];
            intermediates.push_back({copy_rows(minimum.coordinates, raw.atoms), minimum.energy, minimum.description});
        }
    }

    int32_t note_codes_;
};

// ---- Models

class Model {
public:
    /// With no options, the built-in pair model on the CPU.
    explicit Model(const LoadOptions &options = {}) {
        oard_load_options raw;
        detail::check_status(oard_load_options_init(&raw, sizeof raw));
        raw.device = detail::view_string(options.device);
        raw.backend = static_cast<int32_t>(options.backend);
        raw.built_in = detail::view_string(options.built_in);
        oard_model *model;
        detail::check_status(oard_load(detail::view_string(options.path), &raw, &model));
        handle_.reset(model, oard_model_free);
    }

    /// From 1 to `options.guesses` distinct guesses, best first.
    std::vector<Guess> generate(const Reaction &reaction, const Options &options = {}) const {
        const detail::ReactionView view(reaction, options);
        oard_guesses *guesses;
        detail::check_status(oard_generate_ts(handle_.get(), &view.reaction, &view.options, &guesses));
        return Result(guesses, view.reaction.reactant.atoms).guesses();
    }

    /// `generate` for many reactions, on `options.threads` threads. Invalid chemistry fails only its own Result.
    std::vector<Result> generate_batch(const std::vector<Reaction> &reactions, const Options &options = {}) const {
        std::vector<oard_reaction> raw;
        std::vector<oard_reaction_annotations> annotations;
        for (const auto &reaction : reactions) {
            raw.push_back(detail::view_reaction(reaction));
            annotations.push_back(detail::view_annotations(reaction));
        }
        const auto raw_options = detail::view_options(options, annotations.data());
        std::vector<oard_guesses *> handles(raw.size());
        std::vector<Result> results;
        results.reserve(raw.size());
        detail::check_status(oard_generate_batch(handle_.get(), raw.size(), raw.data(), &raw_options, handles.data()));
        for (size_t k = 0; k < raw.size(); k++) results.push_back(Result(handles[k], raw[k].reactant.atoms));
        return results;
    }

    /// The confidence of any geometry, in the reaction's unit and the reactant's atom order.
    double confidence(const Reaction &reaction, const Coordinates &ts, const Options &options = {}) const {
        const detail::ReactionView view(reaction, options);
        const auto raw_ts = detail::view_structure(reaction.reactant.numbers, ts, "ts");
        double result;
        detail::check_status(oard_confidence(handle_.get(), &view.reaction, &raw_ts, &view.options, &result));
        return result;
    }

    /// New reactions of `start`, or of its formula if it has no coordinates. It needs a diffusion model.
    std::vector<Guess> explore(const Structure &start, Unit unit, const Options &options = {}) const {
        const auto raw = start.coordinates.empty() ? oard_structure{start.numbers.size(), start.numbers.data(), nullptr}
                                                   : detail::view_structure(start.numbers, start.coordinates, "start");
        const oard_reaction_annotations annotations{detail::view_annotations(start), {}, 0};
        const auto raw_options = detail::view_options(options, &annotations);
        oard_guesses *guesses;
        detail::check_status(oard_explore(handle_.get(), &raw, static_cast<oard_unit>(unit), &raw_options, &guesses));
        return Result(guesses, raw.atoms).guesses();
    }

    /// The lowest confirmed saddles, at most `options.guesses` of them. Finding none is not an error. With a
    /// cheaper `screening` potential the search runs on that, and `potential` only refines and confirms.
    SearchResult find_ts(const Reaction &reaction, const Potential &potential = {},
                         const std::optional<Potential> &screening = {}, const Options &options = {},
                         const SearchOptions &search_options = {}) const {
        const detail::ReactionView view(reaction, options);
        oard_search_options raw;
        detail::check_status(oard_search_options_init(&raw, sizeof raw));
        raw.max_candidates = search_options.max_candidates;
        raw.max_conformers = search_options.max_conformers;
        raw.max_gradients = search_options.max_gradients;
        raw.stop_at_first = search_options.stop_at_first;
        raw.solvent = detail::view_string(search_options.solvent);
        if (detail::check_optional_size(search_options.start.size(), view.reaction.reactant.atoms, "search_options.start")) {
            raw.start = detail::get_rows(search_options.start);
        }
        detail::CallbackScope scope(&potential, screening);
        oard_search_result *result;
        const oard_status status =
            oard_find_ts(handle_.get(), &view.reaction, scope.main.get(), scope.cheap.get(), &view.options, &raw, &result);
        const detail::UniqueHandle<oard_search_result> handle(result, oard_free_search_result);
        scope.finish(status);
        return SearchResult(*result);
    }

private:
    std::shared_ptr<oard_model> handle_;
};

}  // namespace oard

#endif  // OARD_HPP
