// Kernels for the back-transformation from the tridiagonal to the band matrix (unmtr_hb2st).

// Expands the reflectors of `group` sweeps at one step into a staggered block of V, in which each reflector starts one
// row below the previous one. Each block starts with `skipped` rows of zeros. The taus go to a separate array. Block
// number k * groups + j belongs to step `first_step` + k and group j. `rows` is counted from the first row of the first
// reflector.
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

// Sets square matrices of this `order`, which are stored side by side, to the identity.
extern "C" __global__ void set_identities(T* squares, Index order, Index cols) {
    EACH(i, order, x) EACH(j, cols, y) squares[i + j * order] = of(i == j % order);
}
