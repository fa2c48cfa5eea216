//! Tests some methods on the GPU before their first use. Such a test is called a *trial*. Its result is cached beside
//! the compiled kernels, for each combination of GPU model and libraries.

mod bench;

use std::rc::Rc;

use num_complex::Complex;
use slate_core::device::Device;
use slate_core::scalar::{Precision, Scalar};
use slate_core::settings::warn_once;
use slate_core::tuning::Tuning;

use crate::gpu::cache::{hash, read_intact, write_whole};
use crate::gpu::{Gpu, Method};
use bench::{Bench, agrees_with_host};

const PASSED: &[u8] = b"passed";
const FAILED: &[u8] = b"failed";

impl Method {
    /// Runs the method's trial, and returns whether it passed. Returns `None` if there is not enough memory.
    fn passes<T: Scalar>(self, gpu: Rc<dyn Device>) -> Option<bool> {
        match self {
            Self::Chase => agrees_with_host::<T>(gpu, Bench::chase::<T>),
            Self::Eliminate => agrees_with_host::<T>(gpu, Bench::eliminate::<T>),
            Self::DenseSweeps => agrees_with_host::<T>(gpu, Bench::sweep::<T>),
            Self::SlicedQr => agrees_with_host::<T>(gpu, Bench::factor::<T>),
        }
    }

    /// Returns two phrases for the warning about a failed trial: the method's name, and its fallback.
    fn warning_phrases(self) -> [&'static str; 2] {
        match self {
            Self::Chase => ["the bulge chase", "the host does it"],
            Self::Eliminate => ["LU's panel", "the host factors it"],
            Self::DenseSweeps => ["the back-transformation in dense blocks", "thin ones are used"],
            Self::SlicedQr => ["QR's panel in slices", "it goes a column at a time"],
        }
    }
}

impl Gpu {
    /// Returns whether a method has passed its trial. The first call may run the trial, which overwrites the lane's
    /// scratch. A trial submits its operations to `device`, which must return this GPU.
    pub fn has_passed(&self, method: Method, precision: Precision, device: fn() -> Option<Rc<dyn Device>>) -> bool {
        let key = (method, precision);
        if let Some(&verdict) = self.verdicts.borrow().get(&key) {
            return verdict;
        }
        let setting = hash((&self.identity.model, self.api.driver(), self.api.libraries(), env!("CARGO_PKG_VERSION")));
        let file = self.cached_code(precision).map(|code| code.with_extension(format!("{method:?}-{setting:016x}")));
        let cached = file.as_deref().and_then(read_intact).map(|text| text == PASSED);
        let verdict = cached.or_else(|| self.run_trial(method, precision, device()?));
        self.verdicts.borrow_mut().insert(key, verdict == Some(true));

        if let Some((file, passed)) = file.as_ref().zip(verdict).filter(|_| cached.is_none()) {
            _ = write_whole(file, if passed { PASSED } else { FAILED });
        }
        if verdict != Some(true) {
            let [subject, instead] = method.warning_phrases();
            let what = if verdict.is_some() { "failed its test" } else { "has no memory for its test" };
            let again = verdict
                .and(file)
                .map_or_else(String::new, |file| format!("; delete {} to try it again", file.display()));
            warn_once(&format!(
                "on the {}, in precision {precision:?}, {subject} {what}, so {instead}{again}",
                self.identity.model
            ));
        }
        verdict == Some(true)
    }

    /// Runs a method's trial. During the trial the GPU does no other work and is allowed to use the method. Its block
    /// sizes make a small input take the same paths as a large one. Returns `None` if the trial cannot be run.
    fn run_trial(&self, method: Method, precision: Precision, gpu: Rc<dyn Device>) -> Option<bool> {
        let _current = self.enter();
        self.wait_for_everything();
        let tuning = self.tuning.replace(Tuning { tile: 32, filling_tiles: 1, ..Tuning::GPU });
        self.verdicts.borrow_mut().insert((method, precision), true);
        let verdict = match precision {
            Precision::S => method.passes::<f32>(gpu),
            Precision::D => method.passes::<f64>(gpu),
            Precision::C => method.passes::<Complex<f32>>(gpu),
            Precision::Z => method.passes::<Complex<f64>>(gpu),
        };
        self.tuning.set(tuning);
        verdict
    }
}
