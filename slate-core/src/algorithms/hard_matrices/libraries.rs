//! One interface to this library and to LAPACK, on undistributed matrices. The interface always takes and returns lower
//! triangles. The test case's `uplo` decides which triangle the library under test is given.

use std::cell::Cell;
use std::marker::PhantomData;

use ndarray::s;
use num_complex::Complex64;
use slate_testkit::lapack::Argument::{
    Elements, Factor, Integers, Letter, Matrix, RealScratch, Reals, Scratch, Size, Work,
};
use slate_testkit::lapack::Lapack;
use slate_testkit::oracle::{self, Dense, adjoint};

use crate::algorithms::*;
use crate::context::Context;
use crate::layout::{Diag, Trans, Uplo};
use crate::scalar::{Precision, Scalar, real};
use crate::testing::{Framed, NAN, Placement};

pub struct Lu {
    pub factors: Dense,
    pub pivots: Vec<usize>,
}

pub struct Eigenpairs {
    pub values: Vec<f64>,
    pub z: Dense,
}

pub struct Svd {
    pub u: Dense,
    pub values: Vec<f64>,
    pub vh: Dense,
}

/// The level-3 BLAS routines under test. Each combines A, or its lower triangle, with B.
#[derive(Clone, Copy, Debug)]
pub enum Level3 {
    Gemm,
    Hemm,
    Her2k,
    Trmm,
    Trsm,
}

#[derive(Clone, Copy, Debug)]
pub enum LinearSolver {
    Posv,
    Gesv,
    /// With LAPACK, and in single precision, the plain solver runs in place of a mixed-precision solver.
    PosvMixed,
    GesvMixed,
    Gels,
}

pub trait Library {
    fn level3(&self, routine: Level3, a: &Dense, b: &Dense) -> Dense;
    /// Solves `A X = B`. For `gels` with an m x n matrix, B has max(m, n) rows.
    fn solve(&self, routine: LinearSolver, a: &Dense, b: &Dense) -> Dense;
    fn potrf(&self, a: &Dense) -> Dense;
    fn potri(&self, l: &Dense) -> Dense;
    fn trtri(&self, l: &Dense) -> Dense;
    fn getrf(&self, a: &Dense) -> Lu;
    fn getri(&self, lu: &Lu) -> Dense;
    /// Estimates the reciprocal condition number of L Lᴴ, whose 1-norm is `norm`.
    fn pocon(&self, l: &Dense, norm: f64) -> f64;
    /// Returns the square Q, and R.
    fn geqrf(&self, a: &Dense) -> [Dense; 2];
    fn gesvd(&self, a: &Dense) -> Svd;
    fn singular_values(&self, a: &Dense) -> Vec<f64>;
    fn hegst(&self, pencil: Pencil, a: &Dense, l: &Dense) -> Dense;
    /// Returns the lowest `count` eigenpairs. If `metric` is given, it holds the form and the B of a generalized
    /// problem.
    fn eigenpairs(&self, a: &Dense, metric: Option<(Pencil, &Dense)>, count: usize) -> Eigenpairs;
    fn eigenvalues(&self, a: &Dense) -> Vec<f64>;
}

pub fn lower(a: &Dense) -> Dense {
    Dense::from_shape_fn(a.dim(), |(i, j)| if i >= j { a[(i, j)] } else { 0.0.into() })
}

pub fn upper(a: &Dense) -> Dense {
    adjoint(&lower(&adjoint(a)))
}

/// Converts a lower triangle to the triangle `uplo`, or back.
fn as_uplo(uplo: Uplo, a: &Dense) -> Dense {
    if uplo == Uplo::Lower { a.clone() } else { adjoint(a) }
}

fn mirrored(a: &Dense) -> Dense {
    oracle::hermitian(a.nrows(), |i, j| a[(i, j)])
}

pub struct Ours<'a, T> {
    ctx: &'a Context,
    uplo: Uplo,
    /// The placements that successive operands get, in rotation.
    placements: [Placement; 3],
    next: Cell<usize>,
    element: PhantomData<T>,
}

impl<'a, T: Scalar> Ours<'a, T> {
    pub fn new(ctx: &'a Context, uplo: Uplo, placements: [Placement; 3]) -> Self {
        Self { ctx, uplo, placements, next: Cell::new(0), element: PhantomData }
    }

    fn distributed<U: Scalar>(&self, a: &Dense) -> Framed<U> {
        Framed::new(self.ctx.grid(), self.placements[self.next.replace(self.next.get() + 1) % 3], a)
    }

    fn triangle(&self, a: &Dense) -> Framed<T> {
        self.distributed(&as_uplo(self.uplo, a))
    }

    fn blank(&self, shape: (usize, usize)) -> Framed<T> {
        self.distributed(&Dense::from_elem(shape, NAN))
    }

    fn lower_of(&self, mut a: Framed<T>) -> Dense {
        lower(&as_uplo(self.uplo, &a.values(self.ctx)))
    }

    fn solve_mixed<D: Double>(&self, is_definite: bool, a: &Dense, b: &Dense) -> Dense {
        let [mut a, mut b, mut x] = [a, b, b].map(|values| self.distributed::<D>(values));
        match is_definite {
            true => posv_mixed(self.ctx, a.view().hermitian(self.uplo), b.view().view(), x.view()),
            false => gesv_mixed(self.ctx, a.view(), &mut Vec::new(), b.view().view(), x.view()),
        }
        .unwrap();
        x.values(self.ctx)
    }
}

fn widened<T: Scalar>(values: crate::error::Result<Vec<T::Real>>) -> Vec<f64> {
    values.unwrap().into_iter().map(Into::into).collect()
}

impl<T: Scalar> Library for Ours<'_, T> {
    fn level3(&self, routine: Level3, a: &Dense, b: &Dense) -> Dense {
        let Self { ctx, uplo, .. } = *self;
        let [mut a, mut b, mut c] = [a, b, b].map(|values| self.distributed::<T>(values));
        let a = a.view();
        let [one, zero] = [T::one(), T::zero()];
        match routine {
            Level3::Gemm => gemm(ctx, one, a.view(), b.view().view(), zero, c.view()),
            Level3::Hemm => {
                hemm(ctx, Side::Left, one, a.view().hermitian(Uplo::Lower), b.view().view(), zero, c.view())
            }
            Level3::Her2k => her2k(ctx, one, a.view(), b.view().view(), real(0.0), c.view().hermitian(uplo)),
            Level3::Trmm => trmm(ctx, Side::Left, one, a.view().triangular(Uplo::Lower, Diag::NonUnit), c.view()),
            Level3::Trsm => trsm(ctx, Side::Left, one, a.view().triangular(Uplo::Lower, Diag::NonUnit), c.view()),
        }
        .unwrap();
        if matches!(routine, Level3::Her2k) { mirrored(&self.lower_of(c)) } else { c.values(ctx) }
    }

    fn solve(&self, routine: LinearSolver, a: &Dense, b: &Dense) -> Dense {
        use LinearSolver::*;
        match (routine, T::PRECISION) {
            (PosvMixed | GesvMixed, Precision::D) => {
                return self.solve_mixed::<f64>(matches!(routine, PosvMixed), a, b);
            }
            (PosvMixed | GesvMixed, Precision::Z) => {
                return self.solve_mixed::<Complex64>(matches!(routine, PosvMixed), a, b);
            }
            _ => {}
        }
        let [mut a, mut x] = [a, b].map(|values| self.distributed::<T>(values));
        match routine {
            Posv | PosvMixed => posv(self.ctx, a.view().hermitian(self.uplo), x.view()),
            Gesv | GesvMixed => gesv(self.ctx, a.view(), &mut Vec::new(), x.view()),
            Gels => gels(self.ctx, Trans::No, a.view(), x.view()),
        }
        .unwrap();
        x.values(self.ctx)
    }

    fn potrf(&self, a: &Dense) -> Dense {
        let mut a = self.triangle(a);
        potrf(self.ctx, a.view().hermitian(self.uplo)).unwrap();
        self.lower_of(a)
    }

    fn potri(&self, l: &Dense) -> Dense {
        let mut a = self.triangle(l);
        potri(self.ctx, a.view().triangular(self.uplo, Diag::NonUnit)).unwrap();
        mirrored(&self.lower_of(a))
    }

    fn trtri(&self, l: &Dense) -> Dense {
        let mut a = self.distributed::<T>(l);
        trtri(self.ctx, a.view().triangular(Uplo::Lower, Diag::NonUnit)).unwrap();
        a.values(self.ctx)
    }

    fn getrf(&self, a: &Dense) -> Lu {
        let mut a = self.distributed::<T>(a);
        let mut pivots = Vec::new();
        getrf(self.ctx, a.view(), &mut pivots).unwrap();
        Lu { factors: a.values(self.ctx), pivots }
    }

    fn getri(&self, lu: &Lu) -> Dense {
        let mut a = self.distributed::<T>(&lu.factors);
        getri(self.ctx, a.view(), &lu.pivots).unwrap();
        a.values(self.ctx)
    }

    fn pocon(&self, l: &Dense, norm: f64) -> f64 {
        pocon(self.ctx, self.triangle(l).view().view().triangular(self.uplo, Diag::NonUnit), real(norm)).unwrap().into()
    }

    fn geqrf(&self, a: &Dense) -> [Dense; 2] {
        let [mut a, mut q] = [a, &Dense::eye(a.nrows())].map(|values| self.distributed::<T>(values));
        let taus = geqrf(self.ctx, a.view()).unwrap();
        unmqr(self.ctx, Side::Left, Trans::No, a.view().view(), &taus, q.view()).unwrap();
        [q.values(self.ctx), upper(&a.values(self.ctx))]
    }

    fn gesvd(&self, a: &Dense) -> Svd {
        let [mut u, mut vh] = [(); 2].map(|()| self.blank(a.dim()));
        let values = widened::<T>(gesvd(self.ctx, self.distributed::<T>(a).view(), Some(u.view()), Some(vh.view())));
        Svd { u: u.values(self.ctx), values, vh: vh.values(self.ctx) }
    }

    fn singular_values(&self, a: &Dense) -> Vec<f64> {
        widened::<T>(gesvd(self.ctx, self.distributed::<T>(a).view(), None, None))
    }

    fn hegst(&self, pencil: Pencil, a: &Dense, l: &Dense) -> Dense {
        let [mut a, mut l] = [a, l].map(|values| self.triangle(values));
        hegst(self.ctx, pencil, a.view().hermitian(self.uplo), l.view().view().triangular(self.uplo, Diag::NonUnit))
            .unwrap();
        mirrored(&self.lower_of(a))
    }

    fn eigenpairs(&self, a: &Dense, metric: Option<(Pencil, &Dense)>, count: usize) -> Eigenpairs {
        let mut z = self.blank((a.nrows(), count));
        let mut a = self.triangle(a);
        let a = a.view().hermitian(self.uplo);
        let values = widened::<T>(match metric {
            None => heev(self.ctx, a, ..count, Some(z.view())),
            Some((pencil, b)) => {
                hegv(self.ctx, pencil, a, self.triangle(b).view().hermitian(self.uplo), ..count, Some(z.view()))
            }
        });
        Eigenpairs { values, z: z.values(self.ctx) }
    }

    fn eigenvalues(&self, a: &Dense) -> Vec<f64> {
        widened::<T>(heev(self.ctx, self.triangle(a).view().hermitian(self.uplo), .., None))
    }
}

pub struct Reference {
    pub lapack: Lapack,
    pub uplo: Uplo,
}

/// Calls a LAPACK routine, and asserts that INFO is 0.
macro_rules! call {
    ($reference:expr, $name:expr, $($argument:expr),+) => {
        assert_eq!($reference.lapack.call($name, vec![$($argument),+]), 0, "LAPACK's {}", $name)
    };
}

impl Reference {
    fn uplo(&self) -> u8 {
        if self.uplo == Uplo::Lower { b'L' } else { b'U' }
    }

    fn in_place(&self, name: &str, l: &Dense) -> Dense {
        let mut a = as_uplo(self.uplo, l);
        call!(self, name, Letter(self.uplo()), Size(l.nrows()), Matrix(&mut a));
        lower(&as_uplo(self.uplo, &a))
    }

    fn svd(&self, job: u8, a: &Dense) -> Svd {
        let n = a.nrows();
        let [mut a, mut u, mut vh] = [(); 3].map(|()| a.clone());
        let mut values = vec![0.0; n];
        call!(
            self,
            "gesvd",
            Letter(job),
            Letter(job),
            Size(n),
            Size(n),
            Matrix(&mut a),
            Reals(&mut values),
            Matrix(&mut u),
            Matrix(&mut vh),
            Work,
            RealScratch
        );
        Svd { u, values, vh }
    }
}

fn itype(pencil: Pencil) -> usize {
    match pencil {
        Pencil::AxLambdaBx => 1,
        Pencil::ABxLambdaX => 2,
        Pencil::BAxLambdaX => 3,
    }
}

impl Library for Reference {
    fn level3(&self, routine: Level3, a: &Dense, b: &Dense) -> Dense {
        let n = a.nrows();
        let [mut a, mut b, mut c] = [a, b, b].map(Dense::clone);
        let [a, b, result] = [&mut a, &mut b, &mut c].map(Matrix);
        let [l, no] = [b'L', b'N'].map(|letter| move || Letter(letter));
        let [one, zero] = [1.0, 0.0].map(Factor);
        match routine {
            Level3::Gemm => call!(self, "gemm", no(), no(), Size(n), Size(n), Size(n), one, a, b, zero, result),
            Level3::Hemm => call!(self, "hemm", l(), l(), Size(n), Size(n), one, a, b, zero, result),
            Level3::Her2k => call!(self, "her2k", l(), no(), Size(n), Size(n), one, a, b, zero, result),
            Level3::Trmm => call!(self, "trmm", l(), l(), no(), no(), Size(n), Size(n), one, a, result),
            Level3::Trsm => call!(self, "trsm", l(), l(), no(), no(), Size(n), Size(n), one, a, result),
        }
        if matches!(routine, Level3::Her2k) { mirrored(&c) } else { c }
    }

    fn solve(&self, routine: LinearSolver, a: &Dense, b: &Dense) -> Dense {
        use LinearSolver::*;
        let (m, n) = a.dim();
        let count = Size(b.ncols());
        let [mut a, mut x] = [a, b].map(Dense::clone);
        match routine {
            Posv | PosvMixed => {
                call!(self, "posv", Letter(self.uplo()), Size(n), count, Matrix(&mut a), Matrix(&mut x))
            }
            Gesv | GesvMixed => call!(self, "gesv", Size(n), count, Matrix(&mut a), Scratch, Matrix(&mut x)),
            Gels => call!(self, "gels", Letter(b'N'), Size(m), Size(n), count, Matrix(&mut a), Matrix(&mut x), Work),
        }
        x
    }

    fn potrf(&self, a: &Dense) -> Dense {
        self.in_place("potrf", a)
    }

    fn potri(&self, l: &Dense) -> Dense {
        mirrored(&self.in_place("potri", l))
    }

    fn trtri(&self, l: &Dense) -> Dense {
        let mut a = l.clone();
        call!(self, "trtri", Letter(b'L'), Letter(b'N'), Size(l.nrows()), Matrix(&mut a));
        a
    }

    fn getrf(&self, a: &Dense) -> Lu {
        let n = a.nrows();
        let mut factors = a.clone();
        let mut pivots = vec![0; n];
        call!(self, "getrf", Size(n), Size(n), Matrix(&mut factors), Integers(&mut pivots));
        Lu { factors, pivots: pivots.into_iter().map(|row| row as usize - 1).collect() }
    }

    fn getri(&self, lu: &Lu) -> Dense {
        let mut a = lu.factors.clone();
        let mut pivots = Vec::from_iter(lu.pivots.iter().map(|&row| row as i32 + 1));
        call!(self, "getri", Size(pivots.len()), Matrix(&mut a), Integers(&mut pivots), Work);
        a
    }

    fn pocon(&self, l: &Dense, norm: f64) -> f64 {
        let [mut norm, mut rcond] = [[norm], [0.0]];
        let mut a = as_uplo(self.uplo, l);
        call!(
            self,
            "pocon",
            Letter(self.uplo()),
            Size(l.nrows()),
            Matrix(&mut a),
            Reals(&mut norm),
            Reals(&mut rcond),
            Scratch,
            Scratch
        );
        rcond[0]
    }

    fn geqrf(&self, a: &Dense) -> [Dense; 2] {
        let (m, n) = a.dim();
        let [mut a, mut taus, mut q] = [a.clone(), Dense::zeros((n, 1)), Dense::eye(m)];
        call!(self, "geqrf", Size(m), Size(n), Matrix(&mut a), Elements(&mut taus), Work);
        call!(
            self,
            "unmqr",
            Letter(b'L'),
            Letter(b'N'),
            Size(m),
            Size(m),
            Size(n),
            Matrix(&mut a),
            Elements(&mut taus),
            Matrix(&mut q),
            Work
        );
        [q, upper(&a)]
    }

    fn gesvd(&self, a: &Dense) -> Svd {
        self.svd(b'S', a)
    }

    fn singular_values(&self, a: &Dense) -> Vec<f64> {
        self.svd(b'N', a).values
    }

    fn hegst(&self, pencil: Pencil, a: &Dense, l: &Dense) -> Dense {
        let [mut c, mut l] = [a, l].map(|values| as_uplo(self.uplo, values));
        call!(self, "hegst", Size(itype(pencil)), Letter(self.uplo()), Size(a.nrows()), Matrix(&mut c), Matrix(&mut l));
        mirrored(&as_uplo(self.uplo, &c))
    }

    fn eigenpairs(&self, a: &Dense, metric: Option<(Pencil, &Dense)>, count: usize) -> Eigenpairs {
        let mut z = a.clone();
        let mut values = vec![0.0; a.nrows()];
        let [job, uplo, n, vectors, w] =
            [Letter(b'V'), Letter(self.uplo()), Size(a.nrows()), Matrix(&mut z), Reals(&mut values)];
        match metric.map(|(pencil, b)| (itype(pencil), b.clone())) {
            None => call!(self, "heev", job, uplo, n, vectors, w, Work, RealScratch),
            Some((itype, mut b)) => {
                call!(self, "hegv", Size(itype), job, uplo, n, vectors, Matrix(&mut b), w, Work, RealScratch)
            }
        }
        Eigenpairs { values: values[..count].to_vec(), z: z.slice(s![.., ..count]).to_owned() }
    }

    fn eigenvalues(&self, a: &Dense) -> Vec<f64> {
        self.eigenpairs(a, None, a.nrows()).values
    }
}
