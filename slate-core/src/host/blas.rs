//! The serial gemm that the host's kernels call: the library's embedded gemm, or the gemm of an external BLAS.
//!
//! An external BLAS must be limited to one thread while our threads call it. Only MKL lets a thread set that limit for
//! itself alone. In the other libraries the limit also affects the program's own BLAS calls, so they are used only if
//! the user names them in `SLATE_BLAS`.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::{gemv, memory, product};
use crate::device::{Accuracy, Gemm, Masked};
use crate::layout::Block;
use crate::loader::{file_at, file_defining};
use crate::scalar::Scalar;
use crate::scalar::simd::{has_avx2, is_amd};
use crate::settings::{Reader, variable, warn_once};
use crate::tuning::host::MIN_ROWS_FOR_EMBEDDED_GEMM;

/// Fortran's `?gemm`. Integers are passed as 64 bits, which on a little-endian machine suits a
/// library with 32-bit integers too.
type GemmFn = unsafe extern "C" fn(
    *const u8,
    *const u8,
    *const i64,
    *const i64,
    *const i64,
    *const c_void,
    *const c_void,
    *const i64,
    *const c_void,
    *const i64,
    *const c_void,
    *mut c_void,
    *const i64,
    usize,
    usize,
);

/// The address space to allow for each thread that calls the BLAS. OpenBLAS maps a buffer of 128 MiB for each calling
/// thread, and retries for ever if the mapping fails.
const BUFFER_BYTES: usize = 132 << 20;

/// Symbols that identify the libraries that we know how to limit to one thread.
const OPENBLAS: &str = "openblas_get_parallel";
const MKL: &str = "MKL_Set_Num_Threads_Local";
const BLIS: &str = "bli_thread_set_num_threads";

/// A symbol that identifies FlexiBLAS, which we do not use. FlexiBLAS exports the threading functions of several
/// libraries, whichever back end it forwards to, so we cannot tell how to limit it to one thread.
const FLEXIBLAS: &str = "flexiblas_get_num_threads";

/// Returns whether `file` is Cray's LibSci, which is recognized by its file name. `libsci_acc` does not count: it is a
/// different library, which offloads work to a GPU.
fn is_libsci(file: &str) -> bool {
    file.rsplit('/').next().is_some_and(|name| name.starts_with("libsci_") && !name.starts_with("libsci_acc"))
}

/// A library's functions that get and set a thread count.
#[derive(Clone, Copy)]
struct Setting {
    get: unsafe extern "C" fn() -> c_int,
    set: unsafe extern "C" fn(i64),
}

/// How a library's thread count is set.
#[derive(Clone, Copy)]
enum Threading {
    /// The count is set for the whole process, or for the calling thread as in OpenMP. Both are set if the library may
    /// follow either one.
    Settings { of_process: Option<Setting>, of_thread: Option<Setting> },
    /// The count is set for the calling thread, by a function that returns the previous value.
    Swap(unsafe extern "C" fn(c_int) -> c_int),
    /// The library is serial and not thread-safe, so two of our threads must not call it at once.
    Exclusive,
}

/// An external BLAS library. It is never unloaded.
pub(crate) struct Loaded {
    gemm: [GemmFn; 4],
    threading: Threading,
}

/// The implementation of gemm to use.
pub(crate) enum Blas {
    Embedded,
    Loaded(Loaded),
}

/// A guard that sets a thread count to 1, and restores the previous count when dropped.
struct SingleThreaded {
    setting: Setting,
    threads: c_int,
    /// The calling thread's OpenMP setting, if changing `setting` also changes it, as happens in OpenBLAS. Its value is
    /// saved and restored around each change.
    disturbed: Option<Setting>,
}

impl SingleThreaded {
    fn new(setting: Setting, disturbed: Option<Setting>) -> Self {
        // SAFETY: `get` is the library's own getter, which takes no arguments, and the library stays loaded.
        let held = Self { setting, threads: unsafe { (setting.get)() }, disturbed };
        held.set(1);
        held
    }

    fn set(&self, threads: c_int) {
        if self.threads == 1 {
            return;
        }
        // SAFETY: these are the libraries' own getters and setters, and the libraries stay loaded.
        unsafe {
            let kept = self.disturbed.map(|other| (other.set, (other.get)()));
            (self.setting.set)(threads.into());
            kept.inspect(|&(set, threads)| set(threads.into()));
        }
    }
}

impl Drop for SingleThreaded {
    fn drop(&mut self) {
        self.set(self.threads);
    }
}

/// The state shared by all routines of this process that are using the external BLAS.
struct Users {
    threads: usize,
    /// The process-wide limit of one thread per call. The first routine sets it, and the last one lifts it.
    held: Option<SingleThreaded>,
}

fn users() -> MutexGuard<'static, Users> {
    static USERS: Mutex<Users> = Mutex::new(Users { threads: 0, held: None });
    USERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A guard that registers one routine's use of the external BLAS. It holds the routine's number of threads.
pub(super) struct InUse(usize);

impl InUse {
    /// Returns the most bytes that the BLAS may allocate for this routine and for those that run concurrently with it.
    pub fn buffers(&self) -> usize {
        if self.0 == 0 { 0 } else { users().threads * BUFFER_BYTES }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        let mut users = users();
        users.threads -= self.0;
        if users.threads == 0 {
            users.held = None;
        }
    }
}

impl Blas {
    /// Returns the BLAS named by `SLATE_BLAS`, or else an MKL that the process has already loaded, or else the embedded
    /// gemm. On AMD processors MKL runs slower kernels, so it is not chosen automatically there.
    pub fn choose(threads: usize, reader: Reader) -> &'static Self {
        static CHOSEN: OnceLock<Blas> = OnceLock::new();
        let chosen = CHOSEN.get_or_init(|| {
            if let Some(name) = variable("SLATE_BLAS") {
                if name.eq_ignore_ascii_case("embedded") || !can_load() {
                    return Self::Embedded;
                }
                match Loaded::open(&name) {
                    Some(library) => return Self::Loaded(library),
                    None if reader.warns => warn_once(&format!(
                        "ignoring SLATE_BLAS={name}; valid values: embedded, or the file of OpenBLAS, MKL, BLIS or LibSci"
                    )),
                    None => {}
                }
            }
            let mkl = file_defining(MKL).filter(|_| !is_amd()).and_then(|file| Loaded::open(&file));
            mkl.filter(|library| matches!(library.threading, Threading::Swap(_))).map_or(Self::Embedded, Self::Loaded)
        });
        match chosen {
            Self::Loaded(Loaded { threading: Threading::Exclusive, .. }) if threads > 1 => &Self::Embedded,
            _ => chosen,
        }
    }

    /// Returns the path of the external library, or `None` for the embedded gemm.
    pub fn file(&self) -> Option<String> {
        if let Self::Loaded(library) = self { file_at(library.gemm[0] as *mut c_void) } else { None }
    }

    /// Registers a routine that runs on `threads` threads. If the library's thread count is process-wide, it is limited
    /// to 1 at least until the returned guard is dropped.
    pub(super) fn start_using(&self, threads: usize) -> InUse {
        let Self::Loaded(library) = self else { return InUse(0) };
        let mut users = users();
        users.threads += threads;
        if let Threading::Settings { of_process: Some(setting), of_thread } = library.threading {
            let other = of_thread.filter(|other| !std::ptr::fn_addr_eq(other.set, setting.set));
            users.held.get_or_insert_with(|| SingleThreaded::new(setting, other));
        }
        InUse(threads)
    }

    /// Computes `product` on the calling thread.
    ///
    /// # Safety
    /// The blocks are in host memory, and no other thread uses `c` or writes the others.
    pub unsafe fn gemm<T: Scalar>(&self, product: Gemm<T>) {
        // SAFETY: the caller guarantees host memory, and exclusive access to all of `c`.
        unsafe { self.gemm_within(&product, 0..product.c.rows(), 0..product.c.cols()) }
    }

    /// Computes the given `rows` and `cols` of the product's `c` on the calling thread.
    ///
    /// # Safety
    /// The blocks are in host memory, and no other thread uses that rectangle of `c` or writes the other blocks.
    pub unsafe fn gemm_within<T: Scalar>(&self, product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
        let &Gemm { a, b, c, .. } = product;
        // SAFETY: the caller guarantees host memory, and exclusive access to this rectangle of `c`.
        unsafe {
            match self {
                _ if rows.is_empty() || cols.is_empty() => {}
                _ if gemv::suits(product) => gemv::multiply(product, rows, cols),
                Self::Loaded(library) if suits_blas(product) => {
                    let a = a.row_range(rows.clone());
                    let b = b.col_range(cols.clone());
                    library.gemm(Gemm { a, b, c: c.sub(rows, cols), ..*product });
                }
                _ => product::multiply(product, rows, cols),
            }
        }
    }

    /// Returns whether the embedded gemm computes this product.
    pub(super) fn leaves_to_embedded<T: Scalar>(&self, product: &Gemm<T>) -> bool {
        !gemv::suits(product) && (matches!(self, Self::Embedded) || !suits_blas(product))
    }
}

/// Returns whether an external BLAS can compute `product`, and is not known to be slower than the embedded gemm.
fn suits_blas<T: Scalar>(product: &Gemm<T>) -> bool {
    let &Gemm { a, b, c, masked, accuracy, .. } = product;
    let largest = [a.ld(), b.ld(), c.ld(), c.rows(), c.cols(), a.cols()].into_iter().max();
    // For short, wide real products the embedded gemm measured 10 to 50% faster than a BLAS, with AVX2 and AVX-512.
    // Other instruction sets have not been measured.
    let is_flat = !T::IS_COMPLEX
        && c.rows() >= MIN_ROWS_FOR_EMBEDDED_GEMM
        && product::reads_b_in_place(product, c.rows())
        && has_avx2();
    matches!(masked, Masked::No)
        && !(accuracy == Accuracy::Normwise && T::IS_COMPLEX)
        && !is_flat
        && [a, b].iter().all(|x| x.is_transposed() || !x.is_conjugated())
        && largest <= Some(c_int::MAX as usize)
}

/// Returns whether enough address space is free to load a BLAS. When OpenBLAS is loaded, it starts a thread for each
/// core, each with a buffer and a stack.
fn can_load() -> bool {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    memory::has_room((cores + 1) * (BUFFER_BYTES + (8 << 20)))
}

impl Loaded {
    fn open(file: &str) -> Option<Self> {
        // SAFETY: the symbols have the signatures that their libraries document, and the library is
        // never unloaded.
        unsafe {
            let library = std::mem::ManuallyDrop::new(Library::open(Some(file), RTLD_NOW | RTLD_LOCAL).ok()?);
            macro_rules! symbol {
                ($name:expr) => {
                    library.get($name).ok().map(|symbol| *symbol)
                };
            }
            macro_rules! setting {
                ($get:expr, $set:expr) => {
                    symbol!($get).zip(symbol!($set)).map(|(get, set)| Setting { get, set })
                };
            }
            let is_flexiblas: Option<*mut c_void> = symbol!(FLEXIBLAS);
            let parallelism: Option<unsafe extern "C" fn() -> c_int> = symbol!(OPENBLAS);
            let openmp = setting!("omp_get_max_threads", "omp_set_num_threads");
            let openblas = setting!("openblas_get_num_threads", "openblas_set_num_threads");
            let threading = match (parallelism.map(|kind| kind()), symbol!(MKL)) {
                _ if is_flexiblas.is_some() => return None,
                _ if is_libsci(file) => Threading::Settings { of_process: None, of_thread: openmp },
                (Some(0), _) => Threading::Exclusive,
                (Some(1), _) => Threading::Settings { of_process: Some(openblas?), of_thread: None },
                // An OpenMP build of OpenBLAS follows the thread's OpenMP setting, until the program calls OpenBLAS's
                // own setter.
                (Some(_), _) => Threading::Settings { of_process: Some(openblas?), of_thread: Some(openmp?) },
                (None, Some(swap)) => Threading::Swap(swap),
                (None, None) => {
                    let blis = setting!("bli_thread_get_num_threads", BLIS)?;
                    // Since BLIS 1.0 the setting is usually thread-local, but not every build reports that.
                    let is_local: Option<unsafe extern "C" fn() -> c_int> = symbol!("bli_info_get_enable_tls");
                    let is_local = is_local.is_some_and(|is_local| is_local() != 0);
                    Threading::Settings { of_process: (!is_local).then_some(blis), of_thread: Some(blis) }
                }
            };
            let gemm = [symbol!("sgemm_")?, symbol!("dgemm_")?, symbol!("cgemm_")?, symbol!("zgemm_")?];
            Some(Self { gemm, threading })
        }
    }

    /// Calls the library's `?gemm` on one thread.
    ///
    /// # Safety
    /// As for [`Blas::gemm`].
    unsafe fn gemm<T: Scalar>(&self, Gemm { alpha, a, b, beta, c, .. }: Gemm<T>) {
        let letter = |x: Block<T>| [b'N', b'T', b'C'][usize::from(x.is_transposed()) + usize::from(x.is_conjugated())];
        let [m, n, k, lda, ldb, ldc] = [c.rows(), c.cols(), a.cols(), a.ld(), b.ld(), c.ld()].map(|size| size as i64);
        let gemm = self.gemm[T::PRECISION as usize];
        let alpha = (&raw const alpha).cast();
        let beta = (&raw const beta).cast();
        // SAFETY: the sizes and leading dimensions describe the blocks, and the caller guarantees access to them.
        unsafe {
            let call = || {
                gemm(
                    &letter(a),
                    &letter(b),
                    &m,
                    &n,
                    &k,
                    alpha,
                    a.ptr().cast(),
                    &lda,
                    b.ptr().cast(),
                    &ldb,
                    beta,
                    c.ptr().cast(),
                    &ldc,
                    1,
                    1,
                );
            };
            match self.threading {
                Threading::Settings { of_thread, .. } => {
                    let _restore = of_thread.map(|setting| SingleThreaded::new(setting, None));
                    call();
                }
                Threading::Swap(swap) => {
                    let threads = swap(1);
                    call();
                    swap(threads);
                }
                Threading::Exclusive => {
                    static TURN: Mutex<()> = Mutex::new(());
                    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
                    call();
                }
            }
        }
    }
}
