//! p?syevd and p?heevd.

use std::ffi::c_int;

use slate::{ErrorKind, Grid, Matrix, Scalar, Spectrum, Uplo};
use slate_core::algorithms::heev_with_loan;
use slate_core::context::Loan;
use slate_core::scalar::{epsilon, real};
use slate_core::settings::say;

use crate::call::{Call, Reason, Served};
use crate::descriptor::Operand;
use crate::session::{Objection, Session};

/// The positions of A and Z among the arguments.
const A: c_int = 4;
const Z: c_int = 9;

/// `INFO` blames the context in A's descriptor.
const BAD_GRID: c_int = -(100 * (A + 3) + 2);

/// A workspace argument.
#[derive(Clone, Copy)]
pub struct Array<T> {
    pub start: *mut T,
    pub len: c_int,
}

pub struct Heevd<T: Scalar> {
    pub jobz: u8,
    pub uplo: u8,
    pub n: c_int,
    pub a: Operand<T>,
    pub w: *mut T::Real,
    /// Only with vectors.
    pub z: Option<Operand<T>>,
    pub work: Array<T>,
    /// Only for complex types.
    pub rwork: Option<Array<T::Real>>,
    pub iwork: Array<c_int>,
    pub info: *mut c_int,
}

/// The lengths of WORK, RWORK and IWORK.
type Lengths = [usize; 3];

/// The workspace that ScaLAPACK would need for a call.
#[derive(Clone, Copy)]
struct Needs {
    documented: Lengths,
    /// What a query answers. ScaLAPACK's own answer can be too small for it.
    ample: Lengths,
}

impl<T: Scalar> Call for Heevd<T> {
    fn context(&self) -> c_int {
        self.a.context
    }

    fn is_query(&self) -> bool {
        self.work.len == -1 || self.rwork.is_some_and(|rwork| rwork.len == -1 || self.iwork.len == -1)
    }

    unsafe fn serve(&self, routine: &'static str, session: &Session) -> Result<Served, Reason> {
        let (n, grid) = (self.n, session.ctx.grid());
        let finish = |info: c_int, served: Served| {
            // SAFETY: the caller's INFO.
            unsafe { *self.info = info };
            Ok(served)
        };
        let refuse = |info: c_int, cause: String| {
            if session.is_first() {
                say(&format!("error: {routine}: {cause} (INFO = {info})"));
            }
            finish(info, Served::Answered)
        };

        let query = (14, "whether the call is a query", self.is_query().into());
        let scalars = [(1, "JOBZ", self.jobz.into()), (2, "UPLO", self.uplo.into()), (3, "N", n), query];
        let (a, z) = (self.a, self.z.unwrap_or(self.a));
        let arguments = [&scalars[..], &a.shared(A), &a.shared_extent(A), &z.shared(Z), &z.shared_extent(Z)].concat();
        // SAFETY: passed on to the caller.
        let (uplo, mut a, mut z, needs) = match session.agree(&arguments, unsafe { self.validate(grid) }) {
            Ok(valid) => valid,
            Err(Objection::Forward(reason)) => return Err(reason),
            Err(Objection::Differs((position, name, _))) => {
                return refuse(-position, format!("{name} differs between ranks; pass the same on all"));
            }
        };
        if self.is_query() {
            // SAFETY: in a query each array has an element.
            unsafe { self.answer(needs) };
            return finish(0, Served::Answered);
        }
        if session.settings.square_grid
            && let Some(complaint) = unless_square(grid)
        {
            return refuse(BAD_GRID, complaint);
        }
        if self.can_forward(needs) && session.settings.min_size.is_some_and(|least| (n as usize) < least) {
            return Err(Reason::Small);
        }

        // SAFETY: the caller has given these arrays to the call.
        let loan = unsafe { self.rwork.map_or_else(|| self.work.lend(), |rwork| rwork.lend()) };
        let solved = heev_with_loan(
            &session.ctx,
            a.view_mut().hermitian(uplo),
            Spectrum::All,
            z.as_mut().map(Matrix::view_mut),
            loan,
        );
        match solved {
            Ok(values) => {
                // SAFETY: W has room for n values.
                unsafe {
                    values.iter().enumerate().for_each(|(i, &value)| *self.w.add(i) = value);
                    self.answer(needs);
                }
                finish(0, Served::Computed { sizes: format!("n={n}"), nb: self.a.blocks[1] })
            }
            Err(failure) => match failure.kind() {
                ErrorKind::OutOfMemory if self.can_forward(needs) => Err(Reason::Memory),
                ErrorKind::NotFinite => refuse(-A, "A holds NaN or Inf".into()),
                _ => refuse(1, failure.to_string()),
            },
        }
    }
}

type Valid<'a, T> = (Uplo, Matrix<'a, T>, Option<Matrix<'a, T>>, Option<Needs>);

impl<T: Scalar> Heevd<T> {
    /// # Safety
    /// As for [`Operand::wrap`].
    unsafe fn validate<'a>(&self, grid: &Grid) -> Result<Valid<'a, T>, Reason> {
        let uplo = match (self.jobz, self.uplo) {
            (b'V' | b'N', b'L') => Uplo::Lower,
            (b'V' | b'N', b'U') => Uplo::Upper,
            _ => return Err(Reason::Invalid("JOBZ or UPLO")),
        };
        // SAFETY: passed on to the caller.
        let wrap = |operand: &Operand<T>| unsafe { operand.wrap(grid, self.context(), [self.n; 2]) };
        let (a, z, needs) = (wrap(&self.a)?, self.z.as_ref().map(wrap).transpose()?, self.needs(grid));
        let given = [self.work.len, self.rwork.map_or(0, |rwork| rwork.len), self.iwork.len];
        let is_short =
            needs.is_some_and(|needs| given.iter().zip(needs.documented).any(|(&len, least)| len < least as c_int));
        if is_short && self.can_forward(needs) && !self.is_query() {
            Err(Reason::Invalid("the workspace is too short"))
        } else {
            Ok((uplo, a, z, needs))
        }
    }

    /// Whether ScaLAPACK can be relied on for the call, alike on all ranks. If not, the call needs no workspace.
    fn can_forward(&self, needs: Option<Needs>) -> bool {
        needs.is_some() && self.z.is_some_and(|z| z.is_aligned_with(&self.a, self.n))
    }

    /// `None`, alike on all ranks, if that is more than ScaLAPACK's integers count.
    fn needs(&self, grid: &Grid) -> Option<Needs> {
        let (n, nb, (p, q)) = (self.n as usize, self.a.blocks[0] as usize, grid.shape());
        // This keeps the products below within 64 bits.
        (n.max(nb) < 1 << 28).then_some(())?;
        let longest = |len: usize, procs: usize| len / (nb * procs) * nb + nb.min(len % (nb * procs));
        let documented = |(rows, cols): (usize, usize)| {
            let integers = 7 * n + 8 * q + 2;
            if T::IS_COMPLEX {
                [n + (longest(n, p) + longest(n.max(nb).max(2), q) + nb) * nb, 1 + 9 * n + 3 * rows * cols, integers]
            } else {
                [2 * n + (1 + 6 * n + 2 * rows * cols).max(3 * n + nb * (rows + 1).max(3)), 0, integers]
            }
        };
        let most = documented((longest(n, p), longest(n, q)));
        let own = documented(self.a.layout([self.n; 2]).local_shape(grid).ok()?);
        // Its back-transformation takes panels that the formula leaves out.
        let margin = nb * (longest(n, p) + longest(n, q) + 2 * nb) + 4 * n;
        let ample = [most[0].saturating_add(margin), most[1] + margin, most[2]];
        ample.iter().all(|&len| len < c_int::MAX as usize - 256).then_some(Needs { documented: own, ample })
    }

    /// Puts the lengths to allocate in the first element of each array that has one.
    ///
    /// # Safety
    /// The arrays are as long as their lengths say, and in a query have an element.
    unsafe fn answer(&self, needs: Option<Needs>) {
        let [work, rwork, iwork] = needs.map_or([1; 3], |needs| needs.ample);
        let exists = |len: c_int| len > 0 || self.is_query();
        // SAFETY: passed on to the caller.
        unsafe {
            if exists(self.work.len) {
                *self.work.start = rounded_up(work);
            }
            if let Some(array) = self.rwork.filter(|array| exists(array.len)) {
                *array.start = rounded_up(rwork);
            }
            if exists(self.iwork.len) {
                *self.iwork.start = iwork as c_int;
            }
        }
    }
}

impl<T: Scalar> Array<T> {
    /// # Safety
    /// The array is as long as it says, and nothing else uses it during the loan.
    unsafe fn lend<'a>(self) -> Loan<'a> {
        if self.len > 0 {
            // SAFETY: passed on to the caller.
            Loan::new(unsafe { std::slice::from_raw_parts_mut(self.start, self.len as usize) })
        } else {
            Loan::default()
        }
    }
}

/// The least element that is no less than `len`.
fn rounded_up<T: Scalar>(len: usize) -> T {
    let (exact, nearest) = (len as f64, real::<T>(len as f64));
    if nearest.parts().0 < exact { real(exact * (1.0 + epsilon::<T>() / 2.0)) } else { nearest }
}

/// What is wrong with a grid that is not square.
fn unless_square(grid: &Grid) -> Option<String> {
    let ((p, q), side) = (grid.shape(), (grid.size() as f64).sqrt().round() as usize);
    let advice =
        format!("the nearest square one is {side}x{side}; use that, or unset the variable to solve on any grid");
    (p != q).then(|| format!("SLATE_SCALAPACK_SQUARE_GRID=require refuses the {p}x{q} grid: {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_single_precision_answer_is_never_too_small() {
        for len in [24, 25, 27, 30].into_iter().flat_map(|power| (1 << power) - 300..(1 << power) + 300) {
            let answer = rounded_up::<f32>(len);
            assert!(answer as usize >= len && answer.next_down() as usize <= len, "{len}: {answer}");
        }
    }
}
