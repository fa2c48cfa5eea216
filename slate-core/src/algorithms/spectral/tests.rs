use proptest::prelude::*;
use slate_testkit::oracle::{self, Dense, adjoint, assert_near, one_norm};
use slate_testkit::{for_cases, on_ranks};

use super::*;
use crate::algorithms::{Side, geqrf, ungqr};
use crate::layout::Uplo;
use crate::scalar::epsilon;
use crate::testing::*;

fn random<T: Scalar>(seed: u64, shape: (usize, usize)) -> Dense {
    Dense::from_shape_fn(shape, |(i, j)| oracle::noise(seed, i, j)).mapv(|x| widen(T::from_parts(x.re, x.im)))
}

fn unwritten<T: Scalar>(ctx: &Context, placement: Placement, shape: (usize, usize)) -> Framed<T> {
    Framed::new(ctx.grid(), placement, &Dense::from_elem(shape, NAN))
}

/// Runs `$check` on random setups, shapes and placements.
macro_rules! on_cases {
    ($check:ident) => {
        on_ranks(RANKS, || {
            let cases = (setups(), (0..30usize, 0..30usize), any::<bool>(), [(); 3].map(|()| placements()));
            for_cases(6, cases, |(setup, shape, choice, placements)| {
                in_precision!(setup, $check(&setup.context(), shape, choice, placements))
            });
        })
    };
}

#[test]
fn a_polynomial_of_a_matrix_is_that_of_its_products() {
    fn check<T: Scalar>(ctx: &Context, (n, _): (usize, usize), is_complex: bool, [for_a, for_f, _]: [Placement; 3]) {
        let half = random::<T>(1, (n, n));
        let whole = &half + &adjoint(&half);
        let weight = T::from_parts(1.0, f64::from(is_complex));
        let mut f = unwritten::<T>(ctx, for_f, (n, n));
        let mut a = Framed::<T>::new(ctx.grid(), for_a, &whole);
        // The function is zero for the negative eigenvalues, and its mirror image adds the rest of the square.
        let square = |sign: f64| move |x: T::Real| weight * T::from_parts((sign * x.into()).max(0.0).powi(2), 0.0);
        funmh(ctx, a.view().hermitian(Uplo::Upper), square(1.0), f.view()).unwrap();
        let positive = f.values(ctx);
        let mut a = Framed::<T>::new(ctx.grid(), for_a, &whole);
        funmh(ctx, a.view().hermitian(Uplo::Lower), square(-1.0), f.view()).unwrap();
        let allowed = 4.0 * oracle::tolerance(n, epsilon::<T>()) * one_norm(&whole).powi(2);
        assert_near("A²", &(&positive + &f.values(ctx)), &(whole.dot(&whole) * widen(weight)), allowed);
        assert!(is_complex || positive == adjoint(&positive));
    }
    on_cases!(check);
}

#[test]
fn the_polar_factors_of_a_singular_matrix_multiply_back_to_it() {
    fn check<T: Scalar>(ctx: &Context, (m, n): (usize, usize), is_left: bool, [for_a, for_p, _]: [Placement; 3]) {
        let mut whole = random::<T>(2, (m, n));
        whole.indexed_iter_mut().filter(|((_, j), _)| j % 7 == 3).for_each(|(_, x)| *x = 0.0.into());
        let (side, order) = if is_left { (Side::Left, m) } else { (Side::Right, n) };
        let mut a = Framed::<T>::new(ctx.grid(), for_a, &whole);
        let mut p = unwritten::<T>(ctx, for_p, (order, order));
        polar(ctx, side, a.view(), Some(p.view())).unwrap();
        let [u, p] = [a.values(ctx), p.values(ctx)];
        let allowed = 4.0 * oracle::tolerance(m.max(n), epsilon::<T>());
        let size = one_norm(&whole).max(one_norm(&adjoint(&whole)));
        assert_near("the product", &if is_left { p.dot(&u) } else { u.dot(&p) }, &whole, allowed * size);
        let gram = if m >= n { adjoint(&u).dot(&u) } else { u.dot(&adjoint(&u)) };
        assert_near("the Gram matrix", &gram, &Dense::eye(m.min(n)), allowed);
        assert!(p == adjoint(&p) && p.diag().iter().all(|x| x.re >= 0.0));
    }
    on_cases!(check);
}

#[test]
fn the_explicit_q_is_orthonormal_and_triangularizes_a() {
    fn check<T: Scalar>(ctx: &Context, (m, n): (usize, usize), is_full: bool, [for_a, for_q, _]: [Placement; 3]) {
        let whole = random::<T>(3, (m, n));
        let cols = if is_full { m } else { m.min(n) };
        let mut a = Framed::<T>::new(ctx.grid(), for_a, &whole);
        let mut q = unwritten::<T>(ctx, for_q, (m, cols));
        let taus = geqrf(ctx, a.view()).unwrap();
        ungqr(ctx, a.view().view(), &taus, q.view()).unwrap();
        let [factors, q] = [a.values(ctx), q.values(ctx)];
        let r = Dense::from_shape_fn((cols, n), |(i, j)| factors[(i, j)] * f64::from(i <= j));
        let allowed = 2.0 * oracle::tolerance(m.max(n), epsilon::<T>());
        assert_near("Q R", &q.dot(&r), &whole, allowed * one_norm(&whole));
        assert_near("Qᴴ Q", &adjoint(&q).dot(&q), &Dense::eye(cols), allowed);
    }
    on_cases!(check);
}

#[test]
fn a_dependent_basis_has_the_eigenpairs_of_the_space_that_it_spans() {
    fn check<T: Scalar>(ctx: &Context, (rank, extra): (usize, usize), is_part: bool, placements: [Placement; 3]) {
        // The space has an orthonormal basis in which A is diag(1, 2, ...). The other functions are combinations of it.
        let n = rank + extra;
        let mixed = random::<T>(4, (rank, n)) / (n as f64 + 1.0).sqrt();
        let basis =
            Dense::from_shape_fn((rank, n), |(i, j)| if j < rank { f64::from(i == j).into() } else { mixed[(i, j)] });
        let levels = Dense::from_shape_fn((rank, rank), |(i, j)| (f64::from(i == j) * (i + 1) as f64).into());
        let [h, s] = [adjoint(&basis).dot(&levels).dot(&basis), adjoint(&basis).dot(&basis)];
        let [mut a, mut b] = [(0, &h), (1, &s)].map(|(k, x)| Framed::<T>::new(ctx.grid(), placements[k], x));
        let mut z = Framed::<T>::new(ctx.grid(), placements[2], &Dense::zeros((n, n)));
        let first = if is_part { n / 3 } else { 0 };
        let (a, b) = (a.view(), b.view().hermitian(Uplo::Upper));
        let values = hegv_with_cutoff(ctx, a.view().hermitian(Uplo::Lower), b, 1e-3, first..n, Some(z.view())).unwrap();

        let count = rank.saturating_sub(first);
        let allowed = 4.0 * oracle::tolerance(n, epsilon::<T>());
        assert_eq!(values.len(), count);
        assert!(values.iter().zip(first + 1..).all(|(&x, k)| (x.into() - k as f64).abs() <= allowed * n as f64));
        let z = z.values(ctx);
        let diagonal = |of: &dyn Fn(usize) -> f64| {
            Dense::from_shape_fn((n, n), |(i, j)| if i == j && i < count { of(i) } else { 0.0 }.into())
        };
        assert_near("Zᴴ B Z", &adjoint(&z).dot(&s).dot(&z), &diagonal(&|_| 1.0), allowed);
        assert_near("Zᴴ A Z", &adjoint(&z).dot(&h).dot(&z), &diagonal(&|i| (first + i + 1) as f64), allowed * n as f64);
    }
    on_cases!(check);
}
