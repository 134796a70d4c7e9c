!> The constants, structs and functions of oard.h. Programs use the module `oard` instead.
module oard_c
   use, intrinsic :: iso_c_binding, only: c_char, c_double, c_funptr, c_int8_t, c_int32_t, c_int64_t, c_ptr, c_size_t
   implicit none
   public

   integer, parameter :: oard_max_atoms = 500

   integer, parameter :: oard_angstrom = 1
   integer, parameter :: oard_bohr = 2

   integer, parameter :: oard_ok = 0
   integer, parameter :: oard_invalid_argument = 1
   integer, parameter :: oard_invalid_input = 2
   integer, parameter :: oard_file_error = 3
   integer, parameter :: oard_model_error = 4
   integer, parameter :: oard_device_error = 5
   integer, parameter :: oard_internal_error = 6
   integer, parameter :: oard_search_failed = 7
   integer, parameter :: oard_stopped = 8

   integer, parameter :: oard_backend_auto = 0
   integer, parameter :: oard_backend_native = 1
   integer, parameter :: oard_backend_torch = 2

   integer, parameter :: oard_mapping_auto = 0
   integer, parameter :: oard_mapping_given = 1
   integer, parameter :: oard_mapping_search = 2

   integer, parameter :: oard_note_low_confidence = 1
   integer, parameter :: oard_note_outside_training = 2
   integer, parameter :: oard_note_not_one_step = 4
   integer, parameter :: oard_note_product_mirrored = 8
   integer, parameter :: oard_note_rival_mechanism = 16
   integer, parameter :: oard_note_multiplicity_assumed = 32
   integer, parameter :: oard_note_spectator = 64
   integer, parameter :: oard_note_no_barrier = 128
   integer, parameter :: oard_note_unstable_endpoint = 256
   integer, parameter :: oard_note_intermediate = 512
   integer, parameter :: oard_note_other_mechanism = 1024

   integer, parameter :: oard_broken = 1
   integer, parameter :: oard_formed = 2

   integer, parameter :: oard_callback_ok = 0
   integer, parameter :: oard_callback_failed = 1
   integer, parameter :: oard_callback_stop = 2

   integer, parameter :: oard_target_saddle = 0
   integer, parameter :: oard_target_minimum = 1

   integer, parameter :: oard_optimizer_running = 0
   integer, parameter :: oard_optimizer_converged = 1
   integer, parameter :: oard_optimizer_failed = 2
   integer, parameter :: oard_optimizer_stopped = 3

   integer, parameter :: oard_irc_forward = 1
   integer, parameter :: oard_irc_reverse = 2

   type, bind(c) :: c_structure
      integer(c_size_t) :: atoms
      type(c_ptr) :: numbers, coordinates
   end type

   type, bind(c) :: c_reaction
      type(c_structure) :: reactant, product
      integer(c_int32_t) :: unit, charge, multiplicity
   end type

   type, bind(c) :: c_load_options
      integer(c_size_t) :: size
      type(c_ptr) :: device
      integer(c_int32_t) :: backend
      type(c_ptr) :: built_in
   end type

   type, bind(c) :: c_options
      integer(c_size_t) :: size
      integer(c_int32_t) :: guesses, mapping, use_placement, threads
      integer(c_int64_t) :: seed
      integer(c_size_t) :: forming_count
      type(c_ptr) :: forming
      integer(c_size_t) :: breaking_count
      type(c_ptr) :: breaking
      integer(c_int32_t) :: samples, steps, resamplings, jump
      type(c_ptr) :: annotations
   end type

   type, bind(c) :: c_state
      integer(c_int32_t) :: charge, has_charge, multiplicity
   end type

   type, bind(c) :: c_annotations
      type(c_state) :: state
      type(c_ptr) :: mass_numbers, molecule_states
   end type

   type, bind(c) :: c_reaction_annotations
      type(c_annotations) :: reactant, product
      integer(c_int32_t) :: has_charge
   end type

   type, bind(c) :: c_system
      type(c_structure) :: structure
      integer(c_int32_t) :: unit
      type(c_annotations) :: annotations
   end type

   type, bind(c) :: c_potential
      type(c_funptr) :: callback
      type(c_ptr) :: user_data, xtb
      type(c_funptr) :: reset_guess, should_stop
   end type

   type, bind(c) :: c_constraint
      integer(c_int32_t) :: atom_count, atoms(4), has_value
      real(c_double) :: value
   end type

   type, bind(c) :: c_optimizer_options
      integer(c_size_t) :: size
      integer(c_int32_t) :: target, max_gradients
      real(c_double) :: gradient_tolerance, displacement_tolerance, max_bond_drift
      type(c_ptr) :: mode, hessian
      integer(c_size_t) :: changing_bond_count
      type(c_ptr) :: changing_bonds
      integer(c_size_t) :: frozen_atom_count
      type(c_ptr) :: frozen_atoms
      integer(c_size_t) :: constraint_count
      type(c_ptr) :: constraints
   end type

   type, bind(c) :: c_optimizer_progress
      integer(c_int32_t) :: status
      integer(c_size_t) :: atoms, gradient_count
      real(c_double) :: energy, max_gradient
      type(c_ptr) :: message
   end type

   type, bind(c) :: c_saddle
      integer(c_size_t) :: size, atoms
      type(c_ptr) :: coordinates
      real(c_double) :: energy, imaginary_wavenumber
      type(c_ptr) :: mode
   end type

   type, bind(c) :: c_irc_options
      integer(c_size_t) :: size
      integer(c_int32_t) :: max_gradients, max_minimization_gradients
      real(c_double) :: gradient_tolerance, max_step
   end type

   type, bind(c) :: c_irc
      integer(c_size_t) :: size, atoms, point_count
      type(c_ptr) :: path, energies, arc_lengths, endpoint
      real(c_double) :: endpoint_energy
      integer(c_size_t) :: gradient_count
      type(c_ptr) :: failure
   end type

   type, bind(c) :: c_search_options
      integer(c_size_t) :: size
      integer(c_int32_t) :: max_candidates, max_conformers, max_gradients, stop_at_first
      type(c_ptr) :: start, solvent
   end type

   type, bind(c) :: c_confirmed_saddle
      integer(c_size_t) :: size
      type(c_ptr) :: coordinates
      real(c_double) :: energy, barrier, reverse_barrier, imaginary_wavenumber
      type(c_ptr) :: mode, reactant, product
      integer(c_size_t) :: point_count
      type(c_ptr) :: path, path_energies
      integer(c_size_t) :: ts_image, broken_count
      type(c_ptr) :: broken
      integer(c_size_t) :: formed_count
      type(c_ptr) :: formed
      integer(c_int32_t) :: guess_index
      type(c_ptr) :: source
   end type

   type, bind(c) :: c_intermediate
      integer(c_size_t) :: size
      type(c_ptr) :: coordinates
      real(c_double) :: energy
      type(c_ptr) :: description
   end type

   type, bind(c) :: c_search_result
      integer(c_size_t) :: size, atoms, saddle_count
      type(c_ptr) :: saddles
      integer(c_size_t) :: intermediate_count
      type(c_ptr) :: intermediates
      integer(c_size_t) :: gradient_count, screening_gradient_count
      integer(c_int32_t) :: was_stopped, note_codes
      type(c_ptr) :: notes, attempts, failure
   end type

   interface
      integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
         import
         type(c_ptr), value :: text
      end function

      type(c_ptr) function c_last_error() bind(c, name="oard_last_error")
         import
      end function

      type(c_ptr) function c_version() bind(c, name="oard_version")
         import
      end function

      integer(c_int32_t) function c_has_torch() bind(c, name="oard_has_torch")
         import
      end function

      integer(c_int32_t) function c_load(path, options, model) bind(c, name="oard_load")
         import
         type(c_ptr), value :: path
         type(c_load_options), intent(in) :: options
         type(c_ptr), intent(out) :: model
      end function

      subroutine c_model_free(model) bind(c, name="oard_model_free")
         import
         type(c_ptr), value :: model
      end subroutine

      integer(c_int32_t) function c_generate_batch(model, count, reactions, options, guesses) &
         bind(c, name="oard_generate_batch")
         import
         type(c_ptr), value :: model
         integer(c_size_t), value :: count
         type(c_reaction), intent(in) :: reactions(*)
         type(c_options), intent(in) :: options
         type(c_ptr), intent(out) :: guesses(*)
      end function

      integer(c_int32_t) function c_generate_ts(model, reaction, options, guesses) bind(c, name="oard_generate_ts")
         import
         type(c_ptr), value :: model
         type(c_reaction), intent(in) :: reaction
         type(c_options), intent(in) :: options
         type(c_ptr), intent(out) :: guesses
      end function

      integer(c_int32_t) function c_confidence(model, reaction, ts, options, confidence) &
         bind(c, name="oard_confidence")
         import
         type(c_ptr), value :: model
         type(c_reaction), intent(in) :: reaction
         type(c_structure), intent(in) :: ts
         type(c_options), intent(in) :: options
         real(c_double), intent(inout) :: confidence
      end function

      integer(c_int32_t) function c_explore(model, start, unit, options, guesses) bind(c, name="oard_explore")
         import
         type(c_ptr), value :: model
         type(c_structure), intent(in) :: start
         integer(c_int32_t), value :: unit
         type(c_options), intent(in) :: options
         type(c_ptr), intent(out) :: guesses
      end function

      integer(c_int32_t) function c_guesses_count(guesses, count) bind(c, name="oard_guesses_count")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), intent(out) :: count
      end function

      integer(c_int32_t) function c_guess_coordinates(guesses, index, capacity, coordinates) &
         bind(c, name="oard_guess_coordinates")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, capacity
         real(c_double), intent(out) :: coordinates(3, *)
      end function

      integer(c_int32_t) function c_guess_confidence(guesses, index, confidence) &
         bind(c, name="oard_guess_confidence")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index
         real(c_double), intent(out) :: confidence
      end function

      integer(c_int32_t) function c_guess_barrier(guesses, index, height, uncertainty) &
         bind(c, name="oard_guess_barrier")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index
         real(c_double), intent(out) :: height, uncertainty
      end function

      integer(c_int32_t) function c_guess_mapping(guesses, index, capacity, mapping, given) &
         bind(c, name="oard_guess_mapping")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, capacity
         integer(c_int32_t), intent(out) :: mapping(*), given
      end function

      integer(c_int32_t) function c_guess_bonds(guesses, index, kind, capacity, bonds, count) &
         bind(c, name="oard_guess_bonds")
         import
         type(c_ptr), value :: guesses, bonds
         integer(c_size_t), value :: index, capacity
         integer(c_int32_t), value :: kind
         integer(c_size_t), intent(out) :: count
      end function

      integer(c_int32_t) function c_guess_notes(guesses, index, codes, text) bind(c, name="oard_guess_notes")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index
         integer(c_int32_t), intent(out) :: codes
         type(c_ptr), intent(out) :: text
      end function

      integer(c_int32_t) function c_guess_mode(guesses, index, capacity, mode) bind(c, name="oard_guess_mode")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, capacity
         real(c_double), intent(out) :: mode(3, *)
      end function

      integer(c_int32_t) function c_guess_ends(guesses, index, capacity, reactant, product) &
         bind(c, name="oard_guess_ends")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, capacity
         real(c_double), intent(out) :: reactant(3, *), product(3, *)
      end function

      integer(c_int32_t) function c_guess_path(guesses, index, images, capacity, path, ts_image) &
         bind(c, name="oard_guess_path")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, images, capacity
         real(c_double), intent(out) :: path(3, *)
         integer(c_size_t), intent(inout) :: ts_image
      end function

      subroutine c_guesses_free(guesses) bind(c, name="oard_guesses_free")
         import
         type(c_ptr), value :: guesses
      end subroutine

      integer(c_int32_t) function c_read_structure(path, unit, overrides, system) bind(c, name="oard_read_structure")
         import
         character(kind=c_char), intent(in) :: path(*)
         integer(c_int32_t), value :: unit
         type(c_state), intent(in) :: overrides
         type(c_ptr), intent(out) :: system
      end function

      integer(c_int32_t) function c_parse_structure(name, content, length, unit, overrides, system) &
         bind(c, name="oard_parse_structure")
         import
         character(kind=c_char), intent(in) :: name(*), content(*)
         integer(c_size_t), value :: length
         integer(c_int32_t), value :: unit
         type(c_state), intent(in) :: overrides
         type(c_ptr), intent(out) :: system
      end function

      subroutine c_free_system(system) bind(c, name="oard_free_system")
         import
         type(c_ptr), value :: system
      end subroutine

      integer(c_int32_t) function c_resolve_state(reaction, annotations, charge, multiplicity) &
         bind(c, name="oard_resolve_state")
         import
         type(c_reaction), intent(in) :: reaction
         type(c_reaction_annotations), intent(in) :: annotations
         integer(c_int32_t), intent(inout) :: charge, multiplicity
      end function

      integer(c_int32_t) function c_resolve_system_state(system, charge, multiplicity) &
         bind(c, name="oard_resolve_system_state")
         import
         type(c_system), intent(in) :: system
         integer(c_int32_t), intent(inout) :: charge, multiplicity
      end function

      integer(c_int32_t) function c_get_masses(system, capacity, masses) bind(c, name="oard_get_masses")
         import
         type(c_system), intent(in) :: system
         integer(c_size_t), value :: capacity
         real(c_double), intent(inout) :: masses(*)
      end function

      integer(c_int32_t) function c_get_guess_hessian(guesses, index, capacity, hessian) &
         bind(c, name="oard_get_guess_hessian")
         import
         type(c_ptr), value :: guesses
         integer(c_size_t), value :: index, capacity
         real(c_double), intent(inout) :: hessian(*)
      end function

      integer(c_int32_t) function c_create_xtb(system, solvent, xtb) bind(c, name="oard_create_xtb")
         import
         type(c_system), intent(in) :: system
         type(c_ptr), value :: solvent
         type(c_ptr), intent(out) :: xtb
      end function

      integer(c_int32_t) function c_evaluate_xtb(xtb, unit, atoms, coordinates, energy, gradient) &
         bind(c, name="oard_evaluate_xtb")
         import
         type(c_ptr), value :: xtb
         integer(c_int32_t), value :: unit
         integer(c_size_t), value :: atoms
         real(c_double), intent(in) :: coordinates(3, *)
         real(c_double), intent(inout) :: energy, gradient(3, *)
      end function

      subroutine c_free_xtb(xtb) bind(c, name="oard_free_xtb")
         import
         type(c_ptr), value :: xtb
      end subroutine

      integer(c_int32_t) function c_create_optimizer(system, options, optimizer) bind(c, name="oard_create_optimizer")
         import
         type(c_system), intent(in) :: system
         type(c_optimizer_options), intent(in) :: options
         type(c_ptr), intent(out) :: optimizer
      end function

      integer(c_int32_t) function c_step_optimizer(optimizer, atoms, coordinates, energy, gradient, surrogate, status) &
         bind(c, name="oard_step_optimizer")
         import
         type(c_ptr), value :: optimizer, gradient, surrogate
         integer(c_size_t), value :: atoms
         real(c_double), intent(inout) :: coordinates(3, *)
         real(c_double), value :: energy
         integer(c_int32_t), intent(inout) :: status
      end function

      integer(c_int32_t) function c_run_optimizer(optimizer, potential, surrogate) bind(c, name="oard_run_optimizer")
         import
         type(c_ptr), value :: optimizer, potential, surrogate
      end function

      integer(c_int32_t) function c_get_optimizer_coordinates(optimizer, capacity, coordinates) &
         bind(c, name="oard_get_optimizer_coordinates")
         import
         type(c_ptr), value :: optimizer
         integer(c_size_t), value :: capacity
         real(c_double), intent(inout) :: coordinates(3, *)
      end function

      integer(c_int32_t) function c_get_optimizer_progress(optimizer, progress) &
         bind(c, name="oard_get_optimizer_progress")
         import
         type(c_ptr), value :: optimizer
         type(c_optimizer_progress), intent(out) :: progress
      end function

      integer(c_int32_t) function c_save_optimizer(optimizer, capacity, buffer, length) &
         bind(c, name="oard_save_optimizer")
         import
         type(c_ptr), value :: optimizer, buffer
         integer(c_size_t), value :: capacity
         integer(c_size_t), intent(out) :: length
      end function

      integer(c_int32_t) function c_restore_optimizer(buffer, length, unit, optimizer) &
         bind(c, name="oard_restore_optimizer")
         import
         integer(c_int8_t), intent(in) :: buffer(*)
         integer(c_size_t), value :: length
         integer(c_int32_t), value :: unit
         type(c_ptr), intent(out) :: optimizer
      end function

      subroutine c_free_optimizer(optimizer) bind(c, name="oard_free_optimizer")
         import
         type(c_ptr), value :: optimizer
      end subroutine

      integer(c_int32_t) function c_optimize_saddle(system, potential, options, saddle, gradient_count) &
         bind(c, name="oard_optimize_saddle")
         import
         type(c_system), intent(in) :: system
         type(c_ptr), value :: potential
         type(c_optimizer_options), intent(in) :: options
         type(c_ptr), intent(out) :: saddle
         integer(c_size_t), intent(out) :: gradient_count
      end function

      integer(c_int32_t) function c_verify_saddle(system, potential, options, saddle, gradient_count) &
         bind(c, name="oard_verify_saddle")
         import
         type(c_system), intent(in) :: system
         type(c_ptr), value :: potential
         type(c_optimizer_options), intent(in) :: options
         type(c_ptr), intent(out) :: saddle
         integer(c_size_t), intent(out) :: gradient_count
      end function

      subroutine c_free_saddle(saddle) bind(c, name="oard_free_saddle")
         import
         type(c_ptr), value :: saddle
      end subroutine

      integer(c_int32_t) function c_follow_irc(saddle, potential, direction, options, irc) &
         bind(c, name="oard_follow_irc")
         import
         type(c_ptr), value :: saddle, potential
         integer(c_int32_t), value :: direction
         type(c_irc_options), intent(in) :: options
         type(c_ptr), intent(out) :: irc
      end function

      subroutine c_free_irc(irc) bind(c, name="oard_free_irc")
         import
         type(c_ptr), value :: irc
      end subroutine

      integer(c_int32_t) function c_compute_hessian(system, potential, options, is_central, capacity, hessian, count) &
         bind(c, name="oard_compute_hessian")
         import
         type(c_system), intent(in) :: system
         type(c_ptr), value :: potential
         type(c_optimizer_options), intent(in) :: options
         integer(c_int32_t), value :: is_central
         integer(c_size_t), value :: capacity
         real(c_double), intent(inout) :: hessian(*)
         integer(c_size_t), intent(out) :: count
      end function

      integer(c_int32_t) function c_compute_normal_modes(system, options, capacity, wavenumbers, modes, count) &
         bind(c, name="oard_compute_normal_modes")
         import
         type(c_system), intent(in) :: system
         type(c_optimizer_options), intent(in) :: options
         integer(c_size_t), value :: capacity
         real(c_double), intent(inout) :: wavenumbers(*), modes(*)
         integer(c_size_t), intent(out) :: count
      end function

      integer(c_int32_t) function c_find_ts(model, reaction, potential, screening, options, search_options, result) &
         bind(c, name="oard_find_ts")
         import
         type(c_ptr), value :: model, potential, screening
         type(c_reaction), intent(in) :: reaction
         type(c_options), intent(in) :: options
         type(c_search_options), intent(in) :: search_options
         type(c_ptr), intent(out) :: result
      end function

      subroutine c_free_search_result(result) bind(c, name="oard_free_search_result")
         import
         type(c_ptr), value :: result
      end subroutine
   end interface
end module
