// Definitions that all kernels use. The kernels are written in the C++ that CUDA and HIP share. They are compiled at
// run time as one program, once for each precision, with REAL as float or double and IS_COMPLEX as 0 or 1.
//
// Every device address is a kernel parameter of its own, and every integer parameter has 64 bits. No kernel uses
// atomics, so results are reproducible.

typedef long long Index;
typedef REAL Real;

#if IS_COMPLEX
struct alignas(2 * sizeof(Real)) T {
    Real re, im;
};
__device__ inline T make(Real re, Real im) { return T{re, im}; }
__device__ inline Real re(T x) { return x.re; }
__device__ inline Real im(T x) { return x.im; }
__device__ inline T operator+(T a, T b) { return make(a.re + b.re, a.im + b.im); }
__device__ inline T operator-(T a, T b) { return make(a.re - b.re, a.im - b.im); }
__device__ inline T operator*(T a, T b) { return make(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re); }

// Returns sum + a b in four fused multiply-adds. A compiler may not reorder the terms, and so would take six
// instructions.
__device__ inline T plus_product(T sum, T a, T b) {
    return make(fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im)));
}
#else
typedef Real T;
__device__ inline T make(Real re, Real) { return re; }
__device__ inline Real re(T x) { return x; }
__device__ inline Real im(T) { return 0; }
__device__ inline T plus_product(T sum, T a, T b) { return fma(a, b, sum); }
#endif

// Converts a real number to T.
__device__ inline T of(double x) { return make((Real)x, 0); }
__device__ inline T conjugate(T x) { return make(re(x), -im(x)); }
__device__ inline T minus_product(T sum, T a, T b) { return plus_product(sum, make(-re(a), -im(a)), b); }
__device__ inline bool equals(T x, Real y) { return re(x) == y && im(x) == 0; }

__device__ inline T inverse(T x) {
    double size = hypot((double)re(x), (double)im(x));
    return make((Real)(re(x) / size / size), (Real)(-im(x) / size / size));
}

// The exponent that stands for zero. It is below the exponent of any nonzero number, and of that number's square.
#define NO_EXPONENT (-4096)

// Returns x * 2^by.
__device__ inline T shifted(T x, int by) { return make(ldexp(re(x), by), ldexp(im(x), by)); }

// Returns the binary exponent of the larger of x's real and imaginary parts, or NO_EXPONENT if x is zero.
__device__ inline int exponent_of(T x) {
    int exponent = NO_EXPONENT;
    if (!equals(x, 0)) frexp(fmax(fabs(re(x)), fabs(im(x))), &exponent);
    return exponent;
}

// A grid-stride loop of `i` over [0, count), along the launch's dimension `d`, which is x or y.
#define EACH(i, count, d) \
    for (Index i = (Index)blockIdx.d * blockDim.d + threadIdx.d; i < (count); i += (Index)gridDim.d * blockDim.d)

// Maps a rank's local indices to the global indices of a block-cyclic dimension. The rank owns `head` indices of the
// first block, whose size is `first`. Of the later blocks, it owns every `procs`th, starting with number `turn`.
struct Axis {
    Index first, head, block, procs, turn;
};

__device__ inline Index global_index(Axis axis, Index local) {
    if (axis.procs == 1 || local < axis.head) return local;
    Index later = local - axis.head;
    return axis.first + (later / axis.block * axis.procs + axis.turn) * axis.block + later % axis.block;
}

// Selects the elements whose global row index minus their global column index lies in [lowest, highest].
struct Mask {
    Axis rows, cols;
    Index lowest, highest;
};

__device__ inline bool is_in_band(Mask mask, Index diagonal) {
    return mask.lowest <= diagonal && diagonal <= mask.highest;
}

__device__ inline bool keeps(Mask mask, Index i, Index j) {
    return is_in_band(mask, global_index(mask.rows, i) - global_index(mask.cols, j));
}

// Computes *out = alpha x + beta *out. With beta = 0, *out is not read. A factor of 1 leaves an infinite part as it is.
__device__ inline void update(T* out, T alpha, T x, T beta) {
    if (!equals(alpha, 1)) x = alpha * x;
    *out = equals(beta, 0) ? x : x + (equals(beta, 1) ? *out : beta * *out);
}

// The maximum order of a triangle, and the maximum width of a strip of columns. It equals `leaf` in the block sizes.
#define LEAF 32

// The maximum number of threads in a thread block.
#define MAX_THREADS 512

// A tree reduction in shared memory. The block's threads form groups ("lines") of `lanes` threads, a power of two, and
// each line combines its threads' values. Returns an array in which line l's result is at index l * lanes. The results
// are valid until the next call.
template <class V, class Combine>
__device__ inline const V* fold(V value, unsigned line, unsigned lane, unsigned lanes, Combine combine) {
    __shared__ V values[MAX_THREADS];
    V* own = values + line * lanes + lane;
    __syncthreads();
    *own = value;
    for (unsigned apart = lanes / 2; apart > 0; apart /= 2) {
        __syncthreads();
        if (lane < apart) *own = combine(*own, own[apart]);
    }
    __syncthreads();
    return values;
}

// Returns the sum of `count` terms at a stride of `apart`. It uses four partial sums, so that their latencies overlap.
template <int count, class V>
__device__ inline V sum_of(const V* terms, int apart) {
    V sums[4] = {terms[0], terms[apart], terms[2 * apart], terms[3 * apart]};
#pragma unroll
    for (int k = 4; k < count; k++) sums[k % 4] = sums[k % 4] + terms[k * apart];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// The reflector I - tau v v^H, which maps a column to beta e_1. Below its leading 1, v is `factor` times the column.
struct Householder {
    T tau, beta, factor;
};

// Computes a reflector in LAPACK's convention, for a column that is scaled so that its largest element is about 1.
// `head` is the column's first element, and `below` is the sum of the squared magnitudes of the other elements.
__device__ inline Householder householder(T head, double below) {
    double real = re(head), imaginary = im(head);
    if (below == 0 && imaginary == 0) return Householder{of(0), head, of(0)};
    double beta = copysign(sqrt(real * real + imaginary * imaginary + below), -real), gap = real - beta;
    double reciprocal = 1 / beta, size = 1 / (gap * gap + imaginary * imaginary);
    T tau = make((Real)(-gap * reciprocal), (Real)(-imaginary * reciprocal));
    return Householder{tau, of(beta), make((Real)(gap * size), (Real)(-imaginary * size))};
}

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
