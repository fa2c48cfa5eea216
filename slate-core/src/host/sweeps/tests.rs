use proptest::prelude::*;
use slate_testkit::for_cases;

use super::{STRIPE_COLUMNS, run};
use crate::device::{PackedZ, Sweeping};
use crate::layout::HostBlock;
use crate::tasks::Team;

#[test]
fn stripes_keep_a_matrix_and_stay_within_it_wherever_it_starts() {
    let widths = prop_oneof![1..150usize, (1..4usize).prop_map(|stripes| stripes * STRIPE_COLUMNS)];
    for_cases(200, (1..40usize, widths, 0..16usize), |(rows, cols, offset)| {
        let original: Vec<f32> = (0..offset + rows * cols + 16).map(|index| index as f32).collect();
        let mut array = original.clone();
        let [mut spare, mut scratch] = [(); 2].map(|()| vec![f32::NAN; rows * STRIPE_COLUMNS]);
        let mut seen = vec![f32::NAN; rows * cols];
        let block = |array: &mut [f32], cols| {
            // SAFETY: each array is large enough for its block, and outlives it.
            unsafe { HostBlock::from_raw(array.as_mut_ptr(), rows, cols, rows) }.for_host_target()
        };
        let z = PackedZ { plain: block(&mut array[offset..], cols), spare: block(&mut spare, STRIPE_COLUMNS) };
        let scratch = block(&mut scratch, STRIPE_COLUMNS).cast();

        let team = Team::alone();
        run(&team, Sweeping::Start { z, scratch }, usize::MAX);
        run(&team, Sweeping::GetRows { z, first: 0, to: block(&mut seen, cols) }, usize::MAX);
        run(&team, Sweeping::Finish { z, scratch }, usize::MAX);
        assert_eq!(seen, original[offset..][..rows * cols]);
        assert_eq!(array, original);
    });
}
