// The kernels of Op::Hemv. They load each matrix element only once.

// A thread block has HEMV_THREADS threads, and processes strips of HEMV_WIDTH columns.
#define HEMV_THREADS 64
#define HEMV_WIDTH (128 / (int)sizeof(T) < 16 ? 128 / (int)sizeof(T) : 16)

// Computes the partial sums of both products. The strips are distributed cyclically over the thread blocks along y, and
// each y index has a column of `row_terms` for its part of the product with the matrix. The rows are distributed
// cyclically over the blocks along x, and each x index has a column of `col_terms` for its part of the product with the
// adjoint.
extern "C" __launch_bounds__(HEMV_THREADS)
__global__ void hemv_terms(const T* __restrict__ a, Index rows, Index cols, Index ld, Mask mask,
                           const T* __restrict__ x, T* __restrict__ row_terms, Index terms_ld,
                           T* __restrict__ col_terms) {
    __shared__ T factors[HEMV_WIDTH], terms[HEMV_WIDTH][HEMV_THREADS + 1];
    __shared__ Index columns[HEMV_WIDTH];
    T* own = row_terms + blockIdx.y * terms_ld;
    EACH(i, rows, x) own[i] = of(0);
    for (Index first = (Index)blockIdx.y * HEMV_WIDTH; first < cols; first += (Index)gridDim.y * HEMV_WIDTH) {
        Index width = cols - first < HEMV_WIDTH ? cols - first : HEMV_WIDTH;
        if (threadIdx.x < HEMV_WIDTH) {
            factors[threadIdx.x] = threadIdx.x < width ? x[rows + first + threadIdx.x] : of(0);
            columns[threadIdx.x] = global_index(mask.cols, first + threadIdx.x);
        }
        __syncthreads();

        Index left = columns[0], right = columns[width - 1];
        T sums[HEMV_WIDTH] = {};
        EACH(i, rows, x) {
            Index row = global_index(mask.rows, i);
            if (row - left < mask.lowest || row - right > mask.highest) continue;
            T elements[HEMV_WIDTH], sum = own[i], factor = x[i];
            if (width == HEMV_WIDTH && (row < left || row > right)) {
#pragma unroll
                for (int k = 0; k < HEMV_WIDTH; k++) elements[k] = a[i + (first + k) * ld];
            } else {
#pragma unroll
                for (int k = 0; k < HEMV_WIDTH; k++) {
                    Index diagonal = row - columns[k];
                    bool is_kept = k < width && mask.lowest <= diagonal && diagonal <= mask.highest;
                    elements[k] = is_kept ? a[i + (first + k) * ld] : of(0);
                    if (diagonal == 0) sum = sum + of(re(elements[k])) * factors[k], elements[k] = of(0);
                }
            }
#pragma unroll
            for (int k = 0; k < HEMV_WIDTH; k++)
                sum = plus_product(sum, elements[k], factors[k]),
                sums[k] = plus_product(sums[k], conjugate(elements[k]), factor);
            own[i] = sum;
        }

#pragma unroll
        for (int k = 0; k < HEMV_WIDTH; k++) terms[k][threadIdx.x] = sums[k];
        __syncthreads();
        if (threadIdx.x < width) {
            T sum = of(0);
            for (int thread = 0; thread < HEMV_THREADS; thread++) sum = sum + terms[threadIdx.x][thread];
            col_terms[first + threadIdx.x + blockIdx.x * cols] = sum;
        }
    }
}

// Adds up the partial sums of hemv_terms, which was launched with `down` thread blocks along x and `across` along y.
// The threads along y cooperate on one element of the result.
extern "C" __global__ void hemv_sums(const T* row_terms, Index rows, Index terms_ld, Index across, const T* col_terms,
                                     Index cols, Index down, T* y) {
    for (Index first = (Index)blockIdx.x * blockDim.x; first < rows + cols; first += (Index)gridDim.x * blockDim.x) {
        Index i = first + threadIdx.x, count = i < rows ? across : i < rows + cols ? down : 0;
        T sum = of(0);
#pragma unroll 8
        for (Index k = threadIdx.y; k < count; k += blockDim.y)
            sum = sum + (i < rows ? row_terms[i + k * terms_ld] : col_terms[i - rows + k * cols]);
        sum = fold(sum, threadIdx.x, threadIdx.y, blockDim.y, [](T a, T b) { return a + b; })[threadIdx.x * blockDim.y];
        if (threadIdx.y == 0 && i < rows + cols) y[i] = sum;
    }
}
