// Kernels that make one pass over a matrix. Each uses grid-stride loops, so it works with any number of thread blocks.

// Changes each element that the mask keeps. `kind` 0 sets the element to `value`, 1 multiplies it by `value`, and 2
// keeps only its real part.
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

// Accumulates each column into `out`. `kind` 0 takes the largest absolute value, 1 sums the absolute values, and 2 sums
// their squares after scaling by `factor`. A thread block is square. Threads that are adjacent along x read adjacent
// addresses, so that loads coalesce.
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
            // hypot(Inf, NaN) is Inf, which would hide the NaN.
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

extern "C" __global__ void widen_reals(const Real* from, Index from_ld, T* to, Index rows, Index cols, Index ld) {
    EACH(i, rows, x) EACH(j, cols, y) to[i + j * ld] = make(from[i + j * from_ld], 0);
}

// Converts between `a` and its real components in single precision, as Op::Convert describes. With `narrows`, `single`
// is the destination.
extern "C" __global__ void convert(T* a, Index rows, Index cols, Index ld, float* single, Index single_ld, Mask mask,
                                   double factor, Index narrows) {
    EACH(i, rows, x) EACH(j, cols, y) if (keeps(mask, i, j)) for (int part = 0; part <= IS_COMPLEX; part++) {
        Real* wide = reinterpret_cast<Real*>(a + i + j * ld) + part;
        float* narrow = single + i * (1 + IS_COMPLEX) + part + j * single_ld;
        if (narrows) *narrow = (float)(factor * *wide);
        else *wide = (Real)(factor * *narrow);
    }
}
