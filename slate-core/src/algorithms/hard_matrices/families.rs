//! Families of numerically hard matrices. Each family has a general, a Hermitian and a positive definite member.

use num_complex::Complex64;
use slate_testkit::oracle::{self, Dense, adjoint, noise};

use crate::scalar::{Scalar, epsilon, greatest_finite};
use crate::testing::{narrow, random, widen};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Random,
    /// A Gaussian kernel matrix. The numerical rank is a sixth of the order for `WideKernel`, and half for
    /// `NarrowKernel`.
    WideKernel,
    NarrowKernel,
    Hilbert,
    /// The overlaps of three Gaussians on each site of a chain, as in a basis set.
    Overlap,
    /// Singular values that fall steadily to the rounding error.
    Geometric,
    /// Three distinct singular values, each repeated many times.
    Clustered,
    Ones,
    /// Graded rows and columns, whose sizes decrease for `Falling` and increase for `Rising`.
    Falling,
    Rising,
    /// A diagonal block with huge elements that is not coupled to the rest.
    Padded,
    /// A bidiagonal matrix whose elements vary widely in size, in random order.
    Bidiagonal,
    /// Elimination gives an L with nearly -1 everywhere below the diagonal, whose inverse is huge.
    IllConditionedL,
    /// Wilkinson's matrix, in which elimination doubles the last column in each step.
    Growing,
    /// Random elements near overflow for `Huge`, and near underflow for `Tiny`.
    Huge,
    Tiny,
}

use Family::*;

impl Family {
    pub const ALL: [Self; 16] = [
        Random,
        WideKernel,
        NarrowKernel,
        Hilbert,
        Overlap,
        Geometric,
        Clustered,
        Ones,
        Falling,
        Rising,
        Padded,
        Bidiagonal,
        IllConditionedL,
        Growing,
        Huge,
        Tiny,
    ];

    /// Returns the family's general matrix, which may be singular.
    pub fn general<T: Scalar>(self, n: usize) -> Dense {
        self.finished::<T>(self.unscaled::<T>(n))
    }

    /// Returns the general matrix with a slightly larger diagonal, so that no pivot is exactly zero.
    pub fn regular<T: Scalar>(self, n: usize) -> Dense {
        self.finished::<T>(with_larger_diagonal::<T>(self.unscaled::<T>(n)))
    }

    pub fn hermitian<T: Scalar>(self, n: usize) -> Dense {
        let a = self.general::<T>(n);
        oracle::hermitian(n, |i, j| if self == Bidiagonal { a[(j, i)] } else { a[(i, j)] })
    }

    /// Returns the family's positive definite matrix. After scaling to a unit diagonal, its smallest eigenvalue is at
    /// least ε^0.7.
    pub fn definite<T: Scalar>(self, n: usize) -> Dense {
        let a = self.unscaled::<T>(n);
        let is_semidefinite = matches!(self, WideKernel | NarrowKernel | Hilbert | Overlap | Clustered | Ones);
        let b = self.finished::<T>(with_larger_diagonal::<T>(if is_semidefinite { a } else { a.dot(&adjoint(&a)) }));
        oracle::hermitian(n, |i, j| b[(i, j)])
    }

    /// Scales `a` as the family requires, and rounds it to `T`. For a complex `T`, the rows and columns also get random
    /// phases.
    fn finished<T: Scalar>(self, a: Dense) -> Dense {
        let scale = match self {
            Huge => greatest_finite::<T>().powf(0.8),
            Tiny => greatest_finite::<T>().powf(-0.8),
            _ => 1.0,
        };
        let turn = |i: usize| if T::IS_COMPLEX { Complex64::cis(3.0 * noise(5, i, 0).re) } else { 1.0.into() };
        Dense::from_shape_fn(a.dim(), |(i, j)| widen(narrow::<T>(turn(i) * a[(i, j)] * turn(j).conj() * scale)))
    }

    fn unscaled<T: Scalar>(self, n: usize) -> Dense {
        let eps = epsilon::<T>();
        let reals = |element: &dyn Fn(usize, usize) -> f64| Dense::from_shape_fn((n, n), |(i, j)| element(i, j).into());
        let kernel = |width: f64| reals(&|i, j| (-(i.abs_diff(j) as f64 / width).powi(2)).exp());
        let fall = |i: usize| eps.powf(i as f64 / n as f64);
        let noisy = random::<T>(1, (n, n));
        let graded = |size: &dyn Fn(usize) -> f64| reals(&|i, j| (size(i) * size(j)).sqrt()) * &noisy;
        let with_values = |seeds: [u64; 2], value: &dyn Fn(usize) -> f64| {
            let [u, v] = seeds.map(|seed| oracle::orthonormal(random::<T>(seed, (n, n))));
            (u * reals(&|_, j| value(j))).dot(&adjoint(&v))
        };
        match self {
            Random | Huge | Tiny => noisy,
            WideKernel => kernel(n as f64 / 6.5),
            NarrowKernel => kernel(n as f64 / 20.0),
            Hilbert => reals(&|i, j| 1.0 / (1 + i + j) as f64),
            Overlap => reals(&|i, j| {
                let [a, b]: [f64; 2] = [i, j].map(|index| [0.12, 0.44, 2.0][index % 3]);
                let apart = 1.1 * (i / 3).abs_diff(j / 3) as f64;
                (4.0 * a * b / (a + b).powi(2)).powf(0.75) * (-a * b / (a + b) * apart * apart).exp()
            }),
            Geometric => with_values([1, 2], &fall),
            Clustered => with_values([1, 1], &|j| [1.0, eps.sqrt(), 0.5][j % 3]),
            Ones => reals(&|_, _| 1.0),
            Falling => graded(&fall),
            Rising => graded(&|i| fall(n - 1 - i)),
            Padded => reals(&|i, j| if i.max(j) < n - 9 { 1.0 } else { f64::from(i == j) / eps.sqrt() }) * noisy,
            Bidiagonal => reals(&|i, j| f64::from(i == j || i + 1 == j) * eps.powf(noise(2, i, j).re.abs() / 8.0)),
            IllConditionedL => {
                // The elements near -1 are confined to diagonal blocks of 12 columns. This bounds the inverse, so that
                // rounding does not change the pivots.
                let l = reals(&|i, j| {
                    f64::from(i == j) + f64::from(i > j) * if i / 12 == j / 12 { -0.9 } else { 0.9 * noise(2, i, j).re }
                });
                l.dot(&(reals(&|i, j| f64::from(i < j)) * noisy + Dense::eye(n)))
            }
            Growing => {
                let column = |i: usize| 1.0 + 0.1 * noise(2, i, 0).re;
                let is_in_corner = |j: usize| j + 16 >= n;
                reals(&|i, j| {
                    if j + 1 == n { column(i) } else { f64::from(i == j) - 0.99 * f64::from(i > j && is_in_corner(j)) }
                })
            }
        }
    }
}

fn with_larger_diagonal<T: Scalar>(mut a: Dense) -> Dense {
    a.diag_mut().mapv_inplace(|x| x * (1.0 + epsilon::<T>().powf(0.7)));
    a
}
