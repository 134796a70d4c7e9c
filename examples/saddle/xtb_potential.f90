!> GFN2-xTB from libxtb as an oard_potential, in Hartree and Angstrom. Another method replaces only this file.
module xtb_potential
   use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
   use, intrinsic :: iso_c_binding, only: c_associated, c_null_ptr
   use oard, only: oard_callback_failed, oard_potential
   use xtb_c
   implicit none
   private

   real(c_double), parameter :: angstrom_per_bohr = 0.529177210544_c_double
   !> The factor on xtb's SCF thresholds.
   real(c_double), parameter :: scf_accuracy = 0.1_c_double
   !> Electronic temperatures in kelvin: GFN2-xTB's own, and one that helps a failed SCF to converge.
   real(c_double), parameter :: default_temperature = 300, smearing_temperature = 3000

   type, extends(oard_potential), public :: libxtb_potential
      integer(c_int), allocatable :: numbers(:)
      integer :: charge = 0, multiplicity = 1
      type(c_ptr), private :: environment = c_null_ptr, molecule = c_null_ptr
      type(c_ptr), private :: calculator = c_null_ptr, results = c_null_ptr
   contains
      procedure :: evaluate
      procedure :: reset_guess => free_calculation
   end type

contains

   !> The SCF starts from the last wavefunction or, if that fails, from one converged with Fermi smearing.
   subroutine evaluate(self, coordinates, energy, gradient, status)
      class(libxtb_potential), intent(inout) :: self
      real(c_double), intent(in) :: coordinates(:, :)
      real(c_double), intent(out) :: energy, gradient(:, :)
      integer, intent(inout) :: status
      logical :: is_converged

      energy = 0
      gradient = 0
      call run_scf(default_temperature)
      if (.not. is_converged) then
         call run_scf(smearing_temperature)
         if (is_converged) call run_scf(default_temperature)
      end if
      if (.not. is_converged) status = oard_callback_failed
   contains
      subroutine run_scf(temperature)
         real(c_double), intent(in) :: temperature

         if (.not. c_associated(self%environment)) call create_calculation(self, coordinates)
         call set_temperature(self%environment, self%calculator, temperature)
         call update_molecule(self%environment, self%molecule, coordinates/angstrom_per_bohr, c_null_ptr)
         if (check_environment(self%environment) == 0) then
            call single_point(self%environment, self%molecule, self%calculator, self%results)
            call get_energy(self%environment, self%results, energy)
            call get_gradient(self%environment, self%results, gradient)
         end if
         is_converged = check_environment(self%environment) == 0 .and. all(ieee_is_finite(gradient))
         if (is_converged) gradient = gradient/angstrom_per_bohr
         if (.not. is_converged) call free_calculation(self)
      end subroutine
   end subroutine

   subroutine create_calculation(self, coordinates)
      class(libxtb_potential), intent(inout) :: self
      real(c_double), intent(in) :: coordinates(:, :)

      self%environment = new_environment()
      call set_verbosity(self%environment, 0)
      self%molecule = new_molecule(self%environment, size(self%numbers), self%numbers, coordinates/angstrom_per_bohr, &
                                   real(self%charge, c_double), self%multiplicity - 1, c_null_ptr, c_null_ptr)
      self%calculator = new_calculator()
      self%results = new_results()
      call load_gfn2(self%environment, self%molecule, self%calculator, c_null_ptr)
      call set_accuracy(self%environment, self%calculator, scf_accuracy)
   end subroutine

   !> Frees xtb's objects, so that the next SCF starts from a fresh guess.
   subroutine free_calculation(self)
      class(libxtb_potential), intent(inout) :: self

      if (.not. c_associated(self%environment)) return
      call delete_results(self%results)
      call delete_calculator(self%calculator)
      call delete_molecule(self%molecule)
      call delete_environment(self%environment)
      self%environment = c_null_ptr
   end subroutine
end module
