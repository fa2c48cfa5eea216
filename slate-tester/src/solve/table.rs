//! A matrix as text with a row on each line: what `numpy.savetxt` writes, and CSV.

use std::f64::consts::SQRT_2;
use std::io::BufRead;

use slate::Uplo;
use slate_core::files::{Element, Local};

use super::lines::{Lines, quoted, real};
use crate::number::Number;

/// For a row of a million complex numbers.
const LONGEST_LINE: usize = 64 << 20;

/// What a first pass finds.
#[derive(Clone, Copy, Hash)]
pub struct Table {
    pub order: usize,
    pub element: Element,
    /// Whether the first row, and each row's first field, only count from 0, as pandas writes them.
    has_header: bool,
    has_index: bool,
    /// Whether the last title could be a row before the first, with a bad number at its start.
    has_doubtful_title: bool,
}

/// A line's fields: between semicolons, else between commas, else between spaces. Empty ones at the end do not count.
fn fields(line: &[u8]) -> csv::ByteRecord {
    let data = line.split(|byte| b"#%".contains(byte)).next().unwrap_or_default();
    // A format with a width pads the parts of a complex number.
    let mut is_within = false;
    let data = Vec::from_iter(data.iter().copied().filter(|&byte| {
        is_within = byte == b'(' || (is_within && byte != b')');
        !is_within || byte != b' '
    }));
    let data = &data[..];
    let Some(&delimiter) = b";,".iter().find(|delimiter| data.contains(delimiter)) else {
        return data.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    };
    let mut reader =
        csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).trim(csv::Trim::All).from_reader(data);
    let mut record = reader.byte_records().next().and_then(Result::ok).unwrap_or_default();
    record.truncate((0..record.len()).rfind(|&k| !record[k].is_empty()).map_or(0, |last| last + 1));
    record
}

fn is_complex(field: &[u8]) -> bool {
    field.strip_suffix(b")").unwrap_or(field).last().is_some_and(|last| b"jJiI".contains(last))
}

fn number(field: &[u8]) -> Option<Number> {
    let field = field.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(field);
    let field = field.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b")")).unwrap_or(field);
    // Older versions of NumPy write 1+-2j.
    let complex = || str::from_utf8(field).ok()?.to_ascii_lowercase().replace("+-", "-").parse().ok();
    if is_complex(field) && field.iter().any(u8::is_ascii_digit) { complex() } else { real(field).map(Number::from) }
}

fn is_count(field: &[u8], count: usize) -> bool {
    field == count.to_string().as_bytes()
}

/// What is around a table's rows.
#[derive(Default)]
struct Margins {
    rows: usize,
    last_title: csv::ByteRecord,
    /// The number of the last row's line, if that has no end.
    open_line: Option<u64>,
}

/// Shows `visit` each row's index and fields, for as long as it wants more. Titles may come before the first row.
fn for_each_row<R: BufRead>(
    lines: &mut Lines<R>,
    mut visit: impl FnMut(usize, &csv::ByteRecord) -> Local<bool>,
) -> Local<Margins> {
    lines.longest = LONGEST_LINE;
    let mut margins = Margins::default();
    while lines.advance_to(|line| !line.text().is_empty())? {
        let fields = fields(lines.text());
        match fields.get(0) {
            None => {}
            Some(first) if margins.rows == 0 && number(first).is_none() => margins.last_title = fields,
            Some(_) => {
                lines.has_used(fields.len());
                margins.rows += 1;
                margins.open_line = lines.end.is_none().then_some(lines.number);
                if !visit(margins.rows - 1, &fields).map_err(|cause| lines.at(cause))? {
                    break;
                }
            }
        }
    }
    Ok(margins)
}

impl Table {
    /// It stops at a row whose matrix would be too large: the `largest` order is that of real ones.
    pub fn survey(mut lines: Lines<impl BufRead>, largest: f64) -> Local<Self> {
        let mut cols = 0;
        let mut complex = false;
        let mut is_too_large = false;
        let mut counted_cols = None;
        // Whether each row begins with its index, with no header and under one.
        let mut are_counted = [true; 2];
        let Margins { rows, last_title, .. } = for_each_row(&mut lines, |i, fields| {
            cols = cols.max(fields.len());
            complex |= fields.iter().any(|field| is_complex(field.strip_suffix(b"\"").unwrap_or(field)));
            if i == 0 && fields.len() > 1 && fields.iter().enumerate().all(|(j, field)| is_count(field, j)) {
                counted_cols = Some(fields.len());
            }
            are_counted[0] &= is_count(&fields[0], i);
            are_counted[1] &= i == 0 || is_count(&fields[0], i - 1);
            is_too_large = cols as f64 * if complex { SQRT_2 } else { 1.0 } > largest;
            Ok(!is_too_large && i <= cols)
        })?;
        let has_header = counted_cols.is_some_and(|count| count + 1 == rows);
        let order = if is_too_large { cols } else { rows - usize::from(has_header) };
        let has_index =
            order + 1 == cols && are_counted[usize::from(has_header)] && (has_header || last_title.len() + 1 >= cols);
        let has_doubtful_title =
            last_title.len() == order + 1 && last_title.iter().any(|field| number(field).is_some());
        let title =
            last_title.get(0).map(|first| format!(" A line that begins with {} was taken for a title.", quoted(first)));
        let advice = format!(
            "Save the numbers alone, with decimal points, as pandas does with header=False, index=False.{}",
            title.unwrap_or_default()
        );
        match rows {
            0 if lines.number == 0 => Err("the file is empty".into()),
            0 => Err(format!("it is not a NumPy or Matrix Market file, and no line begins with a number. {advice}")),
            _ if order + usize::from(has_index) == cols => Ok(Self {
                order,
                element: Element { complex, double: true },
                has_header,
                has_index,
                has_doubtful_title,
            }),
            _ => {
                let more = if rows > cols + 1 { " or more" } else { "" };
                Err(lines
                    .at(format!("the table has {rows}{more} rows and {cols} columns, which is not square. {advice}")))
            }
        }
    }

    /// Shows `visit` each element of the rows that are `wanted`. With a `triangle`, a row may have only its part of that. Returns the
    /// number of the last row's line if that has no end.
    pub fn read(
        self,
        mut lines: Lines<impl BufRead>,
        wanted: std::ops::Range<usize>,
        triangle: Option<Uplo>,
        mut visit: impl FnMut(usize, usize, Number),
    ) -> Local<Option<u64>> {
        let n = self.order;
        let margins = for_each_row(&mut lines, |row, fields| {
            let Some(i) = row.checked_sub(self.has_header.into()).filter(|&i| i < n) else { return Ok(true) };
            let fields = Vec::from_iter(fields.iter().skip(self.has_index.into()));
            let first = match triangle {
                _ if fields.len() == n => 0,
                Some(Uplo::Lower) if fields.len() == i + 1 => 0,
                Some(Uplo::Upper) if self.has_doubtful_title => {
                    return Err("the line before the first row may be a row that begins with a bad number; mend it, or put # before a title".into());
                }
                Some(Uplo::Upper) if fields.len() == n - i => i,
                _ => {
                    return Err(format!(
                        "this row has {} of {n} numbers; if the file holds one triangle, --uplo must name it",
                        fields.len()
                    ));
                }
            };
            let is_used = |j: usize| triangle.is_none_or(|uplo| if uplo == Uplo::Lower { j <= i } else { j >= i });
            for (j, field) in (first..).zip(fields).filter(|_| wanted.contains(&i)) {
                match number(field) {
                    Some(value) => visit(i, j, value),
                    None if is_used(j) => {
                        return Err(format!(
                            "column {}: {} is not a number such as -1.5e3 or (1+2j)",
                            j + 1,
                            quoted(field)
                        ));
                    }
                    None => {}
                }
            }
            Ok(true)
        })?;
        let is_whole = margins.rows == n + usize::from(self.has_header);
        is_whole.then_some(margins.open_line).ok_or_else(|| format!("it has {} rows, but {n} columns", margins.rows))
    }
}
