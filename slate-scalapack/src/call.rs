//! The life of an intercepted call: it is served or forwarded, alike on all ranks of its grid.

use std::cell::Cell;
use std::ffi::c_int;
use std::time::Instant;

use slate::{Context, ErrorKind, Matrix, Scalar};
use slate_arguments::descriptor::Operand;
use slate_arguments::reason::{Fault, Reason};
use slate_arguments::shared::Shared;
use slate_core::comm::{abort, attach, guarded};
use slate_core::context::{Record, latest, machine_of};
use slate_core::scalar::real;
use slate_core::settings::warn_once;

use crate::arguments::{Arguments, Words};
use crate::blacs;
use crate::report;
use crate::session::{NoSession, Objection, Session};
use crate::settings::{Verbosity, is_first_in_job};
use crate::sizes::Class;
use crate::status::Status;
use crate::summary::{is_elpas, way_to_scalapack};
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
    /// Whether the process has a routine to forward it to.
    has_original: bool,
    /// This rank's.
    verbosity: Verbosity,
    session: Option<&'a Session>,
    status: Status,
    /// That of its main routine, where others follow that.
    record: Option<Record>,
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

thread_local! {
    /// The verbosity of the forwarded call that this thread is in, which holds for the calls nested in it.
    static FORWARDING: Cell<Option<Verbosity>> = const { Cell::new(None) };
}

/// Lets `serve` compute the call, or else runs `forward`, if the process `has_original`. The result is that of a function.
///
/// # Safety
/// As for [`Arguments::new`].
#[inline(never)]
pub unsafe fn intercept<R: Scalar>(
    routine: &'static str,
    words: &Words,
    serve: fn(&mut Incoming<'_>) -> Outcome,
    forward: fn(&Words) -> R,
    has_original: bool,
) -> R {
    let start = Instant::now();
    // SAFETY: passed on to the caller.
    let args = unsafe { Arguments::new(words) };
    let verbosity = FORWARDING.get().unwrap_or(Verbosity::Quiet);
    let mut incoming = Incoming {
        routine,
        args,
        has_original,
        verbosity,
        session: None,
        status: Status::Absent,
        record: None,
        result: 0.0,
    };
    // All our arithmetic is in here. ScaLAPACK runs under the caller's traps, and what it returns is not touched: a
    // subroutine leaves any bits there.
    let served = guarded(routine, || {
        match (serve(&mut incoming), incoming.session) {
            (Err(Exit::Forward(reason)), _) if has_original => return Err(reason),
            (Err(Exit::Forward(reason)), _) => incoming.fail_as_scalapack(reason),
            (Ok(()), Some(session)) => {
                report::served(routine, &incoming.args, session, incoming.record.take(), start.elapsed())
            }
            _ => {}
        }
        Ok(real(incoming.result))
    });
    served.unwrap_or_else(|reason| {
        if is_elpas(routine)
            && matches!(reason, Reason::Unsupported(_))
            && incoming.session.map_or_else(is_first_in_job, Session::is_first)
        {
            warn_once(&format!("{routine} is left to ELPA, as {reason}; to have it served, {}", way_to_scalapack()));
        }
        let verbosity = if incoming.args.is_query { Verbosity::Quiet } else { incoming.verbosity };
        let outer = FORWARDING.replace(Some(verbosity));
        let result = report::forwarded(routine, reason, verbosity, start, || forward(words));
        FORWARDING.set(outer);
        result
    })
}

impl<'b> Incoming<'b> {
    /// Ends the arguments of a routine that has no INFO. Collective on a grid's first call.
    pub fn open(&mut self) -> Outcome<Call<'_, 'b>> {
        self.open_on_blacs(Status::Absent)
    }

    /// Reads INFO, and ends the arguments. Collective on a grid's first call.
    pub fn open_with_info(&mut self) -> Outcome<Call<'_, 'b>> {
        let info = self.args.output();
        self.args.shared.append(&mut self.args.extents);
        self.open_on_blacs(Status::Info(info))
    }

    fn open_on_blacs(&mut self, status: Status) -> Outcome<Call<'_, 'b>> {
        let first = self.args.first_matrix.expect("every routine has a matrix");
        // SAFETY: the grid is not freed during a call on it.
        self.open_on(status, || unsafe { blacs::session(first) })
    }

    /// Ends the arguments of a call on some `session`.
    pub fn open_on(
        &mut self,
        status: Status,
        session: impl FnOnce() -> Result<&'b Session, NoSession>,
    ) -> Outcome<Call<'_, 'b>> {
        self.status = status;
        if self.has_original && FORWARDING.get().is_some() {
            return Err(Exit::Forward(Reason::Nested));
        }
        let session = session().map_err(|NoSession { reason, verbosity }| {
            self.verbosity = verbosity;
            Exit::Forward(reason)
        })?;
        session.enter();
        self.session = Some(session);
        self.verbosity = session.verbosity();
        if self.has_original && session.settings.disables(self.routine) {
            return Err(Exit::Forward(Reason::Disabled));
        }
        Ok(Call { incoming: self, session, ctx: &session.ctx, can_forward: true })
    }

    /// Ends a call that would be forwarded, if only the process had the routine.
    pub fn reject(&self, reason: Reason, info: c_int) -> Exit {
        // Outside a grid nothing has taken MPI yet, which ends a job better than a signal does.
        let _ = attach();
        // An INFO of 64 bits cannot be set.
        let status = if reason == blacs::WIDE_INTEGERS { Status::Absent } else { self.status };
        let message = match reason {
            Reason::Invalid(Fault { position, .. }) => {
                format!("the call is {reason}: parameter number {position} had an illegal value")
            }
            _ => format!("the call is {reason}, and the program has no other {}", self.routine),
        };
        status.fail(info, &format!("{}: {message}", self.routine), self.session.is_none_or(Session::is_first));
        Exit::Answered
    }

    /// The same, with ScaLAPACK's INFO and its error handler.
    fn fail_as_scalapack(&self, reason: Reason) {
        let position = if let Reason::Invalid(fault) = reason { fault.position } else { 1 };
        self.reject(reason, -position);
        if let (Reason::Invalid(_), Some(first)) = (reason, self.args.first_matrix) {
            blacs::pxerbla(first.context, self.routine, position);
        }
    }
}

impl Call<'_, '_> {
    /// The submatrix of this `shape`, if it is valid on this rank.
    pub fn wrap<'m, T: Scalar>(&self, operand: &Operand<T>, shape: [c_int; 2]) -> Result<Matrix<'m, T>, Reason> {
        let args = &self.incoming.args;
        let context = args.first_matrix.map_or(operand.context, |first| first.context);
        let blamed = |len: c_int| {
            let size = args.shared.iter().find(|argument| argument.is_size() && argument.value == len);
            size.map_or(operand.position, |size| size.position)
        };
        // SAFETY: the caller has given the array to the call. What is written overlaps no other operand.
        unsafe { operand.wrap(self.ctx.grid(), context, shape, blamed) }
    }

    /// A call that could be forwarded is invalid with less than it `needs`, as it is to ScaLAPACK.
    pub fn require_workspace<T: Scalar>(&mut self, workspace: &Workspace<T>, needs: Option<Needs>) {
        self.can_forward &= needs.is_some();
        if let Some(position) = needs.filter(|_| self.can_forward).and_then(|needs| workspace.short_of(needs)) {
            self.incoming.args.require_at(position, false, "the workspace is too short");
        }
    }

    /// Goes on if the arguments are the same on all ranks, and valid on each. Collective.
    pub fn agree<R>(&self, operands: impl FnOnce() -> Result<R, Reason>) -> Outcome<R> {
        let Arguments { shared, invalid, .. } = &self.incoming.args;
        let own = invalid.map_or_else(operands, |fault| Err(Reason::Invalid(fault)));
        self.session.agree(shared, own).map_err(|objection| match objection {
            Objection::Forward(reason) => Exit::Forward(reason),
            Objection::Differs(Shared { position, name, .. }) => {
                self.refuse(-position, &format!("{name} differs between ranks; pass the same on all"))
            }
        })
    }

    /// The first rank's scalars, if the call cannot be left to a PBLAS, which lets ranks round theirs differently. Collective.
    pub fn alike<T: Scalar, const N: usize>(&self, mut scalars: [T; N]) -> [T; N] {
        if !self.incoming.has_original {
            self.session.all().broadcast(&mut scalars, 0).wait();
        }
        scalars
    }

    /// Ends a call that is a query. The answer depends on whether a call of these `sizes` [is small](Call::is_small).
    pub fn unless_query<T: Scalar>(
        &self,
        workspace: &Workspace<T>,
        needs: Option<Needs>,
        sizes: &[c_int],
        class: Class,
    ) -> Outcome {
        if !self.incoming.args.is_query {
            return Ok(());
        }
        workspace.answer_with(needs.map(|needs| if self.is_small(sizes, class) { needs.ample } else { needs.served }));
        self.set_info(0);
        Err(Exit::Answered)
    }

    /// Whether it is to be forwarded, since its `sizes` have a geometric mean under the setting, or else under that of its `class`.
    pub fn is_small(&self, sizes: &[c_int], class: Class) -> bool {
        let least = (self.session.settings.min_size.unwrap_or(class.least) as f64).powi(sizes.len() as i32);
        let is_under = sizes.iter().copied().map(f64::from).product::<f64>() < least;
        is_under && self.incoming.args.invalid.is_none() && self.may_forward()
    }

    fn may_forward(&self) -> bool {
        self.can_forward && self.incoming.has_original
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

    /// [`Call::unless_query`], and then [`Call::unless_small`].
    pub fn unless_query_or_small<T: Scalar>(
        &mut self,
        workspace: &Workspace<T>,
        needs: Option<Needs>,
        sizes: &[c_int],
        class: Class,
    ) -> Outcome {
        self.unless_query(workspace, needs, sizes, class)?;
        self.unless_small::<T>(sizes, class)
    }

    /// Says that ScaLAPACK cannot be relied on for the call unless `holds`, as where it has rules of alignment.
    pub fn forwarding_only_if(self, holds: bool) -> Self {
        Self { can_forward: self.can_forward && holds, ..self }
    }

    /// Says that ScaLAPACK has no such routine, or that the arguments have been changed.
    pub fn never_forwarding(self) -> Self {
        Self { can_forward: false, ..self }
    }

    pub fn set_info(&self, info: c_int) {
        self.incoming.status.set(info);
    }

    /// Makes the latest routine the one whose stages are reported.
    pub fn report_latest(&mut self) {
        self.incoming.record = Some(latest(&self.session.ctx));
    }

    pub fn set_result(&mut self, result: f64) {
        self.incoming.result = result;
    }

    /// Gives every rank an INFO, with one message. Without INFO, the job ends.
    pub fn refuse(&self, info: c_int, cause: &str) -> Exit {
        self.incoming.status.fail(info, &format!("{}: {cause}", self.incoming.routine), self.session.is_first());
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
            ErrorKind::OutOfMemory if self.may_forward() => Exit::Forward(Reason::Memory),
            // All else has been compared. ScaLAPACK puts up with factors that ranks have rounded differently.
            ErrorKind::Inconsistent => Exit::Forward(Reason::Unsupported("a scalar differs between ranks")),
            // Few programs look at INFO, and none expects a wrong result, or that a required GPU cannot be had.
            ErrorKind::Verification | ErrorKind::Unavailable => abort(&text),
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
