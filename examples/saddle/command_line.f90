!> Argument parsing, and the exit on failure.
module command_line
   use, intrinsic :: iso_c_binding, only: c_int
   use, intrinsic :: iso_fortran_env, only: error_unit
   use oard, only: oard_angstrom, oard_error, oard_reaction, oard_read_structure
   implicit none
   private
   public :: read_arguments, exit_on_error, exit_with_message

   character(*), parameter :: usage = "usage: oard-saddle REACTANT PRODUCT [--charge N] [--multiplicity N] [--guesses K]"
   integer, parameter :: default_guess_count = 5

   interface
      !> Fortran's `stop 1` would print an extra line.
      subroutine c_exit(status) bind(c, name="exit")
         import
         integer(c_int), value :: status
      end subroutine
   end interface

contains

   subroutine read_arguments(reaction, guess_count)
      type(oard_reaction), intent(out) :: reaction
      integer, intent(out) :: guess_count
      type(oard_error), allocatable :: error
      character(:), allocatable :: argument, reactant_path, product_path
      ! An unallocated value is an absent optional argument.
      integer, allocatable :: charge, multiplicity
      integer :: argument_index, path_count

      guess_count = default_guess_count
      argument_index = 0
      path_count = 0
      reactant_path = ""
      product_path = ""
      do while (argument_index < command_argument_count())
         call read_next_argument(argument)
         select case (argument)
         case ("--charge")
            charge = read_next_integer()
         case ("--multiplicity")
            multiplicity = read_next_integer()
         case ("--guesses")
            guess_count = read_next_integer()
            if (guess_count < 1) call exit_with_message("--guesses must be at least 1")
         case ("--help", "-h")
            print "(a)", usage, "Prints the GFN2-xTB saddle point that joins two geometry files, as XYZ."
            stop
         case default
            if (index(argument, "--") == 1) call exit_with_message("unknown option "//argument//new_line("a")//usage)
            path_count = path_count + 1
            if (path_count == 1) reactant_path = argument
            if (path_count == 2) product_path = argument
         end select
      end do
      if (path_count /= 2) call exit_with_message("two geometry files are needed"//new_line("a")//usage)

      reaction%unit = oard_angstrom
      call oard_read_structure(reactant_path, reaction%unit, reaction%reactant, error, charge, multiplicity)
      call exit_on_error(error)
      call oard_read_structure(product_path, reaction%unit, reaction%product, error, charge, multiplicity)
      call exit_on_error(error)
   contains
      subroutine read_next_argument(text)
         character(:), allocatable, intent(out) :: text
         integer :: length

         argument_index = argument_index + 1
         call get_command_argument(argument_index, length=length)
         allocate (character(length) :: text)
         if (length > 0) call get_command_argument(argument_index, text)
      end subroutine

      integer function read_next_integer() result(number)
         character(:), allocatable :: text
         integer :: status

         call read_next_argument(text)
         read (text, *, iostat=status) number
         if (status /= 0 .or. verify(text, "+-0123456789") > 0) then
            call exit_with_message(argument//" needs an integer, not '"//text//"'")
         end if
      end function
   end subroutine

   subroutine exit_on_error(error)
      type(oard_error), allocatable, intent(in) :: error

      if (allocated(error)) call exit_with_message(error%message)
   end subroutine

   subroutine exit_with_message(message)
      character(*), intent(in) :: message

      write (error_unit, "(2a)") "error: ", message
      call c_exit(1)
   end subroutine
end module
