//! NumPy's `.npy` format. The `ndarray-npy` crate parses and writes the header. The elements are handled here, because
//! that crate reads and writes only whole arrays.

use std::cmp::Ordering;
use std::io::{self, Read};
use std::ops::Range;

use ndarray_npy::npy::header::{Header, Layout};

use super::element::Element;
use super::ranks::{Local, unreadable};
use crate::scalar::Scalar;

const MAGIC: &[u8] = b"\x93NUMPY";

/// The maximum length of a header in bytes. NumPy's own limit is 10,000, and a matrix's header takes 128.
pub const LONGEST_HEADER: usize = 1 << 14;

/// The number of elements in one read.
const CHUNK: usize = 1 << 18;

/// Whether `head` is the start of a `.npy` file. A file that is truncated within the magic string counts too.
pub fn is_start(head: &[u8]) -> bool {
    !head.is_empty() && head.iter().zip(MAGIC).all(|(found, expected)| found == expected)
}

/// The array shapes that a reader accepts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shapes {
    /// Square matrices.
    Square,
    /// All matrices, and vectors as columns.
    Any,
}

/// The kinds of numbers, which NumPy's type codes distinguish by a letter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Number {
    Float,
    Complex,
    Signed,
    Unsigned,
}

/// The description of a matrix in a `.npy` header.
#[derive(Hash)]
pub struct Array {
    /// The numbers of rows and columns.
    pub shape: (usize, usize),
    /// Whether the elements are in row-major (C) order.
    pub by_rows: bool,
    number: Number,
    /// The size of an element in bytes.
    size: usize,
    big_endian: bool,
    /// The byte offset of the first element.
    start: usize,
}

impl Array {
    /// Parses the first bytes of a file, and checks them against its length if that is known.
    pub fn parse(head: &[u8], len: Option<u64>, shapes: Shapes) -> Local<Self> {
        if !is_start(head) {
            return Err("it is not a NumPy .npy file".into());
        }
        let (header, start) = parse_header(head)?;
        let name = header.type_descriptor.as_string().map_or("", String::as_str);
        let code = name.trim_start_matches(['<', '>', '=', '|']);
        let number = match code {
            "f4" | "f8" => Number::Float,
            "c8" | "c16" => Number::Complex,
            "i1" | "i2" | "i4" | "i8" => Number::Signed,
            "b1" | "u1" | "u2" | "u4" | "u8" => Number::Unsigned,
            _ => return Err(wrong_type(&short_line(&header.type_descriptor))),
        };
        let shape = match header.shape[..] {
            [rows, cols] if rows == cols || shapes == Shapes::Any => (rows, cols),
            [rows] if shapes == Shapes::Any => (rows, 1),
            [rows, cols] => return Err(format!("header: the matrix is {rows} x {cols}, which is not square")),
            ref shape => return Err(format!("header: the shape is {shape:?}, but a matrix has two dimensions")),
        };
        let size = code[1..].parse().expect("each code ends in its size");
        let big_endian = name.starts_with('>');
        let by_rows = header.layout == Layout::Standard && header.shape.len() > 1;
        let array = Self { shape, by_rows, number, size, big_endian, start };
        let end = shape.0.checked_mul(shape.1).and_then(|count| count.checked_mul(size)?.checked_add(start));
        end.ok_or_else(|| format!("header: {array} is too large for any file"))?;
        len.map_or(Ok(()), |len| array.check_length(len)).map(|()| array)
    }

    /// Fails unless a file of `len` bytes holds exactly this array.
    pub fn check_length(&self, len: u64) -> Local<()> {
        let end = self.end();
        match len.cmp(&end) {
            Ordering::Less => Err(format!("byte {len}: the file is truncated: {self} ends at byte {end}")),
            Ordering::Greater => {
                Err(format!("byte {end}: {self} ends here, but the file goes on; save one array alone"))
            }
            Ordering::Equal => Ok(()),
        }
    }

    /// Whether the array holds integers or booleans.
    pub fn is_integral(&self) -> bool {
        matches!(self.number, Number::Signed | Number::Unsigned)
    }

    /// Returns the element type. Integers count as real double precision.
    pub fn element(&self) -> Element {
        Element { complex: self.number == Number::Complex, double: self.is_integral() || self.part_size() == 8 }
    }

    /// Returns the shape of the data as a column-major matrix. For a row-major file, this is the transposed shape.
    pub fn stored_shape(&self) -> (usize, usize) {
        if self.by_rows { (self.shape.1, self.shape.0) } else { self.shape }
    }

    /// Returns the byte offset of an element, given its index in the file's order.
    pub fn byte_of(&self, element: usize) -> u64 {
        (self.start + element * self.size) as u64
    }

    /// Returns the byte offset of the end of the array.
    pub fn end(&self) -> u64 {
        self.byte_of(self.shape.0 * self.shape.1)
    }

    /// Fills `elements` from a `reader` that is positioned at element number `first`.
    pub fn read<T: Scalar>(&self, reader: &mut dyn Read, first: usize, elements: &mut [T]) -> Local<()> {
        let mut bytes = Vec::new();
        for (k, chunk) in elements.chunks_mut(CHUNK).enumerate() {
            bytes.resize(chunk.len() * self.size, 0);
            reader
                .read_exact(&mut bytes)
                .map_err(|cause| format!("byte {}: {}", self.byte_of(first + k * CHUNK), unreadable(cause)))?;
            if self.big_endian {
                bytes.chunks_exact_mut(self.part_size()).for_each(<[u8]>::reverse);
            }
            for (element, bytes) in chunk.iter_mut().zip(bytes.chunks_exact(self.size)) {
                let (re, im) = bytes.split_at(self.part_size());
                *element = T::from_parts(self.real(re), self.real(im));
            }
        }
        Ok(())
    }

    fn part_size(&self) -> usize {
        if self.number == Number::Complex { self.size / 2 } else { self.size }
    }

    /// Decodes one real number from little-endian bytes. An empty slice gives zero.
    fn real(&self, bytes: &[u8]) -> f64 {
        if self.is_integral() {
            let is_negative = self.number == Number::Signed && bytes.last().is_some_and(|&top| top >= 0x80);
            bytes.iter().rev().fold(-i128::from(is_negative), |high, &byte| high << 8 | i128::from(byte)) as f64
        } else if let Ok(bytes) = bytes.try_into() {
            f64::from_le_bytes(bytes)
        } else {
            bytes.try_into().map_or(0.0, f32::from_le_bytes).into()
        }
    }
}

impl std::fmt::Display for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = ["float", "complex", "int", "uint"][self.number as usize];
        write!(f, "a {} x {} matrix of {kind}{}", self.shape.0, self.shape.1, 8 * self.size)
    }
}

/// Parses the header, and returns it with its length in bytes.
///
/// `ndarray-npy` allocates whatever length the file claims, and its parser takes time that is exponential in the depth
/// of brackets. So only short headers with few brackets are passed to it.
fn parse_header(head: &[u8]) -> Local<(Header, usize)> {
    let end = match *head.get(MAGIC.len()..).unwrap_or_default() {
        [1, 0, a, b, ..] => 10 + u16::from_le_bytes([a, b]) as usize,
        [2 | 3, 0, a, b, c, d, ..] => 12 + u32::from_le_bytes([a, b, c, d]) as usize,
        [major, minor, _, _, _, _, ..] => return Err(format!("header: the version {major}.{minor} is unknown")),
        _ => head.len() + 1,
    };
    if end > LONGEST_HEADER {
        return Err(format!("header: it claims to be {end} bytes long, so it is damaged or not a matrix's"));
    }
    let text = head.get(..end).ok_or(format!("byte {}: the file is truncated within its header", head.len()))?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 6 {
        return Err(wrong_type("a structured one"));
    }
    // Python 2 wrote long integers as in `(2L, 2L)`. The first bytes are not text.
    let is_long_mark = |at: usize| at > 12 && text[at] == b'L' && text[at - 1].is_ascii_digit();
    let text = Vec::from_iter((0..end).map(|at| if is_long_mark(at) { b' ' } else { text[at] }));
    let header =
        Header::from_reader(&mut &text[..]).map_err(|cause| format!("header: it is damaged: {}", short_line(cause)))?;
    Ok((header, end))
}

/// Reduces a message, which may quote the whole header, to one short printable line.
fn short_line(text: impl ToString) -> String {
    text.to_string().chars().take_while(|&c| c != '\n').filter(|c| !c.is_control()).take(100).collect()
}

fn wrong_type(name: &str) -> String {
    format!("header: the type is {name}; convert it with astype to float32, float64, complex64 or complex128")
}

/// Returns the header of a little-endian array in column-major (Fortran) order.
pub(super) fn header_for<T: Scalar>(shape: &[usize]) -> io::Result<Vec<u8>> {
    let name = format!("'<{}{}'", if T::IS_COMPLEX { 'c' } else { 'f' }, size_of::<T>());
    let type_descriptor = name.parse().expect("a quoted name is a Python literal");
    let layout = if shape.len() > 1 { Layout::Fortran } else { Layout::Standard };
    Header { type_descriptor, layout, shape: shape.to_vec() }.to_bytes().map_err(io::Error::other)
}

/// Returns a `range` of the little-endian bytes of `elements`.
pub(super) fn bytes_of<T: Scalar>(elements: &[T], range: Range<usize>) -> Vec<u8> {
    const { assert!(cfg!(target_endian = "little")) };
    bytemuck::cast_slice(elements)[range].to_vec()
}
