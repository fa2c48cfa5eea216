//! The secular equation `f(x) = 1 + Σ wᵢ / (dᵢ - x) = 0`, whose roots are the eigenvalues of `D + rho z zᵀ`
//! with `wᵢ = rho zᵢ²`. The poles dᵢ ascend strictly, and the weights are positive.
//!
//! A root is stored as `[origin, offset]`, where the origin is the nearer pole. The root's distance from every pole can
//! then be computed accurately, however close the poles are.

use std::array::from_fn;

use pulp::Simd;

use crate::scalar::simd::{dispatch, vectors};

pub(super) type Root = [f64; 2];

/// The number of independent partial products, which lets the compiler vectorize the loop.
const LANES: usize = 8;

/// After this many iterations, every second iteration bisects. The search then ends within 128 more iterations.
const TRUSTED_ITERATIONS: usize = 12;

/// `pole - root`.
#[inline(always)]
fn distance(pole: f64, [origin, offset]: Root) -> f64 {
    (pole - origin) - offset
}

/// Returns the contributions of the given poles to f and to its derivative, at `x`.
fn part(poles: &[f64], weights: &[f64], x: Root) -> [f64; 2] {
    let term = |pole: f64, weight: f64| {
        let inverse = 1.0 / distance(pole, x);
        [weight * inverse, weight * inverse * inverse]
    };
    dispatch!(|simd| {
        let [(poles, last_poles), (weights, last_weights)] = [poles, weights].map(|list| vectors(simd, list));
        let one = simd.splat_f64s(1.0);
        let origin = simd.splat_f64s(x[0]);
        let offset = simd.splat_f64s(x[1]);
        let [mut value, mut slope] = [simd.splat_f64s(0.0); 2];
        for (&pole, &weight) in poles.iter().zip(weights) {
            let inverse = simd.div_f64s(one, simd.sub_f64s(simd.sub_f64s(pole, origin), offset));
            let quotient = simd.mul_f64s(weight, inverse);
            value = simd.add_f64s(value, quotient);
            slope = simd.mul_add_e_f64s(quotient, inverse, slope);
        }
        let rest = last_poles.iter().zip(last_weights).map(|(&pole, &weight)| term(pole, weight));
        rest.fold([simd.reduce_sum_f64s(value), simd.reduce_sum_f64s(slope)], |sum, term| from_fn(|n| sum[n] + term[n]))
    })
}

/// Returns the root just above pole `j`.
///
/// Each iteration models f by two poles and a constant (Li, LAPACK Working Note 89, 1993). The model either keeps the
/// origin's own weight (the fixed weight method), or matches the slope on each side (the middle way). The iteration
/// switches between the two when progress is slow.
pub(super) fn root(poles: &[f64], weights: &[f64], j: usize) -> Root {
    if poles.len() == 1 {
        return [poles[0], weights[0]];
    }
    let is_last = j + 1 == poles.len();
    let left = j - usize::from(is_last);
    let evaluate = |x: Root| {
        let [before, first, second, after] = [0..left, left..left + 1, left + 1..left + 2, left + 2..poles.len()]
            .map(|i| part(&poles[i.clone()], &weights[i], x));
        [[first, before], [second, after]]
    };
    let value = |parts: [[[f64; 2]; 2]; 2]| 1.0 + parts.as_flattened().iter().map(|part| part[0]).sum::<f64>();

    // The unknown is the magnitude of the offset, which stays within `bounds`. `near` is 0 if the origin is the left
    // pole, and 1 if it is the right pole.
    let reach = if is_last { weights.iter().sum() } else { 0.5 * (poles[j + 1] - poles[j]) };
    let mut parts = evaluate([poles[j], reach]);
    let near = usize::from(is_last || value(parts) < 0.0);
    let (origin, sign) = (poles[left + near], if near == 1 && !is_last { -1.0 } else { 1.0 });
    let gap = poles[left + 1 - near] - origin;
    let (mut size, mut bounds, mut fixed_weight, mut previous) = (reach, [0.0, reach * (1.0 + 1e-10)], true, f64::NAN);

    for iteration in 0.. {
        let (f, offset, [own, behind], [other, beyond]) = (value(parts), sign * size, parts[near], parts[1 - near]);
        let noise = 1.0 + parts.as_flattened().iter().map(|part| part[0].abs()).sum::<f64>();
        if f.abs() <= 2.0 * f64::EPSILON * noise {
            break;
        }
        bounds[usize::from(sign * f > 0.0)] = size;
        if f / previous > 0.1 {
            fixed_weight = !fixed_weight;
        }
        previous = f;

        let slopes = match fixed_weight {
            true => [own[1], behind[1] + other[1] + beyond[1]],
            false => [own[1] + behind[1], other[1] + beyond[1]],
        };
        let proposed = sign * model_root(f, offset, gap, slopes, is_last);
        if (proposed - size).abs() <= f64::EPSILON * size {
            break;
        }
        let trusted =
            (iteration < TRUSTED_ITERATIONS || iteration % 2 == 0) && bounds[0] < proposed && proposed < bounds[1];
        // Bisecting at the midpoint of the bit patterns finds the exponent as fast as the digits.
        let halfway = f64::from_bits(bounds[0].to_bits().midpoint(bounds[1].to_bits()));
        if halfway == bounds[0] || f.is_nan() {
            break;
        }
        size = if trusted { proposed } else { halfway.max(bounds[1] * 1e-8) };
        parts = evaluate([origin, sign * size]);
    }
    [origin, sign * size]
}

/// Returns a zero of the model `c - s / x + t / (gap - x)`. At `x = offset`, the model has the value `f` and its two
/// pole terms have the given `slopes`. The zero is the one between the poles, or the other one if `outside` is set.
fn model_root(f: f64, offset: f64, gap: f64, slopes: [f64; 2], outside: bool) -> f64 {
    let far = gap - offset;
    let (s, t) = (slopes[0] * offset * offset, slopes[1] * far * far);
    let c = f + slopes[0] * offset - slopes[1] * far;
    // b equals c gap + t. If the other pole is far away, those two terms are huge and of opposite sign, so adding them
    // directly would lose f to cancellation.
    let b = (f + slopes[0] * offset) * gap - slopes[1] * far * offset;
    // Solve c x² - a x + s gap = 0, with the formula that avoids cancellation.
    let a = b + s;
    let radical = ((b - s).powi(2) + 4.0 * s * t).sqrt() * if outside { -1.0 } else { 1.0 };
    if (a > 0.0) != outside { 2.0 * s * gap / (a + radical) } else { (a - radical) / (2.0 * c) }
}

/// Returns `|zᵢ|`, up to a common factor, of the vector z for which the computed roots are exact. Eigenvectors formed
/// from this z are orthogonal (Gu and Eisenstat, SIAM J. Matrix Anal. Appl. 16, 1995).
pub(super) fn exact_weight(poles: &[f64], roots: &[Root], i: usize) -> f64 {
    // Each root is paired with the pole beyond it, so that every ratio lies between 0 and 1.
    let product = |roots: &[Root], others: &[f64]| {
        let ratio = |root: Root, other: f64| distance(poles[i], root) / (poles[i] - other);
        let ((roots, last_roots), (others, last_others)) = (roots.as_chunks::<LANES>(), others.as_chunks::<LANES>());
        let mut partial = [1.0; LANES];
        dispatch!(|_simd| for (roots, others) in roots.iter().zip(others) {
            (0..LANES).for_each(|k| partial[k] *= ratio(roots[k], others[k]));
        });
        partial
            .into_iter()
            .chain(last_roots.iter().zip(last_others).map(|(&root, &other)| ratio(root, other)))
            .product::<f64>()
    };
    let last = poles.len() - 1;
    (-distance(poles[i], roots[last]) * product(&roots[..i], &poles[..i]) * product(&roots[i..last], &poles[i + 1..]))
        .sqrt()
}

/// Returns the squared norm of the eigenvector u with `uᵢ = zᵢ / (dᵢ - root)`, and its dot products with the two
/// `rows`.
pub(super) fn vector_sums(poles: &[f64], z: &[f64], rows: [&[f64]; 2], root: Root) -> [f64; 3] {
    let terms = |pole: f64, z: f64, first: f64, second: f64| {
        let u = z / distance(pole, root);
        [u * u, u * first, u * second]
    };
    dispatch!(|simd| {
        let lists = [poles, z, rows[0], rows[1]].map(|list| vectors(simd, list).0);
        let origin = simd.splat_f64s(root[0]);
        let offset = simd.splat_f64s(root[1]);
        let mut sums = [simd.splat_f64s(0.0); 3];
        for (((&pole, &z), &first), &second) in lists[0].iter().zip(lists[1]).zip(lists[2]).zip(lists[3]) {
            let u = simd.div_f64s(z, simd.sub_f64s(simd.sub_f64s(pole, origin), offset));
            for (sum, factor) in sums.iter_mut().zip([u, first, second]) {
                *sum = simd.mul_add_e_f64s(u, factor, *sum);
            }
        }
        let totals = [simd.reduce_sum_f64s(sums[0]), simd.reduce_sum_f64s(sums[1]), simd.reduce_sum_f64s(sums[2])];
        let done = poles.len() - vectors(simd, poles).1.len();
        let rest = (done..poles.len()).map(|i| terms(poles[i], z[i], rows[0][i], rows[1][i]));
        rest.fold(totals, |sum, term| from_fn(|n| sum[n] + term[n]))
    })
}
