!> Helpers for the Fortran tests, which print only on failure.
module harness
   use oard
   implicit none

   !> The error of the last call.
   type(oard_error), allocatable :: error

contains

   !> Reads the file that a command-line argument names, in Bohr.
   subroutine read_structure_argument(argument_index, structure)
      integer, intent(in) :: argument_index
      type(oard_structure), intent(out) :: structure
      character(4096) :: path

      call get_command_argument(argument_index, path)
      call oard_read_structure(path, oard_bohr, structure, error)
      call expect_success()
   end subroutine

   subroutine expect(condition, description)
      logical, intent(in) :: condition
      character(*), intent(in) :: description

      if (condition) return
      print "(2a)", "expected ", description
      error stop
   end subroutine

   subroutine expect_success()
      if (allocated(error)) call expect(.false., "success, not: "//error%message)
   end subroutine

   subroutine expect_error(status, message)
      integer, intent(in) :: status
      character(*), intent(in) :: message

      call expect(allocated(error), "a failure about "//message)
      call expect(error%status == status .and. index(error%message, message) > 0, message//", not: "//error%message)
   end subroutine
end module
