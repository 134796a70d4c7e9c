!> Usage: fortran_diffusion ACETALDEHYDE.xyz VINYL-ALCOHOL.xyz
!> The diffusion model and exploration from Fortran, or their error in a build without LibTorch.
program diffusion
   use, intrinsic :: iso_fortran_env, only: real64
   use harness
   use oard
   implicit none

   type(oard_model) :: model
   type(oard_reaction) :: reaction
   type(oard_guess), allocatable :: guesses(:)

   reaction%unit = oard_bohr
   call read_structure_argument(1, reaction%reactant)
   call read_structure_argument(2, reaction%product)
   call test_pair_model_cannot_explore()

   call oard_load(model, error, built_in="diffusion  ")
   if (oard_has_torch()) then
      call expect_success()
      call test_guess_scores_above_reactant()
      call check_exploration(reaction%reactant)
      call expect(abs(get_length(guesses(1)%reactant, [1, 2]) - get_length(reaction%reactant%coordinates, [1, 2])) < 1e-4, &
                  "the reactant as given, in Bohr")
      call check_exploration(create_formula(reaction%reactant%numbers))
   else
      call expect_error(oard_device_error, "--features torch")
   end if
   call oard_free(model)

contains

   subroutine test_pair_model_cannot_explore()
      type(oard_structure) :: unset

      call oard_load(model, error, built_in="oracle")
      call expect_error(oard_invalid_argument, "built_in")
      call oard_load(model, error, built_in="pair")
      call expect_success()
      call oard_explore(model, create_formula(reaction%reactant%numbers), oard_bohr, guesses, error)
      call expect_error(oard_invalid_input, "diffusion model")
      call oard_explore(model, create_formula([integer ::]), oard_bohr, guesses, error)
      call expect_error(oard_invalid_input, "no atoms")
      call oard_explore(model, unset, oard_bohr, guesses, error)
      call expect_error(oard_invalid_argument, "start has no numbers")
      call oard_explore(model, reaction%reactant, 0, guesses, error)
      call expect_error(oard_invalid_argument, "unit")
   end subroutine

   subroutine test_guess_scores_above_reactant()
      real(real64) :: reactant_confidence

      call oard_generate_ts(model, reaction, guesses, error, oard_options(samples=8, steps=20, resamplings=2, jump=5))
      call expect_success()
      call oard_confidence(model, reaction, reaction%reactant%coordinates, reactant_confidence, error)
      call expect_success()
      call expect(guesses(1)%confidence > reactant_confidence, "more confidence in the guess than in the reactant")
   end subroutine

   subroutine check_exploration(start)
      type(oard_structure), intent(in) :: start
      integer :: k

      call oard_explore(model, start, oard_bohr, guesses, error, oard_options(samples=64, steps=20, resamplings=1))
      call expect_success()
      associate (best => guesses(1))
         call expect(size(best%broken) + size(best%formed) > 0, "a bond that changes")
         do k = 1, size(best%broken, 2)
            call expect(get_length(best%reactant, best%broken(:, k)) < get_length(best%product, best%broken(:, k)), "a broken bond")
         end do
         do k = 1, size(best%formed, 2)
            call expect(get_length(best%reactant, best%formed(:, k)) > get_length(best%product, best%formed(:, k)), "a formed bond")
         end do
      end associate
   end subroutine

   type(oard_structure) function create_formula(numbers)
      integer, intent(in) :: numbers(:)

      allocate (create_formula%numbers, source=numbers)
   end function

   real(real64) function get_length(coordinates, bond)
      real(real64), intent(in) :: coordinates(:, :)
      integer, intent(in) :: bond(2)

      get_length = norm2(coordinates(:, bond(1)) - coordinates(:, bond(2)))
   end function
end program
