// An ordinary ScaLAPACK program that times one routine on random matrices, and checks the result. The program has no
// dependence on the drop-in. The checks use only plain loops and MPI_Allreduce, so no routine is checked by itself.
#include <mpi.h>
#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

extern "C" {
void Cblacs_get(int, int, int*);
void Cblacs_gridinit(int*, const char*, int, int);
void Cblacs_gridinfo(int, int*, int*, int*, int*);
int numroc_(const int*, const int*, const int*, const int*, const int*);
void pdsyevd_(...), pzheevd_(...), pdsyevx_(...), pzheevx_(...), pdsygvx_(...), pzhegvx_(...);
void pdposv_(...), pzposv_(...), pdgesv_(...), pzgesv_(...), pdgels_(...), pzgels_(...), pdgesvd_(...), pzgesvd_(...);
void pdgemm_(...), pzgemm_(...), dgemm_(...), zgemm_(...), dsyevd_(...), zheevd_(...);
#ifdef ELPA_API
int elpa_init(int);
void* elpa_allocate(int*);
int elpa_setup(void*);
void elpa_set_integer(void*, const char*, int, int*);
void elpa_eigenvectors_a_h_a_d(void*, void*, double*, void*, int*);
void elpa_eigenvectors_a_h_a_dc(void*, void*, double*, void*, int*);
#endif
}

// The arguments, as key=value, with their defaults.
static std::map<std::string, std::string> args = {
    {"routine", "heevd"},  // or heevx, hegvx, gemm, posv, gesv, gels, gesvd; the peers elpa1, elpa2, blas, lapack
    {"type", "z"},         // or d
    {"n", "1000"},
    {"m", ""},    // gemm only; defaults to n
    {"k", ""},    // gemm only; defaults to n
    {"nev", ""},  // the number of lowest eigenpairs; defaults to n
    {"trans", "NN"},
    {"jobz", "V"},  // gesvd only; N for singular values alone
    {"nb", "64"},
    {"grid", "1x1"}};

static int number(const char* key, int otherwise = 0) { return args[key].empty() ? otherwise : std::stoi(args[key]); }

static void refuse(const std::string& what) {
    std::fprintf(stderr, "yardstick: unknown %s\n", what.c_str());
    MPI_Abort(MPI_COMM_WORLD, 2);
}

using Z = std::complex<double>;
template <class T> using Vec = std::vector<T>;
template <class T> using Entry = std::function<T(int, int)>;
template <class T> constexpr bool is_z = std::is_same_v<T, Z>;

static int context, nprow, npcol, myrow, mycol;
constexpr int zero = 0, one = 1;
constexpr double eps = std::numeric_limits<double>::epsilon(), poison = std::numeric_limits<double>::quiet_NaN();

template <class T> T conjugate(T x) {
    if constexpr (is_z<T>) return std::conj(x);
    else return x;
}

// Hashes x to a number in [-1, 1) with SplitMix64's mixing function.
static double uniform(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return double((x ^ (x >> 31)) >> 11) * 0x1p-52 - 1;
}

template <class T> T noise(uint64_t seed, uint64_t i, uint64_t j) {
    uint64_t x = ((seed << 58) + (i << 29) + j + 1) * 0x9e3779b97f4a7c15;
    if constexpr (is_z<T>) return {uniform(x), uniform(~x)};
    else return uniform(x);
}

template <class T> T hermitian_noise(int seed, int i, int j) {
    if (i == j) return std::real(noise<T>(seed, i, i));
    return i > j ? noise<T>(seed, i, j) : conjugate(noise<T>(seed, j, i));
}

template <class T> Vec<T> probe(int n) {
    Vec<T> x(n);
    for (int i = 0; i < n; i++) x[i] = noise<T>(9, i, 0);
    return x;
}

template <class T> double norm(const Vec<T>& x) {
    double sum = 0;
    for (T v : x) sum += std::norm(v);
    return std::sqrt(sum);
}

template <class T> double distance(Vec<T> x, const Vec<T>& y) {
    for (size_t i = 0; i < x.size(); i++) x[i] -= y[i];
    return norm(x);
}

// A block-cyclic matrix. All elements start as NaN, so that reading one that was never written fails the check.
template <class T> struct Matrix {
    int m, n, nb = number("nb");
    int rows = numroc_(&m, &nb, &myrow, &zero, &nprow), cols = numroc_(&n, &nb, &mycol, &zero, &npcol);
    int ld = std::max(1, rows), desc[9] = {1, context, m, n, nb, nb, 0, 0, ld};
    Vec<T> local = Vec<T>(size_t(ld) * std::max(1, cols), poison);

    Matrix(int m, int n) : m(m), n(n) {}
    T* data() { return local.data(); }
    template <class F> void each(F f) {
        for (int j = 0; j < cols; j++)
            for (int i = 0; i < rows; i++)
                f((i / nb * nprow + myrow) * nb + i % nb, (j / nb * npcol + mycol) * nb + j % nb,
                  local[i + size_t(j) * ld]);
    }
    void fill(const Entry<T>& f) {
        each([&](int i, int j, T& v) { v = f(i, j); });
    }
    void fill_lower(const Entry<T>& f) {
        fill([&](int i, int j) { return i >= j ? f(i, j) : T(poison); });
    }
    // Returns op(A) x, using only the first `used` columns of A. Collective.
    Vec<T> times(const Vec<T>& x, char op = 'N', int used = INT32_MAX) {
        Vec<T> y(op == 'N' ? m : std::min(n, used));
        each([&](int i, int j, T v) {
            if (j >= used) return;
            if (op == 'N') y[i] += v * x[j];
            else y[j] += (op == 'C' ? conjugate(v) : v) * x[i];
        });
        MPI_Allreduce(MPI_IN_PLACE, y.data(), y.size() * (1 + is_z<T>), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return y;
    }
};
#define WHOLE(X) X.data(), &one, &one, X.desc

// Estimates a matrix's 2-norm from below, by power iteration.
template <class T> double norm_estimate(Matrix<T>& A) {
    Vec<T> x = probe<T>(A.n);
    for (int step = 0; step < 4; step++) {
        double length = norm(x);
        for (T& v : x) v /= length;
        x = A.times(x);
    }
    return norm(x);
}

// Errors are in units of n * eps * norm: a backward stable routine stays near or under 1.
struct Outcome {
    double seconds, error, orthogonality;
    int info;
};

template <class F> double timed(F f) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    f();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

template <class T> struct Workspace {
    Vec<T> work = Vec<T>(3);
    Vec<double> rwork = Vec<double>(3);
    Vec<int> iwork = Vec<int>(3);
    int lwork = -1, lrwork = -1, liwork = -1;

    // Queries the workspace sizes and adds a margin, as applications do. Then times the real call.
    template <class F> double query_and_time(int margin, F call) {
        call();
        work.resize(lwork = 3 + int(std::real(work[0])) + margin);
        rwork.resize(lrwork = 3 + int(rwork[0]) + (is_z<T> ? margin : 0));
        iwork.resize(liwork = 3 + iwork[0]);
        return timed(call);
    }
};
#define REAL_WORK(s) s.work.data(), &s.lwork, s.iwork.data(), &s.liwork
#define COMPLEX_WORK(s) s.work.data(), &s.lwork, s.rwork.data(), &s.lrwork, s.iwork.data(), &s.liwork

// Computes the lowest eigenpairs of A V = B V diag(w). B is the identity unless the problem is generalized.
template <class T> struct Eigenproblem {
    std::string routine = args["routine"];
    bool general = routine == "hegvx";
    int n = number("n"), nev = routine == "heevd" ? n : number("nev", n), values = nev, vectors = nev, info = 0;
    Matrix<T> A{n, n}, V{n, n}, B{general ? n : 1, general ? n : 1};
    Vec<double> w = Vec<double>(n, poison);
    Workspace<T> space;

    static T a(int i, int j) { return hermitian_noise<T>(1, i, j); }
    Entry<T> b = [root = std::sqrt(n)](int i, int j) { return hermitian_noise<T>(2, i, j) / root + T(i == j ? 4 : 0); };

    double heevd() {
        // The size from ScaLAPACK's workspace query can be too small, so a margin is added.
        return space.query_and_time(8 * A.nb * (n + A.nb), [&] {
            if (is_z<T>) pzheevd_("V", "L", &n, WHOLE(A), w.data(), WHOLE(V), COMPLEX_WORK(space), &info, 1L, 1L);
            else pdsyevd_("V", "L", &n, WHOLE(A), w.data(), WHOLE(V), REAL_WORK(space), &info, 1L, 1L);
        });
    }

    // LAPACK's solver, on a single rank. It overwrites its matrix with the vectors.
    double lapack() {
        V.fill_lower(a);
        return space.query_and_time(0, [&] {
            if (is_z<T>) zheevd_("V", "L", &n, V.data(), &V.ld, w.data(), COMPLEX_WORK(space), &info, 1L, 1L);
            else dsyevd_("V", "L", &n, V.data(), &V.ld, w.data(), REAL_WORK(space), &info, 1L, 1L);
        });
    }

    double expert() {
        const char* range = nev == n ? "A" : "I";
        double unused = 0, tolerance = 2 * std::numeric_limits<double>::min(), orfac = 1e-3;
        Vec<double> gap(nprow * npcol);
        Vec<int> ifail(n), clusters(2 * nprow * npcol);
#define RESULTS &unused, &unused, &one, &nev, &tolerance, &values, &vectors, w.data(), &orfac, WHOLE(V)
#define REPORT ifail.data(), clusters.data(), gap.data(), &info, 1L, 1L, 1L
        // The margin is workspace for reorthogonalising the eigenvectors of clustered eigenvalues.
        return space.query_and_time(std::min(nev, 1000) * n, [&] {
            if (general && is_z<T>)
                pzhegvx_(&one, "V", range, "L", &n, WHOLE(A), WHOLE(B), RESULTS, COMPLEX_WORK(space), REPORT);
            else if (general)
                pdsygvx_(&one, "V", range, "L", &n, WHOLE(A), WHOLE(B), RESULTS, REAL_WORK(space), REPORT);
            else if (is_z<T>) pzheevx_("V", range, "L", &n, WHOLE(A), RESULTS, COMPLEX_WORK(space), REPORT);
            else pdsyevx_("V", range, "L", &n, WHOLE(A), RESULTS, REAL_WORK(space), REPORT);
        });
    }

#ifdef ELPA_API
    double elpa(int stages) {
        A.fill(a);  // ELPA reads both triangles.
        elpa_init(ELPA_API);
        void* handle = elpa_allocate(&info);
        auto set = [&](const char* name, int value) { elpa_set_integer(handle, name, value, &info); };
        set("na", n), set("nev", nev), set("local_nrows", A.rows), set("local_ncols", A.cols), set("nblk", A.nb);
        set("mpi_comm_parent", MPI_Comm_c2f(MPI_COMM_WORLD)), set("process_row", myrow), set("process_col", mycol);
        elpa_setup(handle);
        set("solver", stages);
        auto solver = is_z<T> ? elpa_eigenvectors_a_h_a_dc : elpa_eigenvectors_a_h_a_d;
        return timed([&] { solver(handle, A.data(), w.data(), V.data(), &info); });
    }
#endif

    double solve() {
        if (routine == "lapack") return lapack();
        A.fill_lower(a), B.fill_lower(b);
        if (routine == "heevd") return heevd();
        if (routine == "heevx" || general) return expert();
#ifdef ELPA_API
        if (routine == "elpa1" || routine == "elpa2") return elpa(routine.back() - '0');
#endif
        refuse("routine " + routine);
        return poison;
    }

    // Checks A V x = B V diag(w) x and V^H B V x = x, for one random x.
    Outcome run() {
        double seconds = solve();
        A.fill(a), B.fill(b);
        auto metric = [&](const Vec<T>& y) { return general ? B.times(y) : y; };
        Vec<T> x = probe<T>(nev), wx = x, Vx = V.times(x, 'N', nev);
        for (int i = 0; i < nev; i++) wx[i] *= w[i];
        double unit = std::max(n, 10) * eps * norm(x), size = norm_estimate(A);
        Vec<T> AVx = A.times(Vx);
        double error = distance(AVx, metric(V.times(wx, 'N', nev))) / size / unit;
        bool complete = values == nev && vectors == nev && std::is_sorted(w.begin(), w.begin() + nev);
        return {seconds, complete ? error : poison, distance(V.times(metric(Vx), 'C', nev), x) / unit, info};
    }
};

template <class T> Outcome product(bool local) {
    int n = number("n"), m = number("m", n), k = number("k", n);
    char ta = args["trans"].at(0), tb = args["trans"].at(1);
    auto operand = [](int seed, char op, int rows, int cols) {
        Matrix<T> X(op == 'N' ? rows : cols, op == 'N' ? cols : rows);
        X.fill([seed](int i, int j) { return noise<T>(seed, i, j); });
        return X;
    };
    Matrix<T> A = operand(1, ta, m, k), B = operand(2, tb, k, n), C(m, n);
    T alpha = 1, beta = 0;
    auto gemm = is_z<T> ? zgemm_ : dgemm_, pgemm = is_z<T> ? pzgemm_ : pdgemm_;
    double seconds = timed([&] {
        if (local) gemm(&ta, &tb, &m, &n, &k, &alpha, A.data(), &A.ld, B.data(), &B.ld, &beta, C.data(), &C.ld, 1L, 1L);
        else pgemm(&ta, &tb, &m, &n, &k, &alpha, WHOLE(A), WHOLE(B), &beta, WHOLE(C), 1L, 1L);
    });
    Vec<T> x = probe<T>(n), wanted = A.times(B.times(x, tb), ta);
    return {seconds, distance(C.times(x), wanted) / (std::max({n, k, 10}) * eps * norm(wanted)), 0, 0};
}

// Times and checks the solution of a square system with one right-hand side.
template <class T> Outcome linear_system(const std::string& routine) {
    int n = number("n"), info = 0;
    Matrix<T> A(n, n), X(n, 1);
    Entry<T> a = [&, definite = routine == "posv"](int i, int j) {
        return definite ? hermitian_noise<T>(1, i, j) + T(i == j ? 4 * std::sqrt(n) : 0) : noise<T>(1, i, j);
    };
    Vec<T> b = probe<T>(n);
    Vec<int> pivots(A.rows + A.nb);
    Workspace<T> space;
    A.fill(a), X.fill([&](int i, int) { return b[i]; });
    auto pposv = is_z<T> ? pzposv_ : pdposv_, pgesv = is_z<T> ? pzgesv_ : pdgesv_, pgels = is_z<T> ? pzgels_ : pdgels_;
    auto posv = [&] { pposv("L", &n, &one, WHOLE(A), WHOLE(X), &info, 1L); };
    auto gesv = [&] { pgesv(&n, &one, WHOLE(A), pivots.data(), WHOLE(X), &info); };
    auto gels = [&] { pgels("N", &n, &n, &one, WHOLE(A), WHOLE(X), space.work.data(), &space.lwork, &info, 1L); };
    double seconds = routine == "posv" ? timed(posv) : routine == "gesv" ? timed(gesv) : space.query_and_time(0, gels);
    A.fill(a);
    Vec<T> x = X.times({1});
    return {seconds, distance(A.times(x), b) / (std::max(n, 10) * eps * norm_estimate(A) * norm(x)), 0, info};
}

// Times gesvd. Checks A V x = U diag(s) x, and the orthogonality of U and V, for one random x. Without vectors,
// it checks the sum of the squared values.
template <class T> Outcome singular_values() {
    int n = number("n"), info = 0;
    const char* job = args["jobz"].c_str();
    int order = *job == 'N' ? 1 : n;
    Matrix<T> A(n, n), U(order, order), Vh(order, order);
    Entry<T> a = [](int i, int j) { return noise<T>(1, i, j); };
    Vec<double> s(n, poison), rwork(4 * n + 1);
    Workspace<T> space;
    A.fill(a);
#define FACTORS job, job, &n, &n, WHOLE(A), s.data(), WHOLE(U), WHOLE(Vh), space.work.data(), &space.lwork
    double seconds = space.query_and_time(0, [&] {
        if (is_z<T>) pzgesvd_(FACTORS, rwork.data(), &info, 1L, 1L);
        else pdgesvd_(FACTORS, &info, 1L, 1L);
    });
    A.fill(a);
    if (*job == 'N') {
        double squares = 0;
        A.each([&](int, int, T v) { squares += std::norm(v); });
        MPI_Allreduce(MPI_IN_PLACE, &squares, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return {seconds, std::abs(norm(s) / std::sqrt(squares) - 1) / (std::max(n, 10) * eps), 0, info};
    }
    Vec<T> x = probe<T>(n), sx = x, Vx = Vh.times(x, 'C');
    for (int i = 0; i < n; i++) sx[i] *= s[i];
    double unit = std::max(n, 10) * eps * norm(x);
    double drift = distance(U.times(U.times(x), 'C'), x) + distance(Vh.times(Vx), x);
    return {seconds, distance(A.times(Vx), U.times(sx)) / s[0] / unit, drift / unit, info};
}

template <class T> Outcome measure(const std::string& routine) {
    if (routine == "posv" || routine == "gesv" || routine == "gels") return linear_system<T>(routine);
    if (routine == "gesvd") return singular_values<T>();
    return routine == "gemm" || routine == "blas" ? product<T>(routine == "blas") : Eigenproblem<T>().run();
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);  // Like most Fortran codes, this program asks for no thread support.
    for (int i = 1; i < argc; i++) {
        std::string word = argv[i], key = word.substr(0, word.find('='));
        if (!args.count(key) || key == word) refuse("argument " + word);
        args[key] = word.substr(key.size() + 1);
    }
    std::sscanf(args["grid"].c_str(), "%dx%d", &nprow, &npcol);
    Cblacs_get(-1, 0, &context);
    Cblacs_gridinit(&context, "R", nprow, npcol);
    Cblacs_gridinfo(context, &nprow, &npcol, &myrow, &mycol);

    Outcome outcome = (args["type"] == "z" ? measure<Z> : measure<double>)(args["routine"]);
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long peak_mib = usage.ru_maxrss / 1024;
    int failed = !(outcome.info == 0 && outcome.error < 10 && outcome.orthogonality < 10);
    MPI_Allreduce(MPI_IN_PLACE, &peak_mib, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    if (myrow == 0 && mycol == 0)
        std::printf("yardstick: seconds=%.6f peak_mib=%ld error=%.2g orthogonality=%.2g info=%d %s\n", outcome.seconds,
                    peak_mib, outcome.error, outcome.orthogonality, outcome.info, failed ? "FAILED" : "pass");
    MPI_Finalize();
    return failed;
}
