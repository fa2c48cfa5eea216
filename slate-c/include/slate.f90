! Distributed dense linear algebra, on block-cyclic arrays in host or GPU memory. This module calls libslate_c.
!
! A function that returns a status is collective: all ranks of its context must call it with the same options and
! shapes. All ranks get the same status, which is 0 for success, and the same message. A call with invalid arguments
! changes nothing.
module slate
    use, intrinsic :: iso_c_binding, only: c_char, c_double, c_double_complex, c_f_pointer, c_float, c_int, c_intptr_t, &
                                           c_loc, c_null_ptr, c_ptr, c_signed_char, c_size_t
    implicit none
    private :: c_char, c_double, c_double_complex, c_f_pointer, c_float, c_int, c_intptr_t, c_loc, c_null_ptr, c_ptr
    private :: c_signed_char, c_size_t, code, described, wrap_s, wrap_d, wrap_c, wrap_z

    ! The status codes.
    integer(c_int), parameter :: slate_success = 0
    integer(c_int), parameter :: slate_argument = 1
    integer(c_int), parameter :: slate_shape = 2
    integer(c_int), parameter :: slate_grid = 3
    integer(c_int), parameter :: slate_inconsistent = 4
    integer(c_int), parameter :: slate_not_finite = 5
    integer(c_int), parameter :: slate_out_of_memory = 6
    integer(c_int), parameter :: slate_unavailable = 7
    integer(c_int), parameter :: slate_not_positive_definite = 8
    integer(c_int), parameter :: slate_singular = 9
    integer(c_int), parameter :: slate_no_convergence = 10
    integer(c_int), parameter :: slate_verification = 11

    ! The memory that holds an array, or the target on which routines run.
    integer(c_int), parameter :: slate_host = 0, slate_device = 1

    ! The element types. All matrices in a call must have the same element type.
    integer(c_int), parameter :: slate_single = 1, slate_double = 2, slate_single_complex = 3, slate_double_complex = 4

    ! This rank's local array of an m x n matrix. The components from m on are as in ScaLAPACK's descriptor.
    type, bind(c) :: slate_matrix
        type(c_ptr) :: data
        integer(c_int) :: element, memory
        integer(c_int) :: m, n, mb, nb, rsrc, csrc, lld
    end type slate_matrix

    ! Selects eigenvalues. The kind 'A' selects all, 'I' selects numbers il to iu, and 'V' selects the interval (vl,
    ! vu].
    type, bind(c) :: slate_range
        character(kind=c_char) :: kind
        integer(c_int) :: il = 0, iu = 0
        real(c_double) :: vl = 0, vu = 0
    end type slate_range

    ! Returns the slate_matrix for a host array that has the TARGET attribute, and holds this rank's part of an m x n
    ! matrix in its top left corner. The blocks are nb x nb, and the first block is on the grid's first rank. If the
    ! array is too small, or its columns are not contiguous, the result has lld = 0, which every routine rejects.
    interface slate_wrap
        module procedure wrap_s, wrap_d, wrap_c, wrap_z
    end interface slate_wrap

contains

    type(slate_matrix) function wrap_s(ctx, a, m, n, nb)
        type(c_ptr), intent(in) :: ctx
        real(c_float), pointer, intent(in) :: a(:, :)
        integer(c_int), intent(in) :: m, n, nb
        type(c_ptr) :: corner(3)
        corner = c_null_ptr
        if (size(a) > 0) corner = [c_loc(a(lbound(a, 1), lbound(a, 2))), c_loc(a(ubound(a, 1), lbound(a, 2))), &
                                   c_loc(a(lbound(a, 1), ubound(a, 2)))]
        wrap_s = described(ctx, corner, shape(a), storage_size(a)/8, slate_single, m, n, nb)
    end function wrap_s

    type(slate_matrix) function wrap_d(ctx, a, m, n, nb)
        type(c_ptr), intent(in) :: ctx
        real(c_double), pointer, intent(in) :: a(:, :)
        integer(c_int), intent(in) :: m, n, nb
        type(c_ptr) :: corner(3)
        corner = c_null_ptr
        if (size(a) > 0) corner = [c_loc(a(lbound(a, 1), lbound(a, 2))), c_loc(a(ubound(a, 1), lbound(a, 2))), &
                                   c_loc(a(lbound(a, 1), ubound(a, 2)))]
        wrap_d = described(ctx, corner, shape(a), storage_size(a)/8, slate_double, m, n, nb)
    end function wrap_d

    type(slate_matrix) function wrap_c(ctx, a, m, n, nb)
        type(c_ptr), intent(in) :: ctx
        complex(c_float), pointer, intent(in) :: a(:, :)
        integer(c_int), intent(in) :: m, n, nb
        type(c_ptr) :: corner(3)
        corner = c_null_ptr
        if (size(a) > 0) corner = [c_loc(a(lbound(a, 1), lbound(a, 2))), c_loc(a(ubound(a, 1), lbound(a, 2))), &
                                   c_loc(a(lbound(a, 1), ubound(a, 2)))]
        wrap_c = described(ctx, corner, shape(a), storage_size(a)/8, slate_single_complex, m, n, nb)
    end function wrap_c

    type(slate_matrix) function wrap_z(ctx, a, m, n, nb)
        type(c_ptr), intent(in) :: ctx
        complex(c_double), pointer, intent(in) :: a(:, :)
        integer(c_int), intent(in) :: m, n, nb
        type(c_ptr) :: corner(3)
        corner = c_null_ptr
        if (size(a) > 0) corner = [c_loc(a(lbound(a, 1), lbound(a, 2))), c_loc(a(ubound(a, 1), lbound(a, 2))), &
                                   c_loc(a(lbound(a, 1), ubound(a, 2)))]
        wrap_z = described(ctx, corner, shape(a), storage_size(a)/8, slate_double_complex, m, n, nb)
    end function wrap_z

    ! Builds a slate_matrix. corner holds three addresses: the array's first element, the last element of its first
    ! column, and the last element of its first row.
    type(slate_matrix) function described(ctx, corner, extents, bytes, element, m, n, nb)
        type(c_ptr), intent(in) :: ctx, corner(3)
        integer, intent(in) :: extents(2), bytes
        integer(c_int), intent(in) :: element, m, n, nb
        integer(c_intptr_t) :: offsets(3)
        integer(c_int) :: own(2)
        offsets = (transfer(corner, offsets) - transfer(corner(1), offsets(1)))/bytes
        own = [slate_own_rows(ctx, m, nb), slate_own_cols(ctx, n, nb)]
        described = slate_matrix(corner(1), element, slate_host, m, n, nb, nb, 0, 0, max(1, own(1)))
        if (any(own <= 0)) return
        if (extents(2) > 1) described%lld = int(offsets(3)/(extents(2) - 1), c_int)
        if (any(extents < own) .or. offsets(2) /= extents(1) - 1) described%lld = 0
    end function described

    ! Returns the error message of this thread's latest call that returned a status. The message is empty after a
    ! success.
    function slate_message() result(message)
        character(:), allocatable :: message
        character(kind=c_char), pointer :: letters(:)
        interface
            type(c_ptr) function c_slate_message() bind(c, name='slate_message')
                import
            end function c_slate_message
            integer(c_size_t) function strlen(text) bind(c)
                import
                type(c_ptr), value :: text
            end function strlen
        end interface
        call c_f_pointer(c_slate_message(), letters, [strlen(c_slate_message())])
        allocate (character(size(letters)) :: message)
        message(:) = transfer(letters, message)
    end function slate_message

    integer(c_signed_char) function code(letter)
        character, intent(in) :: letter
        code = int(iachar(letter), c_signed_char)
    end function code

    ! Generated from here on.

    ! Creates a context that arranges the ranks of a communicator as a p x q grid. comm is the communicator's Fortran
    ! handle. If p and q are both 0, the grid is as nearly square as possible. order is 'R' for row-major or 'C' for
    ! column-major rank order. target is SLATE_HOST or SLATE_DEVICE.
    function slate_create(comm, p, q, order, target, ctx)
        integer(c_int), value :: comm
        integer(c_int), value :: p
        integer(c_int), value :: q
        character, intent(in) :: order
        integer(c_int), value :: target
        type(c_ptr), intent(out) :: ctx
        integer(c_int) :: slate_create
        interface
            function c_slate_create_f(comm, p, q, order, target, ctx) bind(c, name='slate_create_f')
                import
                integer(c_int), value :: comm
                integer(c_int), value :: p
                integer(c_int), value :: q
                integer(c_signed_char), value :: order
                integer(c_int), value :: target
                type(c_ptr), intent(out) :: ctx
                integer(c_int) :: c_slate_create_f
            end function c_slate_create_f
        end interface
        slate_create = c_slate_create_f(comm, p, q, code(order), target, ctx)
    end function slate_create

    ! Frees a context. Does nothing if ctx is NULL.
    subroutine slate_free(ctx)
        type(c_ptr), value :: ctx
        interface
            subroutine c_slate_free(ctx) bind(c, name='slate_free')
                import
                type(c_ptr), value :: ctx
            end subroutine c_slate_free
        end interface
        call c_slate_free(ctx)
    end subroutine slate_free

    ! Returns how many of m rows this rank owns, with block size mb and the first block on process row 0. Returns -1
    ! for invalid arguments. If rows is given, it receives the global indices of those rows, counted from 1.
    function slate_own_rows(ctx, m, mb, rows)
        type(c_ptr), value :: ctx
        integer(c_int), value :: m
        integer(c_int), value :: mb
        integer(c_int), intent(inout), optional :: rows(*)
        integer(c_int) :: slate_own_rows
        interface
            function c_slate_own_rows(ctx, m, mb, rows) bind(c, name='slate_own_rows')
                import
                type(c_ptr), value :: ctx
                integer(c_int), value :: m
                integer(c_int), value :: mb
                integer(c_int), intent(inout), optional :: rows(*)
                integer(c_int) :: c_slate_own_rows
            end function c_slate_own_rows
        end interface
        slate_own_rows = c_slate_own_rows(ctx, m, mb, rows)
    end function slate_own_rows

    ! Returns how many of n columns this rank owns, with block size nb and the first block on process column 0.
    ! Returns -1 for invalid arguments. If cols is given, it receives the global indices of those columns, counted
    ! from 1.
    function slate_own_cols(ctx, n, nb, cols)
        type(c_ptr), value :: ctx
        integer(c_int), value :: n
        integer(c_int), value :: nb
        integer(c_int), intent(inout), optional :: cols(*)
        integer(c_int) :: slate_own_cols
        interface
            function c_slate_own_cols(ctx, n, nb, cols) bind(c, name='slate_own_cols')
                import
                type(c_ptr), value :: ctx
                integer(c_int), value :: n
                integer(c_int), value :: nb
                integer(c_int), intent(inout), optional :: cols(*)
                integer(c_int) :: c_slate_own_cols
            end function c_slate_own_cols
        end interface
        slate_own_cols = c_slate_own_cols(ctx, n, nb, cols)
    end function slate_own_cols

    ! Computes eigenvalues of the Hermitian matrix A, and stores them in w in ascending order. w must be long enough
    ! for all eigenvalues of A. The triangle uplo of A is read and destroyed. If Z is given, its first columns
    ! receive the eigenvectors. For a range of values, Z may have too few columns, and then receives as many vectors
    ! as fit. If range is not given, all eigenvalues are computed. If found is given, it receives the number of
    ! eigenvalues.
    function slate_heev(ctx, uplo, a, w, z, range, found)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        real(c_double), intent(inout) :: w(*)
        type(slate_matrix), optional :: z
        type(slate_range), intent(in), optional :: range
        integer(c_int), intent(out), optional :: found
        integer(c_int) :: slate_heev
        interface
            function c_slate_heev(ctx, uplo, a, w, z, range, found) bind(c, name='slate_heev')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                real(c_double), intent(inout) :: w(*)
                type(slate_matrix), optional :: z
                type(slate_range), intent(in), optional :: range
                integer(c_int), intent(out), optional :: found
                integer(c_int) :: c_slate_heev
            end function c_slate_heev
        end interface
        slate_heev = c_slate_heev(ctx, code(uplo), a, w, z, range, found)
    end function slate_heev

    ! Solves the generalized eigenproblem A x = w B x (itype 1), A B x = w x (itype 2) or B A x = w x (itype 3). B
    ! must be positive definite, and is overwritten with its Cholesky factor. The other arguments are as for
    ! slate_heev.
    function slate_hegv(ctx, itype, uplo, a, b, w, z, range, found)
        type(c_ptr), value :: ctx
        integer(c_int), value :: itype
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        real(c_double), intent(inout) :: w(*)
        type(slate_matrix), optional :: z
        type(slate_range), intent(in), optional :: range
        integer(c_int), intent(out), optional :: found
        integer(c_int) :: slate_hegv
        interface
            function c_slate_hegv(ctx, itype, uplo, a, b, w, z, range, found) bind(c, name='slate_hegv')
                import
                type(c_ptr), value :: ctx
                integer(c_int), value :: itype
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                real(c_double), intent(inout) :: w(*)
                type(slate_matrix), optional :: z
                type(slate_range), intent(in), optional :: range
                integer(c_int), intent(out), optional :: found
                integer(c_int) :: c_slate_hegv
            end function c_slate_hegv
        end interface
        slate_hegv = c_slate_hegv(ctx, itype, code(uplo), a, b, w, z, range, found)
    end function slate_hegv

    ! Overwrites the triangle uplo of the positive definite A with its Cholesky factor.
    function slate_potrf(ctx, uplo, a)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        integer(c_int) :: slate_potrf
        interface
            function c_slate_potrf(ctx, uplo, a) bind(c, name='slate_potrf')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_potrf
            end function c_slate_potrf
        end interface
        slate_potrf = c_slate_potrf(ctx, code(uplo), a)
    end function slate_potrf

    ! Overwrites B with the solution of A X = B. The triangle uplo of A must hold the Cholesky factor from
    ! slate_potrf.
    function slate_potrs(ctx, uplo, a, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_potrs
        interface
            function c_slate_potrs(ctx, uplo, a, b) bind(c, name='slate_potrs')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_potrs
            end function c_slate_potrs
        end interface
        slate_potrs = c_slate_potrs(ctx, code(uplo), a, b)
    end function slate_potrs

    ! Solves A X = B for a positive definite A. Overwrites the triangle uplo of A with its Cholesky factor, and B
    ! with X.
    function slate_posv(ctx, uplo, a, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_posv
        interface
            function c_slate_posv(ctx, uplo, a, b) bind(c, name='slate_posv')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_posv
            end function c_slate_posv
        end interface
        slate_posv = c_slate_posv(ctx, code(uplo), a, b)
    end function slate_posv

    ! Overwrites A with its LU factors. On every rank, ipiv receives all min(m, n) pivot indices, as in LAPACK. The
    ! factors and ipiv are complete even if the status is SLATE_SINGULAR.
    function slate_getrf(ctx, a, ipiv)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        integer(c_int), intent(inout) :: ipiv(*)
        integer(c_int) :: slate_getrf
        interface
            function c_slate_getrf(ctx, a, ipiv) bind(c, name='slate_getrf')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                integer(c_int), intent(inout) :: ipiv(*)
                integer(c_int) :: c_slate_getrf
            end function c_slate_getrf
        end interface
        slate_getrf = c_slate_getrf(ctx, a, ipiv)
    end function slate_getrf

    ! Overwrites B with the solution of op(A) X = B. op(A) is A, its transpose or its conjugate transpose, for a
    ! trans of 'N', 'T' or 'C'. A and ipiv must hold the LU factorization from slate_getrf.
    function slate_getrs(ctx, trans, a, ipiv, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: trans
        type(slate_matrix) :: a
        integer(c_int), intent(in) :: ipiv(*)
        type(slate_matrix) :: b
        integer(c_int) :: slate_getrs
        interface
            function c_slate_getrs(ctx, trans, a, ipiv, b) bind(c, name='slate_getrs')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: trans
                type(slate_matrix) :: a
                integer(c_int), intent(in) :: ipiv(*)
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_getrs
            end function c_slate_getrs
        end interface
        slate_getrs = c_slate_getrs(ctx, code(trans), a, ipiv, b)
    end function slate_getrs

    ! Solves A X = B by LU factorization. Sets A and ipiv as slate_getrf does, and overwrites B with X.
    function slate_gesv(ctx, a, ipiv, b)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        integer(c_int), intent(inout) :: ipiv(*)
        type(slate_matrix) :: b
        integer(c_int) :: slate_gesv
        interface
            function c_slate_gesv(ctx, a, ipiv, b) bind(c, name='slate_gesv')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                integer(c_int), intent(inout) :: ipiv(*)
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_gesv
            end function c_slate_gesv
        end interface
        slate_gesv = c_slate_gesv(ctx, a, ipiv, b)
    end function slate_gesv

    ! Computes the least-squares or minimum-norm solution of op(A) X = B, where trans selects A, its transpose or its
    ! conjugate transpose. A must have full rank, and is destroyed. B has max(m, n) rows. Its first rows hold the
    ! right-hand sides on entry, and the solutions on exit.
    function slate_gels(ctx, trans, a, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: trans
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_gels
        interface
            function c_slate_gels(ctx, trans, a, b) bind(c, name='slate_gels')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: trans
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_gels
            end function c_slate_gels
        end interface
        slate_gels = c_slate_gels(ctx, code(trans), a, b)
    end function slate_gels

    ! Computes the k = min(m, n) singular values of A, and stores them in s in descending order. A is destroyed. If
    ! given, U (m x k) and VH (k x n) receive the singular vectors.
    function slate_gesvd(ctx, a, s, u, vh)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        real(c_double), intent(inout) :: s(*)
        type(slate_matrix), optional :: u
        type(slate_matrix), optional :: vh
        integer(c_int) :: slate_gesvd
        interface
            function c_slate_gesvd(ctx, a, s, u, vh) bind(c, name='slate_gesvd')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                real(c_double), intent(inout) :: s(*)
                type(slate_matrix), optional :: u
                type(slate_matrix), optional :: vh
                integer(c_int) :: c_slate_gesvd
            end function c_slate_gesvd
        end interface
        slate_gesvd = c_slate_gesvd(ctx, a, s, u, vh)
    end function slate_gesvd

    ! Computes C = alpha op(A) op(B) + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices, the
    ! imaginary parts of alpha and beta must be zero.
    function slate_gemm(ctx, transa, transb, alpha, a, b, beta, c)
        type(c_ptr), value :: ctx
        character, intent(in) :: transa
        character, intent(in) :: transb
        complex(c_double_complex), value :: alpha
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        complex(c_double_complex), value :: beta
        type(slate_matrix) :: c
        integer(c_int) :: slate_gemm
        interface
            function c_slate_gemm(ctx, transa, transb, alpha, a, b, beta, c) bind(c, name='slate_gemm')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: transa
                integer(c_signed_char), value :: transb
                complex(c_double_complex), value :: alpha
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                complex(c_double_complex), value :: beta
                type(slate_matrix) :: c
                integer(c_int) :: c_slate_gemm
            end function c_slate_gemm
        end interface
        slate_gemm = c_slate_gemm(ctx, code(transa), code(transb), alpha, a, b, beta, c)
    end function slate_gemm

    ! Generated up to here.
end module slate
