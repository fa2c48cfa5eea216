// What all kernels use. They are in the C++ that CUDA and HIP share, and are compiled at run time as one program, once
// for each precision, with REAL as float or double and IS_COMPLEX as 0 or 1.
//
// Every address is a parameter of its own, and every integer has 64 bits. No kernel uses atomics, so results repeat.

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
#else
typedef Real T;
__device__ inline T make(Real re, Real) { return re; }
__device__ inline Real re(T x) { return x; }
__device__ inline Real im(T) { return 0; }
#endif

__device__ inline T of(double x) { return make((Real)x, 0); }
__device__ inline T conjugate(T x) { return make(re(x), -im(x)); }
__device__ inline bool equals(T x, Real y) { return re(x) == y && im(x) == 0; }

__device__ inline T inverse(T x) {
    double size = hypot((double)re(x), (double)im(x));
    return make((Real)(re(x) / size / size), (Real)(-im(x) / size / size));
}

// An exponent below that of any number, or its square.
#define NO_EXPONENT (-4096)

__device__ inline T shifted(T x, int by) { return make(ldexp(re(x), by), ldexp(im(x), by)); }

__device__ inline int exponent_of(T x) {
    int exponent = NO_EXPONENT;
    if (!equals(x, 0)) frexp(fmax(fabs(re(x)), fabs(im(x))), &exponent);
    return exponent;
}

#define EACH(i, count, d) \
    for (Index i = (Index)blockIdx.d * blockDim.d + threadIdx.d; i < (count); i += (Index)gridDim.d * blockDim.d)

// How a rank's indices lie in a block-cyclic dimension: `head` of the first block, then every `procs`th later one.
struct Axis {
    Index first, head, block, procs, turn;
};

__device__ inline Index global_index(Axis axis, Index local) {
    if (axis.procs == 1 || local < axis.head) return local;
    Index later = local - axis.head;
    return axis.first + (later / axis.block * axis.procs + axis.turn) * axis.block + later % axis.block;
}

// The elements whose global row less their global column is within the bounds.
struct Mask {
    Axis rows, cols;
    Index lowest, highest;
};

__device__ inline bool keeps(Mask mask, Index i, Index j) {
    Index diagonal = global_index(mask.rows, i) - global_index(mask.cols, j);
    return mask.lowest <= diagonal && diagonal <= mask.highest;
}

// The greatest order of a triangle, and width of a strip: `leaf` in the block sizes.
#define LEAF 32

// The most threads in a block.
#define MOST_THREADS 512

// A block's threads form lines of `lanes`, a power of two. This combines the values of each line, and returns the
// results: that of line l is at l * lanes. They last until the next call.
template <class V, class Combine>
__device__ inline const V* fold(V value, unsigned line, unsigned lane, unsigned lanes, Combine combine) {
    __shared__ V values[MOST_THREADS];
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

// The sum of `count` terms that lie `apart`, in four chains so that their latencies overlap.
template <int count, class V>
__device__ inline V sum_of(const V* terms, int apart) {
    V sums[4] = {terms[0], terms[apart], terms[2 * apart], terms[3 * apart]};
#pragma unroll
    for (int k = 4; k < count; k++) sums[k % 4] = sums[k % 4] + terms[k * apart];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// I - tau v v^H turns a column into beta times the first of the identity. Under its leading 1, v is `factor` times the column.
struct Householder {
    T tau, beta, factor;
};

// LAPACK's, for a column whose largest element is about 1, from its `head` and the sum of the squares `below` that.
__device__ inline Householder householder(T head, double below) {
    double real = re(head), imaginary = im(head);
    if (below == 0 && imaginary == 0) return Householder{of(0), head, of(0)};
    double beta = copysign(sqrt(real * real + imaginary * imaginary + below), -real), gap = real - beta;
    double reciprocal = 1 / beta, size = 1 / (gap * gap + imaginary * imaginary);
    T tau = make((Real)(-gap * reciprocal), (Real)(-imaginary * reciprocal));
    return Householder{tau, of(beta), make((Real)(gap * size), (Real)(-imaginary * size))};
}

#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
