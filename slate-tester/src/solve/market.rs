//! Reads the Matrix Market format as a stream of entries, so that each rank stores only its own elements.

use std::io::BufRead;

use slate_core::files::{Element, Local};

use super::lines::{self, Lines, quoted};
use crate::number::Number;

/// The maximum number of entries per matrix element in a compressed file.
const MOST_REPEATS: u128 = 16;

/// Computes element (j, i) from element (i, j).
type Reflection = fn(Number) -> Number;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// Each entry gives its row and column.
    Coordinate,
    /// The entries are in column-major order, without indices.
    Array,
}

/// What an entry's value consists of.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// The entry has no value, and the element is 1.
    Pattern,
    Real,
    Complex,
}

const FORMATS: [(&str, Format); 2] = [("coordinate", Format::Coordinate), ("array", Format::Array)];

const FIELDS: [(&str, Field); 6] = [
    ("real", Field::Real),
    ("double", Field::Real),
    ("integer", Field::Real),
    ("unsigned-integer", Field::Real),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
];

const SYMMETRIES: [(&str, Option<Reflection>); 3] =
    [("general", None), ("symmetric", Some(|x| x)), ("hermitian", Some(|x| x.conj()))];

/// A file whose banner and size have been read.
pub struct Market<R> {
    lines: Lines<R>,
    pub order: usize,
    entries: u128,
    banner: Banner,
}

/// The contents of the `%%MatrixMarket` line.
struct Banner {
    format: Format,
    field: Field,
    /// How to compute the missing triangle, or `None` if the file lists both triangles.
    mirror: Option<Reflection>,
}

impl<R: BufRead> Market<R> {
    /// Parses the banner and the size line. `len` is the length of the text in bytes, if known.
    pub fn parse(mut lines: Lines<R>, len: Option<u64>) -> Local<Self> {
        if !lines.advance_to(|line| !line.text().is_empty())? {
            return Err("the file is empty".into());
        }
        let banner = banner(lines.text()).map_err(|cause| lines.at(cause))?;
        if !lines.advance_to(has_data)? {
            return Err(lines.at("the file is truncated: it ends before the matrix's size"));
        }
        let mut market = Self { lines, order: 0, entries: 0, banner };
        (market.order, market.entries) = market.size(len).map_err(|cause| market.lines.at(cause))?;
        Ok(market)
    }

    pub fn element(&self) -> Element {
        Element { complex: self.banner.field == Field::Complex, double: true }
    }

    /// Parses the size line, and returns the matrix order and the number of entries.
    fn size(&self, len: Option<u64>) -> Local<(usize, u128)> {
        let count: &[&str] = if self.banner.format == Format::Coordinate { &["entries"] } else { &[] };
        let [rows, cols, listed, _] = self.words(&["rows", "columns"], count)?;
        let rows = whole(rows)?;
        let cols = whole(cols)?;
        if rows != cols {
            return Err(format!("the matrix is {rows} x {cols}, which is not square"));
        }
        let n = rows as u128;
        let entries = match (self.banner.format, self.banner.mirror) {
            (Format::Coordinate, _) => whole(listed)? as u128,
            (Format::Array, Some(_)) => n * (n + 1) / 2,
            (Format::Array, None) => n * n,
        };
        // An entry takes at least two bytes: a digit and a line ending.
        if len.is_none() && entries > MOST_REPEATS.saturating_mul(n * n).max(1 << 20) {
            return Err(format!(
                "it would unpack to {entries} entries, which are far more than a {n} x {n} matrix has"
            ));
        } else if let Some(len) = len.filter(|len| entries > u128::from(len / 2)) {
            return Err(format!(
                "the file is truncated, or its size is wrong: {len} bytes cannot hold {entries} entries"
            ));
        }
        Ok((rows, entries))
    }

    /// Calls `visit` for each entry, and for its mirror image if only one triangle is listed. Indices count from 0.
    ///
    /// Returns the line number of the last entry if that line is unterminated, because its number may then be
    /// truncated.
    pub fn read(mut self, mut visit: impl FnMut(usize, usize, Number)) -> Local<Option<u64>> {
        let entries = self.entries;
        let mut next = (0, 0);
        // The numbers of the latest lines with an entry above the diagonal and below the diagonal.
        let mut above = None;
        let mut below = None;
        for done in 0..entries {
            if !self.lines.advance_to(has_data)? {
                return Err(self.lines.at(format!("the file is truncated: it ends after {done} of {entries} entries")));
            }
            let hint = if self.lines.end.is_none() { "; the file ends here, so it may be truncated" } else { "" };
            let (i, j, value) = self.entry(next).map_err(|cause| self.lines.at(cause + hint))?;
            next = if i + 1 < self.order { (i + 1, j) } else { (self.banner.mirror.map_or(0, |_| j + 1), j + 1) };
            self.lines.record_numbers(1);
            visit(i, j, value);
            if let Some(mirror) = self.banner.mirror.filter(|_| i != j) {
                let latest = if i < j { &mut above } else { &mut below };
                *latest = Some(self.lines.number);
                let opposite = if i < j { below } else { above };
                if let Some(other) = opposite {
                    let cause = format!("this entry and that of line {other} are on opposite sides of the diagonal");
                    return Err(self.lines.at(cause + "; list one triangle only, or call the matrix general"));
                }
                visit(j, i, mirror(value));
            }
        }
        let unterminated_line = (entries > 0 && self.lines.end.is_none()).then_some(self.lines.number);
        if self.lines.advance_to(has_data)? {
            return Err(self.lines.at(format!("there is more than the {entries} entries that the header calls for")));
        }
        Ok(unterminated_line)
    }

    /// Parses the current line as an entry. In the array format, which has no indices, its position is `next`.
    fn entry(&self, next: (usize, usize)) -> Local<(usize, usize, Number)> {
        let indices: &[&str] = match self.banner.format {
            Format::Coordinate => &["row", "column"],
            Format::Array => &[],
        };
        let parts: &[&str] = match self.banner.field {
            Field::Pattern => &[],
            Field::Real => &["value"],
            Field::Complex => &["real part", "imaginary part"],
        };
        let words = self.words(indices, parts)?;
        let index = |word: &[u8]| match whole(word)? {
            index if (1..=self.order).contains(&index) => Ok(index - 1),
            index => Err(format!("the index {index} is not between 1 and {}", self.order)),
        };
        let (i, j) = match words[..indices.len()] {
            [row, col] => (index(row)?, index(col)?),
            _ => next,
        };
        let value = match words[indices.len()..][..parts.len()] {
            [re, im] => Number::new(real(re)?, real(im)?),
            [re] => Number::new(real(re)?, 0.0),
            _ => Number::ONE,
        };
        Ok((i, j, value))
    }

    /// Returns the current line's words. Fails unless there is exactly one word for each name in `first` and `then`.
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

/// Whether a file that starts with `head` is meant to be in the Matrix Market format.
pub fn is_start(head: &[u8]) -> bool {
    let text = String::from_utf8_lossy(head).to_ascii_lowercase();
    let text = text.trim_start_matches('\u{feff}').trim_start();
    text.starts_with("%%")
        || text.split(['\n', '\r']).any(|line| line.trim_start_matches(['%', ' ']).starts_with("matrixmarket"))
}

fn has_data<R: BufRead>(line: &Lines<R>) -> bool {
    line.words().next().is_some()
}

fn banner(text: &[u8]) -> Local<Banner> {
    let lower = String::from_utf8_lossy(text).to_ascii_lowercase();
    let Some(rest) = lower.trim_start_matches(['%', ' ']).strip_prefix("matrixmarket") else {
        return Err(format!("it starts with {} in place of %%MatrixMarket", quoted(text)));
    };
    let ["matrix", format, field, symmetry] = rest.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err(format!("expected %%MatrixMarket matrix <format> <field> <symmetry>, but found {}", quoted(text)));
    };
    let format = choose("format", format, &FORMATS)?;
    let field = choose("field", field, &FIELDS)?;
    if field == Field::Pattern && format == Format::Array {
        return Err("a pattern needs the coordinate format".into());
    } else if symmetry == "skew-symmetric" {
        return Err("a skew-symmetric matrix is not Hermitian".into());
    }
    Ok(Banner { format, field, mirror: choose("symmetry", symmetry, &SYMMETRIES)? })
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
    match lines::real(word) {
        Some(value) if f64::is_finite(value) => Ok(value),
        Some(_) => Err(format!("{} is not finite in double precision", quoted(word))),
        None => Err(format!("{} is not a number such as -1.5e3", quoted(word))),
    }
}
