!> A host potential that wraps xTB, and fails or stops on request.
module host_potentials
   use, intrinsic :: iso_fortran_env, only: real64
   use oard
   implicit none

   type, extends(oard_potential) :: unreliable_potential
      type(oard_xtb) :: xtb
      !> Every call whose number is a multiple of `failure_interval` fails. Call number `stop_call` stops.
      integer :: failure_interval = huge(0), stop_call = 0
      integer :: call_count = 0
   contains
      procedure :: evaluate
   end type

contains

   subroutine evaluate(self, coordinates, energy, gradient, status)
      class(unreliable_potential), intent(inout) :: self
      real(real64), intent(in) :: coordinates(:, :)
      real(real64), intent(out) :: energy, gradient(:, :)
      integer, intent(inout) :: status

      self%call_count = self%call_count + 1
      call self%xtb%evaluate(coordinates, energy, gradient, status)
      if (mod(self%call_count, self%failure_interval) == 0) status = oard_callback_failed
      if (self%call_count == self%stop_call) status = oard_callback_stop
   end subroutine
end module

!> Usage: fortran_search ACETALDEHYDE.xyz VINYL-ALCOHOL.xyz
!> The optimizer and the search from Fortran, in Bohr.
program search
   use, intrinsic :: iso_fortran_env, only: int8, real64
   use harness
   use host_potentials
   use oard
   implicit none

   type(oard_model) :: model
   type(oard_reaction) :: reaction
   type(oard_guess), allocatable :: guesses(:)
   type(oard_search_options) :: first_saddle_options
   type(oard_search_result) :: built_in
   type(oard_structure) :: start
   type(oard_optimizer_options) :: options
   type(oard_optimizer) :: optimizer
   type(oard_xtb) :: xtb

   reaction%unit = oard_bohr
   call read_structure_argument(1, reaction%reactant)
   call read_structure_argument(2, reaction%product)
   call oard_load(model, error)
   call oard_generate_ts(model, reaction, guesses, error, oard_options(handover=.true., hessian=.true.))
   call expect_success()
   start = oard_structure(reaction%reactant%numbers, guesses(1)%coordinates)
   options%mode = guesses(1)%mode
   options%changing_bonds = reshape([guesses(1)%broken, guesses(1)%formed], [2, 2])
   call oard_create_xtb(start, oard_bohr, xtb, error)
   call expect_success()
   first_saddle_options%stop_at_first = .true.
   call oard_find_ts(model, reaction, built_in, error, search_options=first_saddle_options)
   call expect_success()
   call expect(size(built_in%saddles) == 1 .and. built_in%failure == "", "a saddle on the built-in xTB")
   call expect(built_in%saddles(1)%formed(1, 1) == 3 .and. built_in%saddles(1)%guess_index == 1, "indices from 1")

   call test_host_loop_continues_from_saved_state()
   call test_frozen_atoms_and_constraints_are_held()
   call test_failing_callback_is_survived()
   call test_callback_stops_search()
   call test_saddle_has_irc_and_vibrations()
   call test_invalid_argument_is_named()
   call oard_free(optimizer)
   call oard_free(xtb)
   call oard_free(model)

contains

   subroutine expect_saddle_energy(energy, description)
      real(real64), intent(in) :: energy
      character(*), intent(in) :: description

      call expect(abs(energy - built_in%saddles(1)%energy) < 1e-5, "the saddle's energy "//description)
   end subroutine

   !> A second optimizer is restored from the first after each step, and must request the same geometry.
   subroutine test_host_loop_continues_from_saved_state()
      type(oard_optimizer) :: restored
      integer(int8), allocatable :: state(:)
      real(real64) :: energy, gradient(3, size(start%numbers))
      integer :: status
      logical :: has_failed

      call oard_create_optimizer(start, oard_bohr, optimizer, error, options)
      do while (optimizer%status == oard_optimizer_running)
         call oard_save_optimizer(optimizer, state, error)
         call oard_restore_optimizer(state, oard_bohr, restored, error)
         call xtb%evaluate(optimizer%coordinates, energy, gradient, status)
         has_failed = optimizer%gradient_count == 6
         call oard_step_optimizer(restored, energy, gradient, error, failed=has_failed)
         call expect_success()
         call oard_step_optimizer(optimizer, energy, gradient, error, failed=has_failed)
         call expect(maxval(abs(restored%coordinates - optimizer%coordinates)) <= 0, "the same step after a restart")
      end do
      call expect(optimizer%status == oard_optimizer_converged .and. optimizer%max_gradient < 4.5e-4, "convergence")
      call expect_saddle_energy(optimizer%energy, "from the host's loop")
      call oard_restore_optimizer(state(2:), oard_bohr, restored, error)
      call expect_error(oard_invalid_input, "saved")
   end subroutine

   subroutine test_frozen_atoms_and_constraints_are_held()
      type(oard_optimizer_options) :: relaxation

      relaxation%target = oard_target_minimum
      relaxation%frozen_atoms = [1]
      relaxation%constraints = [oard_constraint([2, 3, 0, 0], .true., 2.5_real64)]
      call oard_create_optimizer(reaction%reactant, oard_bohr, optimizer, error, relaxation)
      call oard_run_optimizer(optimizer, xtb, error)
      call expect_success()
      call expect(optimizer%status == oard_optimizer_converged, "a constrained minimum")
      call expect(norm2(optimizer%coordinates(:, 1) - reaction%reactant%coordinates(:, 1)) < 1e-12, "a frozen atom")
      call expect(abs(norm2(optimizer%coordinates(:, 2) - optimizer%coordinates(:, 3)) - 2.5) < 1e-5, "a held distance")
   end subroutine

   subroutine test_failing_callback_is_survived()
      type(unreliable_potential) :: potential
      type(oard_xtb) :: screening
      type(oard_search_result) :: result

      potential%xtb = xtb
      potential%failure_interval = 5
      call oard_find_ts(model, reaction, result, error, potential, search_options=first_saddle_options)
      call expect_success()
      call expect(size(result%saddles) == 1 .and. result%gradient_count == potential%call_count, "a saddle despite failures")
      call expect_saddle_energy(result%saddles(1)%energy, "from a failing callback")
      call oard_find_ts(model, reaction, result, error, potential, screening, search_options=first_saddle_options)
      call expect(size(result%saddles) == 1 .and. result%screening_gradient_count > 0, "a saddle after screening")

      potential%failure_interval = 1
      call oard_find_ts(model, reaction, result, error, potential, search_options=first_saddle_options)
      call expect_success()
      call expect(size(result%saddles) == 0 .and. index(result%failure, "failed") > 0, "no saddle without energies")
   end subroutine

   subroutine test_callback_stops_search()
      type(unreliable_potential) :: potential
      type(oard_search_result) :: result

      potential%xtb = xtb
      potential%stop_call = 4
      call oard_find_ts(model, reaction, result, error, potential)
      call expect_success()
      call expect(result%was_stopped .and. potential%call_count == 4, "no call after the stop request")

      potential%stop_call = 8
      call oard_create_optimizer(start, oard_bohr, optimizer, error, options)
      call oard_run_optimizer(optimizer, potential, error)
      call expect(optimizer%status == oard_optimizer_stopped .and. potential%call_count == 8, "a stopped optimizer")
      call oard_run_optimizer(optimizer, potential, error)
      call expect_saddle_energy(optimizer%energy, "after a stop")
   end subroutine

   subroutine test_saddle_has_irc_and_vibrations()
      type(oard_saddle) :: saddle, verified
      type(oard_structure) :: structure
      type(oard_optimizer_options) :: analysis
      real(real64), allocatable :: wavenumbers(:), modes(:, :, :)

      analysis = options
      analysis%hessian = guesses(1)%hessian
      call oard_optimize_saddle(start, oard_bohr, xtb, saddle, error, analysis, oard_irc_options())
      call expect_success()
      call expect_saddle_energy(saddle%energy, "from the guess's Hessian")
      call expect(saddle%reverse%failure == "" .and. saddle%reverse%endpoint_energy < saddle%forward%endpoint_energy, &
                  "the aldehyde in the reverse direction, below the enol")
      structure = oard_structure(start%numbers, saddle%coordinates)
      call oard_verify_saddle(structure, oard_bohr, xtb, verified, error)
      call expect_saddle_energy(verified%energy, "at verification")
      call oard_compute_hessian(structure, oard_bohr, xtb, analysis%hessian, error)
      call oard_compute_normal_modes(structure, oard_bohr, analysis, wavenumbers, modes, error)
      call expect_success()
      call expect(size(wavenumbers) == 15 .and. abs(wavenumbers(1) + saddle%imaginary_wavenumber) < 50, "the frequency")
   end subroutine

   subroutine test_invalid_argument_is_named()
      type(oard_optimizer) :: uncreated
      type(oard_optimizer_options) :: invalid

      call oard_step_optimizer(uncreated, 0.0_real64, start%coordinates, error)
      call expect_error(oard_invalid_argument, "not created")
      call oard_step_optimizer(optimizer, 0.0_real64, transpose(start%coordinates), error)
      call expect_error(oard_invalid_argument, "gradient has shape (7, 3), not (3, 7)")
      invalid%frozen_atoms = [0]
      call oard_create_optimizer(start, oard_bohr, optimizer, error, invalid)
      call expect_error(oard_invalid_argument, "options%frozen_atoms")
   end subroutine
end program
