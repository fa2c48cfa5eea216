use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use slate::*;
use slate_testkit::on_ranks;

use crate::{solve, symmetric};

/// Returns the progress reports that the callback receives during `work`. Asserts that on every rank the fraction never
/// decreases, and reaches 1 only in the last report.
fn reports(options: Options, work: impl FnOnce(&Context)) -> Vec<Progress> {
    let mut ctx = options.context(&Grid::world().unwrap()).unwrap();
    let heard = Rc::new(RefCell::new(Vec::new()));
    let log = heard.clone();
    ctx.on_progress(move |progress| log.borrow_mut().push(progress));
    work(&ctx);
    let all: Vec<Progress> = heard.take();
    let (last, earlier) = all.split_last().unwrap();
    assert!(all.is_sorted_by_key(|now| now.fraction) && all.is_sorted_by_key(|now| now.elapsed), "{all:?}");
    assert!(earlier.iter().all(|now| (0.0..1.0).contains(&now.fraction)), "{all:?}");
    assert_eq!((last.fraction, last.remaining()), (1.0, Some(Default::default())));
    all
}

fn stages(reports: &[Progress]) -> Vec<&str> {
    reports.chunk_by(|a, b| a.stage == b.stage).map(|stage| stage[0].stage).collect()
}

/// Returns the number of distinct percentages that were reported during a stage.
fn steps(reports: &[Progress], stage: &str) -> usize {
    let percents = reports.iter().filter(|now| now.stage == stage).map(|now| (100.0 * now.fraction) as u32);
    std::collections::BTreeSet::from_iter(percents).len()
}

#[test]
fn an_eigensolve_advances_within_its_stages() {
    on_ranks(&[1, 2], || {
        let heard = reports(Options::new().threads(1).eig_stages(Stages::Two), |ctx| solve(ctx, 900));
        assert_eq!(stages(&heard), ["scale", "he2hb", "hb2st", "unmtr_hb2st", "unmtr_he2hb", "stedc", "multipole"]);
        assert!(["he2hb", "hb2st", "unmtr_hb2st"].iter().all(|stage| steps(&heard, stage) > 2), "{heard:?}");
        assert!(heard[heard.len() - 2].fraction > 0.9, "{heard:?}");
    });
}

#[test]
fn a_generalized_problem_is_one_routine_also_on_ranks_that_only_wait() {
    on_ranks(&[3], || {
        let heard = reports(Options::new().eig_stages(Stages::One), |ctx| {
            let [mut a, mut z] = [(); 2].map(|()| symmetric(ctx.grid(), 40));
            let mut b = Matrix::from_fn(ctx.grid(), (40, 40), |i, j| f64::from(i == j)).unwrap();
            let [a, b] = [&mut a, &mut b].map(|matrix| matrix.view_mut().hermitian(Uplo::Lower));
            hegv(ctx, Pencil::AxLambdaBx, a, b, .., Some(z.view_mut())).unwrap();
        });
        assert!(heard.iter().all(|now| now.routine == "hegv"));
        if Grid::world().unwrap().rank() == 0 {
            assert_eq!(stages(&heard), ["potrf", "hegst", "scale", "hetrd", "stedc", "multipole", "unmtr", "trsm"]);
        }
    });
}

#[test]
fn a_product_advances_by_panels() {
    on_ranks(&[1, 2], || {
        let heard = reports(Options::new(), |ctx| {
            let [a, b, mut c] = [(300, 6000), (6000, 300), (300, 300)]
                .map(|shape| Matrix::from_fn(ctx.grid(), shape, |_, _| 1.0).unwrap());
            gemm(ctx, 1.0, a.view(), b.view(), 2.0, c.view_mut()).unwrap();
            assert!(gather_all(ctx, c.view()).unwrap().iter().all(|&sum| sum == 6002.0));
        });
        assert!(stages(&heard) == ["gemm"] && steps(&heard, "gemm") > 3, "{heard:?}");
    });
}

#[test]
fn a_callback_can_use_the_library_on_a_grid_of_its_own() {
    on_ranks(&[1], || {
        let options = || Options::new().threads(2);
        let [mut ctx, inner] = [(); 2].map(|()| options().context(&Grid::world().unwrap()).unwrap());
        let ones = Matrix::from_fn(inner.grid(), (300, 300), |_, _| 1.0).unwrap();
        let heard = Rc::new(RefCell::new(Vec::new()));
        let log = heard.clone();
        ctx.on_progress(move |_| log.borrow_mut().push(norm(&inner, Norm::One, ones.view()).unwrap()));
        let mut a = Matrix::from_fn(ctx.grid(), (900, 900), |i, j| if i == j { 2.0f64 } else { 1.0 }).unwrap();
        potrf(&ctx, a.view_mut().hermitian(Uplo::Lower)).unwrap();
        assert!(heard.borrow().len() > 3 && heard.borrow().iter().all(|&found: &f64| found == 300.0), "{heard:?}");
    });
}

#[test]
fn a_callback_can_solve_an_eigenproblem_during_a_threaded_chase_even_with_the_same_context() {
    fn highest(ctx: &Context, n: usize) -> f64 {
        let mut a = Matrix::from_fn(ctx.grid(), (n, n), |i, j| 1.0 + f64::from(i == j)).unwrap();
        heev(ctx, a.view_mut().hermitian(Uplo::Lower), .., None).unwrap()[n - 1]
    }
    on_ranks(&[1], || {
        let context = || Options::new().threads(3).eig_stages(Stages::Two).context(&Grid::world().unwrap()).unwrap();
        let calls = Rc::new(Cell::new(0));
        let other = context();
        let ctx = Rc::new_cyclic(|itself: &Weak<Context>| {
            let mut ctx = context();
            let itself = itself.clone();
            let calls = calls.clone();
            ctx.on_progress(move |now| {
                if now.stage == "hb2st" {
                    calls.set(calls.get() + 1);
                    for ctx in [&other, &*itself.upgrade().unwrap()] {
                        assert!((highest(ctx, 200) - 201.0).abs() < 1e-11);
                    }
                }
            });
            ctx
        });
        assert!((highest(&ctx, 900) - 901.0).abs() < 1e-10 && calls.get() > 2, "{calls:?}");
    });
}
