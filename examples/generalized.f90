! The lowest tones of a string, by linear finite elements: K x = w M x.
program generalized
    use, intrinsic :: iso_c_binding, only: c_double, c_ptr
    use mpi, only: mpi_comm_world, mpi_init, mpi_finalize
    use slate
    implicit none
    integer, parameter :: n = 200, nb = 16
    real(c_double), allocatable, target :: k(:, :), m(:, :), x(:, :)
    integer, allocatable :: distance(:, :)
    real(c_double) :: w(n)
    integer :: rows(n), cols(n), height, width, status
    type(c_ptr) :: ctx

    call mpi_init(status)
    if (slate_create(mpi_comm_world, 0, 0, 'R', slate_host, ctx) /= slate_success) error stop slate_message()
    height = slate_own_rows(ctx, n, nb, rows)
    width = slate_own_cols(ctx, n, nb, cols)
    allocate (distance, source=abs(spread(rows(:height), 2, width) - spread(cols(:width), 1, height)))
    allocate (k, source=merge(2, merge(-1, 0, distance == 1), distance == 0)*(n + 1.0_c_double))
    allocate (m, x, source=merge(4, merge(1, 0, distance == 1), distance == 0)/(6*(n + 1.0_c_double)))
    status = slate_hegv(ctx, 1, 'L', slate_wrap(ctx, k, n, n, nb), slate_wrap(ctx, m, n, n, nb), w, slate_wrap(ctx, x, n, n, nb))
    if (status /= slate_success) error stop slate_message()
    print '(a, 2(1x, f0.4))', 'lowest:', w(:2)
    call slate_free(ctx)
    call mpi_finalize(status)
end program generalized
