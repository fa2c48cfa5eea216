// Finds the ten lowest eigenpairs of a Hermitian tridiagonal matrix through ELPA's interface, on one process row.
#include <elpa/elpa.h>
#include <mpi.h>

#include <complex>
#include <cstdio>
#include <vector>

int main(int argc, char **argv) {
    const int n = 200, nb = 16;
    int rank, ranks, error;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    std::vector<std::complex<double>> a;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n && j / nb % ranks == rank; i++) a.push_back(i == j ? 2 : std::abs(i - j) == 1 ? -1 : 0);
    std::vector<std::complex<double>> z(a.size());
    std::vector<double> w(n);

    elpa_init(ELPA_API_VERSION);
    elpa_t solver = elpa_allocate(&error);
    elpa_set(solver, "na", n, &error);
    elpa_set(solver, "nev", 10, &error);
    elpa_set(solver, "nblk", nb, &error);
    elpa_set(solver, "local_nrows", n, &error);
    elpa_set(solver, "local_ncols", int(a.size()) / n, &error);
    elpa_set(solver, "mpi_comm_parent", MPI_Comm_c2f(MPI_COMM_WORLD), &error);
    elpa_set(solver, "process_row", 0, &error);
    elpa_set(solver, "process_col", rank, &error);
    error = elpa_setup(solver);
    if (error == ELPA_OK) elpa_eigenvectors(solver, a.data(), w.data(), z.data(), &error);
    const bool has_failed = error != ELPA_OK;
    if (rank == 0 && !has_failed) std::printf("lowest eigenvalue: %.4e\n", w[0]);

    elpa_deallocate(solver, &error);
    elpa_uninit(&error);
    MPI_Finalize();
    return has_failed;
}
