//! What all routines share: from the caller's views to matrices on the device.

use std::marker::PhantomData;

use super::fallback::Fallback;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::dist::Structured;
use crate::error::{Result, ensure};
use crate::fenv::without_traps;
use crate::matrix::{Access, Operand};
use crate::scalar::Scalar;

/// An operand, or an optional one, with its name in messages and what the routine does to it.
#[derive(Clone, Copy)]
pub(super) struct Use<O> {
    name: &'static str,
    operand: O,
    access: Option<Access>,
}

impl<O> Use<O> {
    /// One that is current on the device when the body starts.
    pub fn new(name: &'static str, operand: O, access: Access) -> Self {
        Self { name, operand, access: Some(access) }
    }

    /// One that the body [acquires](Operand::acquire) itself, once it knows that it will not fail first.
    pub fn late(name: &'static str, operand: O) -> Self {
        Self { name, operand, access: None }
    }

    fn holding<P>(&self, operand: P) -> Use<P> {
        Use { name: self.name, operand, access: self.access }
    }
}

/// A [`Use`], or an array or a pair of such. The plan and the body get the same arrangement of matrices.
pub(super) trait Operands<'a, T: Scalar>: Copy {
    type Located: Copy;

    fn list(&self) -> Vec<Use<Option<Operand<'a, T>>>>;

    fn locate(&self, ctx: &Context) -> Result<Self::Located>;
}

impl<'a, T: Scalar> Operands<'a, T> for Use<Operand<'a, T>> {
    type Located = Structured<T>;

    fn list(&self) -> Vec<Use<Option<Operand<'a, T>>>> {
        vec![self.holding(Some(self.operand))]
    }

    fn locate(&self, ctx: &Context) -> Result<Self::Located> {
        Ok(self.operand.locate(ctx, self.name)?.seen_as(self.operand.kind))
    }
}

impl<'a, T: Scalar> Operands<'a, T> for Use<Option<Operand<'a, T>>> {
    type Located = Option<Structured<T>>;

    fn list(&self) -> Vec<Self> {
        vec![*self]
    }

    fn locate(&self, ctx: &Context) -> Result<Self::Located> {
        self.operand.map(|operand| self.holding(operand).locate(ctx)).transpose()
    }
}

impl<'a, T: Scalar, O: Operands<'a, T>, const N: usize> Operands<'a, T> for [O; N] {
    type Located = [O::Located; N];

    fn list(&self) -> Vec<Use<Option<Operand<'a, T>>>> {
        self.iter().flat_map(O::list).collect()
    }

    fn locate(&self, ctx: &Context) -> Result<Self::Located> {
        let all = self.iter().map(|each| each.locate(ctx)).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| all[index]))
    }
}

impl<'a, T: Scalar, First: Operands<'a, T>, Second: Operands<'a, T>> Operands<'a, T> for (First, Second) {
    type Located = (First::Located, Second::Located);

    fn list(&self) -> Vec<Use<Option<Operand<'a, T>>>> {
        [self.0.list(), self.1.list()].concat()
    }

    fn locate(&self, ctx: &Context) -> Result<Self::Located> {
        Ok((self.0.locate(ctx)?, self.1.locate(ctx)?))
    }
}

pub(super) struct Frame<'a, T, O> {
    arguments: Arguments,
    operands: O,
    fallback: Fallback,
    loan: Loan<'a>,
    /// What is wrong with the call, as far as its views tell.
    validity: Result<()>,
    multiply_adds: Option<f64>,
    element: PhantomData<T>,
}

impl<'a, T: Scalar, O: Operands<'a, T>> Frame<'a, T, O> {
    /// `arguments` are those that are not among the operands.
    pub fn new(arguments: Arguments, operands: O) -> Self {
        let add = |all: Arguments, each: &Use<Option<Operand<'a, T>>>| {
            all.with(each.name, each.operand.map(|x| x.signature()))
        };
        Self {
            arguments: operands.list().iter().fold(arguments, add),
            operands,
            fallback: Fallback::Host,
            loan: Loan::default(),
            validity: Ok(()),
            multiply_adds: None,
            element: PhantomData,
        }
    }

    pub fn falling_back_on(self, fallback: Fallback) -> Self {
        Self { fallback, ..self }
    }

    pub fn borrowing(self, loan: Loan<'a>) -> Self {
        Self { loan, ..self }
    }

    /// Lets the routine show its progress, by the multiply-adds of all ranks together.
    pub fn expecting(self, multiply_adds: f64) -> Self {
        Self { multiply_adds: Some(multiply_adds), ..self }
    }

    pub fn requiring(self, check: impl FnOnce() -> Result<()>) -> Self {
        Self { validity: self.validity.and_then(|()| without_traps(check)), ..self }
    }

    /// Requires that the first operand is square, and that all others have as many rows.
    pub fn square(self) -> Self {
        let given = self.given();
        self.requiring(|| {
            let name = given[0].name;
            let (n, cols) = given[0].operand.shape();
            ensure!(n == cols, Shape, "{name} is {n} x {cols}, but must be square");
            for Use { name: other, operand, .. } in &given {
                let (rows, cols) = operand.shape();
                ensure!(rows == n, Shape, "{name} has order {n}, which does not fit the {rows} x {cols} of {other}");
            }
            Ok(())
        })
    }

    /// As [`Context::routine`], and then once more in the way of the fallback if a device is too small.
    pub fn run<P, R>(
        self,
        ctx: &Context,
        plan: impl Fn(O::Located, &mut Arena<'_>) -> P,
        body: impl Fn(&Context, O::Located, P) -> Result<R>,
    ) -> Result<R> {
        let given = self.given();
        self.fallback.guards(ctx, &Vec::from_iter(given.iter().map(|each| each.operand)), |ctx| {
            let check = || self.validity.clone().and_then(|()| self.operands.locate(ctx));
            ctx.routine(
                self.arguments.clone(),
                self.loan,
                check,
                |&located, arena| plan(located, arena),
                |located, work| {
                    for Use { operand, access, .. } in &given {
                        access.inspect(|&access| operand.acquire(ctx, access));
                    }
                    if let Some(multiply_adds) = self.multiply_adds {
                        ctx.expect(|| vec![ctx.products::<T>(self.arguments.routine(), multiply_adds)]);
                    }
                    body(ctx, located, work)
                },
            )
        })
    }

    /// The operands that are there.
    fn given(&self) -> Vec<Use<Operand<'a, T>>> {
        self.operands.list().iter().filter_map(|each| Some(each.holding(each.operand?))).collect()
    }
}

/// The multiply-adds of a solve with two triangles, for right-hand sides of this shape.
pub(super) fn solving_work((n, k): (usize, usize)) -> f64 {
    (n as f64).powi(2) * k as f64
}

/// Those of Gaussian elimination. Cholesky's method takes half, and QR twice as many.
pub(super) fn elimination_work((m, n): (usize, usize)) -> f64 {
    let long = m.max(n) as f64;
    let short = m.min(n) as f64;
    short * short * (long - short / 3.0) / 2.0
}
