//! Which of ELPA's objects are being autotuned. Their calls must reach ELPA, which times them.
//!
//! A program may abandon a tuning, and a later object may get the same address. So a tuning is also forgotten when its best settings
//! are taken, when it is freed, and when an object is set up.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The address of each such object, and that of its tuning's state.
fn tunings() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static TUNINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    TUNINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Notes a step of a tuning, and whether more follow.
pub fn note_step(object: usize, state: usize, goes_on: bool) {
    if goes_on {
        tunings().insert(object, state);
    } else {
        forget(object);
    }
}

/// Forgets the tuning that has its object or its state at this `address`.
pub fn forget(address: usize) {
    tunings().retain(|&object, &mut state| object != address && state != address);
}

pub fn is_under_way(object: usize) -> bool {
    tunings().contains_key(&object)
}
