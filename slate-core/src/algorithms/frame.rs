//! The frame that all routines share. It takes the caller's views, checks them, makes their matrices current on the
//! target, and runs the routine's plan and body on them.

use std::cell::Cell;
use std::marker::PhantomData;

use super::fallback::Fallback;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::dist::Structured;
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::layout::Span;
use crate::matrix::{Access, Operand};
use crate::scalar::Scalar;

/// An operand, or an optional operand, with its name in messages and what the routine does to it.
#[derive(Clone, Copy)]
pub(super) struct Use<O> {
    name: &'static str,
    operand: O,
    access: Option<Access>,
}

impl<O> Use<O> {
    /// An operand that is current on the target when the body starts.
    pub fn new(name: &'static str, operand: O, access: Access) -> Self {
        Self { name, operand, access: Some(access) }
    }

    /// An operand that the body [acquires](Operand::acquire) itself, once it knows that it will not fail first.
    pub fn late(name: &'static str, operand: O) -> Self {
        Self { name, operand, access: None }
    }
}

/// A [`Use`] as it stands in the flat list of a routine's operands.
type Listed<'a, T> = Use<Option<Operand<'a, T>>>;

/// The matrix on the target for each entry of that list.
type Matrices<T> = [Option<Structured<T>>];

/// A [`Use`], or an array or a pair of them. The plan and the body get their matrices in the same arrangement.
pub(super) trait Operands<'a, T: Scalar>: Copy {
    /// The same arrangement, with a matrix on the target in place of each operand.
    type Located: Copy;

    /// The number of entries in the flat list.
    const COUNT: usize;

    /// Appends the operands to the flat list.
    fn list(self, all: &mut Vec<Listed<'a, T>>);

    /// Arranges the first [`Self::COUNT`] matrices like the operands.
    fn arrange(matrices: &Matrices<T>) -> Self::Located;
}

impl<'a, T: Scalar> Operands<'a, T> for Use<Operand<'a, T>> {
    type Located = Structured<T>;
    const COUNT: usize = 1;

    fn list(self, all: &mut Vec<Listed<'a, T>>) {
        all.push(Use { name: self.name, operand: Some(self.operand), access: self.access });
    }

    fn arrange(matrices: &Matrices<T>) -> Self::Located {
        matrices[0].expect("the operand is not optional")
    }
}

impl<'a, T: Scalar> Operands<'a, T> for Listed<'a, T> {
    type Located = Option<Structured<T>>;
    const COUNT: usize = 1;

    fn list(self, all: &mut Vec<Self>) {
        all.push(self);
    }

    fn arrange(matrices: &Matrices<T>) -> Self::Located {
        matrices[0]
    }
}

impl<'a, T: Scalar, O: Operands<'a, T>, const N: usize> Operands<'a, T> for [O; N] {
    type Located = [O::Located; N];
    const COUNT: usize = N * O::COUNT;

    fn list(self, all: &mut Vec<Listed<'a, T>>) {
        for each in &self {
            each.list(all);
        }
    }

    fn arrange(matrices: &Matrices<T>) -> Self::Located {
        std::array::from_fn(|index| O::arrange(&matrices[index * O::COUNT..]))
    }
}

impl<'a, T: Scalar, First: Operands<'a, T>, Second: Operands<'a, T>> Operands<'a, T> for (First, Second) {
    type Located = (First::Located, Second::Located);
    const COUNT: usize = First::COUNT + Second::COUNT;

    fn list(self, all: &mut Vec<Listed<'a, T>>) {
        self.0.list(all);
        self.1.list(all);
    }

    fn arrange(matrices: &Matrices<T>) -> Self::Located {
        (First::arrange(matrices), Second::arrange(&matrices[First::COUNT..]))
    }
}

/// Describes one call of a routine, and runs it.
pub(super) struct Frame<'a, T: Scalar, O> {
    call: Call<'a, T>,
    arrangement: PhantomData<O>,
}

/// The part of a [`Frame`] that is the same for all routines, so that it is compiled only once for each element type.
struct Call<'a, T: Scalar> {
    arguments: Arguments,
    uses: Vec<Listed<'a, T>>,
    fallback: Fallback,
    loan: Loan<'a>,
    /// The first fault in the call that its views have shown.
    validity: Result<()>,
    multiply_adds: Option<f64>,
}

impl<'a, T: Scalar, O: Operands<'a, T>> Frame<'a, T, O> {
    /// `arguments` holds the routine's arguments other than its operands. All ranks must agree on both.
    pub fn new(arguments: Arguments, operands: O) -> Self {
        let mut uses = Vec::new();
        operands.list(&mut uses);
        Self { call: Call::new(arguments, uses), arrangement: PhantomData }
    }

    /// Sets what the routine does if the GPUs have too little memory. By default it runs on the host.
    pub fn falling_back_on(mut self, fallback: Fallback) -> Self {
        self.call.fallback = fallback;
        self
    }

    /// Lets the workspace use arrays that the caller has lent.
    pub fn borrowing(mut self, loan: Loan<'a>) -> Self {
        self.call.loan = loan;
        self
    }

    /// Lets the routine report its progress. `multiply_adds` is the total over all ranks.
    pub fn expecting(mut self, multiply_adds: f64) -> Self {
        self.call.multiply_adds = Some(multiply_adds);
        self
    }

    /// Adds a check of the arguments. If it fails on any rank, the routine returns its error on all ranks.
    pub fn requiring(mut self, check: impl FnOnce() -> Result<()>) -> Self {
        if self.call.validity.is_ok() {
            self.call.validity = without_traps(check);
        }
        self
    }

    /// Requires that the first operand is square, and that all others have as many rows.
    pub fn square(mut self) -> Self {
        if self.call.validity.is_ok() {
            self.call.validity = self.call.check_square();
        }
        self
    }

    /// Checks the call on all ranks, and runs nothing. A routine that is made of other routines calls this before its
    /// first step changes anything. Collective.
    pub fn check(self, ctx: &Context) -> Result<()> {
        let Call { arguments, uses, validity, .. } = self.call;
        let require_grid = |each: &Listed<'a, T>| each.operand.map_or(Ok(()), |it| it.require_grid_of(ctx, each.name));
        ctx.comm(Span::All).agree(&arguments, validity.and_then(|()| uses.iter().try_for_each(require_grid)))
    }

    /// Runs `plan` and `body` as [`Context::routine`] does. If a GPU has too little memory, it tries again by the
    /// routine's [`Fallback`]. Collective.
    pub fn run<P, R>(
        self,
        ctx: &Context,
        plan: impl Fn(O::Located, &mut Arena<'_>) -> P,
        body: impl Fn(&Context, O::Located, P) -> Result<R>,
    ) -> Result<R> {
        let buffers = Cell::new(None);
        let result = Cell::new(None);
        self.call.run(
            ctx,
            &|matrices, arena| buffers.set(Some(plan(O::arrange(matrices), arena))),
            &|ctx, matrices| {
                result.set(Some(body(ctx, O::arrange(matrices), buffers.take().expect("the plan has run"))?));
                Ok(())
            },
        )?;
        Ok(result.take().expect("the body has succeeded"))
    }
}

impl<'a, T: Scalar> Call<'a, T> {
    #[inline(never)]
    fn new(mut arguments: Arguments, uses: Vec<Listed<'a, T>>) -> Self {
        for each in &uses {
            arguments = arguments.with(each.name, each.operand.map(|operand| operand.signature()));
        }
        Self { arguments, uses, fallback: Fallback::Host, loan: Loan::default(), validity: Ok(()), multiply_adds: None }
    }

    fn check_square(&self) -> Result<()> {
        let mut shapes = self.uses.iter().filter_map(|each| Some((each.name, each.operand?.shape())));
        let (name, (n, cols)) = shapes.next().expect("a routine has an operand");
        ensure!(n == cols, Shape, "{name} is {n} x {cols}, but must be square");
        for (other, (rows, cols)) in shapes {
            ensure!(rows == n, Shape, "{name} has order {n}, which does not fit the {rows} x {cols} of {other}");
        }
        Ok(())
    }

    /// Checks the call on this rank, and finds each operand's matrix on the target.
    fn locate(&self, ctx: &Context) -> Result<Vec<Option<Structured<T>>>> {
        self.validity.clone()?;
        let locate = |name: &str, operand: Operand<'a, T>| Ok(operand.locate(ctx, name)?.seen_as(operand.kind));
        self.uses.iter().map(|each| each.operand.map(|operand| locate(each.name, operand)).transpose()).collect()
    }

    #[inline(never)]
    fn run(
        &self,
        ctx: &Context,
        plan: &dyn Fn(&Matrices<T>, &mut Arena<'_>),
        body: &dyn Fn(&Context, &Matrices<T>) -> Result<()>,
    ) -> Result<()> {
        let operands = Vec::from_iter(self.uses.iter().filter_map(|each| each.operand));
        self.fallback.run_with_retries(ctx, &operands, &|ctx| {
            let acquire_and_run = |matrices: Vec<_>, ()| {
                for (operand, access) in self.uses.iter().filter_map(|each| each.operand.zip(each.access)) {
                    operand.acquire(ctx, access);
                }
                if let Some(multiply_adds) = self.multiply_adds {
                    ctx.expect(|| vec![ctx.products::<T>(self.arguments.routine(), multiply_adds)]);
                }
                body(ctx, &matrices)
            };
            let check = || self.locate(ctx);
            ctx.routine(&self.arguments, self.loan, check, |matrices, arena| plan(matrices, arena), acquire_and_run)
        })
    }
}

/// The multiply-adds of a solve with two triangular factors, for right-hand sides of this shape.
pub(super) fn solving_work((n, k): (usize, usize)) -> f64 {
    (n as f64).powi(2) * k as f64
}

/// The multiply-adds of Gaussian elimination. A Cholesky factorization takes half as many, and QR twice as many.
pub(super) fn elimination_work((m, n): (usize, usize)) -> f64 {
    let long = m.max(n) as f64;
    let short = m.min(n) as f64;
    short * short * (long - short / 3.0) / 2.0
}
