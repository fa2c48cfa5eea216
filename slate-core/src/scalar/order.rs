//! Sorting of real numbers. All callers share these functions, because each use of a generic sort is slow to compile.

/// Sorts `values` in ascending order.
pub(crate) fn sort_ascending(values: &mut [f64]) {
    values.sort_by(f64::total_cmp);
}

/// The indices of `keys`, in ascending order of the keys. Equal keys keep their order.
pub(crate) fn ascending_order(keys: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by(|&i, &j| keys[i].total_cmp(&keys[j]));
    order
}

/// The indices of `keys`, in descending order of the keys' magnitudes. Equal magnitudes keep their order.
pub(crate) fn order_by_falling_size(keys: &[f64]) -> Vec<usize> {
    ascending_order(&Vec::from_iter(keys.iter().map(|key| -key.abs())))
}
