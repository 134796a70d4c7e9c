!> Transition states from a reactant and a product.
!>
!> Atom indices start at 1, and coordinates have shape (3, atoms). Lengths are in the unit that the caller
!> states, energies in Hartree, and gradients in Hartree per length unit. A call that fails allocates its
!> `error` argument; none prints or stops. Only a model, an optimizer and an xTB potential need freeing.
!>
!> The module is one file, so that a host can compile it after oard_c.f90 with any build system.
module oard
   use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_funloc, c_loc, c_null_char, c_null_funptr, &
                                          c_null_ptr, c_sizeof
   use oard_c
   implicit none
   private

   public :: oard_load, oard_free, oard_generate_ts, oard_generate_batch, oard_confidence, oard_explore
   public :: oard_read_structure, oard_read_xyz, oard_parse_structure, oard_resolve_state, oard_get_masses
   public :: oard_create_optimizer, oard_step_optimizer, oard_run_optimizer, oard_save_optimizer
   public :: oard_restore_optimizer, oard_create_xtb, oard_find_ts, oard_optimize_saddle, oard_verify_saddle
   public :: oard_compute_hessian, oard_compute_normal_modes, oard_version, oard_has_torch
   public :: oard_max_atoms, oard_angstrom, oard_bohr
   public :: oard_invalid_argument, oard_invalid_input, oard_file_error, oard_model_error
   public :: oard_device_error, oard_internal_error, oard_search_failed, oard_stopped
   public :: oard_backend_auto, oard_backend_native, oard_backend_torch
   public :: oard_mapping_auto, oard_mapping_given, oard_mapping_search
   public :: oard_note_low_confidence, oard_note_outside_training, oard_note_not_one_step
   public :: oard_note_product_mirrored, oard_note_rival_mechanism, oard_note_multiplicity_assumed
   public :: oard_note_spectator, oard_note_no_barrier, oard_note_unstable_endpoint, oard_note_intermediate
   public :: oard_note_other_mechanism
   public :: oard_callback_ok, oard_callback_failed, oard_callback_stop, oard_target_saddle, oard_target_minimum
   public :: oard_optimizer_running, oard_optimizer_converged, oard_optimizer_failed, oard_optimizer_stopped

   type, public :: oard_error
      !> oard_invalid_input, oard_file_error and so on.
      integer :: status = oard_ok
      character(:), allocatable :: message
   end type

   !> Any number of threads may use one concurrently. A copy refers to the same model: free only one.
   type, public :: oard_model
      private
      type(c_ptr) :: handle = c_null_ptr
   end type

   !> One geometry, with its stated charge, spin and isotopes.
   type, public :: oard_structure
      !> Atomic numbers, (atoms).
      integer(c_int32_t), allocatable :: numbers(:)
      !> (3, atoms), in the unit of the reaction or the call.
      real(c_double), allocatable :: coordinates(:, :)
      !> It is stated if it is nonzero or `has_charge` is true.
      integer :: charge = 0
      logical :: has_charge = .false.
      !> 2S + 1, or 0 if it is not stated.
      integer :: multiplicity = 0
      !> Mass numbers of isotopes, (atoms), with 0 for an unlabeled atom. It may be unallocated.
      integer(c_int32_t), allocatable :: mass_numbers(:)
      !> The charges and spins of single molecules, where a file states them: opaque, from oard_read_structure.
      character(kind=c_char), allocatable :: molecule_states(:)
   end type

   !> A reactant and a product with the same atoms, in any order.
   type, public :: oard_reaction
      type(oard_structure) :: reactant, product
      !> oard_angstrom or oard_bohr, for every input and output. It must be set.
      integer :: unit = 0
      !> It overrides the endpoints' if it is nonzero or `has_charge` is true.
      integer :: charge = 0
      !> It overrides the endpoints' if it is nonzero. If none is stated, it is the lowest that the charge
      !> allows; a neutral radical must state it.
      integer :: multiplicity = 0
      logical :: has_charge = .false.
   end type

   type, public :: oard_options
      !> The maximum number of guesses, or of saddles, to return.
      integer :: guesses = 1
      integer :: mapping = oard_mapping_auto
      !> Use the relative placement of the molecules within each endpoint.
      logical :: use_placement = .false.
      !> The thread count for oard_generate_batch and the diffusion model; 0 is one per core.
      integer :: threads = 1
      integer(c_int64_t) :: seed = 0
      !> Bonds that must form and break, (2, bonds), as reactant atom indices.
      integer, allocatable :: forming(:, :), breaking(:, :)
      !> The number of samples that the diffusion model ranks; 0 is the larger of 8 and `guesses`, and 64 to explore.
      integer :: samples = 0
      !> The denoising steps per sample, and the repeats of each segment of `jump` steps; 0 is the model's value.
      integer :: steps = 0, resamplings = 0, jump = 0
      !> Compute each guess's `mode`, `reactant` and `product`.
      logical :: handover = .false.
      !> Compute each guess's `path` with this many images, at least 3; 0 for none.
      integer :: images = 0
      !> Compute each guess's `hessian`.
      logical :: hessian = .false.
   end type

   type, public :: oard_guess
      !> (3, atoms), in the reaction's unit and the reactant's atom order, superimposed on the reactant.
      real(c_double), allocatable :: coordinates(:, :)
      !> The probability of lying within a per-atom RMSD of 0.346 Angstrom of the true transition state.
      real(c_double) :: confidence = 0
      !> The estimated energy above the reactant and its expected absolute error, in kcal/mol.
      !> Both are 0 for a reaction outside the estimate's calibration.
      real(c_double) :: barrier = 0, barrier_uncertainty = 0
      !> The product atom index of each reactant atom, (atoms).
      integer(c_int32_t), allocatable :: mapping(:)
      !> Whether the bond changes are those of the input atom order, and not from a search.
      logical :: mapping_given = .false.
      !> (2, bonds), as reactant atom indices.
      integer(c_int32_t), allocatable :: broken(:, :), formed(:, :)
      !> The messages of its notes, one per line.
      character(:), allocatable :: notes
      !> With `options%handover`, (3, atoms): each atom's displacement toward the product. The vector is
      !> normalized, is not mass-weighted, and has no translation or rotation.
      real(c_double), allocatable :: mode(:, :)
      !> With `options%handover`, (3, atoms): the endpoints, assembled around the guess.
      real(c_double), allocatable :: reactant(:, :), product(:, :)
      !> With `options%images`, (3, atoms, images): an interpolated path from the reactant to the product.
      real(c_double), allocatable :: path(:, :, :)
      !> The index of the guess in `path`.
      integer :: ts_image = 0
      !> With `options%hessian`, (3*atoms, 3*atoms), in Hartree per squared length unit: an approximate
      !> Hessian with one negative eigenvalue, along the mode.
      real(c_double), allocatable :: hessian(:, :)
      integer(c_int32_t), private :: note_codes = 0
   contains
      procedure :: has_note => has_guess_note
   end type

   !> The result of one reaction in a batch: either its guesses or its error.
   type, public :: oard_result
      type(oard_guess), allocatable :: guesses(:)
      type(oard_error), allocatable :: error
   end type

   !> An energy surface. A host extends it with its own data, and implements `evaluate`.
   type, abstract, public :: oard_potential
   contains
      procedure(evaluate_potential), deferred :: evaluate
      procedure :: reset_guess => ignore_reset
   end type

   abstract interface
      !> Computes the energy and the gradient (not the force), (3, atoms), at `coordinates`. `status` is
      !> oard_callback_ok on entry: set it to oard_callback_failed for a shorter step, or to oard_callback_stop.
      subroutine evaluate_potential(self, coordinates, energy, gradient, status)
         import :: c_double, oard_potential
         class(oard_potential), intent(inout) :: self
         real(c_double), intent(in) :: coordinates(:, :)
         real(c_double), intent(out) :: energy, gradient(:, :)
         integer, intent(inout) :: status
      end subroutine
   end interface

   !> The built-in GFN2-xTB, from oard_create_xtb. oard_find_ts also takes one that was not created, and
   !> sets it up for the reaction. A copy refers to the same potential: free only one.
   type, extends(oard_potential), public :: oard_xtb
      private
      type(c_ptr) :: handle = c_null_ptr
      integer(c_int32_t) :: unit = 0
   contains
      procedure :: evaluate => evaluate_xtb
   end type

   !> A distance, angle or dihedral angle that an optimization holds constant.
   type, public :: oard_constraint
      !> 2, 3 or 4 atom indices, padded with 0.
      integer :: atoms(4) = 0
      !> Move the starting geometry to `value` first, instead of keeping that geometry's value.
      logical :: has_value = .false.
      !> In the length unit, or in degrees.
      real(c_double) :: value = 0
   end type

   !> As in oard.h; 0 and an unallocated array select the default.
   type, public :: oard_optimizer_options
      integer :: target = oard_target_saddle
      integer :: max_gradients = 0
      !> For the largest gradient component, in Hartree per length unit.
      real(c_double) :: gradient_tolerance = 0
      !> In the length unit.
      real(c_double) :: displacement_tolerance = 0, max_bond_drift = 0
      !> The direction that a saddle search follows uphill, (3, atoms).
      real(c_double), allocatable :: mode(:, :)
      !> The starting Hessian, (3*atoms, 3*atoms), in Hartree per squared length unit.
      real(c_double), allocatable :: hessian(:, :)
      !> The bonds that break or form, (2, bonds).
      integer, allocatable :: changing_bonds(:, :)
      integer, allocatable :: frozen_atoms(:)
      type(oard_constraint), allocatable :: constraints(:)
   end type

   !> A search in which the host runs the loop. The calls update its components. A copy refers to the same
   !> search: free only one.
   type, public :: oard_optimizer
      !> oard_optimizer_running, _converged, _failed or _stopped.
      integer :: status = oard_optimizer_failed
      !> (3, atoms): the geometry to evaluate next or, at the end, the last accepted one.
      real(c_double), allocatable :: coordinates(:, :)
      !> The energy and the largest gradient component at the last accepted geometry.
      real(c_double) :: energy = 0, max_gradient = 0
      integer :: gradient_count = 0
      !> Why it failed or stopped.
      character(:), allocatable :: message
      type(c_ptr), private :: handle = c_null_ptr
   end type

   !> As in oard.h; 0 selects the default.
   type, public :: oard_irc_options
      integer :: max_gradients = 0, max_minimization_gradients = 0
      real(c_double) :: gradient_tolerance = 0, max_step = 0
   end type

   !> One direction of an intrinsic reaction coordinate, with the minimum at its end.
   type, public :: oard_irc
      !> (3, atoms, points), starting at the saddle.
      real(c_double), allocatable :: path(:, :, :)
      !> (points): in Hartree, and in length units times the square root of a dalton.
      real(c_double), allocatable :: energies(:), arc_lengths(:)
      !> (3, atoms): the lowest geometry of the minimization after the path.
      real(c_double), allocatable :: endpoint(:, :)
      real(c_double) :: endpoint_energy = 0
      integer :: gradient_count = 0
      !> Empty if the minimization converged.
      character(:), allocatable :: failure
   end type

   !> A stationary point with exactly one imaginary frequency.
   type, public :: oard_saddle
      !> (3, atoms): the geometry, and the imaginary mode as a normalized Cartesian displacement.
      real(c_double), allocatable :: coordinates(:, :), mode(:, :)
      real(c_double) :: energy = 0
      !> The magnitude of the imaginary frequency, in 1/cm.
      real(c_double) :: imaginary_wavenumber = 0
      !> It is set after a failure too.
      integer :: gradient_count = 0
      !> With `irc_options`: the paths against and along `mode`.
      type(oard_irc) :: reverse, forward
   end type

   !> As in oard.h.
   type, public :: oard_search_options
      !> 0, -1 and 0 select the defaults.
      integer :: max_candidates = 0, max_conformers = -1, max_gradients = 0
      logical :: stop_at_first = .false.
      !> The only geometry to search from, (3, atoms), in the reactant's atom order.
      real(c_double), allocatable :: start(:, :)
      !> The implicit solvent of the built-in xTB.
      character(:), allocatable :: solvent
   end type

   !> A first-order saddle whose downhill paths end at the reactant and the product.
   type, public :: oard_confirmed_saddle
      !> (3, atoms), in the reactant's atom order: the geometry, and the imaginary mode toward the product.
      real(c_double), allocatable :: coordinates(:, :), mode(:, :)
      real(c_double) :: energy = 0
      !> In kcal/mol, above `reactant` and above `product`.
      real(c_double) :: barrier = 0, reverse_barrier = 0
      !> The magnitude of the imaginary frequency, in 1/cm.
      real(c_double) :: imaginary_wavenumber = 0
      !> (3, atoms): the minima at the ends of the path.
      real(c_double), allocatable :: reactant(:, :), product(:, :)
      !> The intrinsic reaction coordinate, (3, atoms, points), and its energies, (points).
      real(c_double), allocatable :: path(:, :, :), path_energies(:)
      !> The index of the saddle in `path`.
      integer :: ts_image = 0
      !> (2, bonds), as atom indices.
      integer(c_int32_t), allocatable :: broken(:, :), formed(:, :)
      !> The index of the guess that led to it, or 0 if it came from another starting geometry.
      integer :: guess_index = 0
      !> Its starting geometry in words.
      character(:), allocatable :: source
   end type

   !> A minimum between the reactant and the product.
   type, public :: oard_intermediate
      !> (3, atoms), in the reactant's atom order.
      real(c_double), allocatable :: coordinates(:, :)
      real(c_double) :: energy = 0
      character(:), allocatable :: description
   end type

   type, public :: oard_search_result
      !> Lowest first; empty if none was confirmed.
      type(oard_confirmed_saddle), allocatable :: saddles(:)
      type(oard_intermediate), allocatable :: intermediates(:)
      integer :: gradient_count = 0, screening_gradient_count = 0
      !> Whether a stop request or `max_gradients` ended the search early.
      logical :: was_stopped = .false.
      !> The messages of the notes, and the outcome of each attempt, one per line.
      character(:), allocatable :: notes, attempts
      !> Why no saddle was confirmed, or empty.
      character(:), allocatable :: failure
      integer(c_int32_t), private :: note_codes = 0
   contains
      procedure :: has_note => has_search_note
   end type

   interface oard_free
      module procedure free_model, free_optimizer, free_xtb
   end interface

   interface oard_resolve_state
      module procedure resolve_reaction_state, resolve_structure_state
   end interface

   !> Zero-based indices in C's layout.
   type :: index_buffer
      integer(c_int32_t), allocatable :: values(:)
   end type

   !> A C struct with the arrays that it points into. Such a buffer must not be copied.
   type :: options_buffer
      type(c_options) :: raw
      type(oard_options) :: source
      type(index_buffer) :: forming, breaking
      type(c_reaction_annotations), allocatable :: annotations(:)
   end type

   type :: optimization_buffer
      type(c_system) :: system
      type(c_optimizer_options) :: raw
      type(oard_optimizer_options) :: source
      type(index_buffer) :: changing_bonds, frozen_atoms
      type(c_constraint), allocatable :: constraints(:)
   end type

   !> The callbacks' `user_data` points to it.
   type :: potential_buffer
      type(c_potential) :: raw
      class(oard_potential), pointer :: potential => null()
      !> The address of `raw`, or NULL for an absent potential.
      type(c_ptr) :: address = c_null_ptr
   end type

contains

   function oard_version() result(version)
      character(:), allocatable :: version

      call copy_string(c_version(), version)
   end function

   !> Whether this build has LibTorch, which CUDA and the diffusion model need.
   logical function oard_has_torch()
      oard_has_torch = c_has_torch() /= 0
   end function

   ! ---- Structures

   !> Reads a file of one geometry, in any supported format, with the charge, multiplicity and isotopes that
   !> it states. The coordinates are converted to `unit`. `charge` and `multiplicity` replace the file's.
   subroutine oard_read_structure(path, unit, structure, error, charge, multiplicity)
      character(*), intent(in) :: path
      integer, intent(in) :: unit
      type(oard_structure), intent(out) :: structure
      type(oard_error), allocatable, intent(out) :: error
      integer, intent(in), optional :: charge, multiplicity
      type(c_ptr) :: handle

      call check_status(c_read_structure(trim(path)//c_null_char, int(unit, c_int32_t), &
                                         convert_overrides(charge, multiplicity), handle), error)
      if (.not. allocated(error)) call take_system(handle, structure)
   end subroutine

   !> The same as oard_read_structure.
   subroutine oard_read_xyz(path, unit, structure, error)
      character(*), intent(in) :: path
      integer, intent(in) :: unit
      type(oard_structure), intent(out) :: structure
      type(oard_error), allocatable, intent(out) :: error

      call oard_read_structure(path, unit, structure, error)
   end subroutine

   !> oard_read_structure for the `content` of a file called `name`.
   subroutine oard_parse_structure(name, content, unit, structure, error, charge, multiplicity)
      character(*), intent(in) :: name, content
      integer, intent(in) :: unit
      type(oard_structure), intent(out) :: structure
      type(oard_error), allocatable, intent(out) :: error
      integer, intent(in), optional :: charge, multiplicity
      type(c_ptr) :: handle

      call check_status(c_parse_structure(trim(name)//c_null_char, content, len(content, c_size_t), int(unit, c_int32_t), &
                                          convert_overrides(charge, multiplicity), handle), error)
      if (.not. allocated(error)) call take_system(handle, structure)
   end subroutine

   !> The charge and the multiplicity that every call uses for this reaction.
   subroutine resolve_reaction_state(reaction, charge, multiplicity, error)
      type(oard_reaction), intent(in), target :: reaction
      integer, intent(out) :: charge, multiplicity
      type(oard_error), allocatable, intent(out) :: error
      type(c_reaction) :: raw
      type(c_reaction_annotations) :: annotations
      integer(c_int32_t) :: state(2)

      state = 0
      call view_reaction(reaction, raw, annotations, error)
      if (.not. allocated(error)) call check_status(c_resolve_state(raw, annotations, state(1), state(2)), error)
      charge = state(1)
      multiplicity = state(2)
   end subroutine

   !> The charge and the multiplicity of one geometry in `unit`.
   subroutine resolve_structure_state(structure, unit, charge, multiplicity, error)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      integer, intent(out) :: charge, multiplicity
      type(oard_error), allocatable, intent(out) :: error
      type(c_system) :: system
      integer(c_int32_t) :: state(2)

      state = 0
      call view_system(structure, unit, system, error)
      if (.not. allocated(error)) call check_status(c_resolve_system_state(system, state(1), state(2)), error)
      charge = state(1)
      multiplicity = state(2)
   end subroutine

   !> In daltons, (atoms): the mass of the isotope for a labeled atom, and otherwise the standard weight.
   subroutine oard_get_masses(structure, unit, masses, error)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      real(c_double), allocatable, intent(out) :: masses(:)
      type(oard_error), allocatable, intent(out) :: error
      type(c_system) :: system

      call view_system(structure, unit, system, error)
      if (allocated(error)) return
      allocate (masses(system%structure%atoms))
      call check_status(c_get_masses(system, system%structure%atoms, masses), error)
   end subroutine

   ! ---- Models and guesses

   !> Loads the model file at `path`, or else a built-in model, and frees any model that `model` held.
   !> `device` is "cpu", "cuda" or "cuda:N", and `built_in` is "pair", the default, or "diffusion".
   subroutine oard_load(model, error, path, device, backend, built_in)
      type(oard_model), intent(inout) :: model
      type(oard_error), allocatable, intent(out) :: error
      character(*), intent(in), optional :: path, device, built_in
      integer, intent(in), optional :: backend
      character(kind=c_char), allocatable, target :: path_buffer(:), device_buffer(:), built_in_buffer(:)
      type(c_load_options) :: options

      options = c_load_options(c_sizeof(options), convert_string(device, device_buffer), oard_backend_auto, &
                               convert_string(built_in, built_in_buffer))
      if (present(backend)) options%backend = int(backend, c_int32_t)
      call oard_free(model)
      call check_status(c_load(convert_string(path, path_buffer), options, model%handle), error)
   end subroutine

   !> Like every form of oard_free, it does nothing if there is nothing to free.
   subroutine free_model(model)
      type(oard_model), intent(inout) :: model

      call c_model_free(model%handle)
      model%handle = c_null_ptr
   end subroutine

   !> From 1 to `options%guesses` distinct guesses, best first.
   subroutine oard_generate_ts(model, reaction, guesses, error, options)
      type(oard_model), intent(in) :: model
      type(oard_reaction), intent(in), target :: reaction
      type(oard_guess), allocatable, intent(out) :: guesses(:)
      type(oard_error), allocatable, intent(out) :: error
      type(oard_options), intent(in), optional :: options
      type(options_buffer), target :: buffer
      type(c_reaction) :: raw
      type(c_ptr) :: handle

      call convert_options(options, 1, buffer, error)
      call view_reaction(reaction, raw, buffer%annotations(1), error)
      if (allocated(error)) return
      call check_status(c_generate_ts(model%handle, raw, buffer%raw, handle), error)
      if (allocated(error)) return
      call take_guesses(handle, raw%reactant%atoms, buffer%source, guesses, error)
   end subroutine

   !> oard_generate_ts for many reactions, on `options%threads` threads. An invalid reaction sets only the
   !> error of its own result.
   subroutine oard_generate_batch(model, reactions, results, error, options)
      type(oard_model), intent(in) :: model
      type(oard_reaction), intent(in), target :: reactions(:)
      type(oard_result), allocatable, intent(out) :: results(:)
      type(oard_error), allocatable, intent(out) :: error
      type(oard_options), intent(in), optional :: options
      type(options_buffer), target :: buffer
      type(c_reaction), allocatable :: raw(:)
      type(c_ptr), allocatable :: handles(:)
      integer :: k

      allocate (results(size(reactions)), raw(size(reactions)), handles(size(reactions)))
      call convert_options(options, size(reactions), buffer, error)
      do k = 1, size(reactions)
         call view_reaction(reactions(k), raw(k), buffer%annotations(k), results(k)%error)
      end do
      if (allocated(error)) return
      call check_status(c_generate_batch(model%handle, size(raw, kind=c_size_t), raw, buffer%raw, handles), error)
      if (allocated(error)) return
      do k = 1, size(reactions)
         call take_guesses(handles(k), raw(k)%reactant%atoms, buffer%source, results(k)%guesses, results(k)%error)
      end do
   end subroutine

   !> The confidence of any geometry `ts`, (3, atoms), in the reaction's unit and the reactant's atom order.
   subroutine oard_confidence(model, reaction, ts, confidence, error, options)
      type(oard_model), intent(in) :: model
      type(oard_reaction), intent(in), target :: reaction
      real(c_double), intent(in) :: ts(:, :)
      real(c_double), intent(out) :: confidence
      type(oard_error), allocatable, intent(out) :: error
      type(oard_options), intent(in), optional :: options
      type(options_buffer), target :: buffer
      type(oard_structure), target :: structure
      type(c_reaction) :: raw
      type(c_structure) :: raw_ts
      type(c_annotations) :: ts_annotations

      confidence = 0
      call convert_options(options, 1, buffer, error)
      call view_reaction(reaction, raw, buffer%annotations(1), error)
      if (allocated(error)) return
      structure%numbers = reaction%reactant%numbers
      structure%coordinates = ts
      call view_structure(structure, "ts", raw_ts, ts_annotations, error)
      if (allocated(error)) return
      call check_status(c_confidence(model%handle, raw, raw_ts, buffer%raw, confidence), error)
   end subroutine

   !> From 1 to `options%guesses` distinct, neutral, closed-shell reactions, best first, each with its mode and
   !> endpoints. `start` is their reactant, in `unit`; if its coordinates are not allocated, it gives only
   !> their formula. It needs a diffusion model.
   subroutine oard_explore(model, start, unit, guesses, error, options)
      type(oard_model), intent(in) :: model
      type(oard_structure), intent(in), target :: start
      integer, intent(in) :: unit
      type(oard_guess), allocatable, intent(out) :: guesses(:)
      type(oard_error), allocatable, intent(out) :: error
      type(oard_options), intent(in), optional :: options
      type(options_buffer), target :: buffer
      type(c_structure) :: raw
      type(c_ptr) :: handle

      call convert_options(options, 1, buffer, error)
      buffer%source%handover = .true.
      if (allocated(start%numbers) .and. .not. allocated(start%coordinates)) then
         raw = c_structure(size(start%numbers), c_null_ptr, c_null_ptr)
         if (raw%atoms > 0) raw%numbers = c_loc(start%numbers)
         buffer%annotations(1)%reactant = view_state(start)
      else
         call view_structure(start, "start", raw, buffer%annotations(1)%reactant, error)
      end if
      if (allocated(error)) return
      call check_status(c_explore(model%handle, raw, int(unit, c_int32_t), buffer%raw, handle), error)
      if (allocated(error)) return
      call take_guesses(handle, raw%atoms, buffer%source, guesses, error)
   end subroutine

   !> Whether a guess has the note `code`, such as oard_note_low_confidence.
   elemental logical function has_guess_note(guess, code)
      class(oard_guess), intent(in) :: guess
      integer, intent(in) :: code

      has_guess_note = iand(int(guess%note_codes), code) /= 0
   end function

   ! ---- Potentials

   !> It is called before a geometry that is unrelated to the last, whose wavefunction is then no SCF guess.
   subroutine ignore_reset(self)
      class(oard_potential), intent(inout) :: self

      ! This reference avoids a warning about an unused argument.
      if (same_type_as(self, self)) return
   end subroutine

   !> GFN2-xTB for the atoms, charge and spin of `structure`, in `unit`, from tblite or libxtb.
   subroutine oard_create_xtb(structure, unit, xtb, error, solvent)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      type(oard_xtb), intent(inout) :: xtb
      type(oard_error), allocatable, intent(out) :: error
      character(*), intent(in), optional :: solvent
      character(kind=c_char), allocatable, target :: solvent_buffer(:)
      type(c_system) :: system

      call oard_free(xtb)
      call view_system(structure, unit, system, error)
      if (allocated(error)) return
      xtb%unit = system%unit
      call check_status(c_create_xtb(system, convert_string(solvent, solvent_buffer), xtb%handle), error)
   end subroutine

   subroutine evaluate_xtb(self, coordinates, energy, gradient, status)
      class(oard_xtb), intent(inout) :: self
      real(c_double), intent(in) :: coordinates(:, :)
      real(c_double), intent(out) :: energy, gradient(:, :)
      integer, intent(inout) :: status

      energy = 0
      gradient = 0
      status = oard_callback_failed
      if (size(coordinates, 1) /= 3 .or. any(shape(gradient) /= shape(coordinates))) return
      if (c_evaluate_xtb(self%handle, self%unit, size(coordinates, 2, c_size_t), coordinates, energy, gradient) &
          == oard_ok) status = oard_callback_ok
   end subroutine

   subroutine free_xtb(xtb)
      type(oard_xtb), intent(inout) :: xtb

      call c_free_xtb(xtb%handle)
      xtb%handle = c_null_ptr
   end subroutine

   ! ---- The optimizer

   !> Starts a search from `structure`, in `unit`, and frees any search that `optimizer` held.
   subroutine oard_create_optimizer(structure, unit, optimizer, error, options)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      type(oard_optimizer), intent(inout) :: optimizer
      type(oard_error), allocatable, intent(out) :: error
      type(oard_optimizer_options), intent(in), optional :: options
      type(optimization_buffer), target :: buffer

      call oard_free(optimizer)
      call convert_optimization(structure, unit, options, buffer, error)
      if (allocated(error)) return
      call check_status(c_create_optimizer(buffer%system, buffer%raw, optimizer%handle), error)
      call read_progress(optimizer, error)
   end subroutine

   !> Takes the energy and the gradient, (3, atoms), at `optimizer%coordinates`, and moves those on. With
   !> `failed` true, it ignores both and shortens the step. With a cheaper `surrogate`, the next geometry is
   !> searched on that potential, corrected to the gradients so far.
   subroutine oard_step_optimizer(optimizer, energy, gradient, error, failed, surrogate)
      type(oard_optimizer), intent(inout) :: optimizer
      real(c_double), intent(in) :: energy, gradient(:, :)
      type(oard_error), allocatable, intent(out) :: error
      logical, intent(in), optional :: failed
      class(oard_potential), intent(inout), optional, target :: surrogate
      real(c_double), target :: contiguous_gradient(size(gradient, 1), size(gradient, 2))
      type(potential_buffer), target :: surrogate_buffer
      type(c_ptr) :: gradient_address
      integer(c_int32_t) :: status

      if (.not. allocated(optimizer%coordinates)) then
         call reject_argument("optimizer was not created", error)
         return
      end if
      call check_shape("optimizer%coordinates", shape(optimizer%coordinates), [3, size(optimizer%coordinates, 2)], error)
      call check_shape("gradient", shape(gradient), shape(optimizer%coordinates), error)
      if (allocated(error)) return
      contiguous_gradient = gradient
      gradient_address = c_loc(contiguous_gradient)
      if (present(failed)) then
         if (failed) gradient_address = c_null_ptr
      end if
      call convert_potential(surrogate, surrogate_buffer)
      status = 0
      call check_status(c_step_optimizer(optimizer%handle, size(gradient, 2, c_size_t), optimizer%coordinates, energy, &
                                         gradient_address, surrogate_buffer%address, status), error)
      call read_progress(optimizer, error)
   end subroutine

   !> Runs the loop of oard_step_optimizer on `potential`, until the search ends or the potential stops it.
   subroutine oard_run_optimizer(optimizer, potential, error, surrogate)
      type(oard_optimizer), intent(inout) :: optimizer
      class(oard_potential), intent(inout), target :: potential
      type(oard_error), allocatable, intent(out) :: error
      class(oard_potential), intent(inout), optional, target :: surrogate
      type(potential_buffer), target :: buffers(2)

      call convert_potential(potential, buffers(1))
      call convert_potential(surrogate, buffers(2))
      call check_status(c_run_optimizer(optimizer%handle, buffers(1)%address, buffers(2)%address), error)
      call read_progress(optimizer, error)
   end subroutine

   !> The whole state as bytes, for a checkpoint file or for MPI.
   subroutine oard_save_optimizer(optimizer, state, error)
      type(oard_optimizer), intent(in) :: optimizer
      integer(c_int8_t), allocatable, target, intent(out) :: state(:)
      type(oard_error), allocatable, intent(out) :: error
      integer(c_size_t) :: length

      call check_status(c_save_optimizer(optimizer%handle, 0_c_size_t, c_null_ptr, length), error)
      if (allocated(error)) return
      allocate (state(length))
      call check_status(c_save_optimizer(optimizer%handle, size(state, kind=c_size_t), c_loc(state), length), error)
   end subroutine

   !> Continues from the `state` of oard_save_optimizer, with inputs and outputs in `unit`.
   subroutine oard_restore_optimizer(state, unit, optimizer, error)
      integer(c_int8_t), intent(in) :: state(:)
      integer, intent(in) :: unit
      type(oard_optimizer), intent(inout) :: optimizer
      type(oard_error), allocatable, intent(out) :: error

      call oard_free(optimizer)
      call check_status(c_restore_optimizer(state, size(state, kind=c_size_t), int(unit, c_int32_t), optimizer%handle), error)
      call read_progress(optimizer, error)
   end subroutine

   !> The public components keep their values.
   subroutine free_optimizer(optimizer)
      type(oard_optimizer), intent(inout) :: optimizer

      call c_free_optimizer(optimizer%handle)
      optimizer%handle = c_null_ptr
   end subroutine

   !> Updates the public components. After an error the status is oard_optimizer_failed, which ends a loop.
   subroutine read_progress(optimizer, error)
      type(oard_optimizer), intent(inout) :: optimizer
      type(oard_error), allocatable, intent(inout) :: error
      type(c_optimizer_progress) :: progress

      optimizer%status = oard_optimizer_failed
      if (.not. allocated(error)) call check_status(c_get_optimizer_progress(optimizer%handle, progress), error)
      if (allocated(error)) then
         optimizer%message = error%message
         return
      end if
      optimizer%status = progress%status
      optimizer%energy = progress%energy
      optimizer%max_gradient = progress%max_gradient
      optimizer%gradient_count = int(progress%gradient_count)
      call copy_string(progress%message, optimizer%message)
      if (allocated(optimizer%coordinates)) then
         if (size(optimizer%coordinates, 2, c_size_t) /= progress%atoms) deallocate (optimizer%coordinates)
      end if
      if (.not. allocated(optimizer%coordinates)) allocate (optimizer%coordinates(3, progress%atoms))
      call check_status(c_get_optimizer_coordinates(optimizer%handle, progress%atoms, optimizer%coordinates), error)
   end subroutine

   ! ---- Saddles and vibrations

   !> Optimizes `structure` to a saddle, and verifies that it has exactly one imaginary frequency. If there is
   !> none, the status is oard_search_failed. With `irc_options`, it also follows the IRC in both directions.
   subroutine oard_optimize_saddle(structure, unit, potential, saddle, error, options, irc_options)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      class(oard_potential), intent(inout), target :: potential
      type(oard_saddle), intent(out) :: saddle
      type(oard_error), allocatable, intent(out) :: error
      type(oard_optimizer_options), intent(in), optional :: options
      type(oard_irc_options), intent(in), optional :: irc_options

      call analyze_saddle(c_optimize_saddle, structure, unit, potential, saddle, error, options, irc_options)
   end subroutine

   !> oard_optimize_saddle for a geometry that is already stationary, which it does not move.
   subroutine oard_verify_saddle(structure, unit, potential, saddle, error, options, irc_options)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      class(oard_potential), intent(inout), target :: potential
      type(oard_saddle), intent(out) :: saddle
      type(oard_error), allocatable, intent(out) :: error
      type(oard_optimizer_options), intent(in), optional :: options
      type(oard_irc_options), intent(in), optional :: irc_options

      call analyze_saddle(c_verify_saddle, structure, unit, potential, saddle, error, options, irc_options)
   end subroutine

   subroutine analyze_saddle(create_saddle, structure, unit, potential, saddle, error, options, irc_options)
      procedure(c_optimize_saddle) :: create_saddle
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      class(oard_potential), intent(inout), target :: potential
      type(oard_saddle), intent(inout) :: saddle
      type(oard_error), allocatable, intent(inout) :: error
      type(oard_optimizer_options), intent(in), optional :: options
      type(oard_irc_options), intent(in), optional :: irc_options
      type(optimization_buffer), target :: buffer
      type(potential_buffer), target :: surface
      type(c_saddle), pointer :: raw
      type(c_ptr) :: handle
      integer(c_size_t) :: gradient_count

      call convert_optimization(structure, unit, options, buffer, error)
      if (allocated(error)) return
      call convert_potential(potential, surface)
      call check_status(create_saddle(buffer%system, surface%address, buffer%raw, handle, gradient_count), error)
      saddle%gradient_count = int(gradient_count)
      if (allocated(error)) return
      call c_f_pointer(handle, raw)
      saddle%coordinates = copy_geometry(raw%coordinates, raw%atoms)
      saddle%mode = copy_geometry(raw%mode, raw%atoms)
      saddle%energy = raw%energy
      saddle%imaginary_wavenumber = raw%imaginary_wavenumber
      if (present(irc_options)) then
         call follow_irc(handle, surface%address, oard_irc_reverse, irc_options, saddle%reverse, error)
         call follow_irc(handle, surface%address, oard_irc_forward, irc_options, saddle%forward, error)
      end if
      call c_free_saddle(handle)
   end subroutine

   subroutine follow_irc(saddle, potential, direction, options, irc, error)
      type(c_ptr), intent(in) :: saddle, potential
      integer, intent(in) :: direction
      type(oard_irc_options), intent(in) :: options
      type(oard_irc), intent(inout) :: irc
      type(oard_error), allocatable, intent(inout) :: error
      type(c_irc_options) :: raw_options
      type(c_irc), pointer :: raw
      type(c_ptr) :: handle

      if (allocated(error)) return
      raw_options = c_irc_options(c_sizeof(raw_options), options%max_gradients, options%max_minimization_gradients, &
                                  options%gradient_tolerance, options%max_step)
      call check_status(c_follow_irc(saddle, potential, int(direction, c_int32_t), raw_options, handle), error)
      if (allocated(error)) return
      call c_f_pointer(handle, raw)
      irc%path = copy_path(raw%path, raw%atoms, raw%point_count)
      irc%energies = copy_reals(raw%energies, raw%point_count)
      irc%arc_lengths = copy_reals(raw%arc_lengths, raw%point_count)
      irc%endpoint = copy_geometry(raw%endpoint, raw%atoms)
      irc%endpoint_energy = raw%endpoint_energy
      irc%gradient_count = int(raw%gradient_count)
      call copy_string(raw%failure, irc%failure)
      call c_free_irc(handle)
   end subroutine

   !> The Hessian at `structure` by finite differences, (3*atoms, 3*atoms), in Hartree per squared length unit.
   !> It takes two gradients per vibration, or one if `is_central` is false. It uses `options%frozen_atoms`.
   subroutine oard_compute_hessian(structure, unit, potential, hessian, error, options, is_central, gradient_count)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      class(oard_potential), intent(inout), target :: potential
      real(c_double), allocatable, intent(out) :: hessian(:, :)
      type(oard_error), allocatable, intent(out) :: error
      type(oard_optimizer_options), intent(in), optional :: options
      logical, intent(in), optional :: is_central
      integer, intent(out), optional :: gradient_count
      type(optimization_buffer), target :: buffer
      type(potential_buffer), target :: surface
      integer(c_int32_t) :: central_flag
      integer(c_size_t) :: count

      if (present(gradient_count)) gradient_count = 0
      call convert_optimization(structure, unit, options, buffer, error)
      if (allocated(error)) return
      call convert_potential(potential, surface)
      central_flag = 1
      if (present(is_central)) central_flag = merge(1, 0, is_central)
      allocate (hessian(size(structure%coordinates), size(structure%coordinates)))
      call check_status(c_compute_hessian(buffer%system, surface%address, buffer%raw, central_flag, &
                                          size(hessian, kind=c_size_t), hessian, count), error)
      if (present(gradient_count)) gradient_count = int(count)
   end subroutine

   !> The vibrations of `options%hessian`, without `options%frozen_atoms`: ascending `wavenumbers` in 1/cm, negative
   !> where imaginary, and `modes`, (3, atoms, vibrations), as normalized Cartesian displacements.
   subroutine oard_compute_normal_modes(structure, unit, options, wavenumbers, modes, error)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      type(oard_optimizer_options), intent(in) :: options
      real(c_double), allocatable, intent(out) :: wavenumbers(:), modes(:, :, :)
      type(oard_error), allocatable, intent(out) :: error
      type(optimization_buffer), target :: buffer
      real(c_double), allocatable :: all_wavenumbers(:), all_modes(:, :, :)
      integer(c_size_t) :: capacity, count

      call convert_optimization(structure, unit, options, buffer, error)
      if (allocated(error)) return
      capacity = size(structure%coordinates)
      allocate (all_wavenumbers(capacity), all_modes(3, size(structure%numbers), capacity))
      call check_status(c_compute_normal_modes(buffer%system, buffer%raw, capacity, all_wavenumbers, all_modes, count), error)
      if (allocated(error)) return
      wavenumbers = all_wavenumbers(:count)
      modes = all_modes(:, :, :count)
   end subroutine

   ! ---- The search

   !> Searches for the lowest confirmed saddles, at most `options%guesses` of them. Finding none is not an error.
   !> Without `potential` it uses the built-in xTB. With a cheaper `screening` potential the search runs on
   !> that, and `potential` only refines and confirms its results.
   subroutine oard_find_ts(model, reaction, result, error, potential, screening, options, search_options)
      type(oard_model), intent(in) :: model
      type(oard_reaction), intent(in), target :: reaction
      type(oard_search_result), intent(out) :: result
      type(oard_error), allocatable, intent(out) :: error
      class(oard_potential), intent(inout), optional, target :: potential, screening
      type(oard_options), intent(in), optional :: options
      type(oard_search_options), intent(in), optional :: search_options
      type(options_buffer), target :: buffer
      type(potential_buffer), target :: surfaces(2)
      type(oard_search_options), target :: source
      character(kind=c_char), allocatable, target :: solvent_buffer(:)
      type(c_search_options) :: raw_options
      type(c_reaction) :: raw
      type(c_ptr) :: handle

      call convert_options(options, 1, buffer, error)
      call view_reaction(reaction, raw, buffer%annotations(1), error)
      if (present(search_options)) source = search_options
      raw_options = c_search_options(c_sizeof(raw_options), source%max_candidates, source%max_conformers, &
                                     source%max_gradients, merge(1, 0, source%stop_at_first), c_null_ptr, c_null_ptr)
      if (allocated(source%solvent)) raw_options%solvent = convert_string(source%solvent, solvent_buffer)
      call view_matrix(source%start, "search_options%start", [3, int(raw%reactant%atoms)], raw_options%start, error)
      if (allocated(error)) return
      call convert_potential(potential, surfaces(1))
      call convert_potential(screening, surfaces(2))
      call check_status(c_find_ts(model%handle, raw, surfaces(1)%address, surfaces(2)%address, buffer%raw, raw_options, &
                                  handle), error)
      if (.not. allocated(error)) call take_search_result(handle, result)
   end subroutine

   !> Whether a search has the note `code`, such as oard_note_no_barrier.
   elemental logical function has_search_note(result, code)
      class(oard_search_result), intent(in) :: result
      integer, intent(in) :: code

      has_search_note = iand(int(result%note_codes), code) /= 0
   end function

   ! ---- Errors. Each routine keeps an earlier error, so that calls can follow each other unchecked.

   subroutine check_status(status, error)
      integer(c_int32_t), intent(in) :: status
      type(oard_error), allocatable, intent(inout) :: error

      if (status == oard_ok .or. allocated(error)) return
      allocate (error)
      error%status = status
      call copy_string(c_last_error(), error%message)
   end subroutine

   subroutine reject_argument(message, error)
      character(*), intent(in) :: message
      type(oard_error), allocatable, intent(inout) :: error

      if (allocated(error)) return
      allocate (error)
      error%status = oard_invalid_argument
      error%message = message
   end subroutine

   subroutine check_shape(name, actual, expected, error)
      character(*), intent(in) :: name
      integer, intent(in) :: actual(2), expected(2)
      type(oard_error), allocatable, intent(inout) :: error
      character(80) :: text

      if (all(actual == expected)) return
      write (text, "(2(a, i0, ', ', i0), ')')") " has shape (", actual, "), not (", expected
      call reject_argument(name//trim(text), error)
   end subroutine

   ! ---- Conversion to C. A view points into its source, which must outlive it.

   type(c_ptr) function convert_string(text, buffer)
      character(*), intent(in), optional :: text
      character(kind=c_char), allocatable, target, intent(out) :: buffer(:)

      convert_string = c_null_ptr
      if (.not. present(text)) return
      buffer = transfer(trim(text)//c_null_char, c_null_char, len_trim(text) + 1)
      convert_string = c_loc(buffer)
   end function

   type(c_state) function convert_overrides(charge, multiplicity) result(state)
      integer, intent(in), optional :: charge, multiplicity

      state = c_state(0, merge(1, 0, present(charge)), 0)
      if (present(charge)) state%charge = int(charge, c_int32_t)
      if (present(multiplicity)) state%multiplicity = int(multiplicity, c_int32_t)
   end function

   type(c_annotations) function view_state(structure)
      type(oard_structure), intent(in) :: structure

      view_state = c_annotations(c_state(structure%charge, merge(1, 0, structure%has_charge), structure%multiplicity), &
                                 c_null_ptr, c_null_ptr)
   end function

   subroutine view_structure(structure, name, raw, annotations, error)
      type(oard_structure), intent(in), target :: structure
      character(*), intent(in) :: name
      type(c_structure), intent(out) :: raw
      type(c_annotations), intent(out) :: annotations
      type(oard_error), allocatable, intent(inout) :: error

      raw = c_structure(0, c_null_ptr, c_null_ptr)
      annotations = view_state(structure)
      if (.not. (allocated(structure%numbers) .and. allocated(structure%coordinates))) then
         call reject_argument(name//" has no numbers or no coordinates allocated", error)
      else if (any(shape(structure%coordinates) /= [3, size(structure%numbers)])) then
         call reject_argument(name//" must have coordinates of shape (3, atoms)", error)
      else if (size(structure%numbers) > 0) then
         raw = c_structure(size(structure%numbers), c_loc(structure%numbers), c_loc(structure%coordinates))
      end if
      if (raw%atoms == 0) return
      if (allocated(structure%mass_numbers)) then
         if (size(structure%mass_numbers) == size(structure%numbers)) then
            annotations%mass_numbers = c_loc(structure%mass_numbers)
         else
            call reject_argument(name//" must have mass_numbers of shape (atoms)", error)
         end if
      end if
      if (allocated(structure%molecule_states)) then
         if (any(structure%molecule_states == c_null_char)) annotations%molecule_states = c_loc(structure%molecule_states)
      end if
   end subroutine

   subroutine view_system(structure, unit, system, error)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      type(c_system), intent(out) :: system
      type(oard_error), allocatable, intent(inout) :: error

      call view_structure(structure, "structure", system%structure, system%annotations, error)
      system%unit = int(unit, c_int32_t)
   end subroutine

   subroutine view_reaction(reaction, raw, annotations, error)
      type(oard_reaction), intent(in), target :: reaction
      type(c_reaction), intent(out) :: raw
      type(c_reaction_annotations), intent(out) :: annotations
      type(oard_error), allocatable, intent(inout) :: error

      call view_structure(reaction%reactant, "reactant", raw%reactant, annotations%reactant, error)
      call view_structure(reaction%product, "product", raw%product, annotations%product, error)
      raw%unit = int(reaction%unit, c_int32_t)
      raw%charge = int(reaction%charge, c_int32_t)
      raw%multiplicity = int(reaction%multiplicity, c_int32_t)
      annotations%has_charge = merge(1, 0, reaction%has_charge)
   end subroutine

   !> Leaves `address` unchanged if `matrix` is not allocated.
   subroutine view_matrix(matrix, name, expected_shape, address, error)
      real(c_double), allocatable, target, intent(in) :: matrix(:, :)
      character(*), intent(in) :: name
      integer, intent(in) :: expected_shape(2)
      type(c_ptr), intent(inout) :: address
      type(oard_error), allocatable, intent(inout) :: error

      if (.not. allocated(matrix)) return
      call check_shape(name, shape(matrix), expected_shape, error)
      if (size(matrix) > 0) address = c_loc(matrix)
   end subroutine

   !> Leaves `address` unchanged if there are no indices.
   subroutine convert_indices(indices, name, buffer, address, error)
      integer, intent(in) :: indices(:)
      character(*), intent(in) :: name
      type(index_buffer), target, intent(inout) :: buffer
      type(c_ptr), intent(inout) :: address
      type(oard_error), allocatable, intent(inout) :: error

      if (any(indices < 1)) call reject_argument(name//" must have atom indices that start at 1", error)
      buffer%values = int(max(indices, 1) - 1, c_int32_t)
      if (size(indices) > 0) address = c_loc(buffer%values)
   end subroutine

   subroutine convert_bonds(bonds, name, buffer, count, address, error)
      integer, allocatable, intent(in) :: bonds(:, :)
      character(*), intent(in) :: name
      type(index_buffer), target, intent(inout) :: buffer
      integer(c_size_t), intent(inout) :: count
      type(c_ptr), intent(inout) :: address
      type(oard_error), allocatable, intent(inout) :: error

      if (.not. allocated(bonds)) return
      call check_shape(name, shape(bonds), [2, size(bonds, 2)], error)
      call convert_indices(reshape(bonds, [size(bonds)]), name, buffer, address, error)
      count = size(bonds, 2)
   end subroutine

   !> The caller fills `buffer%annotations(reaction_count)`.
   subroutine convert_options(options, reaction_count, buffer, error)
      type(oard_options), intent(in), optional :: options
      integer, intent(in) :: reaction_count
      type(options_buffer), intent(out), target :: buffer
      type(oard_error), allocatable, intent(inout) :: error

      if (present(options)) buffer%source = options
      allocate (buffer%annotations(max(reaction_count, 1)))
      associate (source => buffer%source, raw => buffer%raw)
         raw = c_options(c_sizeof(buffer%raw), source%guesses, source%mapping, merge(1, 0, source%use_placement), &
                         source%threads, source%seed, 0, c_null_ptr, 0, c_null_ptr, &
                         source%samples, source%steps, source%resamplings, source%jump, c_loc(buffer%annotations))
         if (source%images < 0) call reject_argument("options%images cannot be negative", error)
         call convert_bonds(source%forming, "options%forming", buffer%forming, raw%forming_count, raw%forming, error)
         call convert_bonds(source%breaking, "options%breaking", buffer%breaking, raw%breaking_count, raw%breaking, error)
      end associate
   end subroutine

   subroutine convert_optimization(structure, unit, options, buffer, error)
      type(oard_structure), intent(in), target :: structure
      integer, intent(in) :: unit
      type(oard_optimizer_options), intent(in), optional :: options
      type(optimization_buffer), intent(out), target :: buffer
      type(oard_error), allocatable, intent(inout) :: error
      integer :: atom_count, k

      call view_system(structure, unit, buffer%system, error)
      atom_count = int(buffer%system%structure%atoms)
      if (present(options)) buffer%source = options
      associate (source => buffer%source, raw => buffer%raw)
         raw = c_optimizer_options(c_sizeof(buffer%raw), source%target, source%max_gradients, source%gradient_tolerance, &
                                   source%displacement_tolerance, source%max_bond_drift, c_null_ptr, c_null_ptr, &
                                   0, c_null_ptr, 0, c_null_ptr, 0, c_null_ptr)
         call view_matrix(buffer%source%mode, "options%mode", [3, atom_count], raw%mode, error)
         call view_matrix(buffer%source%hessian, "options%hessian", [3*atom_count, 3*atom_count], raw%hessian, error)
         call convert_bonds(source%changing_bonds, "options%changing_bonds", buffer%changing_bonds, &
                            raw%changing_bond_count, raw%changing_bonds, error)
         if (allocated(source%frozen_atoms)) then
            call convert_indices(source%frozen_atoms, "options%frozen_atoms", buffer%frozen_atoms, raw%frozen_atoms, error)
            raw%frozen_atom_count = size(source%frozen_atoms)
         end if
         if (allocated(source%constraints)) then
            buffer%constraints = [(convert_constraint(source%constraints(k)), k=1, size(source%constraints))]
            raw%constraint_count = size(buffer%constraints)
            if (raw%constraint_count > 0) raw%constraints = c_loc(buffer%constraints)
         end if
      end associate
   end subroutine

   type(c_constraint) function convert_constraint(constraint)
      type(oard_constraint), intent(in) :: constraint

      convert_constraint = c_constraint(count(constraint%atoms /= 0), constraint%atoms - 1, &
                                        merge(1, 0, constraint%has_value), constraint%value)
   end function

   subroutine convert_potential(potential, buffer)
      class(oard_potential), intent(inout), optional, target :: potential
      type(potential_buffer), intent(out), target :: buffer

      if (.not. present(potential)) return
      buffer%raw = c_potential(c_null_funptr, c_null_ptr, c_null_ptr, c_null_funptr, c_null_funptr)
      buffer%address = c_loc(buffer%raw)
      select type (potential)
      type is (oard_xtb)
         buffer%raw%xtb = potential%handle
      class default
         buffer%raw%callback = c_funloc(call_evaluate)
         buffer%raw%reset_guess = c_funloc(call_reset_guess)
         buffer%raw%user_data = c_loc(buffer)
      end select
      buffer%potential => potential
   end subroutine

   recursive function call_evaluate(user_data, atom_count, coordinates, energy, gradient) result(code) &
      bind(c, name="oard_fortran_call_evaluate")
      type(c_ptr), value :: user_data
      integer(c_size_t), value :: atom_count
      real(c_double), intent(in) :: coordinates(3, atom_count)
      real(c_double), intent(out) :: energy, gradient(3, atom_count)
      integer(c_int32_t) :: code
      type(potential_buffer), pointer :: buffer
      integer :: status

      call c_f_pointer(user_data, buffer)
      status = oard_callback_ok
      call buffer%potential%evaluate(coordinates, energy, gradient, status)
      code = int(status, c_int32_t)
   end function

   recursive subroutine call_reset_guess(user_data) bind(c, name="oard_fortran_call_reset_guess")
      type(c_ptr), value :: user_data
      type(potential_buffer), pointer :: buffer

      call c_f_pointer(user_data, buffer)
      call buffer%potential%reset_guess()
   end subroutine

   ! ---- Conversion from C. A `take` routine copies from a handle, and frees it.

   !> A subroutine, since gfortran keeps a function result's deferred length in static memory, which threads share.
   subroutine copy_string(address, text)
      type(c_ptr), intent(in) :: address
      character(:), allocatable, intent(out) :: text
      character(kind=c_char), pointer :: characters(:)

      call c_f_pointer(address, characters, [c_strlen(address)])
      allocate (character(size(characters)) :: text)
      text = transfer(characters, text)
   end subroutine

   function copy_reals(address, count) result(values)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: count
      real(c_double) :: values(count)
      real(c_double), pointer :: source(:)

      call c_f_pointer(address, source, [count])
      values = source
   end function

   function copy_integers(address, count) result(values)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: count
      integer(c_int32_t) :: values(count)
      integer(c_int32_t), pointer :: source(:)

      call c_f_pointer(address, source, [count])
      values = source
   end function

   function copy_geometry(address, atom_count) result(coordinates)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: atom_count
      real(c_double) :: coordinates(3, atom_count)

      coordinates = reshape(copy_reals(address, 3*atom_count), shape(coordinates))
   end function

   function copy_path(address, atom_count, point_count) result(path)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: atom_count, point_count
      real(c_double), allocatable :: path(:, :, :)
      real(c_double), pointer :: source(:, :, :)

      call c_f_pointer(address, source, [3_c_size_t, atom_count, point_count])
      allocate (path, source=source)
   end function

   function copy_bonds(address, bond_count) result(bonds)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: bond_count
      integer(c_int32_t) :: bonds(2, bond_count)

      bonds = reshape(copy_integers(address, 2*bond_count), shape(bonds)) + 1_c_int32_t
   end function

   subroutine take_system(handle, structure)
      type(c_ptr), intent(in) :: handle
      type(oard_structure), intent(inout) :: structure
      type(c_system), pointer :: system
      character(kind=c_char), pointer :: characters(:)

      call c_f_pointer(handle, system)
      associate (raw => system%structure, annotations => system%annotations)
         structure%numbers = copy_integers(raw%numbers, raw%atoms)
         structure%coordinates = copy_geometry(raw%coordinates, raw%atoms)
         structure%charge = annotations%state%charge
         structure%has_charge = annotations%state%has_charge /= 0
         structure%multiplicity = annotations%state%multiplicity
         if (c_associated(annotations%mass_numbers)) then
            structure%mass_numbers = copy_integers(annotations%mass_numbers, raw%atoms)
         end if
         if (c_associated(annotations%molecule_states)) then
            call c_f_pointer(annotations%molecule_states, characters, [c_strlen(annotations%molecule_states) + 1])
            structure%molecule_states = characters
         end if
      end associate
      call c_free_system(handle)
   end subroutine

   subroutine take_search_result(handle, result)
      type(c_ptr), intent(in) :: handle
      type(oard_search_result), intent(inout) :: result
      type(c_search_result), pointer :: raw
      type(c_intermediate), pointer :: intermediate
      type(c_ptr), pointer :: addresses(:)
      integer :: k

      call c_f_pointer(handle, raw)
      allocate (result%saddles(raw%saddle_count), result%intermediates(raw%intermediate_count))
      call c_f_pointer(raw%saddles, addresses, [raw%saddle_count])
      do k = 1, size(result%saddles)
         call copy_confirmed_saddle(addresses(k), raw%atoms, result%saddles(k))
      end do
      call c_f_pointer(raw%intermediates, addresses, [raw%intermediate_count])
      do k = 1, size(result%intermediates)
         call c_f_pointer(addresses(k), intermediate)
         result%intermediates(k)%coordinates = copy_geometry(intermediate%coordinates, raw%atoms)
         result%intermediates(k)%energy = intermediate%energy
         call copy_string(intermediate%description, result%intermediates(k)%description)
      end do
      result%gradient_count = int(raw%gradient_count)
      result%screening_gradient_count = int(raw%screening_gradient_count)
      result%was_stopped = raw%was_stopped /= 0
      result%note_codes = raw%note_codes
      call copy_string(raw%notes, result%notes)
      call copy_string(raw%attempts, result%attempts)
      call copy_string(raw%failure, result%failure)
      call c_free_search_result(handle)
   end subroutine

   subroutine copy_confirmed_saddle(address, atom_count, saddle)
      type(c_ptr), intent(in) :: address
      integer(c_size_t), intent(in) :: atom_count
      type(oard_confirmed_saddle), intent(inout) :: saddle
      type(c_confirmed_saddle), pointer :: raw

      call c_f_pointer(address, raw)
      saddle%coordinates = copy_geometry(raw%coordinates, atom_count)
      saddle%mode = copy_geometry(raw%mode, atom_count)
      saddle%energy = raw%energy
      saddle%barrier = raw%barrier
      saddle%reverse_barrier = raw%reverse_barrier
      saddle%imaginary_wavenumber = raw%imaginary_wavenumber
      saddle%reactant = copy_geometry(raw%reactant, atom_count)
      saddle%product = copy_geometry(raw%product, atom_count)
      saddle%path = copy_path(raw%path, atom_count, raw%point_count)
      saddle%path_energies = copy_reals(raw%path_energies, raw%point_count)
      saddle%ts_image = int(raw%ts_image) + 1
      saddle%broken = copy_bonds(raw%broken, raw%broken_count)
      saddle%formed = copy_bonds(raw%formed, raw%formed_count)
      saddle%guess_index = raw%guess_index + 1
      call copy_string(raw%source, saddle%source)
   end subroutine

   subroutine take_guesses(handle, atom_count, options, guesses, error)
      type(c_ptr), intent(in) :: handle
      integer(c_size_t), intent(in) :: atom_count
      type(oard_options), intent(in) :: options
      type(oard_guess), allocatable, intent(out) :: guesses(:)
      type(oard_error), allocatable, intent(inout) :: error
      integer(c_size_t) :: count, k

      call check_status(c_guesses_count(handle, count), error)
      if (.not. allocated(error)) allocate (guesses(count))
      do k = 1, count
         if (.not. allocated(error)) call read_guess(k - 1, guesses(k))
         if (.not. allocated(error) .and. options%handover) call read_mode_and_endpoints(k - 1, guesses(k))
         if (.not. allocated(error) .and. options%images > 0) call read_path(k - 1, guesses(k))
         if (.not. allocated(error) .and. options%hessian) call read_hessian(k - 1, guesses(k))
      end do
      call c_guesses_free(handle)
      if (allocated(error) .and. allocated(guesses)) deallocate (guesses)
   contains
      subroutine read_guess(index, guess)
         integer(c_size_t), intent(in) :: index
         type(oard_guess), intent(out) :: guess
         integer(c_int32_t) :: given
         type(c_ptr) :: notes

         allocate (guess%coordinates(3, atom_count), guess%mapping(atom_count))
         call check_status(c_guess_coordinates(handle, index, atom_count, guess%coordinates), error)
         call check_status(c_guess_confidence(handle, index, guess%confidence), error)
         call check_status(c_guess_barrier(handle, index, guess%barrier, guess%barrier_uncertainty), error)
         call check_status(c_guess_mapping(handle, index, atom_count, guess%mapping, given), error)
         call check_status(c_guess_notes(handle, index, guess%note_codes, notes), error)
         if (allocated(error)) return
         guess%mapping = guess%mapping + 1_c_int32_t
         guess%mapping_given = given /= 0
         call copy_string(notes, guess%notes)
         call read_bonds(index, int(oard_broken, c_int32_t), guess%broken)
         call read_bonds(index, int(oard_formed, c_int32_t), guess%formed)
      end subroutine

      subroutine read_mode_and_endpoints(index, guess)
         integer(c_size_t), intent(in) :: index
         type(oard_guess), intent(inout) :: guess

         allocate (guess%mode(3, atom_count), guess%reactant(3, atom_count), guess%product(3, atom_count))
         call check_status(c_guess_mode(handle, index, atom_count, guess%mode), error)
         call check_status(c_guess_ends(handle, index, atom_count, guess%reactant, guess%product), error)
      end subroutine

      subroutine read_path(index, guess)
         integer(c_size_t), intent(in) :: index
         type(oard_guess), intent(inout) :: guess
         integer(c_size_t) :: image_count, ts_image
         integer :: status

         image_count = options%images
         allocate (guess%path(3, atom_count, image_count), stat=status)
         if (status /= 0) then
            call reject_argument("options%images is too large: the path cannot be allocated", error)
            return
         end if
         ts_image = 0
         call check_status(c_guess_path(handle, index, image_count, image_count*atom_count, guess%path, ts_image), error)
         guess%ts_image = int(ts_image) + 1
      end subroutine

      subroutine read_hessian(index, guess)
         integer(c_size_t), intent(in) :: index
         type(oard_guess), intent(inout) :: guess

         allocate (guess%hessian(3*atom_count, 3*atom_count))
         call check_status(c_get_guess_hessian(handle, index, size(guess%hessian, kind=c_size_t), guess%hessian), error)
      end subroutine

      subroutine read_bonds(index, kind, bonds)
         integer(c_size_t), intent(in) :: index
         integer(c_int32_t), intent(in) :: kind
         integer(c_int32_t), allocatable, target, intent(out) :: bonds(:, :)
         integer(c_size_t) :: bond_count

         call check_status(c_guess_bonds(handle, index, kind, 0_c_size_t, c_null_ptr, bond_count), error)
         allocate (bonds(2, bond_count))
         if (bond_count == 0) return
         call check_status(c_guess_bonds(handle, index, kind, size(bonds, 2, c_size_t), c_loc(bonds), bond_count), error)
         bonds = bonds + 1_c_int32_t
      end subroutine
   end subroutine
end module
