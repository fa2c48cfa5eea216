//! A routine has a team to itself while it runs.
//!
//! Codes make new grids all the time, so teams belong to the process, and wait here between routines. Routines that run at
//! once, on two threads or one within another's progress callback, get a team each. They could not share one: the chunks of
//! a bulge chase hold their workers while they wait for other ranks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Cores, Team};
use crate::comm::whereabouts;
use crate::error::Result;

/// The one that was used last comes last.
fn idle_teams() -> MutexGuard<'static, Vec<Team>> {
    static IDLE: Mutex<Vec<Team>> = Mutex::new(Vec::new());
    let mut teams = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    if teams.first().is_some_and(|team| team.process.is_ancestor()) {
        // Their workers do not exist in a forked child, and may have held locks when it was forked.
        std::mem::forget(std::mem::take(&mut *teams));
    }
    teams
}

thread_local!(static INNERMOST: RefCell<Option<Rc<Team>>> = const { RefCell::new(None) });

/// The use of a team by this thread. The team is idle again when its last lease is dropped.
pub(crate) struct Lease {
    /// Present until the lease is dropped.
    team: Option<Rc<Team>>,
    outer: Option<Rc<Team>>,
}

impl Lease {
    /// An idle team of `threads`, or else a new one on `cores`.
    pub fn new(threads: usize, cores: Cores) -> Result<Self> {
        let idle = {
            let mut teams = idle_teams();
            teams.iter().rposition(|team| team.threads() == threads).map(|index| teams.remove(index))
        };
        let team = idle.map_or_else(|| Team::start(threads, cores, whereabouts()), Ok)?;
        Ok(Self::of(Rc::new(team)))
    }

    /// For work that has no context: the team of the routine that this thread is in, or else the one that was used last.
    /// There is none as the thread ends, when a matrix may yet be dropped.
    pub fn at_hand() -> Option<Self> {
        let running = INNERMOST.try_with(|team| team.borrow().clone()).ok()?;
        running.or_else(|| idle_teams().pop().map(Rc::new)).map(Self::of)
    }

    fn of(team: Rc<Team>) -> Self {
        Self { outer: innermost_becomes(Some(team.clone())), team: Some(team) }
    }

    pub fn team(&self) -> &Rc<Team> {
        self.team.as_ref().expect("the lease is live")
    }
}

fn innermost_becomes(team: Option<Rc<Team>>) -> Option<Rc<Team>> {
    INNERMOST.try_with(|innermost| innermost.replace(team)).ok().flatten()
}

impl Drop for Lease {
    fn drop(&mut self) {
        innermost_becomes(self.outer.take());
        idle_teams().extend(self.team.take().and_then(Rc::into_inner));
    }
}
