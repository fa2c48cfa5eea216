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

/* Generated from here on. */

/* Creates a context that arranges the ranks of a communicator as a p x q grid. comm is the communicator's Fortran
 * handle. If p and q are both 0, the grid is as nearly square as possible. order is 'R' for row-major or 'C' for
 * column-major rank order. target is SLATE_HOST or SLATE_DEVICE. */
int slate_create_f(int comm, int p, int q, char order, int target, slate_context **ctx);

/* Frees a context. Does nothing if ctx is NULL. */
void slate_free(slate_context *ctx);

/* Returns the error message of this thread's latest call that returned a status. The message is empty after a
 * success. */
const char *slate_message(void);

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

/* Generated up to here. */

/* Creates a context as slate_create_f does, but from a C communicator. */
static inline int slate_create(MPI_Comm comm, int p, int q, char order, int target, slate_context **ctx) {
    return slate_create_f(MPI_Comm_c2f(comm), p, q, order, target, ctx);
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
