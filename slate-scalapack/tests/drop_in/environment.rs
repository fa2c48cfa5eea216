//! Tests of programs that enable floating-point traps, limit their memory, run their own threads, or fork.

use slate::Complex;
use slate_core::comm::Threading;
use slate_testkit::oracle::Dense;
use slate_testkit::process::{holds_in_forked_child, with_address_space_limit, with_traps};
use slate_testkit::standin::machine;

use crate::client::*;
use crate::heevd::Problem;
use crate::{preloaded, preloaded_at};

/// Builds a pdgemm call that computes `C = A A`, where both matrices have order `n`.
fn square(n: usize, a: &mut Distributed<f64>, c: &mut Distributed<f64>) -> Call {
    let mut call = Call::of::<f64>("gemm");
    call.values(*b"NN").sizes([n; 3]).values([1.0]).matrices([&mut *a]).matrices([a]).values([0.0]).matrices([c]);
    call
}

fn constant(grid: &Blacs, n: usize, value: f64) -> Distributed<f64> {
    Distributed::new(grid, Blocking::square(32), &Dense::from_elem((n, n), value.into()))
}

#[test]
fn served_calls_do_not_trap_on_any_thread() {
    let outcome = preloaded(2, &[("SLATE_NUM_THREADS", "2"), ("SLATE_SCALAPACK_VERBOSE", "2")], || {
        let grid = &Blacs::new(1, 2);
        let n = 400;
        let [mut huge, mut c] = [1e200, 0.0].map(|value| constant(grid, n, value));
        let mut overflow = square(n, &mut huge, &mut c);
        with_traps(|| overflow.result::<()>());
        overflow.result::<()>();
        assert!(c.values().iter().all(|x| x.re == f64::INFINITY));

        let indefinite = Dense::from_shape_fn((n, n), |(i, j)| (((i + 1) * (j + 1)) as f64).cos().into());
        let mut a = Distributed::<f64>::new(grid, Blocking::square(32), &indefinite);
        let mut factor = Call::of::<f64>("potrf");
        factor.values(*b"L").sizes([n]).matrices([&mut a]);
        assert_eq!(with_traps(|| factor.info()), 2);
        assert!(a.values().iter().all(|x| x.is_finite()));
    });
    outcome.finishes(2).says(2, "pdgemm served").says(1, "pdpotrf served").says(0, "forwarded");
}

#[test]
fn under_a_limit_that_leaves_openblas_no_room_a_product_is_served() {
    let outcome = preloaded(1, &[("SLATE_NUM_THREADS", "4"), ("SLATE_BLAS", "libopenblas.so.0")], || {
        let grid = &Blacs::new(1, 1);
        let n = 900;
        let mut ones = constant(grid, n, 1.0);
        for mib in [330, 60, 150, 300, 450] {
            let mut c = constant(grid, n, f64::NAN);
            with_address_space_limit(mib << 20, || square(n, &mut ones, &mut c).result::<()>());
            assert!(c.values().iter().all(|x| x.re == 900.0));
        }
    });
    outcome.finishes(1).says(5, "pdgemm served");
}

#[test]
fn two_threads_solve_at_once_on_grids_that_one_thread_has_opened() {
    let on_gpus = machine("cuda", &[("SLATE_SCALAPACK_TARGET", "Devices")]);
    let on_gpus: Vec<(&str, &str)> = on_gpus.iter().map(|(name, value)| (&**name, &**value)).collect();
    let settings: [&[(&str, &str)]; 3] =
        [&[("SLATE_NUM_THREADS", "1")], &[("SLATE_NUM_THREADS", "2"), ("SLATE_EIG_STAGES", "2")], &on_gpus];
    for (variables, target) in settings.into_iter().zip(["host", "host", "cuda"]) {
        let outcome = preloaded_at(Threading::Multiple, 2, variables, || {
            let grids = [Blacs::new(1, 2), Blacs::new(2, 1)];
            let problem =
                |grid: &Blacs, n: usize| Problem::<Complex<f64>>::random("pzheevd_", grid, *b"VL", n, [ALIGNED; 2]);
            grids.iter().for_each(|grid| problem(grid, 10).passes());
            let mut lists = grids.each_ref().map(|grid| [20, 50, 80, 110, 140, 170].map(|n| problem(grid, n)));
            std::thread::scope(|scope| {
                for list in &mut lists {
                    scope.spawn(|| list.iter_mut().for_each(|problem| assert_eq!(problem.solve(), 0)));
                }
            });
            lists.iter().flatten().for_each(Problem::assert_solved);
        });
        outcome.finishes(2).says(14, &format!("target={target}"));
    }
}

#[test]
fn a_forked_childs_calls_are_left_to_scalapack_and_it_gives_no_summary() {
    let outcome = preloaded(1, &[("SLATE_NUM_THREADS", "2")], || {
        let grid = &Blacs::new(1, 1);
        let is_right = || {
            let [mut ones, mut c] = [1.0, f64::NAN].map(|value| constant(grid, 300, value));
            square(300, &mut ones, &mut c).result::<()>();
            c.values().iter().all(|x| x.re == 300.0)
        };
        assert!(holds_in_forked_child(is_right), "before the first call");
        assert!(is_right() && holds_in_forked_child(is_right) && is_right());
    });
    outcome.finishes(1).says(2, "pdgemm served").says(1, "summary: pdgemm");
}
