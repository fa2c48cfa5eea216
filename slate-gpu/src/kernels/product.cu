// Kernels that complete the vendors' gemm: the edges of a staircase, and the sum of partial products. They use plain
// multiply-adds, and not the matrix units.

// A thread block has TILE_DOWN threads along x and TILE_ACROSS along y.
#define TILE_DOWN 32
#define TILE_ACROSS 8
#define TILE_THREADS (TILE_DOWN * TILE_ACROSS)

// The length along k of the slices of A and B that pass through shared memory.
#define TILE_DEPTH 16

// A thread's part of a slice with `len` rows of A or columns of B, on its way to shared memory. `along_k` says that the
// operand's elements are adjacent in memory along k.
template <int len>
struct Slice {
    static const int count = (len * TILE_DEPTH - 1) / TILE_THREADS + 1, ld = len + 2;
    bool along_k;
    T elements[count];

    // Calls visit(element, index, k) for each of the thread's elements.
    template <class Visit>
    __device__ void each(Visit visit) {
        UNROLLED(n, count) {
            int at = threadIdx.x + threadIdx.y * TILE_DOWN + n * TILE_THREADS;
            if (len * TILE_DEPTH % TILE_THREADS == 0 || at < len * TILE_DEPTH)
                visit(elements[n], along_k ? at / TILE_DEPTH : at % len, along_k ? at % TILE_DEPTH : at / len);
        }
    }

    __device__ void store(T* shared) {
        each([=](T& element, int index, int k) { shared[index + k * ld] = element; });
    }
};

// A thread block's tile of a product. Each thread keeps `height` x `width` sums in registers. Its rows have a stride of
// TILE_DOWN, and its columns are adjacent.
template <int height, int width>
struct Tile {
    static const int rows = height * TILE_DOWN, cols = width * TILE_ACROSS;
    // The elements of shared memory that `add` needs.
    static const int shared_len = TILE_DEPTH * (Slice<rows>::ld + Slice<cols>::ld);
    T sums[height][width] = {};

    // Adds the sum of a(i, k) b(k, j) over k in [0, depth). The functions must return zero for an i or j outside the
    // matrix. `a_along_k` says that a's elements are adjacent in memory along k, and `b_along_k` says the same of b.
    // The next slices are fetched into registers while the current ones are multiplied.
    template <class A, class B>
    __device__ void add(T* shared, int depth, A a, bool a_along_k, B b, bool b_along_k) {
        T *slice_a = shared, *slice_b = shared + TILE_DEPTH * Slice<rows>::ld;
        Slice<rows> next_a{a_along_k, {}};
        Slice<cols> next_b{b_along_k, {}};
        for (int first = -TILE_DEPTH; first < depth; first += TILE_DEPTH) {
            const int next = first + TILE_DEPTH;
            if (first >= 0) {
                __syncthreads();
                next_a.store(slice_a), next_b.store(slice_b);
                __syncthreads();
            }
            next_a.each([&](T& element, int i, int k) { if (next + k < depth) element = a(i, next + k); });
            next_b.each([&](T& element, int j, int k) { if (next + k < depth) element = b(next + k, j); });
            const int len = first < 0 ? 0 : next < depth ? TILE_DEPTH : depth - first;
#pragma unroll 4
            for (int k = 0; k < len; k++) {
                T column[height];
                UNROLLED(r, height) column[r] = slice_a[threadIdx.x + r * TILE_DOWN + k * next_a.ld];
                UNROLLED(c, width) {
                    T factor = slice_b[threadIdx.y * width + c + k * next_b.ld];
                    UNROLLED(r, height) sums[r][c] = plus_product(sums[r][c], column[r], factor);
                }
            }
        }
    }

    // Calls visit(i, j, sum) for this thread's sums in the first `m` rows and `n` columns.
    template <class Visit>
    __device__ void each_sum(Index m, Index n, Visit visit) {
        UNROLLED(c, width) UNROLLED(r, height) {
            int i = threadIdx.x + r * TILE_DOWN, j = threadIdx.y * width + c;
            if (i < m && j < n) visit(i, j, sums[r][c]);
        }
    }
};

// How an operand's elements lie in memory.
struct Strides {
    Index down, across, conjugated;
};

__device__ inline T element(const T* x, Strides strides, Index i, Index j) {
    T stored = x[i * strides.down + j * strides.across];
    return strides.conjugated ? conjugate(stored) : stored;
}

struct Range {
    Index start, end;
};

// A part of C with at most 64 rows, and the two ranges of k that it needs. `unmasked` is a range of k in which the mask
// of A keeps all of these rows. `partials` is a range of the partial products, which the vendor's gemm has computed for
// the other k. The part starts in their row `partial_row`.
struct Edge {
    Range rows, cols, inner[2], unmasked, partials;
    Index partial_row;
};

// Computes c = alpha a b + beta c in the parts that `edges` lists. The mask applies to c if `masks_c` is set, and
// otherwise to a. blockIdx.x selects the part, and blockIdx.y its columns. The partial products are stored side by
// side, each in `partial_ld` rows.
extern "C" __launch_bounds__(TILE_THREADS, 1)
__global__ void multiply_edges(T alpha, const T* a, Strides of_a, const T* b, Strides of_b, T beta, T* c, Index ld,
                               Mask mask, Index masks_c, const Edge* edges, const T* partials, Index partial_ld) {
    typedef Tile<2, 8> Square;
    alignas(16) __shared__ T shared[Square::shared_len];
    const Edge& edge = edges[blockIdx.x];
    const Index top = edge.rows.start, rows = edge.rows.end - top, width = edge.cols.end - edge.cols.start;
    const Range unmasked = edge.unmasked;
    const Index apart = gridDim.y * Square::cols;
    for (Index left = edge.cols.start + blockIdx.y * Square::cols; left < edge.cols.end; left += apart) {
        const Index cols = edge.cols.end - left;
        Square tile;
#pragma unroll 1
        for (int side = 0; side < 2; side++) {
            const Index start = edge.inner[side].start;
            auto from_a = [&](int i, int within) {
                Index k = start + within;
                bool is_kept = i < rows && ((unmasked.start <= k && k < unmasked.end) || keeps(mask, top + i, k));
                return is_kept ? element(a, of_a, top + i, k) : of(0);
            };
            auto from_b = [&](int k, int j) { return j < cols ? element(b, of_b, start + k, left + j) : of(0); };
            tile.add(shared, (int)(edge.inner[side].end - start), from_a, of_a.down != 1, from_b, of_b.down == 1);
        }
        for (Index number = edge.partials.start; number < edge.partials.end; number++) {
            const T* partial = partials + edge.partial_row + (number * width + left - edge.cols.start) * partial_ld;
            tile.each_sum(rows, cols, [&](int i, int j, T& sum) { sum = sum + partial[i + j * partial_ld]; });
        }
        tile.each_sum(rows, cols, [&](int i, int j, T sum) {
            if (!masks_c || keeps(mask, top + i, left + j)) update(c + top + i + (left + j) * ld, alpha, sum, beta);
        });
    }
}

// Completes a product whose sum over k was split: c = alpha (the `count` partial products + a b) + beta c. The operands
// a and b hold the few k that are left over.
extern "C" __global__ void add_partials(T alpha, const T* partials, Index count, const T* a, Strides of_a, const T* b,
                                        Strides of_b, Index depth, T beta, T* c, Index rows, Index cols, Index ld) {
    EACH(i, rows, x) EACH(j, cols, y) {
        T sum = of(0);
#pragma unroll 8
        for (Index k = 0; k < depth; k++) sum = plus_product(sum, element(a, of_a, i, k), element(b, of_b, k, j));
#pragma unroll 8
        for (Index number = 0; number < count; number++) sum = sum + partials[i + (number * cols + j) * rows];
        update(c + i + j * ld, alpha, sum, beta);
    }
}
