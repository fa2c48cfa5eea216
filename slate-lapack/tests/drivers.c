/* Calls each of LAPACK's drivers that the drop-in serves, from several threads at once, and checks the results. The
 * program is compiled once for each element type T, with R as its real type and PREFIX as the start of the routines'
 * names. The argument is the order. A second one says that LAPACK itself solves the problems, which may use ISUPPZ as
 * workspace. */
#include <complex.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define JOIN(a, b) a##b##_
#define NAME(a, b) JOIN(a, b)
#define ROUTINE(name) NAME(PREFIX, name)
void ROUTINE(ev)(), ROUTINE(evd)(), ROUTINE(evr)(), ROUTINE(evx)(), ROUTINE(gv)(), ROUTINE(gvd)(), ROUTINE(gvx)();

enum { THREADS = 3, DRIVERS = 7, MOST = 200, LD = MOST + 3, ROOM = 3 * MOST * MOST };
static const int is_complex = sizeof(T) > sizeof(R), ld = LD;
static int n, complaint, is_forwarded;

/* LAPACK reports an invalid argument here. */
void xerbla_(const char *routine, const int *position) { complaint = routine ? *position : 0; }

typedef struct {
    T a[MOST][LD], b[MOST][LD], z[MOST][LD], work[ROOM];
    R w[MOST], rwork[ROOM];
    int iwork[ROOM], flags[2 * MOST], lengths[3], found;
} Arrays;

static void require(int holds, const char *what, int driver) {
    if (!holds) printf("WRONG: %s, in driver %d\n", what, driver), exit(1);
}

static double complex of_a(int i, int j) { return (T)(sin(i * j + i + j + 1.0) + I * sin(0.37 * (i * i - j * j))); }
static double complex of_b(int i, int j) { return (T)((i == j) + of_a(i, j) * cos(i - j) / (2 * n)); }

static void fill(Arrays *x, char uplo) {
    for (int j = 0; j < n; j++)
        for (int i = 0; i < LD; i++) {
            int is_stored = i < n && (uplo == 'U' ? i <= j : i >= j);
            x->a[j][i] = is_stored ? of_a(i, j) : NAN, x->b[j][i] = is_stored ? of_b(i, j) : NAN, x->z[j][i] = NAN;
        }
}

/* The drivers with a range get the values from -1 to 2, or the second to the fifth. Returns INFO. */
static int call(int driver, Arrays *x, char job, char range, char uplo) {
    const int type = 1, first = 2, last = 5, *l = x->lengths;
    const R above = -1, up_to = 2, tolerance = 0;
    int info = -77;
    /* The workspace of the simple drivers, of those with a length for each array, and of the expert ones. */
    void *simple[] = {x->rwork, &info}, *sized[] = {x->rwork, x->lengths + 1, x->iwork, x->lengths + 2, &info, 0, 0};
    void *expert[] = {x->rwork, x->iwork, x->flags, &info, 0};
    void **s = simple + !is_complex, **d = sized + 2 * !is_complex, **e = expert + !is_complex;
#define SIMPLE x->work, l, s[0], &info
#define SIZED x->work, l, d[0], d[1], d[2], d[3], d[4]
#define EXPERT x->work, l, e[0], e[1], e[2], e[3]
#define RANGE &above, &up_to, &first, &last, &tolerance, &x->found, x->w, x->z, &ld
    x->found = n;
    if (driver == 0) ROUTINE(ev)(&job, &uplo, &n, x->a, &ld, x->w, SIMPLE);
    if (driver == 1) ROUTINE(evd)(&job, &uplo, &n, x->a, &ld, x->w, SIZED);
    if (driver == 2) ROUTINE(evr)(&job, &range, &uplo, &n, x->a, &ld, RANGE, x->flags, SIZED);
    if (driver == 3) ROUTINE(evx)(&job, &range, &uplo, &n, x->a, &ld, RANGE, EXPERT);
    if (driver == 4) ROUTINE(gv)(&type, &job, &uplo, &n, x->a, &ld, x->b, &ld, x->w, SIMPLE);
    if (driver == 5) ROUTINE(gvd)(&type, &job, &uplo, &n, x->a, &ld, x->b, &ld, x->w, SIZED);
    if (driver == 6) ROUTINE(gvx)(&type, &job, &range, &uplo, &n, x->a, &ld, x->b, &ld, RANGE, EXPERT);
    return info;
}

static int call_as_queried(int driver, Arrays *x, char job, char range, char uplo) {
    x->lengths[0] = x->lengths[1] = x->lengths[2] = -1;
    require(call(driver, x, job, range, uplo) == 0, "the query", driver);
    x->lengths[0] = creal(x->work[0]), x->lengths[1] = x->rwork[0], x->lengths[2] = x->iwork[0];
    return call(driver, x, job, range, uplo);
}

static void check_pairs(int driver, Arrays *x, char range, char uplo) {
    const double allowed = 20 * n * (sizeof(R) == 4 ? FLT_EPSILON : DBL_EPSILON);
    const int has_range = driver == 2 || driver == 3 || driver == 6;
    R alone[MOST];
    fill(x, uplo);
    require(call_as_queried(driver, x, 'N', 'A', uplo) == 0 && x->found == n, "the values alone", driver);
    memcpy(alone, x->w, sizeof alone);
    int skipped = has_range && range == 'I', wanted = skipped ? 4 : n;
    for (int k = 0; k < n && has_range && range == 'V'; k++)
        skipped += alone[k] <= -1, wanted -= alone[k] <= -1 || alone[k] > 2;

    fill(x, uplo);
    x->flags[0] = -77;
    require(call_as_queried(driver, x, 'V', range, uplo) == 0 && x->found == wanted, "the number of pairs", driver);
    require(driver != 2 || is_forwarded || (x->flags[0] == -77) == (range != 'A'), "ISUPPZ", driver);
    T(*z)[LD] = has_range ? x->z : x->a;
    for (int k = 0; k < wanted; k += 1 + wanted / 8) {
        double complex length = 0;
        for (int i = 0; i < n; i++) {
            double complex by_a = 0, by_b = driver < 4 ? z[k][i] : 0;
            for (int j = 0; j < n; j++) by_a += of_a(i, j) * z[k][j], by_b += driver < 4 ? 0 : of_b(i, j) * z[k][j];
            require(cabs(by_a - x->w[k] * by_b) < allowed, "a residual", driver);
            length += conj(z[k][i]) * by_b;
        }
        require(cabs(length - 1) < allowed && fabs(x->w[k] - alone[skipped + k]) < allowed, "a pair", driver);
        require(isnan(creal(z[k][n])) && (wanted == n || isnan(creal(z[wanted][0]))), "what lies around Z", driver);
    }
}

static void *check_all(void *thread) {
    Arrays *x = calloc(1, sizeof(Arrays));
    require(x != NULL, "memory", -1);
    for (int driver = 0; driver < DRIVERS; driver++)
        check_pairs(driver, x, "AIV"[*(int *)thread], "UL"[(driver + *(int *)thread) % 2]);
    free(x);
    return NULL;
}

int main(int argc, char **argv) {
    static Arrays x;
    pthread_t threads[THREADS];
    int numbers[THREADS];
    n = atoi(argv[1]), is_forwarded = argc > 2;
    for (int k = 0; k < THREADS; k++) numbers[k] = k, pthread_create(threads + k, NULL, check_all, numbers + k);
    for (int k = 0; k < THREADS; k++) pthread_join(threads[k], NULL);

    fill(&x, 'L');
    x.b[4][4] = -1;
    require(call_as_queried(5, &x, 'V', 'A', 'L') == n + 5 && x.a[0][1] == (T)of_a(1, 0), "an indefinite B", 5);
    fill(&x, 'L');
    x.b[0][0] = x.b[1][1] = sizeof(R) == 4 ? 1e-37 : 1e-307, x.a[0][0] = 1e9;
    for (int i = 1; i < n; i++) x.b[0][i] = 0, x.b[1][i + 1] = 0;
    require(is_forwarded || call_as_queried(5, &x, 'V', 'A', 'L') == 1, "an overflow in the reduction", 5);
    x.lengths[0] = n;
    require(call(1, &x, 'V', 'A', 'L') == -8 && complaint == 8, "a short workspace", 1);
    require(call(0, &x, 'V', 'A', '?') == -2 && complaint == 2, "an invalid letter", 0);
    printf("all is right\n");
    return 0;
}
