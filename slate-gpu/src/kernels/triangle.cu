// The leaves of recursions on triangles, which fit in shared memory.

// The greatest order: `leaf` in the block sizes.
#define LEAF 32

// b = b a^-1, for a triangle of order n whose rows are `down` apart and its columns `across`. A thread has a row of b in
// its registers. A lower triangle is taken backwards, which makes it an upper one.
extern "C" __global__ void substitute(const T* a, Index down, Index across, Index conjugated, Index upper, Index n, T* b,
                                      Index rows, Index ld) {
    __shared__ T columns[LEAF][LEAF];
    auto at = [=](Index step) { return upper ? step : n - 1 - step; };
#pragma unroll 8
    for (int index = threadIdx.x; index < n * LEAF; index += blockDim.x) {
        int k = index % LEAF, j = index / LEAF;
        T element = k <= j ? a[at(k) * down + at(j) * across] : of(0);
        columns[j][k] = conjugated ? conjugate(element) : element;
    }
    __syncthreads();
    for (int j = threadIdx.x; j < n; j += blockDim.x) columns[j][j] = inverse(columns[j][j]);
    __syncthreads();

    EACH(i, rows, x) {
        T x[LEAF];
#pragma unroll
        for (int j = 0; j < LEAF; j++) x[j] = j < n ? b[i + at(j) * ld] : of(0);
#pragma unroll
        for (int j = 0; j < LEAF; j++) {
            if (j >= n) continue;
#pragma unroll
            for (int k = 0; k < j; k++) x[j] = x[j] - x[k] * columns[j][k];
            b[i + at(j) * ld] = x[j] = x[j] * columns[j][j];
        }
    }
}

// Cholesky's method, as Op::Cholesky describes it, by one block.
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
