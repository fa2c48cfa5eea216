! A self-consistent tight-binding chain with an overlap matrix. The program saves its density matrix at each step, and
! restarts from that file if it exists.
program self_consistent
    use, intrinsic :: iso_c_binding, only: dp => c_double, c_ptr
    use mpi, only: mpi_comm_world, mpi_comm_rank, mpi_init, mpi_finalize
    use slate
    implicit none
    integer, parameter :: n = 120, occupied = n/2, nb = 16
    real(dp), parameter :: repulsion = 2
    complex(dp), parameter :: one = 1, mixing = 0.5_dp
    character(*), parameter :: restart = 'density.npy'
    real(dp), allocatable, target :: local(:, :, :)
    type(slate_matrix) :: bare, overlap, factor, density, work, orbitals
    integer, allocatable :: i(:, :), j(:, :)
    integer :: rows(n), cols(n), height, width, rank, status, step
    complex(dp) :: charges(n), electrons, energy
    real(dp) :: levels(n), shifts(n), change
    logical :: is_restarted
    type(c_ptr) :: ctx

    call mpi_init(status)
    call mpi_comm_rank(mpi_comm_world, rank, status)
    call check(slate_create(mpi_comm_world, 0, 0, 'R', slate_host, ctx))
    height = slate_own_rows(ctx, n, nb, rows)
    width = slate_own_cols(ctx, n, nb, cols)
    allocate (i, source=spread(rows(:height), 2, width))
    allocate (j, source=spread(cols(:width), 1, height))
    allocate (local(height, width, 6))
    bare = slate_wrap(ctx, local(:, :, 1), n, n, nb)
    overlap = slate_wrap(ctx, local(:, :, 2), n, n, nb)
    density = slate_wrap(ctx, local(:, :, 3), n, n, nb)
    work = slate_wrap(ctx, local(:, :, 4), n, n, nb)
    factor = slate_wrap(ctx, local(:, :, 5), n, n, nb)
    orbitals = slate_submatrix(ctx, slate_wrap(ctx, local(:, :, 6), n, n, nb), 1, 1, n, occupied)

    local(:, :, 1) = merge((-1)**i, merge(-1, 0, abs(i - j) == 1), i == j)
    local(:, :, 2) = merge(1.0_dp, merge(0.1_dp, 0.0_dp, abs(i - j) == 1), i == j)
    local(:, :, 3) = merge(1, 0, i == j)
    inquire (file=restart, exist=is_restarted)
    if (is_restarted) call check(slate_read_npy(ctx, restart, density))
    call check(slate_redistribute(ctx, ctx, overlap, factor))
    call check(slate_potrf(ctx, 'L', factor))

    do step = 1, 100
        ! Mulliken's charges shift the sites' levels.
        call check(slate_redistribute(ctx, ctx, density, work))
        call check(slate_hadamard(ctx, overlap, work))
        call check(slate_row_sums(ctx, work, charges))
        shifts = repulsion*(real(charges) - 1)
        local(:, :, 4) = local(:, :, 2)*(spread(shifts(rows(:height)), 2, width) + spread(shifts(cols(:width)), 1, height))/2
        call check(slate_add(ctx, 'N', one, bare, one, work))
        call check(slate_hegv_factored(ctx, 1, 'L', work, factor, levels, orbitals, slate_range('I', 1, occupied)))

        ! The change of the density matrix: Z f Z^H - P, with two electrons in each orbital.
        call check(slate_redistribute(ctx, ctx, density, work))
        call check(slate_herk(ctx, 'L', 'N', 2.0_dp, orbitals, -1.0_dp, work))
        call check(slate_fill_other_triangle(ctx, 'H', 'L', work))
        call check(slate_add(ctx, 'N', mixing, work, one, density))
        call check(slate_write_npy(ctx, restart, density))
        call check(slate_norm(ctx, 'M', work, change))
        if (change < 1e-9_dp) exit
    end do
    if (change >= 1e-9_dp) error stop 'not converged; run it again to go on'

    call check(slate_trace_of_product(ctx, density, overlap, electrons))
    call check(slate_trace_of_product(ctx, density, bare, energy))
    if (rank == 0) print '(a, i0, 2(a, f0.6))', 'converged at step ', step, ': ', real(electrons), &
        ' electrons, with a band energy of ', real(energy)
    call slate_free(ctx)
    call mpi_finalize(status)

contains

    subroutine check(outcome)
        integer, intent(in) :: outcome
        if (outcome /= slate_success) error stop slate_message()
    end subroutine check
end program self_consistent
