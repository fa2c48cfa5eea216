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

/// The maximum number of thread blocks along one dimension of a launch. This is the limit that GPUs have along y.
/// Kernels cover any remaining work with grid-stride loops.
pub const MAX_BLOCKS: usize = 65535;

/// The dimensions of a thread block that multiplies a tile. They must match `TILE_DOWN` and `TILE_ACROSS` in the
/// kernels.
pub const TILE_THREADS: [usize; 2] = [32, 8];

/// The loaded kernel modules of one GPU, and a cache of the kernels' function handles.
pub struct Kernels {
    architecture: String,
    /// The module for each precision, which is loaded on first use.
    modules: [Cell<Option<Pointer>>; 4],
    functions: RefCell<HashMap<(usize, &'static CStr), Pointer>>,
}

impl Kernels {
    /// Loads the double-precision module at once, so that a broken compiler is found before any routine starts.
    pub fn new(api: &Api, architecture: String) -> Result<Self, String> {
        let kernels = Self { architecture, modules: Default::default(), functions: RefCell::default() };
        kernels.module(api, Precision::D)?;
        Ok(kernels)
    }

    fn module(&self, api: &Api, precision: Precision) -> Result<Pointer, String> {
        if let Some(module) = self.modules[precision as usize].get() {
            return Ok(module);
        }
        // The code is leaked, because a driver that loads modules lazily reads it later.
        let code = compile::code(api, &self.architecture, precision)?.leak();
        let mut module = null_mut();
        // SAFETY: `code` is the compiler's own output, and is never freed.
        unsafe { call!(api.runtime.load_module, (&mut module, code.as_mut_ptr().cast())) }
            .map_err(|failure| api.describe(&failure))?;
        self.modules[precision as usize].set(Some(module));
        Ok(module)
    }
}

/// The grid and thread block dimensions of a kernel launch.
#[derive(Clone, Copy)]
pub enum Threads {
    /// `Lines(len, lines)` has one thread for each of the `len` indices of each line.
    Lines(usize, usize),
    /// `Plane(rows, cols)` has one thread for each row and each group of a few columns.
    Plane(usize, usize),
    /// `Blocks(grid, block)` has at most `grid` thread blocks along x and y, each of exactly `block` threads.
    Blocks([usize; 2], [usize; 2]),
}

impl Threads {
    /// Returns the grid's dimensions along x and y, and a thread block's.
    pub fn dimensions(self) -> ([usize; 2], [usize; 2]) {
        const COLUMNS_EACH: usize = 8;
        let blocks = |count: usize, each: usize| count.div_ceil(each).clamp(1, MAX_BLOCKS);
        match self {
            Self::Lines(len, lines) => ([blocks(len, 64), blocks(lines, 1)], [64, 1]),
            Self::Plane(rows, cols) => ([blocks(rows, 64), blocks(cols, 4 * COLUMNS_EACH)], [64, 4]),
            Self::Blocks([x, y], block) => ([blocks(x, 1), blocks(y, 1)], block),
        }
    }
}

/// `launch!(gpu, T, c"name", threads, parameters...)` queues a kernel launch in the precision of `T`. Integer
/// parameters must be `usize`s, since the kernels take 64-bit integers.
macro_rules! launch {
    ($gpu:expr, $t:ty, $name:literal, $threads:expr, $($parameter:expr),+ $(,)?) => {
        $gpu.launch(<$t>::PRECISION, $name, $threads, &mut [$(std::ptr::from_ref(&$parameter).cast_mut().cast()),+])
    };
}
pub(crate) use launch;

impl Gpu {
    /// Returns the path of the cache file for the compiled kernels, or `None` if they cannot be cached.
    pub fn cached_code(&self, precision: Precision) -> Option<PathBuf> {
        compile::cached_file(self.api, &self.kernels.architecture, precision)
    }

    /// Queues a launch of the kernel `name` on the current lane's stream.
    ///
    /// # Safety
    /// `parameters` must point to values of the kernel's parameter types. Any memory that those values describe must
    /// belong to the operation.
    pub unsafe fn launch(
        &self,
        precision: Precision,
        name: &'static CStr,
        threads: Threads,
        parameters: &mut [Pointer],
    ) {
        let runtime = &self.api.runtime;
        let (grid, block) = threads.dimensions();
        let [[x, y], [across, down]] = [grid, block].map(|counts| counts.map(|count| count as c_uint));
        let function = *self.kernels.functions.borrow_mut().entry((precision as usize, name)).or_insert_with(|| {
            let module = self.kernels.module(self.api, precision).unwrap_or_else(|cause| self.fail(&cause));
            let mut function = null_mut();
            // SAFETY: `module` is loaded, and `name` is NUL-terminated.
            self.or_abort(unsafe { call!(runtime.kernel, (&mut function, module, name.as_ptr())) });
            function
        });
        // SAFETY: the caller guarantees that `parameters` match the kernel.
        self.or_abort(unsafe {
            call!(
                runtime.launch,
                (function, x, y, 1, across, down, 1, 0, self.lane().stream, parameters.as_mut_ptr(), null_mut())
            )
        });
    }
}
