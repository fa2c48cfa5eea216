! A program that calls ELPA from Fortran, on one process row. A is the second-difference matrix, and B is 4 I.
program elpa_caller
    use, intrinsic :: iso_fortran_env, only: real32, real64
    use elpa, only: elpa_t, elpa_init, elpa_uninit, elpa_allocate, elpa_deallocate, elpa_strerr
    use elpa_constants, only: elpa_ok, elpa_solver_2stage
    use mpi, only: mpi_comm_world, mpi_init, mpi_comm_rank, mpi_comm_size, mpi_finalize
    implicit none
    integer, parameter :: n = 24, nb = 4
    class(elpa_t), pointer :: solver
    real(real64), allocatable :: a(:, :), b(:, :), z(:, :)
    complex(real32), allocatable :: single(:, :)
    real(real64) :: values(n), exact(n), beside(n)
    real(real32) :: single_values(n)
    integer :: rank, ranks, error, context, k, pass
    external :: blacs_get, blacs_gridinit

    call mpi_init(error)
    call mpi_comm_rank(mpi_comm_world, rank, error)
    call mpi_comm_size(mpi_comm_world, ranks, error)
    if (elpa_init(20200417) /= elpa_ok) error stop 'the version'
    solver => elpa_allocate(error)
    call solver%set('na', n, error)
    call solver%set('nev', n, error)
    call solver%set('nblk', nb, error)
    call solver%set('local_nrows', n, error)
    call solver%set('local_ncols', n/ranks, error)
    call solver%set('mpi_comm_parent', mpi_comm_world, error)
    call solver%set('process_row', 0, error)
    call solver%set('process_col', rank, error)
    ! ELPA's own generalized routines need a BLACS grid.
    call blacs_get(-1, 0, context)
    call blacs_gridinit(context, 'R', 1, ranks)
    call solver%set('blacs_context', context, error)
    if (solver%setup() /= elpa_ok) error stop 'the setup'
    exact = [(2 - 2*cos(k*acos(-1.0_real64)/(n + 1)), k=1, n)]
    z = tridiagonal(0, 0)

    ! The error argument is optional.
    a = tridiagonal(2, -1)
    call solver%eigenvectors(a, values, z)
    call check(1.0_real64)

    single = cmplx(tridiagonal(2, -1), kind=real32)
    error = 1
    call solver%eigenvalues(single, single_values, error)
    if (.not. (error == elpa_ok .and. all(abs(single_values - exact) < 1.0e-5))) error stop 'the values alone'

    b = tridiagonal(4, 0)
    do pass = 1, 2
        a = tridiagonal(2, -1)
        call solver%generalized_eigenvectors(a, b, values, z, pass == 2, error)
        call check(4.0_real64)
    end do

    ! B is 4 I, so the inverse of its factor is I/2.
    b = tridiagonal(4, 0)
    call solver%cholesky(b, error)
    call solver%invert_triangular(b)
    a = tridiagonal(2, -1)
    call solver%hermitian_multiply('U', 'F', n, b, a, n, n/ranks, z, n, n/ranks, error)
    if (.not. (error == elpa_ok .and. all(abs(2*z - tridiagonal(2, -1)) < 1.0e-15_real64))) error stop 'the product'

    values = 2
    beside = -1
    z = 0
    call solver%solve_tridiagonal(values, beside, z, error)
    call check(1.0_real64)

    if (solver%can_set('solver', elpa_solver_2stage) /= elpa_ok .or. solver%can_set('solver', 9) == elpa_ok) error stop 'can_set'
    call solver%get('nblk', k, error)
    if (k /= nb .or. solver%na /= n .or. solver%is_set('na') /= 1 .or. elpa_strerr(error) /= 'ELPA_OK') error stop 'get'
    call elpa_deallocate(solver, error)
    call elpa_uninit()
    if (rank == 0) print '(a)', 'all is right'
    call mpi_finalize(error)

contains

    integer function global(j)
        integer, intent(in) :: j
        global = ((j - 1)/nb*ranks + rank)*nb + mod(j - 1, nb) + 1
    end function global

    function tridiagonal(on, off) result(local)
        integer, intent(in) :: on, off
        real(real64), allocatable :: local(:, :)
        integer :: i, j
        local = reshape([((merge(on, merge(off, 0, abs(i - global(j)) == 1), i == global(j)), i=1, n), j=1, n/ranks)], [n, n/ranks])
    end function tridiagonal

    ! Checks the eigenpairs. The eigenvectors are sines, up to sign.
    subroutine check(metric)
        real(real64), intent(in) :: metric
        real(real64) :: sines(n)
        integer :: i, j
        if (.not. all(abs(metric*values - exact) < 1.0e-13_real64)) error stop 'the values'
        do j = 1, n/ranks
            sines = [(sin(i*global(j)*acos(-1.0_real64)/(n + 1)), i=1, n)]*sqrt(2/(metric*(n + 1)))
            if (.not. all(abs(sign(1.0_real64, z(1, j))*z(:, j) - sines) < 1.0e-12_real64)) error stop 'the vectors'
        end do
    end subroutine check

end program elpa_caller
