//! Launches the kernels in `kernels/`, and sends them their tables.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ffi::{CStr, c_uint};
use std::ptr::null_mut;

use slate_core::scalar::Precision;

use super::{Gpu, compile};
use crate::vendor::Api;
use crate::vendor::table::{Pointer, call};

/// The most bytes in one table.
pub const LONGEST_TABLE: usize = 1 << 20;

/// Tables go round a ring of this size, in pinned memory and on the device. Each lap costs one wait.
const RING_BYTES: usize = 4 * LONGEST_TABLE;

/// No GPU takes more blocks than this across. Kernels stride over what is left.
const MOST_BLOCKS: usize = 65535;

pub struct Kernels {
    architecture: String,
    /// For each precision, once it is needed.
    modules: [Cell<Option<Pointer>>; 4],
    functions: RefCell<HashMap<(usize, &'static CStr), Pointer>>,
    pinned_ring: Pointer,
    device_ring: Pointer,
    ring_used: Cell<usize>,
}

impl Kernels {
    /// Loads one precision already, so that a compiler that does not work is found before any routine starts.
    pub fn new(api: &Api, architecture: String) -> Result<Self, String> {
        let (mut pinned_ring, mut device_ring, (modules, functions, ring_used)) =
            (null_mut(), null_mut(), Default::default());
        // SAFETY: plain allocations, which are never freed.
        unsafe {
            call!(api.runtime.allocate_pinned, (&mut pinned_ring, RING_BYTES, 0))
                .and(call!(api.runtime.allocate, (&mut device_ring, RING_BYTES)))
        }
        .map_err(|failure| api.describe(&failure))?;
        let kernels = Self { architecture, modules, functions, pinned_ring, device_ring, ring_used };
        kernels.module(api, Precision::D)?;
        Ok(kernels)
    }

    fn module(&self, api: &Api, precision: Precision) -> Result<Pointer, String> {
        if let Some(module) = self.modules[precision as usize].get() {
            return Ok(module);
        }
        // A driver that loads lazily reads the code later.
        let (code, mut module) =
            (compile::code(&api.compiler, api.vendor, &self.architecture, precision)?.leak(), null_mut());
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
    /// # Safety
    /// `parameters` point to values of the kernel's parameters, which describe memory that the operation owns.
    pub unsafe fn launch(
        &self,
        precision: Precision,
        name: &'static CStr,
        threads: Threads,
        parameters: &mut [Pointer],
    ) {
        let (runtime, [x, y, across, down]) = (&self.api.runtime, threads.shape());
        let function = *self.kernels.functions.borrow_mut().entry((precision as usize, name)).or_insert_with(|| {
            let (module, mut function) =
                (self.kernels.module(self.api, precision).unwrap_or_else(|cause| self.fail(&cause)), null_mut());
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

    /// Copies of the tables on the device, for the next launch. An empty one gets null.
    pub fn send_tables<E: Copy, const N: usize>(&self, tables: [&[E]; N]) -> [Pointer; N] {
        let (Kernels { pinned_ring, device_ring, ring_used, .. }, bytes) =
            (&self.kernels, tables.iter().map(|table| size_of_val(*table)).sum::<usize>());
        assert!(bytes <= N * LONGEST_TABLE && size_of::<E>().is_multiple_of(8));
        if ring_used.get() + bytes > RING_BYTES {
            self.wait_for_everything();
            ring_used.set(0);
        }
        let start = ring_used.get();
        let addresses = tables.map(|table| {
            let at = ring_used.replace(ring_used.get() + size_of_val(table));
            // SAFETY: this part of the ring is free until the next lap.
            unsafe { pinned_ring.byte_add(at).cast::<E>().copy_from(table.as_ptr(), table.len()) };
            if table.is_empty() { null_mut() } else { device_ring.wrapping_byte_add(at) }
        });
        if bytes > 0 {
            let [to, from] = [device_ring, pinned_ring].map(|ring| ring.wrapping_byte_add(start));
            // SAFETY: as above.
            self.must(unsafe { call!(self.api.runtime.upload, (to, from, bytes, self.lane().stream)) });
        }
        addresses
    }
}
