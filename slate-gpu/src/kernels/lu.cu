// Gaussian elimination with partial pivoting, in a strip of at most LEAF columns.

// A candidate for the pivot. A negative `size` means that there is no candidate.
struct Candidate {
    double size;
    Index row;
};

// Returns the larger candidate. A tie goes to the smaller row index.
__device__ inline Candidate better(Candidate a, Candidate b) {
    return a.size > b.size || (a.size == b.size && a.row < b.row) ? a : b;
}

// Makes one step of the elimination. The kernel is launched once for each `next` from 0 to `cols`. It eliminates column
// next - 1, and searches for the pivot of column `next`. Each thread handles whole rows. The number of threads in a
// block is a power of two, and at least `cols`.
//
// Thread blocks cannot wait for each other, so they pass data from one launch to the next. Each block writes its
// candidate to `after`, and a copy of the candidate's row to `rows_after`. The first entry of `rows_after` is a copy of
// row `next`, which the pivot row will displace. The next launch reads these as `before` and `rows_before`.
extern "C" __launch_bounds__(256)
__global__ void eliminate_column(T* a, Index rows, Index cols, Index ld, Index next, const Candidate* before,
                                 const T* rows_before, Candidate* after, T* rows_after, Index first_row,
                                 double* pivots) {
    __shared__ T u[LEAF], displaced[LEAF];
    auto best_of_block = [](Candidate own) {
        return *fold(own, 0, threadIdx.x, blockDim.x, [](Candidate a, Candidate b) { return better(a, b); });
    };
    Index j = next - 1, t = threadIdx.x;
    Candidate pivot{-1, -1}, best{-1, -1};
    T reciprocal = of(1);
    int exponent = 0;

    if (j >= 0) {
        for (Index block = t; block < gridDim.x; block += blockDim.x) pivot = better(pivot, before[block]);
        pivot = best_of_block(pivot);
        Index winner = pivot.row / blockDim.x % gridDim.x;
        if (t < cols) u[t] = rows_before[(winner + 1) * cols + t], displaced[t] = rows_before[t];
        if (blockIdx.x == 0 && t == 0) pivots[2 * j] = first_row + pivot.row, pivots[2 * j + 1] = pivot.size;
        __syncthreads();
        // The reciprocal of a tiny pivot would overflow, so the pivot is scaled first.
        if (pivot.size != 0) exponent = exponent_of(u[j]), reciprocal = inverse(shifted(u[j], -exponent));
    }

    EACH(i, rows, x) if (i >= j) {
        T* row = a + i;
        T coming = next < cols ? row[next * ld] : of(0);
        if (i == j || i == pivot.row) {
            for (Index k = 0; k < cols; k++) row[k * ld] = i == j ? u[k] : displaced[k];
            if (next < cols) coming = displaced[next];
        }
        if (0 <= j && j < i) {
            T l = row[j * ld] = shifted(row[j * ld], -exponent) * reciprocal;
            if (next < cols) row[next * ld] = coming = minus_product(coming, l, u[next]);
            // A batch of loads is issued before the stores, so that the loads' latencies overlap.
            const int few = 8;
#pragma unroll 1
            for (Index first = next + 1; first < cols; first += few) {
                T x[few];
                UNROLLED(k, few) x[k] = first + k < cols ? row[(first + k) * ld] : of(0);
                UNROLLED(k, few) if (first + k < cols) row[(first + k) * ld] = minus_product(x[k], l, u[first + k]);
            }
        }
        // fmin turns NaN into the largest double, so NaN counts as large as any candidate.
        if (i >= next)
            best = better(best,
                          Candidate{fmin((double)fabs(re(coming)) + fabs(im(coming)), 1.7976931348623157e308), i});
    }
    if (next == cols) return;
    best = best_of_block(best);
    if (t == 0) after[blockIdx.x] = best;
    if (t < cols && best.row >= 0) rows_after[(blockIdx.x + 1) * cols + t] = a[best.row + t * ld];
    if (t < cols && blockIdx.x == 0) rows_after[t] = a[next + t * ld];
}

// Applies the row interchanges of the strip's columns [first, end) to all other columns, as LAPACK's laswp does.
extern "C" __global__ void interchange_rows(T* a, Index cols, Index ld, Index first, Index end, const double* pivots) {
    EACH(k, cols, x) if (k < first || k >= end) for (Index j = first; j < end; j++) {
        T *top = a + j + k * ld, *other = a + (Index)pivots[2 * j] + k * ld, x = *top;
        *top = *other, *other = x;
    }
}
