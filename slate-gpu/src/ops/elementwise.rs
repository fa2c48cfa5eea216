//! Operations that make one pass over a matrix. Each has one kernel in `kernels/elementwise.cu`.

use slate_core::device::{Conversion, Map, Measure, Part, Rotation};
use slate_core::layout::{Block, Mask};
use slate_core::scalar::Scalar;

use super::parameters::{encoded, strides};
use crate::gpu::Gpu;
use crate::gpu::launch::{Threads, launch};
use crate::gpu::tables::MAX_TABLE_BYTES;

pub fn map<T: Scalar>(gpu: &Gpu, a: Block<T>, mask: Mask, map: Map<T>) {
    let (kind, value): (usize, T) = match map {
        Map::Fill(value) => (0, value),
        Map::Scale(factor) => (1, factor),
        Map::RealPart => (2, T::zero()),
    };
    let rows = a.rows();
    let cols = a.cols();
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            T,
            c"map_elements",
            Threads::Plane(rows, cols),
            a.ptr(),
            rows,
            cols,
            a.ld(),
            encoded(mask),
            kind,
            value
        )
    };
}

pub fn scale_columns<T: Scalar>(gpu: &Gpu, a: Block<T>, factors: Block<T>) {
    let (down, across) = strides(a);
    let threads = Threads::Plane(a.rows(), a.cols());
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"scale_columns", threads, a.ptr(), a.rows(), a.cols(), down, across, factors.ptr()) };
}

pub fn scale_elements<T: Scalar>(gpu: &Gpu, a: Block<T>, factors: Block<T>) {
    let threads = Threads::Plane(a.rows(), a.cols());
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(gpu, T, c"scale_elements", threads, a.ptr(), a.rows(), a.cols(), a.ld(), factors.ptr(), factors.ld())
    };
}

pub fn measure<T: Scalar>(gpu: &Gpu, a: Block<T>, mask: Mask, part: Part, measure: Measure, out: Block<f64>) {
    let (kind, factor): (usize, f64) = match measure {
        Measure::Max => (0, 1.0),
        Measure::Sum => (1, 1.0),
        Measure::Squares(factor) => (2, factor),
    };
    let rows = a.rows();
    let cols = a.cols();
    let (down, across) = strides(a);
    let real = usize::from(part == Part::Real);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe {
        launch!(
            gpu,
            T,
            c"measure_columns",
            Threads::Blocks([cols.div_ceil(16), 1], [16, 16]),
            a.ptr(),
            rows,
            cols,
            down,
            across,
            encoded(mask),
            real,
            kind,
            factor,
            out.ptr()
        )
    };
}

pub fn rotate<T: Scalar>(gpu: &Gpu, a: Block<T>, rotations: &[Rotation]) {
    for rotations in rotations.chunks(MAX_TABLE_BYTES / size_of::<Rotation>()) {
        let [table] = gpu.upload_tables([rotations]);
        // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
        unsafe {
            launch!(
                gpu,
                T,
                c"rotate_columns",
                Threads::Lines(a.rows(), 1),
                a.ptr(),
                a.rows(),
                a.ld(),
                table,
                rotations.len()
            )
        };
    }
}

pub fn widen<T: Scalar>(gpu: &Gpu, from: Block<T::Real>, to: Block<T>) {
    let rows = to.rows();
    let cols = to.cols();
    let threads = Threads::Plane(rows, cols);
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"widen_reals", threads, from.ptr(), from.ld(), to.ptr(), rows, cols, to.ld()) };
}

pub fn convert<T: Scalar>(gpu: &Gpu, a: Block<T>, single: Block<f32>, mask: Mask, factor: f64, conversion: Conversion) {
    let rows = a.rows();
    let cols = a.cols();
    let ld = a.ld();
    let mask = encoded(mask);
    let narrows = usize::from(conversion == Conversion::ToSingle);
    let threads = Threads::Plane(rows, cols);
    let a = a.ptr();
    let single_ld = single.ld();
    let single = single.ptr();
    // SAFETY: the operation owns these blocks, and the parameters match the kernel's declaration.
    unsafe { launch!(gpu, T, c"convert", threads, a, rows, cols, ld, single, single_ld, mask, factor, narrows) };
}
