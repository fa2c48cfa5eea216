//! A request on one rank stops a routine on all, and leaves the context usable.

use std::cell::Cell;
use std::rc::Rc;

use slate::*;
use slate_testkit::on_ranks;

const N: usize = 500;

fn matrix(grid: &Grid) -> Matrix<'static, f64> {
    let element = |i: usize, j: usize| ((i * j) as f64).cos() + if i == j { N as f64 } else { 0.0 };
    Matrix::from_fn(grid, Layout::new(N, N).blocks(16, 16), element).unwrap()
}

fn run(ctx: &Context, routine: &str) -> Result<f64> {
    let [mut a, mut z] = [(); 2].map(|()| matrix(ctx.grid()));
    match routine {
        "heev" => return Ok(heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(z.view_mut()))?[0]),
        "posv" => posv(ctx, a.view_mut().hermitian(Uplo::Lower), z.view_mut())?,
        "gesv" => gesv(ctx, a.view_mut(), &mut Vec::new(), z.view_mut())?,
        _ => gels(ctx, Trans::No, a.view_mut(), z.view_mut())?,
    }
    trace(ctx, z.view())
}

#[test]
fn a_request_in_any_stage_stops_all_ranks_and_the_next_call_is_right() {
    on_ranks(&[1, 4], || {
        let grid = Grid::world().unwrap();
        for (stages, routine, stage) in [
            (Stages::One, "heev", "hetrd"),
            (Stages::One, "heev", "unmtr"),
            (Stages::Two, "heev", "he2hb"),
            (Stages::Two, "heev", "hb2st"),
            (Stages::Two, "heev", "unmtr_hb2st"),
            (Stages::Two, "heev", "stedc"),
            (Stages::Two, "heev", "multipole"),
            (Stages::Two, "posv", "potrf"),
            (Stages::Two, "gesv", "getrf"),
            (Stages::Two, "gels", "geqrf"),
        ] {
            let mut ctx = Options::new().threads(2).eig_stages(stages).context(&grid).unwrap();
            let canceller = ctx.canceller().unwrap();
            let expected = run(&ctx, routine).unwrap();
            let is_armed = Rc::new(Cell::new(grid.rank() == grid.size() - 1));
            ctx.on_progress(move |now| {
                if now.stage == stage && is_armed.replace(false) {
                    canceller.cancel();
                }
            });
            let failure = run(&ctx, routine).unwrap_err();
            assert!(failure.kind() == ErrorKind::Cancelled && failure.to_string().starts_with(routine), "{failure}");
            assert_eq!(run(&ctx, routine), Ok(expected), "{stage}");
        }
    });
}
