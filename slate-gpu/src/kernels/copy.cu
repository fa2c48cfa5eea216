// Copies and sums through index maps.

// A thread loads this many elements before it stores them, so that the latencies overlap.
#define COPIED_AT_ONCE 4

// The plain copy to = from. It needs few registers, so enough threads run at once to use all of the memory's bandwidth.
extern "C" __global__ void copy_plain(const T* from, Index from_ld, T* to, Index ld, Index rows, Index cols) {
    EACH(i, rows, x) _Pragma("unroll 1") EACH(group, (cols - 1) / COPIED_AT_ONCE + 1, y) {
        const Index j = group * COPIED_AT_ONCE;
        T x[COPIED_AT_ONCE];
        UNROLLED(k, COPIED_AT_ONCE) if (j + k < cols) x[k] = from[i + (j + k) * from_ld];
        UNROLLED(k, COPIED_AT_ONCE) if (j + k < cols) to[i + (j + k) * ld] = x[k];
    }
}

struct Pair {
    Index from, to;
};

// A map of `len` indices, in `count` runs of consecutive indices. A single run starts at `first`. With more runs, the
// table holds (position, from, to) for the start of each run, from its element `table` on.
struct Runs {
    Index len, count, table;
    Pair first;
};

// Returns the source and destination indices at `position` in the map. Unless each index is a run of its own, this
// takes a binary search.
__device__ inline Pair mapped(Runs runs, const Index* tables, Index position) {
    if (runs.count == 1) return Pair{runs.first.from + position, runs.first.to + position};
    const Index* table = tables + runs.table;
    Index low = runs.count == runs.len ? position : 0, high = runs.count == runs.len ? position : runs.count;
    while (high - low > 1) {
        Index middle = (low + high) / 2;
        if (table[3 * middle] <= position) low = middle;
        else high = middle;
    }
    Index within = position - table[3 * low];
    return Pair{table[3 * low + 1] + within, table[3 * low + 2] + within};
}

// One of the copies of a launch. Its blocks start at the offsets `from` and `to`. The source's row stride is `down`,
// and its column stride is `across`.
struct Piece {
    Index from, down, across, to, ld;
    Runs rows, cols;
};

// Computes to = alpha from + beta to for `count` pieces. A single piece is passed as `only`, and several lie in
// `pieces`. The thread blocks along y form `teams`, which take turns at the pieces. With one team, pieces that have the
// same maps are added to an element in order, by the same thread.
extern "C" __launch_bounds__(256, 2)
__global__ void copy_indexed(T alpha, const T* from, Index conjugated, T beta, T* to, Piece only, const Piece* pieces,
                             Index count, Index teams, const Index* tables, Mask mask, Index masks_source) {
    const unsigned members = gridDim.y / (unsigned)teams;
    const Index apart = members * blockDim.y;
    for (Index number = blockIdx.y / members; number < count; number += teams) {
        const Piece piece = count == 1 ? only : pieces[number];
        EACH(p, piece.rows.len, x) {
            const Pair i = mapped(piece.rows, tables, p);
            const Index row = global_index(mask.rows, masks_source ? i.from : i.to);
            const Index first = blockIdx.y % members * blockDim.y + threadIdx.y;
            for (Index q = first; q < piece.cols.len; q += COPIED_AT_ONCE * apart) {
                T x[COPIED_AT_ONCE], *out[COPIED_AT_ONCE];
                UNROLLED(k, COPIED_AT_ONCE) {
                    out[k] = nullptr;
                    if (q + k * apart >= piece.cols.len) continue;
                    const Pair j = mapped(piece.cols, tables, q + k * apart);
                    if (!is_in_band(mask, row - global_index(mask.cols, masks_source ? j.from : j.to))) continue;
                    x[k] = from[piece.from + i.from * piece.down + j.from * piece.across];
                    out[k] = to + piece.to + i.to + j.to * piece.ld;
                }
                UNROLLED(k, COPIED_AT_ONCE) if (out[k]) {
                    if (conjugated) x[k] = conjugate(x[k]);
                    update(out[k], alpha, x[k], beta);
                }
            }
        }
    }
}
