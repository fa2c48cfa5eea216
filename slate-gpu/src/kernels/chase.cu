// The bulge chase of hb2st. `work` holds the band in 2b rows, and each of its columns starts at the diagonal.
//
//         r ... r+b
//   r    | D     |      A step gets a reflector H for the rows from r on. It sets D = H^H D H and B = B H. The next
//   r+b  | B     |      reflector clears B's first column, and is applied to the rest of B.

// Copies the band into `work`, and zeroes the rows in which the bulges will form.
extern "C" __global__ void load_band(const T* band, Index ld, T* work, Index n, Index b) {
    EACH(i, 2 * b, x) EACH(j, n, y) work[i + j * 2 * b] = i <= b && i + j < n ? band[j % b + i + j * ld] : of(0);
}

// A square thread block makes one step. Each thread keeps this many rows and columns of D and B in registers. A
// thread's rows and columns have a stride of the block's side.
#define CHASE_EACH 4
#define OWN(a) UNROLLED(a, CHASE_EACH)

// The reflector I - tau v v^H, which maps a column to beta e_1.
template <int len>
struct Reflector {
    T v[len], tau, beta;
};

// Computes the reflector for a column. Each thread t < len passes element t of the column as `x`. All threads of the
// block must call this function, and all can read `found` afterwards.
template <int len>
__device__ inline void find_reflector(int t, T x, Reflector<len>& found) {
    __shared__ int exponents[len];
    __shared__ double squares[len];
    __shared__ T head;
    if (t < len) exponents[t] = exponent_of(x);
    __syncthreads();
    // The column is scaled so that its largest element is about 1.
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

// Makes one step of a sweep. `corner` points to D's first element, and the matrix has `rows` rows from there down. A
// sweep's first step computes its reflector from the column before `corner`, and clears that column. Any other step
// reads its reflector from `carried`. Each step writes the next reflector to `carried`, and writes its own reflector to
// `kept` unless `kept` is null.
template <int side>
__device__ inline void chase_step(T* corner, int rows, int b, bool is_first, T* carried, T* kept) {
    const int len = side * CHASE_EACH, ld = len + 1;
    __shared__ Reflector<len> own, next;
    // The threads' partial sums of a matrix-vector product with D, and of one with B.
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

    // Compute D v and B v. Only D's lower triangle is stored, so each element below the diagonal is also used
    // conjugated.
    OWN(a) {
        int i = row + a * side;
        T with_d = of(0), with_b = of(0);
        if (row == col) d[a][a] = make(re(d[a][a]), 0);
        OWN(c) {
            if (a >= c) with_d = plus_product(with_d, d[a][c], v[col + c * side]);
            with_b = plus_product(with_b, bulge[a][c], v[col + c * side]);
        }
        of_d[i + col * ld] = with_d, of_b[i + col * ld] = with_b;
        if (col == 0) first_column[i] = bulge[a][0];
    }
    __syncthreads();
    OWN(c) {
        T sum = of_d[col + c * side + row * ld];
        OWN(a) if (a > c || (a == c && row > col)) sum = plus_product(sum, conjugate(d[a][c]), v[row + a * side]);
        of_d[col + c * side + row * ld] = sum;
    }

    // B H = B + y v^H. The first column of B H gives the next reflector.
    if (t < len) y[t] = of(0) - own.tau * sum_of<side>(of_b + t, ld);
    find_reflector(t, t < len ? first_column[t] + y[t] : of(0), next);
    if (t < b) carried[t] = t == 0 ? next.tau : next.v[t];
    OWN(c) {
        T sum = of(0);
        OWN(a) {
            bulge[a][c] = plus_product(bulge[a][c], y[row + a * side], conjugate(v[col + c * side]));
            sum = plus_product(sum, conjugate(next.v[row + a * side]), bulge[a][c]);
        }
        of_b[col + c * side + row * ld] = sum;
    }
    if (t < len) w[t] = sum_of<side>(of_d + t, ld), dots[t] = re(conjugate(v[t]) * w[t]);
    __syncthreads();

    // H^H D H = D + w v^H + v w^H. Applying the next reflector to B H subtracts next.v z^T.
    if (t < len) {
        w[t] = of(0.5 * re(conjugate(own.tau) * own.tau) * sum_of<len>(dots, 1)) * v[t] - own.tau * w[t];
        z[t] = conjugate(next.tau) * sum_of<side>(of_b + t, ld);
    }
    __syncthreads();
    OWN(c) OWN(a) {
        int i = row + a * side, j = col + c * side;
        if (a >= c && is_in_d(i, j))
            corner[i + j * stride] = plus_product(plus_product(d[a][c], w[i], conjugate(v[j])), v[i], conjugate(w[j]));
        if (is_in_b(i, j))
            corner[b + i + j * stride] =
                j > 0 ? minus_product(bulge[a][c], next.v[i], z[j]) : i == 0 ? next.beta : of(0);
    }
}

// The reflectors of one sweep that this rank stores: `steps` of them from `first_step` on, starting at `column`.
struct Share {
    Index first_step, steps, column;
};

// Runs one wavefront of the chase. Sweep s makes its step `round` - 2s, in a thread block of its own. The steps of one
// round have no column in common. A block has 16 x 16 threads, or 4 x 4 for a narrow band.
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
