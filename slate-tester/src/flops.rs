//! Counts of operations, from which the rates are computed.

/// The product of three sizes.
pub fn volume(sizes: [usize; 3]) -> f64 {
    sizes.iter().map(|&size| size as f64).product()
}

/// The operations of an m x n LU factorization. QR has twice as many.
pub fn elimination(m: usize, n: usize) -> f64 {
    let k = m.min(n);
    volume([m.max(n), k, k]) - volume([k; 3]) / 3.0
}
