//! Nonblocking messages in flight, and waiting for them.

use std::marker::PhantomData;
use std::time::Instant;

use super::abi::{Handle, Status};
use super::abort::abort;
use super::call::call;
use crate::meter::count_waiting;
use crate::tuning::messages::{LONGEST_REST, RESTING_DIVISOR, SHORT_WAIT, SHORTEST_REST, SPIN_TIME};

/// What a thread does while it waits for messages. It does a small piece of work, and returns whether there was any.
pub type Idle<'a> = &'a dyn Fn() -> bool;

/// An [`Idle`] for a thread that has nothing else to do.
pub const NO_WORK: Idle<'static> = &|| false;

/// Returns an [`Idle`] for a rank that waits while others do a whole stage. It sleeps for a small part of the time that
/// it has waited, which leaves its core to ranks that share it.
pub(crate) fn resting() -> impl Fn() -> bool {
    let start = Instant::now();
    move || {
        let waited = start.elapsed();
        if waited > RESTING_DIVISOR * SHORTEST_REST {
            std::thread::sleep((waited / RESTING_DIVISOR).min(LONGEST_REST));
        }
        false
    }
}

/// Messages in flight. Only `unsafe` functions return one, and their callers must keep the buffers until it completes.
#[must_use]
#[derive(Default)]
pub struct Pending {
    requests: Vec<Handle>,
    thread_bound: PhantomData<*const ()>,
}

impl Pending {
    /// Starts one request for each of the `parts`, by calling `start`.
    pub(super) fn each<P>(parts: impl IntoIterator<Item = P>, mut start: impl FnMut(P, &mut Handle)) -> Self {
        let requests = parts.into_iter().map(|part| {
            let mut request = Handle::default();
            start(part, &mut request);
            request
        });
        Self { requests: requests.collect(), thread_bound: PhantomData }
    }

    /// Lets MPI make progress, and returns whether all the messages have completed.
    pub fn test(&mut self) -> bool {
        // Testing any one request makes progress on all of them.
        while let Some(request) = self.requests.last_mut() {
            let mut done = 0;
            // SAFETY: the request is live.
            unsafe { call!(MPI_Test(request, &mut done, &mut Status::default())) };
            if done == 0 {
                return false;
            }
            self.requests.pop();
        }
        true
    }

    /// Waits for the messages, and calls `idle` in the meantime. If that has no work, the thread yields its core, in
    /// case another rank needs it.
    pub(crate) fn wait_working(mut self, idle: Idle<'_>) {
        if self.test() {
            return;
        }
        let mut since = Instant::now();
        let mut polled = since;
        while !self.test() {
            let now = Instant::now();
            // Some MPIs yield the core while they poll. In a short wait, yielding again would only delay the next poll.
            let has_yielded = now - std::mem::replace(&mut polled, now) > SPIN_TIME && now - since < SHORT_WAIT;
            if now - since < SPIN_TIME {
                continue;
            }
            if idle() {
                count_waiting(since, now - since);
                since = Instant::now();
                polled = since;
            } else if !has_yielded {
                std::thread::yield_now();
                polled = Instant::now();
            }
        }
        count_waiting(since, since.elapsed());
    }

    /// Waits for the messages.
    pub fn wait(self) {
        self.wait_working(NO_WORK);
    }
}

impl Drop for Pending {
    /// Waits for the messages, so that an early return or a panic cannot free a buffer that MPI is using.
    fn drop(&mut self) {
        if self.requests.is_empty() {
            return;
        }
        if std::thread::panicking() {
            abort("a panic while messages were under way");
        }
        std::mem::take(self).wait();
    }
}

impl FromIterator<Self> for Pending {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, mut part| {
            all.requests.append(&mut part.requests);
            all
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::comm::{Grid, RawSlice, communicator};

    #[test]
    fn a_receive_that_is_dropped_has_arrived() {
        slate_testkit::on_ranks(&[2], || {
            let grid = Grid::world().unwrap();
            let all = communicator(&grid, crate::layout::Span::All);
            let mut data = vec![all.rank() as u8; 1 << 20];
            if all.rank() == 0 {
                // SAFETY: the vector outlives the message.
                drop(unsafe { all.receive_raw(RawSlice::new(&raw mut *data), 1) });
            } else {
                all.send(&data, 0);
            }
            assert!(data.iter().all(|&x| x == 1));
        });
    }
}
