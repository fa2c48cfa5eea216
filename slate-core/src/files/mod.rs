//! Reads and writes matrices as NumPy files. Each rank handles one contiguous part of a file, its [`Slab`].

mod aligned;
mod element;
pub mod npy;
mod output;
mod ranks;
mod slab;

pub use element::Element;
pub use output::{Draft, OutputFile, Taken};
pub use ranks::{Files, Local, unreadable};
pub use slab::Slab;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use slate_macros::compiled_once;

use crate::algorithms::redistribute;
use crate::context::Context;
use crate::error::Result;
use crate::matrix::{Matrix, View};
use crate::scalar::Scalar;
use npy::{Array, Shapes};

/// Reads a matrix from a NumPy file that is visible to all ranks. The matrix gets tiles of 64 x 64. A one-dimensional
/// array becomes a column. Collective.
///
/// The file may be row-major or column-major, and have either endianness. It may hold integers, or any type that `T`
/// can represent. During the call, the hosts need memory for a second copy of the matrix.
///
/// # Errors
/// `File`, with the cause. `Inconsistent` and `OutOfMemory`.
///
/// # Example
/// ```
/// # use slate::*;
/// # let grid = Grid::world()?;
/// # let ctx = Context::new(&grid)?;
/// let path = std::env::temp_dir().join("slate-example.npy");
/// write_npy(&ctx, &path, Matrix::from_fn(&grid, (90, 3), |i, j| (i * j) as f32)?.view())?;
/// let a = read_npy::<f64>(&ctx, &path)?;
/// assert_eq!(element(&ctx, a.view(), 89, 2)?, 178.0);
/// # Ok::<(), Error>(())
/// ```
pub fn read_npy<T: Scalar>(ctx: &Context, path: impl AsRef<Path>) -> Result<Matrix<'static, T>> {
    with_npy(ctx, path.as_ref(), |stored| redistribute(ctx, stored, stored.shape().into()))
}

/// Reads a file as [`read_npy`] does, and calls `take` with the matrix before it is redistributed. That matrix is on
/// another grid of the same ranks. Collective.
pub fn with_npy<T: Scalar, R>(ctx: &Context, path: &Path, take: impl FnOnce(View<'_, T>) -> Result<R>) -> Result<R> {
    let (slab, is_by_rows) = read_slab(ctx, path)?;
    let stored = slab.matrix.view();
    take(if is_by_rows { stored.transpose() } else { stored })
}

/// Reads this rank's part of a file. Also returns whether the file is row-major, and so holds the transpose.
#[compiled_once]
fn read_slab<T: Scalar>(ctx: &Context, path: &Path) -> Result<(Slab<T>, bool)> {
    let files = Files::new(ctx.grid(), "read_npy")?;
    let open = || {
        let file = open_regular(path)?;
        let array = Array::parse(&head_of(&file)?, Some(file.metadata().map_err(unreadable)?.len()), Shapes::Any)?;
        let wanted = Element::of::<T>();
        if !array.is_integral() && wanted.or(array.element()) != wanted {
            return Err(format!("it holds {}, which does not fit {wanted}", array.element()));
        }
        Ok((file, array))
    };
    let (file, array) = files.agree(path, open())?;
    files.require_same(path, &array)?;
    let mut slab = Slab::zeros(&files, array.stored_shape())?;
    files.agree(path, slab.read(&array, &file))?;
    Ok((slab, array.by_rows))
}

/// Saves `a` as a NumPy file, in a folder that is visible to all ranks. Collective.
///
/// The write is atomic: either the complete file appears, or any older file stays as it was. During the call, the hosts
/// need memory for a second copy of the matrix.
///
/// # Errors
/// `File`, with the cause. `Grid`, `Inconsistent` and `OutOfMemory`.
pub fn write_npy<T: Scalar>(ctx: &Context, path: impl AsRef<Path>, a: View<'_, T>) -> Result<()> {
    write_matrix(ctx, path.as_ref(), a)
}

#[compiled_once]
fn write_matrix<T: Scalar>(ctx: &Context, path: &Path, a: View<'_, T>) -> Result<()> {
    let files = Files::new(ctx.grid(), "write_npy")?;
    OutputFile::new(&files, path, &[])?.draft_matrix(&files, a)?.publish(&files)
}

/// Opens a file for reading. It must be a regular file, so that each rank can read it independently.
pub fn open_regular(path: &Path) -> Local<File> {
    // Check before opening, since opening a pipe can block for ever.
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err("it is not a regular file, which each rank could read by itself".into());
    }
    File::open(path).map_err(unreadable)
}

/// Reads the first bytes of a file: enough to identify its format, and to hold a NumPy header.
pub fn head_of(reader: impl Read) -> Local<Vec<u8>> {
    let mut head = Vec::new();
    reader.take(npy::LONGEST_HEADER as u64).read_to_end(&mut head).map_err(unreadable)?;
    Ok(head)
}

impl<T: Scalar> Slab<T> {
    /// Reads this rank's part of the `array` from `file`.
    pub fn read(&mut self, array: &Array, mut file: &File) -> Local<()> {
        let (first, mine) = self.stretch();
        file.seek(SeekFrom::Start(array.byte_of(first))).map_err(unreadable)?;
        array.read(&mut file, first, mine)
    }
}
