! Distributed dense linear algebra, on block-cyclic arrays in the memory of the host or a GPU. Link with -lslate_c.
!
! A function that returns a status is collective: all ranks of its context call it with the same options and shapes. All
! get the same status, which is 0 for success, and the same message. After bad arguments nothing has changed.
module slate
    use, intrinsic :: iso_c_binding, only: c_char, c_double, c_double_complex, c_float, c_float_complex, c_int, c_ptr
    implicit none
    private :: c_char, c_double, c_double_complex, c_float, c_float_complex, c_int, c_ptr

    ! A status.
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

    ! Where an array lies, or where routines run.
    integer(c_int), parameter :: slate_host = 0, slate_device = 1

    ! The type of an element. All matrices of a call have the same.
    integer(c_int), parameter :: slate_single = 1, slate_double = 2, slate_single_complex = 3, slate_double_complex = 4

    ! This rank's array of an m x n matrix. The components from m on are those of ScaLAPACK's descriptor.
    type, bind(c) :: slate_matrix
        type(c_ptr) :: data
        integer(c_int) :: element, memory
        integer(c_int) :: m, n, mb, nb, rsrc, csrc, lld
    end type slate_matrix

    ! Some eigenvalues: all for the kind 'A', numbers il to iu for 'I', and those over vl and up to vu for 'V'.
    type, bind(c) :: slate_range
        character(kind=c_char) :: kind
        integer(c_int) :: il = 0, iu = 0
        real(c_double) :: vl = 0, vu = 0
    end type slate_range

    interface
        ! Generated from here on.

        ! Makes a context: the ranks of a communicator, which is given by its Fortran handle, as a p x q grid. With 0
        ! for both it is the most nearly square. The order is 'R' or 'C', as the ranks fill rows or columns first.
        ! The target is SLATE_HOST or SLATE_DEVICE.
        function slate_create_f(comm, p, q, order, target, ctx) bind(c)
            import
            integer(c_int), value :: comm
            integer(c_int), value :: p
            integer(c_int), value :: q
            character(kind=c_char), value :: order
            integer(c_int), value :: target
            type(c_ptr), intent(out) :: ctx
            integer(c_int) :: slate_create_f
        end function slate_create_f

        ! Frees a context, or nothing for NULL.
        subroutine slate_free(ctx) bind(c)
            import
            type(c_ptr), value :: ctx
        end subroutine slate_free

        ! The message of this thread's latest call that has a status. It is empty after a success.
        function slate_message() bind(c)
            import
            type(c_ptr) :: slate_message
        end function slate_message

        ! Copies that message into so many characters, with blanks after it and no NUL.
        subroutine slate_get_message(text, len) bind(c)
            import
            character(kind=c_char), intent(out) :: text(*)
            integer(c_int), value :: len
        end subroutine slate_get_message

        ! How many of m rows this rank owns, in blocks of mb from the first process row on, or -1 for bad arguments.
        ! It sets as many `rows` to their indices, if those are wanted.
        function slate_own_rows(ctx, m, mb, rows) bind(c)
            import
            type(c_ptr), value :: ctx
            integer(c_int), value :: m
            integer(c_int), value :: mb
            integer(c_int), intent(inout), optional :: rows(*)
            integer(c_int) :: slate_own_rows
        end function slate_own_rows

        ! The same for columns.
        function slate_own_cols(ctx, n, nb, cols) bind(c)
            import
            type(c_ptr), value :: ctx
            integer(c_int), value :: n
            integer(c_int), value :: nb
            integer(c_int), intent(inout), optional :: cols(*)
            integer(c_int) :: slate_own_cols
        end function slate_own_cols

        ! `slate_wrap` for single precision.
        function slate_wrap_s(ctx, data, m, n, nb) bind(c)
            import
            type(c_ptr), value :: ctx
            real(c_float), target :: data(1, *)
            integer(c_int), value :: m
            integer(c_int), value :: n
            integer(c_int), value :: nb
            type(slate_matrix) :: slate_wrap_s
        end function slate_wrap_s

        ! `slate_wrap` for double precision.
        function slate_wrap_d(ctx, data, m, n, nb) bind(c)
            import
            type(c_ptr), value :: ctx
            real(c_double), target :: data(1, *)
            integer(c_int), value :: m
            integer(c_int), value :: n
            integer(c_int), value :: nb
            type(slate_matrix) :: slate_wrap_d
        end function slate_wrap_d

        ! `slate_wrap` for complex numbers in single precision.
        function slate_wrap_c(ctx, data, m, n, nb) bind(c)
            import
            type(c_ptr), value :: ctx
            complex(c_float_complex), target :: data(1, *)
            integer(c_int), value :: m
            integer(c_int), value :: n
            integer(c_int), value :: nb
            type(slate_matrix) :: slate_wrap_c
        end function slate_wrap_c

        ! `slate_wrap` for complex numbers in double precision.
        function slate_wrap_z(ctx, data, m, n, nb) bind(c)
            import
            type(c_ptr), value :: ctx
            complex(c_double_complex), target :: data(1, *)
            integer(c_int), value :: m
            integer(c_int), value :: n
            integer(c_int), value :: nb
            type(slate_matrix) :: slate_wrap_z
        end function slate_wrap_z

        ! The eigenvalues of the Hermitian A in ascending order, in w, which has room for all. The triangle uplo is
        ! read and destroyed. Z, if given, gets the vectors, in its first columns. For a range of values it may have
        ! too few, and then gets as many as fit. Without a range all are found; `found` gets their number.
        function slate_heev(ctx, uplo, a, w, z, range, found) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: uplo
            type(slate_matrix) :: a
            real(c_double), intent(inout) :: w(*)
            type(slate_matrix), optional :: z
            type(slate_range), intent(in), optional :: range
            integer(c_int), intent(out), optional :: found
            integer(c_int) :: slate_heev
        end function slate_heev

        ! The same for A x = w B x (itype 1), A B x = w x (2) or B A x = w x (3). The positive definite B gets its
        ! Cholesky factor.
        function slate_hegv(ctx, itype, uplo, a, b, w, z, range, found) bind(c)
            import
            type(c_ptr), value :: ctx
            integer(c_int), value :: itype
            character(kind=c_char), value :: uplo
            type(slate_matrix) :: a
            type(slate_matrix) :: b
            real(c_double), intent(inout) :: w(*)
            type(slate_matrix), optional :: z
            type(slate_range), intent(in), optional :: range
            integer(c_int), intent(out), optional :: found
            integer(c_int) :: slate_hegv
        end function slate_hegv

        ! Overwrites the triangle uplo of the positive definite A with its Cholesky factor.
        function slate_potrf(ctx, uplo, a) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: uplo
            type(slate_matrix) :: a
            integer(c_int) :: slate_potrf
        end function slate_potrf

        ! Overwrites B with the solution of A X = B, given that factor of A.
        function slate_potrs(ctx, uplo, a, b) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: uplo
            type(slate_matrix) :: a
            type(slate_matrix) :: b
            integer(c_int) :: slate_potrs
        end function slate_potrs

        ! Factors and solves.
        function slate_posv(ctx, uplo, a, b) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: uplo
            type(slate_matrix) :: a
            type(slate_matrix) :: b
            integer(c_int) :: slate_posv
        end function slate_posv

        ! Overwrites A with its LU factors. Every rank gets all min(m, n) interchanges, as in LAPACK. Both are
        ! complete after SLATE_SINGULAR too.
        function slate_getrf(ctx, a, ipiv) bind(c)
            import
            type(c_ptr), value :: ctx
            type(slate_matrix) :: a
            integer(c_int), intent(inout) :: ipiv(*)
            integer(c_int) :: slate_getrf
        end function slate_getrf

        ! Overwrites B with the solution of A X = B, or with A's transpose or adjoint for a trans of 'T' or 'C',
        ! given those factors.
        function slate_getrs(ctx, trans, a, ipiv, b) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: trans
            type(slate_matrix) :: a
            integer(c_int), intent(in) :: ipiv(*)
            type(slate_matrix) :: b
            integer(c_int) :: slate_getrs
        end function slate_getrs

        ! Factors and solves.
        function slate_gesv(ctx, a, ipiv, b) bind(c)
            import
            type(c_ptr), value :: ctx
            type(slate_matrix) :: a
            integer(c_int), intent(inout) :: ipiv(*)
            type(slate_matrix) :: b
            integer(c_int) :: slate_gesv
        end function slate_gesv

        ! Solves A X = B, or with A's transpose or adjoint, by least squares or with the least norm. A has full rank,
        ! and is destroyed. B has max(m, n) rows: its first ones are the right-hand sides, and then the solutions.
        function slate_gels(ctx, trans, a, b) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: trans
            type(slate_matrix) :: a
            type(slate_matrix) :: b
            integer(c_int) :: slate_gels
        end function slate_gels

        ! The k = min(m, n) singular values of A in descending order, in s. A is destroyed. If given, the m x k U and
        ! the k x n VH get the vectors.
        function slate_gesvd(ctx, a, s, u, vh) bind(c)
            import
            type(c_ptr), value :: ctx
            type(slate_matrix) :: a
            real(c_double), intent(inout) :: s(*)
            type(slate_matrix), optional :: u
            type(slate_matrix), optional :: vh
            integer(c_int) :: slate_gesvd
        end function slate_gesvd

        ! C = alpha A B + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices the factors have no
        ! imaginary part.
        function slate_gemm(ctx, transa, transb, alpha, a, b, beta, c) bind(c)
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), value :: transa
            character(kind=c_char), value :: transb
            complex(c_double_complex), value :: alpha
            type(slate_matrix) :: a
            type(slate_matrix) :: b
            complex(c_double_complex), value :: beta
            type(slate_matrix) :: c
            integer(c_int) :: slate_gemm
        end function slate_gemm

        ! Generated up to here.
    end interface

    ! A context is a type(c_ptr).
    interface slate_create
        procedure slate_create_f
    end interface slate_create

    ! Describes a contiguous array on the host that has just this rank's part, in blocks of nb x nb from the grid's first
    ! rank on. The array must be a target, since later calls reach it through the result.
    interface slate_wrap
        procedure slate_wrap_s, slate_wrap_d, slate_wrap_c, slate_wrap_z
    end interface slate_wrap
end module slate
