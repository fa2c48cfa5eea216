//! Which kernels have passed their trials. A verdict is cached beside the code, for each model of GPU and its driver.

use slate_core::device::Kernel;
use slate_core::scalar::Precision;
use slate_core::settings::warn_once;

use super::cache::{hash, read_intact, write_whole};
use super::{Gpu, compile};

const PASSED: &[u8] = b"passed";
const FAILED: &[u8] = b"failed";

impl Gpu {
    /// The verdict on a kernel. `trial` gives it the first time, unless it has no memory to run in.
    pub fn verdict(&self, kernel: Kernel, precision: Precision, trial: impl FnOnce() -> Option<bool>) -> bool {
        let key = (kernel, precision);
        if let Some(&verdict) = self.verdicts.borrow().get(&key) {
            return verdict;
        }
        let setting = hash((&self.identity.model, self.api.driver(), self.api.libraries(), env!("CARGO_PKG_VERSION")));
        let code = compile::cached_file(self.api, &self.kernels.architecture, precision);
        let file = code.map(|code| code.with_extension(format!("{kernel:?}-{setting:016x}")));
        let cached = file.as_deref().and_then(read_intact).map(|text| text == PASSED);

        // A kernel is trusted during its own trial.
        self.verdicts.borrow_mut().insert(key, true);
        let Some(verdict) = cached.or_else(trial) else {
            self.verdicts.borrow_mut().remove(&key);
            return false;
        };
        self.verdicts.borrow_mut().insert(key, verdict);
        if let Some(file) = file.as_ref().filter(|_| cached.is_none()) {
            _ = write_whole(file, if verdict { PASSED } else { FAILED });
        }
        if !verdict {
            let again = file.map_or_else(String::new, |file| format!("; delete {} to try it again", file.display()));
            let model = &self.identity.model;
            warn_once(&format!("on the {model}, {} in precision {precision:?}{again}", consequence(kernel)));
        }
        verdict
    }
}

fn consequence(kernel: Kernel) -> &'static str {
    match kernel {
        Kernel::Chase => "the bulge chase failed its test, so the host does it",
        Kernel::Eliminate => "LU's panel failed its test, so the host factors it",
        Kernel::DenseSweeps => "the dense blocks of unmtr_hb2st failed their test, so thin ones are used",
    }
}
