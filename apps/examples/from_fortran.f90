! Solves -u'' = 2 on (0, 1) with u = 0 at both ends, whose solution is t (1 - t). Each rank has 100 of the points.
!
!     mpifort $(pkg-config --variable=fortran_module krylith) from_fortran.f90 $(pkg-config --libs krylith)
!     mpirun -n 2 ./a.out
program from_fortran
    use, intrinsic :: iso_fortran_env, only: error_unit, real64
    use krylith
    use mpi
    implicit none
    integer, parameter :: rows = 100
    integer :: offsets(rows + 1), columns(3*rows), rank, ranks, n, first, i, j, entries, status
    real(real64) :: values(3*rows), b(rows), x(rows), t(rows), h, iterations
    type(krylith_solver) :: solver

    call MPI_Init(status)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, status)
    n = rows*ranks
    first = rows*rank
    h = 1.0_real64/(n + 1)

    entries = 0
    offsets(1) = 1
    do i = 1, rows
        do j = max(1, first + i - 1), min(n, first + i + 1)
            entries = entries + 1
            columns(entries) = j
            values(entries) = merge(2, -1, j == first + i)
        end do
        offsets(i + 1) = entries + 1
        t(i) = (first + i)*h
    end do
    b = 2*h**2
    x = 0

    call solver%create(MPI_COMM_WORLD, "--method cg --rtol 1d-10", status)
    if (status == krylith_ok) call solver%setup(offsets, columns(:entries), values(:entries), status)
    if (status == krylith_ok) call solver%solve(b, x, status)
    if (status == krylith_ok) call solver%report("iterations", iterations, status)
    if (status /= krylith_ok) then
        write (error_unit, "(a)") krylith_last_error()
        call MPI_Abort(MPI_COMM_WORLD, 1, status)
    end if
    call solver%destroy()

    print "(a, i0, a, f5.3, a, f8.6)", "after ", nint(iterations), " iterations, u(", t(rows), ") = ", x(rows)
    call MPI_Finalize(status)
    if (maxval(abs(x - t*(1 - t))) > 1d-8) error stop "the solution is wrong"
end program
