//! Tests of the level 3 PBLAS other than gemm. Products of small integers must be exact.

use proptest::sample::select;
use slate::{Complex, Scalar};
use slate_testkit::for_cases;
use slate_testkit::oracle::Dense;

use crate::client::*;
use crate::preloaded;

#[derive(Clone, Copy, Debug)]
struct Case {
    /// SIDE, UPLO, TRANS and DIAG.
    options: [u8; 4],
    sizes: [usize; 2],
    /// Alpha and beta.
    factors: [Complex<f64>; 2],
    blockings: [Blocking; 3],
}

impl Case {
    fn is_left(self) -> bool {
        is(self.options[0], b'L')
    }

    /// Returns `a b` if SIDE is 'L', and `b a` otherwise.
    fn product(self, a: &Dense, b: &Dense) -> Dense {
        if self.is_left() { a.dot(b) } else { b.dot(a) }
    }

    fn order(self) -> usize {
        self.sizes[usize::from(!self.is_left())]
    }

    fn factors<T: Scalar>(self) -> [Complex<f64>; 2] {
        self.factors.map(|x| if T::IS_COMPLEX { x } else { x.re.into() })
    }

    /// Distributes the operands. An operand whose scalar factor is zero is filled with NaN, since it must not be read.
    fn distribute<T: Scalar, const N: usize>(
        self,
        grid: &Blacs,
        operands: [(&Dense, Complex<f64>); N],
    ) -> [Distributed<T>; N] {
        std::array::from_fn(|i| {
            let (values, factor) = operands[i];
            Distributed::new(grid, self.blockings[i], &values.mapv(|x| if factor == Complex::ZERO { NAN } else { x }))
        })
    }
}

fn mirrored_product<T: Scalar>(grid: &Blacs, case: Case, name: &str) {
    let Case { options: [side, uplo, ..], sizes: [m, n], .. } = case;
    let [alpha, beta] = case.factors::<T>();
    let half = integers::<T>(1, (case.order(), case.order()));
    let [b, c] = [2, 3].map(|seed| integers::<T>(seed, (m, n)));
    let a = &half + op(&half, if name == "hemm" { b'C' } else { b'T' });
    let given = if name == "hemm" { stored_hermitian(&a, uplo) } else { stored(&a, uplo) };
    let [mut da, mut db, mut dc] = case.distribute::<T, 3>(grid, [(&given, alpha), (&b, alpha), (&c, beta)]);
    let mut call = Call::of::<T>(name);
    call.values([side, uplo]).sizes([m, n]).values([narrow::<T>(alpha)]).matrices([&mut da, &mut db]);
    call.values([narrow::<T>(beta)]).matrices([&mut dc]).result::<()>();
    dc.assert_holds(name, &(case.product(&a, &b) * alpha + c * beta), 0.0);
}

fn update<T: Scalar>(grid: &Blacs, case: Case, name: &str) {
    let Case { options: [_, uplo, trans, _], sizes: [n, k], .. } = case;
    let [alpha, beta] = case.factors::<T>();
    let is_hermitian = name.starts_with("he");
    let has_b = name.ends_with("2k");
    let mirror = if is_hermitian { b'C' } else { b'T' };
    let trans = if T::IS_COMPLEX && !is(trans, b'N') { mirror } else { trans };
    let real_if = |is_real: bool, x: Complex<f64>| if is_real { x.re.into() } else { x };
    let alpha = real_if(name == "herk", alpha);
    let beta = real_if(is_hermitian, beta);

    let [a, b] = [1, 2].map(|seed| integers::<T>(seed, (n, k)));
    let c = integers::<T>(3, (n, n));
    let given = if is_hermitian { stored_hermitian(&c, uplo) } else { stored(&c, uplo) };
    let [mut da, mut db, mut dc] =
        case.distribute::<T, 3>(grid, [(&op(&a, trans), alpha), (&op(&b, trans), alpha), (&given, beta)]);
    // A complex number starts with its real part, so it serves for a real factor too.
    let mut call = Call::of::<T>(name);
    call.values([uplo, trans]).sizes([n, k]).values([narrow::<T>(alpha)]).matrices([&mut da]);
    call.matrices(has_b.then_some(&mut db)).values([narrow::<T>(beta)]).matrices([&mut dc]).result::<()>();

    let term = a.dot(&op(if has_b { &b } else { &a }, mirror)) * alpha;
    let sum = if has_b { op(&term, mirror) + term } else { term } + c * beta;
    let is_idle = beta == Complex::ONE && (alpha == Complex::ZERO || k == 0);
    dc.assert_holds(name, &if is_idle { given } else { triangle(&sum, uplo, |x| real_if(is_hermitian, x), NAN) }, 0.0);
}

fn triangular_product<T: Scalar>(grid: &Blacs, case: Case, name: &str) {
    let Case { options: [_, uplo, trans, diag], sizes: [m, n], .. } = case;
    let [alpha, _] = case.factors::<T>();
    let turn = Complex::new(1.0, if T::IS_COMPLEX { 0.5 } else { 0.0 });
    let [a, given] = triangular(&(dominant::<T>(case.order()) * turn), uplo, diag);
    let x = integers::<T>(2, (m, n));
    let product = case.product(&op(&a, trans), &x);
    let (b, expected) = if name == "trmm" { (x, product * alpha) } else { (product, x * alpha) };
    let [mut da, mut db] = case.distribute::<T, 2>(grid, [(&given, alpha), (&b, alpha)]);
    let mut call = Call::of::<T>(name);
    call.values(case.options).sizes([m, n]).values([narrow::<T>(alpha)]).matrices([&mut da, &mut db]).result::<()>();
    db.assert_holds(name, &expected, if name == "trmm" { 0.0 } else { allowed::<T>(&expected) });
}

fn all<T: Scalar>(grid: &Blacs, case: Case) {
    ["symm", "hemm"].iter().for_each(|name| mirrored_product::<T>(grid, case, name));
    ["syrk", "herk", "syr2k", "her2k"].iter().for_each(|name| update::<T>(grid, case, name));
    ["trmm", "trsm"].iter().for_each(|name| triangular_product::<T>(grid, case, name));
}

#[test]
fn any_descriptors_offsets_letters_and_factors_are_served() {
    let outcome = preloaded(6, &[], || {
        let size = || select(vec![0, 1, 2, 7, 12, 19, 26, 41]);
        let factor =
            || select([(2.0, -1.0), (-1.0, 3.0), (1.0, 0.0), (0.0, 0.0)].map(|(re, im)| Complex::new(re, im)).to_vec());
        let options = ["LR", "LU", "NTC", "NU"].map(letters);
        let cases = (
            select(vec![1, 2, 3, 6]),
            0..4usize,
            options,
            [size(), size()],
            [factor(), factor()],
            [(); 3].map(|()| blockings()),
        );
        for_cases(60, cases, |(p, precision, options, sizes, factors, blockings)| {
            in_precision!(precision, all(&Blacs::new(p, 6 / p), Case { options, sizes, factors, blockings }));
        });
    });
    outcome.finishes(6).says(8 * 60, " grid=").says(0, "forwarded");
}

#[test]
fn forwarded_calls_get_all_their_arguments() {
    let outcome = preloaded(2, &[("SLATE_SCALAPACK_MIN_SIZE", "1000")], || {
        let factors = [Complex::new(2.0, -1.0); 2];
        all::<Complex<f32>>(
            &Blacs::new(1, 2),
            Case { options: *b"RUCU", sizes: [9, 14], factors, blockings: [ALIGNED; 3] },
        );
    });
    outcome.finishes(2).says(8, "forwarded: small").says(0, " grid=");
}
