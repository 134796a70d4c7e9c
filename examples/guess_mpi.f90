!> Usage: mpirun guess_mpi REACTANT PRODUCT [REACTANT PRODUCT]...
!> Each rank loads its own model and takes every n-th reaction. Rank 0 prints the guesses in
!> order as XYZ, with atomic numbers for elements. An invalid reaction is reported and skipped.
program guess_mpi
   use, intrinsic :: iso_fortran_env, only: error_unit
   use mpi_f08
   use oard
   implicit none

   type :: frame_text
      character(:), allocatable :: lines
   end type

   type(oard_model) :: model
   type(oard_error), allocatable :: error
   type(frame_text), allocatable :: frames(:)
   integer :: rank, rank_count, k
   logical :: has_failed = .false.

   if (command_argument_count() == 0 .or. mod(command_argument_count(), 2) /= 0) then
      error stop "usage: guess_mpi REACTANT PRODUCT [REACTANT PRODUCT]..."
   end if
   call mpi_init()
   call mpi_comm_rank(mpi_comm_world, rank)
   call mpi_comm_size(mpi_comm_world, rank_count)

   call oard_load(model, error)
   if (allocated(error)) then
      write (error_unit, "(2a)") "error: ", error%message
      call mpi_abort(mpi_comm_world, 1)
   end if
   allocate (frames(command_argument_count()/2))
   do k = rank + 1, size(frames), rank_count
      call format_guess(k, frames(k)%lines)
   end do
   call oard_free(model)

   do k = 1, size(frames)
      call send_to_root(mod(k - 1, rank_count), frames(k)%lines)
      if (rank == 0) write (*, "(a)", advance="no") frames(k)%lines
   end do
   call mpi_allreduce(mpi_in_place, has_failed, 1, mpi_logical, mpi_lor, mpi_comm_world)
   call mpi_finalize()
   if (has_failed .and. rank == 0) stop 1

contains

   !> `frame` is empty for an invalid reaction.
   subroutine format_guess(reaction_index, frame)
      integer, intent(in) :: reaction_index
      character(:), allocatable, intent(out) :: frame
      type(oard_reaction) :: reaction
      type(oard_guess), allocatable :: guesses(:)
      character(4096) :: reactant_path, product_path
      character(120) :: line
      integer :: charge, multiplicity, atom

      call get_command_argument(2*reaction_index - 1, reactant_path)
      call get_command_argument(2*reaction_index, product_path)
      reaction%unit = oard_angstrom
      call oard_read_structure(reactant_path, reaction%unit, reaction%reactant, error)
      if (.not. allocated(error)) call oard_read_structure(product_path, reaction%unit, reaction%product, error)
      if (.not. allocated(error)) call oard_resolve_state(reaction, charge, multiplicity, error)
      if (.not. allocated(error)) call oard_generate_ts(model, reaction, guesses, error)
      frame = ""
      if (allocated(error)) then
         write (error_unit, "(a, i0, 2a)") "error: reaction ", reaction_index, ": ", error%message
         has_failed = .true.
         return
      end if

      associate (best => guesses(1), numbers => reaction%reactant%numbers, newline => new_line("a"))
         write (line, "(i0, 2a, f8.6, 4(a, i0))") size(numbers), newline, "confidence=", best%confidence, &
            " charge=", charge, " multiplicity=", multiplicity, " id=", reaction_index, " rank=", rank
         frame = trim(line)//newline
         do atom = 1, size(numbers)
            write (line, "(i3, 3f14.6)") numbers(atom), best%coordinates(:, atom)
            frame = frame//trim(line)//newline
         end do
      end associate
   end subroutine

   subroutine send_to_root(source_rank, frame)
      integer, intent(in) :: source_rank
      character(:), allocatable, intent(inout) :: frame
      type(mpi_status) :: status
      integer :: length

      if (source_rank == 0) return
      if (rank == source_rank) call mpi_send(frame, len(frame), mpi_character, 0, 0, mpi_comm_world)
      if (rank /= 0) return
      call mpi_probe(source_rank, 0, mpi_comm_world, status)
      call mpi_get_count(status, mpi_character, length)
      allocate (character(length) :: frame)
      call mpi_recv(frame, length, mpi_character, source_rank, 0, mpi_comm_world, status)
   end subroutine
end program
