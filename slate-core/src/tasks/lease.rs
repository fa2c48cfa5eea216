//! A pool of thread teams. A routine has exclusive use of one team while it runs.
//!
//! Programs create new grids all the time, so teams belong to the process, and are kept here between routines. Routines
//! that run concurrently get a team each, whether they run on two threads or one runs in the other's progress callback.
//! They could not share a team, because the chunks of a bulge chase block their workers while they wait for other
//! ranks.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Cores, Team};
use crate::comm::whereabouts;
use crate::error::Result;

/// Locks the list of idle teams. The most recently used team is last.
fn idle_teams() -> MutexGuard<'static, Vec<Team>> {
    static IDLE: Mutex<Vec<Team>> = Mutex::new(Vec::new());
    let mut teams = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
    if teams.first().is_some_and(|team| team.process.is_ancestor()) {
        // The teams' workers do not exist in a forked child, and may have held locks at the fork. So leak the teams.
        std::mem::forget(std::mem::take(&mut *teams));
    }
    teams
}

thread_local!(static INNERMOST: RefCell<Option<Rc<Team>>> = const { RefCell::new(None) });

/// The use of a team by this thread. The team is idle again when its last lease is dropped.
pub(crate) struct Lease {
    /// Present until the lease is dropped.
    team: Option<Rc<Team>>,
    /// The team of the enclosing lease on this thread, which becomes current again when this lease is dropped.
    outer: Option<Rc<Team>>,
}

impl Lease {
    /// Leases an idle team that has `threads` threads, or else starts a new one on `cores`.
    pub fn new(threads: usize, cores: Cores) -> Result<Self> {
        let idle = {
            let mut teams = idle_teams();
            teams.iter().rposition(|team| team.threads() == threads).map(|index| teams.remove(index))
        };
        let team = idle.map_or_else(|| Team::start(threads, cores, whereabouts()), Ok)?;
        Ok(Self::of(Rc::new(team)))
    }

    /// Leases a team for work that has no context: the team of the routine that this thread is running, or else the
    /// most recently used idle team.
    ///
    /// Returns `None` if there is no team. It also does so while the thread is exiting, when a matrix may still be
    /// dropped.
    pub fn current_or_idle() -> Option<Self> {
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
