use num_complex::Complex;
use proptest::prelude::*;
use slate_testkit::for_cases;
use slate_testkit::oracle::noise;

use super::super::{Blas, gemm};
use super::{reads_b_in_place, reserve_pack_buffer};
use crate::device::{Accuracy, Gemm, Masked};
use crate::layout::{Band, Block, HostBlock, Mask};
use crate::scalar::Scalar;
use crate::tasks::{Cores, Lease};

/// The ways in which a product of given sizes can differ.
#[derive(Clone, Copy, Debug)]
struct Variant {
    /// Whether A and B are transposed, and whether they are conjugated.
    views: [[bool; 2]; 2],
    masking: usize,
    alpha: (f64, f64),
    beta: (f64, f64),
    accuracy: Accuracy,
    threads: usize,
    is_deferred: bool,
    precision: usize,
}

fn variants() -> impl Strategy<Value = Variant> {
    let alphas = prop::sample::select(vec![(-2.0, 0.0), (1.0, 2.0)]);
    let betas = prop::sample::select(vec![(0.0, 0.0), (1.0, 0.0), (3.0, 0.0), (1.0, -1.0)]);
    let accuracies = prop::sample::select(vec![Accuracy::Componentwise, Accuracy::Normwise]);
    (any::<[[bool; 2]; 2]>(), 0..3usize, alphas, betas, accuracies, 1..4usize, any::<bool>(), 0..4usize).prop_map(
        |(views, masking, alpha, beta, accuracy, threads, is_deferred, precision)| Variant {
            views,
            masking,
            alpha,
            beta,
            accuracy,
            threads,
            is_deferred,
            precision,
        },
    )
}

/// Checks a product of small integers, which is exact. Returns whether it read B in place.
fn check<T: Scalar>([m, n, k]: [usize; 3], variant: Variant) -> bool {
    let Variant { views: [of_a, of_b], masking, accuracy, .. } = variant;
    let [alpha, beta] = [variant.alpha, variant.beta].map(|(re, im)| T::from_parts(re, im));
    let mut arrays = Vec::new();
    let [a, b, c] = [((m, k), of_a), ((k, n), of_b), ((m, n), [false; 2])].map(|(shape, [transposed, conjugated])| {
        let (rows, cols) = if transposed { (shape.1, shape.0) } else { shape };
        let numbers = (0..(rows + 1) * cols).map(|at| 4.0 * noise(arrays.len() as u64, at, 0));
        let mut array = Vec::from_iter(numbers.map(|x| T::from_parts(x.re.round(), x.im.round())));
        // SAFETY: the array holds the block with one row of padding, and `arrays` keeps it alive.
        let block = unsafe { HostBlock::from_raw(array.as_mut_ptr(), rows, cols, rows + 1) }.for_host_target();
        arrays.push(array);
        let block = if transposed { block.t() } else { block };
        if conjugated { block.conj() } else { block }
    });
    // SAFETY: the element lies within its array, and no product is running.
    let element =
        |x: Block<T>, i, j| unsafe { if x.is_conjugated() { (*x.at(i, j)).conjugate() } else { *x.at(i, j) } };
    let mut expected = arrays[2].clone();
    for (i, j) in (0..n).flat_map(|j| (if masking == 2 { j } else { 0 }..m).map(move |i| (i, j))) {
        let terms = (if masking == 1 { i } else { 0 }..k).map(|l| element(a, i, l) * element(b, l, j));
        expected[i + j * (m + 1)] = beta * element(c, i, j) + alpha * terms.fold(T::zero(), |sum, term| sum + term);
        if beta.is_zero() {
            // SAFETY: as for `element`.
            unsafe { *c.at(i, j) = T::from_parts(f64::NAN, f64::NAN) };
        }
    }

    let staircase = |x: Block<T>, band: Band| Mask { band, ..Mask::everything(x) };
    let masked = [Masked::No, Masked::A(staircase(a, Band::UPPER)), Masked::C(staircase(c, Band::LOWER))][masking];
    let product = Gemm { masked, accuracy, ..Gemm::new(alpha, a, b, beta, c) };
    let lease = Lease::new(variant.threads, Cores::of_rank()).unwrap();
    let team = lease.team();
    assert!(team.prepare(reserve_pack_buffer));
    let mut submit = || gemm::submit(team, &Blas::Embedded, product, 1 << 21);
    if variant.is_deferred {
        team.overlap(&mut submit, &mut || ())
    } else {
        submit()
    }
    assert_eq!(arrays[2].iter().zip(&expected).position(|(found, expected)| found != expected), None);
    reads_b_in_place(&product, m)
}

fn check_in_its_precision(sizes: [usize; 3], variant: Variant) -> bool {
    [check::<f32>, check::<f64>, check::<Complex<f32>>, check::<Complex<f64>>][variant.precision](sizes, variant)
}

#[test]
fn products_of_several_blocks_are_exact_on_any_number_of_threads() {
    for_cases(60, ([1..300usize, 1..110, 1..420], variants()), |(sizes, variant)| {
        check_in_its_precision(sizes, variant);
    });
}

#[test]
fn products_whose_b_takes_several_slabs_are_exact() {
    for sizes in [[17..30usize, 3700..3800, 250..270], [17..60, 90..110, 9000..9300]] {
        for_cases(8, (sizes, variants()), |(sizes, mut variant)| {
            // A transposed B is never read in place.
            variant.views[1][0] = true;
            check_in_its_precision(sizes, variant);
        });
    }
}

#[test]
fn a_product_of_few_rows_is_exact_with_b_in_place() {
    for_cases(24, ([1..289usize, 1..30, 512..700], variants()), |(sizes, variant)| {
        let variant = Variant { views: [variant.views[0], [false; 2]], accuracy: Accuracy::Componentwise, ..variant };
        assert!(check_in_its_precision(sizes, variant) || sizes[0] > 96);
    });
}
