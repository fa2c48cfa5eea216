/* The names without a precision choose it by the type of their first matrix, and take arrays on the host. */
#ifndef SLATE_ELPA_GENERIC_H
#define SLATE_ELPA_GENERIC_H

#include <elpa/elpa_generated.h>

#ifdef __cplusplus

#define SLATE_ELPA_OVERLOAD(NAME, T, FUNCTION)                                                                         \
    template <class... Rest> void NAME(elpa_t e, T *a, Rest... rest) { FUNCTION(e, a, rest...); }
#define SLATE_ELPA_OVERLOAD_PRODUCT(NAME, T, FUNCTION)                                                                 \
    template <class... Rest> void NAME(elpa_t e, char uplo_a, char uplo_c, int ncb, T *a, Rest... rest) {              \
        FUNCTION(e, uplo_a, uplo_c, ncb, a, rest...);                                                                  \
    }
#define SLATE_ELPA_IN_REAL(OVERLOAD, NAME, STEM) OVERLOAD(NAME, float, STEM##_f) OVERLOAD(NAME, double, STEM##_d)
#define SLATE_ELPA_IN_ALL(OVERLOAD, NAME, STEM)                                                                        \
    SLATE_ELPA_IN_REAL(OVERLOAD, NAME, STEM)                                                                           \
    OVERLOAD(NAME, slate_elpa_fc, STEM##_fc) OVERLOAD(NAME, slate_elpa_dc, STEM##_dc)

SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_eigenvectors, elpa_eigenvectors_a_h_a)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_eigenvalues, elpa_eigenvalues_a_h_a)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_generalized_eigenvectors, elpa_generalized_eigenvectors_a_h_a)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_generalized_eigenvalues, elpa_generalized_eigenvalues_a_h_a)
SLATE_ELPA_IN_REAL(SLATE_ELPA_OVERLOAD, elpa_skew_eigenvectors, elpa_skew_eigenvectors_a_h_a)
SLATE_ELPA_IN_REAL(SLATE_ELPA_OVERLOAD, elpa_skew_eigenvalues, elpa_skew_eigenvalues_a_h_a)
SLATE_ELPA_IN_REAL(SLATE_ELPA_OVERLOAD, elpa_solve_tridiagonal, elpa_solve_tridiagonal)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_cholesky, elpa_cholesky_a_h_a)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD, elpa_invert_triangular, elpa_invert_trm_a_h_a)
SLATE_ELPA_IN_ALL(SLATE_ELPA_OVERLOAD_PRODUCT, elpa_hermitian_multiply, elpa_hermitian_multiply_a_h_a)

inline void elpa_set(elpa_t e, const char *name, int value, int *error) { elpa_set_integer(e, name, value, error); }
inline void elpa_set(elpa_t e, const char *name, double value, int *error) { elpa_set_double(e, name, value, error); }
inline void elpa_get(elpa_t e, const char *name, int *value, int *error) { elpa_get_integer(e, name, value, error); }
inline void elpa_get(elpa_t e, const char *name, double *value, int *error) { elpa_get_double(e, name, value, error); }

#else

#define SLATE_ELPA_FOR_REAL(STEM, a) _Generic(*(a), float: STEM##_f, double: STEM##_d)
#define SLATE_ELPA_FOR(STEM, a)                                                                                        \
    _Generic(*(a), float: STEM##_f, double: STEM##_d, slate_elpa_fc: STEM##_fc, slate_elpa_dc: STEM##_dc)

#define elpa_eigenvectors(e, a, ...) SLATE_ELPA_FOR(elpa_eigenvectors_a_h_a, a)(e, a, __VA_ARGS__)
#define elpa_eigenvalues(e, a, ...) SLATE_ELPA_FOR(elpa_eigenvalues_a_h_a, a)(e, a, __VA_ARGS__)
#define elpa_generalized_eigenvectors(e, a, ...) SLATE_ELPA_FOR(elpa_generalized_eigenvectors, a)(e, a, __VA_ARGS__)
#define elpa_generalized_eigenvalues(e, a, ...) SLATE_ELPA_FOR(elpa_generalized_eigenvalues, a)(e, a, __VA_ARGS__)
#define elpa_skew_eigenvectors(e, a, ...) SLATE_ELPA_FOR_REAL(elpa_skew_eigenvectors_a_h_a, a)(e, a, __VA_ARGS__)
#define elpa_skew_eigenvalues(e, a, ...) SLATE_ELPA_FOR_REAL(elpa_skew_eigenvalues_a_h_a, a)(e, a, __VA_ARGS__)
#define elpa_solve_tridiagonal(e, d, ...) SLATE_ELPA_FOR_REAL(elpa_solve_tridiagonal, d)(e, d, __VA_ARGS__)
#define elpa_cholesky(e, a, error) SLATE_ELPA_FOR(elpa_cholesky_a_h_a, a)(e, a, error)
#define elpa_invert_triangular(e, a, error) SLATE_ELPA_FOR(elpa_invert_trm_a_h_a, a)(e, a, error)
#define elpa_hermitian_multiply(e, uplo_a, uplo_c, ncb, a, ...)                                                        \
    SLATE_ELPA_FOR(elpa_hermitian_multiply_a_h_a, a)(e, uplo_a, uplo_c, ncb, a, __VA_ARGS__)

#define elpa_set(e, name, value, error)                                                                                \
    _Generic(value, int: elpa_set_integer, float: elpa_set_float, double: elpa_set_double)(e, name, value, error)
#define elpa_get(e, name, value, error)                                                                                \
    _Generic(*(value), int: elpa_get_integer, float: elpa_get_float, double: elpa_get_double)(e, name, value, error)

#endif

#endif
