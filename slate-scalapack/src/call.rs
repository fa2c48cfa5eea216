//! The life of an intercepted call: it is served or forwarded, alike on all ranks of its grid.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate::{Context, ErrorKind, Matrix, Scalar};
use slate_core::comm::{abort, guarded};
use slate_core::context::machine_of;
use slate_core::scalar::real;
use slate_core::settings::say;

use crate::arguments::{Arguments, Output, Words};
use crate::descriptor::Operand;
use crate::reason::Reason;
use crate::report;
use crate::session::{NoSession, Objection, Position, Session};
use crate::shared::Shared;
use crate::sizes::Class;
use crate::workspace::{Needs, Workspace};

/// How a call ends before its routine's last line.
pub enum Exit {
    /// With all its arguments untouched.
    Forward(Reason),
    /// With the answer to its query, or with an error code.
    Answered,
}

pub type Outcome<R = ()> = Result<R, Exit>;

/// A call whose arguments are being read.
pub struct Incoming<'a> {
    routine: &'static str,
    pub args: Arguments<'a>,
    /// Whether this rank prints a line for it.
    reports: bool,
    session: Option<&'a Session>,
    info: Option<Output<c_int>>,
    /// What a function returns.
    result: f64,
}

/// A call on a grid that has a session.
pub struct Call<'a, 'b> {
    incoming: &'a mut Incoming<'b>,
    pub session: &'b Session,
    pub ctx: &'b Context,
    /// Whether ScaLAPACK can be relied on for it.
    can_forward: bool,
}

/// A call that ScaLAPACK is running for us.
#[derive(Clone, Copy)]
struct Forwarding {
    /// Whether this rank prints a line for it, and so for the calls nested in it.
    reports: bool,
}

thread_local! {
    /// The innermost on this thread.
    static FORWARDING: Cell<Option<Forwarding>> = const { Cell::new(None) };
}

/// Lets `serve` compute the call, or else runs `forward`. The result is that of a function.
///
/// # Safety
/// As for [`Arguments::new`].
#[inline(never)]
pub unsafe fn intercept<R: Scalar>(
    routine: &'static str,
    words: &Words,
    serve: fn(&mut Incoming<'_>) -> Outcome,
    forward: fn(&Words) -> R,
) -> R {
    let start = Instant::now();
    // SAFETY: passed on to the caller.
    let args = unsafe { Arguments::new(words) };
    let reports = FORWARDING.get().is_some_and(|outer| outer.reports);
    let mut incoming = Incoming { routine, args, reports, session: None, info: None, result: 0.0 };
    // All our arithmetic is in here. ScaLAPACK runs under the caller's traps, and what it returns is not touched: a
    // subroutine leaves any bits there.
    let served = guarded(routine, || match serve(&mut incoming) {
        Err(Exit::Forward(reason)) => Err(reason),
        outcome => {
            if let (Ok(()), Some(session)) = (outcome, incoming.session) {
                report::served(routine, &incoming.args, session, start.elapsed());
            }
            Ok(real(incoming.result))
        }
    });
    let reason = match served {
        Ok(result) => return result,
        Err(reason) => reason,
    };
    let reports = incoming.reports && !incoming.args.is_query;
    if reports {
        report::forwarding(routine, reason);
    }
    let outer = FORWARDING.replace(Some(Forwarding { reports }));
    let result = forward(words);
    FORWARDING.set(outer);
    if reports {
        report::forwarded(routine, reason, start.elapsed());
    }
    result
}

impl<'b> Incoming<'b> {
    /// Ends the arguments of a routine that has no INFO. Collective on a grid's first call.
    pub fn open(&mut self) -> Outcome<Call<'_, 'b>> {
        let forward = |reason: Reason| Err(Exit::Forward(reason));
        if FORWARDING.get().is_some() {
            return forward(Reason::Nested);
        }
        let Some(position) = self.args.first_matrix.and_then(|first| Position::in_grid(first.context)) else {
            return forward(Reason::Invalid("the context"));
        };
        // SAFETY: the grid is not freed during a call on it.
        let session = unsafe { Session::of(position) }.map_err(|NoSession { reason, reports }| {
            self.reports = reports;
            Exit::Forward(reason)
        })?;
        self.session = Some(session);
        self.reports = session.reports();
        if session.settings.disables(self.routine) {
            return forward(Reason::Disabled);
        }
        Ok(Call { incoming: self, session, ctx: &session.ctx, can_forward: true })
    }

    /// Reads INFO, and ends the arguments. Collective on a grid's first call.
    pub fn open_with_info(&mut self) -> Outcome<Call<'_, 'b>> {
        self.info = Some(self.args.output());
        self.args.shared.append(&mut self.args.extents);
        self.open()
    }

    /// Ends a call that would be forwarded, if only ScaLAPACK had the routine.
    pub fn reject(&self, reason: Reason) -> Exit {
        if self.session.is_none_or(Session::is_first) {
            say(&format!("error: {}: the call is {reason} (INFO = -1)", self.routine));
        }
        self.info.inspect(|info| info.set(-1));
        Exit::Answered
    }
}

impl Call<'_, '_> {
    /// The submatrix of this `shape`, if it is valid on this rank.
    pub fn wrap<'m, T: Scalar>(&self, operand: &Operand<T>, shape: [c_int; 2]) -> Result<Matrix<'m, T>, Reason> {
        let context = self.incoming.args.first_matrix.map_or(operand.context, |first| first.context);
        // SAFETY: the caller has given the array to the call. What is written overlaps no other operand.
        unsafe { operand.wrap(self.ctx.grid(), context, shape) }
    }

    /// A call that could be forwarded is invalid with less than it `needs`, as it is to ScaLAPACK.
    pub fn require_workspace<T: Scalar>(&mut self, workspace: &Workspace<T>, needs: Option<Needs>) {
        self.can_forward &= needs.is_some();
        let is_short = self.can_forward && needs.is_some_and(|needs| workspace.is_short_of(needs));
        self.incoming.args.require(!is_short, "the workspace is too short");
    }

    /// Goes on if the arguments are the same on all ranks, and valid on each. Collective.
    pub fn agree<R>(&self, operands: impl FnOnce() -> Result<R, Reason>) -> Outcome<R> {
        let Arguments { shared, invalid, .. } = &self.incoming.args;
        let own = invalid.map_or_else(operands, |what| Err(Reason::Invalid(what)));
        self.session.agree(shared, own).map_err(|objection| match objection {
            Objection::Forward(reason) => Exit::Forward(reason),
            Objection::Differs(Shared { position, name, .. }) => {
                self.refuse(-position, &format!("{name} differs between ranks; pass the same on all"))
            }
        })
    }

    /// Ends a call that is a query.
    pub fn unless_query<T: Scalar>(&self, workspace: &Workspace<T>, needs: Option<Needs>) -> Outcome {
        if !self.incoming.args.is_query {
            return Ok(());
        }
        workspace.answer(needs);
        self.set_info(0);
        Err(Exit::Answered)
    }

    /// Whether it is to be forwarded, since its `sizes` have a geometric mean under the setting, or else under that of its `class`.
    pub fn is_small(&self, sizes: &[c_int], class: Class) -> bool {
        let least = (self.session.settings.min_size.unwrap_or(class.least) as f64).powi(sizes.len() as i32);
        let is_under = sizes.iter().copied().map(f64::from).product::<f64>() < least;
        is_under && self.incoming.args.invalid.is_none() && self.can_forward
    }

    /// Forwards a call that [is small](Call::is_small), and keeps one on the host that is too small for GPUs that nobody asked for.
    pub fn unless_small<T: Scalar>(&mut self, sizes: &[c_int], class: Class) -> Outcome {
        if self.is_small(sizes, class) {
            return Err(Exit::Forward(Reason::Small));
        }
        let suits = |host: &&Context| class.suits_host::<T>(sizes, host.grid().size(), machine_of(&self.session.ctx));
        self.ctx = self.session.for_small_calls.as_ref().filter(suits).unwrap_or(self.ctx);
        Ok(())
    }

    /// Says that ScaLAPACK cannot be relied on for the call unless `holds`, as where it has rules of alignment.
    pub fn forwarding_only_if(self, holds: bool) -> Self {
        Self { can_forward: self.can_forward && holds, ..self }
    }

    /// Says that ScaLAPACK has no such routine.
    pub fn never_forwarding(self) -> Self {
        Self { can_forward: false, ..self }
    }

    pub fn set_info(&self, info: c_int) {
        self.incoming.info.inspect(|output| output.set(info));
    }

    pub fn set_result(&mut self, result: f64) {
        self.incoming.result = result;
    }

    /// Gives every rank an INFO, with one message. Without INFO, the job ends.
    pub fn refuse(&self, info: c_int, cause: &str) -> Exit {
        let routine = self.incoming.routine;
        if self.incoming.info.is_none() {
            abort(&format!("{routine}: {cause}"));
        }
        if self.session.is_first() {
            say(&format!("error: {routine}: {cause} (INFO = {info})"));
        }
        self.set_info(info);
        Exit::Answered
    }

    /// Sets INFO as a routine of the library has ended. A factorization that stopped at a pivot gives that number.
    pub fn conclude<R>(&self, result: slate::Result<R>) -> Outcome<Result<R, c_int>> {
        let failure = match result {
            Ok(value) => {
                self.set_info(0);
                return Ok(Ok(value));
            }
            Err(failure) => failure,
        };
        if let Some(index) = failure.index() {
            self.set_info(index as c_int + 1);
            return Ok(Err(index as c_int + 1));
        }
        let text = failure.to_string();
        let first = self.incoming.args.first_matrix.map_or(1, |first| first.position);
        Err(match failure.kind() {
            ErrorKind::OutOfMemory if self.can_forward => Exit::Forward(Reason::Memory),
            // All else has been compared. ScaLAPACK puts up with factors that ranks have rounded differently.
            ErrorKind::Inconsistent => Exit::Forward(Reason::Unsupported("a scalar differs between ranks")),
            // Few programs look at INFO, and none expects this.
            ErrorKind::Verification => abort(&text),
            ErrorKind::NotFinite => {
                let cause = text.split_once(": ").map_or(&*text, |(_, cause)| cause);
                self.refuse(-first - if failure.operand() == Some('B') { 4 } else { 0 }, cause)
            }
            _ => self.refuse(1, &text),
        })
    }

    /// The same for a routine whose outputs are all set.
    pub fn finish<R>(&self, result: slate::Result<R>) -> Outcome {
        self.conclude(result).map(|_| ())
    }
}
