! Prints the INFO that each rank gets for some invalid arguments, on a 2 x 1 grid. ScaLAPACK's INFO is the reference.
program bad_arguments
    use, intrinsic :: iso_fortran_env, only: real64
    implicit none
    integer, parameter :: n = 8
    external :: blacs_get, blacs_gridinit, blacs_gridinfo, blacs_exit, pdpotrf, pdgetrf, pdgeqrf, pdgemm
    integer :: context, p, q, row, col, good(9), desc(9), pivots(2*n), info(12), entry
    real(real64) :: a(n, n), c(n, n), tau(n), work(1)

    call blacs_get(-1, 0, context)
    call blacs_gridinit(context, 'R', 2, 1)
    call blacs_gridinfo(context, p, q, row, col)
    good = [1, context, n, n, 2, 2, 0, 0, n]
    a = 0
    call pdpotrf('X', n, a, 1, 1, good, info(1))
    call pdpotrf('L', -1, a, 1, 1, good, info(2))
    call pdpotrf('L', n + 2, a, 1, 1, good, info(3))
    call pdgetrf(n, n, a, 1, -1, good, pivots, info(4))
    call pdgetrf(n - 2, n + 2, a, 1, 1, good, pivots, info(5))
    call pdgeqrf(n, n, a, 1, 1, good, tau, work, 1, info(6))
    do entry = 7, 8
        desc = good
        desc(entry) = 5
        call pdgetrf(n, n, a, 1, 1, desc, pivots, info(entry))
    end do
    desc = good
    desc(1) = 7
    call pdgetrf(n, n, a, 1, 1, desc, pivots, info(9))
    ! LLD is too small on one rank only.
    desc = good
    if (row == 1) desc(9) = 1
    call pdgetrf(n, n, a, 1, 1, desc, pivots, info(10))
    desc = good
    desc(2) = -1
    call pdgetrf(n, n, a, 1, 1, desc, pivots, info(11))
    call pdpotrf('L', n, a, 1, 1, good, info(12))
    ! The ranks may round ALPHA differently.
    call pdgemm('N', 'N', n, n, n, 1 + row*epsilon(a), a, 1, 1, good, a, 1, 1, good, 0.0_real64, c, 1, 1, good)
    print '(a, 12(1x, i0))', 'INFO:', info
    call blacs_exit(0)
end program bad_arguments
