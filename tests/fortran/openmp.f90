!> Usage: fortran_openmp REACTANT.xyz PRODUCT.xyz
!> The library inside an OpenMP region whose threads all trap floating-point errors.
program openmp
   use, intrinsic :: ieee_exceptions, only: ieee_get_halting_mode, ieee_set_halting_mode, ieee_usual
   use omp_lib, only: omp_get_thread_num
   use harness
   use oard
   implicit none

   integer, parameter :: thread_count = 16
   type(oard_model) :: model
   type(oard_reaction) :: reaction
   type(oard_guess), allocatable :: expected(:)
   logical :: passed(thread_count)

   reaction%unit = oard_bohr
   call read_structure_argument(1, reaction%reactant)
   call read_structure_argument(2, reaction%product)
   call oard_load(model, error)
   call expect_success()
   call oard_generate_ts(model, reaction, expected, error, oard_options(images=5))
   call expect_success()

   passed = .false.
   !$omp parallel num_threads(thread_count)
   call run_thread(omp_get_thread_num() + 1)
   !$omp end parallel
   call expect(all(passed), "the same path, its own message and its traps on each of 16 threads")
   call oard_free(model)

contains

   subroutine run_thread(thread)
      integer, intent(in) :: thread
      type(oard_result), allocatable :: results(:)
      type(oard_guess), allocatable :: guesses(:)
      type(oard_error), allocatable :: thread_error
      character(16) :: value
      logical :: is_trapping(size(ieee_usual))

      call ieee_set_halting_mode(ieee_usual, .true.)
      call oard_generate_batch(model, [reaction, reaction], results, thread_error, oard_options(threads=2, images=5))
      if (allocated(thread_error)) return
      call oard_generate_ts(model, reaction, guesses, thread_error, oard_options(steps=-thread))
      call ieee_get_halting_mode(ieee_usual, is_trapping)
      write (value, "(i0, a)") - thread, ","
      passed(thread) = all(is_trapping) .and. index(thread_error%message, trim(value)) > 0 &
                       .and. maxval(abs(results(2)%guesses(1)%path - expected(1)%path)) <= 0
   end subroutine
end program
