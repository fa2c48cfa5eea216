//! Tests a local array with more elements than a signed 32-bit integer can index.

use slate::{Context, Grid, GridOrder, Layout, Matrix, Norm};
use slate_testkit::on_ranks;

const N: usize = 46_400;
const _: () = assert!(N * N > 1 << 31);

/// Whether each of this rank's elements equals `expected(i, j)`.
fn holds(matrix: &Matrix<'_, f32>, expected: impl Fn(usize, usize) -> usize) -> bool {
    (0..matrix.tiles().1).all(|block| {
        let tile = matrix.tile(0, block).unwrap();
        let (_, cols) = matrix.tile_ranges(0, block).unwrap();
        let is_right = |column: &[f32], j: usize| (0..column.len()).all(|i| column[i] == expected(i, j) as f32);
        tile.is_none_or(|tile| cols.zip(tile.columns()).all(|(j, column)| is_right(column.as_slice().unwrap(), j)))
    })
}

/// Run this test with `cargo test --test scale -- --ignored`. All elements are integers that `f32` holds exactly.
#[test]
#[ignore = "needs 17 GiB of memory"]
fn gemm_norms_and_redistribution_reach_every_element_of_a_huge_local_array() {
    on_ranks(&[2], || {
        let grid = Grid::new(&slate::world(), 1, 2, GridOrder::RowMajor).unwrap();
        let ctx = Context::new(&grid).unwrap();
        let element = |i: usize, j: usize| i + 2 * j;
        let on_first_rank = |rows: usize, cols: usize, element: &dyn Fn(usize, usize) -> usize| {
            Matrix::from_fn(&grid, Layout::new(rows, cols).blocks(N, N), |i, j| element(i, j) as f32).unwrap()
        };
        let left = on_first_rank(N, 2, &|i, k| [i, 2][k]);
        let right = on_first_rank(2, N, &|k, j| [1, j][k]);
        let mut huge = Matrix::zeros(&grid, Layout::new(N, N).blocks(N, N)).unwrap();
        slate::gemm(&ctx, 1.0, left.view(), right.view(), 0.0, huge.view_mut()).unwrap();
        assert!(holds(&huge, element), "as C of gemm");

        let last = on_first_rank(N, 1, &|i, _| usize::from(i == N - 1));
        let mut column = on_first_rank(N, 1, &|_, _| 0);
        slate::gemm(&ctx, 1.0, huge.view(), last.view(), 0.0, column.view_mut()).unwrap();
        assert!(holds(&column, |i, _| element(i, N - 1)), "as A of gemm");

        let n = N as f64;
        let top = N as f64 - 1.0;
        let sum = n * top / 2.0;
        let squares = n * top * (2.0 * n - 1.0) / 6.0;
        for (which, expected) in [
            (Norm::Max, 3.0 * top),
            (Norm::One, sum + 2.0 * n * top),
            (Norm::Infinity, n * top + 2.0 * sum),
            (Norm::Frobenius, (5.0 * n * squares + 4.0 * sum * sum).sqrt()),
        ] {
            let found = f64::from(slate::norm(&ctx, which, huge.view()).unwrap());
            assert!((found / expected - 1.0).abs() < 10.0 * f64::from(f32::EPSILON), "{which:?}: {found}, {expected}");
        }

        let dealt = slate::redistribute(&ctx, huge.view(), Layout::new(N, N).blocks(N, 1000)).unwrap();
        assert!(holds(&dealt, element), "as a source");
        slate::add(&ctx, 1.0, dealt.view(), 1.0, huge.view_mut()).unwrap();
        assert!(holds(&huge, |i, j| 2 * element(i, j)), "as a destination");
    });
}
