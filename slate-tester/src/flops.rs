//! Operation counts, from which the GFLOP/s rates are computed.

/// Returns the product of three sizes.
pub fn volume(sizes: [usize; 3]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}

/// Returns the operation count of an m x n LU factorization. QR takes twice as many operations.
pub fn elimination(m: usize, n: usize) -> f64 {
    let k = m.min(n);
    volume([m.max(n), k, k]) - volume([k; 3]) / 3.0
}
