! Passes each kind of argument that the module has. A is a Hermitian second-difference matrix.
program routines
    use, intrinsic :: iso_c_binding, only: c_double, c_ptr
    use mpi, only: mpi_comm_world, mpi_init, mpi_finalize
    use slate
    implicit none
    integer, parameter :: n = 20, nb = 3
    type(c_ptr) :: ctx
    complex(c_double), allocatable, target :: a(:, :), b(:, :), original(:, :)
    type(slate_matrix) :: first, second
    real(c_double) :: w(n), exact(n)
    integer :: rows(n), cols(n), ipiv(n), height, width, found, error, i, j
    complex(c_double), target :: roomy(n, n)

    call mpi_init(error)
    if (slate_create(mpi_comm_world, 2, 2, 'R', slate_host, ctx) /= slate_success) error stop 'create'
    height = slate_own_rows(ctx, n, nb, rows)
    width = slate_own_cols(ctx, n, nb, cols)
    if (width /= slate_own_cols(ctx, n, nb)) error stop 'the count alone'
    original = reshape([((element(rows(i) - cols(j)), i=1, height), j=1, width)], [height, width])
    exact = [(2 - 2*cos(i*acos(-1.0_c_double)/(n + 1)), i=1, n)]
    a = original
    b = original
    first = slate_wrap(ctx, a, n, n, nb)
    second = slate_wrap(ctx, b, n, n, nb)

    error = slate_heev(ctx, 'U', first, w, range=slate_range('I', il=3, iu=6), found=found)
    if (.not. (error == 0 .and. found == 4 .and. all(abs(w(:4) - exact(3:6)) < 1.0e-13_c_double))) error stop 'indices'
    a(:, :) = original
    error = slate_heev(ctx, 'L', first, w, range=slate_range('V', vl=2.0_c_double, vu=9.0_c_double), found=found)
    if (.not. (error == 0 .and. found == n/2 .and. abs(w(1) - exact(n/2 + 1)) < 1.0e-13_c_double)) error stop 'values'

    a(:, :) = original
    if (slate_gesv(ctx, first, ipiv, second) /= 0 .or. ipiv(n) /= n) error stop 'gesv'
    a(:, :) = original
    error = slate_gemm(ctx, 'N', 'T', (0.0_c_double, 2.0_c_double), second, second, (-1.0_c_double, 0.0_c_double), first)
    if (.not. (error == 0 .and. all(abs(a + original - (0, 2)*b) < 1.0e-12_c_double))) error stop 'gemm'

    if (factored('Lower', first) /= slate_not_positive_definite) error stop 'the status'
    if (index(slate_message(), 'not positive definite') == 0) error stop 'the message'

    ! An array may be larger than the rank's part, but not smaller, and its columns must be contiguous.
    roomy(:height, :width) = original
    error = slate_heev(ctx, 'L', slate_wrap(ctx, roomy(:height + 1, :), n, n, nb), w)
    if (.not. (error == 0 .and. all(abs(w - exact) < 1.0e-13_c_double))) error stop 'a section'
    if (factored('L', slate_wrap(ctx, roomy(:, :5), n, n, nb)) /= slate_argument) error stop 'too few columns'
    if (factored('L', slate_wrap(ctx, roomy(n:1:-1, :), n, n, nb)) /= slate_argument) error stop 'a stride'
    call slate_free(ctx)
    call mpi_finalize(error)
    print '(a)', 'all is right'

contains

    integer function factored(uplo, matrix)
        character(*), intent(in) :: uplo
        type(slate_matrix), intent(in) :: matrix
        factored = slate_potrf(ctx, uplo, matrix)
    end function factored

    complex(c_double) function element(distance)
        integer, intent(in) :: distance
        element = cmplx(merge(2, 0, distance == 0), merge(distance, 0, abs(distance) == 1), c_double)
    end function element

end program routines
