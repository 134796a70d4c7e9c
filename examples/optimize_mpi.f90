!> Usage: mpirun optimize_mpi REACTANT PRODUCT CHECKPOINT [MAX_STEPS]
!> An MPI host code that keeps its own loop. Rank 0 holds the optimizer and broadcasts each geometry, all
!> ranks compute the gradient, and rank 0 prints the saddle as XYZ. The built-in xTB stands in for DFT.
!> The state is saved to CHECKPOINT after each step, and a later run continues from there. A run that
!> ends after MAX_STEPS, as at a job's wall time, exits with status 3.
program optimize_mpi
   use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
   use, intrinsic :: iso_fortran_env, only: error_unit, int8, real64
   use mpi_f08
   use oard
   implicit none

   interface
      integer(c_int) function rename_file(old_path, new_path) bind(c, name="rename")
         import
         character(kind=c_char), intent(in) :: old_path(*), new_path(*)
      end function
   end interface

   type(oard_reaction) :: reaction
   type(oard_structure) :: system
   type(oard_optimizer) :: optimizer
   type(oard_xtb) :: xtb
   type(oard_error), allocatable :: error
   real(real64), allocatable :: gradient(:, :)
   real(real64) :: energy
   character(4096) :: arguments(4) = "1000"
   integer :: rank, rank_count, max_steps, step, status, k
   logical :: has_failed

   if (command_argument_count() < 3) error stop "usage: optimize_mpi REACTANT PRODUCT CHECKPOINT [MAX_STEPS]"
   do k = 1, min(command_argument_count(), size(arguments))
      call get_command_argument(k, arguments(k))
   end do
   read (arguments(4), *) max_steps
   call mpi_init()
   call mpi_comm_rank(mpi_comm_world, rank)
   call mpi_comm_size(mpi_comm_world, rank_count)

   reaction%unit = oard_angstrom
   call oard_read_structure(arguments(1), reaction%unit, reaction%reactant, error)
   if (.not. allocated(error)) call oard_read_structure(arguments(2), reaction%unit, reaction%product, error)
   system = reaction%reactant
   if (.not. allocated(error)) call oard_resolve_state(reaction, system%charge, system%multiplicity, error)
   if (.not. allocated(error)) call oard_create_xtb(system, reaction%unit, xtb, error)
   if (.not. allocated(error) .and. rank == 0) call start_optimizer(arguments(3))
   call abort_on_error()

   allocate (gradient, mold=system%coordinates)
   do step = 0, max_steps
      if (rank == 0) status = optimizer%status
      if (rank == 0) system%coordinates = optimizer%coordinates
      call mpi_bcast(status, 1, mpi_integer, 0, mpi_comm_world)
      if (status /= oard_optimizer_running .or. step == max_steps) exit
      call mpi_bcast(system%coordinates, size(system%coordinates), mpi_double_precision, 0, mpi_comm_world)
      call compute_gradient()
      if (rank /= 0) cycle
      call oard_step_optimizer(optimizer, energy, gradient, error, failed=has_failed)
      if (.not. allocated(error)) call write_checkpoint(arguments(3))
      call abort_on_error()
   end do
   call oard_free(optimizer)
   call oard_free(xtb)
   call mpi_finalize()

   if (rank /= 0) stop
   if (status == oard_optimizer_running) stop 3
   if (status == oard_optimizer_failed) then
      write (error_unit, "(2a)") "error: ", optimizer%message
      stop 1
   end if
   print "(i0, /, a, f0.6, a, i0)", size(system%numbers), "energy=", optimizer%energy, " gradients=", optimizer%gradient_count
   print "(i3, 3f14.6)", (system%numbers(k), optimizer%coordinates(:, k), k=1, size(system%numbers))

contains

   !> Continues from the checkpoint if there is one, and otherwise starts from oard's guess.
   subroutine start_optimizer(checkpoint_path)
      character(*), intent(in) :: checkpoint_path
      type(oard_model) :: model
      type(oard_guess), allocatable :: guesses(:)
      type(oard_optimizer_options) :: options
      integer(int8), allocatable :: state(:)
      integer :: file, byte_count

      inquire (file=checkpoint_path, size=byte_count)
      if (byte_count > 0) then
         allocate (state(byte_count))
         open (newunit=file, file=checkpoint_path, access="stream", action="read")
         read (file) state
         close (file)
         call oard_restore_optimizer(state, reaction%unit, optimizer, error)
         return
      end if
      call oard_load(model, error)
      if (.not. allocated(error)) call oard_generate_ts(model, reaction, guesses, error, oard_options(handover=.true.))
      call oard_free(model)
      if (allocated(error)) return
      associate (best => guesses(1))
         system%coordinates = best%coordinates
         options%mode = best%mode
         options%changing_bonds = reshape([best%broken, best%formed], [2, size(best%broken, 2) + size(best%formed, 2)])
      end associate
      call oard_create_optimizer(system, reaction%unit, optimizer, error, options)
   end subroutine

   !> Each rank contributes the gradient of its own atoms, as a distributed DFT code would.
   subroutine compute_gradient()
      integer :: atom, scf_status

      scf_status = oard_callback_ok
      call xtb%evaluate(system%coordinates, energy, gradient, scf_status)
      has_failed = scf_status /= oard_callback_ok
      do atom = 1, size(gradient, 2)
         if (mod(atom, rank_count) /= rank) gradient(:, atom) = 0
      end do
      call mpi_allreduce(mpi_in_place, gradient, size(gradient), mpi_double_precision, mpi_sum, mpi_comm_world)
      call mpi_allreduce(mpi_in_place, has_failed, 1, mpi_logical, mpi_lor, mpi_comm_world)
   end subroutine

   !> The rename is atomic, so a job that is killed while writing keeps its previous checkpoint.
   subroutine write_checkpoint(path)
      character(*), intent(in) :: path
      integer(int8), allocatable :: state(:)
      integer :: file

      call oard_save_optimizer(optimizer, state, error)
      if (allocated(error)) return
      open (newunit=file, file=trim(path)//".new", access="stream", action="write", status="replace")
      write (file) state
      close (file)
      if (rename_file(trim(path)//".new"//c_null_char, trim(path)//c_null_char) /= 0) call mpi_abort(mpi_comm_world, 1)
   end subroutine

   subroutine abort_on_error()
      if (.not. allocated(error)) return
      write (error_unit, "(2a)") "error: ", error%message
      call mpi_abort(mpi_comm_world, 1)
   end subroutine
end program
