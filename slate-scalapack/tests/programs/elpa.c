/* Calls ELPA, and checks all results. The program is compiled once for each element type T, with R as its real type.
 *
 * The arguments are the number of process rows, nev, and a mode: plain, columns, communicators, banded, tuned,
 * abandoned, indefinite, nan, alone, others, products, settings or files. With ON_GPU, the mode gpu passes arrays in
 * the memory of the stand-in for a GPU. */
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

/* ELPA's header has no working type-generic names for some routines. */
#define FOR_REAL(stem) _Generic((R)0, float: stem##_f, double: stem##_d)
#define GENERALIZED_EIGENVALUES                                                                                      \
    _Generic((T)0, float: elpa_generalized_eigenvalues_f, double: elpa_generalized_eigenvalues_d,                    \
        float complex: elpa_generalized_eigenvalues_fc, double complex: elpa_generalized_eigenvalues_dc)

#ifndef ORDER
#define ORDER 45
#endif
enum { N = ORDER, NB = 4, PADDING = 3 };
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
    const int values[] = {N, nev, NB, lld, cols, MPI_Comm_c2f(is_mode("alone") ? MPI_COMM_SELF : MPI_COMM_WORLD)};
    for (int i = 0; i < 6; i++) elpa_set_integer(elpa, names[i], values[i], &error);
    if (is_mode("alone")) {
        /* This is how ELSI solves a tridiagonal problem. */
        elpa_set_integer(elpa, "mpi_comm_rows", MPI_Comm_c2f(MPI_COMM_SELF), &error);
        elpa_set_integer(elpa, "mpi_comm_cols", MPI_Comm_c2f(MPI_COMM_SELF), &error);
    } else if (is_mode("communicators")) {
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

/* Reduces the generalized problem by hand, as ELSI and ABACUS do. */
static void reduced_by_hand(elpa_t elpa) {
    static Whole found;
    int errors[3] = {1, 1, 1};
    T *u = scatter(whole_b), *c = scatter(identity);
    elpa_cholesky(elpa, u, &errors[0]);
    elpa_hermitian_multiply(elpa, 'F', 'F', N, u, u, lld, cols, c, lld, cols, &errors[1]);
    gather(c, found);
    for (int i = 0; i < N * N; i++) require(is_tiny(cabs(found[i / N][i % N] - whole_b[i / N][i % N])), "U' U");
    elpa_invert_triangular(elpa, u, &errors[2]);
    diagonalizes(u, N, whole_b, NULL, "the inverse of U");
    for (int i = 0; i < 3; i++) require(errors[i] == ELPA_OK, "the errors of the reduction");
}

/* Multiplies with each triangle of A and of C, for a B with fewer columns. */
static void products(elpa_t elpa) {
    static Whole found;
    const int width = N - 7;
    for (int variant = 0; variant < 9; variant++) {
        const char of_a = "ULF"[variant / 3], of_c = "ULF"[variant % 3];
        int error = 1;
        T *c = scatter(identity);
        elpa_hermitian_multiply(elpa, of_a, of_c, width, scatter(whole_a), scatter(whole_b), lld, cols, c, lld,
                                cols, &error);
        gather(c, found);
        for (int i = 0; i < N; i++)
            for (int j = of_c == 'U' ? i : 0; j < width && (of_c != 'L' || j <= i); j++) {
                double complex sum = -found[i][j];
                for (int k = of_a == 'L' ? i : 0; k <= (of_a == 'U' ? i : N - 1); k++)
                    sum += conj(whole_a[k][i]) * whole_b[k][j];
                require(error == ELPA_OK && is_tiny(cabs(sum)), "a product");
            }
    }
}

/* Solves a tridiagonal and a skew-symmetric problem, whose arrays are real whatever T is. */
static void real_problems(elpa_t elpa) {
    static Whole m;
    R values[N], alone[N], beside[N];
    int errors[3] = {1, 1, 1}, size = lld * cols;
    R *a = calloc(4 * size + 1, sizeof(R)), *again = a + size, *parts = again + size;
    T *z = scatter(identity);
    require(a != NULL, "memory");
    memset(m, 0, sizeof m);
    for (int i = 0; i < N; i++) {
        m[i][i] = values[i] = sin(i * i) / 4, beside[i] = cos(3 * i) / 4;
        if (i > 0) m[i][i - 1] = m[i - 1][i] = beside[i - 1];
    }
    FOR_REAL(elpa_solve_tridiagonal)(elpa, values, beside, parts, errors);
    for (int i = 0; i < size; i++) z[i] = parts[i];
    diagonalizes(z, nev, m, values, "Z' T Z");
    diagonalizes(z, nev, identity, NULL, "Z' Z of T");
    double excess = 0;
    for (int i = 0; i < N; i++) excess += values[i] - creal(m[i][i]);
    require(is_tiny(excess), "the trace of T");
    if (sizeof(T) == sizeof(R)) return;

    /* The pairs of A are those of the Hermitian matrix -i A. */
    for (int i = 0; i < N * N; i++) m[i / N][i % N] = -I * cimag(whole_a[i / N][i % N]);
    for (int j = 0; j < cols; j++)
        for (int i = 0; i < rows; i++)
            a[i + j * lld] = again[i + j * lld] = -cimag(m[global(i, row, p)][global(j, col, q)]);
    elpa_skew_eigenvectors(elpa, a, values, parts, &errors[1]);
    FOR_REAL(elpa_skew_eigenvalues_a_h_a)(elpa, again, alone, &errors[2]);
    for (int i = 0; i < size; i++) z[i] = parts[i] + I * parts[size + i];
    diagonalizes(z, nev, m, values, "Z' A Z of a skew-symmetric A");
    diagonalizes(z, nev, identity, NULL, "Z' Z of a skew-symmetric A");
    for (int i = 0; i < N; i++) require(is_tiny(values[i] - alone[i]) && !errors[i % 3], "the skew-symmetric values");
}

static void settings(elpa_t elpa) {
    int error = 1, value = 0;
    double threshold = 0;
    elpa_set(elpa, "solver", ELPA_SOLVER_2STAGE, &error);
    require(error == ELPA_OK && ELPA_2STAGE_REAL_AMD_GPU == 19 && ELPA_2STAGE_COMPLEX_AMD_GPU == 23, "the solver");
    elpa_set(elpa, "real_kernel", ELPA_2STAGE_REAL_GENERIC, &error);
    require(error == ELPA_OK, "a kernel");
    elpa_set(elpa, "solver", 9, &error);
    require(error == ELPA_ERROR_ENTRY_INVALID_VALUE, "an invalid value");
    elpa_set(elpa, "na", 7, &error);
    require(error == ELPA_ERROR_ENTRY_ALREADY_SET, "a second order");
    elpa_set(elpa, "no such thing", 1, &error);
    require(strcmp(elpa_strerr(error), "ELPA_ERROR_ENTRY_NOT_FOUND") == 0, "an unknown name");
    elpa_get(elpa, "mpi_comm_rows", &value, &error);
    MPI_Comm_rank(MPI_Comm_f2c(value), &value);
    require(error == ELPA_OK && value == row, "the communicator that the setup has made");
    elpa_set(elpa, "thres_pd_double", 0.25, &error);
    elpa_get(elpa, "thres_pd_double", &threshold, &error);
    require(error == ELPA_OK && threshold == 0.25, "a real setting");
}

/* Debian's ELPA cannot read its own files, so only the replacement runs this. */
static void files(elpa_t elpa) {
    int error = 1, value = 0;
    const char *file = "elpa-settings.txt";
    elpa_set(elpa, "solver", ELPA_SOLVER_2STAGE, &error);
    elpa_store_settings(elpa, file, &error);
    MPI_Barrier(MPI_COMM_WORLD);
    elpa_t other = set_up();
    elpa_load_settings(other, file, &error);
    elpa_get(other, "solver", &value, &error);
    require(error == ELPA_OK && value == ELPA_SOLVER_2STAGE, "a setting from a file");
    MPI_Barrier(MPI_COMM_WORLD);
    if (row + col == 0) remove(file);
    elpa_deallocate(other, &error);
}

#ifdef ON_GPU
int hipSetDevice(int), hipMalloc(void **, size_t), hipStreamCreateWithPriority(void **, unsigned, int);
int hipMemcpyHtoDAsync(void *, void *, size_t, void *), hipMemcpyDtoHAsync(void *, void *, size_t, void *);
int hipStreamSynchronize(void *);

static void on_gpu(elpa_t elpa) {
    void *stream, *a, *ev, *z;
    size_t bytes = lld * cols * sizeof(T);
    R values[N];
    T *host = scatter(whole_a);
    int error = 1;
    require(!hipSetDevice(row * q + col) && !hipStreamCreateWithPriority(&stream, 1, 0), "the GPU");
    require(!hipMalloc(&a, bytes) && !hipMalloc(&z, bytes) && !hipMalloc(&ev, sizeof values), "its memory");
    /* The name that spells out the type finds out by itself where each array is. */
    for (int is_spelled_out = 0; is_spelled_out < 2; is_spelled_out++) {
        hipMemcpyHtoDAsync(a, scatter(whole_a), bytes, stream), hipMemcpyHtoDAsync(z, scatter(identity), bytes, stream);
        if (is_spelled_out) elpa_eigenvectors_double_complex(elpa, a, values, z, &error);
        else elpa_eigenvectors_d_ptr_dc(elpa, a, ev, z, &error);
        if (!is_spelled_out) hipMemcpyDtoHAsync(values, ev, sizeof values, stream);
        require(!error && !hipMemcpyDtoHAsync(host, z, bytes, stream) && !hipStreamSynchronize(stream), "the solver");
        diagonalizes(host, nev, whole_a, values, "Z' A Z on the GPU");
    }
    hipMemcpyHtoDAsync(a, scatter(whole_b), bytes, stream);
    elpa_cholesky_d_ptr_dc(elpa, a, &error);
    elpa_invert_trm_d_ptr_dc(elpa, a, &error);
    require(!error && !hipMemcpyDtoHAsync(host, a, bytes, stream) && !hipStreamSynchronize(stream), "the inverse");
    diagonalizes(host, N, whole_b, NULL, "the inverse of U on the GPU");
}
#endif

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
        } else if (is_mode("others") || is_mode("alone")) {
            reduced_by_hand(elpa);
            real_problems(elpa);
        } else if (is_mode("products")) {
            products(elpa);
        } else if (is_mode("files")) {
            files(elpa);
        } else if (is_mode("settings")) {
            settings(elpa);
#ifdef ON_GPU
        } else if (is_mode("gpu")) {
            on_gpu(elpa);
#endif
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
