! Distributed dense linear algebra, on block-cyclic arrays in host or GPU memory. This module calls libslate_c.
!
! A function that returns a status is collective: all ranks of its context must call it with the same options and
! shapes. All ranks get the same status, which is 0 for success, and the same message. A call with invalid arguments
! changes nothing.
module slate
    use, intrinsic :: iso_c_binding, only: c_char, c_double, c_double_complex, c_f_pointer, c_float, c_funptr, c_int, &
                                           c_intptr_t, c_loc, c_null_char, c_null_ptr, c_ptr, c_signed_char, c_size_t
    implicit none
    private :: c_char, c_double, c_double_complex, c_f_pointer, c_float, c_int, c_intptr_t, c_loc, c_null_ptr, c_ptr
    private :: c_funptr, c_null_char, c_signed_char, c_size_t, code, described, wrap_s, wrap_d, wrap_c, wrap_z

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
    integer(c_int), parameter :: slate_file = 12
    integer(c_int), parameter :: slate_cancelled = 13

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

    ! The options of a context, as slate.h describes them. Zero means the default. A switch is 1 for on, and -1 for off.
    type, bind(c) :: slate_options
        integer(c_int) :: threads = 0, eig_stages = 0, verify = 0, gpu_aware_mpi = 0, lookahead = 0, cancellable = 0
    end type slate_options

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

    ! Creates a context as slate_create does, with options.
    function slate_create_with_options(comm, p, q, order, target, options, ctx)
        integer(c_int), value :: comm
        integer(c_int), value :: p
        integer(c_int), value :: q
        character, intent(in) :: order
        integer(c_int), value :: target
        type(slate_options), intent(in) :: options
        type(c_ptr), intent(out) :: ctx
        integer(c_int) :: slate_create_with_options
        interface
            function c_slate_create_with_options_f(comm, p, q, order, target, options, ctx) &
                bind(c, name='slate_create_with_options_f')
                import
                integer(c_int), value :: comm
                integer(c_int), value :: p
                integer(c_int), value :: q
                integer(c_signed_char), value :: order
                integer(c_int), value :: target
                type(slate_options), intent(in) :: options
                type(c_ptr), intent(out) :: ctx
                integer(c_int) :: c_slate_create_with_options_f
            end function c_slate_create_with_options_f
        end interface
        slate_create_with_options = c_slate_create_with_options_f(comm, p, q, code(order), target, options, ctx)
    end function slate_create_with_options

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

    ! Returns the index, counted from 1, of the pivot at which this thread's latest call that returned a status has
    ! failed with SLATE_NOT_POSITIVE_DEFINITE or SLATE_SINGULAR. This is LAPACK's INFO. Otherwise it returns 0.
    function slate_failed_index()
        integer(c_int) :: slate_failed_index
        interface
            function c_slate_failed_index() bind(c, name='slate_failed_index')
                import
                integer(c_int) :: c_slate_failed_index
            end function c_slate_failed_index
        end interface
        slate_failed_index = c_slate_failed_index()
    end function slate_failed_index

    ! Stops the context's running call on all ranks, or else its next one, with the status SLATE_CANCELLED. One rank
    ! may call this alone, from any thread or from a signal handler. It does nothing unless the context has the
    ! option cancellable.
    subroutine slate_cancel(ctx)
        type(c_ptr), value :: ctx
        interface
            subroutine c_slate_cancel(ctx) bind(c, name='slate_cancel')
                import
                type(c_ptr), value :: ctx
            end subroutine c_slate_cancel
        end interface
        call c_slate_cancel(ctx)
    end subroutine slate_cancel

    ! Returns the m x n submatrix of A that starts in row i and column j. It shares A's array, and any routine takes
    ! it in place of a matrix. Do not change its fields. If it does not lie within A, the result has lld = 0, which
    ! every routine rejects.
    function slate_submatrix(ctx, a, i, j, m, n)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        integer(c_int), value :: i
        integer(c_int), value :: j
        integer(c_int), value :: m
        integer(c_int), value :: n
        type(slate_matrix) :: slate_submatrix
        interface
            function c_slate_submatrix(ctx, a, i, j, m, n) bind(c, name='slate_submatrix')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                integer(c_int), value :: i
                integer(c_int), value :: j
                integer(c_int), value :: m
                integer(c_int), value :: n
                type(slate_matrix) :: c_slate_submatrix
            end function c_slate_submatrix
        end interface
        slate_submatrix = c_slate_submatrix(ctx, a, i, j, m, n)
    end function slate_submatrix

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

    ! Solves a generalized eigenproblem as slate_hegv does, but the triangle uplo of B already holds its Cholesky
    ! factor, from slate_potrf or from an earlier slate_hegv. B is only read.
    function slate_hegv_factored(ctx, itype, uplo, a, b, w, z, range, found)
        type(c_ptr), value :: ctx
        integer(c_int), value :: itype
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        real(c_double), intent(inout) :: w(*)
        type(slate_matrix), optional :: z
        type(slate_range), intent(in), optional :: range
        integer(c_int), intent(out), optional :: found
        integer(c_int) :: slate_hegv_factored
        interface
            function c_slate_hegv_factored(ctx, itype, uplo, a, b, w, z, range, found) &
                bind(c, name='slate_hegv_factored')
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
                integer(c_int) :: c_slate_hegv_factored
            end function c_slate_hegv_factored
        end interface
        slate_hegv_factored = c_slate_hegv_factored(ctx, itype, code(uplo), a, b, w, z, range, found)
    end function slate_hegv_factored

    ! Solves A x = w B x for a B that may be singular, without the directions in which B's eigenvalue is at most
    ! cutoff. There is one eigenpair for each of B's other eigenvalues, so found may be less than the range asks for.
    ! A is only read, and the triangle uplo of B is destroyed. The other arguments are as for slate_heev.
    function slate_hegv_with_cutoff(ctx, uplo, a, b, cutoff, w, z, range, found)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        real(c_double), value :: cutoff
        real(c_double), intent(inout) :: w(*)
        type(slate_matrix), optional :: z
        type(slate_range), intent(in), optional :: range
        integer(c_int), intent(out), optional :: found
        integer(c_int) :: slate_hegv_with_cutoff
        interface
            function c_slate_hegv_with_cutoff(ctx, uplo, a, b, cutoff, w, z, range, found) &
                bind(c, name='slate_hegv_with_cutoff')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                real(c_double), value :: cutoff
                real(c_double), intent(inout) :: w(*)
                type(slate_matrix), optional :: z
                type(slate_range), intent(in), optional :: range
                integer(c_int), intent(out), optional :: found
                integer(c_int) :: c_slate_hegv_with_cutoff
            end function c_slate_hegv_with_cutoff
        end interface
        slate_hegv_with_cutoff = c_slate_hegv_with_cutoff(ctx, code(uplo), a, b, cutoff, w, z, range, found)
    end function slate_hegv_with_cutoff

    ! Sets C to the function f of the Hermitian matrix A, whose triangle uplo is read and destroyed. f is called with
    ! each eigenvalue and with data. Its values must be real if the matrices are.
    function slate_funmh(ctx, uplo, a, f, data, c)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        type(c_funptr), value :: f
        type(c_ptr), value :: data
        type(slate_matrix) :: c
        integer(c_int) :: slate_funmh
        interface
            function c_slate_funmh(ctx, uplo, a, f, data, c) bind(c, name='slate_funmh')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                type(c_funptr), value :: f
                type(c_ptr), value :: data
                type(slate_matrix) :: c
                integer(c_int) :: c_slate_funmh
            end function c_slate_funmh
        end interface
        slate_funmh = c_slate_funmh(ctx, code(uplo), a, f, data, c)
    end function slate_funmh

    ! Sets C to Z diag(values) Z^H, with one value for each column of Z. Columns whose values are zero are skipped.
    ! The values must be real if the matrices are.
    function slate_from_eigenpairs(ctx, z, values, c)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: z
        complex(c_double_complex), intent(in) :: values(*)
        type(slate_matrix) :: c
        integer(c_int) :: slate_from_eigenpairs
        interface
            function c_slate_from_eigenpairs(ctx, z, values, c) bind(c, name='slate_from_eigenpairs')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: z
                complex(c_double_complex), intent(in) :: values(*)
                type(slate_matrix) :: c
                integer(c_int) :: c_slate_from_eigenpairs
            end function c_slate_from_eigenpairs
        end interface
        slate_from_eigenpairs = c_slate_from_eigenpairs(ctx, z, values, c)
    end function slate_from_eigenpairs

    ! Overwrites A with the unitary factor U of its polar decomposition, which is A = U P for side 'R' and A = P U
    ! for side 'L'. If P is given, it receives the positive semidefinite factor.
    function slate_polar(ctx, side, a, p)
        type(c_ptr), value :: ctx
        character, intent(in) :: side
        type(slate_matrix) :: a
        type(slate_matrix), optional :: p
        integer(c_int) :: slate_polar
        interface
            function c_slate_polar(ctx, side, a, p) bind(c, name='slate_polar')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: side
                type(slate_matrix) :: a
                type(slate_matrix), optional :: p
                integer(c_int) :: c_slate_polar
            end function c_slate_polar
        end interface
        slate_polar = c_slate_polar(ctx, code(side), a, p)
    end function slate_polar

    ! Overwrites A with its QR factorization, in LAPACK's form. On every rank, tau receives the min(m, n) factors of
    ! the reflectors.
    function slate_geqrf(ctx, a, tau)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        complex(c_double_complex), intent(inout) :: tau(*)
        integer(c_int) :: slate_geqrf
        interface
            function c_slate_geqrf(ctx, a, tau) bind(c, name='slate_geqrf')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                complex(c_double_complex), intent(inout) :: tau(*)
                integer(c_int) :: c_slate_geqrf
            end function c_slate_geqrf
        end interface
        slate_geqrf = c_slate_geqrf(ctx, a, tau)
    end function slate_geqrf

    ! Sets Q to the first columns of the unitary factor that slate_geqrf has left in the m x n matrix A and in tau. Q
    ! has m rows, and from min(m, n) to m columns.
    function slate_ungqr(ctx, a, tau, q)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        complex(c_double_complex), intent(in) :: tau(*)
        type(slate_matrix) :: q
        integer(c_int) :: slate_ungqr
        interface
            function c_slate_ungqr(ctx, a, tau, q) bind(c, name='slate_ungqr')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                complex(c_double_complex), intent(in) :: tau(*)
                type(slate_matrix) :: q
                integer(c_int) :: c_slate_ungqr
            end function c_slate_ungqr
        end interface
        slate_ungqr = c_slate_ungqr(ctx, a, tau, q)
    end function slate_ungqr

    ! Overwrites B with the solution X of op(A) X = alpha B for side 'L', or of X op(A) = alpha B for side 'R'. A is
    ! the triangle uplo, and trans selects op. With diag 'U' its diagonal is taken as ones, and with 'N' as it is.
    function slate_trsm(ctx, side, uplo, trans, diag, alpha, a, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: side
        character, intent(in) :: uplo
        character, intent(in) :: trans
        character, intent(in) :: diag
        complex(c_double_complex), value :: alpha
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_trsm
        interface
            function c_slate_trsm(ctx, side, uplo, trans, diag, alpha, a, b) bind(c, name='slate_trsm')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: side
                integer(c_signed_char), value :: uplo
                integer(c_signed_char), value :: trans
                integer(c_signed_char), value :: diag
                complex(c_double_complex), value :: alpha
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_trsm
            end function c_slate_trsm
        end interface
        slate_trsm = c_slate_trsm(ctx, code(side), code(uplo), code(trans), code(diag), alpha, a, b)
    end function slate_trsm

    ! Computes C = alpha op(A) op(A)^H + beta C in the triangle uplo of the Hermitian C, where trans selects op.
    function slate_herk(ctx, uplo, trans, alpha, a, beta, c)
        type(c_ptr), value :: ctx
        character, intent(in) :: uplo
        character, intent(in) :: trans
        real(c_double), value :: alpha
        type(slate_matrix) :: a
        real(c_double), value :: beta
        type(slate_matrix) :: c
        integer(c_int) :: slate_herk
        interface
            function c_slate_herk(ctx, uplo, trans, alpha, a, beta, c) bind(c, name='slate_herk')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: uplo
                integer(c_signed_char), value :: trans
                real(c_double), value :: alpha
                type(slate_matrix) :: a
                real(c_double), value :: beta
                type(slate_matrix) :: c
                integer(c_int) :: c_slate_herk
            end function c_slate_herk
        end interface
        slate_herk = c_slate_herk(ctx, code(uplo), code(trans), alpha, a, beta, c)
    end function slate_herk

    ! Computes B = alpha op(A) + beta B, where trans selects op. The layouts may differ in every way. With beta = 0,
    ! B is not read.
    function slate_add(ctx, trans, alpha, a, beta, b)
        type(c_ptr), value :: ctx
        character, intent(in) :: trans
        complex(c_double_complex), value :: alpha
        type(slate_matrix) :: a
        complex(c_double_complex), value :: beta
        type(slate_matrix) :: b
        integer(c_int) :: slate_add
        interface
            function c_slate_add(ctx, trans, alpha, a, beta, b) bind(c, name='slate_add')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: trans
                complex(c_double_complex), value :: alpha
                type(slate_matrix) :: a
                complex(c_double_complex), value :: beta
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_add
            end function c_slate_add
        end interface
        slate_add = c_slate_add(ctx, code(trans), alpha, a, beta, b)
    end function slate_add

    ! Copies A, which lies on the grid of the context source, to B, which lies on the grid of ctx. The two contexts
    ! must have the same ranks, and may be the same. The layouts may differ in every way.
    function slate_redistribute(ctx, source, a, b)
        type(c_ptr), value :: ctx
        type(c_ptr), value :: source
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_redistribute
        interface
            function c_slate_redistribute(ctx, source, a, b) bind(c, name='slate_redistribute')
                import
                type(c_ptr), value :: ctx
                type(c_ptr), value :: source
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_redistribute
            end function c_slate_redistribute
        end interface
        slate_redistribute = c_slate_redistribute(ctx, source, a, b)
    end function slate_redistribute

    ! Multiplies A by alpha. Zero clears A, even if it holds NaN.
    function slate_scale(ctx, alpha, a)
        type(c_ptr), value :: ctx
        complex(c_double_complex), value :: alpha
        type(slate_matrix) :: a
        integer(c_int) :: slate_scale
        interface
            function c_slate_scale(ctx, alpha, a) bind(c, name='slate_scale')
                import
                type(c_ptr), value :: ctx
                complex(c_double_complex), value :: alpha
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_scale
            end function c_slate_scale
        end interface
        slate_scale = c_slate_scale(ctx, alpha, a)
    end function slate_scale

    ! Multiplies each row of A by its element of the vector x. Every rank passes the whole vector, which must be real
    ! if A is.
    function slate_scale_rows(ctx, x, a)
        type(c_ptr), value :: ctx
        complex(c_double_complex), intent(in) :: x(*)
        type(slate_matrix) :: a
        integer(c_int) :: slate_scale_rows
        interface
            function c_slate_scale_rows(ctx, x, a) bind(c, name='slate_scale_rows')
                import
                type(c_ptr), value :: ctx
                complex(c_double_complex), intent(in) :: x(*)
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_scale_rows
            end function c_slate_scale_rows
        end interface
        slate_scale_rows = c_slate_scale_rows(ctx, x, a)
    end function slate_scale_rows

    ! Multiplies each column of A by its element of the vector x. Every rank passes the whole vector, which must be
    ! real if A is.
    function slate_scale_columns(ctx, x, a)
        type(c_ptr), value :: ctx
        complex(c_double_complex), intent(in) :: x(*)
        type(slate_matrix) :: a
        integer(c_int) :: slate_scale_columns
        interface
            function c_slate_scale_columns(ctx, x, a) bind(c, name='slate_scale_columns')
                import
                type(c_ptr), value :: ctx
                complex(c_double_complex), intent(in) :: x(*)
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_scale_columns
            end function c_slate_scale_columns
        end interface
        slate_scale_columns = c_slate_scale_columns(ctx, x, a)
    end function slate_scale_columns

    ! Multiplies each element of B by the same element of A.
    function slate_hadamard(ctx, a, b)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        integer(c_int) :: slate_hadamard
        interface
            function c_slate_hadamard(ctx, a, b) bind(c, name='slate_hadamard')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                integer(c_int) :: c_slate_hadamard
            end function c_slate_hadamard
        end interface
        slate_hadamard = c_slate_hadamard(ctx, a, b)
    end function slate_hadamard

    ! Completes a square matrix from its triangle uplo. The kind 'H' makes it Hermitian, and 'S' symmetric. The kind
    ! 'T' sets the other triangle to zero, and also takes a rectangular matrix.
    function slate_fill_other_triangle(ctx, kind, uplo, a)
        type(c_ptr), value :: ctx
        character, intent(in) :: kind
        character, intent(in) :: uplo
        type(slate_matrix) :: a
        integer(c_int) :: slate_fill_other_triangle
        interface
            function c_slate_fill_other_triangle(ctx, kind, uplo, a) bind(c, name='slate_fill_other_triangle')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: kind
                integer(c_signed_char), value :: uplo
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_fill_other_triangle
            end function c_slate_fill_other_triangle
        end interface
        slate_fill_other_triangle = c_slate_fill_other_triangle(ctx, code(kind), code(uplo), a)
    end function slate_fill_other_triangle

    ! Stores a norm of A in result, on every rank. The kind 'M' is the largest magnitude, '1' the largest column sum,
    ! 'I' the largest row sum, and 'F' the Frobenius norm.
    function slate_norm(ctx, kind, a, result)
        type(c_ptr), value :: ctx
        character, intent(in) :: kind
        type(slate_matrix) :: a
        real(c_double), intent(out) :: result
        integer(c_int) :: slate_norm
        interface
            function c_slate_norm(ctx, kind, a, result) bind(c, name='slate_norm')
                import
                type(c_ptr), value :: ctx
                integer(c_signed_char), value :: kind
                type(slate_matrix) :: a
                real(c_double), intent(out) :: result
                integer(c_int) :: c_slate_norm
            end function c_slate_norm
        end interface
        slate_norm = c_slate_norm(ctx, code(kind), a, result)
    end function slate_norm

    ! Stores the sum of A's diagonal in result, on every rank.
    function slate_trace(ctx, a, result)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        complex(c_double_complex), intent(out) :: result
        integer(c_int) :: slate_trace
        interface
            function c_slate_trace(ctx, a, result) bind(c, name='slate_trace')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                complex(c_double_complex), intent(out) :: result
                integer(c_int) :: c_slate_trace
            end function c_slate_trace
        end interface
        slate_trace = c_slate_trace(ctx, a, result)
    end function slate_trace

    ! Stores the trace of A B in result, on every rank. It takes O(n^2) operations.
    function slate_trace_of_product(ctx, a, b, result)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        type(slate_matrix) :: b
        complex(c_double_complex), intent(out) :: result
        integer(c_int) :: slate_trace_of_product
        interface
            function c_slate_trace_of_product(ctx, a, b, result) bind(c, name='slate_trace_of_product')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                type(slate_matrix) :: b
                complex(c_double_complex), intent(out) :: result
                integer(c_int) :: c_slate_trace_of_product
            end function c_slate_trace_of_product
        end interface
        slate_trace_of_product = c_slate_trace_of_product(ctx, a, b, result)
    end function slate_trace_of_product

    ! Stores the min(m, n) elements of A's diagonal in x, on every rank.
    function slate_diagonal(ctx, a, x)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        complex(c_double_complex), intent(inout) :: x(*)
        integer(c_int) :: slate_diagonal
        interface
            function c_slate_diagonal(ctx, a, x) bind(c, name='slate_diagonal')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                complex(c_double_complex), intent(inout) :: x(*)
                integer(c_int) :: c_slate_diagonal
            end function c_slate_diagonal
        end interface
        slate_diagonal = c_slate_diagonal(ctx, a, x)
    end function slate_diagonal

    ! Stores the m sums of A's rows in x, on every rank.
    function slate_row_sums(ctx, a, x)
        type(c_ptr), value :: ctx
        type(slate_matrix) :: a
        complex(c_double_complex), intent(inout) :: x(*)
        integer(c_int) :: slate_row_sums
        interface
            function c_slate_row_sums(ctx, a, x) bind(c, name='slate_row_sums')
                import
                type(c_ptr), value :: ctx
                type(slate_matrix) :: a
                complex(c_double_complex), intent(inout) :: x(*)
                integer(c_int) :: c_slate_row_sums
            end function c_slate_row_sums
        end interface
        slate_row_sums = c_slate_row_sums(ctx, a, x)
    end function slate_row_sums

    ! Reads a NumPy file into A, which must have the file's shape. All ranks must see the file.
    function slate_read_npy(ctx, name, a)
        type(c_ptr), value :: ctx
        character(*), intent(in) :: name
        type(slate_matrix) :: a
        integer(c_int) :: slate_read_npy
        interface
            function c_slate_read_npy(ctx, name, a) bind(c, name='slate_read_npy')
                import
                type(c_ptr), value :: ctx
                character(kind=c_char), intent(in) :: name(*)
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_read_npy
            end function c_slate_read_npy
        end interface
        slate_read_npy = c_slate_read_npy(ctx, trim(name)//c_null_char, a)
    end function slate_read_npy

    ! Writes A to a NumPy file, in parallel. If that fails, any earlier file of that name is left unchanged.
    function slate_write_npy(ctx, name, a)
        type(c_ptr), value :: ctx
        character(*), intent(in) :: name
        type(slate_matrix) :: a
        integer(c_int) :: slate_write_npy
        interface
            function c_slate_write_npy(ctx, name, a) bind(c, name='slate_write_npy')
                import
                type(c_ptr), value :: ctx
                character(kind=c_char), intent(in) :: name(*)
                type(slate_matrix) :: a
                integer(c_int) :: c_slate_write_npy
            end function c_slate_write_npy
        end interface
        slate_write_npy = c_slate_write_npy(ctx, trim(name)//c_null_char, a)
    end function slate_write_npy

    ! Generated up to here.
end module slate
