//! Tests of the progress reports during a routine, and of the trace file that is written afterwards.

mod cancellation;
mod progress;
mod timeline;

use slate::*;

fn symmetric(grid: &Grid, n: usize) -> Matrix<'static, f64> {
    let element = |i: usize, j: usize| slate_testkit::oracle::noise(1, i.max(j), i.min(j)).re;
    Matrix::from_fn(grid, Layout::new(n, n).blocks(32, 32), element).unwrap()
}

fn solve(ctx: &Context, n: usize) {
    let [mut a, mut z] = [(); 2].map(|()| symmetric(ctx.grid(), n));
    heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut())).unwrap();
}

fn multiply(ctx: &Context, n: usize) {
    let [a, mut c] = [(); 2].map(|()| symmetric(ctx.grid(), n));
    gemm(ctx, 1.0, a.view(), a.view(), 0.0, c.view_mut()).unwrap();
}
