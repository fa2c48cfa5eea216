/* Calls every routine, and checks the results and the errors. The program is compiled once for each element type T.
 * With ON_GPU, the arrays are in the memory of the stand-in for a GPU. */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <slate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 30, K = 11, NB = 4 };
typedef double complex Whole[N][N];

static slate_context *ctx;
static int rank;
static Whole general, hermitian, metric, identity;

#define REQUIRE(holds) \
    ((holds) ? 0 : (printf("WRONG: line %d: %s\n", __LINE__, slate_message()), MPI_Abort(MPI_COMM_WORLD, 1)))
#define FAILS(call, status, phrase) REQUIRE((call) == (status) && strstr(slate_message(), phrase))

#ifdef ON_GPU
int hipSetDevice(int), hipMalloc(void **, size_t), hipStreamCreateWithPriority(void **, unsigned, int);
int hipStreamSynchronize(void *);
int hipMemcpyHtoDAsync(void *, void *, size_t, void *), hipMemcpyDtoHAsync(void *, void *, size_t, void *);
static void *stream;
static const int target = SLATE_DEVICE;
#else
static const int target = SLATE_HOST;
#endif

static slate_matrix scatter(Whole x, int m, int n) {
    int rows[N], cols[N], height = slate_own_rows(ctx, m, NB, rows), width = slate_own_cols(ctx, n, NB, cols);
    T *local = calloc(N * N, sizeof(T));
    slate_matrix a = slate_wrap(ctx, local, m, n, NB);
    for (int j = 0; j < width; j++)
        for (int i = 0; i < height; i++) local[i + j * a.lld] = x[rows[i] - 1][cols[j] - 1];
#ifdef ON_GPU
    /* The library waits for the copy. */
    a.memory = SLATE_DEVICE;
    REQUIRE(!hipMalloc(&a.data, sizeof(T[N * N])) && !hipMemcpyHtoDAsync(a.data, local, sizeof(T[N * N]), stream));
#endif
    return a;
}

static void gather(slate_matrix a, Whole x) {
    int rows[N], cols[N], height = slate_own_rows(ctx, a.m, NB, rows), width = slate_own_cols(ctx, a.n, NB, cols);
    T *local = a.data;
#ifdef ON_GPU
    static T copy[N * N];
    local = copy;
    REQUIRE(!hipMemcpyDtoHAsync(copy, a.data, sizeof copy, stream) && !hipStreamSynchronize(stream));
#endif
    memset(x, 0, sizeof(Whole));
    for (int j = 0; j < width; j++)
        for (int i = 0; i < height; i++) x[rows[i] - 1][cols[j] - 1] = local[i + j * a.lld];
    MPI_Allreduce(MPI_IN_PLACE, x, 2 * N * N, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Returns whether A X, or A^H X if is_adjoint, equals B times the diagonal matrix in the first m rows and k columns. */
static int solves(Whole a, int is_adjoint, slate_matrix solution, Whole b, const double *diagonal, int m, int k) {
    static Whole x;
    gather(solution, x);
    for (int i = 0; i < m; i++)
        for (int j = 0; j < k; j++) {
            double complex sum = -b[i][j] * (diagonal ? diagonal[j] : 1);
            for (int l = 0; l < N; l++) sum += (is_adjoint ? conj(a[l][i]) : a[i][l]) * x[l][j];
            if (!(cabs(sum) < 10 * N * (fabs(creal((T)(1 + 1e-10)) - 1) > 0 ? DBL_EPSILON : FLT_EPSILON))) return 0;
        }
    return 1;
}

static void eigenproblems(void) {
    static Whole x;
    double w[N], some[N];
    int found = 0;
    slate_matrix a = scatter(hermitian, N, N), z = scatter(identity, N, N);
    REQUIRE(!slate_heev(ctx, 'u', &a, w, &z, NULL, NULL) && !*slate_message());
    gather(z, x);
    REQUIRE(solves(hermitian, 0, z, x, w, N, N) && solves(x, 1, z, identity, NULL, N, N));

    a = scatter(hermitian, N, N), z = scatter(identity, N, 2);
    REQUIRE(!slate_heev(ctx, 'L', &a, some, &z,
                        &(slate_range){'V', .vl = (w[2] + w[3]) / 2, .vu = (w[7] + w[8]) / 2}, &found));
    gather(z, x);
    REQUIRE(found == 5 && fabs(some[4] - w[7]) < 1e-5 && solves(hermitian, 0, z, x, w + 3, N, 2));

    slate_matrix b = scatter(metric, N, N), bz = scatter(identity, N, N);
    a = scatter(hermitian, N, N), z = scatter(identity, N, N);
    REQUIRE(!slate_hegv(ctx, 1, 'L', &a, &b, w, &z, &(slate_range){'I', .il = 2, .iu = K + 1}, &found) && found == K);
    b = scatter(metric, N, N);
    REQUIRE(!slate_gemm(ctx, 'C', 'N', 1, &b, &z, 0, &bz));
    gather(bz, x);
    REQUIRE(solves(metric, 0, z, x, NULL, N, N) && solves(hermitian, 0, z, x, w, N, K) &&
            solves(x, 1, z, identity, NULL, K, K));
}

static void linear_systems(void) {
    int ipiv[N];
    slate_matrix a = scatter(metric, N, N), b = scatter(hermitian, N, K);
    REQUIRE(!slate_posv(ctx, 'L', &a, &b) && solves(metric, 0, b, hermitian, NULL, N, K));
    a = scatter(metric, N, N), b = scatter(hermitian, N, K);
    REQUIRE(!slate_potrf(ctx, 'U', &a) && !slate_potrs(ctx, 'U', &a, &b) &&
            solves(metric, 0, b, hermitian, NULL, N, K));
    a = scatter(general, N, N), b = scatter(hermitian, N, K);
    REQUIRE(!slate_gesv(ctx, &a, ipiv, &b) && solves(general, 0, b, hermitian, NULL, N, K));
    a = scatter(general, N, N), b = scatter(hermitian, N, K);
    REQUIRE(!slate_getrf(ctx, &a, ipiv) && ipiv[0] == N);
    REQUIRE(!slate_getrs(ctx, 'C', &a, ipiv, &b) && solves(general, 1, b, hermitian, NULL, N, K));
    a = scatter(general, N, K), b = scatter(hermitian, N, 3);
    REQUIRE(!slate_gels(ctx, 'C', &a, &b) && solves(general, 1, b, hermitian, NULL, K, 3));
}

static void singular_values(void) {
    static Whole x;
    double s[K];
    slate_matrix a = scatter(general, N, K), u = scatter(identity, N, K), vh = scatter(identity, K, K);
    REQUIRE(!slate_gesvd(ctx, &a, s, &u, &vh) && s[0] > s[K - 1]);
    slate_matrix one = scatter(identity, K, K), v = scatter(identity, K, K);
    REQUIRE(!slate_gemm(ctx, 'C', 'N', 1, &vh, &one, 0, &v));
    gather(u, x);
    REQUIRE(solves(general, 0, v, x, s, N, K));
}

static double complex squared(double x, void *calls) { return ++*(int *)calls, x * x; }

static void functions_and_factors(void) {
    static Whole x;
    double w[N], expected[N];
    double complex tau[K];
    int calls = 0, found = 0;
    slate_matrix a = scatter(hermitian, N, N), c = scatter(identity, N, N);
    REQUIRE(!slate_funmh(ctx, 'U', &a, squared, &calls, &c) && calls == N);
    gather(c, x);
    REQUIRE(solves(hermitian, 0, scatter(hermitian, N, N), x, NULL, N, N));

    slate_matrix b = scatter(metric, N, N);
    a = scatter(hermitian, N, N);
    REQUIRE(!slate_hegv(ctx, 1, 'U', &a, &b, expected, NULL, NULL, NULL));
    a = scatter(hermitian, N, N);
    REQUIRE(!slate_hegv_factored(ctx, 1, 'U', &a, &b, w, NULL, NULL, NULL) && fabs(w[3] - expected[3]) < 1e-5);
    a = scatter(hermitian, N, N), b = scatter(metric, N, N);
    REQUIRE(!slate_hegv_with_cutoff(ctx, 'L', &a, &b, 1e-3, w, &c, NULL, &found));
    REQUIRE(found == N && fabs(w[3] - expected[3]) < 1e-5);

    a = scatter(general, N, K), c = scatter(identity, K, K);
    REQUIRE(!slate_polar(ctx, 'R', &a, &c));
    gather(a, x);
    REQUIRE(solves(x, 0, c, general, NULL, N, K) && solves(x, 1, a, identity, NULL, K, K));

    /* A R^-1 is the explicit Q. */
    a = scatter(general, N, K), b = scatter(general, N, K), c = scatter(identity, N, K);
    slate_matrix r = slate_submatrix(ctx, &a, 1, 1, K, K);
    REQUIRE(!slate_geqrf(ctx, &a, tau) && !slate_ungqr(ctx, &a, tau, &c));
    REQUIRE(!slate_trsm(ctx, 'R', 'U', 'N', 'N', 1, &r, &b));
    gather(c, x);
    REQUIRE(solves(identity, 0, b, x, NULL, N, K));
}

static void submatrices_and_other_grids(void) {
    static Whole x;
    double complex diagonal[N], trace;
    slate_matrix a = scatter(general, N, N), b = scatter(identity, N, N);
    slate_matrix outer = slate_submatrix(ctx, &a, 4, 7, 25, 20), from = slate_submatrix(ctx, &outer, 7, 2, K, K + 2);
    slate_matrix to = slate_submatrix(ctx, &b, 6, 15, K + 2, K);
    REQUIRE(!slate_add(ctx, 'T', 2, &from, 0, &to) && !slate_scale(ctx, 0.5, &to));
    gather(b, x);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            if (i >= 5 && i < 5 + K + 2 && j >= 14 && j < 14 + K) REQUIRE(x[i][j] == general[9 + j - 14][7 + i - 5]);
            else REQUIRE(x[i][j] == identity[i][j]);
        }
    REQUIRE(!slate_diagonal(ctx, &from, diagonal) && diagonal[2] == general[11][9]);
    to = slate_submatrix(ctx, &outer, 2, 1, 25, 1);
    FAILS(slate_trace(ctx, &to, &trace), SLATE_ARGUMENT, "LLD");

    slate_context *line;
    int size;
    static T local[N * N];
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    REQUIRE(!slate_create_with_options(MPI_COMM_WORLD, size, 1, 'R', target,
                                       &(slate_options){.cancellable = 1}, &line));
    slate_matrix moved = slate_wrap(line, local, N, N, 3);
    REQUIRE(!slate_redistribute(line, ctx, &a, &moved));
    if (rank == size - 1) slate_cancel(line);
    FAILS(slate_scale(line, 2, &moved), SLATE_CANCELLED, "cancelled");
    REQUIRE(!slate_redistribute(ctx, line, &moved, &b) && solves(identity, 0, b, general, NULL, N, N));
    slate_free(line);
}

static void errors(void) {
    static Whole x;
    double w[N];
    int ipiv[N] = {0};
    slate_context *none = NULL;
    slate_matrix a = scatter(hermitian, N, N), b = scatter(identity, N, K), bad = a;
    FAILS(slate_create(MPI_COMM_WORLD, 5, 5, 'R', SLATE_HOST, &none), SLATE_GRID, "5x5");
    FAILS(slate_create(MPI_COMM_NULL, 0, 0, 'R', SLATE_HOST, &none), SLATE_ARGUMENT, "MPI_COMM_NULL");
    FAILS(slate_potrf(none, 'L', &a), SLATE_ARGUMENT, "the context is NULL");
    FAILS(slate_potrf(ctx, rank ? 'L' : 'X', &a), SLATE_ARGUMENT, "uplo is 'X'");
    FAILS(slate_potrf(ctx, 'L', rank ? &a : NULL), SLATE_ARGUMENT, "A is NULL");
    FAILS(slate_potrf(ctx, 'L', &b), SLATE_SHAPE, "square");
    FAILS(slate_heev(ctx, 'L', &a, rank ? w : NULL, NULL, NULL, NULL), SLATE_ARGUMENT, "w is NULL");
    FAILS(slate_heev(ctx, 'L', &a, w, &a, NULL, NULL), SLATE_ARGUMENT, "A and Z are the same array");
    FAILS(slate_heev(ctx, 'L', &a, w, NULL, &(slate_range){'I', .il = 0, .iu = 2}, NULL), SLATE_ARGUMENT, "il = 0");
    FAILS(slate_getrs(ctx, 'N', &a, ipiv, &b), SLATE_ARGUMENT, "pivot 1 is not between");
    bad.lld = rank ? a.lld : 1;
    FAILS(slate_potrf(ctx, 'L', &bad), SLATE_ARGUMENT, "A is invalid (LLD)");
    bad = b, bad.element = a.element % 4 + 1;
    FAILS(slate_posv(ctx, 'L', &a, &bad), SLATE_ARGUMENT, "B has the element type");
    bad = a, bad.data = x, bad.memory = SLATE_DEVICE;
    FAILS(slate_potrf(ctx, 'L', &bad), SLATE_ARGUMENT, "GPU");
    REQUIRE(solves(identity, 0, a, hermitian, NULL, N, N));

    FAILS(slate_potrf(ctx, 'L', &a), SLATE_NOT_POSITIVE_DEFINITE, "positive definite");
    a = scatter(x, N, N);
    FAILS(slate_gesv(ctx, &a, ipiv, &b), SLATE_SINGULAR, "singular");
    REQUIRE(slate_failed_index() == 1);
    x[5][1] = NAN, a = scatter(x, N, N);
    FAILS(slate_heev(ctx, 'L', &a, w, NULL, NULL, NULL), SLATE_NOT_FINITE, "NaN");
}

int main(int argc, char **argv) {
    FAILS(slate_create_f(0, 0, 0, 'R', SLATE_HOST, &ctx), SLATE_UNAVAILABLE, "MPI_Init");
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#ifdef ON_GPU
    REQUIRE(!hipSetDevice(rank) && !hipStreamCreateWithPriority(&stream, 1, 0));
#endif
    REQUIRE(!slate_create(MPI_COMM_WORLD, 0, 0, 'C', target, &ctx));
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++) {
            identity[i][j] = i == j;
            hermitian[i][j] = (T)((sin(i * j + i + j + 1.0) + I * sin(0.37 * (i * i - j * j))) / 8);
            metric[i][j] = (T)((i == j) + hermitian[i][j] * cos(i - j) / 8);
            general[i][j] = (T)((i + j == N - 1) + cexp(I * (i * i + 3.0 * j * i + j)) / 32);
        }
    eigenproblems();
    linear_systems();
    singular_values();
    functions_and_factors();
    submatrices_and_other_grids();
    errors();
    slate_matrix a = scatter(metric, N, N);
    MPI_Finalize();
    if (slate_potrf(ctx, 'L', &a) != SLATE_UNAVAILABLE) return 1;
    slate_free(ctx);
    return printf("all is right\n") < 0;
}
