//! Reads text line by line in bounded memory. Accepts any line endings, a byte-order mark, and comments in any
//! encoding.

use std::io::BufRead;

use slate_core::files::{Local, unreadable};

const LONGEST_LINE: usize = 1 << 20;

/// The bytes that decompressed text may spend on titles and comments. Together with `BYTES_A_NUMBER`, this bounds the
/// time that reading a compressed file can take.
const SPARE_BYTES: u64 = 16 << 20;
/// The additional bytes that decompressed text may have for each number in it.
const BYTES_A_NUMBER: u64 = 128;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Lines<R> {
    reader: R,
    text: Vec<u8>,
    /// The byte that ended the current line, or `None` if the line is unterminated.
    pub end: Option<u8>,
    /// The number of the current line, counted from 1.
    pub number: u64,
    /// The maximum length of a line, in bytes.
    pub longest: usize,
    /// The number of bytes that may still be read before the text is rejected as too long.
    allowance: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, text: Vec::new(), end: None, number: 0, longest: LONGEST_LINE, allowance: u64::MAX }
    }

    /// Makes a reader for decompressed text, which may be far longer than its file and so has a size limit.
    pub fn decompressed(reader: R) -> Self {
        Self { allowance: SPARE_BYTES, ..Self::new(reader) }
    }

    /// Records how many `numbers` the current line held, which raises the size limit.
    pub fn record_numbers(&mut self, numbers: usize) {
        self.allowance = self.allowance.saturating_add(BYTES_A_NUMBER * numbers as u64);
    }

    /// Returns the current line, without surrounding whitespace.
    pub fn text(&self) -> &[u8] {
        self.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.text).trim_ascii()
    }

    /// Returns the words of the current line, up to any `%` comment.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let data = self.text().split(|&byte| byte == b'%').next().unwrap_or_default();
        data.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
    }

    /// Advances to the next line that satisfies `wanted`, and returns whether there was one.
    pub fn advance_to(&mut self, wanted: impl Fn(&Self) -> bool) -> Local<bool> {
        while self.advance()? {
            if wanted(self) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn advance(&mut self) -> Local<bool> {
        if self.end == Some(b'\r') && self.reader.fill_buf().map_err(unreadable)?.starts_with(b"\n") {
            self.reader.consume(1);
        }
        self.text.clear();
        self.end = None;
        while self.end.is_none() {
            let buffer = self.reader.fill_buf().map_err(unreadable)?;
            if buffer.is_empty() {
                break;
            }
            let len = buffer.iter().position(|byte| b"\r\n".contains(byte)).unwrap_or(buffer.len());
            self.text.try_reserve(len).map_err(|_| format!("line {}: there is no memory for it", self.number + 1))?;
            self.text.extend(&buffer[..len]);
            self.end = buffer.get(len).copied();
            self.reader.consume(len + usize::from(self.end.is_some()));
            if self.text.len() > self.longest {
                return Err(format!(
                    "line {}: it is over {} bytes long, so this is not text",
                    self.number + 1,
                    self.longest
                ));
            }
            let swollen = || format!("line {}: it unpacks to far more text than its numbers need", self.number + 1);
            self.allowance = self.allowance.checked_sub(len as u64 + 1).ok_or_else(swollen)?;
        }
        let found = self.end.is_some() || !self.text.is_empty();
        self.number += u64::from(found);
        Ok(found)
    }

    /// Prefixes an error message with the current line number.
    pub fn at(&self, cause: impl std::fmt::Display) -> String {
        format!("line {}: {cause}", self.number)
    }
}

/// Quotes bytes from a file for an error message, escaped and shortened.
pub fn quoted(bytes: &[u8]) -> String {
    const MOST: usize = 60;
    format!("'{}{}'", bytes[..bytes.len().min(MOST)].escape_ascii(), if bytes.len() > MOST { "..." } else { "" })
}

/// Parses a real number in C or Fortran notation.
pub fn real(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok().or_else(|| fortran(text)))
}

/// Parses Fortran's other exponent forms: the letter D or Q, or no letter before three digits, as in `1.5-100`.
fn fortran(text: &str) -> Option<f64> {
    let bare = || text.split_at_checked(text.len().checked_sub(4)?);
    let (digits, exponent) = text
        .split_once(['D', 'd', 'Q', 'q'])
        .or_else(|| bare().filter(|(digits, exponent)| digits.contains('.') && exponent.starts_with(['+', '-'])))?;
    [digits, "e", exponent].concat().parse().ok()
}
