// The kernels that pass over a block once. Each strides over its work, so any grid will do.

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

extern "C" __global__ void scale_columns(T* a, Index rows, Index cols, Index down, Index across, const T* factors) {
    EACH(i, rows, x) EACH(j, cols, y) {
        T* x = a + i * down + j * across;
        *x = factors[j] * *x;
    }
}

extern "C" __global__ void scale_elements(T* a, Index rows, Index cols, Index ld, const T* factors, Index factors_ld) {
    EACH(i, rows, x) EACH(j, cols, y) a[i + j * ld] = factors[i + j * factors_ld] * a[i + j * ld];
}

// Kind 0 keeps the greatest size, 1 adds the sizes, and 2 adds the squares of their multiples. A block is square, and
// its neighbours along x take neighbours in memory.
extern "C" __global__ void measure_columns(const T* a, Index rows, Index cols, Index down, Index across, Mask mask,
                                           Index real_only, Index kind, double factor, double* out) {
    unsigned side = blockDim.x, lane = down == 1 ? threadIdx.x : threadIdx.y, line = threadIdx.x + threadIdx.y - lane;
    auto combine = [=](double x, double y) { return kind != 0 ? x + y : y > x || y != y ? y : x; };
    for (Index first = (Index)blockIdx.x * side; first < cols; first += (Index)gridDim.x * side) {
        Index j = first + line;
        double total = 0;
        for (Index i = lane; i < rows && j < cols; i += side) {
            if (!keeps(mask, i, j)) continue;
            T element = a[i * down + j * across];
            double x = re(element), y = real_only ? 0 : im(element);
            // hypot would hide NaN behind Inf.
            double size = y == 0 || x != x || y != y ? fabs(x) + fabs(y) : hypot(x, y);
            total = combine(total, kind == 2 ? (size * factor) * (size * factor) : size);
        }
        total = fold(total, line, lane, side, combine)[line * side];
        if (lane == 0 && j < cols) out[j] = combine(out[j], total);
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

// The factor of a term of Op::Cauchy. `xs` and `ys` are rows of its table of points, whose columns are `ld` apart.
extern "C" __global__ void cauchy_factor(const double* xs, const double* ys, Index ld, double scale, T* factor, Index rows,
                                         Index cols) {
    EACH(i, rows, x) EACH(j, cols, y) {
        double distance = (xs[i] - ys[j]) + (xs[i + ld] - ys[j + ld]);
        factor[i + j * rows] = of(xs[i + 2 * ld] * (scale * ys[j + 2 * ld]) / distance);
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
