use num_complex::Complex64;
use proptest::prelude::*;
use slate_testkit::oracle::{Dense, adjoint, assert_near};
use slate_testkit::{for_cases, on_ranks};

use super::super::tests::{factors, poisoned_unless_read, triangle, uplos};
use super::*;
use crate::matrix::{Diag, Uplo};
use crate::scalar::epsilon;
use crate::testing::*;

#[derive(Clone, Copy, Debug)]
struct Case {
    setup: Setup,
    /// The order of the square operand, and the remaining dimension.
    sizes: [usize; 2],
    placements: [Placement; 3],
    factors: [Complex64; 2],
    uplo: Uplo,
    flags: [bool; 3],
}

/// Runs `check` on random cases. Either dimension may be far smaller than the other, so that each operand is stationary
/// in some cases.
fn for_each_case(check: impl Fn(Case)) {
    on_ranks(RANKS, || {
        let size = || prop_oneof![2 => 0..5usize, 3 => 5..40usize, 1 => 60..120usize];
        let cases = (
            setups(),
            [size(), size()],
            [(); 3].map(|()| placements()),
            [factors(), factors()],
            uplos(),
            any::<[bool; 3]>(),
        );
        for_cases(50, cases, |(setup, sizes, placements, factors, uplo, flags)| {
            check(Case { setup, sizes, placements, factors, uplo, flags })
        });
    });
}

/// Returns a Hermitian or symmetric matrix, and its stored form, which has NaN wherever a routine must not read.
fn mirrored<T: Scalar>(n: usize, uplo: Uplo, hermitian: bool) -> (Dense, Dense) {
    let half = random::<T>(7, (n, n));
    let whole = (&half + &if hermitian { adjoint(&half) } else { half.t().to_owned() }).mapv(|x| widen(narrow::<T>(x)));
    let stored = triangle(&whole, uplo, |x| if hermitian { Complex64::new(x.re, f64::NAN) } else { x }, NAN);
    (whole, stored)
}

fn on(side: Side, square: &Dense, other: &Dense) -> Dense {
    if side == Side::Left { square.dot(other) } else { other.dot(square) }
}

fn side_and_shape(is_left: bool, [n, k]: [usize; 2]) -> (Side, (usize, usize)) {
    if is_left { (Side::Left, (n, k)) } else { (Side::Right, (k, n)) }
}

#[test]
fn hemm_and_symm_read_one_triangle_on_either_side() {
    fn check<T: Scalar>(Case { setup, sizes, placements, factors, uplo, flags: [is_left, hermitian, _] }: Case) {
        let ctx = &setup.context();
        let [alpha, beta] = factors.map(narrow::<T>);
        let (side, shape) = side_and_shape(is_left, sizes);
        let (whole, stored) = mirrored::<T>(sizes[0], uplo, hermitian);
        let b = random::<T>(2, shape);
        let c = random::<T>(3, shape);
        let operands = [stored, b.clone(), poisoned_unless_read(&c, widen(beta))];
        let [mut x, mut y, mut z] = [0, 1, 2].map(|i| Framed::<T>::new(ctx.grid(), placements[i], &operands[i]));
        match hermitian {
            true => hemm(ctx, side, alpha, x.view().hermitian(uplo).view(), y.view().view(), beta, z.view()).unwrap(),
            false => symm(ctx, side, alpha, x.view().symmetric(uplo).view(), y.view().view(), beta, z.view()).unwrap(),
        }
        let expected = on(side, &whole, &b) * widen(alpha) + c * widen(beta);
        assert_near("C", &z.values(ctx), &expected, 16.0 * (sizes[0] + 2) as f64 * epsilon::<T>());
    }
    for_each_case(|case| in_precision!(case.setup, check(case)));
}

#[test]
fn updates_of_rank_k_and_2k_write_one_triangle() {
    fn check<T: Scalar>(Case { setup, sizes: [n, k], placements, factors, uplo, flags: [twice, hermitian, _] }: Case) {
        let ctx = &setup.context();
        let seven = Complex64::from(7.0);
        let mut factors = factors;
        (factors[0].im, factors[1].im) =
            (if hermitian && !twice { 0.0 } else { factors[0].im }, if hermitian { 0.0 } else { factors[1].im });
        let [alpha, beta] = factors.map(narrow::<T>);
        let (c, _) = mirrored::<T>(n, uplo, hermitian);
        let a = random::<T>(1, (n, k));
        let b = random::<T>(1 + u64::from(twice), (n, k));
        let spoils_diagonal = hermitian && !(beta.is_one() && (alpha.is_zero() || k == 0));
        let diagonal = |x: Complex64| if spoils_diagonal { Complex64::new(x.re, f64::NAN) } else { x };
        let operands = [a.clone(), b.clone(), triangle(&poisoned_unless_read(&c, widen(beta)), uplo, diagonal, seven)];
        let [mut x, mut y, mut z] = [0, 1, 2].map(|i| Framed::<T>::new(ctx.grid(), placements[i], &operands[i]));
        let x = x.view();
        let y = y.view();
        let result = z.view();
        match (hermitian, twice) {
            (true, false) => herk(ctx, alpha.reals().0, x.view(), beta.reals().0, result.hermitian(uplo)).unwrap(),
            (true, true) => her2k(ctx, alpha, x.view(), y.view(), beta.reals().0, result.hermitian(uplo)).unwrap(),
            (false, false) => syrk(ctx, alpha, x.view(), beta, result.symmetric(uplo)).unwrap(),
            (false, true) => syr2k(ctx, alpha, x.view(), y.view(), beta, result.symmetric(uplo)).unwrap(),
        }
        let image = |x: &Dense| if hermitian { adjoint(x) } else { x.t().to_owned() };
        let term = a.dot(&image(&b)) * widen(alpha);
        let expected = if twice { image(&term) + term } else { term } + c * widen(beta);
        let found = z.values(ctx);
        assert_near("C", &found, &triangle(&expected, uplo, |x| x, seven), 16.0 * (k + 2) as f64 * epsilon::<T>());
        assert!(!hermitian || found.diag().iter().all(|x| x.im == 0.0));
    }
    for_each_case(|case| in_precision!(case.setup, check(case)));
}

#[test]
fn trmm_and_trsm_read_one_triangle_on_either_side() {
    fn check<T: Scalar>(Case { setup, sizes, placements, factors, uplo, flags: [is_left, unit, solves] }: Case) {
        let ctx = &setup.context();
        let alpha = narrow::<T>(factors[0]);
        let (side, shape) = side_and_shape(is_left, sizes);
        let n = sizes[0];
        let values = random::<T>(1, (n, n)).mapv(|x| x / n.next_power_of_two() as f64);
        let whole =
            triangle(&values, uplo, |x| if unit { 1.0.into() } else { widen(narrow::<T>(x + 1.5)) }, 0.0.into());
        let stored = triangle(&whole, uplo, |x| if unit { NAN } else { x }, NAN);
        let b = random::<T>(2, shape);
        let mut x = Framed::<T>::new(ctx.grid(), placements[0], &poisoned_unless_read(&stored, widen(alpha)));
        let mut y = Framed::<T>::new(ctx.grid(), placements[1], &poisoned_unless_read(&b, widen(alpha)));
        let routine = if solves { trsm } else { trmm };
        routine(
            ctx,
            side,
            alpha,
            x.view().triangular(uplo, if unit { Diag::Unit } else { Diag::NonUnit }).view(),
            y.view(),
        )
        .unwrap();
        let found = y.values(ctx);
        let scaled = b * widen(alpha);
        let (found, expected) =
            if solves { (on(side, &whole, &found), scaled) } else { (found, on(side, &whole, &scaled)) };
        assert_near("B", &found, &expected, 8.0 * (n + 4) as f64 * epsilon::<T>());
    }
    for_each_case(|case| in_precision!(case.setup, check(case)));
}
