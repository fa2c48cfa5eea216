! A plain LAPACK program, which finds all eigenpairs of the second-difference matrix of order 1000.
program lapack_demo
    use, intrinsic :: iso_fortran_env, only: real64
    implicit none
    integer, parameter :: n = 1000
    real(real64), allocatable :: a(:, :), work(:)
    real(real64) :: w(n)
    integer :: iwork(3 + 5*n), i, info
    external :: dsyevd

    allocate (a(n, n), work(1 + 6*n + 2*n**2), source=0.0_real64)
    do i = 1, n
        a(i, i) = 2
        if (i < n) a(i + 1, i) = -1
    end do
    call dsyevd('V', 'L', n, a, n, w, work, size(work), iwork, size(iwork), info)
    if (info /= 0) error stop 'dsyevd has failed'
    print '(a, es11.4)', 'lowest eigenvalue:', w(1)
end program lapack_demo
