//! Reads a file that holds a square matrix. The format is detected from the first bytes, not from the file's name.

use std::io::{self, BufRead, Read};
use std::path::Path;

use slate::{Scalar, Uplo};
use slate_core::comm::Reduction;
use slate_core::files::npy::{self, Shapes};
use slate_core::files::{Element, Files, Local, Slab, head_of, unreadable};

use super::lines::Lines;
use super::market::{self, Market};
use super::memory;
use super::source::Source;
use super::table::Table;
use crate::number::Number;
use crate::result::Result;

/// Returns advice on converting the file, if its first bytes (`head`) show a common format that is not supported.
fn advice_for(head: &[u8], path: &Path) -> Option<String> {
    let has =
        |at: usize, marks: &[&[u8]]| marks.iter().any(|mark| head.get(at..).is_some_and(|rest| rest.starts_with(mark)));
    let file = path.display();
    Some(if has(0, &[b"\x89HDF"]) || has(512, &[b"\x89HDF"]) {
        let python = format!("import h5py, numpy; numpy.save('dense.npy', h5py.File('{file}')['NAME'][()])");
        format!("it is an HDF5 file; convert its dataset NAME with: python3 -c \"{python}\"")
    } else if has(0, &[b"MATLAB 5"]) {
        let python = format!("import numpy, scipy.io; numpy.save('dense.npy', scipy.io.loadmat('{file}')['NAME'])");
        format!("it is a MATLAB file; convert its variable NAME with: python3 -c \"{python}\"")
    } else if has(257, &[b"ustar"]) {
        format!("it is a tar archive; take the matrix out with: tar xf {file}")
    } else if has(0, &[b"\x1f\x8b", b"PK\x03\x04", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"]) {
        "it is compressed twice, or not by gzip; unpack it first".into()
    } else if has(0, &[b"\xff\xfe", b"\xfe\xff", b"%\0", b"\0%"]) {
        "it is UTF-16 text; save it as UTF-8 or ASCII".into()
    } else {
        return None;
    })
}

#[derive(Hash)]
enum Format {
    NumPy(npy::Array),
    Market,
    Table(Table),
}

/// An open matrix file with a valid header.
pub struct InputFile<'a> {
    /// The path as the user gave it, including any `:NAME` suffix.
    pub path: &'a Path,
    pub order: usize,
    pub element: Element,
    pub source: Source<'a>,
    format: Format,
}

impl<'a> InputFile<'a> {
    /// Opens a file and parses its header. The job needs memory for at least `matrices` matrices of this order, which
    /// limits how large a text table may be. Collective.
    pub fn open(files: &Files, path: &'a Path, matrices: f64) -> Result<Self> {
        let input = files.agree(path, Self::open_here(path, memory::largest_order(files.all(), matrices)))?;
        files.require_same(path, (input.source.len, input.order, input.element, &input.format))?;
        Ok(input)
    }

    fn open_here(path: &'a Path, largest: f64) -> Local<Self> {
        let source = Source::open(path)?;
        let head = source.read(|bytes| head_of(bytes))?;
        advice_for(&head, source.path).map_or(Ok(()), Err)?;
        let (order, element, format) = if npy::is_start(&head) {
            let array = npy::Array::parse(&head, source.len, Shapes::Square)?;
            (array.shape.0, array.element(), Format::NumPy(array))
        } else if market::is_start(&head) {
            read_lines(&source, |lines| {
                Market::parse(lines, source.len).map(|market| (market.order, market.element(), Format::Market))
            })?
        } else {
            let table = read_lines(&source, |lines| Table::survey(lines, largest))?;
            (table.order, table.element, Format::Table(table))
        };
        Ok(Self { path, order, element, source, format })
    }

    /// Whether [`Self::read`] gives the transpose.
    pub fn is_by_rows(&self) -> bool {
        match &self.format {
            Format::NumPy(array) => array.by_rows,
            Format::Market => false,
            Format::Table(_) => true,
        }
    }

    /// Formats an element's indices in the file format's convention: from 1 for Matrix Market, and from 0 otherwise.
    pub fn place(&self, i: usize, j: usize) -> String {
        if matches!(self.format, Format::Market) { format!("({}, {})", i + 1, j + 1) } else { format!("[{i}, {j}]") }
    }

    /// Reads the matrix into type `T`, which must be at least as wide as the file's type. If `triangle` is given, the
    /// file may hold only that triangle. Collective.
    ///
    /// Only an uncompressed NumPy file lets a rank seek to its own elements. For any other format, each rank reads the
    /// whole file and keeps its own part.
    pub fn read<T: Scalar>(&self, files: &Files, triangle: Option<Uplo>) -> Result<Slab<T>> {
        let n = self.order;
        let mut slab =
            Slab::zeros(files, (n, n)).or_else(|failure| files.refuse::<_, slate::Error>(self.path, failure))?;
        let columns = slab.mine().0;
        let mut repeats = 0u64;
        let mut keep = |mine: &mut [T], i: usize, j: usize, value: Number| {
            if columns.contains(&j) {
                let element = &mut mine[i + (j - columns.start) * n];
                repeats += u64::from(!element.is_zero());
                *element += T::from_parts(value.re, value.im);
            }
        };
        let outcome = match (&self.format, self.source.plain()) {
            (Format::NumPy(array), Some(file)) => slab.read(array, file).map(|()| None),
            (Format::NumPy(array), None) => {
                self.source.read(|bytes| read_compressed_npy(array, bytes, &mut slab)).map(|()| None)
            }
            (Format::Market, _) => read_lines(&self.source, |lines| {
                let mine = slab.mine().1;
                match Market::parse(lines, self.source.len)? {
                    market if market.order == n => market.read(|i, j, value| keep(mine, i, j, value)),
                    _ => Err("it changed while it was read".into()),
                }
            }),
            (Format::Table(table), _) => read_lines(&self.source, |lines| {
                let mine = slab.mine().1;
                table.read(lines, columns.clone(), triangle, |i, j, value| keep(mine, j, i, value))
            }),
        };
        let unterminated_line = files.agree(self.path, outcome)?;
        files.all().all_reduce(std::slice::from_mut(&mut repeats), Reduction::Sum);
        let warnings = [
            (repeats > 0).then(|| "some elements have several entries, which were added up".to_owned()),
            unterminated_line
                .map(|line| format!("line {line} has no line end; if the file was cut there, its value is wrong")),
        ];
        for warning in warnings.iter().flatten().filter(|_| files.is_first()) {
            eprintln!("warning: {}: {warning}", self.path.display());
        }
        Ok(slab)
    }
}

fn read_lines<R>(source: &Source<'_>, read: impl FnOnce(Lines<&mut dyn BufRead>) -> Local<R>) -> Local<R> {
    source.read(|bytes| read(if source.plain().is_some() { Lines::new(bytes) } else { Lines::decompressed(bytes) }))
}

/// Reads this rank's part of a compressed NumPy `array`. Then reads on to the end, so that the length and the checksum
/// are verified.
fn read_compressed_npy<T: Scalar>(array: &npy::Array, bytes: &mut dyn BufRead, slab: &mut Slab<T>) -> Local<()> {
    let skip = |bytes: &mut dyn BufRead, len: u64| io::copy(&mut bytes.take(len), &mut io::sink()).map_err(unreadable);
    let (first, mine) = slab.stretch();
    let before = skip(bytes, array.byte_of(first))?;
    array.read(bytes, first, mine)?;
    let passed = before + array.byte_of(mine.len()) - array.byte_of(0);
    array.check_length(passed + skip(bytes, array.end() + 1 - passed)?)
}
