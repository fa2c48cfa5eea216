//! A file that holds a square matrix. Its first bytes tell the format, whatever its name.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use slate::{Context, Scalar};
use slate_core::comm::Reduction;

use super::element::Element;
use super::failure::{Local, agree, all, refuse, unreadable};
use super::market::Market;
use super::npy;
use super::slab::Slab;
use crate::result::Result;

/// A kind of file that is mistaken for ours.
struct Foreign {
    /// How it may begin.
    starts: &'static [&'static [u8]],
    advice: &'static str,
}

const FOREIGN: [Foreign; 4] = [
    Foreign {
        starts: &[b"PK\x03\x04"],
        advice: "it is a zip archive, such as .npz; save one dense array with numpy.save",
    },
    Foreign {
        starts: &[b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"],
        advice: "it is compressed; unpack it first",
    },
    Foreign {
        starts: &[b"\x89HDF", b"MATLAB"],
        advice: "it is an HDF5 or MATLAB file; save the matrix as NumPy or Matrix Market",
    },
    Foreign {
        starts: &[b"\xff\xfe", b"\xfe\xff", b"%\0", b"\0%"],
        advice: "it is UTF-16 text; save it as UTF-8 or ASCII",
    },
];

/// An open file whose header is sound.
pub struct InputFile<'a> {
    pub path: &'a Path,
    pub order: usize,
    pub element: Element,
    file: File,
    len: u64,
    /// Absent for Matrix Market.
    numpy: Option<npy::Array>,
}

impl<'a> InputFile<'a> {
    /// Collective.
    pub fn open(files: &Context, path: &'a Path) -> Result<Self> {
        let input = agree(files, path, Self::open_here(path))?;
        let mine = [input.len, input.order as u64, input.element.complex.into(), input.element.double.into()];
        if all(files).collect(&mine).chunks(mine.len()).any(|theirs| theirs != mine) {
            return refuse(path, "the ranks see different files of this name; put it on a shared file system");
        }
        Ok(input)
    }

    fn open_here(path: &'a Path) -> Local<Self> {
        // Asked first, since opening a pipe can wait for ever.
        let about = path.metadata().map_err(unreadable)?;
        if !about.is_file() {
            return Err("it is not a regular file, which each rank could read by itself".into());
        }
        let file = File::open(path).map_err(unreadable)?;
        let len = about.len();
        let mut head = Vec::new();
        (&file).take(npy::LONGEST_HEADER as u64).read_to_end(&mut head).map_err(unreadable)?;
        if let Some(kind) = FOREIGN.iter().find(|kind| kind.starts.iter().any(|start| head.starts_with(start))) {
            return Err(kind.advice.into());
        }
        let numpy = npy::is_start(&head).then(|| npy::Array::parse(&head, len)).transpose()?;
        let (order, element) = match &numpy {
            Some(array) => (array.order, array.element),
            None => market(&file, len).map(|market| (market.order, market.element()))?,
        };
        Ok(Self { path, order, element, file, len, numpy })
    }

    /// Whether [`Self::read`] gives the transpose.
    pub fn is_by_rows(&self) -> bool {
        self.numpy.as_ref().is_some_and(|array| array.by_rows)
    }

    /// An element's place, as the format's users count.
    pub fn place(&self, i: usize, j: usize) -> String {
        if self.numpy.is_some() { format!("[{i}, {j}]") } else { format!("({}, {})", i + 1, j + 1) }
    }

    /// Both triangles of the matrix, in a type that is at least as wide as the file's. Collective.
    pub fn read<T: Scalar>(&self, files: &Context) -> Result<Slab<T>> {
        let n = self.order;
        let mut slab = Slab::zeros(files, (n, n)).or_else(|failure| refuse(self.path, failure))?;
        let (columns, mine) = slab.mine();
        if let Some(array) = &self.numpy {
            agree(files, self.path, array.read(&self.file, columns.start * n, mine))?;
            return Ok(slab);
        }

        // A line's place in the file cannot be computed, so each rank reads all, and keeps its own.
        let mut repeats = 0u64;
        let outcome = market(&self.file, self.len).and_then(|market| {
            if market.order != n {
                return Err("it changed while it was read".into());
            }
            market.read(|i, j, value| {
                if columns.contains(&j) {
                    let element = &mut mine[i + (j - columns.start) * n];
                    repeats += u64::from(!element.is_zero());
                    *element += T::from_parts(value.re, value.im);
                }
            })
        });
        let open_line = agree(files, self.path, outcome)?;
        all(files).all_reduce(std::slice::from_mut(&mut repeats), Reduction::Sum).wait();
        let warnings = [
            (repeats > 0).then(|| "some elements have several entries, which were added up".to_owned()),
            open_line.map(|line| format!("line {line} has no line end; if the file was cut there, its value is wrong")),
        ];
        for warning in warnings.iter().flatten().filter(|_| files.grid().rank() == 0) {
            eprintln!("warning: {}: {warning}", self.path.display());
        }
        Ok(slab)
    }
}

fn market(mut file: &File, len: u64) -> Local<Market<BufReader<&File>>> {
    file.rewind().map_err(unreadable)?;
    Market::parse(BufReader::with_capacity(1 << 20, file), len)
}
