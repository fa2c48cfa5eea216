// The back-transformation through the band.

// Writes out the reflectors of `group` sweeps at one step as a staggered block under `skipped` rows of zeros, with their
// taus apart. Block k groups + j is that of step `first_step` + k and group j. `rows` counts from the first reflector's
// first row.
extern "C" __global__ void stagger_reflectors(const T* reflectors, Index ld, Index sweeps, Index band, Index rows,
                                              Index first_step, Index group, Index groups, Index skipped, T* v, T* taus,
                                              Index columns) {
    Index height = band + group;
    EACH(row, height, x) EACH(column, columns, y) {
        Index block = column / group, f = column % group, i = row - skipped;
        Index sweep = block % groups * group + f, top = (first_step + block / groups) * band;
        bool exists = sweep < sweeps && sweep + top < rows && f <= i && i < f + band;
        T element = exists ? reflectors[top + i - f + sweep * ld] : of(0);
        if (i == f) taus[column] = element;
        v[row + column * height] = i == f ? of(1) : element;
    }
}

// Makes each of some squares, which lie side by side, the identity.
extern "C" __global__ void set_identities(T* squares, Index order, Index cols) {
    EACH(i, order, x) EACH(j, cols, y) squares[i + j * order] = of(i == j % order);
}
