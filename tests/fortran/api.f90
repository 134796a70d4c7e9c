!> Usage: fortran_api REACTANT.xyz PRODUCT.xyz SADDLE.xyz
!> Valid and invalid calls of the Fortran module for guesses.
program api
   use, intrinsic :: iso_fortran_env, only: real64
   use harness
   use oard
   implicit none

   type(oard_model) :: model
   type(oard_reaction) :: reaction
   type(oard_structure) :: saddle
   type(oard_guess), allocatable :: guesses(:)

   reaction%unit = oard_bohr
   call read_structure_argument(1, reaction%reactant)
   call read_structure_argument(2, reaction%product)
   call read_structure_argument(3, saddle)
   call expect(index(oard_version(), ".") > 0, "a version")

   call oard_generate_ts(model, reaction, guesses, error)
   call expect_error(oard_invalid_argument, "model")
   call oard_load(model, error, path="absent   ")
   call expect_error(oard_file_error, "absent: ")
   call oard_load(model, error, device="cuda:99")
   call expect_error(oard_device_error, "CUDA")
   call oard_load(model, error, backend=oard_backend_torch)
   call expect(allocated(error) .neqv. oard_has_torch(), "LibTorch only if the build has it")
   call oard_load(model, error)
   call expect_success()

   call test_indices_start_at_one()
   call test_mode_endpoints_and_path_are_optional()
   call test_confidence_scores_any_geometry()
   call test_batch_continues_after_invalid_reaction()
   call test_stated_state_is_resolved()
   call test_invalid_argument_is_named()
   call oard_free(model)
   call oard_free(model)

contains

   subroutine test_indices_start_at_one()
      call oard_generate_ts(model, reaction, guesses, error, oard_options(guesses=2))
      call expect_success()
      call expect(size(guesses) == 2, "two guesses")
      associate (best => guesses(1))
         call expect(all(best%broken(:, 1) == [3, 4]) .and. best%formed(1, 1) == 1, "a six-membered ring")
         call expect(abs(get_bond_length(best%coordinates) - get_bond_length(saddle%coordinates)) < 0.4, &
                     "the breaking bond in Bohr")
         call expect(all(reaction%product%numbers(best%mapping) == reaction%reactant%numbers), "a mapping from 1")
         call expect(.not. best%mapping_given, "a found mapping")
         call expect(best%has_note(oard_note_rival_mechanism), "a note on an alternative mechanism")
         call expect(.not. best%has_note(oard_note_low_confidence), "no note on low confidence")
         call expect(best%barrier > 40 .and. best%barrier_uncertainty < 8, "a barrier")
         call expect(index(best%notes, "another mechanism") > 0, "the note's text")
      end associate

      call oard_generate_ts(model, reaction, guesses, error, oard_options(forming=reshape([3, 9], [2, 1])))
      call expect_success()
      call expect(all(guesses(1)%formed(:, 1) == [3, 9]), "the constrained bond")
   end subroutine

   subroutine test_mode_endpoints_and_path_are_optional()
      call oard_generate_ts(model, reaction, guesses, error)
      call expect_success()
      call expect(.not. (allocated(guesses(1)%mode) .or. allocated(guesses(1)%path)), &
                  "no mode or path unless requested")

      call oard_generate_ts(model, reaction, guesses, error, oard_options(guesses=2, handover=.true., images=7))
      call expect_success()
      associate (best => guesses(1), last => guesses(2))
         call expect(abs(norm2(best%mode) - 1) < 1e-9, "a mode of unit length")
         call expect(get_bond_length(best%coordinates + best%mode/10) > get_bond_length(best%coordinates), &
                     "a mode that breaks the bond")
         call expect(abs(get_bond_length(best%reactant) - get_bond_length(reaction%reactant%coordinates)) < 0.01, &
                     "the reactant in Bohr")
         call expect(get_bond_length(best%product) > get_bond_length(best%coordinates), &
                     "the bond broken in the product")
         call expect(all(shape(last%path) == [3, 11, 7]), "a path of (3, atoms, images)")
         call expect(norm2(last%path(:, :, 1) - last%reactant) < 1e-9, "a path from the reactant")
         call expect(norm2(last%path(:, :, last%ts_image) - last%coordinates) < 1e-9, "through its own guess")
         call expect(norm2(last%path(:, :, 7) - last%product) < 1e-9, "to the product")
      end associate

      call oard_generate_ts(model, reaction, guesses, error, oard_options(images=2))
      call expect_error(oard_invalid_input, "images")
      call expect(.not. allocated(guesses), "no guesses without their paths")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(images=-1))
      call expect_error(oard_invalid_argument, "options%images")
   end subroutine

   subroutine test_confidence_scores_any_geometry()
      real(real64) :: confidence, padded(4, size(saddle%numbers))

      padded(:3, :) = saddle%coordinates
      call oard_confidence(model, reaction, padded(:3, :), confidence, error)
      call expect_success()
      call expect(confidence > 0.7, "confidence in the saddle point")
      call oard_confidence(model, reaction, reaction%reactant%coordinates, confidence, error)
      call expect_success()
      call expect(confidence < 0.1, "none in the reactant")
      call oard_confidence(model, reaction, transpose(saddle%coordinates), confidence, error)
      call expect_error(oard_invalid_argument, "ts must have coordinates of shape (3, atoms)")
   end subroutine

   subroutine test_batch_continues_after_invalid_reaction()
      type(oard_reaction) :: reactions(3)
      type(oard_result), allocatable :: results(:)

      reactions(1) = reaction
      reactions(1)%product%numbers(1) = 9
      reactions(3) = reaction
      call oard_generate_batch(model, reactions, results, error, oard_options(threads=2, images=3))
      call expect_success()
      call expect(results(3)%guesses(1)%confidence > 0.7, "the valid reaction's guess")
      call expect(results(3)%guesses(1)%ts_image == 2, "its path")
      call move_alloc(results(1)%error, error)
      call expect_error(oard_invalid_input, "different atoms")
      call move_alloc(results(2)%error, error)
      call expect_error(oard_invalid_argument, "reactant has no numbers")
   end subroutine

   subroutine test_stated_state_is_resolved()
      character(*), parameter :: newline = new_line("a")
      type(oard_reaction) :: stated
      type(oard_structure) :: structure
      real(real64), allocatable :: masses(:)
      integer :: charge, multiplicity

      stated = reaction
      stated%product%charge = 1
      call oard_resolve_state(stated, charge, multiplicity, error)
      call expect(charge == 1 .and. multiplicity == 2, "the product's charge")
      stated%has_charge = .true.
      call oard_resolve_state(stated, charge, multiplicity, error)
      call expect(charge == 0 .and. multiplicity == 1, "a stated 0 as an override")
      stated%reactant%mass_numbers = [2]
      call oard_resolve_state(stated, charge, multiplicity, error)
      call expect_error(oard_invalid_argument, "mass_numbers")

      call oard_parse_structure("hd.xyz", "2"//newline//"charge=0"//newline//"H 0 0 0"//newline//"D 0.74 0 0"//newline, &
                                oard_bohr, structure, error, multiplicity=3)
      call expect_success()
      call expect(structure%has_charge .and. all(structure%mass_numbers == [0, 2]), "a stated 0 and deuterium")
      call oard_resolve_state(structure, oard_bohr, charge, multiplicity, error)
      call expect(charge == 0 .and. multiplicity == 3, "the overriding multiplicity")
      call oard_get_masses(structure, oard_bohr, masses, error)
      call expect(abs(masses(2) - 2.0141) < 1e-4, "the mass of deuterium")
   end subroutine

   subroutine test_invalid_argument_is_named()
      call oard_generate_ts(model, oard_reaction(reaction%reactant, reaction%product), guesses, error)
      call expect_error(oard_invalid_argument, "unit")
      call expect(.not. allocated(guesses), "no guesses after a failure")
      call oard_generate_ts(model, oard_reaction(reaction%reactant, reaction%product, oard_angstrom), guesses, error)
      call expect_error(oard_invalid_input, "Bohr")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(breaking=reshape([0, 1], [2, 1])))
      call expect_error(oard_invalid_argument, "options%breaking")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(samples=-1))
      call expect_error(oard_invalid_argument, "options.samples")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(steps=-1))
      call expect_error(oard_invalid_argument, "options.steps")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(resamplings=-1))
      call expect_error(oard_invalid_argument, "options.resamplings")
      call oard_generate_ts(model, reaction, guesses, error, oard_options(jump=-1))
      call expect_error(oard_invalid_argument, "options.jump")
   end subroutine

   real(real64) function get_bond_length(coordinates)
      real(real64), intent(in) :: coordinates(:, :)

      get_bond_length = norm2(coordinates(:, 3) - coordinates(:, 4))
   end function
end program
