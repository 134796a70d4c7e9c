!> oard-saddle: a host code that links libxtb, and lets oard_find_ts search on it. It prints the first
!> GFN2-xTB saddle that has one imaginary frequency and connects the reactant and the product.
program saddle_search
   use, intrinsic :: iso_fortran_env, only: error_unit, real64
   use command_line, only: exit_on_error, exit_with_message, read_arguments
   use oard
   use xtb_potential, only: libxtb_potential
   implicit none

   character(2), parameter :: symbols(86) = [character(2) :: &
      "H", "He", "Li", "Be", "B", "C", "N", "O", "F", "Ne", "Na", "Mg", "Al", "Si", "P", "S", "Cl", "Ar", &
      "K", "Ca", "Sc", "Ti", "V", "Cr", "Mn", "Fe", "Co", "Ni", "Cu", "Zn", "Ga", "Ge", "As", "Se", "Br", "Kr", &
      "Rb", "Sr", "Y", "Zr", "Nb", "Mo", "Tc", "Ru", "Rh", "Pd", "Ag", "Cd", "In", "Sn", "Sb", "Te", "I", "Xe", &
      "Cs", "Ba", "La", "Ce", "Pr", "Nd", "Pm", "Sm", "Eu", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Yb", "Lu", "Hf", &
      "Ta", "W", "Re", "Os", "Ir", "Pt", "Au", "Hg", "Tl", "Pb", "Bi", "Po", "At", "Rn"]
   type(oard_reaction) :: reaction
   type(oard_search_options) :: search_options
   type(oard_model) :: model
   type(oard_search_result) :: search
   type(oard_error), allocatable :: error
   type(libxtb_potential) :: xtb

   call read_arguments(reaction, search_options%max_candidates)
   search_options%stop_at_first = .true.
   search_options%max_conformers = 0

   xtb%numbers = reaction%reactant%numbers
   call oard_resolve_state(reaction, xtb%charge, xtb%multiplicity, error)
   if (.not. allocated(error)) call oard_load(model, error)
   if (.not. allocated(error)) call oard_find_ts(model, reaction, search, error, xtb, search_options=search_options)
   call exit_on_error(error)
   call oard_free(model)

   if (search%notes /= "") write (error_unit, "(2a)") "note: ", search%notes
   write (error_unit, "(a)") search%attempts
   if (size(search%saddles) == 0) then
      call exit_with_message("no guess led to a saddle point between these endpoints"//new_line("a")//search%failure)
   end if
   call print_saddle(search%saddles(1))

contains

   subroutine print_saddle(saddle)
      type(oard_confirmed_saddle), intent(in) :: saddle
      integer :: atom

      print "(i0, /, 2(a, i0), 6a, 3(a, i0))", size(xtb%numbers), &
         "role=ts level=gfn2-xtb charge=", xtb%charge, " multiplicity=", xtb%multiplicity, &
         " energy=", trim(format_real(saddle%energy, "(f20.6)")), &
         " barrier=", trim(format_real(saddle%barrier, "(f20.2)")), &
         " reverse_barrier=", trim(format_real(saddle%reverse_barrier, "(f20.2)")), &
         " imaginary=", nint(saddle%imaginary_wavenumber), " guess=", saddle%guess_index, " gradients=", search%gradient_count
      print "(a2, 3f14.6)", (symbols(xtb%numbers(atom)), saddle%coordinates(:, atom), atom=1, size(xtb%numbers))
   end subroutine

   !> Left-aligned, and with the leading zero that the descriptor f0 omits.
   character(20) function format_real(value, format)
      real(real64), intent(in) :: value
      character(*), intent(in) :: format

      write (format_real, format) value
      format_real = adjustl(format_real)
   end function
end program
