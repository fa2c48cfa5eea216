//! NumPy's `.npy` format. The header is `ndarray-npy`'s business; its readers and writers take whole arrays only.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use ndarray_npy::npy::header::{Header, Layout};
use slate::Scalar;

use super::element::Element;
use super::failure::{Local, unreadable};

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit is 10,000. A matrix's header takes 128.
pub const LONGEST_HEADER: usize = 1 << 14;

/// Elements in one read or write.
const CHUNK: usize = 1 << 18;

/// Whether a file that starts so is in this format, or was before it was cut short.
pub fn is_start(head: &[u8]) -> bool {
    !head.is_empty() && head.iter().zip(MAGIC).all(|(found, expected)| found == expected)
}

/// What a header says of a square matrix.
pub struct Array {
    pub order: usize,
    pub element: Element,
    pub by_rows: bool,
    big_endian: bool,
    /// Where the elements begin.
    start: usize,
}

impl Array {
    /// Parses the first bytes of a file, and checks them against its length.
    pub fn parse(head: &[u8], len: u64) -> Local<Self> {
        let (header, start) = parse_header(head)?;
        let name = header.type_descriptor.as_string().map_or("", String::as_str);
        let element = match name.trim_start_matches(['<', '>', '=']) {
            code @ ("f4" | "f8" | "c8" | "c16") => {
                Element { complex: code.starts_with('c'), double: matches!(code, "f8" | "c16") }
            }
            _ => return Err(wrong_type(&gist(&header.type_descriptor))),
        };
        let order = match header.shape[..] {
            [rows, cols] if rows == cols => rows,
            [rows, cols] => return Err(format!("header: the matrix is {rows} x {cols}, which is not square")),
            ref shape => return Err(format!("header: the shape is {shape:?}, but a matrix has two dimensions")),
        };
        let what = format!("a {order} x {order} matrix of {element}");
        let end = order.checked_mul(order).and_then(|count| count.checked_mul(element.bytes())?.checked_add(start));
        let end = end.ok_or_else(|| format!("header: {what} is too large for any file"))? as u64;
        if len < end {
            return Err(format!("byte {len}: the file is truncated: {what} ends at byte {end}"));
        } else if len > end {
            return Err(format!("byte {end}: {what} ends here, but the file has {len} bytes; save one array alone"));
        }
        let big_endian = name.starts_with('>') || (cfg!(target_endian = "big") && !name.starts_with('<'));
        Ok(Self { order, element, by_rows: header.layout == Layout::Standard, big_endian, start })
    }

    /// Reads the elements from number `first` on, in the file's order.
    pub fn read<T: Scalar>(&self, file: &File, first: usize, elements: &mut [T]) -> Local<()> {
        let size = self.element.bytes();
        let mut bytes = Vec::new();
        for (k, chunk) in elements.chunks_mut(CHUNK).enumerate() {
            let at = self.start + (first + k * CHUNK) * size;
            bytes.resize(chunk.len() * size, 0);
            file.read_exact_at(&mut bytes, at as u64).map_err(|cause| format!("byte {at}: {}", unreadable(cause)))?;
            for (element, bytes) in chunk.iter_mut().zip(bytes.chunks_exact(size)) {
                let (re, im) = bytes.split_at(if self.element.complex { size / 2 } else { size });
                *element = T::from_parts(self.real(re), self.real(im));
            }
        }
        Ok(())
    }

    /// No bytes are zero.
    fn real(&self, bytes: &[u8]) -> f64 {
        if let Ok(bytes) = bytes.try_into() {
            if self.big_endian { f64::from_be_bytes(bytes) } else { f64::from_le_bytes(bytes) }
        } else if let Ok(bytes) = bytes.try_into() {
            if self.big_endian { f32::from_be_bytes(bytes) } else { f32::from_le_bytes(bytes) }.into()
        } else {
            0.0
        }
    }
}

/// The header and its length. The crate allocates whatever length is claimed, and its parser takes time that is
/// exponential in the depth of brackets, so it sees only short and flat headers.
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
    let mut text = head.get(..end).ok_or(format!("byte {}: the file is truncated within its header", head.len()))?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 6 {
        return Err(wrong_type("a structured one"));
    }
    let header = Header::from_reader(&mut text).map_err(|cause| format!("header: it is damaged: {}", gist(cause)))?;
    Ok((header, end))
}

/// One short and printable line of what may quote the whole header.
fn gist(text: impl ToString) -> String {
    text.to_string().chars().take_while(|&c| c != '\n').filter(|c| !c.is_control()).take(100).collect()
}

fn wrong_type(name: &str) -> String {
    format!("header: the type is {name}; convert it with astype to float32, float64, complex64 or complex128")
}

/// The header of a little-endian array in Fortran's order.
pub fn header_for<T: Scalar>(shape: &[usize]) -> io::Result<Vec<u8>> {
    let name = format!("'<{}{}'", if T::IS_COMPLEX { 'c' } else { 'f' }, size_of::<T>());
    let type_descriptor = name.parse().expect("a quoted name is a Python literal");
    let layout = if shape.len() > 1 { Layout::Fortran } else { Layout::Standard };
    Header { type_descriptor, layout, shape: shape.to_vec() }.to_bytes().map_err(io::Error::other)
}

/// Writes the elements from number `first` on of such an array, whose header ends at byte `start`.
pub fn write<T: Scalar>(file: &File, start: usize, first: usize, mine: &[T]) -> io::Result<()> {
    let Element { complex, double } = Element::of::<T>();
    let mut bytes = Vec::new();
    for (k, chunk) in mine.chunks(CHUNK).enumerate() {
        bytes.clear();
        for part in chunk.iter().flat_map(|x| <[f64; 2]>::from(x.parts()).into_iter().take(1 + usize::from(complex))) {
            if double { bytes.extend(part.to_le_bytes()) } else { bytes.extend((part as f32).to_le_bytes()) }
        }
        file.write_all_at(&bytes, (start + (first + k * CHUNK) * size_of::<T>()) as u64)?;
    }
    Ok(())
}
