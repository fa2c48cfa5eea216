! An ordinary ScaLAPACK program, with no reference to the drop-in. It finds all eigenpairs of a random symmetric matrix
! with pdsyevd, and prints the time and the errors. The argument is the matrix order.
program scalapack_demo
    use, intrinsic :: iso_fortran_env, only: int64, real64
    implicit none
    integer, parameter :: nb = 64
    integer, external :: numroc, indxl2g
    real(real64), external :: pdlange
    external :: blacs_pinfo, blacs_get, blacs_gridinit, blacs_gridinfo, blacs_barrier, blacs_gridexit, blacs_exit
    external :: descinit, pdsyevd, pdgemm, pdlaset

    integer :: n, rank, ranks, context, p, q, row, col, rows, cols, desc(9), info, j
    integer, allocatable :: iwork(:)
    integer(int64) :: start, finish, rate
    real(real64), allocatable :: a(:, :), z(:, :), r(:, :), w(:), work(:)
    real(real64) :: residual, orthogonality
    character(20) :: argument

    n = 1000
    call get_command_argument(1, argument)
    if (len_trim(argument) > 0) read (argument, *) n

    call blacs_pinfo(rank, ranks)
    p = int(sqrt(real(ranks)))
    do while (mod(ranks, p) /= 0)
        p = p - 1
    end do
    call blacs_get(-1, 0, context)
    call blacs_gridinit(context, 'R', p, ranks/p)
    call blacs_gridinfo(context, p, q, row, col)
    rows = numroc(n, nb, row, 0, p)
    cols = numroc(n, nb, col, 0, q)
    call descinit(desc, n, n, nb, nb, 0, 0, context, max(1, rows), info)
    allocate (a(desc(9), cols), z(desc(9), cols), r(desc(9), cols), w(n), work(1), iwork(1))

    ! Ask for the workspace. ScaLAPACK's answer can be too small, so add a margin.
    call pdsyevd('V', 'L', n, a, 1, 1, desc, w, z, 1, 1, desc, work, -1, iwork, 1, info)
    work = spread(0.0_real64, 1, int(work(1)) + 8*nb*(n + nb))
    iwork = spread(0, 1, iwork(1))

    call fill(a)
    call blacs_barrier(context, 'All')
    call system_clock(start, rate)
    call pdsyevd('V', 'L', n, a, 1, 1, desc, w, z, 1, 1, desc, work, size(work), iwork, size(iwork), info)
    call blacs_barrier(context, 'All')
    call system_clock(finish)
    if (info /= 0) error stop 'pdsyevd failed'

    ! The errors A Z - Z W and Z'Z - I, in units of n epsilon.
    call fill(a)
    do j = 1, cols
        r(:, j) = z(:, j)*w(indxl2g(j, nb, col, 0, q))
    end do
    call pdgemm('N', 'N', n, n, n, 1.0_real64, a, 1, 1, desc, z, 1, 1, desc, -1.0_real64, r, 1, 1, desc)
    residual = one_norm(r)/one_norm(a)/(n*epsilon(residual))
    call pdlaset('A', n, n, 0.0_real64, 1.0_real64, r, 1, 1, desc)
    call pdgemm('T', 'N', n, n, n, 1.0_real64, z, 1, 1, desc, z, 1, 1, desc, -1.0_real64, r, 1, 1, desc)
    orthogonality = one_norm(r)/(n*epsilon(residual))

    if (rank == 0) print '(3(a, i0), a, f8.3, 2(a, f6.3), a)', '  n = ', n, ' on a ', p, 'x', q, ' grid:', &
        real(finish - start, real64)/real(rate, real64), ' s, residual', residual, ', orthogonality', orthogonality, &
        ' (in n epsilon)'
    if (.not. (residual < 10 .and. orthogonality < 10)) error stop 'the eigenpairs are wrong'
    call blacs_gridexit(context)
    call blacs_exit(0)

contains

    ! Fills this rank's part of a symmetric matrix that looks random.
    subroutine fill(local)
        real(real64), intent(out) :: local(:, :)
        real(real64) :: x, y
        integer :: i, k
        do k = 1, cols
            y = indxl2g(k, nb, col, 0, q)
            do i = 1, rows
                x = indxl2g(i, nb, row, 0, p)
                local(i, k) = modulo(1.0e4_real64*sin(x*y + 0.5_real64*(x + y)), 2.0_real64) - 1
            end do
        end do
    end subroutine fill

    real(real64) function one_norm(local)
        real(real64), intent(in) :: local(:, :)
        one_norm = pdlange('1', n, n, local, 1, 1, desc, work)
    end function one_norm

end program scalapack_demo
