//! Runs each routine on a family's matrices, and defines its error measures. Each error is scaled so that a backward
//! stable method gives a small multiple of ε.

use std::cell::LazyCell;

use ndarray::s;
use slate_testkit::oracle::{self, Dense, adjoint, greatest, one_norm};

use super::families::Family;
use super::libraries::{Eigenpairs, Level3, Library, LinearSolver, Lu, Reference, Svd, lower, upper};
use crate::algorithms::Pencil;
use crate::context::Stages;
use crate::scalar::Scalar;
use crate::testing::random;

#[derive(Clone, Copy, Debug)]
pub enum Routine {
    Level3(Level3),
    Solver(LinearSolver),
    Potrf,
    Potri,
    Trtri,
    Pocon,
    Getrf,
    Getri,
    Geqrf,
    Gesvd,
    SingularValues,
    Hegst(Pencil),
    /// With `None`, the cost model chooses the number of stages.
    Heev(Option<Stages>),
    Eigenvalues,
    Hegv(Pencil),
}

/// The matrices of a case.
pub struct Inputs {
    general: Lazy,
    regular: Lazy,
    hermitian: Lazy,
    definite: Lazy,
    /// A random Hermitian matrix, which does not depend on the family.
    other: Dense,
    /// The number of eigenpairs, of right-hand sides, or of columns of a tall matrix.
    count: usize,
}

type Lazy = LazyCell<Dense, Box<dyn FnOnce() -> Dense>>;

impl Inputs {
    pub fn new<T: Scalar>(family: Family, n: usize, count: usize) -> Self {
        let lazy = |make: fn(Family, usize) -> Dense| Lazy::new(Box::new(move || make(family, n)));
        let noise = random::<T>(7, (n, n));
        Self {
            general: lazy(Family::general::<T>),
            regular: lazy(Family::regular::<T>),
            hermitian: lazy(Family::hermitian::<T>),
            definite: lazy(Family::definite::<T>),
            other: oracle::hermitian(n, |i, j| noise[(i, j)]),
            count,
        }
    }
}

/// A closure that computes the named errors of a result. Only one rank needs to call it.
pub type Errors<'a> = Box<dyn FnOnce() -> Vec<(&'static str, f64)> + 'a>;

/// Returns the Frobenius norm, without overflow.
fn size(a: &Dense) -> f64 {
    let largest = greatest(a.iter().map(|x| x.l1_norm())).max(f64::MIN_POSITIVE);
    largest * a.iter().map(|x| x.unscale(largest).norm_sqr()).sum::<f64>().sqrt()
}

/// Returns the absolute values of the elements.
fn sizes(a: &Dense) -> Dense {
    a.mapv(|x| x.norm().into())
}

/// Returns `‖G - I‖ / √n`, the distance per column of a Gram matrix G from the identity.
fn from_identity(gram: &Dense) -> f64 {
    size(&(gram - Dense::eye(gram.nrows()))) / (gram.nrows() as f64).sqrt()
}

fn times_values(z: &Dense, values: &[f64]) -> Dense {
    Dense::from_shape_fn(z.dim(), |(i, j)| z[(i, j)] * values[j])
}

/// Returns the largest difference between `found` and `expected`, relative to the largest expected value.
fn difference(found: &[f64], expected: &[f64]) -> f64 {
    greatest(found.iter().zip(expected).map(|(x, y)| (x - y).abs())) / greatest(expected.iter().map(|x| x.abs()))
}

impl Routine {
    pub fn all() -> Vec<Self> {
        use super::libraries::Level3::*;
        use LinearSolver::*;
        use Routine::*;
        let mut all = vec![Potrf, Potri, Trtri, Pocon, Getrf, Getri, Geqrf, Gesvd, SingularValues, Eigenvalues];
        all.extend([Gemm, Hemm, Her2k, Trmm, Trsm].map(Self::Level3));
        all.extend([Posv, Gesv, PosvMixed, GesvMixed, Gels].map(Solver));
        all.extend([Some(Stages::One), Some(Stages::Two), None].map(Heev));
        all.extend([Pencil::AxLambdaBx, Pencil::ABxLambdaX].map(Hegst));
        all.extend([Pencil::AxLambdaBx, Pencil::ABxLambdaX, Pencil::BAxLambdaX].map(Hegv));
        all
    }

    /// Runs the routine in `library`, and returns a closure that measures its errors. `lapack` computes any factors
    /// that the routine takes as input. `exact` is LAPACK in double precision. Collective.
    pub fn run<'a>(self, library: &dyn Library, inputs: &'a Inputs, [lapack, exact]: [&'a Reference; 2]) -> Errors<'a> {
        let Inputs { general, regular, hermitian, definite, other, count } = inputs;
        let n = other.nrows();
        let factor = || lapack.potrf(definite);
        match self {
            Self::Level3(Level3::Trsm) => {
                let l = factor();
                let x = library.level3(Level3::Trsm, &l, other);
                Box::new(move || vec![("L X - B", size(&(l.dot(&x) - other)) / size(&l) / size(&x))])
            }
            Self::Level3(routine) => {
                let a = match routine {
                    Level3::Hemm => Dense::clone(hermitian),
                    Level3::Trmm => lower(general),
                    _ => Dense::clone(general),
                };
                let c = library.level3(routine, &a, other);
                Box::new(move || {
                    let product = a.dot(other);
                    let expected = if matches!(routine, Level3::Her2k) { adjoint(&product) + product } else { product };
                    vec![("the product", size(&(c - expected)) / size(&a) / size(other) * (n as f64).sqrt())]
                })
            }
            Self::Solver(LinearSolver::Gels) => {
                // The wide matrix is the adjoint of the tall matrix. In both cases the system has an exact solution.
                let tall = regular.slice(s![.., ..*count]).to_owned();
                let a = if count % 2 == 0 { tall } else { adjoint(&tall) };
                let mut b = Dense::zeros((n, 3));
                let given = a.dot(&other.slice(s![..a.ncols(), ..3]));
                b.slice_mut(s![..a.nrows(), ..]).assign(&given);
                let x = library.solve(LinearSolver::Gels, &a, &b).slice(s![..a.ncols(), ..]).to_owned();
                Box::new(move || vec![("A X - B", size(&(a.dot(&x) - given)) / size(&a) / size(&x))])
            }
            Self::Solver(routine) => {
                let a =
                    if matches!(routine, LinearSolver::Posv | LinearSolver::PosvMixed) { definite } else { regular };
                let b = other.slice(s![.., ..*count]).to_owned();
                let x = library.solve(routine, a, &b);
                Box::new(move || vec![("A X - B", size(&(a.dot(&x) - b)) / size(a) / size(&x))])
            }
            Self::Potrf => {
                let l = library.potrf(definite);
                Box::new(move || {
                    let roots = definite.diag().mapv(|x| x.re.sqrt());
                    let scaled = |a: &Dense| Dense::from_shape_fn(a.dim(), |(i, j)| a[(i, j)] / roots[i] / roots[j]);
                    vec![(
                        "L Lᴴ - A, with a unit diagonal",
                        size(&scaled(&(l.dot(&adjoint(&l)) - &**definite))) / size(&scaled(definite)),
                    )]
                })
            }
            Self::Potri => inverse_errors(library.potri(&factor()), Dense::clone(definite)),
            Self::Trtri => inverse_errors(library.trtri(&factor()), factor()),
            Self::Getri => inverse_errors(library.getri(&lapack.getrf(regular)), Dense::clone(regular)),
            Self::Pocon => {
                let l = factor();
                let norm = one_norm(definite);
                let estimate = library.pocon(&l, norm);
                Box::new(move || {
                    let ratio = estimate * (norm * one_norm(&exact.potri(&l)));
                    vec![("the factor by which it is off", ratio.max(1.0 / ratio))]
                })
            }
            Self::Getrf => {
                let Lu { factors, pivots } = library.getrf(regular);
                Box::new(move || {
                    let mut order = Vec::from_iter(0..n);
                    pivots.into_iter().enumerate().for_each(|(k, row)| order.swap(k, row));
                    let mut l = lower(&factors);
                    l.diag_mut().fill(1.0.into());
                    let permuted = Dense::from_shape_fn((n, n), |(i, j)| regular[(order[i], j)]);
                    vec![("L U - P A", size(&(l.dot(&upper(&factors)) - permuted)) / size(regular))]
                })
            }
            Self::Geqrf => {
                let a = general.slice(s![.., ..*count]).to_owned();
                let [q, r] = library.geqrf(&a);
                Box::new(move || {
                    let residual = q.dot(&r) - &a;
                    let column = |x: &Dense, j: usize| size(&x.slice(s![.., j..=j]).to_owned());
                    let worst = greatest((0..*count).map(|j| column(&residual, j) / column(&a, j)));
                    vec![("a column of Q R - A", worst), ("Qᴴ Q - I", from_identity(&adjoint(&q).dot(&q)))]
                })
            }
            Self::Gesvd => {
                let Svd { u, values, vh } = library.gesvd(general);
                Box::new(move || {
                    vec![
                        ("U Σ Vᴴ - A", size(&(times_values(&u, &values).dot(&vh) - &**general)) / size(general)),
                        ("Uᴴ U - I", from_identity(&adjoint(&u).dot(&u))),
                        ("Vᴴ V - I", from_identity(&vh.dot(&adjoint(&vh)))),
                    ]
                })
            }
            // The reference values come from the adjoint or the reversed matrix. Otherwise LAPACK would be compared
            // with itself in double precision, and its error would be zero.
            Self::SingularValues => {
                let values = library.singular_values(general);
                Box::new(move || vec![("the values", difference(&values, &exact.gesvd(&adjoint(general)).values))])
            }
            Self::Eigenvalues => {
                let values = library.eigenvalues(hermitian);
                let reversed = hermitian.slice(s![..;-1, ..;-1]).to_owned();
                Box::new(move || vec![("the values", difference(&values, &exact.eigenvalues(&reversed)))])
            }
            Self::Hegst(pencil) => {
                let l = factor();
                let c = library.hegst(pencil, other, &l);
                Box::new(move || match pencil {
                    Pencil::AxLambdaBx => {
                        let terms = sizes(&l).dot(&sizes(&c)).dot(&sizes(&l).t());
                        vec![("L C Lᴴ - A", size(&(l.dot(&c).dot(&adjoint(&l)) - other)) / size(&terms))]
                    }
                    _ => vec![("C - Lᴴ A L", size(&(adjoint(&l).dot(other).dot(&l) - &c)) / size(&c))],
                })
            }
            Self::Heev(_) => {
                let Eigenpairs { values, z } = library.eigenpairs(hermitian, None, *count);
                Box::new(move || {
                    let residual = size(&(hermitian.dot(&z) - times_values(&z, &values))) / (*count as f64).sqrt();
                    vec![("A Z - Z Λ", residual / size(hermitian)), ("Zᴴ Z - I", from_identity(&adjoint(&z).dot(&z)))]
                })
            }
            Self::Hegv(pencil) => {
                let pairs = library.eigenpairs(other, Some((pencil, definite)), n);
                // Also solve for only a few pairs. Their eigenvalues can be far below the reduced matrix's norm, and
                // verification must allow for this.
                library.eigenpairs(other, Some((pencil, definite)), *count);
                Box::new(move || pencil_errors(pencil, other, definite, pairs))
            }
        }
    }
}

fn inverse_errors<'a>(x: Dense, a: Dense) -> Errors<'a> {
    Box::new(move || vec![("X A - I", size(&(x.dot(&a) - Dense::eye(a.nrows()))) / (size(&x) * size(&a)))])
}

fn pencil_errors(
    pencil: Pencil,
    a: &Dense,
    b: &Dense,
    Eigenpairs { values, z }: Eigenpairs,
) -> Vec<(&'static str, f64)> {
    // Scale B and Z to unit norm.
    let [b_size, z_size] = [b, &z].map(size);
    let b = b.mapv(|x| x.unscale(b_size));
    let unit = z.mapv(|x| x.unscale(z_size));
    let in_units = |value: &f64| if pencil == Pencil::AxLambdaBx { value * b_size } else { value / b_size };
    let scaled = times_values(&unit, &Vec::from_iter(values.iter().map(in_units)));
    let residual = match pencil {
        Pencil::AxLambdaBx => a.dot(&unit) - b.dot(&scaled),
        Pencil::ABxLambdaX => a.dot(&b.dot(&unit)) - scaled,
        Pencil::BAxLambdaX => b.dot(&a.dot(&unit)) - scaled,
    };
    let mut errors = vec![("the residual", size(&residual) / size(a))];
    if pencil != Pencil::BAxLambdaX {
        let z = z.mapv(|x| x * b_size.sqrt());
        // If B is nearly singular, Z has large columns even after scaling by B's diagonal. The error is relative to
        // their size.
        let lengths = size(&Dense::from_shape_fn(z.dim(), |(i, j)| z[(i, j)] * b[(i, i)].re.sqrt())).powi(2);
        errors.push(("Zᴴ B Z - I", from_identity(&adjoint(&z).dot(&b.dot(&z))) * (z.ncols() as f64).sqrt() / lengths));
    }
    errors
}
