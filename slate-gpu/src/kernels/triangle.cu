// The base cases of the recursive triangular solve and Cholesky factorization. The triangle fits in shared memory.

// The number of rows of b that a thread block of substitute solves at a time.
#define SOLVED_ROWS 16

// Computes b = b a^-1, for a triangle `a` with row stride `down` and column stride `across`. Each thread holds one
// element of b, so blockDim.y is the order of `a`. A lower triangle is indexed backwards, which makes it an upper
// triangle.
extern "C" __launch_bounds__(MAX_THREADS)
__global__ void substitute(const T* a, Index down, Index across, Index conjugated, Index upper, T* b, Index rows,
                           Index ld) {
    __shared__ T columns[LEAF][LEAF + 1], solved[LEAF][SOLVED_ROWS];
    int n = blockDim.y, j = threadIdx.y;
    auto at = [=](Index step) { return upper ? step : n - 1 - step; };
    for (int k = threadIdx.x; k <= j; k += SOLVED_ROWS) {
        T element = a[at(k) * down + at(j) * across];
        if (conjugated) element = conjugate(element);
        columns[j][k] = k == j ? inverse(element) : element;
    }
    for (Index first = (Index)blockIdx.x * SOLVED_ROWS; first < rows; first += (Index)gridDim.x * SOLVED_ROWS) {
        Index i = first + threadIdx.x;
        T x = i < rows ? b[i + at(j) * ld] : of(0);
        __syncthreads();
        for (int k = 0; k < n; k++) {
            if (k == j) solved[k][threadIdx.x] = x = x * columns[j][j];
            __syncthreads();
            if (k < j) x = minus_product(x, solved[k][threadIdx.x], columns[j][k]);
        }
        if (i < rows) b[i + at(j) * ld] = x;
    }
}

// The Cholesky factorization, as Op::Cholesky describes it. The kernel runs in a single thread block.
extern "C" __global__ void cholesky(T* a, Index n, Index ld, Index first, double* failure) {
    __shared__ T columns[LEAF][LEAF];
    EACH(i, n, x) EACH(j, i + 1, y) columns[j][i] = a[i + j * ld];
    for (Index j = 0; j < n; j++) {
        __syncthreads();
        double pivot = re(columns[j][j]), root = pivot > 0 ? sqrt(pivot) : 1;
        T scale = of(1 / root);
        EACH(i, n, x) EACH(k, i + 1, y) {
            if (k > j) columns[k][i] = columns[k][i] - (columns[j][i] * scale) * conjugate(columns[j][k] * scale);
            if (k == j) a[i + j * ld] = i == j ? of(root) : columns[j][i] * scale;
            if (k == j && i == j && !(pivot > 0) && *failure == 0) *failure = first + j;
        }
    }
}
