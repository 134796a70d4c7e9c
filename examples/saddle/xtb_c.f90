!> The functions of xtb.h that a gradient needs. Coordinates are in Bohr, and the temperature in kelvin.
module xtb_c
   use, intrinsic :: iso_c_binding, only: c_double, c_int, c_ptr
   implicit none

   interface
      type(c_ptr) function new_environment() bind(c, name="xtb_newEnvironment")
         import
      end function

      type(c_ptr) function new_calculator() bind(c, name="xtb_newCalculator")
         import
      end function

      type(c_ptr) function new_results() bind(c, name="xtb_newResults")
         import
      end function

      type(c_ptr) function new_molecule(environment, atom_count, numbers, coordinates, charge, unpaired_count, lattice, periodic) &
         bind(c, name="xtb_newMolecule")
         import
         type(c_ptr), value :: environment, lattice, periodic
         integer(c_int), intent(in) :: atom_count, numbers(*), unpaired_count
         real(c_double), intent(in) :: coordinates(3, *), charge
      end function

      subroutine delete_environment(environment) bind(c, name="xtb_delEnvironment")
         import
         type(c_ptr), intent(inout) :: environment
      end subroutine

      subroutine delete_calculator(calculator) bind(c, name="xtb_delCalculator")
         import
         type(c_ptr), intent(inout) :: calculator
      end subroutine

      subroutine delete_results(results) bind(c, name="xtb_delResults")
         import
         type(c_ptr), intent(inout) :: results
      end subroutine

      subroutine delete_molecule(molecule) bind(c, name="xtb_delMolecule")
         import
         type(c_ptr), intent(inout) :: molecule
      end subroutine

      integer(c_int) function check_environment(environment) bind(c, name="xtb_checkEnvironment")
         import
         type(c_ptr), value :: environment
      end function

      subroutine set_verbosity(environment, verbosity) bind(c, name="xtb_setVerbosity")
         import
         type(c_ptr), value :: environment
         integer(c_int), value :: verbosity
      end subroutine

      subroutine load_gfn2(environment, molecule, calculator, file) bind(c, name="xtb_loadGFN2xTB")
         import
         type(c_ptr), value :: environment, molecule, calculator, file
      end subroutine

      subroutine set_accuracy(environment, calculator, accuracy) bind(c, name="xtb_setAccuracy")
         import
         type(c_ptr), value :: environment, calculator
         real(c_double), value :: accuracy
      end subroutine

      subroutine set_temperature(environment, calculator, temperature) bind(c, name="xtb_setElectronicTemp")
         import
         type(c_ptr), value :: environment, calculator
         real(c_double), value :: temperature
      end subroutine

      subroutine update_molecule(environment, molecule, coordinates, lattice) bind(c, name="xtb_updateMolecule")
         import
         type(c_ptr), value :: environment, molecule, lattice
         real(c_double), intent(in) :: coordinates(3, *)
      end subroutine

      subroutine single_point(environment, molecule, calculator, results) bind(c, name="xtb_singlepoint")
         import
         type(c_ptr), value :: environment, molecule, calculator, results
      end subroutine

      subroutine get_energy(environment, results, energy) bind(c, name="xtb_getEnergy")
         import
         type(c_ptr), value :: environment, results
         real(c_double), intent(inout) :: energy
      end subroutine

      subroutine get_gradient(environment, results, gradient) bind(c, name="xtb_getGradient")
         import
         type(c_ptr), value :: environment, results
         real(c_double), intent(inout) :: gradient(3, *)
      end subroutine
   end interface
end module
