use proptest::prelude::*;
use slate_testkit::for_cases;
use slate_testkit::oracle::noise;

use super::{multiply, reads_b_in_place};
use crate::device::{Gemm, Masked};
use crate::layout::{Band, Block, HostBlock, Mask};
use crate::scalar::{Scalar, has_widest_vectors, real};

/// Returns a small pseudorandom integer, so that all products are exact.
fn element(seed: u64, i: usize, j: usize) -> f64 {
    (4.0 * noise(seed, i, j).re).round()
}

fn check<T: Scalar>([m, n, k]: [usize; 3], masking: usize, beta: f64) {
    let shapes = [(m, k), (k, n), (m, n)];
    let mut arrays = [0, 1, 2].map(|seed| {
        let (rows, cols) = shapes[seed];
        Vec::from_iter(
            (0..(rows + 1) * cols).map(|at| real::<T>(element(seed as u64, at % (rows + 1), at / (rows + 1)))),
        )
    });
    let [a, b, c] = [0, 1, 2].map(|x| {
        // SAFETY: each array holds its block with a leading dimension of one more than the rows, and outlives the
        // block.
        unsafe { HostBlock::from_raw(arrays[x].as_mut_ptr(), shapes[x].0, shapes[x].1, shapes[x].0 + 1) }
            .for_host_target()
    });
    let staircase = |x: Block<T>, band: Band| Mask { band, ..Mask::everything(x) };
    let masked = [Masked::No, Masked::A(staircase(a, Band::UPPER)), Masked::C(staircase(c, Band::LOWER))][masking];
    let product = Gemm { masked, ..Gemm::new(real(-2.0), a, b, real(beta), c) };
    assert!(reads_b_in_place(&product, m));
    // SAFETY: the blocks are separate local arrays, which only this thread uses.
    unsafe { multiply(&product, 0..m, 0..n) };

    for (at, &found) in arrays[2].iter().enumerate() {
        let i = at % (m + 1);
        let j = at / (m + 1);
        let sum: f64 = (if masking == 1 { i } else { 0 }..k).map(|l| element(0, i, l) * element(1, l, j)).sum();
        let is_kept = i < m && (masking != 2 || i >= j);
        assert_eq!(
            found.parts().0,
            if is_kept { beta * element(2, i, j) - 2.0 * sum } else { element(2, i, j) },
            "({i}, {j})"
        );
    }
}

#[test]
fn a_product_of_few_rows_is_right_with_b_in_place() {
    let betas = prop::sample::select(vec![0.0, 1.0, 3.0]);
    for_cases(
        24,
        ([1..if has_widest_vectors() { 289 } else { 193usize }, 1..30, 512..700], 0..3usize, betas, any::<bool>()),
        |(sizes, masking, beta, is_single)| {
            (if is_single { check::<f32> } else { check::<f64> })(sizes, masking, beta);
        },
    );
}
