//! Splits a line of a text table into fields, and parses the numbers in them.

use slate_core::files::Local;

use super::lines::{quoted, real};
use crate::number::Number;

/// The maximum number of fields in a line, including empty ones.
const MOST_FIELDS: usize = 1 << 20;

/// Splits a line into fields. The delimiter is a semicolon if the line has one, else a comma, else whitespace. Text in
/// quotes or parentheses is not split, so `(1,2)` is one field. Trailing empty fields are dropped.
pub fn fields(line: &[u8]) -> Local<Vec<&[u8]>> {
    let data = line.split(|byte| b"#%".contains(byte)).next().unwrap_or_default();
    let delimiter =
        [b';', b','].into_iter().find(|&delimiter| unenclosed_positions(data).any(|at| data[at] == delimiter));
    let is_delimiter = |at: usize| delimiter.map_or(data[at].is_ascii_whitespace(), |delimiter| data[at] == delimiter);
    // Complex numbers in parentheses need no delimiter between them.
    let is_seam = |at: usize| data[at..].starts_with(b")(");

    let mut fields = Vec::new();
    let mut start = 0;
    for at in unenclosed_positions(data).filter(|&at| is_delimiter(at) || is_seam(at)).chain([data.len()]) {
        let field = start..at + usize::from(is_seam(at));
        start = at + 1;
        if delimiter.is_none() && field.is_empty() {
            continue;
        }
        if fields.len() == MOST_FIELDS {
            return Err(format!("it has over {MOST_FIELDS} fields, which is the limit"));
        }
        fields.push(field);
        // Julia writes `1.0 + 2.0im`.
        if let [.., re, sign, im] = &fields[..]
            && delimiter.is_none()
            && matches!(&data[sign.clone()], b"+" | b"-")
            && data[im.clone()].ends_with(b"im")
        {
            let whole = re.start..im.end;
            fields.splice(fields.len() - 3.., [whole]);
        }
    }
    let mut fields = Vec::from_iter(fields.into_iter().map(|field| within(data[field].trim_ascii(), b"\"\"").1));
    fields.truncate(fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1));
    Ok(fields)
}

/// Returns the positions of the bytes outside quotes and parentheses. A closing quote or parenthesis counts as outside.
fn unenclosed_positions(data: &[u8]) -> impl Iterator<Item = usize> {
    let mut closer = None;
    (0..data.len()).filter(move |&at| {
        closer = match (closer, data[at]) {
            (None, b'"') => Some(b'"'),
            (None, b'(') => Some(b')'),
            (closer, byte) => closer.filter(|&closer| closer != byte),
        };
        closer.is_none()
    })
}

/// Returns whether a field is enclosed by the two given characters, and the field without them.
fn within<'a>(field: &'a [u8], [open, close]: &[u8; 2]) -> (bool, &'a [u8]) {
    let inner = field.strip_prefix(&[*open]).and_then(|rest| rest.strip_suffix(&[*close]));
    (inner.is_some(), inner.map_or(field, <[u8]>::trim_ascii))
}

/// The notation of a field, assuming that the field is a number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Real,
    /// `1+2j` as NumPy writes it, with or without brackets, or `1 + 2im` as Julia does.
    Sum,
    /// `(1,2)`, as C++ and Fortran write a complex number.
    Pair,
    /// `(0.5)`, as spreadsheets write -0.5.
    Bracketed,
}

impl Spelling {
    pub fn of(field: &[u8]) -> Self {
        let (is_bracketed, inner) = within(field, b"()");
        let has_unit = inner.last().is_some_and(|last| b"jJiI".contains(last)) || inner.ends_with(b"im");
        match is_bracketed {
            _ if has_unit && inner.iter().any(u8::is_ascii_digit) => Self::Sum,
            true if inner.contains(&b',') => Self::Pair,
            true => Self::Bracketed,
            false => Self::Real,
        }
    }
}

/// Parses a field as a number. For [`Spelling::Bracketed`] it returns the value inside the parentheses, which callers
/// must not use as an element.
pub fn value(field: &[u8]) -> Option<Number> {
    let inner = within(field, b"()").1;
    match Spelling::of(field) {
        Spelling::Real | Spelling::Bracketed => real(inner).map(Number::from),
        Spelling::Pair => {
            let mut parts = inner.splitn(2, |&byte| byte == b',').map(|part| real(part.trim_ascii()));
            Some(Number::new(parts.next()??, parts.next()??))
        }
        Spelling::Sum => sum(&str::from_utf8(inner).ok()?.to_ascii_lowercase()),
    }
}

/// Parses a complex number in the notation [`Spelling::Sum`], given in lower case.
fn sum(text: &str) -> Option<Number> {
    // Each part has at most two signs, and NumPy may write one more between them.
    if text.matches(['+', '-']).nth(5).is_some() {
        return None;
    }
    // Julia's exponents have an f in single precision.
    let text = text.strip_suffix("im").map_or_else(|| text.to_owned(), |digits| digits.replace('f', "e") + "j");
    // There may be spaces around the sign, and nowhere else. Older versions of NumPy write 1+-2j.
    let parts = Vec::from_iter(text.split_inclusive(['+', '-']).flat_map(|part| {
        let (digits, sign) = part.split_at(part.len() - usize::from(part.ends_with(['+', '-'])));
        [digits.trim(), sign]
    }));
    parts
        .iter()
        .all(|part| !part.contains(char::is_whitespace))
        .then(|| parts.concat().replace("+-", "-").parse().ok())?
}

/// Parses a field as a matrix element, or returns a message that explains why it is not one.
pub fn element(field: &[u8]) -> Local<Number> {
    let shown = || quoted(field);
    match value(field) {
        None => Err(format!("{} is not a number such as -1.5e3, (1+2j) or (1,2)", shown())),
        Some(_) if Spelling::of(field) == Spelling::Bracketed => Err(format!(
            "{} may be a spreadsheet's negative number; save the numbers with signs, and no brackets",
            shown()
        )),
        Some(value) => Ok(value),
    }
}

/// Parses a field as a nonnegative integer.
pub fn count(field: &[u8]) -> Option<usize> {
    str::from_utf8(field).ok()?.parse().ok()
}

/// Returns the numbers of rows and columns if the line holds only a shape, such as `3`, `3 3`, `3 x 3` or `(3, 3)`.
pub fn shape(line: &[&[u8]]) -> Option<[usize; 2]> {
    match *line {
        [only] if Spelling::of(only) == Spelling::Pair => shape(&fields(within(only, b"()").1).ok()?),
        [order] => count(order).map(|order| [order; 2]),
        [rows, cols] | [rows, b"x" | b"X", cols] => Some([count(rows)?, count(cols)?]),
        _ => None,
    }
}
