/* The library's functions, which ELPA's manual describes. Programs know this file by its name in ELPA. */
#ifndef SLATE_ELPA_GENERATED_H
#define SLATE_ELPA_GENERATED_H

#ifdef __cplusplus
/* A program may include this file within extern "C". */
extern "C++" {
#include <complex>
}
typedef std::complex<float> slate_elpa_fc;
typedef std::complex<double> slate_elpa_dc;
extern "C" {
#else
#include <complex.h>
typedef float _Complex slate_elpa_fc;
typedef double _Complex slate_elpa_dc;
#endif

typedef struct elpa_struct *elpa_t;
typedef struct elpa_autotune_struct *elpa_autotune_t;

/* An object's life. */
int elpa_init(int api_version);
void elpa_uninit(int *error);
const char *elpa_strerr(int error);
elpa_t elpa_allocate(int *error);
int elpa_setup(elpa_t e);
int elpa_setup_gpu(elpa_t e);
void elpa_deallocate(elpa_t e, int *error);

/* Its settings. */
void elpa_set_integer(elpa_t e, const char *name, int value, int *error);
void elpa_set_float(elpa_t e, const char *name, float value, int *error);
void elpa_set_double(elpa_t e, const char *name, double value, int *error);
void elpa_get_integer(elpa_t e, const char *name, int *value, int *error);
void elpa_get_float(elpa_t e, const char *name, float *value, int *error);
void elpa_get_double(elpa_t e, const char *name, double *value, int *error);
void elpa_print_settings(elpa_t e, int *error);
void elpa_store_settings(elpa_t e, const char *file, int *error);
void elpa_load_settings(elpa_t e, const char *file, int *error);

/* Timers that the program starts and stops. */
void elpa_timer_start(elpa_t e, const char *name);
void elpa_timer_stop(elpa_t e, const char *name);
void elpa_print_times(elpa_t e, const char *name);

/* Autotuning, whose first step says that it has finished. */
void elpa_autotune_set_api_version(elpa_t e, int api_version, int *error);
elpa_autotune_t elpa_autotune_setup(elpa_t e, int level, int domain, int *error);
int elpa_autotune_step(elpa_t e, elpa_autotune_t tuning, int *error);
void elpa_autotune_set_best(elpa_t e, elpa_autotune_t tuning, int *error);
void elpa_autotune_print_best(elpa_t e, elpa_autotune_t tuning, int *error);
void elpa_autotune_print_state(elpa_t e, elpa_autotune_t tuning, int *error);
void elpa_autotune_save_state(elpa_t e, elpa_autotune_t tuning, const char *file, int *error);
void elpa_autotune_load_state(elpa_t e, elpa_autotune_t tuning, const char *file, int *error);
void elpa_autotune_deallocate(elpa_autotune_t tuning, int *error);

/* The parameters of the routines that compute, for the element type T and its real type R. */
#define SLATE_ELPA_MATRIX(T, R) (elpa_t e, T * a, int *error)
#define SLATE_ELPA_VALUES(T, R) (elpa_t e, T * a, R * ev, int *error)
#define SLATE_ELPA_VECTORS(T, R) (elpa_t e, T * a, R * ev, T * q, int *error)
#define SLATE_ELPA_PENCIL_VALUES(T, R) (elpa_t e, T * a, T * b, R * ev, int is_already_decomposed, int *error)
#define SLATE_ELPA_PENCIL_VECTORS(T, R) (elpa_t e, T * a, T * b, R * ev, T * q, int is_already_decomposed, int *error)
#define SLATE_ELPA_PRODUCT(T, R)                                                                                       \
    (elpa_t e, char uplo_a, char uplo_c, int ncb, T *a, T *b, int nrows_b, int ncols_b, T *c, int nrows_c,             \
     int ncols_c, int *error)

/* Each routine has three names in each precision. STEM_a_h_a_d takes arrays on the host, STEM_d_ptr_d takes them on the
 * GPU, and NAME_double takes either. */
#define SLATE_ELPA_DECLARE(NAME, STEM, LETTERS, WORDS, PARAMETERS)                                                     \
    void STEM##_a_h_a_##LETTERS PARAMETERS, STEM##_d_ptr_##LETTERS PARAMETERS, NAME##_##WORDS PARAMETERS;
#define SLATE_ELPA_REAL(NAME, STEM, PARAMETERS)                                                                        \
    SLATE_ELPA_DECLARE(NAME, STEM, f, float, PARAMETERS(float, float))                                                 \
    SLATE_ELPA_DECLARE(NAME, STEM, d, double, PARAMETERS(double, double))
#define SLATE_ELPA_ALL(NAME, STEM, PARAMETERS)                                                                         \
    SLATE_ELPA_REAL(NAME, STEM, PARAMETERS)                                                                            \
    SLATE_ELPA_DECLARE(NAME, STEM, fc, float_complex, PARAMETERS(slate_elpa_fc, float))                                \
    SLATE_ELPA_DECLARE(NAME, STEM, dc, double_complex, PARAMETERS(slate_elpa_dc, double))

SLATE_ELPA_ALL(elpa_eigenvectors, elpa_eigenvectors, SLATE_ELPA_VECTORS)
SLATE_ELPA_ALL(elpa_eigenvalues, elpa_eigenvalues, SLATE_ELPA_VALUES)
SLATE_ELPA_ALL(elpa_generalized_eigenvectors, elpa_generalized_eigenvectors, SLATE_ELPA_PENCIL_VECTORS)
SLATE_ELPA_ALL(elpa_generalized_eigenvalues, elpa_generalized_eigenvalues, SLATE_ELPA_PENCIL_VALUES)
SLATE_ELPA_REAL(elpa_skew_eigenvectors, elpa_skew_eigenvectors, SLATE_ELPA_VECTORS)
SLATE_ELPA_REAL(elpa_skew_eigenvalues, elpa_skew_eigenvalues, SLATE_ELPA_VALUES)
SLATE_ELPA_ALL(elpa_cholesky, elpa_cholesky, SLATE_ELPA_MATRIX)
SLATE_ELPA_ALL(elpa_invert_triangular, elpa_invert_trm, SLATE_ELPA_MATRIX)
SLATE_ELPA_ALL(elpa_hermitian_multiply, elpa_hermitian_multiply, SLATE_ELPA_PRODUCT)

/* These names take arrays on the host. */
#define SLATE_ELPA_ON_HOST(NAME, PARAMETERS)                                                                           \
    void NAME##_f PARAMETERS(float, float), NAME##_d PARAMETERS(double, double),                                       \
        NAME##_fc PARAMETERS(slate_elpa_fc, float), NAME##_dc PARAMETERS(slate_elpa_dc, double);
SLATE_ELPA_ON_HOST(elpa_generalized_eigenvectors, SLATE_ELPA_PENCIL_VECTORS)
SLATE_ELPA_ON_HOST(elpa_generalized_eigenvalues, SLATE_ELPA_PENCIL_VALUES)
void elpa_solve_tridiagonal_f(elpa_t e, float *diagonal, float *subdiagonal, float *q, int *error);
void elpa_solve_tridiagonal_d(elpa_t e, double *diagonal, double *subdiagonal, double *q, int *error);

#ifdef __cplusplus
}
#endif

#endif
