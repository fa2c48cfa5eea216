! An ordinary ScaLAPACK program that makes the same calls as BerkeleyGW's Parabands, with no reference to the drop-in.
! The ranks form pools that work concurrently. Each pool finds the lowest bands of its own k-point's Hamiltonian with
! pzheevx, and prints the errors. The arguments are the matrix order, the number of bands and the number of pools.
program parabands
    use, intrinsic :: iso_fortran_env, only: real64
    implicit none
    integer, parameter :: nb = 64
    complex(real64), parameter :: zero = (0, 0), one = (1, 0)
    integer, external :: numroc, indxl2g
    external :: blacs_pinfo, blacs_get, blacs_gridmap, blacs_gridinfo, blacs_gridexit, blacs_exit, dgsum2d
    external :: descinit, pzheevx, pzgemm, pzlaset

    integer :: n, bands, pools, pool, context, p, q, row, col, rows, cols, desc(9)
    complex(real64), allocatable :: h(:, :), z(:, :)
    real(real64), allocatable :: energies(:)

    n = argument(1, 1000)
    bands = argument(2, max(1, n/4))
    pools = argument(3, 1)

    call join_pool()
    if (pool > 0) then
        call describe_matrices()
        call solve()
        call check()
        call blacs_gridexit(context)
    end if
    call blacs_exit(0)

contains

    integer function argument(position, default)
        integer, intent(in) :: position, default
        character(20) :: text
        argument = default
        call get_command_argument(position, text)
        if (len_trim(text) > 0) read (text, *) argument
    end function argument

    ! Each pool is a nearly square, column-major grid. A rank that is left over gets pool 0.
    subroutine join_pool()
        integer :: rank, ranks, members, grid, i, k
        call blacs_pinfo(rank, ranks)
        if (pools < 1 .or. pools > ranks) error stop 'there must be a pool, and a rank for each'
        members = ranks/pools
        p = int(sqrt(real(members)))
        q = members/p
        pool = 0
        do k = 1, pools
            ! All ranks take part in making each grid.
            call blacs_get(-1, 0, grid)
            call blacs_gridmap(grid, [((k - 1)*members + i, i=0, p*q - 1)], p, p, q)
            if (rank/members == k - 1 .and. mod(rank, members) < p*q) then
                pool = k
                context = grid
            end if
        end do
    end subroutine join_pool

    subroutine describe_matrices()
        integer :: info
        call blacs_gridinfo(context, p, q, row, col)
        rows = numroc(n, nb, row, 0, p)
        cols = numroc(n, nb, col, 0, q)
        call descinit(desc, n, n, nb, nb, 0, 0, context, max(1, rows), info)
        allocate (h(desc(9), cols), z(desc(9), cols), energies(n))
    end subroutine describe_matrices

    ! A kinetic energy on the diagonal, and a potential that looks random and differs between pools.
    subroutine fill_hamiltonian()
        real(real64) :: x, y
        integer :: i, j
        do j = 1, cols
            y = indxl2g(j, nb, col, 0, q)
            do i = 1, rows
                x = indxl2g(i, nb, row, 0, p)
                h(i, j) = cmplx(cos(pool*x*y), sin((x - y)*(x*y + pool)), real64)
                if (nint(x) == nint(y)) h(i, j) = h(i, j) + x
            end do
        end do
    end subroutine fill_hamiltonian

    subroutine solve()
        complex(real64), allocatable :: work(:)
        real(real64), allocatable :: rwork(:)
        integer, allocatable :: iwork(:)
        real(real64) :: gap(p*q)
        integer :: lengths(3), ifail(n), iclustr(2*p*q), values, vectors, info, pass

        call fill_hamiltonian()
        allocate (work(1), rwork(3), iwork(1))
        lengths = -1
        ! The first pass asks for the workspace.
        do pass = 1, 2
            call pzheevx('V', 'I', 'L', n, h, 1, 1, desc, 0.0_real64, 0.0_real64, 1, bands, 2*tiny(gap), &
                         values, vectors, energies, 1.0e-3_real64, z, 1, 1, desc, &
                         work, lengths(1), rwork, lengths(2), iwork, lengths(3), ifail, iclustr, gap, info)
            if (info /= 0) error stop 'pzheevx failed'
            if (pass == 2) exit
            ! ScaLAPACK's answer omits the workspace to orthogonalise the vectors of a cluster, so add it.
            lengths = [int(real(work(1))), int(rwork(1)) + (bands - 1)*n, iwork(1)]
            deallocate (work, rwork, iwork)
            allocate (work(lengths(1)), rwork(lengths(2)), iwork(lengths(3)))
        end do
        if (values /= bands .or. vectors /= bands) error stop 'pzheevx found another number of bands'
    end subroutine solve

    ! Checks the errors H Z - Z E and Z'Z - I, in units of n epsilon.
    subroutine check()
        complex(real64), allocatable :: r(:, :)
        real(real64) :: residual, orthogonality
        integer :: j

        call fill_hamiltonian()
        allocate (r(desc(9), cols), source=zero)
        do j = 1, numroc(bands, nb, col, 0, q)
            r(:rows, j) = z(:rows, j)*energies(indxl2g(j, nb, col, 0, q))
        end do
        call pzgemm('N', 'N', n, bands, n, one, h, 1, 1, desc, z, 1, 1, desc, -one, r, 1, 1, desc)
        residual = frobenius(r)/frobenius(h)/(n*epsilon(residual))
        r = zero
        call pzlaset('A', bands, bands, zero, one, r, 1, 1, desc)
        call pzgemm('C', 'N', bands, bands, n, one, z, 1, 1, desc, z, 1, 1, desc, -one, r, 1, 1, desc)
        orthogonality = frobenius(r)/(n*epsilon(residual))

        if (row == 0 .and. col == 0) print '(5(a, i0), 2(a, f6.3), a)', '  pool ', pool, ': ', bands, ' bands of ', n, &
            ' on a ', p, 'x', q, ' grid, residual', residual, ', orthogonality', orthogonality, ' (in n epsilon)'
        if (.not. (residual < 10 .and. orthogonality < 10)) error stop 'the eigenpairs are wrong'
    end subroutine check

    ! Returns the Frobenius norm. A plain sum propagates NaN, whereas the comparisons in pzlange can lose it.
    real(real64) function frobenius(local)
        complex(real64), intent(in) :: local(:, :)
        real(real64) :: squares(1)
        squares = sum(abs(local(:rows, :))**2)
        call dgsum2d(context, 'All', ' ', 1, 1, squares, 1, -1, -1)
        frobenius = sqrt(squares(1))
    end function frobenius

end program parabands
