// The product with a Cauchy-like matrix, as Op::Cauchy describes it. A thread block generates the factors that it needs
// in shared memory, so no factor is ever stored.

// Adjacent columns, in the array with this number: sources, targets or expansions.
struct Group {
    Index array, column, point, len;
};

// The columns `from`, times a factor whose columns have the points from `point` on.
struct Term {
    Group from;
    Index point;
    double scale;
};

// Sets at most 64 columns to the sum of some `terms`. `to.point` is the first column's position in their factors.
struct Sum {
    Group to;
    Range terms;
};

struct Strided {
    T* start;
    Index ld;
};

// A thread block computes CAUCHY_ROWS rows. A thread's rows have a stride of TILE_DOWN.
#define CAUCHY_HEIGHT 4
#define CAUCHY_ROWS (CAUCHY_HEIGHT * TILE_DOWN)

// The most rows and columns of a factor that are in shared memory at a time.
#define FACTOR_SIDE 64

// Computes a sum in the first `rows` rows of the arrays. Each thread has `width` adjacent columns.
template <int width, class Locate>
__device__ inline void add_terms(T* factor, const Sum& sum, const Term* terms, const double* points, Index ld,
                                 Index rows, Locate locate) {
    const int cols = width * TILE_ACROSS, len = (int)sum.to.len, left = threadIdx.y * width;
    T sums[CAUCHY_HEIGHT][width] = {};
    // A thread repeats the last row in place of any that the arrays lack.
    int own[CAUCHY_HEIGHT];
    UNROLLED(r, CAUCHY_HEIGHT) {
        own[r] = threadIdx.x + r * TILE_DOWN < rows ? threadIdx.x + r * TILE_DOWN : (int)rows - 1;
    }
    for (const Term* term = terms + sum.terms.start; term < terms + sum.terms.end; term++) {
        for (int first = 0; first < term->from.len; first += FACTOR_SIDE) {
            const int depth = term->from.len - first < FACTOR_SIDE ? (int)term->from.len - first : FACTOR_SIDE;
            const double *x = points + term->from.point + first, *y = points + term->point + sum.to.point;
            __syncthreads();
            for (int j = threadIdx.x; j < len; j += TILE_DOWN) {
                const double origin = y[j], offset = y[j + ld], weight = term->scale * y[j + 2 * ld];
#pragma unroll 1
                for (int k = threadIdx.y; k < depth; k += TILE_ACROSS)
                    factor[j + k * cols] = of(x[k + 2 * ld] * weight / ((x[k] - origin) + (x[k + ld] - offset)));
            }
            __syncthreads();
            if (left >= len) continue;
            const Strided from = locate(term->from);
            const T* column = from.start + first * from.ld;
#pragma unroll 2
            for (int k = 0; k < depth; k++, column += from.ld) {
                T given[CAUCHY_HEIGHT];
                UNROLLED(r, CAUCHY_HEIGHT) given[r] = column[own[r]];
                UNROLLED(c, width) UNROLLED(r, CAUCHY_HEIGHT) {
                    sums[r][c] = plus_product(sums[r][c], given[r], factor[left + c + k * cols]);
                }
            }
        }
    }
    const Strided to = locate(sum.to);
    UNROLLED(c, width) UNROLLED(r, CAUCHY_HEIGHT) {
        if (left + c < len && threadIdx.x + r * TILE_DOWN < rows) to.start[own[r] + (left + c) * to.ld] = sums[r][c];
    }
}

// Computes independent sums. blockIdx.x selects the sum, and blockIdx.y a stripe of 128 rows. An expansion has few
// columns, and gets a narrower tile. The arrays are always real.
extern "C" __launch_bounds__(TILE_THREADS, 2)
__global__ void cauchy_sums(const Sum* sums, const Term* terms, const double* points, Index points_ld, T* sources,
                            Index sources_ld, T* targets, Index targets_ld, T* expansions, Index expansions_ld,
                            Index rows) {
#if !IS_COMPLEX
    alignas(16) __shared__ T factor[FACTOR_SIDE * FACTOR_SIDE];
    const Sum& sum = sums[blockIdx.x];
    for (Index top = (Index)blockIdx.y * CAUCHY_ROWS; top < rows; top += (Index)gridDim.y * CAUCHY_ROWS) {
        auto locate = [&](Group group) {
            Index ld = group.array == 0 ? sources_ld : group.array == 1 ? targets_ld : expansions_ld;
            T* array = group.array == 0 ? sources : group.array == 1 ? targets : expansions;
            return Strided{array + top + group.column * ld, ld};
        };
        if (sum.to.len <= 3 * TILE_ACROSS) add_terms<3>(factor, sum, terms, points, points_ld, rows - top, locate);
        else add_terms<8>(factor, sum, terms, points, points_ld, rows - top, locate);
    }
#endif
}
