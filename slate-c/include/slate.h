/* Distributed dense linear algebra, on block-cyclic arrays in the memory of the host or a GPU. Link with -lslate_c.
 *
 * A function that returns a status is collective: all ranks of its context call it with the same options and shapes. All get the same
 * status, which is 0 for success, and the same slate_message(). After bad arguments nothing has changed. Indices count from 1, as in
 * LAPACK. An argument that is optional may be NULL. */
#ifndef SLATE_H
#define SLATE_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A status. */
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

/* Where an array lies, or where routines run. */
enum { SLATE_HOST = 0, SLATE_DEVICE = 1 };

/* The type of an element. All matrices of a call have the same. */
enum { SLATE_SINGLE = 1, SLATE_DOUBLE = 2, SLATE_SINGLE_COMPLEX = 3, SLATE_DOUBLE_COMPLEX = 4 };

/* A grid of ranks, with their threads or GPUs. */
typedef struct slate_context slate_context;

/* This rank's column-major array of an m x n matrix. The fields from m on are those of ScaLAPACK's descriptor. */
typedef struct {
    void *data;
    int element, memory;
    int m, n, mb, nb, rsrc, csrc, lld;
} slate_matrix;

/* Some eigenvalues: all for the kind 'A', numbers il to iu for 'I', and those over vl and up to vu for 'V'. */
typedef struct {
    char kind;
    int il, iu;
    double vl, vu;
} slate_range;

/* Generated from here on. */

/* Makes a context: the ranks of a communicator, which is given by its Fortran handle, as a p x q grid. With 0 for
 * both it is the most nearly square. The order is 'R' or 'C', as the ranks fill rows or columns first. The target is
 * SLATE_HOST or SLATE_DEVICE. */
int slate_create_f(int comm, int p, int q, char order, int target, slate_context **ctx);

/* Frees a context, or nothing for NULL. */
void slate_free(slate_context *ctx);

/* The message of this thread's latest call that has a status. It is empty after a success. */
const char *slate_message(void);

/* How many of m rows this rank owns, in blocks of mb from the first process row on, or -1 for bad arguments. It sets
 * as many `rows` to their indices, if those are wanted. */
int slate_own_rows(const slate_context *ctx, int m, int mb, int *rows);

/* The same for columns. */
int slate_own_cols(const slate_context *ctx, int n, int nb, int *cols);

/* `slate_wrap` for single precision. */
slate_matrix slate_wrap_s(const slate_context *ctx, float *data, int m, int n, int nb);

/* `slate_wrap` for double precision. */
slate_matrix slate_wrap_d(const slate_context *ctx, double *data, int m, int n, int nb);

/* `slate_wrap` for complex numbers in single precision. */
slate_matrix slate_wrap_c(const slate_context *ctx, float _Complex *data, int m, int n, int nb);

/* `slate_wrap` for complex numbers in double precision. */
slate_matrix slate_wrap_z(const slate_context *ctx, double _Complex *data, int m, int n, int nb);

/* The eigenvalues of the Hermitian A in ascending order, in w, which has room for all. The triangle uplo is read and
 * destroyed. Z, if given, gets the vectors, in its first columns. For a range of values it may have too few, and
 * then gets as many as fit. Without a range all are found; `found` gets their number. */
int slate_heev(const slate_context *ctx, char uplo, const slate_matrix *a, double *w, const slate_matrix *z,
    const slate_range *range, int *found);

/* The same for A x = w B x (itype 1), A B x = w x (2) or B A x = w x (3). The positive definite B gets its Cholesky
 * factor. */
int slate_hegv(const slate_context *ctx, int itype, char uplo, const slate_matrix *a, const slate_matrix *b,
    double *w, const slate_matrix *z, const slate_range *range, int *found);

/* Overwrites the triangle uplo of the positive definite A with its Cholesky factor. */
int slate_potrf(const slate_context *ctx, char uplo, const slate_matrix *a);

/* Overwrites B with the solution of A X = B, given that factor of A. */
int slate_potrs(const slate_context *ctx, char uplo, const slate_matrix *a, const slate_matrix *b);

/* Factors and solves. */
int slate_posv(const slate_context *ctx, char uplo, const slate_matrix *a, const slate_matrix *b);

/* Overwrites A with its LU factors. Every rank gets all min(m, n) interchanges, as in LAPACK. Both are complete
 * after SLATE_SINGULAR too. */
int slate_getrf(const slate_context *ctx, const slate_matrix *a, int *ipiv);

/* Overwrites B with the solution of A X = B, or with A's transpose or adjoint for a trans of 'T' or 'C', given those
 * factors. */
int slate_getrs(const slate_context *ctx, char trans, const slate_matrix *a, const int *ipiv,
    const slate_matrix *b);

/* Factors and solves. */
int slate_gesv(const slate_context *ctx, const slate_matrix *a, int *ipiv, const slate_matrix *b);

/* Solves A X = B, or with A's transpose or adjoint, by least squares or with the least norm. A has full rank, and is
 * destroyed. B has max(m, n) rows: its first ones are the right-hand sides, and then the solutions. */
int slate_gels(const slate_context *ctx, char trans, const slate_matrix *a, const slate_matrix *b);

/* The k = min(m, n) singular values of A in descending order, in s. A is destroyed. If given, the m x k U and the k
 * x n VH get the vectors. */
int slate_gesvd(const slate_context *ctx, const slate_matrix *a, double *s, const slate_matrix *u,
    const slate_matrix *vh);

/* C = alpha A B + beta C, where transa and transb are 'N', 'T' or 'C'. For real matrices the factors have no
 * imaginary part. */
int slate_gemm(const slate_context *ctx, char transa, char transb, double _Complex alpha, const slate_matrix *a,
    const slate_matrix *b, double _Complex beta, const slate_matrix *c);

/* Generated up to here. */

/* slate_create_f for a communicator of C's. */
static inline int slate_create(MPI_Comm comm, int p, int q, char order, int target, slate_context **ctx) {
    return slate_create_f(MPI_Comm_c2f(comm), p, q, order, target, ctx);
}

#ifdef __cplusplus
}
#else
/* Describes an array on the host that has just this rank's part, with no gaps between its columns, in blocks of nb x nb
 * from the grid's first rank on. */
#define slate_wrap(ctx, data, m, n, nb)                                                                                \
    _Generic((data)[0], float: slate_wrap_s, double: slate_wrap_d, float _Complex: slate_wrap_c,                       \
             double _Complex: slate_wrap_z)(ctx, data, m, n, nb)
#endif

#endif
