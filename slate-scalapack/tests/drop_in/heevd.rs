use std::ffi::c_int;

use slate::{Complex, Scalar};
use slate_core::scalar::epsilon;
use slate_testkit::for_cases;
use slate_testkit::oracle::{self, Dense};

use crate::client::*;
use crate::preloaded;

pub struct Problem<T: Scalar> {
    symbol: &'static str,
    options: [u8; 2],
    n: c_int,
    whole: Dense,
    a: Distributed<T>,
    z: Distributed<T>,
    w: Vec<T::Real>,
}

impl<T: Scalar> Problem<T> {
    fn new(symbol: &'static str, grid: &Blacs, options: [u8; 2], whole: Dense, blockings: [Blocking; 2]) -> Self {
        let n = whole.nrows();
        let lower = options[1].eq_ignore_ascii_case(&b'L');
        let stored =
            Dense::from_shape_fn((n, n), |(i, j)| if i == j || (i > j) == lower { whole[(i, j)] } else { NAN });
        let a = Distributed::new(grid, blockings[0], &stored);
        let z = Distributed::new(grid, blockings[1], &Dense::from_elem((n, n), NAN));
        Self { symbol, options, n: n as c_int, whole, a, z, w: vec![Scalar::from_parts(f64::NAN, 0.0); n] }
    }

    pub fn random(symbol: &'static str, grid: &Blacs, options: [u8; 2], n: usize, blockings: [Blocking; 2]) -> Self {
        let values = integers::<T>(1, (n, n));
        Self::new(symbol, grid, options, oracle::hermitian(n, |i, j| values[(i, j)]), blockings)
    }

    /// Calls the routine with these workspace lengths. Returns INFO, and the first elements of WORK, RWORK and IWORK.
    fn call(&mut self, lengths: [c_int; 3]) -> (c_int, [c_int; 3]) {
        let len = |i: usize| lengths[i].max(1) as usize;
        let zero: T::Real = Scalar::from_parts(0.0, 0.0);
        let mut work = vec![T::zero(); len(0)];
        let mut rwork = vec![zero; len(1)];
        let mut iwork = vec![0; len(2)];
        let mut info = 99;
        let arguments = [
            &[at(&self.options[0]), at(&self.options[1]), at(&self.n)][..],
            &self.a.arguments(),
            &[at(self.w.as_mut_ptr())],
            &self.z.arguments(),
            &[at(work.as_mut_ptr()), at(&lengths[0])],
            &[at(rwork.as_mut_ptr()), at(&lengths[1])][..if T::IS_COMPLEX { 2 } else { 0 }],
            &[at(iwork.as_mut_ptr()), at(&lengths[2]), at(&raw mut info)],
        ];
        call(self.symbol, &arguments.concat());
        (info, [work[0].parts().0 as c_int, rwork[0].parts().0 as c_int, iwork[0]])
    }

    /// Queries the workspace, calls the routine with exactly that much, and returns INFO.
    pub fn solve(&mut self) -> c_int {
        let (info, lengths) = self.call([-1, 1, 1]);
        assert_eq!(info, 0);
        self.call(lengths).0
    }

    pub fn assert_solved(&self) {
        let (values, z): (Vec<f64>, _) = (self.w.iter().map(|&value| value.into()).collect(), self.z.values());
        self.a.values();
        if self.options[0].eq_ignore_ascii_case(&b'V') {
            oracle::assert_eigenpairs(&self.whole, &values, &z, epsilon::<T>());
        } else {
            oracle::assert_eigenvalues(&self.whole, 0, &values, epsilon::<T>());
            assert!(z.iter().all(|x| x.is_nan()));
        }
    }

    pub fn passes(mut self) {
        assert_eq!(self.solve(), 0);
        self.assert_solved();
    }
}

#[test]
fn any_grid_descriptors_offsets_and_letters_are_served() {
    let outcome = preloaded(6, &[("SLATE_SCALAPACK_VERBOSE", "2"), ("SLATE_EIG_STAGES", "2")], || {
        use proptest::sample::select;
        let cases = (
            select(vec![1, 2, 3, 6]),
            0..40usize,
            [select(b"VvVn".to_vec()), select(b"LUlu".to_vec())],
            [blockings(), blockings()],
        );
        for_cases(10, cases, |(p, n, options, blockings)| {
            let grid = Blacs::new(p, 6 / p);
            Problem::<f32>::random("pssyevd", &grid, options, n, blockings).passes();
            Problem::<f64>::random("PDSYEVD", &grid, options, n, blockings).passes();
            Problem::<Complex<f32>>::random("pcheevd_", &grid, options, n, blockings).passes();
            Problem::<Complex<f64>>::random("pzheevd_", &grid, options, n, [ALIGNED; 2]).passes();
        });
    });
    assert!(outcome.finishes(6).says(40, "evd served n=").says(0, "forwarded").text.contains("unmtr_hb2st"));
}

#[test]
fn a_querys_answer_suffices_when_the_call_is_forwarded() {
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        for (p, n, nb) in [(2, 50, 4), (1, 40, 16), (4, 33, 32), (2, 70, 35)] {
            let grid = Blacs::new(p, 4 / p);
            let blocking = Blocking { first: [nb; 2], blocks: [nb; 2], ..ALIGNED };
            Problem::<f64>::random("pdsyevd_", &grid, *b"VL", n, [blocking; 2]).passes();
            Problem::<Complex<f64>>::random("pzheevd_", &grid, *b"VU", n, [blocking; 2]).passes();
        }
    });
    let outcome = outcome.finishes(4).says(8, "evd forwarded: small").says(0, " served n=");
    assert!(outcome.text.contains("pdgemm forwarded: nested"));
}

#[test]
fn the_documented_workspace_is_served_and_less_than_a_query_answers_gets_scalapacks_error() {
    let outcome = preloaded(1, &[], || {
        let grid = Blacs::new(1, 1);
        let n = 20;
        let nb = 4;
        let mut real = Problem::<f64>::random("pdsyevd_", &grid, *b"VL", 20, [ALIGNED; 2]);
        let least = [1 + 8 * n + 2 * n * n, 0, 7 * n + 10];
        let (_, queried) = real.call([-1; 3]);
        assert_eq!([real.call([queried[0] - 1, 0, least[2]]).0, real.call(least).0], [-14, 0]);
        real.assert_solved();

        let mut complex = Problem::<Complex<f64>>::random("pzheevd_", &grid, *b"VL", 20, [ALIGNED; 2]);
        assert_eq!(complex.call([1, 1, -1]), complex.call([1, -1, 1]));
        assert_eq!(complex.call([n + (2 * n + nb) * nb, 1 + 9 * n + 3 * n * n, 7 * n + 10]).0, 0);
        complex.assert_solved();

        let part = Blocking { offset: [1, 2], ..ALIGNED };
        let (_, answer) = Problem::<f64>::random("pdsyevd_", &grid, *b"VL", 20, [part; 2]).call([-1; 3]);
        assert!(answer.iter().zip(queried).all(|(&len, queried)| len >= queried), "it may serve a whole matrix next");

        real.options[1] = b'X';
        assert_eq!(real.call(least).0, -2);
    });
    outcome.finishes(1).says(2, "evd served n=20").says(2, "pdsyevd forwarded: invalid");
}

#[test]
fn a_query_answers_panels_that_do_for_hengst_even_where_scalapacks_need_overflows() {
    let outcome = preloaded(1, &[], || {
        let grid = Blacs::new(1, 1);
        let nb = 4;
        for n in [3000, 400_000] {
            let mut problem = Problem::<Complex<f64>>::random("pzheevd_", &grid, *b"VL", 4, [ALIGNED; 2]);
            problem.n = n;
            for descriptor in [&mut problem.a.descriptor, &mut problem.z.descriptor] {
                [2, 3, 8].into_iter().for_each(|entry| descriptor[entry] = n);
            }
            let (info, lengths) = problem.call([-1; 3]);
            assert!(info == 0 && lengths.iter().all(|&len| len <= 8 * n * nb), "{info}, {lengths:?}");
            assert!(lengths[0] >= (n + 1) * nb, "hengst needs more than {lengths:?}");
        }
    });
    outcome.finishes(1).says(0, "pzheevd");
}

#[test]
fn a_small_call_is_served_if_one_rank_lacks_scalapacks_workspace() {
    let outcome = preloaded(2, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let grid = Blacs::new(1, 2);
        let mut problem = Problem::<f64>::random("pdsyevd_", &grid, *b"VL", 60, [ALIGNED; 2]);
        let (_, mut lengths) = problem.call([-1; 3]);
        lengths[0] = if rank() == 1 { 2000 } else { lengths[0] };
        assert_eq!(problem.call(lengths).0, 0);
        problem.assert_solved();
    });
    outcome.finishes(2).says(1, "pdsyevd served n=60").says(0, "forwarded");
}

#[test]
fn nan_and_arguments_that_differ_give_every_rank_an_info_and_one_message() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let whole = oracle::hermitian(12, |i, j| if (i, j) == (9, 5) { f64::NAN } else { 1.0 }.into());
        let mut problem = Problem::<f64>::new("pdsyevd_", &grid, *b"VL", whole, [ALIGNED; 2]);
        assert_eq!(problem.solve(), -4);
        problem.a.descriptor[2] += c_int::from(rank() == 1);
        assert_eq!(problem.call([10_000; 3]).0, -703);
        problem.n -= c_int::from(rank() == 3);
        assert_eq!(problem.call([10_000; 3]).0, -3);
        assert_eq!(problem.a.values().iter().filter(|&&x| x == 1.0.into()).count(), 12 * 13 / 2 - 1);
    });
    outcome.finishes(4).says(1, "pdsyevd: A holds NaN or Inf").says(1, "pdsyevd: N differs between ranks");
}

#[test]
fn a_square_grid_can_be_required() {
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_SQUARE_GRID", "Require")], || {
        assert_eq!(Problem::<f64>::random("pdsyevd_", &Blacs::new(1, 4), *b"VL", 12, [ALIGNED; 2]).solve(), -702);
        Problem::<f64>::random("pdsyevd_", &Blacs::new(2, 2), *b"VL", 12, [ALIGNED; 2]).passes();
    });
    outcome.finishes(4).says(1, "the 1x4 grid: the nearest square one is 2x2").says(1, "served n=12 grid=2x2");
}
