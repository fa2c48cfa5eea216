//! Tests of the eigensolvers other than heevd, and of the reductions of the generalized problem.

use std::ffi::c_int;
use std::ops::Range;

use proptest::sample::select;
use slate::ndarray::s;
use slate::{Complex, Scalar};
use slate_core::scalar::epsilon;
use slate_testkit::for_cases;
use slate_testkit::oracle::{self, Dense, adjoint};

use crate::client::*;
use crate::preloaded;

/// Each driver's name and IBTYPE. The IBTYPE is 0 for a standard problem.
const DRIVERS: [(&str, c_int); 6] = [("heev", 0), ("heevr", 0), ("heevx", 0), ("hegvx", 1), ("hegvx", 2), ("hegvx", 3)];

/// Returns A and the matrix of the equivalent standard problem, where B has the Cholesky factor `l`. One of the two is
/// `given`, and the other is computed from it by products alone, so both are exact.
fn pencil(form: c_int, given: Dense, l: &Dense) -> [Dense; 2] {
    match form {
        0 => [given.clone(), given],
        1 => [l.dot(&given).dot(&adjoint(l)), given],
        _ => [given.clone(), adjoint(l).dot(&given).dot(l)],
    }
}

/// The arguments of an eigensolver call. Everything that the routine must not read holds NaN or `UNSET`.
struct Problem<T: Scalar> {
    driver: (&'static str, c_int),
    /// JOBZ, RANGE and UPLO.
    options: [u8; 3],
    n: c_int,
    ranks: usize,
    standard: Dense,
    factor: Dense,
    /// A, B and Z.
    matrices: [Distributed<T>; 3],
    interval: [f64; 2],
    indices: [c_int; 2],
    /// M and NZ.
    counts: [[c_int; 1]; 2],
    w: Vec<T::Real>,
    ifail: Vec<c_int>,
    iclustr: Vec<c_int>,
    gap: Vec<T::Real>,
}

impl<T: Scalar> Problem<T> {
    /// Sets up a problem whose Z has `columns` columns. Each output array has one extra element, to detect overruns.
    fn new(
        grid: &Blacs,
        driver: (&'static str, c_int),
        options: [u8; 3],
        given: Dense,
        columns: usize,
        blockings: [Blocking; 3],
    ) -> Self {
        let n = given.nrows();
        let ranks = grid.ranks();
        let [factor, b] = factored::<T>(if driver.1 > 0 { n } else { 0 });
        let [a, standard] = pencil(driver.1, given, &factor);
        let values =
            [stored_hermitian(&a, options[2]), stored_hermitian(&b, options[2]), Dense::from_elem((n, columns), NAN)];
        let matrices = [0, 1, 2].map(|i| Distributed::new(grid, blockings[i], &values[i]));
        let [w, gap] = [n, ranks].map(|len| vec![narrow(NAN); len + 1]);
        let [ifail, iclustr] = [n, 2 * ranks].map(|len| vec![UNSET; len + 1]);
        let n = n as c_int;
        let interval = [f64::NAN; 2];
        let indices = [UNSET; 2];
        let counts = [[UNSET]; 2];
        Self {
            driver,
            options,
            n,
            ranks,
            standard,
            factor,
            matrices,
            interval,
            indices,
            counts,
            w,
            ifail,
            iclustr,
            gap,
        }
    }

    /// Sets IL and IU, or VL and VU, to select the `wanted` eigenvalues, depending on RANGE.
    fn ask_for(&mut self, wanted: Range<usize>) {
        if is(self.options[1], b'I') {
            self.indices = [wanted.start as c_int + 1, wanted.end as c_int];
        } else if is(self.options[1], b'V') {
            let values = [&[-1e4][..], &oracle::eigenvalues(&self.standard), &[1e4]].concat();
            self.interval = [(wanted.start, 0.4), (wanted.end, 0.6)]
                .map(|(i, part)| values[i] + part * (values[i + 1] - values[i]));
        }
    }

    fn call(&mut self, workspace: &mut Workspace<T>) -> c_int {
        let Self { driver: (name, form), options: [job, range, uplo], matrices: [a, b, z], counts: [m, nz], .. } = self;
        let mut call = Call::of::<T>(name);
        let has_range = name.ends_with(['r', 'x']);
        let is_expert = name.ends_with('x');
        let if_expert = |value: f64| is_expert.then_some(narrow::<T::Real>(value));
        call.values((*form > 0).then_some(*form)).values([*job]).values(has_range.then_some(*range)).values([*uplo]);
        call.values([self.n]).matrices([a]).matrices((*form > 0).then_some(b));
        if has_range {
            call.values(self.interval.map(narrow::<T::Real>))
                .values(self.indices)
                .values(if_expert(0.0))
                .array(m)
                .array(nz);
        }
        call.array(&mut self.w)
            .values(if_expert(-1.0))
            .matrices([z])
            .workspace(workspace, [T::IS_COMPLEX, *name != "heev"]);
        if is_expert {
            call.array(&mut self.ifail).array(&mut self.iclustr).array(&mut self.gap);
        }
        call.info()
    }

    fn solve(&mut self) -> c_int {
        Workspace::as_queried(|workspace| self.call(workspace))
    }

    fn values(&self, count: usize) -> Vec<f64> {
        self.w[..count].iter().map(|&value| value.into()).collect()
    }

    /// Asserts that the `wanted` eigenvalues and the first `nz` eigenvectors are accurate. Returns the remaining
    /// columns of Z.
    fn assert_accurate(&self, wanted: Range<usize>, nz: usize, epsilon: f64) -> Dense {
        let values = self.values(wanted.len());
        let z = self.matrices[2].values();
        let vectors = match (self.driver.1, z.slice(s![.., ..nz]).to_owned()) {
            (0, z) => z,
            (3, z) => inverse(&self.factor).dot(&z),
            (_, z) => adjoint(&self.factor).dot(&z),
        };
        if rank() == self.ranks - 1 {
            oracle::assert_eigenvalues(&self.standard, wanted.start, &values, epsilon);
        }
        oracle::assert_eigenpairs(&self.standard, &values[..nz], &vectors, epsilon);
        z.slice(s![.., nz..]).to_owned()
    }

    /// Asserts that the eigenpairs are accurate, and that every other output is set or left unchanged as documented.
    fn assert_served(&self, wanted: Range<usize>, nz: usize) {
        let Self { driver: (name, form), options: [job, _, uplo], matrices: [a, b, _], ranks, .. } = self;
        let m = wanted.len();
        let vectors = is(*job, b'V');
        let is_expert = name.ends_with('x');
        let rest = self.assert_accurate(wanted, if vectors { nz } else { 0 }, epsilon::<T>());
        assert!(
            rest.iter().all(|x| x.re.is_nan()) && self.w[m..].iter().all(|&x| x.into().is_nan()),
            "Z or W is overrun"
        );
        let other = triangle(&a.values(), if is(*uplo, b'L') { b'U' } else { b'L' }, |_| NAN, NAN);
        assert!(other.iter().all(|x| x.re.is_nan()), "A's other triangle changed");
        if *form > 0 {
            b.assert_holds("B", &stored_factor(&self.factor, *uplo), allowed::<T>(&self.factor));
        }
        if *name != "heev" {
            assert_eq!(self.counts, [[m as c_int], [if vectors { nz as c_int } else { UNSET }]]);
        }
        let set = |len: usize| if vectors && is_expert { len } else { 0 };
        for (array, len) in [(&self.ifail, set(m)), (&self.iclustr, set(2 * ranks))] {
            assert!(array.iter().enumerate().all(|(i, &x)| x == if i < len { 0 } else { UNSET }), "{array:?}");
        }
        assert!(self.gap.iter().enumerate().all(|(i, &x)| if i < set(*ranks) {
            x.into() == -1.0
        } else {
            x.into().is_nan()
        }));
    }
}

#[test]
fn any_driver_range_descriptors_offsets_and_letters_are_served() {
    fn check<T: Scalar>(
        grid: &Blacs,
        driver: (&'static str, c_int),
        options: [u8; 3],
        [n, from, len]: [usize; 3],
        blockings: [Blocking; 3],
    ) {
        let first = from % n.max(1);
        let wanted = if driver.0 == "heev" || is(options[1], b'A') { 0..n } else { first..n.min(first + len) };
        let mut problem = Problem::<T>::new(grid, driver, options, hermitian_integers::<T>(1, n), n, blockings);
        problem.ask_for(wanted.clone());
        assert_eq!(problem.solve(), 0);
        problem.assert_served(wanted.clone(), wanted.len());
    }
    let outcome = preloaded(6, &[], || {
        let options = ["VVN", "AIV", "LU"].map(letters);
        let sizes = [0..30usize, 0..30, 1..20];
        let cases = (
            select(vec![1, 2, 3, 6]),
            0..4usize,
            select(DRIVERS.to_vec()),
            options,
            sizes,
            [(); 3].map(|()| blockings()),
        );
        for_cases(80, cases, |(p, precision, driver, options, sizes, blockings)| {
            in_precision!(precision, check(&Blacs::new(p, 6 / p), driver, options, sizes, blockings));
        });
    });
    outcome.finishes(6).says(80, " grid=").says(0, "forwarded");
}

#[test]
fn an_interval_may_hold_no_values_or_more_than_z_has_columns_for() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let odd = Blocking { first: [3, 1], blocks: [2, 3], source: [1, 1], offset: [2, 0] };
        for driver in &DRIVERS[1..5] {
            for (n, wanted, columns, info) in [
                (17, 3..12, 5, 4),
                (17, 3..12, 0, 4),
                (17, 3..12, 9, 0),
                (17, 6..6, 17, 0),
                (17, 17..17, 2, 0),
                (0, 0..0, 0, 0),
            ] {
                let given = hermitian_integers::<Complex<f64>>(2, n);
                let mut problem =
                    Problem::<Complex<f64>>::new(&grid, *driver, *b"VVL", given, columns, [ALIGNED, ALIGNED, odd]);
                problem.ask_for(wanted.clone());
                assert_eq!(problem.solve(), info);
                problem.assert_served(wanted.clone(), wanted.len().min(columns));
            }
        }
    });
    outcome.finishes(4).says(0, "forwarded");
}

#[test]
fn an_interval_holds_its_upper_end_and_not_its_lower() {
    let outcome = preloaded(2, &[], || {
        let grid = Blacs::new(1, 2);
        for (driver, options) in [(DRIVERS[1], *b"VVU"), (DRIVERS[2], *b"NVL")] {
            let given = Dense::from_diag(&(1..=8).map(|i| f64::from(i).into()).collect::<slate::ndarray::Array1<_>>());
            let mut problem = Problem::<f32>::new(&grid, driver, options, given, 8, [ALIGNED; 3]);
            problem.interval = [2.0, 4.0];
            assert_eq!(problem.solve(), 0);
            problem.assert_served(2..4, 2);
        }
    });
    outcome.finishes(2).says(0, "forwarded");
}

#[test]
fn an_indefinite_b_gives_info_16_and_the_order_of_its_minor() {
    let outcome = preloaded(4, &[], || {
        let grid = Blacs::new(2, 2);
        let given = hermitian_integers::<f64>(1, 20);
        let [_, mut b] = factored::<f64>(20);
        b[(13, 13)] = (-1.0).into();
        for options in [*b"VAL", *b"NAU"] {
            let mut problem = Problem::<f64>::new(&grid, ("hegvx", 2), options, given.clone(), 20, [ALIGNED; 3]);
            problem.matrices[1] = Distributed::new(&grid, ALIGNED, &stored(&b, options[2]));
            assert_eq!((problem.solve(), problem.ifail[0]), (16, 14));
            problem.matrices[0].assert_holds("A", &stored(&given, options[2]), 0.0);
            problem.matrices[2].assert_holds("Z", &Dense::from_elem((20, 20), NAN), 0.0);
        }
    });
    outcome.finishes(4).says(0, "forwarded").says(0, "error");
}

#[test]
fn a_cluster_of_92_in_a_generalized_problem_of_order_100_has_orthogonal_vectors() {
    let outcome = preloaded(6, &[], || {
        // The identity and a term of rank 8.
        let v = integers::<Complex<f64>>(3, (100, 8)) / 32.0;
        let given = Dense::eye(100) + v.dot(&adjoint(&v));
        for (p, nb) in [(2, 8), (6, 17)] {
            let grid = Blacs::new(p, 6 / p);
            let mut problem = Problem::<Complex<f64>>::new(
                &grid,
                ("hegvx", 1),
                *b"VAL",
                given.clone(),
                100,
                [Blocking::square(nb); 3],
            );
            assert_eq!(problem.solve(), 0);
            problem.assert_served(0..100, 100);
        }
    });
    outcome.finishes(6).says(2, "pzhegvx served");
}

#[test]
fn the_frank_matrix_of_order_1000_in_blocks_of_333_is_solved_on_1x3() {
    let outcome = preloaded(3, &[], || {
        let grid = Blacs::new(1, 3);
        let n = 1000;
        let frank = Dense::from_shape_fn((n, n), |(i, j)| ((n - i.max(j)) as f64).into());
        let mut problem = Problem::<f64>::new(&grid, ("heevd", 0), *b"VAU", frank, n, [Blocking::square(333); 3]);
        assert_eq!(problem.solve(), 0);

        let values = problem.values(n);
        let z = problem.matrices[2].values();
        let allowed = oracle::tolerance(n, f64::EPSILON);
        let exact =
            |i: usize| 0.25 / ((2 * (n - i) - 1) as f64 / (4 * n + 2) as f64 * std::f64::consts::PI).sin().powi(2);
        let column = |element: &dyn Fn(usize) -> Complex<f64>| Dense::from_shape_fn((n, 1), |(i, _)| element(i));
        let w = column(&|i| values[i].into());
        let x = column(&|i| oracle::noise(rank() as u64, i, 0));
        let zx = z.dot(&x);
        let largest = exact(n - 1);
        oracle::assert_near("eigenvalues", &w, &column(&|i| exact(i).into()), allowed * largest);
        oracle::assert_near("residual", &problem.standard.dot(&zx), &z.dot(&(w * &x)), allowed * largest);
        oracle::assert_near("orthogonality", &z.t().dot(&zx), &x, allowed);
    });
    outcome.finishes(3).says(1, "pdsyevd served n=1000 grid=1x3 nb=333");
}

#[test]
fn a_querys_answer_suffices_when_the_call_is_forwarded() {
    fn check<T: Scalar>(grid: &Blacs, driver: (&'static str, c_int), options: [u8; 3], given: Dense, nb: usize) {
        let n = given.nrows();
        let wanted = if driver.0 == "heev" || options[1] == b'A' { 0..n } else { n / 3..n / 2 + 1 };
        let mut problem = Problem::<T>::new(grid, driver, options, given.clone(), n, [Blocking::square(nb); 3]);
        // ScaLAPACK reads VL and VU for every RANGE, and reads the imaginary parts of A's diagonal.
        problem.interval = [0.0; 2];
        let [a, _] = pencil(driver.1, given, &problem.factor);
        problem.matrices[0] = Distributed::new(grid, Blocking::square(nb), &stored(&a, options[2]));
        problem.ask_for(wanted.clone());
        assert_eq!(problem.solve(), 0);
        // ScaLAPACK's own tests allow its solvers a factor of 20 or more.
        problem.assert_accurate(
            wanted.clone(),
            if options[0] == b'V' { wanted.len() } else { 0 },
            20.0 * epsilon::<T>(),
        );
    }
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let options = select([b"VAL", b"VAU", b"VIL", b"VIU", b"VVL", b"VVU", b"NAL", b"NIU", b"NVL"].to_vec());
        let sizes = [select(vec![5, 12, 23, 32]), select(vec![1, 3, 8, 16, 40])];
        let cases = (select(vec![1, 2, 4]), select(vec![1usize, 3]), select(DRIVERS[..4].to_vec()), options, sizes);
        for_cases(60, cases, |(p, precision, driver, &(mut options), [n, nb])| {
            // Without vectors, hegvx is never forwarded.
            options[0] = if driver.1 > 0 { b'V' } else { options[0] };
            let given = in_precision!(precision, hermitian_integers(1, n));
            in_precision!(precision, check(&Blacs::new(p, 4 / p), driver, options, given, nb));
        });
        // A cluster of 32 eigenvalues, for which ScaLAPACK's own query returns too little workspace.
        let v = integers::<f64>(3, (40, 8)) / 32.0;
        check::<Complex<f64>>(&Blacs::new(2, 2), DRIVERS[2], *b"VAL", Dense::eye(40) + v.dot(&v.t()), 4);
    });
    outcome.finishes(4).says(61, "forwarded: small").says(0, " grid=").says(0, "illegal");
}

#[test]
fn the_workspace_for_values_alone_is_served_for_an_interval_and_invalid_calls_get_scalapacks_info() {
    let outcome = preloaded(1, &[], || {
        let grid = Blacs::new(1, 1);
        let n = 20;
        let nb = 4;
        let mut problem =
            Problem::<f64>::new(&grid, DRIVERS[2], *b"VVL", hermitian_integers::<f64>(1, 20), 20, [ALIGNED; 3]);
        let least = [5 * n + (5 * n).max(nb * (n + 1)), 0, 6 * n];
        let info =
            |problem: &mut Problem<f64>, lengths| Workspace::with_lengths(lengths, |space| problem.call(space)).0;
        problem.interval = [1.0, 1.0];
        assert_eq!(info(&mut problem, least), -10);
        problem.ask_for(2..15);
        assert_eq!(
            [[least[0] - 1, 0, least[2]], [least[0], 0, least[2] - 1]].map(|short| info(&mut problem, short)),
            [-23, -25]
        );
        problem.n = -1;
        assert_eq!(info(&mut problem, least), -4);
        (problem.n, problem.counts) = (n, [[UNSET]; 2]);
        assert_eq!(info(&mut problem, least), 0);
        problem.assert_served(2..15, 13);
    });
    outcome.finishes(1).says(4, "pdsyevx forwarded: invalid").says(1, "pdsyevx served");
}

#[test]
fn a_single_precision_query_above_2_to_the_24_is_rounded_up() {
    fn answer<T: Scalar>(grid: &Blacs, driver: (&'static str, c_int), n: c_int) -> [c_int; 3] {
        let mut problem = Problem::<T>::new(grid, driver, *b"VAL", Dense::eye(4), 4, [ALIGNED; 3]);
        problem.n = n;
        for matrix in &mut problem.matrices {
            [2, 3, 8].into_iter().for_each(|entry| matrix.descriptor[entry] = n);
        }
        let (info, lengths) = Workspace::with_lengths([-1; 3], |space| problem.call(space));
        assert_eq!(info, 0);
        lengths
    }
    // Only a call that would be forwarded needs that much.
    let outcome = preloaded(1, &[("SLATE_SCALAPACK_MIN_SIZE", "10000")], || {
        let grid = Blacs::new(1, 1);
        for (driver, n) in [("heevd", 0), DRIVERS[1], DRIVERS[2], DRIVERS[3]]
            .into_iter()
            .flat_map(|driver| (9001..9009).map(move |n| (driver, n)))
        {
            let real = [answer::<f32>, answer::<f64>].map(|answer| answer(&grid, driver, n)[0]);
            let complex = [answer::<Complex<f32>>, answer::<Complex<f64>>].map(|answer| answer(&grid, driver, n)[1]);
            for [single, double] in [real, complex] {
                assert!(double > n * n && (double..double + 64).contains(&single), "{driver:?}: {single} for {double}");
            }
        }
    });
    outcome.finishes(1).says(0, "forwarded");
}

fn reduce<T: Scalar>(grid: &Blacs, form: c_int, uplo: u8, n: usize, blockings: [Blocking; 2]) {
    let [l, _] = factored::<T>(n);
    let [whole, standard] = pencil(form, hermitian_integers::<T>(1, n), &l);
    for name in ["hegst", "hengst"] {
        let mut a = Distributed::<T>::new(grid, blockings[0], &stored(&whole, uplo));
        let mut b = Distributed::new(grid, blockings[1], &stored_factor(&l, uplo));
        let mut scale = [narrow::<T::Real>(NAN)];
        let mut call = |workspace: Option<&mut Workspace<T>>| {
            let mut call = Call::of::<T>(name);
            call.values([form]).values([uplo]).sizes([n]).matrices([&mut a, &mut b]).array(&mut scale);
            if let Some(workspace) = workspace {
                call.workspace(workspace, [false; 2]);
            }
            call.info()
        };
        let info = if name == "hegst" { call(None) } else { Workspace::as_queried(|space| call(Some(space))) };
        assert_eq!((info, scale[0].into()), (0, 1.0));
        a.assert_holds(name, &stored(&standard, uplo), allowed::<T>(&standard));
        b.assert_holds("B", &stored_factor(&l, uplo), 0.0);
    }
}

#[test]
fn any_form_descriptors_offsets_and_letters_are_reduced() {
    let outcome = preloaded(6, &[], || {
        let cases = (select(vec![1, 2, 3, 6]), 0..4usize, 1..4, letters("LU"), 0..45usize, [blockings(), blockings()]);
        for_cases(24, cases, |(p, precision, form, uplo, n, blockings)| {
            in_precision!(precision, reduce(&Blacs::new(p, 6 / p), form, uplo, n, blockings));
        });
    });
    outcome.finishes(6).says(48, "gst served n=").says(0, "forwarded");
}

#[test]
fn a_forwarded_reduction_has_the_workspace_that_its_query_asked_for() {
    let outcome = preloaded(4, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        for (p, form, uplo, nb) in [(2, 1, b'L', 4), (1, 1, b'L', 16), (4, 1, b'L', 3), (2, 3, b'U', 30)] {
            reduce::<Complex<f64>>(&Blacs::new(p, 4 / p), form, uplo, 25, [Blocking::square(nb); 2]);
        }
    });
    outcome.finishes(4).says(8, "gst forwarded: small").says(0, " grid=");
}
