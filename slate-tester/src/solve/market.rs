//! The Matrix Market format, as a stream of entries, so that no rank holds more than its own.

use std::io::BufRead;

use super::element::Element;
use super::failure::Local;
use super::lines::{Lines, quoted};
use crate::number::Number;

/// The value of an entry's mirror image.
type Mirror = fn(Number) -> Number;

const FORMATS: [(&str, bool); 2] = [("coordinate", true), ("array", false)];

const FIELDS: [(&str, usize); 5] = [("real", 1), ("double", 1), ("integer", 1), ("complex", 2), ("pattern", 0)];

const SYMMETRIES: [(&str, Option<Mirror>); 3] =
    [("general", None), ("symmetric", Some(|x| x)), ("hermitian", Some(|x| x.conj()))];

/// A file whose banner and size have been read.
pub struct Market<R> {
    lines: Lines<R>,
    pub order: usize,
    entries: u128,
    has_indices: bool,
    /// Numbers in a value.
    parts: usize,
    /// Absent if both triangles are given.
    mirror: Option<Mirror>,
}

impl<R: BufRead> Market<R> {
    /// Reads up to the first entry of a file of `len` bytes.
    pub fn parse(reader: R, len: u64) -> Local<Self> {
        let mut lines = Lines::new(reader);
        if !lines.advance_to(|line| !line.text().is_empty())? {
            return Err("the file is empty".into());
        }
        let (has_indices, parts, mirror) = banner(lines.text()).map_err(|cause| lines.at(cause))?;
        if !lines.advance_to(has_data)? {
            return Err(lines.at("the file is truncated: it ends before the matrix's size"));
        }
        let mut market = Self { lines, order: 0, entries: 0, has_indices, parts, mirror };
        (market.order, market.entries) = market.size(len).map_err(|cause| market.lines.at(cause))?;
        Ok(market)
    }

    pub fn element(&self) -> Element {
        Element { complex: self.parts == 2, double: true }
    }

    /// The order, and the number of entries.
    fn size(&self, len: u64) -> Local<(usize, u128)> {
        let names = ["rows", "columns", "entries"];
        let [rows, cols, listed, _] = self.words(&names[..2 + usize::from(self.has_indices)], &[])?;
        let rows = whole(rows)?;
        let cols = whole(cols)?;
        if rows != cols {
            return Err(format!("the matrix is {rows} x {cols}, which is not square"));
        }
        let n = rows as u128;
        let entries = match (self.has_indices, self.mirror) {
            (true, _) => whole(listed)? as u128,
            (false, Some(_)) => n * (n + 1) / 2,
            (false, None) => n * n,
        };
        // An entry takes a digit and a line end at least.
        if entries > u128::from(len / 2) {
            return Err(format!(
                "the file is truncated, or its size is wrong: {len} bytes cannot hold {entries} entries"
            ));
        }
        Ok((rows, entries))
    }

    /// Shows `visit` each entry and its mirror image, with a row and a column from 0. Returns the number of the last
    /// entry's line if that has no end, since nothing then tells a whole number from one that was cut short.
    pub fn read(mut self, mut visit: impl FnMut(usize, usize, Number)) -> Local<Option<u64>> {
        let entries = self.entries;
        let mut next = (0, 0);
        // The latest lines with an entry above the diagonal, and below it.
        let mut sides = [None; 2];
        for done in 0..entries {
            if !self.lines.advance_to(has_data)? {
                return Err(self.lines.at(format!("the file is truncated: it ends after {done} of {entries} entries")));
            }
            let hint = if self.lines.end.is_none() { "; the file ends here, so it may be truncated" } else { "" };
            let (i, j, value) = self.entry(next).map_err(|cause| self.lines.at(cause + hint))?;
            next = if i + 1 < self.order { (i + 1, j) } else { (self.mirror.map_or(0, |_| j + 1), j + 1) };
            visit(i, j, value);
            if let Some(mirror) = self.mirror.filter(|_| i != j) {
                sides[usize::from(i > j)] = Some(self.lines.number);
                if let Some(other) = sides[usize::from(i < j)] {
                    let cause = format!("this entry and that of line {other} are on opposite sides of the diagonal");
                    return Err(self.lines.at(cause + "; list one triangle only, or call the matrix general"));
                }
                visit(j, i, mirror(value));
            }
        }
        let open_line = (entries > 0 && self.lines.end.is_none()).then_some(self.lines.number);
        if self.lines.advance_to(has_data)? {
            return Err(self.lines.at(format!("there is more than the {entries} entries that the header calls for")));
        }
        Ok(open_line)
    }

    /// The current line's entry, which in an array is at `next`.
    fn entry(&self, next: (usize, usize)) -> Local<(usize, usize, Number)> {
        let indices: &[&str] = if self.has_indices { &["row", "column"] } else { &[] };
        let words = self.words(indices, [&[][..], &["value"], &["real part", "imaginary part"]][self.parts])?;
        let index = |word: &[u8]| match whole(word)? {
            index if (1..=self.order).contains(&index) => Ok(index - 1),
            index => Err(format!("the index {index} is not between 1 and {}", self.order)),
        };
        let (i, j) = if self.has_indices { (index(words[0])?, index(words[1])?) } else { next };
        let part = |k: usize, absent: f64| if k < self.parts { real(words[indices.len() + k]) } else { Ok(absent) };
        Ok((i, j, Number::new(part(0, 1.0)?, part(1, 0.0)?)))
    }

    /// The current line's words, if there is just one for each name.
    fn words(&self, first: &[&str], then: &[&str]) -> Local<[&[u8]; 4]> {
        let mut words = self.lines.words();
        let count = first.len() + then.len();
        let found = std::array::from_fn(|k| if k < count { words.next().unwrap_or_default() } else { &[] });
        if found[count - 1].is_empty() || words.next().is_some() {
            let names = [first, then].concat().join("> <");
            let text = quoted(self.lines.text());
            return Err(format!("expected <{names}>, but found {text}"));
        }
        Ok(found)
    }
}

fn has_data<R: BufRead>(line: &Lines<R>) -> bool {
    line.words().next().is_some()
}

fn banner(text: &[u8]) -> Local<(bool, usize, Option<Mirror>)> {
    let lower = String::from_utf8_lossy(text).to_ascii_lowercase();
    let Some(rest) = lower.trim_start_matches(['%', ' ']).strip_prefix("matrixmarket") else {
        return Err(format!("it is not a NumPy file, and starts with {} in place of %%MatrixMarket", quoted(text)));
    };
    let ["matrix", format, field, symmetry] = rest.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(format!("expected %%MatrixMarket matrix <format> <field> <symmetry>, but found {}", quoted(text)));
    };
    let has_indices = choose("format", format, &FORMATS)?;
    let parts = choose("field", field, &FIELDS)?;
    if parts == 0 && !has_indices {
        return Err("a pattern needs the coordinate format".into());
    } else if symmetry == "skew-symmetric" {
        return Err("a skew-symmetric matrix is not Hermitian".into());
    }
    Ok((has_indices, parts, choose("symmetry", symmetry, &SYMMETRIES)?))
}

fn choose<V: Copy>(what: &str, word: &str, choices: &[(&str, V)]) -> Local<V> {
    choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("the {what} {} is none of {}", quoted(word.as_bytes()), names.join(", "))
    })
}

fn whole(word: &[u8]) -> Local<usize> {
    str::from_utf8(word).ok().and_then(|text| text.parse().ok()).ok_or_else(|| {
        let cause = if word.iter().all(u8::is_ascii_digit) { "too large" } else { "not a size or an index" };
        format!("{} is {cause}", quoted(word))
    })
}

fn real(word: &[u8]) -> Local<f64> {
    match str::from_utf8(word).ok().and_then(|text| text.parse().ok().or_else(|| fortran(text))) {
        Some(value) if f64::is_finite(value) => Ok(value),
        Some(_) => Err(format!("{} is not finite in double precision", quoted(word))),
        None => Err(format!("{} is not a number such as -1.5e3", quoted(word))),
    }
}

/// Fortran writes exponents with D or Q too, and leaves the letter out of those with three digits: `1.5-100`.
fn fortran(text: &str) -> Option<f64> {
    let bare = || text.split_at_checked(text.len().checked_sub(4)?);
    let (digits, exponent) = text
        .split_once(['D', 'd', 'Q', 'q'])
        .or_else(|| bare().filter(|(digits, exponent)| digits.contains('.') && exponent.starts_with(['+', '-'])))?;
    [digits, "e", exponent].concat().parse().ok()
}
