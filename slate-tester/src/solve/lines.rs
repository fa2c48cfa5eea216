//! Text, line by line, in bounded memory: any line ends, a byte-order mark, and comments in any encoding.

use std::io::BufRead;

use slate_core::files::{Local, unreadable};

const LONGEST_LINE: usize = 1 << 20;

/// Packed text may have so many bytes for titles and comments, and then so many for each number. That bounds the time that it takes.
const SPARE_BYTES: u64 = 16 << 20;
const BYTES_A_NUMBER: u64 = 128;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Lines<R> {
    reader: R,
    text: Vec<u8>,
    /// What ended the current line, if anything did.
    pub end: Option<u8>,
    /// Of the current line, from 1.
    pub number: u64,
    pub longest: usize,
    /// The bytes that may still follow.
    allowance: u64,
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, text: Vec::new(), end: None, number: 0, longest: LONGEST_LINE, allowance: u64::MAX }
    }

    /// For text that is being unpacked, and so may be far longer than its file.
    pub fn packed(reader: R) -> Self {
        Self { allowance: SPARE_BYTES, ..Self::new(reader) }
    }

    /// Notes that the current line has held so many `numbers`.
    pub fn has_used(&mut self, numbers: usize) {
        self.allowance = self.allowance.saturating_add(BYTES_A_NUMBER * numbers as u64);
    }

    /// The current line, without space around it.
    pub fn text(&self) -> &[u8] {
        self.text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.text).trim_ascii()
    }

    /// The current line's words, up to a comment.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let data = self.text().split(|&byte| byte == b'%').next().unwrap_or_default();
        data.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
    }

    /// Goes on to the next line that is `wanted`, and says whether there was one.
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

    /// Puts the current line's number before a cause.
    pub fn at(&self, cause: impl std::fmt::Display) -> String {
        format!("line {}: {cause}", self.number)
    }
}

/// Some of a file's bytes, fit for a message.
pub fn quoted(bytes: &[u8]) -> String {
    const MOST: usize = 60;
    format!("'{}{}'", bytes[..bytes.len().min(MOST)].escape_ascii(), if bytes.len() > MOST { "..." } else { "" })
}

/// A number as C or Fortran writes it.
pub fn real(word: &[u8]) -> Option<f64> {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok().or_else(|| fortran(text)))
}

/// Fortran writes exponents with D or Q too, and leaves the letter out of those with three digits: `1.5-100`.
fn fortran(text: &str) -> Option<f64> {
    let bare = || text.split_at_checked(text.len().checked_sub(4)?);
    let (digits, exponent) = text
        .split_once(['D', 'd', 'Q', 'q'])
        .or_else(|| bare().filter(|(digits, exponent)| digits.contains('.') && exponent.starts_with(['+', '-'])))?;
    [digits, "e", exponent].concat().parse().ok()
}
