//! Calls the machine's own LAPACK and BLAS on dense matrices, so that a test can compare errors with theirs.

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::OnceLock;

use num_complex::Complex64;

use crate::oracle::Dense;

/// The libraries that are tried, in this order.
const FILES: [&CStr; 5] =
    [c"liblapack.so.3", c"libopenblas.so.0", c"libflexiblas.so.3", c"libmkl_rt.so", c"libsci_gnu.so"];

/// The length of each work array, which is enough for the matrix orders in the tests.
const WORK: usize = 1 << 16;

/// LAPACK in one precision.
#[derive(Clone, Copy)]
pub struct Lapack {
    /// Whether the matrices are complex.
    pub is_complex: bool,
    /// Whether the precision is double.
    pub is_double: bool,
}

/// An argument of a routine. Arrays are rounded to the precision before the call, and receive the routine's output
/// after it.
pub enum Argument<'a> {
    /// A character option, such as UPLO.
    Letter(u8),
    /// An integer.
    Size(usize),
    /// A real value that is passed as a scalar of the element type, such as ALPHA.
    Factor(f64),
    /// A matrix, and its leading dimension.
    Matrix(&'a mut Dense),
    /// An array of elements, such as TAU.
    Elements(&'a mut Dense),
    /// An array of real numbers, or a single one.
    Reals(&'a mut [f64]),
    /// An array of integers.
    Integers(&'a mut [c_int]),
    /// WORK and LWORK.
    Work,
    /// A work array without a length argument.
    Scratch,
    /// RWORK, which only the complex routine has.
    RealScratch,
}

impl Lapack {
    /// Calls a routine, and returns its INFO, or 0 for a BLAS routine. `name` is the complex routine's name without its
    /// precision letter, and is translated for real types.
    pub fn call(self, name: &str, mut arguments: Vec<Argument<'_>>) -> c_int {
        let prefix = [['s', 'd'], ['c', 'z']][usize::from(self.is_complex)][usize::from(self.is_double)];
        let name = if self.is_complex {
            name.to_owned()
        } else {
            name.replace("her", "syr").replace("he", "sy").replace("un", "or")
        };
        let mut buffers = Vec::from_iter(arguments.iter().map(|argument| self.buffers(argument)));
        let mut info: [c_int; 2] = [0; 2];
        let words =
            buffers.iter_mut().flatten().map(|buffer| buffer.as_mut_ptr().cast()).chain([info.as_mut_ptr().cast()]);
        // The arguments are padded with 1s, which serve as the hidden lengths of strings or are ignored.
        let mut words = words.chain(std::iter::repeat(std::ptr::without_provenance_mut::<c_void>(1)));
        macro_rules! with_words {
            ($($word:ident)+) => {{
                let [$($word),+] = std::array::from_fn(|_| words.next().expect("there is no end"));
                let routine = address(&format!("{prefix}{name}_"));
                // SAFETY: the tests pass each routine its documented arguments, and the C calling convention ignores
                // extra ones.
                unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn($($word: *mut c_void),+)>(routine)($($word),+) }
            }};
        }
        with_words!(a b c d e f g h i j k l m n o p q r s t);
        arguments.iter_mut().zip(buffers).for_each(|(argument, buffers)| self.take_back(argument, &buffers));
        info[0]
    }

    /// Returns the buffers whose addresses are passed to the routine for one argument.
    fn buffers(self, argument: &Argument<'_>) -> Vec<Vec<u64>> {
        let size = |size: usize| vec![size as u64];
        let elements = |a: &Dense| self.packed(a.t().iter().flat_map(|x| [x.re, x.im].into_iter().take(self.parts())));
        match argument {
            Argument::Letter(letter) => vec![size((*letter).into())],
            Argument::Size(value) => vec![size(*value)],
            Argument::Factor(factor) => vec![self.packed([*factor, 0.0].into_iter())],
            Argument::Matrix(a) => vec![elements(a), size(a.nrows().max(1))],
            Argument::Elements(a) => vec![elements(a)],
            Argument::Reals(reals) => vec![self.packed(reals.iter().copied())],
            Argument::Integers(integers) => vec![in_pairs(integers.iter().map(|&x| x as u32))],
            Argument::Work => vec![vec![0; 2 * WORK], size(WORK)],
            Argument::RealScratch if !self.is_complex => Vec::new(),
            Argument::Scratch | Argument::RealScratch => vec![vec![0; 2 * WORK]],
        }
    }

    /// Copies the routine's output from `buffers` back into the argument.
    fn take_back(self, argument: &mut Argument<'_>, buffers: &[Vec<u64>]) {
        let half = |k: usize| (buffers[0][k / 2] >> (k % 2 * 32)) as u32;
        let real =
            |k: usize| if self.is_double { f64::from_bits(buffers[0][k]) } else { f32::from_bits(half(k)).into() };
        let element =
            |k: usize| Complex64::new(real(k * self.parts()), if self.is_complex { real(2 * k + 1) } else { 0.0 });
        match argument {
            Argument::Matrix(a) | Argument::Elements(a) => {
                let rows = a.nrows();
                a.indexed_iter_mut().for_each(|((i, j), x)| *x = element(i + j * rows));
            }
            Argument::Reals(reals) => reals.iter_mut().enumerate().for_each(|(k, x)| *x = real(k)),
            Argument::Integers(integers) => integers.iter_mut().enumerate().for_each(|(k, x)| *x = half(k) as c_int),
            _ => {}
        }
    }

    fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    fn packed(self, reals: impl Iterator<Item = f64>) -> Vec<u64> {
        if self.is_double { reals.map(f64::to_bits).collect() } else { in_pairs(reals.map(|x| (x as f32).to_bits())) }
    }
}

/// Packs 32-bit values into 64-bit words, in the memory order of a little-endian machine.
fn in_pairs(halves: impl Iterator<Item = u32>) -> Vec<u64> {
    Vec::from_iter(halves)
        .chunks(2)
        .map(|pair| pair.iter().rfold(0, |word, &half| word << 32 | u64::from(half)))
        .collect()
}

fn address(symbol: &str) -> *mut c_void {
    static LIBRARY: OnceLock<usize> = OnceLock::new();
    let name = CString::new(symbol).expect("it has no NUL");
    // SAFETY: LAPACK's initialisers are harmless, and the library is never unloaded, so its addresses stay valid.
    let found = unsafe {
        let open = |file: &CStr| {
            Some(libc::dlopen(file.as_ptr(), libc::RTLD_NOW).expose_provenance()).filter(|&handle| handle != 0)
        };
        let library = LIBRARY
            .get_or_init(|| FILES.into_iter().find_map(open).unwrap_or_else(|| panic!("none of {FILES:?} loads")));
        libc::dlsym(std::ptr::with_exposed_provenance_mut(*library), name.as_ptr())
    };
    assert!(!found.is_null(), "LAPACK lacks {symbol}");
    found
}
