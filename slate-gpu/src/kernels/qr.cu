// Kernels that compute Householder reflectors, and combine them into block reflectors.

// The number value * 2^exponent. A sum of such numbers neither overflows nor underflows, whatever the column's scale.
struct Scaled {
    T value;
    int exponent;
};

__device__ inline Scaled operator+(Scaled a, Scaled b) {
    Scaled large = a.exponent > b.exponent ? a : b, small = a.exponent > b.exponent ? b : a;
    return Scaled{large.value + shifted(small.value, small.exponent - large.exponent), large.exponent};
}

// A thread block of factor_column has COLUMN_LANES threads for each column. Each thread handles COLUMN_DEPTH rows at a
// time.
#define COLUMN_LANES 16
#define COLUMN_DEPTH 4

// Makes one step of the Householder QR factorization of a strip, in LAPACK's convention. The kernel is launched once
// for each `next` from 0 to the number of columns, which equals blockDim.y. Together the launches compute V, with its
// ones and zeros stored, and the upper triangle of R.
//
// Thread blocks cannot wait for each other, so they pass data from one launch to the next. A step applies the reflector
// of column next - 1, which it computes from the sums in `before`. It writes the sums for column `next` to `after`.
// `after` holds row `next` of the strip first. Then it holds, for each thread block, the inner products of the rest
// of column `next` with itself and with the columns to its right.
extern "C" __launch_bounds__(MAX_THREADS)
__global__ void factor_column(T* v, Index rows, Index ld, Index next, const Scaled* before, Scaled* after, T* r,
                              Index r_ld, T* taus) {
    __shared__ T pivots[COLUMN_LANES * COLUMN_DEPTH];
    auto sum_of_column = [](Scaled term) {
        return fold(term, threadIdx.y, threadIdx.x, COLUMN_LANES, [](Scaled a, Scaled b) { return a + b; });
    };
    Index j = next - 1, k = threadIdx.y, cols = blockDim.y;
    T factor = of(0), weight = of(0);
    int exponent = 0;

    if (j >= 0) {
        Scaled sum{of(0), 2 * NO_EXPONENT};
        T alpha = before[j].value, top = before[k].value;
#pragma unroll 4
        for (Index block = threadIdx.x; block < gridDim.x; block += COLUMN_LANES)
            sum = sum + before[(block + 1) * cols + k];
        const Scaled* sums = sum_of_column(sum);

        // The column is scaled so that its largest element is about 1.
        Scaled squares = sums[j * COLUMN_LANES];
        exponent = squares.exponent / 2, alpha = shifted(alpha, -exponent);
        T beta = alpha, tau = of(0);
        if (re(squares.value) != 0 || im(alpha) != 0) {
            double norm = sqrt((double)re(conjugate(alpha) * alpha) + re(squares.value)) * (re(alpha) < 0 ? 1 : -1);
            beta = of(norm), tau = of(1) - alpha * of(1 / norm);
            factor = conjugate(alpha - beta) * of(1 / (double)re(conjugate(alpha - beta) * (alpha - beta)));
        }
        weight = conjugate(tau) * (top + conjugate(factor) * sums[k * COLUMN_LANES].value);
        if (blockIdx.x == 0 && threadIdx.x == 0 && k >= j) {
            r[j + k * r_ld] = k == j ? shifted(beta, exponent) : top - weight;
            if (k == j) taus[j] = tau;
        }
    }

    Scaled sum{of(0), 2 * NO_EXPONENT};
    const Index height = COLUMN_LANES * COLUMN_DEPTH;
    for (Index first = blockIdx.x * height; first < rows; first += gridDim.x * height) {
        T own[COLUMN_DEPTH], x[COLUMN_DEPTH];
#pragma unroll
        for (int d = 0; d < COLUMN_DEPTH; d++) {
            Index i = first + d * COLUMN_LANES + threadIdx.x;
            bool is_below = j < i && i < rows && k >= j;
            own[d] = is_below ? v[i + k * ld] : of(0), x[d] = is_below && j >= 0 ? v[i + j * ld] : of(0);
        }
        // The next column is passed through shared memory. It may consist only of rounding errors, so all threads must
        // use exactly the same values.
        __syncthreads();
#pragma unroll
        for (int d = 0; d < COLUMN_DEPTH; d++) {
            Index i = first + d * COLUMN_LANES + threadIdx.x;
            T reflector = shifted(x[d], -exponent) * factor;
            own[d] = i == j ? of(k == j) : k == j ? reflector : own[d] - reflector * weight;
            if (0 <= j && j <= i && i < rows && k >= j) v[i + k * ld] = own[d];
            if (i == next) after[k].value = own[d];
            if (k == next) pivots[i - first] = own[d];
        }
        __syncthreads();
#pragma unroll
        for (int d = 0; d < COLUMN_DEPTH; d++) {
            Index i = first + d * COLUMN_LANES + threadIdx.x;
            if (i < next || i >= rows || k < next) continue;
            int size = exponent_of(pivots[i - first]);
            T scaled = shifted(pivots[i - first], -size), term = conjugate(scaled) * (k == next ? scaled : own[d]);
            sum = sum + Scaled{i == next ? of(0) : term, k == next ? 2 * size : size};
        }
    }
    sum = sum_of_column(sum)[k * COLUMN_LANES];
    if (threadIdx.x == 0) after[(blockIdx.x + 1) * cols + k] = sum;
}

// Completes R after all strips of a panel are factored. It moves the blocks above the diagonal from the top square of
// `v` to `r`, and stores V's zeros in their place.
extern "C" __global__ void split_panel(T* v, Index ld, T* r, Index r_ld, Index n, Index strip) {
    EACH(i, n, x) EACH(j, n, y) {
        if (i > j) r[i + j * r_ld] = of(0);
        else if (i / strip < j / strip) r[i + j * r_ld] = v[i + j * ld], v[i + j * ld] = of(0);
    }
}

// Computes the triangular factor T of I - V T V^H from V^H V and the taus, for each of `count` blocks of n reflectors.
// The rows of T are independent, so one thread computes each row. A thread keeps a few elements at a time in registers,
// and only a small thread block gives it enough registers.
extern "C" __launch_bounds__(64, 1)
__global__ void triangular_factors(const T* grams, Index gram_ld, const T* taus, T* factors, Index ld, Index n,
                                   Index count) {
    const int few = 16;
    EACH(i, n, x) EACH(block, count, y) for (Index first = 0; first < n; first += few) {
        const T *gram = grams + (block * n + first) * gram_ld, *tau = taus + block * n + first;
        T *row = factors + block * n * ld + i, x[few];
#pragma unroll
        for (int j = 0; j < few; j++) x[j] = of(i == first + j);
#pragma unroll 2
        for (Index k = 0; k < first; k++) {
#pragma unroll
            for (int j = 0; j < few; j++)
                x[j] = minus_product(x[j], row[k * ld], gram[k + (first + j < n ? j : 0) * gram_ld]);
        }
#pragma unroll
        for (int j = 0; j < few; j++) {
            if (first + j >= n) continue;
#pragma unroll
            for (int k = 0; k < j; k++) x[j] = minus_product(x[j], x[k], gram[first + k + j * gram_ld]);
            x[j] = x[j] * tau[j];
        }
#pragma unroll
        for (int j = 0; j < few; j++)
            if (first + j < n) row[(first + j) * ld] = x[j];
    }
}

// Householder reconstruction, as Op::Reconstruct describes it. The kernel runs in a single thread block.
extern "C" __launch_bounds__(MAX_THREADS)
__global__ void reconstruct(T* q, Index ld, T* u_inverse, Index u_ld, T* r, Index r_ld, T* t, Index t_ld, Index n) {
    for (Index j = 0; j < n; j++) {
        T sign = of(re(q[j + j * ld]) > 0 ? -1 : 1), pivot = q[j + j * ld] - sign;
        __syncthreads();
        EACH(i, n, x) if (i >= j && threadIdx.y == 0) {
            q[i + j * ld] = i == j ? pivot : q[i + j * ld] * inverse(pivot);
            r[j + i * r_ld] = r[j + i * r_ld] * sign;
        }
        __syncthreads();
        EACH(i, n, x) EACH(k, n, y) if (i > j && k > j) q[i + k * ld] = q[i + k * ld] - q[i + j * ld] * q[j + k * ld];
        __syncthreads();
    }
    // Solve U^-1 U = I for U^-1, and T L^H = -U S for T, column by column. Each pivot has the opposite sign to its
    // entry of S.
    EACH(i, n, x) EACH(j, n, y) {
        u_inverse[i + j * u_ld] = of(i == j);
        t[i + j * t_ld] = i <= j ? q[i + j * ld] * of(re(q[j + j * ld]) > 0 ? 1 : -1) : of(0);
    }
    for (Index j = 0; j < n; j++) {
        __syncthreads();
        EACH(i, j + 1, x) if (threadIdx.y == 0)
            u_inverse[i + j * u_ld] = u_inverse[i + j * u_ld] * inverse(q[j + j * ld]);
        __syncthreads();
        EACH(i, j + 1, x) EACH(k, n, y) if (k > j) {
            u_inverse[i + k * u_ld] = u_inverse[i + k * u_ld] - u_inverse[i + j * u_ld] * q[j + k * ld];
            t[i + k * t_ld] = t[i + k * t_ld] - t[i + j * t_ld] * conjugate(q[k + j * ld]);
        }
    }
    __syncthreads();
    EACH(i, n, x) EACH(j, n, y) if (i <= j) q[i + j * ld] = of(i == j);
}
