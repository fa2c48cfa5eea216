//! Tracks which ELPA objects are being autotuned. Calls on those objects must be forwarded, because ELPA times them.
//!
//! A program may abandon autotuning before its last step, and a later object may get the same address. An entry is
//! therefore also removed by `elpa_autotune_set_best`, `elpa_autotune_deallocate` and `elpa_setup`.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks the map from the address of each object being tuned to the address of its autotuning state.
fn tunings() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    static TUNINGS: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());
    TUNINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Records an autotuning step. `goes_on` says whether more steps follow.
pub fn note_step(object: usize, state: usize, goes_on: bool) {
    if goes_on {
        tunings().insert(object, state);
    } else {
        forget(object);
    }
}

/// Removes the entry whose object or autotuning state is at `address`.
pub fn forget(address: usize) {
    tunings().retain(|&object, &mut state| object != address && state != address);
}

pub fn is_under_way(object: usize) -> bool {
    tunings().contains_key(&object)
}
