//! Launches the kernels in `kernels/`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, c_uint};
use std::path::PathBuf;
use std::ptr::null_mut;

use slate_core::scalar::Precision;

use super::{Gpu, compile};
use crate::vendor::Api;
use crate::vendor::table::{Pointer, call};

/// No GPU takes more blocks than this across. Kernels stride over what is left.
pub const MOST_BLOCKS: usize = 65535;

pub struct Kernels {
    architecture: String,
    /// For each precision, once it is needed.
    modules: [Cell<Option<Pointer>>; 4],
    functions: RefCell<HashMap<(usize, &'static CStr), Pointer>>,
}

impl Kernels {
    /// Loads one precision already, so that a compiler that does not work is found before any routine starts.
    pub fn new(api: &Api, architecture: String) -> Result<Self, String> {
        let kernels = Self { architecture, modules: Default::default(), functions: RefCell::default() };
        kernels.module(api, Precision::D)?;
        Ok(kernels)
    }

    fn module(&self, api: &Api, precision: Precision) -> Result<Pointer, String> {
        if let Some(module) = self.modules[precision as usize].get() {
            return Ok(module);
        }
        // A driver that loads lazily reads the code later.
        let code = compile::code(api, &self.architecture, precision)?.leak();
        let mut module = null_mut();
        // SAFETY: the compiler's own output.
        unsafe { call!(api.runtime.load_module, (&mut module, code.as_mut_ptr().cast())) }
            .map_err(|failure| api.describe(&failure))?;
        self.modules[precision as usize].set(Some(module));
        Ok(module)
    }
}

/// How many threads a kernel gets.
#[derive(Clone, Copy)]
pub enum Threads {
    /// One for each index of each line.
    Lines(usize, usize),
    /// One for each row and every few columns.
    Plane(usize, usize),
    /// Up to so many blocks along x and y, each with exactly so many threads along x and y.
    Blocks([usize; 2], [usize; 2]),
}

impl Threads {
    /// Blocks in x and y, and threads of a block in x and y.
    fn shape(self) -> [c_uint; 4] {
        const COLUMNS_EACH: usize = 8;
        let blocks = |count: usize, each: usize| count.div_ceil(each).clamp(1, MOST_BLOCKS);
        match self {
            Self::Lines(len, lines) => [blocks(len, 64), blocks(lines, 1), 64, 1],
            Self::Plane(rows, cols) => [blocks(rows, 64), blocks(cols, 4 * COLUMNS_EACH), 64, 4],
            Self::Blocks([x, y], [across, down]) => [blocks(x, 1), blocks(y, 1), across, down],
        }
        .map(|count| count as c_uint)
    }
}

/// `launch!(gpu, T, c"name", threads, parameters...)` queues a kernel. Its integers are `usize`s.
macro_rules! launch {
    ($gpu:expr, $t:ty, $name:literal, $threads:expr, $($parameter:expr),+ $(,)?) => {
        $gpu.launch(<$t>::PRECISION, $name, $threads, &mut [$(std::ptr::from_ref(&$parameter).cast_mut().cast()),+])
    };
}
pub(crate) use launch;

impl Gpu {
    /// Where the kernels' code is cached, if it can be.
    pub fn cached_code(&self, precision: Precision) -> Option<PathBuf> {
        compile::cached_file(self.api, &self.kernels.architecture, precision)
    }

    /// # Safety
    /// `parameters` point to values of the kernel's parameters, which describe memory that the operation owns.
    pub unsafe fn launch(
        &self,
        precision: Precision,
        name: &'static CStr,
        threads: Threads,
        parameters: &mut [Pointer],
    ) {
        let runtime = &self.api.runtime;
        let [x, y, across, down] = threads.shape();
        let function = *self.kernels.functions.borrow_mut().entry((precision as usize, name)).or_insert_with(|| {
            let module = self.kernels.module(self.api, precision).unwrap_or_else(|cause| self.fail(&cause));
            let mut function = null_mut();
            // SAFETY: a loaded module.
            self.must(unsafe { call!(runtime.kernel, (&mut function, module, name.as_ptr())) });
            function
        });
        // SAFETY: passed on to the caller.
        self.must(unsafe {
            call!(
                runtime.launch,
                (function, x, y, 1, across, down, 1, 0, self.lane().stream, parameters.as_mut_ptr(), null_mut())
            )
        });
    }
}
