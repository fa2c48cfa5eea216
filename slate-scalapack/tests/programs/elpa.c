/* Calls ELPA, and checks all results. The program is compiled once for each element type T, with R as its real type.
 *
 * The arguments are the number of process rows, nev, and a mode: plain, columns, communicators, banded, tuned,
 * abandoned, indefinite or nan. */
#include <complex.h>
#include <elpa/elpa.h>
#include <float.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int Csys2blacs_handle(MPI_Comm);
void Cblacs_gridinit(int *, const char *, int, int);

/* ELPA's header has no type-generic name for this routine. */
#define GENERALIZED_EIGENVALUES                                                                                      \
    _Generic((T)0, float: elpa_generalized_eigenvalues_f, double: elpa_generalized_eigenvalues_d,                    \
        float complex: elpa_generalized_eigenvalues_fc, double complex: elpa_generalized_eigenvalues_dc)

enum { N = 45, NB = 4, PADDING = 3 };
typedef double complex Whole[N][N];

static const char *mode;
static int p, q, row, col, rows, cols, lld, nev;
static Whole whole_a, whole_b, identity;

static int is_mode(const char *name) { return strcmp(mode, name) == 0; }

static void require(int holds, const char *what) {
    if (!holds) {
        printf("WRONG: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int is_tiny(double error) { return fabs(error) < 10 * N * (sizeof(R) == 4 ? FLT_EPSILON : DBL_EPSILON); }

static int global(int local, int me, int procs) { return (local / NB * procs + me) * NB + local % NB; }

static int count(int me, int procs) {
    int local = 0;
    while (global(local, me, procs) < N) local++;
    return local;
}

static T *scatter(Whole x) {
    T *local = calloc(lld * cols, sizeof(T));
    require(local != NULL, "memory");
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < rows; i++) local[i + j * lld] = x[global(i, row, p)][global(j, col, q)];
    return local;
}

static void gather(const T *local, Whole x) {
    memset(x, 0, sizeof(Whole));
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < rows; i++) x[global(i, row, p)][global(j, col, q)] = local[i + j * lld];
    MPI_Allreduce(MPI_IN_PLACE, x, 2 * N * N, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Checks that X^H M X is diagonal for the first k columns of X. The diagonal must hold values, or ones if that is
 * NULL. */
static void diagonalizes(const T *local, int k, Whole m, const R *values, const char *what) {
    static Whole x;
    gather(local, x);
    for (int i = 0; i < k; i++)
        for (int j = 0; j < k; j++) {
            double complex sum = i != j ? 0 : values ? -values[i] : -1;
            for (int r = 0; r < N; r++)
                for (int s = 0; s < N; s++) sum += conj(x[r][i]) * m[r][s] * x[s][j];
            require(is_tiny(cabs(sum)), what);
        }
}

static void fill(void) {
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            double complex x = (T)(sin(i * j + i + j + 1.0) + I * sin(0.37 * (i * i - j * j)));
            whole_a[i][j] = is_mode("banded") && abs(i - j) > NB ? 0 : x / 8;
            identity[i][j] = i == j;
            whole_b[i][j] = (T)((i == j) + x * cos(i - j) / 64);
        }
}

static elpa_t set_up(void) {
    int error = 0;
    elpa_t elpa = elpa_allocate(&error);
    const char *names[] = {"na", "nev", "nblk", "local_nrows", "local_ncols", "mpi_comm_parent"};
    const int values[] = {N, nev, NB, lld, cols, MPI_Comm_c2f(MPI_COMM_WORLD)};
    for (int i = 0; i < 6; i++) elpa_set_integer(elpa, names[i], values[i], &error);
    if (is_mode("communicators")) {
        MPI_Comm down, across;
        MPI_Comm_split(MPI_COMM_WORLD, col, row, &down);
        MPI_Comm_split(MPI_COMM_WORLD, row, col, &across);
        elpa_set_integer(elpa, "mpi_comm_rows", MPI_Comm_c2f(down), &error);
        elpa_set_integer(elpa, "mpi_comm_cols", MPI_Comm_c2f(across), &error);
    } else {
        elpa_set_integer(elpa, "process_row", row, &error);
        elpa_set_integer(elpa, "process_col", col, &error);
    }
    if (is_mode("banded")) elpa_set_integer(elpa, "bandwidth", 2 * NB, &error);
    /* ELPA's own generalized routines need a BLACS grid. */
    int context = Csys2blacs_handle(MPI_COMM_WORLD);
    Cblacs_gridinit(&context, "R", p, q);
    elpa_set_integer(elpa, "blacs_context", context, &error);
    require(elpa_setup(elpa) == ELPA_OK, "the setup");
    return elpa;
}

static void standard(elpa_t elpa) {
    R values[N], alone[N];
    int errors[2] = {1, 1};
    T *z = scatter(identity);
    elpa_eigenvectors(elpa, scatter(whole_a), values, z, &errors[0]);
    elpa_eigenvalues(elpa, scatter(whole_a), alone, &errors[1]);
    require(errors[0] == ELPA_OK && errors[1] == ELPA_OK, "the standard problem's errors");
    diagonalizes(z, nev, whole_a, values, "Z' A Z");
    diagonalizes(z, nev, identity, NULL, "Z' Z");
    double excess = 0;
    for (int i = 0; i < N; i++) {
        require(is_tiny(values[i] - alone[i]), "all values, with vectors and without");
        excess += values[i] - creal(whole_a[i][i]);
    }
    require(is_tiny(excess), "the trace");
}

static void generalized(elpa_t elpa) {
    static Whole inverse_factor;
    R alone[N], values[N];
    int error = 1;
    T *b = scatter(whole_b);
    GENERALIZED_EIGENVALUES(elpa, scatter(whole_a), b, alone, 0, &error);
    require(error == ELPA_OK, "the generalized problem's error");
    for (int is_decomposed = 1; is_decomposed >= 0; is_decomposed--) {
        T *z = scatter(identity);
        if (!is_decomposed) b = scatter(whole_b);
        elpa_generalized_eigenvectors(elpa, scatter(whole_a), b, values, z, is_decomposed, &error);
        require(error == ELPA_OK, "the generalized problem's error");
        diagonalizes(z, nev, whole_a, values, "Z' A Z with B");
        diagonalizes(z, nev, whole_b, NULL, "Z' B Z");
        diagonalizes(b, N, whole_b, NULL, "what is left in B");
        gather(b, inverse_factor);
        for (int i = 0; i < N; i++) {
            require(is_tiny(values[i] - alone[i]), "all values with B");
            for (int j = 0; j < i; j++) require(inverse_factor[i][j] == 0, "B's lower triangle");
        }
    }
}

static void refused(elpa_t elpa, int is_decomposed) {
    R values[N];
    int error = 0;
    T *a = scatter(whole_a), *before = scatter(whole_a);
    elpa_generalized_eigenvectors(elpa, a, scatter(whole_b), values, scatter(identity), is_decomposed, &error);
    require(error == ELPA_ERROR && memcmp(a, before, lld * cols * sizeof(T)) == 0, "an error, with A as it was");
    free(before);
}

static void tuned(elpa_t elpa) {
    int error = 0;
    elpa_autotune_t tuner = elpa_autotune_setup(elpa, ELPA_AUTOTUNE_FAST, ELPA_AUTOTUNE_DOMAIN_REAL, &error);
    while (elpa_autotune_step(elpa, tuner, &error)) standard(elpa);
    elpa_autotune_set_best(elpa, tuner, &error);
    standard(elpa);
}

/* Abandons autotuning three times, each time in a different way. After each, solves the standard problem. */
static elpa_t abandoned(elpa_t elpa) {
    int error = 0;
    for (int way = 0; way < 3; way++) {
        elpa_autotune_t tuner = elpa_autotune_setup(elpa, ELPA_AUTOTUNE_FAST, ELPA_AUTOTUNE_DOMAIN_REAL, &error);
        require(elpa_autotune_step(elpa, tuner, &error), "more steps");
        if (way == 0) {
            elpa_autotune_deallocate(tuner, &error);
        } else if (way == 1) {
            standard(elpa);
            require(elpa_autotune_step(elpa, tuner, &error), "more steps");
            elpa_autotune_set_best(elpa, tuner, &error);
        } else {
            elpa_deallocate(elpa, &error);
            elpa = set_up();
        }
        standard(elpa);
    }
    return elpa;
}

int main(int argc, char **argv) {
    int rank, ranks, error;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &error);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    p = atoi(argv[1]), q = ranks / p, nev = atoi(argv[2]), mode = argv[3];
    require(elpa_init(20200417) == ELPA_OK, "the version");
    fill();
    if (is_mode("indefinite")) whole_b[7][7] = -1;
    if (is_mode("nan")) whole_a[2][9] = NAN;

    /* One communicator may have several grids. */
    for (int by_columns = 0; by_columns <= is_mode("columns"); by_columns++) {
        row = by_columns ? rank % p : rank / q, col = by_columns ? rank / p : rank % q;
        rows = count(row, p), cols = count(col, q), lld = rows + (is_mode("communicators") ? PADDING : 0);
        elpa_t elpa = set_up();
        if (is_mode("indefinite") || is_mode("nan")) {
            refused(elpa, is_mode("nan"));
        } else if (is_mode("tuned")) {
            tuned(elpa);
        } else if (is_mode("abandoned")) {
            elpa = abandoned(elpa);
        } else {
            standard(elpa);
            if (!is_mode("banded")) generalized(elpa);
        }
        elpa_deallocate(elpa, &error);
    }
    if (rank == 0) printf("all is right\n");
    return MPI_Finalize();
}
