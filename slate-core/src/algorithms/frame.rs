//! What the routines on a fixed set of operands share: from the caller's views to matrices on the device.

use super::fallback::Fallback;
use crate::comm::Arguments;
use crate::context::{Arena, Context, Loan};
use crate::dist::Structured;
use crate::error::{Result, ensure};
use crate::matrix::{Access, Operand};
use crate::scalar::Scalar;

/// An operand, its name in messages, and what the routine does to it.
pub(super) type Use<'a, T> = (&'static str, Operand<'a, T>, Access);

pub(super) struct Frame<'a, T: Scalar, const N: usize> {
    arguments: Arguments,
    uses: [Use<'a, T>; N],
    fallback: Fallback,
    /// What is wrong with the call, as far as its views tell.
    validity: Result<()>,
    multiply_adds: Option<f64>,
}

impl<'a, T: Scalar, const N: usize> Frame<'a, T, N> {
    /// `arguments` are those that are not among the operands.
    pub fn new(arguments: Arguments, uses: [Use<'a, T>; N]) -> Self {
        let arguments = uses.iter().fold(arguments, |all, (name, operand, _)| all.with(name, operand.signature()));
        Self { arguments, uses, fallback: Fallback::Host, validity: Ok(()), multiply_adds: None }
    }

    pub fn falling_back_on(self, fallback: Fallback) -> Self {
        Self { fallback, ..self }
    }

    /// Lets the routine show its progress, by the multiply-adds of all ranks together.
    pub fn expecting(self, multiply_adds: f64) -> Self {
        Self { multiply_adds: Some(multiply_adds), ..self }
    }

    pub fn requiring(self, check: impl FnOnce() -> Result<()>) -> Self {
        Self { validity: self.validity.and_then(|()| check()), ..self }
    }

    /// Requires that the first operand is square, and that all others have as many rows.
    pub fn square(self) -> Self {
        let (uses, (name, first, _)) = (self.uses, self.uses[0]);
        self.requiring(|| {
            let (n, cols) = first.shape();
            ensure!(n == cols, Shape, "{name} is {n} x {cols}, but must be square");
            for (other, (rows, cols)) in uses.map(|(name, operand, _)| (name, operand.shape())) {
                ensure!(rows == n, Shape, "{name} has order {n}, which does not fit the {rows} x {cols} of {other}");
            }
            Ok(())
        })
    }

    /// As [`Context::routine`]. The operands are current on the device when `body` starts.
    pub fn run<P, R>(
        self,
        ctx: &Context,
        plan: impl Fn([Structured<T>; N], &mut Arena<'_>) -> P,
        body: impl Fn(&Context, [Structured<T>; N], P) -> Result<R>,
    ) -> Result<R> {
        self.fallback.guards(ctx, &self.uses.map(|(_, operand, _)| operand), |ctx| {
            let locate = || {
                self.validity.clone()?;
                let located =
                    self.uses.iter().map(|(name, operand, _)| Ok(operand.locate(ctx, name)?.seen_as(operand.kind)));
                located.collect::<Result<Vec<_>>>().map(|all| std::array::from_fn(|index| all[index]))
            };
            ctx.routine(
                self.arguments.clone(),
                Loan::default(),
                locate,
                |&operands, arena| plan(operands, arena),
                |operands, work| {
                    self.uses.iter().for_each(|(_, operand, access)| operand.acquire(ctx, *access));
                    self.multiply_adds
                        .inspect(|&all| ctx.expect(|| vec![ctx.products::<T>(self.arguments.routine(), all)]));
                    body(ctx, operands, work)
                },
            )
        })
    }
}

/// The multiply-adds of a solve with two triangles, for right-hand sides of this shape.
pub(super) fn solving_work((n, k): (usize, usize)) -> f64 {
    (n as f64).powi(2) * k as f64
}

/// Those of Gaussian elimination. Cholesky's method takes half, and QR twice as many.
pub(super) fn elimination_work((m, n): (usize, usize)) -> f64 {
    let (long, short) = (m.max(n) as f64, m.min(n) as f64);
    short * short * (long - short / 3.0) / 2.0
}
