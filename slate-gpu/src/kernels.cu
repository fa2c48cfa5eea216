// The kernels, in the C++ that CUDA and HIP share. They are compiled at run time, once for each precision, with
// REAL as float or double and IS_COMPLEX as 0 or 1.
//
// Each kernel strides over its work, so any grid will do, except that most with barriers run as one block. Every
// address is a parameter of its own, and every integer has 64 bits.

typedef long long Index;
typedef REAL Real;

#if IS_COMPLEX
struct alignas(2 * sizeof(Real)) T {
    Real re, im;
};
__device__ inline T make(Real re, Real im) { return T{re, im}; }
__device__ inline Real re(T x) { return x.re; }
__device__ inline Real im(T x) { return x.im; }
__device__ inline T operator+(T a, T b) { return make(a.re + b.re, a.im + b.im); }
__device__ inline T operator-(T a, T b) { return make(a.re - b.re, a.im - b.im); }
__device__ inline T operator*(T a, T b) { return make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }
#else
typedef Real T;
__device__ inline T make(Real re, Real) { return re; }
__device__ inline Real re(T x) { return x; }
__device__ inline Real im(T) { return 0; }
#endif

__device__ inline T of(double x) { return make((Real)x, 0); }
__device__ inline T conjugate(T x) { return make(re(x), -im(x)); }
__device__ inline bool equals(T x, Real y) { return re(x) == y && im(x) == 0; }

__device__ inline T inverse(T x) {
    double size = hypot((double)re(x), (double)im(x));
    return make((Real)(re(x) / size / size), (Real)(-im(x) / size / size));
}

#define EACH(i, count, d) \
    for (Index i = (Index)blockIdx.d * blockDim.d + threadIdx.d; i < (count); i += (Index)gridDim.d * blockDim.d)

// How a rank's indices lie in a block-cyclic dimension: `head` of the first block, then every `procs`th later one.
struct Axis {
    Index first, head, block, procs, turn;
};

__device__ inline Index global_index(Axis axis, Index local) {
    if (axis.procs == 1 || local < axis.head) return local;
    Index later = local - axis.head;
    return axis.first + (later / axis.block * axis.procs + axis.turn) * axis.block + later % axis.block;
}

// The elements whose global row less their global column is within the bounds.
struct Mask {
    Axis rows, cols;
    Index lowest, highest;
};

__device__ inline bool keeps(Mask mask, Index i, Index j) {
    Index diagonal = global_index(mask.rows, i) - global_index(mask.cols, j);
    return mask.lowest <= diagonal && diagonal <= mask.highest;
}

struct Pair {
    Index from, to;
};

// A map of `len` indices: one run that starts at `first`, or a table of (position, from, to) for each of more runs.
struct Runs {
    Index len, count;
    Pair first;
};

__device__ inline Pair mapped(Runs runs, const Index* table, Index position) {
    if (runs.count == 1) return Pair{runs.first.from + position, runs.first.to + position};
    Index low = 0, high = runs.count;
    while (high - low > 1) {
        Index middle = (low + high) / 2;
        if (table[3 * middle] <= position) low = middle;
        else high = middle;
    }
    Index within = position - table[3 * low];
    return Pair{table[3 * low + 1] + within, table[3 * low + 2] + within};
}

// to = alpha from + beta to. The source's rows are `down` apart, and its columns `across`. With `clears`, what the
// mask leaves out becomes zero.
extern "C" __global__ void copy_indexed(T alpha, const T* from, Index down, Index across, Index conjugated, T beta, T* to,
                                        Index ld, Runs rows, const Index* row_table, Runs cols, const Index* col_table,
                                        Mask mask, Index masks_source, Index clears) {
    EACH(p, rows.len, x) {
        Pair i = mapped(rows, row_table, p);
        EACH(q, cols.len, y) {
            Pair j = mapped(cols, col_table, q);
            T* out = to + i.to + j.to * ld;
            if (masks_source ? keeps(mask, i.from, j.from) : keeps(mask, i.to, j.to)) {
                T x = from[i.from * down + j.from * across];
                if (conjugated) x = conjugate(x);
                if (!equals(alpha, 1)) x = alpha * x;
                *out = equals(beta, 0) ? x : x + (equals(beta, 1) ? *out : beta * *out);
            } else if (clears) {
                *out = of(0);
            }
        }
    }
}

// Kind 0 fills with the value, 1 multiplies by it, and 2 keeps the real part.
extern "C" __global__ void map_elements(T* a, Index rows, Index cols, Index ld, Mask mask, Index kind, T value) {
    EACH(i, rows, x) EACH(j, cols, y) {
        T* x = a + i + j * ld;
        if (keeps(mask, i, j)) *x = kind == 0 ? value : kind == 1 ? value * *x : make(re(*x), 0);
    }
}

// Kind 0 keeps the greatest size, 1 adds the sizes, and 2 adds the squares of their multiples.
extern "C" __global__ void measure_columns(const T* a, Index rows, Index cols, Index down, Index across, Mask mask,
                                           Index real_only, Index kind, double factor, double* out) {
    EACH(j, cols, x) {
        double total = out[j];
        for (Index i = 0; i < rows; i++) {
            if (!keeps(mask, i, j)) continue;
            T element = a[i * down + j * across];
            double x = re(element), y = real_only ? 0 : im(element);
            // hypot would hide NaN behind Inf.
            double size = y == 0 || x != x || y != y ? fabs(x) + fabs(y) : hypot(x, y);
            if (kind == 0) total = size > total || size != size ? size : total;
            else total += kind == 1 ? size : (size * factor) * (size * factor);
        }
        out[j] = total;
    }
}

struct Rotation {
    Index x, y;
    double c, s;
};

extern "C" __global__ void rotate_columns(T* a, Index rows, Index ld, const Rotation* rotations, Index count) {
    EACH(i, rows, x) for (Index k = 0; k < count; k++) {
        Rotation r = rotations[k];
        T x = a[i + r.x * ld], y = a[i + r.y * ld];
        a[i + r.x * ld] = of(r.c) * x + of(r.s) * y;
        a[i + r.y * ld] = of(r.c) * y - of(r.s) * x;
    }
}

extern "C" __global__ void secular_vectors(const double* poles, Index poles_ld, const double* roots, Index roots_ld, T* u,
                                           Index rows, Index cols, Index ld) {
    EACH(i, rows, x) EACH(j, cols, y) {
        double distance = (poles[i] - roots[j]) - roots[j + roots_ld];
        u[i + j * ld] = of(poles[i + poles_ld] * roots[j + 2 * roots_ld] / distance);
    }
}

extern "C" __global__ void widen_reals(const Real* from, Index from_ld, T* to, Index rows, Index cols, Index ld) {
    EACH(i, rows, x) EACH(j, cols, y) to[i + j * ld] = make(from[i + j * from_ld], 0);
}

// Between a matrix and its reals in single precision, as Op::Convert describes it.
extern "C" __global__ void convert(T* a, Index rows, Index cols, Index ld, float* single, Index single_ld, Mask mask,
                                   double factor, Index narrows) {
    EACH(i, rows, x) EACH(j, cols, y) if (keeps(mask, i, j)) for (int part = 0; part <= IS_COMPLEX; part++) {
        Real* wide = reinterpret_cast<Real*>(a + i + j * ld) + part;
        float* narrow = single + i * (1 + IS_COMPLEX) + part + j * single_ld;
        if (narrows) *narrow = (float)(factor * *wide);
        else *wide = (Real)(factor * *narrow);
    }
}

#define NARROW 8
#define MOST_THREADS 256

// Replaces each of the threads' values by its sum over the block. All that they wrote before is then visible.
__device__ inline void sum_over_block(T (&values)[NARROW]) {
    __shared__ T terms[NARROW][MOST_THREADS + 1];
    for (int k = 0; k < NARROW; k++) terms[k][threadIdx.x] = values[k];
    __syncthreads();
    for (unsigned k = threadIdx.x; k < NARROW; k += blockDim.x) {
        T sum = of(0);
        for (unsigned thread = 0; thread < blockDim.x; thread++) sum = sum + terms[k][thread];
        terms[k][MOST_THREADS] = sum;
    }
    __syncthreads();
    for (int k = 0; k < NARROW; k++) values[k] = terms[k][MOST_THREADS];
}

// Householder QR of at most NARROW columns, in LAPACK's convention, by one block. It leaves V with its ones and zeros,
// and R's upper triangle. A thread has whole rows.
extern "C" __global__ void factor_strip(T* v, Index rows, Index cols, Index ld, T* r, Index r_ld, T* taus) {
    for (Index j = 0; j < cols; j++) {
        T* x = v + j * ld;
        T sums[NARROW] = {}, top[NARROW] = {};

        // The column is scaled first, so that its squares stay in range.
        EACH(i, rows, x) if (i >= j) sums[0] = sums[0] + of(fabs((double)re(x[i])) + fabs((double)im(x[i])));
        sum_over_block(sums);
        double size = fmax((double)re(sums[0]), sizeof(Real) == 4 ? 1e-37 : 1e-300);
        T scale = of(1 / size);

        // Row j, and the products of the rest of the column with itself and with those to its right.
        for (int k = 0; k < NARROW; k++) sums[k] = of(0), top[k] = j + k < cols ? x[j + k * ld] : of(0);
        EACH(i, rows, x) if (i > j) {
            T y = x[i] * scale;
            for (int k = 0; k < NARROW; k++)
                if (j + k < cols) sums[k] = sums[k] + conjugate(y) * (k == 0 ? y : x[i + k * ld]);
        }
        sum_over_block(sums);

        T alpha = top[0] * scale, beta = alpha, tau = of(0), factor = of(0);
        if (re(sums[0]) != 0 || im(alpha) != 0) {
            double norm = sqrt((double)re(conjugate(alpha) * alpha) + re(sums[0]));
            beta = of(re(alpha) < 0 ? norm : -norm);
            tau = of(1) - alpha * inverse(beta);
            factor = inverse(alpha - beta);
        }
        for (int k = 1; k < NARROW; k++) sums[k] = conjugate(tau) * (top[k] + conjugate(factor) * sums[k]);
        EACH(i, rows, x) if (i >= j) {
            T reflector = x[i] = i == j ? of(1) : x[i] * scale * factor;
            if (i == j) taus[j] = tau, r[j + j * r_ld] = beta * of(size);
            for (int k = 1; k < NARROW; k++) {
                if (j + k >= cols) continue;
                T updated = x[i + k * ld] - reflector * sums[k];
                if (i == j) r[j + (j + k) * r_ld] = updated;
                x[i + k * ld] = i == j ? of(0) : updated;
            }
        }
    }
}

// Completes R from the top square of a panel whose strips are factored, and leaves V's zeros in its place.
extern "C" __global__ void split_panel(T* v, Index ld, T* r, Index r_ld, Index n) {
    EACH(i, n, x) EACH(j, n, y) {
        if (i > j) r[i + j * r_ld] = of(0);
        else if (i / NARROW < j / NARROW) r[i + j * r_ld] = v[i + j * ld], v[i + j * ld] = of(0);
    }
}

// For each of `count` blocks of n reflectors, the T of I - V T V^H, from V^H V and the taus.
// A row of T depends on no other.
extern "C" __global__ void triangular_factors(const T* grams, Index gram_ld, const T* taus, T* factors, Index ld, Index n,
                                              Index count) {
    EACH(i, n, x) EACH(block, count, y) {
        const T *gram = grams + block * n * gram_ld, *tau = taus + block * n;
        T* row = factors + block * n * ld + i;
        for (Index j = 0; j < n; j++) {
            T sum = of(i == j ? 1 : 0);
            for (Index k = i; k < j; k++) sum = sum - row[k * ld] * gram[k + j * gram_ld];
            row[j * ld] = sum * tau[j];
        }
    }
}

// Writes out the reflectors of `group` sweeps at one step as a staggered block, with their taus apart. Block
// k groups + j is that of step `first_step` + k and group j. `rows` counts from the first reflector's first row.
extern "C" __global__ void stagger_reflectors(const T* reflectors, Index ld, Index sweeps, Index band, Index rows,
                                              Index first_step, Index group, Index groups, T* v, T* taus, Index columns) {
    Index height = band + group - 1;
    EACH(i, height, x) EACH(column, columns, y) {
        Index block = column / group, f = column % group;
        Index sweep = block % groups * group + f, top = (first_step + block / groups) * band;
        bool exists = sweep < sweeps && sweep + top < rows && f <= i && i < f + band;
        T element = exists ? reflectors[top + i - f + sweep * ld] : of(0);
        if (i == f) taus[column] = element;
        v[i + column * height] = i == f ? of(1) : element;
    }
}

// Householder reconstruction, as Op::Reconstruct describes it, by one block. A thread has whole rows.
extern "C" __global__ void reconstruct(T* q, Index ld, T* u_inverse, Index u_ld, T* r, Index r_ld, T* t, Index t_ld, Index n) {
    for (Index j = 0; j < n; j++) {
        T sign = of(re(q[j + j * ld]) > 0 ? -1 : 1), pivot = q[j + j * ld] - sign;
        __syncthreads();
        EACH(i, n, x) {
            if (i == j) {
                q[j + j * ld] = pivot;
                for (Index k = j; k < n; k++) r[j + k * r_ld] = r[j + k * r_ld] * sign;
            } else if (i > j) {
                T multiplier = q[i + j * ld] = q[i + j * ld] * inverse(pivot);
                for (Index k = j + 1; k < n; k++) q[i + k * ld] = q[i + k * ld] - multiplier * q[j + k * ld];
            }
        }
        __syncthreads();
    }
    // Row i of U^-1 U = I, and of T L^H = -U S. A pivot's sign is the opposite of that in S.
    EACH(i, n, x) for (Index j = 0; j < n; j++) {
        T pivot = q[j + j * ld], x = of(i == j ? 1 : 0);
        T y = i <= j ? q[i + j * ld] * of(re(pivot) > 0 ? 1 : -1) : of(0);
        for (Index k = i; k < j; k++) {
            x = x - u_inverse[i + k * u_ld] * q[k + j * ld];
            y = y - t[i + k * t_ld] * conjugate(q[j + k * ld]);
        }
        u_inverse[i + j * u_ld] = x * inverse(pivot);
        t[i + j * t_ld] = y;
    }
    __syncthreads();
    EACH(i, n, x) for (Index j = i; j < n; j++) q[i + j * ld] = of(i == j ? 1 : 0);
}

// b = b a^-1, for a triangle of order n whose rows are `down` apart and its columns `across`. A thread has whole rows.
extern "C" __global__ void substitute(const T* a, Index down, Index across, Index conjugated, Index upper, Index n, T* b,
                                      Index rows, Index ld) {
    EACH(i, rows, x) for (Index step = 0; step < n; step++) {
        Index j = upper ? step : n - 1 - step;
        T sum = b[i + j * ld], pivot = a[j * (down + across)];
        for (Index k = upper ? 0 : j + 1; k < (upper ? j : n); k++) {
            T factor = a[k * down + j * across];
            sum = sum - b[i + k * ld] * (conjugated ? conjugate(factor) : factor);
        }
        b[i + j * ld] = sum * inverse(conjugated ? conjugate(pivot) : pivot);
    }
}

// Cholesky's method, as Op::Cholesky describes it, by one block. A thread has whole rows.
extern "C" __global__ void cholesky(T* a, Index n, Index ld, Index first, double* failure) {
    for (Index j = 0; j < n; j++) {
        EACH(i, n, x) if (i >= j) for (Index k = 0; k < j; k++)
            a[i + j * ld] = a[i + j * ld] - a[i + k * ld] * conjugate(a[j + k * ld]);
        __syncthreads();
        double pivot = re(a[j + j * ld]), root = pivot > 0 ? sqrt(pivot) : 1;
        __syncthreads();
        EACH(i, n, x) if (i >= j) {
            a[i + j * ld] = i == j ? of(root) : a[i + j * ld] * of(1 / root);
            if (i == j && !(pivot > 0) && *failure == 0) *failure = first + j;
        }
        __syncthreads();
    }
}

// The terms of Op::Hemv, with each element loaded once. The blocks along y take strips of NARROW columns in turn. Each
// sets the sums for those columns in y, and adds to its own column of `partial`.
extern "C" __global__ void hemv_terms(const T* a, Index rows, Index cols, Index ld, Mask mask, const T* x, T* y, T* partial,
                                      Index partial_ld) {
    T* own = partial + blockIdx.y * partial_ld;
    EACH(i, rows, x) own[i] = of(0);
    for (Index first = (Index)blockIdx.y * NARROW; first < cols; first += (Index)gridDim.y * NARROW) {
        T sums[NARROW] = {}, factors[NARROW] = {};
        Index columns[NARROW] = {};
        for (int k = 0; k < NARROW; k++)
            if (first + k < cols) columns[k] = global_index(mask.cols, first + k), factors[k] = x[rows + first + k];
        EACH(i, rows, x) {
            Index row = global_index(mask.rows, i), kept = 0;
            T sum = of(0);
            for (int k = 0; k < NARROW; k++) {
                Index diagonal = row - columns[k];
                if (first + k >= cols || diagonal < mask.lowest || diagonal > mask.highest) continue;
                T element = a[i + (first + k) * ld];
                if (diagonal == 0) element = of(re(element));
                else sums[k] = sums[k] + conjugate(element) * x[i];
                sum = sum + element * factors[k], kept++;
            }
            if (kept) own[i] = own[i] + sum;
        }
        sum_over_block(sums);
        for (int k = 0; k < NARROW; k++)
            if (threadIdx.x == 0 && first + k < cols) y[rows + first + k] = sums[k];
    }
}

extern "C" __global__ void sum_columns(const T* a, Index rows, Index cols, Index ld, T* y) {
    EACH(i, rows, x) {
        T sum = of(0);
        for (Index j = 0; j < cols; j++) sum = sum + a[i + j * ld];
        y[i] = sum;
    }
}
