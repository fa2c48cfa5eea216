// Kernels for TSQR: a strip of columns is split into even slices of rows, and each thread block factors one slice.

// A thread block has LEAF threads along x and SLICE_ACROSS along y. Each thread keeps SLICE_DEPTH rows and
// SLICE_COLUMNS columns in registers, at strides of LEAF and SLICE_ACROSS.
#define SLICE_ACROSS 8
#define SLICE_COLUMNS (LEAF / SLICE_ACROSS)
#define SLICE_DEPTH (IS_COMPLEX ? 8 : 16)

// Returns the first row of slice number `slice` out of `count`. Each slice has a multiple of `unit` rows.
__device__ inline Index slice_start(Index rows, Index unit, Index slice, Index count) {
    return rows / unit * slice / count * unit;
}

// Computes the QR factorization of each slice of `a`, and stacks the R factors vertically in `r`. If `wanted_taus` is
// not null, there is a single slice, which is overwritten with V. Otherwise each slice is overwritten with its Q.
extern "C" __launch_bounds__(LEAF * SLICE_ACROSS)
__global__ void factor_slices(T* a, Index all_rows, Index unit, Index cols, Index ld, T* r, Index r_ld,
                              T* wanted_taus) {
    __shared__ T column[LEAF * SLICE_DEPTH], terms[LEAF][LEAF + 1], dots[LEAF], tops[LEAF], taus[LEAF];
    __shared__ Real sizes[LEAF];
    const Index top = slice_start(all_rows, unit, blockIdx.x, gridDim.x);
    const int rows = (int)(slice_start(all_rows, unit, blockIdx.x + 1, gridDim.x) - top), lane = threadIdx.x;
    auto row = [=](int d) { return lane + d * LEAF; };
    auto col = [](int c) { return (int)threadIdx.y + c * SLICE_ACROSS; };

    T x[SLICE_DEPTH][SLICE_COLUMNS], p[SLICE_DEPTH];
    UNROLLED(c, SLICE_COLUMNS) UNROLLED(d, SLICE_DEPTH) {
        x[d][c] = row(d) < rows && col(c) < cols ? a[top + row(d) + col(c) * ld] : of(0);
    }
    // Broadcasts column j. Each thread gets its rows of the column below the diagonal in `p`. `sizes` gets each lane's
    // largest magnitude from the diagonal down.
    auto share_column = [&](int j) {
        UNROLLED(c, SLICE_COLUMNS) if (col(c) == j) {
            Real size = 0;
            UNROLLED(d, SLICE_DEPTH) {
                column[row(d)] = row(d) > j ? x[d][c] : of(0);
                if (row(d) >= j) size = fmax(size, fmax(fabs(re(x[d][c])), fabs(im(x[d][c]))));
            }
            sizes[lane] = size;
        }
        __syncthreads();
        UNROLLED(d, SLICE_DEPTH) p[d] = column[row(d)];
    };
    // Writes row j to `tops`. Writes the inner products of p with itself and with the columns after j to `dots`.
    auto project = [&](int j) {
        UNROLLED(c, SLICE_COLUMNS) if (col(c) >= j) {
            T sum = of(0);
            UNROLLED(d, SLICE_DEPTH) sum = plus_product(sum, conjugate(p[d]), col(c) == j ? p[d] : x[d][c]);
            terms[col(c)][lane] = sum;
            if (lane == j) tops[col(c)] = x[0][c];
        }
        __syncthreads();
        if (threadIdx.y == 0 && lane >= j) dots[lane] = sum_of<LEAF>(terms[lane], 1);
        __syncthreads();
    };
    // Applies I - tau v v^H to the columns after j, where v is a leading 1 followed by `factor` times p.
    auto reflect = [&](int j, T tau, T factor) {
        UNROLLED(c, SLICE_COLUMNS) if (col(c) > j) {
            T weight = tau * (tops[col(c)] + conjugate(factor) * dots[col(c)]), scaled = factor * weight;
            UNROLLED(d, SLICE_DEPTH) x[d][c] = minus_product(x[d][c], p[d], scaled);
            if (lane == j) x[0][c] = x[0][c] - weight;
        }
    };

    for (int j = 0; j < cols; j++) {
        share_column(j);
        // The column is scaled so that its largest element is about 1. The scale is split into two factors, since a
        // single factor could overflow or underflow.
        Real size = 0;
        int exponent;
        UNROLLED(k, LEAF) size = fmax(size, sizes[k]);
        frexp(size, &exponent);
        Real first = ldexp((Real)1, -exponent / 2), second = ldexp((Real)1, exponent / 2 - exponent);
        auto scale = [=](T y) { return make(re(y) * first * second, im(y) * first * second); };
        UNROLLED(d, SLICE_DEPTH) p[d] = scale(p[d]);
        project(j);
        Householder h = householder(scale(tops[j]), re(dots[j]));
        reflect(j, conjugate(h.tau), h.factor);
        UNROLLED(c, SLICE_COLUMNS) if (col(c) == j) {
            UNROLLED(d, SLICE_DEPTH) if (row(d) > j) x[d][c] = p[d] * h.factor;
            if (lane == j) x[0][c] = shifted(h.beta, exponent), taus[j] = h.tau;
        }
    }
    UNROLLED(c, SLICE_COLUMNS) if (col(c) < cols) {
        if (lane < cols) r[blockIdx.x * cols + lane + col(c) * r_ld] = lane <= col(c) ? x[0][c] : of(0);
        if (lane <= col(c)) x[0][c] = of(lane == col(c));
        if (wanted_taus && lane == col(c)) wanted_taus[lane] = taus[lane];
    }

    // Overwrite V with Q, starting from the last column.
    for (int j = cols - 1; j >= 0 && !wanted_taus; j--) {
        share_column(j);
        project(j);
        reflect(j, taus[j], of(1));
        UNROLLED(c, SLICE_COLUMNS) if (col(c) == j) {
            UNROLLED(d, SLICE_DEPTH) x[d][c] = of(row(d) == j) - taus[j] * x[d][c];
        }
    }
    UNROLLED(c, SLICE_COLUMNS) UNROLLED(d, SLICE_DEPTH) {
        if (row(d) < rows && col(c) < cols) a[top + row(d) + col(c) * ld] = x[d][c];
    }
}

// Householder reconstruction for the `top` square of a strip's Q, in a single thread block. With signs S and top - S =
// L U, the kernel overwrites `top` with L. It also computes U's inverse, r = S r, and the taus. Each pivot's magnitude
// is between 1 and 2.
extern "C" __launch_bounds__(LEAF * SLICE_ACROSS)
__global__ void reconstruct_strip(T* top, Index n, Index ld, T* u_inverse, T* r, Index r_ld, T* taus) {
    // The arrays are column-major. The column eliminations that turn q into L also turn x from I into U's inverse.
    __shared__ T q[LEAF][LEAF + 1], x[LEAF][LEAF + 1], signs[LEAF];
    const int i = threadIdx.x, first = threadIdx.y;
    for (int k = first; k < n && i < n; k += SLICE_ACROSS) q[k][i] = top[i + k * ld], x[k][i] = of(i == k);
    for (int j = 0; j < n; j++) {
        __syncthreads();
        if (i >= n) continue;
        T sign = of(re(q[j][j]) > 0 ? -1 : 1), pivot = q[j][j] - sign;
        auto* own = i > j ? q : x;
        T factor = own[j][i] * conjugate(pivot) * of(1 / (double)re(conjugate(pivot) * pivot));
        for (int k = j + 1 + first; k < n; k += SLICE_ACROSS) own[k][i] = minus_product(own[k][i], factor, q[k][j]);
        if (first == 0) top[i + j * ld] = i > j ? factor : of(i == j), u_inverse[i + j * n] = i > j ? of(0) : factor;
        if (first == 0 && i == j) signs[j] = sign, taus[j] = of(0) - sign * pivot;
    }
    __syncthreads();
    for (int k = first; k < n; k += SLICE_ACROSS) if (i <= k) r[i + k * r_ld] = r[i + k * r_ld] * signs[i];
}

// Multiplies each slice of `a` from the right by its own square matrix. The `squares` are stacked vertically.
// blockIdx.y selects the slice, and each thread handles whole rows.
extern "C" __launch_bounds__(64)
__global__ void multiply_slices(T* a, Index rows, Index unit, Index cols, Index ld, const T* squares,
                                Index squares_ld) {
    __shared__ T square[LEAF][LEAF];
    for (int index = threadIdx.x; index < LEAF * cols; index += blockDim.x) {
        int k = index % LEAF, j = index / LEAF;
        square[j][k] = k < cols ? squares[blockIdx.y * cols + k + j * squares_ld] : of(0);
    }
    __syncthreads();
    const Index top = slice_start(rows, unit, blockIdx.y, gridDim.y);
    const Index height = slice_start(rows, unit, blockIdx.y + 1, gridDim.y) - top;
    EACH(i, height, x) {
        T *row = a + top + i, x[LEAF];
        UNROLLED(k, LEAF) x[k] = k < cols ? row[k * ld] : of(0);
        for (int j = 0; j < cols; j++) {
            T sums[4] = {of(0), of(0), of(0), of(0)};
            UNROLLED(k, LEAF) sums[k % 4] = plus_product(sums[k % 4], x[k], square[j][k]);
            row[j * ld] = sum_of<4>(sums, 1);
        }
    }
}
