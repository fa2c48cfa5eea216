//! Tests the routines on triangular and Hermitian matrices, and partial spectra, through transposed and conjugated
//! views.

use proptest::prelude::*;
use slate::ndarray::s;
use slate::*;
use slate_core::scalar::epsilon;
use slate_testkit::oracle::{self, Dense, adjoint};
use slate_testkit::standin::{library, machine};
use slate_testkit::{for_cases, launch_self};

use crate::{Counts, dense, integer, setups};

pub const NAN: Complex<f64> = Complex::new(f64::NAN, f64::NAN);

/// An operand's block size, and whether its view transposes and conjugates.
type Placement = (usize, [bool; 2]);

/// A distributed operand. Its view skips the first row and column, and may be transposed or conjugated.
pub struct Placed<T: Scalar>(Matrix<'static, T>, Placement);

impl<T: Scalar> Placed<T> {
    pub fn view(&mut self) -> ViewMut<'_, T> {
        let Self(matrix, (_, [transposed, conjugated])) = self;
        let view = matrix.view_mut().slice(1.., 1..).unwrap();
        let view = if *transposed { view.transpose() } else { view };
        if *conjugated { view.adjoint().transpose() } else { view }
    }
}

/// One generated test case: a context, two problem sizes, the stored triangle and the operands' placements.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub ctx: &'a Context,
    pub sizes: [usize; 2],
    uplo: Uplo,
    placements: [Placement; 3],
}

impl Case<'_> {
    /// Distributes the operands, each with its own placement.
    pub fn place<T: Scalar, const N: usize>(self, operands: [&Dense; N]) -> [Placed<T>; N] {
        std::array::from_fn(|index| {
            let values = operands[index];
            let placement @ (nb, [transposed, _]) = self.placements[index];
            let (rows, cols) = if transposed { values.t().dim() } else { values.dim() };
            let matrix = Matrix::zeros(self.ctx.grid(), Layout::new(rows + 1, cols + 1).blocks(nb, nb)).unwrap();
            let mut placed = Placed(matrix, placement);
            placed.view().fill_with(|i, j| T::from_parts(values[(i, j)].re, values[(i, j)].im));
            placed
        })
    }

    /// Returns the stored triangle of `a`, with the other triangle set to `rest`.
    fn half(self, a: &Dense, rest: Complex<f64>) -> Dense {
        Dense::from_shape_fn(
            a.dim(),
            |(i, j)| if i == j || (i > j) == (self.uplo == Uplo::Lower) { a[(i, j)] } else { rest },
        )
    }

    /// Returns a well-conditioned lower triangular L whose products are exact in any precision, and the Hermitian
    /// matrix whose lower triangle is L.
    pub fn factor<T: Scalar>(self) -> [Dense; 2] {
        let n = self.sizes[0];
        let small = integers::<T>([self.sizes[0]; 2]) / 64.0;
        let whole = oracle::hermitian(n, |i, j| if i == j { [1.5, 2.0][i % 2].into() } else { small[(i, j)] });
        [Case { uplo: Uplo::Lower, ..self }.half(&whole, Complex::ZERO), whole]
    }

    /// Asserts that `found` equals `expected` to within rounding, and has NaN exactly where `expected` does.
    #[track_caller]
    pub fn assert_values<T: Scalar>(self, what: &str, found: &mut Placed<T>, expected: &Dense) {
        let largest = expected.iter().fold(0.0, |most, x| x.norm().max(most));
        let [found, expected] = [&dense(self.ctx, found.view().view()), expected]
            .map(|a| a.mapv(|x| if x.is_nan() { 1e100.into() } else { x }));
        oracle::assert_near(what, &found, &expected, oracle::tolerance(self.sizes[0], epsilon::<T>()) * largest);
    }
}

pub fn integers<T: Scalar>([rows, cols]: [usize; 2]) -> Dense {
    Dense::from_shape_fn((rows, cols), |(i, j)| {
        Complex::new(integer::<T>(i, j).parts().0, integer::<T>(i, j).parts().1)
    })
}

fn level3<T: Scalar>(case @ Case { ctx, sizes, uplo, .. }: Case<'_>) {
    let [_, whole] = case.factor::<T>();
    let x = integers::<T>(sizes);
    let two = T::from_parts(2.0, 0.0);
    let stored = case.half(&whole, NAN);
    let t = case.half(&whole, Complex::ZERO);
    let y = whole.dot(&x);
    let [mut a, mut b, mut c] = case.place::<T, 3>([&stored, &x, &x]);
    hemm(ctx, Side::Left, two, a.view().view().hermitian(uplo), b.view().view(), -T::one(), c.view()).unwrap();
    case.assert_values("hemm", &mut c, &(&y * 2.0 - &x));
    symm(
        ctx,
        Side::Right,
        two,
        a.view().view().symmetric(uplo),
        b.view().view().transpose(),
        T::zero(),
        c.view().transpose(),
    )
    .unwrap();
    case.assert_values("symm", &mut c, &((&t + &t.t() - Dense::from_diag(&t.diag())).dot(&x) * 2.0));

    trmm(ctx, Side::Left, two, a.view().view().triangular(uplo, Diag::NonUnit), b.view()).unwrap();
    case.assert_values("trmm", &mut b, &(t.dot(&x) * 2.0));
    let unit = &t - Dense::from_diag(&t.diag()) + Dense::eye(sizes[0]);
    let [mut a, mut b] = case.place::<T, 2>([&stored, &adjoint(&x).dot(&unit)]);
    trsm(ctx, Side::Right, two, a.view().view().triangular(uplo, Diag::Unit), b.view()).unwrap();
    case.assert_values("trsm", &mut b, &(adjoint(&x) * 2.0));

    let [mut a, mut b, mut c] = case.place::<T, 3>([&x, &y, &stored]);
    let term = x.dot(&adjoint(&y));
    her2k(ctx, two, a.view().view(), b.view().view(), Scalar::from_parts(-1.0, 0.0), c.view().hermitian(uplo)).unwrap();
    case.assert_values("her2k", &mut c, &case.half(&((adjoint(&term) + term) * 2.0 - whole), NAN));
    syrk(ctx, two, a.view().view(), T::zero(), c.view().symmetric(uplo)).unwrap();
    case.assert_values("syrk", &mut c, &case.half(&(x.dot(&x.t()) * 2.0), NAN));
}

fn cholesky<T: Scalar>(case @ Case { ctx, sizes: [n, nrhs], uplo, .. }: Case<'_>) {
    let [l, both] = case.factor::<T>();
    let x = integers::<T>([n, nrhs]);
    let mut whole = l.dot(&adjoint(&l));
    let [mut a, mut b] = case.place::<T, 2>([&case.half(&whole, NAN), &whole.dot(&x)]);
    posv(ctx, a.view().hermitian(uplo), b.view()).unwrap();
    case.assert_values("the factor", &mut a, &case.half(&both, NAN));
    case.assert_values("posv", &mut b, &x);

    potri(ctx, a.view().triangular(uplo, Diag::NonUnit)).unwrap();
    let half = dense(ctx, a.view().view());
    let half = if uplo == Uplo::Lower { half } else { adjoint(&half) };
    let product = oracle::hermitian(n, |i, j| half[(i, j)]).dot(&whole);
    oracle::assert_near("potri", &product, &Dense::eye(n), oracle::tolerance(n, epsilon::<T>()));

    [nrhs % n, n - 1].into_iter().for_each(|i| whole[(i, i)] = Complex::from(-1.0));
    let [mut a] = case.place::<T, 1>([&case.half(&whole, NAN)]);
    assert_eq!(potrf(ctx, a.view().hermitian(uplo)).unwrap_err().index(), Some(nrhs % n));
}

/// Checks the standard eigenproblem or one of the three generalized ones, for an interval of eigenvalues. Z may have
/// fewer columns than the interval has eigenvalues.
fn interval<T: Scalar>(case @ Case { ctx, sizes: [n, columns], uplo, .. }: Case<'_>) {
    let [l, _] = case.factor::<T>();
    let values = integers::<T>([n; 2]);
    let given = oracle::hermitian(n, |i, j| values[(i, j)]);
    let lh = adjoint(&l);
    let pencil = [None, Some(Pencil::AxLambdaBx), Some(Pencil::ABxLambdaX), Some(Pencil::BAxLambdaX)][columns % 4];
    let [whole, standard] = match pencil {
        None => [given.clone(), given],
        Some(Pencil::AxLambdaBx) => [l.dot(&given).dot(&lh), given],
        _ => [given.clone(), lh.dot(&given).dot(&l)],
    };
    let ends = [&[-1e4][..], &oracle::eigenvalues(&standard), &[1e4]].concat();
    let wanted = n / 4..n - n / 5;
    let [above, up_to] = [wanted.start, wanted.end].map(|i| ends[i].midpoint(ends[i + 1]));

    let operands = [&case.half(&whole, NAN), &case.half(&l.dot(&lh), NAN), &Dense::from_elem((n, columns), NAN)];
    let [mut a, mut b, mut z] = case.place::<T, 3>(operands);
    let which = Spectrum::Values { above, up_to };
    let values = match pencil {
        None => heev(ctx, a.view().hermitian(uplo), which, Some(z.view())),
        Some(pencil) => hegv(ctx, pencil, a.view().hermitian(uplo), b.view().hermitian(uplo), which, Some(z.view())),
    };
    let (values, z): (Vec<f64>, _) =
        (values.unwrap().into_iter().map(Into::into).collect(), dense(ctx, z.view().view()));
    let filled = wanted.len().min(columns);
    assert!(values.len() == wanted.len() && z.slice(s![.., filled..]).iter().all(|x| x.is_nan()));
    oracle::assert_eigenvalues(&standard, wanted.start, &values, epsilon::<T>());

    let mut z = z.slice(s![.., ..filled]).to_owned();
    match pencil {
        None => {}
        Some(Pencil::BAxLambdaX) => (0..n).for_each(|i| {
            let row = (&z.row(i) - l.slice(s![i, ..i]).dot(&z.slice(s![..i, ..]))) / l[(i, i)];
            z.row_mut(i).assign(&row);
        }),
        _ => z = lh.dot(&z),
    }
    oracle::assert_eigenpairs(&standard, &values[..filled], &z, epsilon::<T>());
}

/// Runs the `checks` in turn on generated cases. The runs cover both vendors, and both staged and direct messages.
pub fn on_machines<const N: usize>(checks: [fn(Case<'_>); N]) {
    let direct = [("LD_PRELOAD", &*library()), ("SLATE_GPU_AWARE_MPI", "1")];
    let staged = [("SLATE_GPU_AWARE_MPI", "0")];
    for (vendor, ranks, variables) in [("hip", 1, &staged[..]), ("cuda", 4, &direct), ("hip", 6, &staged)] {
        let outcome = launch_self(ranks, &machine(vendor, variables), || {
            let mut checks = checks.iter().cycle();
            let placements = [(); 3].map(|()| (1..9usize, any::<[bool; 2]>()));
            for_cases(
                5 * N,
                (setups(), [1..45usize, 1..25], any::<bool>(), placements),
                |(setup, sizes, upper, placements)| {
                    let ctx = &setup.context();
                    let uplo = if upper { Uplo::Upper } else { Uplo::Lower };
                    let counts = Counts::during(|| checks.next().unwrap()(Case { ctx, sizes, uplo, placements }));
                    assert!(counts.launches > 0 || ctx.grid().rank() > 0);
                },
            );
        });
        outcome.finishes(ranks).says(0, "stand-in:").says(0, "runs on the host");
    }
}

#[test]
fn products_and_solves_with_triangles_are_right() {
    on_machines([level3::<f32>, level3::<f64>, level3::<Complex<f32>>, level3::<Complex<f64>>]);
}

#[test]
fn cholesky_solves_inverts_and_finds_the_first_bad_pivot() {
    on_machines([cholesky::<f32>, cholesky::<f64>, cholesky::<Complex<f32>>, cholesky::<Complex<f64>>]);
}

#[test]
fn an_interval_of_any_pencil_fills_as_many_columns_as_z_has() {
    on_machines([interval::<f32>, interval::<f64>, interval::<Complex<f32>>, interval::<Complex<f64>>]);
}
