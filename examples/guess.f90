!> Usage: guess_fortran REACTANT PRODUCT [DEVICE]
!> Prints a transition-state guess as XYZ, with atomic numbers for elements.
program guess
   use, intrinsic :: iso_fortran_env, only: error_unit
   use oard
   implicit none

   type(oard_model) :: model
   type(oard_reaction) :: reaction
   type(oard_guess), allocatable :: guesses(:)
   type(oard_error), allocatable :: error
   character(4096) :: reactant_path, product_path, device
   integer :: charge, multiplicity, atom

   if (command_argument_count() < 2) error stop "usage: guess_fortran REACTANT PRODUCT [DEVICE]"
   call get_command_argument(1, reactant_path)
   call get_command_argument(2, product_path)
   device = "cpu"
   if (command_argument_count() > 2) call get_command_argument(3, device)

   ! A host code would fill numbers(:) and coordinates(3, :) from its own arrays, often in oard_bohr.
   reaction%unit = oard_angstrom
   call oard_read_structure(reactant_path, reaction%unit, reaction%reactant, error)
   if (.not. allocated(error)) call oard_read_structure(product_path, reaction%unit, reaction%product, error)
   if (.not. allocated(error)) call oard_resolve_state(reaction, charge, multiplicity, error)
   if (.not. allocated(error)) call oard_load(model, error, device=device)
   if (.not. allocated(error)) call oard_generate_ts(model, reaction, guesses, error)
   call oard_free(model)
   if (allocated(error)) then
      write (error_unit, "(2a)") "error: ", error%message
      stop 1
   end if

   associate (best => guesses(1), numbers => reaction%reactant%numbers)
      print "(i0, /, a, f8.6, 2(a, i0))", size(numbers), "confidence=", best%confidence, &
         " charge=", charge, " multiplicity=", multiplicity
      print "(i3, 3f14.6)", (numbers(atom), best%coordinates(:, atom), atom=1, size(numbers))
      if (best%notes /= "") write (error_unit, "(a)") best%notes
   end associate
end program
