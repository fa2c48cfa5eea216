! A program that passes device pointers to ELPA from Fortran, on one rank. The GPU is the tests' stand-in.
program elpa_on_gpu
    use, intrinsic :: iso_c_binding, only: c_double, c_int, c_loc, c_ptr, c_size_t
    use elpa, only: elpa_t, elpa_init, elpa_allocate, elpa_ok
    use mpi, only: mpi_comm_world, mpi_init, mpi_finalize
    implicit none
    integer, parameter :: n = 9
    character(*), parameter :: names(8) = [character(15) :: 'na', 'nev', 'nblk', 'local_nrows', 'local_ncols', 'process_row', &
                                           'process_col', 'mpi_comm_parent']
    class(elpa_t), pointer :: solver
    real(c_double), target :: a(n, n), values(n)
    type(c_ptr) :: stream, on_gpu(3)
    integer :: settings(8), error, i, j

    interface
        integer(c_int) function upload(to, from, bytes, queue) bind(c, name='hipMemcpyHtoDAsync')
            import
            type(c_ptr), value :: to, from, queue
            integer(c_size_t), value :: bytes
        end function upload
        integer(c_int) function download(to, from, bytes, queue) bind(c, name='hipMemcpyDtoHAsync')
            import
            type(c_ptr), value :: to, from, queue
            integer(c_size_t), value :: bytes
        end function download
        integer(c_int) function set_device(number) bind(c, name='hipSetDevice')
            import
            integer(c_int), value :: number
        end function set_device
        integer(c_int) function malloc_on_gpu(address, bytes) bind(c, name='hipMalloc')
            import
            type(c_ptr) :: address
            integer(c_size_t), value :: bytes
        end function malloc_on_gpu
        integer(c_int) function create(queue, flags, priority) bind(c, name='hipStreamCreateWithPriority')
            import
            type(c_ptr) :: queue
            integer(c_int), value :: flags, priority
        end function create
        integer(c_int) function synchronize(queue) bind(c, name='hipStreamSynchronize')
            import
            type(c_ptr), value :: queue
        end function synchronize
    end interface

    call mpi_init(error)
    call require(elpa_init(20200417))
    solver => elpa_allocate(error)
    settings = [n, n, 4, n, n, 0, 0, mpi_comm_world]
    do i = 1, 8
        call solver%set(trim(names(i)), settings(i), error)
    end do
    call require(solver%setup())

    call require(set_device(0))
    call require(create(stream, 1, 0))
    do i = 1, 3
        call require(malloc_on_gpu(on_gpu(i), 8_c_size_t*n*n))
    end do
    a = reshape([((merge(2, merge(-1, 0, abs(i - j) == 1), i == j), i=1, n), j=1, n)], [n, n])
    call require(upload(on_gpu(1), c_loc(a), 8_c_size_t*n*n, stream))
    call solver%eigenvectors_double(on_gpu(1), on_gpu(2), on_gpu(3), error)
    call require(error)
    call require(download(c_loc(values), on_gpu(2), 8_c_size_t*n, stream))
    call require(download(c_loc(a), on_gpu(3), 8_c_size_t*n*n, stream))
    call require(synchronize(stream))
    if (.not. all(abs(values - [(2 - 2*cos(i*acos(-1.0_c_double)/(n + 1)), i=1, n)]) < 1.0e-14_c_double)) error stop 'the values'
    if (.not. all(abs((2 - values)*a(1, :) - a(2, :)) + abs(norm2(a, 1) - 1) < 1.0e-14_c_double)) error stop 'the vectors'
    print '(a)', 'all is right'
    call mpi_finalize(error)

contains

    subroutine require(status)
        integer, intent(in) :: status
        if (status /= elpa_ok) error stop 'a call has failed'
    end subroutine require

end program elpa_on_gpu
