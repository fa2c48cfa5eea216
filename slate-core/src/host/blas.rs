//! The serial gemm under everything else: the embedded one, or that of a BLAS.
//!
//! A BLAS must be held to one thread while our threads call it. Only MKL lets a thread choose that for itself alone. In the other
//! libraries it changes what the program's own calls see, so they are used only if the user names them.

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

/// Products of fewer rows would leave much of the embedded gemm's tile empty, so they stay with the BLAS.
const FEWEST_ROWS: usize = 24;

/// OpenBLAS maps a buffer of 128 MiB for each thread that is in it, and tries for ever if it cannot.
const BUFFER_BYTES: usize = 132 << 20;

/// Each of these identifies a library that we know how to hold to one thread.
const OPENBLAS: &str = "openblas_get_parallel";
const MKL: &str = "MKL_Set_Num_Threads_Local";
const BLIS: &str = "bli_thread_set_num_threads";

/// FlexiBLAS has the thread functions of several libraries, whichever it passes its calls to. So we cannot know how to hold it.
const FLEXIBLAS: &str = "flexiblas_get_num_threads";

/// Cray's LibSci is known by its file. `libsci_acc` is another library, which moves work to a GPU.
fn is_libsci(file: &str) -> bool {
    file.rsplit('/').next().is_some_and(|name| name.starts_with("libsci_") && !name.starts_with("libsci_acc"))
}

/// The functions that get and set a count of threads.
#[derive(Clone, Copy)]
struct Setting {
    get: unsafe extern "C" fn() -> c_int,
    set: unsafe extern "C" fn(i64),
}

/// How a library's thread count is set.
#[derive(Clone, Copy)]
enum Threading {
    /// For the whole process, for the calling thread as in OpenMP, or in both ways where either may be the one that counts.
    Settings { of_process: Option<Setting>, of_thread: Option<Setting> },
    /// For the calling thread, by a function that returns the old value.
    Swap(unsafe extern "C" fn(c_int) -> c_int),
    /// It has no threads, and two of ours must not call it at once.
    Exclusive,
}

/// A BLAS library, which stays loaded.
pub(crate) struct Loaded {
    gemm: [GemmFn; 4],
    threading: Threading,
}

/// Where gemm comes from.
pub(crate) enum Blas {
    Embedded,
    Loaded(Loaded),
}

/// Holds a count of threads at 1, and puts it back when dropped.
struct Serialized {
    setting: Setting,
    threads: c_int,
    /// The calling thread's OpenMP setting, if setting the count changes that too, as OpenBLAS does.
    disturbed: Option<Setting>,
}

impl Serialized {
    fn new(setting: Setting, disturbed: Option<Setting>) -> Self {
        // SAFETY: the library's own getter.
        let held = Self { setting, threads: unsafe { (setting.get)() }, disturbed };
        held.set(1);
        held
    }

    fn set(&self, threads: c_int) {
        if self.threads == 1 {
            return;
        }
        // SAFETY: the libraries' own getters and setters.
        unsafe {
            let kept = self.disturbed.map(|other| (other.set, (other.get)()));
            (self.setting.set)(threads.into());
            kept.inspect(|&(set, threads)| set(threads.into()));
        }
    }
}

impl Drop for Serialized {
    fn drop(&mut self) {
        self.set(self.threads);
    }
}

/// The routines of this process that are using the library.
struct Users {
    threads: usize,
    /// The first of them holds the library to one thread a call, and the last lets it go.
    held: Option<Serialized>,
}

fn users() -> MutexGuard<'static, Users> {
    static USERS: Mutex<Users> = Mutex::new(Users { threads: 0, held: None });
    USERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One routine's use of the library, by so many threads.
pub(super) struct InUse(usize);

impl InUse {
    /// The most bytes that the library may allocate, for this routine and those that run beside it.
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
    /// `SLATE_BLAS`, else an MKL that the process has loaded, else the embedded gemm. On AMD's processors MKL takes slower kernels,
    /// and is passed over.
    pub fn choose(threads: usize, reader: Reader) -> &'static Self {
        static CHOSEN: OnceLock<Blas> = OnceLock::new();
        let chosen = CHOSEN.get_or_init(|| {
            if let Some(name) = variable("SLATE_BLAS") {
                if name.eq_ignore_ascii_case("embedded") || !can_load() {
                    return Self::Embedded;
                }
                match Loaded::open(&name) {
                    Some(library) => return Self::Loaded(library),
                    None if reader.loud => warn_once(&format!(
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

    /// The library's file, unless gemm is the embedded one.
    pub fn file(&self) -> Option<String> {
        if let Self::Loaded(library) = self { file_at(library.gemm[0] as *mut c_void) } else { None }
    }

    /// Holds the library to one thread a call, for the length of a routine that has so many `threads`.
    pub(super) fn start_using(&self, threads: usize) -> InUse {
        let Self::Loaded(library) = self else { return InUse(0) };
        let mut users = users();
        users.threads += threads;
        if let Threading::Settings { of_process: Some(setting), of_thread } = library.threading {
            let other = of_thread.filter(|other| !std::ptr::fn_addr_eq(other.set, setting.set));
            users.held.get_or_insert_with(|| Serialized::new(setting, other));
        }
        InUse(threads)
    }

    /// Computes `product` on the calling thread.
    ///
    /// # Safety
    /// The blocks are in host memory, and no other thread uses `c` or writes the others.
    pub unsafe fn gemm<T: Scalar>(&self, product: Gemm<T>) {
        // SAFETY: passed on to the caller.
        unsafe { self.gemm_within(&product, 0..product.c.rows(), 0..product.c.cols()) }
    }

    /// The same for a rectangle of `c`.
    ///
    /// # Safety
    /// As for [`Blas::gemm`], on that rectangle.
    pub unsafe fn gemm_within<T: Scalar>(&self, product: &Gemm<T>, rows: Range<usize>, cols: Range<usize>) {
        let &Gemm { a, b, c, masked, accuracy, .. } = product;
        let largest = [a.ld(), b.ld(), c.ld(), c.rows(), c.cols(), a.cols()].into_iter().max();
        // The embedded gemm was 10 to 50% faster for these with AVX2 and AVX-512. With other instructions that is not known.
        let is_flat = c.rows() >= FEWEST_ROWS && product::reads_b_in_place(product, c.rows()) && has_avx2();
        let is_standard = matches!(masked, Masked::No)
            && !(accuracy == Accuracy::Normwise && T::IS_COMPLEX)
            && !is_flat
            && [a, b].iter().all(|x| x.is_transposed() || !x.is_conjugated())
            && largest <= Some(c_int::MAX as usize);
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                _ if rows.is_empty() || cols.is_empty() => {}
                _ if gemv::suits(product) => gemv::multiply(product, rows, cols),
                Self::Loaded(library) if is_standard => {
                    let a = a.row_range(rows.clone());
                    let b = b.col_range(cols.clone());
                    library.gemm(Gemm { a, b, c: c.sub(rows, cols), ..*product });
                }
                _ => product::multiply(product, rows, cols),
            }
        }
    }
}

/// Whether there is room to load a library. OpenBLAS then starts a thread for each core, with a buffer and a stack.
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
                // Built with OpenMP, it goes by the thread's setting until the program has used OpenBLAS's own.
                (Some(_), _) => Threading::Settings { of_process: Some(openblas?), of_thread: Some(openmp?) },
                (None, Some(swap)) => Threading::Swap(swap),
                (None, None) => {
                    let blis = setting!("bli_thread_get_num_threads", BLIS)?;
                    // Since version 1.0 the setting is as a rule the thread's, but not every build says so.
                    let is_local: Option<unsafe extern "C" fn() -> c_int> = symbol!("bli_info_get_enable_tls");
                    let is_local = is_local.is_some_and(|is_local| is_local() != 0);
                    Threading::Settings { of_process: (!is_local).then_some(blis), of_thread: Some(blis) }
                }
            };
            let gemm = [symbol!("sgemm_")?, symbol!("dgemm_")?, symbol!("cgemm_")?, symbol!("zgemm_")?];
            Some(Self { gemm, threading })
        }
    }

    /// # Safety
    /// As for [`Blas::gemm`].
    unsafe fn gemm<T: Scalar>(&self, Gemm { alpha, a, b, beta, c, .. }: Gemm<T>) {
        let letter = |x: Block<T>| [b'N', b'T', b'C'][usize::from(x.is_transposed()) + usize::from(x.is_conjugated())];
        let [m, n, k, lda, ldb, ldc] = [c.rows(), c.cols(), a.cols(), a.ld(), b.ld(), c.ld()].map(|size| size as i64);
        let gemm = self.gemm[T::PRECISION as usize];
        let alpha = (&raw const alpha).cast();
        let beta = (&raw const beta).cast();
        // SAFETY: the sizes describe the blocks; the caller vouches for their memory.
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
                    let _restore = of_thread.map(|setting| Serialized::new(setting, None));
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
