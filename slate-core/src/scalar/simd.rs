//! Vectors of each element type, over whichever instruction set the processor has.

use bytemuck::{self, Pod};
use num_complex::Complex;
use pulp::Simd;

/// The size in bytes of the widest vector of any instruction set. Padding that ranks exchange is sized by this, so it
/// is the same on all processors.
pub const WIDEST: usize = 64;

/// The vector operations of an element type. No other crate can name it, which seals `Scalar`.
pub trait Lanes: Pod {
    /// A SIMD register of elements.
    type Vector<S: Simd>: Pod;

    /// `x` in every lane.
    fn splat<S: Simd>(simd: S, x: Self) -> Self::Vector<S>;
    /// `a b + c`. Complex types are fastest where `a` is the operand that a loop holds fixed.
    fn fma<S: Simd>(simd: S, a: Vector<Self, S>, b: Vector<Self, S>, c: Vector<Self, S>) -> Vector<Self, S>;
    /// `conj(a) b + c`.
    fn conj_fma<S: Simd>(simd: S, a: Vector<Self, S>, b: Vector<Self, S>, c: Vector<Self, S>) -> Vector<Self, S>;
    /// The sum of the lanes.
    fn lane_sum<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
}

/// A SIMD register of elements of type `T`.
pub type Vector<T, S> = <T as Lanes>::Vector<S>;

macro_rules! lanes {
    ($t:ty, $vector:ident, $splat:ident, $fma:ident, $conj_fma:ident, $sum:ident) => {
        impl Lanes for $t {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, x: Self) -> S::$vector {
                simd.$splat(x)
            }
            #[inline(always)]
            fn fma<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fma(a, b, c)
            }
            #[inline(always)]
            fn conj_fma<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$conj_fma(a, b, c)
            }
            #[inline(always)]
            fn lane_sum<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$sum(a)
            }
        }
    };
}

lanes!(f32, f32s, splat_f32s, mul_add_e_f32s, mul_add_e_f32s, reduce_sum_f32s);
lanes!(f64, f64s, splat_f64s, mul_add_e_f64s, mul_add_e_f64s, reduce_sum_f64s);
lanes!(Complex<f32>, c32s, splat_c32s, mul_add_e_c32s, conj_mul_add_e_c32s, reduce_sum_c32s);
lanes!(Complex<f64>, c64s, splat_c64s, mul_add_e_c64s, conj_mul_add_e_c64s, reduce_sum_c64s);

/// The number of elements in a vector.
pub const fn width<T: Lanes, S: Simd>() -> usize {
    size_of::<Vector<T, S>>() / size_of::<T>()
}

/// Whether a kernel may use 32 registers. This is also true of the portable code, so that any machine tests both kinds
/// of kernel.
pub const fn has_many_registers<T: Lanes, S: Simd>() -> bool {
    S::REGISTER_COUNT >= 32 || width::<T, S>() == 1
}

/// A vector of zeros.
#[inline(always)]
pub fn zeros<T: Lanes, S: Simd>() -> Vector<T, S> {
    bytemuck::Zeroable::zeroed()
}

/// Splits `x` into whole vectors and the rest.
#[inline(always)]
pub fn vectors<T: Lanes, S: Simd>(_: S, x: &[T]) -> (&[Vector<T, S>], &[T]) {
    let (head, tail) = x.split_at(x.len() - x.len() % width::<T, S>());
    (bytemuck::cast_slice(head), tail)
}

/// Splits `x` into whole vectors and the rest.
#[inline(always)]
pub fn vectors_mut<T: Lanes, S: Simd>(_: S, x: &mut [T]) -> (&mut [Vector<T, S>], &mut [T]) {
    let (head, tail) = x.split_at_mut(x.len() - x.len() % width::<T, S>());
    (bytemuck::cast_slice_mut(head), tail)
}

/// The largest number of real lanes in any vector.
pub const MOST_LANES: usize = WIDEST / size_of::<f32>();

/// Deinterleaves two vectors of reals. Returns their even-indexed elements, and their odd-indexed elements.
#[inline(always)]
pub fn unzip<R: Lanes, S: Simd>(pair: [Vector<R, S>; 2]) -> [Vector<R, S>; 2] {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: only AVX-512 and AVX2 have vectors of these sizes.
    unsafe {
        use bytemuck::cast;
        use std::arch::x86_64::*;
        let [a, b] = pair;
        match size_of::<Vector<R, S>>() {
            64 => {
                let words = size_of::<R>() / size_of::<u32>();
                let indices =
                    |parity: usize| std::array::from_fn::<u32, 16, _>(|i| (i + (i / words + parity) * words) as u32);
                let even = _mm512_permutex2var_ps(cast(a), cast(indices(0)), cast(b));
                return cast([even, _mm512_permutex2var_ps(cast(a), cast(indices(1)), cast(b))]);
            }
            32 => {
                let lows = _mm256_permute2f128_ps::<0x20>(cast(a), cast(b));
                let highs = _mm256_permute2f128_ps::<0x31>(cast(a), cast(b));
                return cast(match size_of::<R>() {
                    4 => [_mm256_shuffle_ps::<0x88>(lows, highs), _mm256_shuffle_ps::<0xdd>(lows, highs)],
                    _ => [_mm256_shuffle_ps::<0x44>(lows, highs), _mm256_shuffle_ps::<0xee>(lows, highs)],
                });
            }
            _ => {}
        }
    }
    let lanes = width::<R, S>();
    let mut parts = [zeros::<R, S>(); 2];
    for (parity, part) in parts.iter_mut().enumerate() {
        for (i, element) in bytemuck::cast_slice_mut::<_, R>(std::slice::from_mut(part)).iter_mut().enumerate() {
            let from = 2 * i + parity;
            *element = bytemuck::cast_slice(std::slice::from_ref(&pair[from / lanes]))[from % lanes];
        }
    }
    parts
}

/// Transposes the square matrix whose rows are the first `width::<R, S>()` vectors of `rows`. Each round rotates the
/// bits of an element's index by one.
#[inline(always)]
pub fn transpose<R: Lanes, S: Simd>(rows: &mut [Vector<R, S>; MOST_LANES]) {
    let half = width::<R, S>() / 2;
    for _ in 0..width::<R, S>().ilog2() {
        let before = *rows;
        for i in 0..half {
            [rows[i], rows[half + i]] = unzip::<R, S>([before[2 * i], before[2 * i + 1]]);
        }
    }
}

/// Bytes in a cache line.
pub const LINE: usize = 64;

/// Prefetches `len` elements into the cache. Any address is allowed.
#[inline(always)]
pub fn prefetch<T>(start: *const T, len: usize) {
    // A caller's array seldom starts at a cache line boundary, so its last elements may be in one more line.
    let skew = start.addr() % LINE;
    for line in 0..(skew + len * size_of::<T>()).div_ceil(LINE) {
        prefetch_line(start.wrapping_byte_add(line * LINE));
    }
}

/// Prefetches the cache line of one element. Any address is allowed.
#[inline(always)]
pub fn prefetch_line<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a hint, which every x86-64 processor knows and which never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast())
    };
}

/// The best instruction set of this processor. Tests try the lesser ones too.
#[inline(always)]
pub fn instruction_set() -> pulp::Arch {
    #[cfg(test)]
    if let Some(lesser) = crate::testing::lesser_instruction_set() {
        return lesser;
    }
    pulp::Arch::new()
}

/// Whether [`instruction_set`] is AVX2 or AVX-512.
pub fn has_avx2() -> bool {
    match instruction_set() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) | pulp::Arch::V4(_) => true,
        _ => false,
    }
}

/// Whether the processor has AVX-512.
pub fn has_widest_vectors() -> bool {
    match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => true,
        _ => false,
    }
}

/// Whether the processor is AMD's. No other vendor's processors have SSE4a.
pub fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    return std::arch::is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Runs `work`, compiled for the instruction set `S`.
///
/// The bound makes the closure a plain `FnOnce`. Any other kind of closure is called through a shim, which the compiler
/// may not inline. The closure would then be compiled without those instructions.
#[inline(always)]
pub fn compiled_for<S: Simd, R>(simd: S, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Evaluates `$body` with `$simd` bound to the best instruction set, and compiled for it.
/// What the body calls must be `#[inline(always)]` to be compiled for it too.
#[rustfmt::skip]
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        match $crate::scalar::simd::instruction_set() {
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V4($simd) => $crate::scalar::simd::compiled_for($simd, #[inline(always)] || $body),
            #[cfg(target_arch = "x86_64")]
            pulp::Arch::V3($simd) => $crate::scalar::simd::compiled_for($simd, #[inline(always)] || $body),
            #[cfg(target_arch = "aarch64")]
            pulp::Arch::Neon($simd) => $crate::scalar::simd::compiled_for($simd, #[inline(always)] || $body),
            _ => {
                let $simd = pulp::Scalar;
                $body
            }
        }
    };
}
pub(crate) use dispatch;
