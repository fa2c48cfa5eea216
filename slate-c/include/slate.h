/* Distributed dense linear algebra, on block-cyclic arrays in host or GPU memory. Link with -lslate_c.
 *
 * A function that returns a status is collective: all ranks of its context must call it with the same options and
 * shapes. All ranks get the same status, which is 0 for success, and the same slate_message(). A call with invalid
 * arguments changes nothing. Indices count from 1, as in LAPACK. An optional argument may be NULL. */
#ifndef SLATE_H
#define SLATE_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The status codes. */
enum {
    SLATE_SUCCESS = 0,
    SLATE_ARGUMENT = 1,
    SLATE_SHAPE = 2,
    SLATE_GRID = 3,
    SLATE_INCONSISTENT = 4,
    SLATE_NOT_FINITE = 5,
    SLATE_OUT_OF_MEMORY = 6,
    SLATE_UNAVAILABLE = 7,
    SLATE_NOT_POSITIVE_DEFINITE = 8,
    SLATE_SINGULAR = 9,
    SLATE_NO_CONVERGENCE = 10,
    SLATE_VERIFICATION = 11,
    SLATE_FILE = 12,
    SLATE_CANCELLED = 13,
};

/* The memory that holds an array, or the target on which routines run. */
enum { SLATE_HOST = 0, SLATE_DEVICE = 1 };

/* The element types. All matrices in a call must have the same element type. */
enum { SLATE_SINGLE = 1, SLATE_DOUBLE = 2, SLATE_SINGLE_COMPLEX = 3, SLATE_DOUBLE_COMPLEX = 4 };

/* A grid of ranks, with their threads or GPUs. */
typedef struct slate_context slate_context;

/* This rank's column-major local array of an m x n matrix. The fields from m on are as in ScaLAPACK's descriptor. */
typedef struct {
    void *data;
    int element, memory;
    int m, n, mb, nb, rsrc, csrc, lld;
} slate_matrix;

/* Selects eigenvalues. The kind 'A' selects all, 'I' selects numbers il to iu, and 'V' selects the interval (vl,
 * vu]. */
typedef struct {
    char kind;
    int il, iu;
    double vl, vu;
} slate_range;

/* The options of a context. Zero means the default in every field. A switch is 1 for on, and -1 for off. */
typedef struct {
    int threads;       /* The number of this rank's threads. */
    int eig_stages;    /* 1 or 2, for the eigensolver's reduction. */
    int verify;        /* A switch: results are checked with a random vector. */
    int gpu_aware_mpi; /* A switch: MPI is given addresses in GPU memory. */
    int lookahead;     /* A switch, on by default: the next panel overlaps the current update. */
    int cancellable;   /* A switch, off by default: slate_cancel works, for one small all-reduce in each panel. */
} slate_options;

/* Generated from here on. */

/* Creates a context that arranges the ranks of a communicator as a p x q grid. comm is the communicator's Fortran
 * handle. If p and q are both 0, the grid is as nearly square as possible. order is 'R' for row-major or 'C' for
 * column-major rank order. target is SLATE_HOST or SLATE_DEVICE. */
int slate_create_f(int comm, int p, int q, char order, int target, slate_context **ctx);

/* Creates a context as slate_create does, with options. */
int slate_create_with_options_f(int comm, int p, int q, char order, int target, const slate_options *options,
    slate_context **ctx);

/* Frees a context. Does nothing if ctx is NULL. */
void slate_free(slate_context *ctx);

/* Returns the error message of this thread's latest call that returned a status. The message is empty after a
 * success. */
const char *slate_message(void);

/* Returns the index, counted from 1, of the pivot at which this thread's latest call that returned a status has
 * failed with SLATE_NOT_POSITIVE_DEFINITE or SLATE_SINGULAR. This is LAPACK's INFO. Otherwise it returns 0. */
int slate_failed_index(void);

/* Stops the context's running call on all ranks, or else its next one, with the status SLATE_CANCELLED. One rank may
 * call this alone, from any thread or from a signal handler. It does nothing unless the context has the option
 * cancellable. */
void slate_cancel(const slate_context *ctx);

/* Returns the m x n submatrix of A that starts in row i and column j. It shares A's array, and any routine takes it
 * in place of a matrix. Do not change its fields. If it does not lie within A, the result has lld = 0, which every
 * routine rejects. */
slate_matrix slate_submatrix(const slate_context *ctx, const slate_matrix *a, int i, int j, int m, int n);

/* Returns how many of m rows this rank owns, with block size mb and the first block on process row 0. Returns -1 for
 * invalid arguments. If rows is given, it receives the global indices of those rows, counted from 1. */
int slate_own_rows(const slate_context *ctx, int m, int mb, int *rows);

/* Returns how many of n columns this rank owns, with block size nb and the first block on process column 0. Returns
 * -1 for invalid arguments. If cols is given, it receives the global indices of those columns, counted from 1. */
int slate_own_cols(const slate_context *ctx, int n, int nb, int *cols);

/* `slate_wrap` for single precision. */
slate_matrix slate_wrap_s(const slate_context *ctx, float *data, int m, int n, int nb);

/* `slate_wrap` for double precision. */
slate_matrix slate_wrap_d(const slate_context *ctx, double *data, int m, int n, int nb);

/* `slate_wrap` for complex numbers in single precision. */
slate_matrix slate_wrap_c(const slate_context *ctx, float _Complex *data, int m, int n, int nb);

/* `slate_wrap` for complex numbers in double precision. */
slate_matrix slate_wrap_z(const slate_context *ctx, double _Complex *data, int m, int n, int nb);

/* Overwrites the triangle uplo of the positive definite A with its Cholesky factor. */
int slate_potrf(const slate_context *ctx, char uplo, const slate_matrix *a);

/* Overwrites B with the solution of A X = B. The triangle uplo of A must hold the Cholesky factor from slate_potrf. */
int slate_potrs(const slate_context *ctx, char uplo, const slate_matrix *a, const slate_matrix *b);

/* Solves A X = B for a positive definite A. Overwrites the triangle uplo of A with its Cholesky factor, and B with
 * X. */
int slate_posv(const slate_context *ctx, char uplo, const slate_matrix *a, const slate_matrix *b);

/* Overwrites A with its LU factors. On every rank, ipiv receives all min(m, n) pivot indices, as in LAPACK. The
 * factors and ipiv are complete even if the status is SLATE_SINGULAR. */
int slate_getrf(const slate_context *ctx, const slate_matrix *a, int *ipiv);

/* Overwrites B with the solution of op(A) X = B. op(A) is A, its transpose or its conjugate transpose, for a trans
 * of 'N', 'T' or 'C'. A and ipiv must hold the LU factorization from slate_getrf. */
int slate_getrs(const slate_context *ctx, char trans, const slate_matrix *a, const int *ipiv,
    const slate_matrix *b);

/* Solves A X = B by LU factorization. Sets A and ipiv as slate_getrf does, and overwrites B with X. */
int slate_gesv(const slate_context *ctx, const slate_matrix *a, int *ipiv, const slate_matrix *b);

/* Computes the least-squares or minimum-norm solution of op(A) X = B, where trans selects A, its transpose or its
 * conjugate transpose. A must have full rank, and is destroyed. B has max(m, n) rows. Its first rows hold the
 * right-hand sides on entry, and the solutions on exit. */
int slate_gels(const slate_context *ctx, char trans, const slate_matrix *a, const slate_matrix *b);

/* Computes the k = min(m, n) singular values of A, and stores them in s in descending order. A is destroyed. If
 * given, U (m x k) and VH (k x n) receive the singular vectors. */
int slate_gesvd(const slate_context *ctx, const slate_matrix *a, double *s, const slate_matrix *u,
    const slate_matrix *vh);

/* Computes C = alpha op(A) op(B) + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices, the
 * imaginary parts of alpha and beta must be zero. */
int slate_gemm(const slate_context *ctx, char transa, char transb, double _Complex alpha, const slate_matrix *a,
    const slate_matrix *b, double _Complex beta, const slate_matrix *c);

/* Computes eigenvalues of the Hermitian matrix A, and stores them in w in ascending order. w must be long enough for
 * all eigenvalues of A. The triangle uplo of A is read and destroyed. If Z is given, its first columns receive the
 * eigenvectors. For a range of values, Z may have too few columns, and then receives as many vectors as fit. If
 * range is not given, all eigenvalues are computed. If found is given, it receives the number of eigenvalues. */
int slate_heev(const slate_context *ctx, char uplo, const slate_matrix *a, double *w, const slate_matrix *z,
    const slate_range *range, int *found);

/* Solves the generalized eigenproblem A x = w B x (itype 1), A B x = w x (itype 2) or B A x = w x (itype 3). B must
 * be positive definite, and is overwritten with its Cholesky factor. The other arguments are as for slate_heev. */
int slate_hegv(const slate_context *ctx, int itype, char uplo, const slate_matrix *a, const slate_matrix *b,
    double *w, const slate_matrix *z, const slate_range *range, int *found);

/* Solves a generalized eigenproblem as slate_hegv does, but the triangle uplo of B already holds its Cholesky
 * factor, from slate_potrf or from an earlier slate_hegv. B is only read. */
int slate_hegv_factored(const slate_context *ctx, int itype, char uplo, const slate_matrix *a,
    const slate_matrix *b, double *w, const slate_matrix *z, const slate_range *range, int *found);

/* Solves A x = w B x for a B that may be singular, without the directions in which B's eigenvalue is at most cutoff.
 * There is one eigenpair for each of B's other eigenvalues, so found may be less than the range asks for. A is only
 * read, and the triangle uplo of B is destroyed. The other arguments are as for slate_heev. */
int slate_hegv_with_cutoff(const slate_context *ctx, char uplo, const slate_matrix *a, const slate_matrix *b,
    double cutoff, double *w, const slate_matrix *z, const slate_range *range, int *found);

/* Sets C to the function f of the Hermitian matrix A, whose triangle uplo is read and destroyed. f is called with
 * each eigenvalue and with data. Its values must be real if the matrices are. */
int slate_funmh(const slate_context *ctx, char uplo, const slate_matrix *a, double _Complex (*f)(double, void *),
    void *data, const slate_matrix *c);

/* Sets C to Z diag(values) Z^H, with one value for each column of Z. Columns whose values are zero are skipped. The
 * values must be real if the matrices are. */
int slate_from_eigenpairs(const slate_context *ctx, const slate_matrix *z, const double _Complex *values,
    const slate_matrix *c);

/* Overwrites A with the unitary factor U of its polar decomposition, which is A = U P for side 'R' and A = P U for
 * side 'L'. If P is given, it receives the positive semidefinite factor. */
int slate_polar(const slate_context *ctx, char side, const slate_matrix *a, const slate_matrix *p);

/* Overwrites A with its QR factorization, in LAPACK's form. On every rank, tau receives the min(m, n) factors of the
 * reflectors. */
int slate_geqrf(const slate_context *ctx, const slate_matrix *a, double _Complex *tau);

/* Sets Q to the first columns of the unitary factor that slate_geqrf has left in the m x n matrix A and in tau. Q
 * has m rows, and from min(m, n) to m columns. */
int slate_ungqr(const slate_context *ctx, const slate_matrix *a, const double _Complex *tau, const slate_matrix *q);

/* Overwrites B with the solution X of op(A) X = alpha B for side 'L', or of X op(A) = alpha B for side 'R'. A is the
 * triangle uplo, and trans selects op. With diag 'U' its diagonal is taken as ones, and with 'N' as it is. */
int slate_trsm(const slate_context *ctx, char side, char uplo, char trans, char diag, double _Complex alpha,
    const slate_matrix *a, const slate_matrix *b);

/* Computes C = alpha op(A) op(A)^H + beta C in the triangle uplo of the Hermitian C, where trans selects op. */
int slate_herk(const slate_context *ctx, char uplo, char trans, double alpha, const slate_matrix *a, double beta,
    const slate_matrix *c);

/* Computes B = alpha op(A) + beta B, where trans selects op. The layouts may differ in every way. With beta = 0, B
 * is not read. */
int slate_add(const slate_context *ctx, char trans, double _Complex alpha, const slate_matrix *a,
    double _Complex beta, const slate_matrix *b);

/* Copies A, which lies on the grid of the context source, to B, which lies on the grid of ctx. The two contexts must
 * have the same ranks, and may be the same. The layouts may differ in every way. */
int slate_redistribute(const slate_context *ctx, const slate_context *source, const slate_matrix *a,
    const slate_matrix *b);

/* Multiplies A by alpha. Zero clears A, even if it holds NaN. */
int slate_scale(const slate_context *ctx, double _Complex alpha, const slate_matrix *a);

/* Multiplies each row of A by its element of the vector x. Every rank passes the whole vector, which must be real if
 * A is. */
int slate_scale_rows(const slate_context *ctx, const double _Complex *x, const slate_matrix *a);

/* Multiplies each column of A by its element of the vector x. Every rank passes the whole vector, which must be real
 * if A is. */
int slate_scale_columns(const slate_context *ctx, const double _Complex *x, const slate_matrix *a);

/* Multiplies each element of B by the same element of A. */
int slate_hadamard(const slate_context *ctx, const slate_matrix *a, const slate_matrix *b);

/* Completes a square matrix from its triangle uplo. The kind 'H' makes it Hermitian, and 'S' symmetric. The kind 'T'
 * sets the other triangle to zero, and also takes a rectangular matrix. */
int slate_fill_other_triangle(const slate_context *ctx, char kind, char uplo, const slate_matrix *a);

/* Stores a norm of A in result, on every rank. The kind 'M' is the largest magnitude, '1' the largest column sum,
 * 'I' the largest row sum, and 'F' the Frobenius norm. */
int slate_norm(const slate_context *ctx, char kind, const slate_matrix *a, double *result);

/* Stores the sum of A's diagonal in result, on every rank. */
int slate_trace(const slate_context *ctx, const slate_matrix *a, double _Complex *result);

/* Stores the trace of A B in result, on every rank. It takes O(n^2) operations. */
int slate_trace_of_product(const slate_context *ctx, const slate_matrix *a, const slate_matrix *b,
    double _Complex *result);

/* Stores the min(m, n) elements of A's diagonal in x, on every rank. */
int slate_diagonal(const slate_context *ctx, const slate_matrix *a, double _Complex *x);

/* Stores the m sums of A's rows in x, on every rank. */
int slate_row_sums(const slate_context *ctx, const slate_matrix *a, double _Complex *x);

/* Reads a NumPy file into A, which must have the file's shape. All ranks must see the file. */
int slate_read_npy(const slate_context *ctx, const char *name, const slate_matrix *a);

/* Writes A to a NumPy file, in parallel. If that fails, any earlier file of that name is left unchanged. */
int slate_write_npy(const slate_context *ctx, const char *name, const slate_matrix *a);

/* Generated up to here. */

/* Creates a context as slate_create_f does, but from a C communicator. */
static inline int slate_create(MPI_Comm comm, int p, int q, char order, int target, slate_context **ctx) {
    return slate_create_f(MPI_Comm_c2f(comm), p, q, order, target, ctx);
}

/* Creates a context as slate_create_with_options_f does, but from a C communicator. */
static inline int slate_create_with_options(MPI_Comm comm, int p, int q, char order, int target,
                                            const slate_options *options, slate_context **ctx) {
    return slate_create_with_options_f(MPI_Comm_c2f(comm), p, q, order, target, options, ctx);
}

#ifdef __cplusplus
}
#else
/* Returns the slate_matrix for a host array that holds exactly this rank's part of an m x n matrix, with no padding
 * between columns. The blocks are nb x nb, and the first block is on the grid's first rank. */
#define slate_wrap(ctx, data, m, n, nb)                                                                                \
    _Generic((data)[0], float: slate_wrap_s, double: slate_wrap_d, float _Complex: slate_wrap_c,                       \
             double _Complex: slate_wrap_z)(ctx, data, m, n, nb)
#endif

#endif
