! An ordinary ScaLAPACK program, with no reference to the drop-in. It multiplies matrices, solves systems by Cholesky
! and by LU, and solves a standard and a generalized Hermitian eigenproblem. It fails if a result is wrong. The argument
! is the matrix order. Every rank also holds the whole matrices, and checks each result against a random vector v, in
! O(n^2) operations and without BLAS.
program scalapack_check
    use, intrinsic :: iso_fortran_env, only: real64
    implicit none
    integer, parameter :: nb = 64
    complex(real64), parameter :: zero = (0, 0), one = (1, 0)
    integer, external :: numroc, indxl2g
    external :: blacs_pinfo, blacs_get, blacs_gridinit, blacs_gridinfo, blacs_gridexit, blacs_exit, zgsum2d
    external :: descinit, pzgemm, pzposv, pzgesv, pzheevd, pzhegvx

    integer :: n, rank, ranks, context, desc(9), info
    ! The global indices of this rank's rows and columns.
    integer, allocatable :: rows(:), cols(:)
    ! The whole matrices, and this rank's parts of a call's operands.
    complex(real64), allocatable :: general(:, :), hermitian(:, :), definite(:, :), v(:)
    complex(real64), allocatable :: a(:, :), b(:, :), c(:, :)
    character(20) :: argument

    n = 1000
    call get_command_argument(1, argument)
    if (len_trim(argument) > 0) read (argument, *) n

    call make_grid()
    call make_matrices()
    call multiply()
    call solve_by_cholesky()
    call solve_by_lu()
    call diagonalize()
    call diagonalize_pencil()
    call blacs_gridexit(context)
    call blacs_exit(0)

contains

    subroutine make_grid()
        integer :: p, q, row, col, i
        call blacs_pinfo(rank, ranks)
        p = int(sqrt(real(ranks)))
        do while (mod(ranks, p) /= 0)
            p = p - 1
        end do
        call blacs_get(-1, 0, context)
        call blacs_gridinit(context, 'R', p, ranks/p)
        call blacs_gridinfo(context, p, q, row, col)
        if (n <= nb*(q - 1)) error stop 'the order must be large enough to give each rank a block'
        rows = [(indxl2g(i, nb, row, 0, p), i=1, numroc(n, nb, row, 0, p))]
        cols = [(indxl2g(i, nb, col, 0, q), i=1, numroc(n, nb, col, 0, q))]
        call descinit(desc, n, n, nb, nb, 0, 0, context, size(rows), info)
    end subroutine make_grid

    subroutine make_matrices()
        integer :: i, j
        allocate (general(n, n), c(size(rows), size(cols)))
        do j = 1, n
            general(:, j) = [(noise(i, j), i=1, n)]
        end do
        v = [(noise(i, n + 1), i=1, n)]
        hermitian = general + conjg(transpose(general))
        definite = general*(0, 1) + conjg(transpose(general*(0, 1)))
        ! The matrix so far has a norm of about 2.3 sqrt(n), so this shift makes it positive definite.
        do i = 1, n
            definite(i, i) = definite(i, i) + 5*sqrt(real(n, real64))
        end do
    end subroutine make_matrices

    ! A number that looks random, and is the same on every rank.
    complex(real64) function noise(i, j)
        integer, intent(in) :: i, j
        real(real64) :: angle, parts(2)
        angle = (i + 0.3_real64)*(j + 0.7_real64)
        parts = modulo(1.0e4_real64*[cos(angle), sin(angle)], 2.0_real64) - 1
        noise = cmplx(parts(1), parts(2), real64)
    end function noise

    subroutine multiply()
        a = general(rows, cols)
        b = hermitian(rows, cols)
        call pzgemm('N', 'N', n, n, n, one, a, 1, 1, desc, b, 1, 1, desc, zero, c, 1, 1, desc)
        call check('pzgemm: A B = C', general, matmul(hermitian, v), matmul(whole(c), v))
    end subroutine multiply

    subroutine solve_by_cholesky()
        a = definite(rows, cols)
        b = general(rows, cols)
        call pzposv('L', n, n, a, 1, 1, desc, b, 1, 1, desc, info)
        if (info /= 0) error stop 'pzposv failed'
        call check('pzposv: A X = B', definite, matmul(whole(b), v), matmul(general, v))
    end subroutine solve_by_cholesky

    subroutine solve_by_lu()
        integer :: pivots(size(rows) + nb)
        a = general(rows, cols)
        b = hermitian(rows, cols)
        call pzgesv(n, n, a, 1, 1, desc, pivots, b, 1, 1, desc, info)
        if (info /= 0) error stop 'pzgesv failed'
        call check('pzgesv: A X = B', general, matmul(whole(b), v), matmul(hermitian, v))
    end subroutine solve_by_lu

    subroutine diagonalize()
        complex(real64), allocatable :: work(:), z(:, :)
        real(real64), allocatable :: rwork(:)
        integer, allocatable :: iwork(:)
        real(real64) :: w(n)
        integer :: lengths(3), pass

        a = hermitian(rows, cols)
        lengths = -1
        do pass = 1, 2
            call reserve(lengths, work, rwork, iwork)
            call pzheevd('V', 'L', n, a, 1, 1, desc, w, c, 1, 1, desc, &
                         work, lengths(1), rwork, lengths(2), iwork, lengths(3), info)
            if (info /= 0) error stop 'pzheevd failed'
            if (pass == 1) lengths = [int(real(work(1))), int(rwork(1)), iwork(1)]
        end do
        z = whole(c)
        call check('pzheevd: A Z = Z W', hermitian, matmul(z, v), matmul(z, w*v))
        call check('pzheevd: Z''Z = I', conjg(transpose(z)), matmul(z, v), v)
    end subroutine diagonalize

    subroutine diagonalize_pencil()
        real(real64), parameter :: unused = 0
        complex(real64), allocatable :: work(:), z(:, :)
        real(real64), allocatable :: rwork(:)
        integer, allocatable :: iwork(:)
        real(real64) :: w(n), gap(ranks)
        integer :: lengths(3), ifail(n), iclustr(2*ranks), values, vectors, pass

        a = hermitian(rows, cols)
        b = definite(rows, cols)
        lengths = -1
        do pass = 1, 2
            call reserve(lengths, work, rwork, iwork)
            call pzhegvx(1, 'V', 'A', 'L', n, a, 1, 1, desc, b, 1, 1, desc, unused, unused, 1, n, 2*tiny(w), &
                         values, vectors, w, 1.0e-3_real64, c, 1, 1, desc, &
                         work, lengths(1), rwork, lengths(2), iwork, lengths(3), ifail, iclustr, gap, info)
            if (info /= 0) error stop 'pzhegvx failed'
            ! ScaLAPACK's answer omits the workspace to orthogonalise the vectors of a cluster, so add it.
            if (pass == 1) lengths = [int(real(work(1))), int(rwork(1)) + n*n, iwork(1)]
        end do
        if (values /= n .or. vectors /= n) error stop 'pzhegvx found another number of eigenpairs'
        z = whole(c)
        call check('pzhegvx: A Z = B Z W', hermitian, matmul(z, v), matmul(definite, matmul(z, w*v)))
        call check('pzhegvx: Z''B Z = I', conjg(transpose(z)), matmul(definite, matmul(z, v)), v)
    end subroutine diagonalize_pencil

    ! Allocates workspace of these lengths. For a query (lengths of -1), the arrays are just long enough for the answer.
    subroutine reserve(lengths, work, rwork, iwork)
        integer, intent(in) :: lengths(3)
        complex(real64), allocatable, intent(out) :: work(:)
        real(real64), allocatable, intent(out) :: rwork(:)
        integer, allocatable, intent(out) :: iwork(:)
        allocate (work(max(1, lengths(1))), rwork(max(3, lengths(2))), iwork(max(1, lengths(3))))
    end subroutine reserve

    ! Gathers a distributed matrix on every rank. Collective.
    function whole(part)
        complex(real64), intent(in) :: part(:, :)
        complex(real64), allocatable :: whole(:, :)
        allocate (whole(n, n), source=zero)
        whole(rows, cols) = part
        call zgsum2d(context, 'All', ' ', n, n, whole, n, -1, -1)
    end function whole

    ! Stops the program unless M x = y holds with a small backward error. NaN and Inf also stop it.
    subroutine check(claim, m, x, y)
        character(*), intent(in) :: claim
        complex(real64), intent(in) :: m(:, :), x(:), y(:)
        real(real64) :: error
        error = norm2(abs(matmul(m, x) - y))/(norm2(abs(m))*norm2(abs(x)))/(n*epsilon(error))
        if (rank == 0) print '(2x, 2a, es9.1, a)', claim, ', with an error of', error, ' n epsilon'
        if (.not. (error < 10)) error stop 'that result is wrong'
    end subroutine check

end program scalapack_check
