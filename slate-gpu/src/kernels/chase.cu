// The bulge chase. `work` has 2b rows, and each of its columns starts at the diagonal.
//
//         r ... r+b
//   r    | D     |      A step gets a reflector H for the rows from r on. It sets D = H^H D H and B = B H. The next
//   r+b  | B     |      reflector clears B's first column, and is applied to the rest of B.

extern "C" __global__ void load_band(const T* band, Index ld, T* work, Index n, Index b) {
    EACH(i, 2 * b, x) EACH(j, n, y) work[i + j * 2 * b] = i <= b && i + j < n ? band[j % b + i + j * ld] : of(0);
}

// A step is made by a square of threads. Each keeps in registers this many rows and columns of D and B, a side apart.
#define CHASE_EACH 4
#define OWN(a) UNROLLED(a, CHASE_EACH)

// I - tau v v^H, which turns a column into beta times the first of the identity.
template <int len>
struct Reflector {
    T v[len], tau, beta;
};

// Finds the reflector for a column, of which thread t < len has the element `x`. All threads call it, and then see `found`.
template <int len>
__device__ inline void find_reflector(int t, T x, Reflector<len>& found) {
    __shared__ int exponents[len];
    __shared__ double squares[len];
    __shared__ T head;
    if (t < len) exponents[t] = exponent_of(x);
    __syncthreads();
    // All that follows is scaled so that the largest element is about 1.
    int exponent = NO_EXPONENT;
    if (t < len) {
#pragma unroll
        for (int k = 0; k < len; k++) exponent = exponents[k] > exponent ? exponents[k] : exponent;
        x = shifted(x, -exponent);
        squares[t] = t == 0 ? 0 : (double)re(x) * re(x) + (double)im(x) * im(x);
        if (t == 0) head = x;
    }
    __syncthreads();
    if (t < len) {
        Householder h = householder(head, sum_of<len>(squares, 1));
        found.v[t] = t == 0 ? of(1) : x * h.factor;
        if (t == 0) found.tau = h.tau, found.beta = shifted(h.beta, exponent);
    }
    __syncthreads();
}

// `corner` is D's first element, from which the matrix has `rows` rows. A sweep's first step clears the column before it.
// Any other finds its reflector in `carried`. Each leaves the next there, and its own in `kept` unless that is null.
template <int side>
__device__ inline void chase_step(T* corner, int rows, int b, bool is_first, T* carried, T* kept) {
    const int len = side * CHASE_EACH, ld = len + 1;
    __shared__ Reflector<len> own, next;
    // The threads' terms of a product of D with a vector, and of one of B.
    __shared__ T of_d[side * ld], of_b[side * ld];
    __shared__ T first_column[len], w[len], y[len], z[len];
    __shared__ double dots[len];
    const int row = threadIdx.x, col = threadIdx.y, t = row + col * side, stride = 2 * b - 1;
    auto is_in_d = [=](int i, int j) { return j <= i && i < b && i < rows; };
    auto is_in_b = [=](int i, int j) { return j < b && i < b && b + i < rows; };

    T d[CHASE_EACH][CHASE_EACH], bulge[CHASE_EACH][CHASE_EACH];
    OWN(c) OWN(a) {
        int i = row + a * side, j = col + c * side;
        if (a >= c) d[a][c] = is_in_d(i, j) ? corner[i + j * stride] : of(0);
        bulge[a][c] = is_in_b(i, j) ? corner[b + i + j * stride] : of(0);
    }
    if (is_first) {
        find_reflector(t, is_in_d(t, 0) ? corner[t - stride] : of(0), own);
        if (is_in_d(t, 0)) corner[t - stride] = t == 0 ? own.beta : of(0);
    } else {
        T element = t < b ? carried[t] : of(0);
        if (t < len) own.v[t] = t == 0 ? of(1) : element;
        if (t == 0) own.tau = element;
        __syncthreads();
    }
    const T* v = own.v;
    if (kept && t < b) kept[t] = t == 0 ? own.tau : v[t];

    // D v and B v. What lies below D's diagonal acts as its mirror image too.
    OWN(a) {
        int i = row + a * side;
        T with_d = of(0), with_b = of(0);
        if (row == col) d[a][a] = make(re(d[a][a]), 0);
        OWN(c) {
            if (a >= c) with_d = with_d + d[a][c] * v[col + c * side];
            with_b = with_b + bulge[a][c] * v[col + c * side];
        }
        of_d[i + col * ld] = with_d, of_b[i + col * ld] = with_b;
        if (col == 0) first_column[i] = bulge[a][0];
    }
    __syncthreads();
    OWN(c) {
        T sum = of_d[col + c * side + row * ld];
        OWN(a) if (a > c || (a == c && row > col)) sum = sum + conjugate(d[a][c]) * v[row + a * side];
        of_d[col + c * side + row * ld] = sum;
    }

    // B H = B + y v^H, whose first column gives the next reflector.
    if (t < len) y[t] = of(0) - own.tau * sum_of<side>(of_b + t, ld);
    find_reflector(t, t < len ? first_column[t] + y[t] : of(0), next);
    if (t < b) carried[t] = t == 0 ? next.tau : next.v[t];
    OWN(c) {
        T sum = of(0);
        OWN(a) {
            bulge[a][c] = bulge[a][c] + y[row + a * side] * conjugate(v[col + c * side]);
            sum = sum + conjugate(next.v[row + a * side]) * bulge[a][c];
        }
        of_b[col + c * side + row * ld] = sum;
    }
    if (t < len) w[t] = sum_of<side>(of_d + t, ld), dots[t] = re(conjugate(v[t]) * w[t]);
    __syncthreads();

    // H^H D H = D + w v^H + v w^H, and the next reflector takes its v z^T from B H.
    if (t < len) {
        w[t] = of(0.5 * re(conjugate(own.tau) * own.tau) * sum_of<len>(dots, 1)) * v[t] - own.tau * w[t];
        z[t] = conjugate(next.tau) * sum_of<side>(of_b + t, ld);
    }
    __syncthreads();
    OWN(c) OWN(a) {
        int i = row + a * side, j = col + c * side;
        if (a >= c && is_in_d(i, j)) corner[i + j * stride] = d[a][c] + w[i] * conjugate(v[j]) + v[i] * conjugate(w[j]);
        if (is_in_b(i, j)) corner[b + i + j * stride] = j > 0 ? bulge[a][c] - next.v[i] * z[j] : i == 0 ? next.beta : of(0);
    }
}

// The reflectors that are kept of a sweep.
struct Share {
    Index first_step, steps, column;
};

// In a round, sweep s makes its step `round` - 2s, in a block of its own. Those steps have no column in common. A block's
// side is 16, or 4 for a narrow band.
extern "C" __launch_bounds__(256)
__global__ void chase_round(T* work, Index n, Index b, Index round, Index first_sweep, T* carried, T* reflectors,
                            const Share* shares) {
    Index sweep = first_sweep + blockIdx.x, step = round - 2 * sweep, r = sweep + 1 + step * b;
    T* kept = nullptr;
    if (shares) {
        Index place = step - shares[sweep].first_step;
        if (0 <= place && place < shares[sweep].steps) kept = reflectors + (shares[sweep].column + place) * b;
    }
    int rows = (int)(n - r < 2 * b ? n - r : 2 * b);
    if (blockDim.x == 16) chase_step<16>(work + r * 2 * b, rows, (int)b, step == 0, carried + sweep * b, kept);
    else chase_step<4>(work + r * 2 * b, rows, (int)b, step == 0, carried + sweep * b, kept);
}
