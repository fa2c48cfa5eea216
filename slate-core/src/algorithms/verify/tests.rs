use slate_testkit::on_ranks;

use super::super::*;
use crate::comm::Grid;
use crate::context::{Context, Parts};
use crate::error::{ErrorKind, Result};
use crate::matrix::{Diag, Layout, Matrix, Trans, Uplo};
use crate::simulated::Simulated;
use crate::tuning::Tuning;

type Routine = fn(&Context, &mut [Matrix<'static, f64>; 3]) -> Result<()>;

const ROUTINES: [(&str, Routine); 20] = [
    ("gemm", |ctx, [a, b, c]| gemm(ctx, 1.0, a.view(), b.view(), 2.0, c.view_mut())),
    ("herk", |ctx, [a, _, c]| herk(ctx, 1.0, a.view(), 0.0, c.view_mut().hermitian(Uplo::Upper))),
    ("trsm", |ctx, [a, _, c]| {
        trsm(ctx, Side::Right, 2.0, a.view().triangular(Uplo::Lower, Diag::NonUnit), c.view_mut())
    }),
    ("posv", |ctx, [a, _, c]| posv(ctx, a.view_mut().hermitian(Uplo::Lower), c.view_mut())),
    ("gesv", |ctx, [a, _, c]| gesv(ctx, a.view_mut(), &mut Vec::new(), c.view_mut())),
    ("gels", |ctx, [a, _, c]| gels(ctx, Trans::No, a.view_mut().slice(.., ..30)?, c.view_mut())),
    ("potrf", |ctx, [a, ..]| potrf(ctx, a.view_mut().hermitian(Uplo::Upper)).map(drop)),
    ("getrf", |ctx, [a, ..]| getrf(ctx, a.view_mut().slice(.., ..36)?, &mut Vec::new())),
    ("geqrf", |ctx, [a, ..]| geqrf(ctx, a.view_mut().slice(.., ..30)?).map(drop)),
    ("gelqf", |ctx, [a, ..]| gelqf(ctx, a.view_mut().slice(.., ..30)?).map(drop)),
    ("trtri", |ctx, [a, ..]| trtri(ctx, a.view_mut().triangular(Uplo::Upper, Diag::NonUnit))),
    ("potri", |ctx, [a, ..]| potri(ctx, a.view_mut().triangular(Uplo::Lower, Diag::NonUnit))),
    ("getri", |ctx, [a, ..]| getri(ctx, a.view_mut(), &[39; 40])),
    // A graded matrix avoids the polar iteration, which would detect the fault itself and run again.
    ("gesvd of a graded matrix", |ctx, [a, b, c]| {
        scale(ctx, 1e-3, a.view_mut().slice(..1, ..)?)?;
        gesvd(ctx, a.view_mut(), Some(b.view_mut()), Some(c.view_mut())).map(drop)
    }),
    ("gesvd for values", |ctx, [a, ..]| gesvd(ctx, a.view_mut(), None, None).map(drop)),
    ("heev", |ctx, [a, _, c]| heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., Some(c.view_mut())).map(drop)),
    ("hegst", |ctx, [a, b, _]| {
        hegst(
            ctx,
            Pencil::AxLambdaBx,
            a.view_mut().hermitian(Uplo::Lower),
            b.view().triangular(Uplo::Lower, Diag::NonUnit),
        )
    }),
    ("hegst of a product", |ctx, [a, b, _]| {
        hegst(
            ctx,
            Pencil::ABxLambdaX,
            a.view_mut().hermitian(Uplo::Upper),
            b.view().triangular(Uplo::Upper, Diag::NonUnit),
        )
    }),
    ("hegv of a product", |ctx, [a, b, c]| {
        let [a, b] = [a, b].map(|matrix| matrix.view_mut().hermitian(Uplo::Lower));
        hegv(ctx, Pencil::BAxLambdaX, a, b, .., Some(c.view_mut())).map(drop)
    }),
    ("hegv", |ctx, [a, b, c]| {
        let [a, b] = [a, b].map(|matrix| matrix.view_mut().hermitian(Uplo::Lower));
        hegv(ctx, Pencil::AxLambdaBx, a, b, .., Some(c.view_mut())).map(drop)
    }),
];

struct Run {
    result: Result<(), ErrorKind>,
    products: usize,
    operands: [ndarray::Array2<f64>; 3],
}

#[test]
fn one_wrong_product_on_one_rank_fails_the_routine_on_all() {
    on_ranks(&[1, 4], || {
        let grid = Grid::world().unwrap();
        let device = Simulated::new();
        let context = |verify: Option<bool>| {
            let mut ctx = Parts { device: Some(device.clone()), verify, ..Parts::default() }.assemble(&grid).unwrap();
            ctx.tuning =
                Tuning { panel: 8, block: 4, band: 4, leaf: 4, hetrd_panel: 4, subgrid_columns: 1, ..ctx.tuning };
            ctx
        };
        let run = |ctx: &Context, routine: Routine, sound: usize| {
            let element =
                |seed: usize| move |i: usize, j: usize| ((i * j + seed) as f64).sin() + f64::from(i == j) * 40.0;
            let mut operands =
                [0, 1, 2].map(|seed| Matrix::from_fn(&grid, Layout::new(40, 40).blocks(4, 4), element(seed)).unwrap());
            let sound = if grid.rank() + 1 == grid.size() { sound } else { usize::MAX };
            device.products_before_fault.set(sound);
            let result = routine(ctx, &mut operands).map_err(|failure| failure.kind());
            let products = sound.wrapping_sub(device.products_before_fault.replace(usize::MAX));
            Run { result, products, operands: operands.map(|matrix| gather_all(ctx, matrix.view()).unwrap()) }
        };
        // On a device, results are verified by default.
        let checked = context(None);
        let unchecked = context(Some(false));
        for (name, routine) in ROUTINES {
            let sound = run(&checked, routine, usize::MAX);
            let middle = sound.products / 2;
            assert_eq!((sound.result, run(&unchecked, routine, middle).result), (Ok(()), Ok(())), "{name}");
            // Some faults change at most the rounding: those in a negligible term, or in a part of a redundantly
            // computed block that the rank discards. So try several products, until a fault has an effect.
            let change =
                |faulty: &Run| (0..3).map(|i| (&faulty.operands[i] - &sound.operands[i]).abs().sum()).sum::<f64>();
            let mut faulty = (middle..middle + 8).map(|first_wrong| run(&checked, routine, first_wrong));
            let harmed = faulty.find(|faulty| faulty.result.is_err() || !(..1e-12).contains(&change(faulty)));
            assert_eq!(harmed.map(|harmed| harmed.result), Some(Err(ErrorKind::Verification)), "{name}");
        }
    });
}

#[test]
fn on_the_host_only_large_eigenproblems_are_checked_unless_the_user_says() {
    on_ranks(&[1], || {
        let grid = Grid::world().unwrap();
        for (verify, expected) in [(None, [false, false, true]), (Some(true), [true; 3]), (Some(false), [false; 3])] {
            let ctx = Parts { verify, ..Parts::default() }.assemble(&grid).unwrap();
            let probes = |arena: &mut crate::context::Arena<'_>| {
                let other = super::Probe::<f64>::reserve(arena, &[]);
                [other, super::Probe::for_eigenproblem(arena, 1999), super::Probe::for_eigenproblem(arena, 2000)]
            };
            assert_eq!(crate::testing::as_routine(&ctx, probes, |probes| probes.map(|probe| probe.is_on())), expected);
        }
    });
}

#[test]
fn by_default_a_solution_that_overflows_or_follows_growth_is_not_rejected() {
    on_ranks(&[1], || {
        let grid = Grid::world().unwrap();
        let ctx = &Parts { device: Some(Simulated::new()), ..Parts::default() }.assemble(&grid).unwrap();
        let rhs = || Matrix::from_fn(&grid, (60, 2), |i, j| ((i + j) as f64).cos()).unwrap();
        let steep = Matrix::from_fn(&grid, (60, 60), |i, j| if i == j { 1e-9 } else { 1.0 }).unwrap();
        let mut x = rhs();
        trsm(ctx, Side::Left, 1.0, steep.view().triangular(Uplo::Lower, Diag::NonUnit), x.view_mut()).unwrap();
        assert!(!norm(ctx, Norm::Max, x.view()).unwrap().is_finite());

        let element = |i: usize, j: usize| if i == j || j == 59 { 1.0 } else { -f64::from(i > j) };
        let mut wilkinson = Matrix::from_fn(&grid, (60, 60), element).unwrap();
        gesv(ctx, wilkinson.view_mut(), &mut Vec::new(), rhs().view_mut()).unwrap();
        assert_eq!(norm(ctx, Norm::Max, wilkinson.view()).unwrap(), 2f64.powi(59));
    });
}
