//! A matrix as text with a row on each line: what `numpy.savetxt` writes, and CSV.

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
}

/// A line's fields: between semicolons, else between commas, else between spaces. Empty ones at the end do not count.
fn fields(line: &[u8]) -> csv::ByteRecord {
    let data = line.split(|byte| b"#%".contains(byte)).next().unwrap_or_default();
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

/// Shows `visit` each row's index and fields, for as long as it wants more. Titles may come before the first row.
fn for_each_row<R: BufRead>(
    lines: &mut Lines<R>,
    mut visit: impl FnMut(usize, &csv::ByteRecord) -> Local<bool>,
) -> Local<Option<u64>> {
    lines.longest = LONGEST_LINE;
    let mut rows = 0;
    let mut open_line = None;
    while lines.advance_to(|line| !line.text().is_empty())? {
        let fields = fields(lines.text());
        if fields.get(0).is_some_and(|first| rows > 0 || number(first).is_some()) {
            lines.has_used(fields.len());
            if !visit(rows, &fields).map_err(|cause| lines.at(cause))? {
                break;
            }
            rows += 1;
            open_line = lines.end.is_none().then_some(lines.number);
        }
    }
    Ok(open_line)
}

impl Table {
    /// It stops at a row that is longer than the `largest` order that memory holds.
    pub fn survey(mut lines: Lines<impl BufRead>, largest: usize) -> Local<Self> {
        let mut rows = 0;
        let mut cols = 0;
        let mut complex = false;
        for_each_row(&mut lines, |_, fields| {
            rows += 1;
            cols = cols.max(fields.len());
            complex |= fields.iter().any(|field| is_complex(field.strip_suffix(b"\"").unwrap_or(field)));
            Ok(cols <= largest && rows <= cols + 1)
        })?;
        let advice = "save the numbers alone, with decimal points, and with no numbered header or index";
        match rows {
            0 if lines.number == 0 => Err("the file is empty".into()),
            0 => Err(format!("it is not a NumPy or Matrix Market file, and no line begins with a number; {advice}")),
            _ if rows == cols || cols > largest => Ok(Self { order: cols, element: Element { complex, double: true } }),
            _ => {
                let more = if rows > cols + 1 { " or more" } else { "" };
                Err(lines
                    .at(format!("the table has {rows}{more} rows and {cols} columns, which is not square; {advice}")))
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
        for_each_row(&mut lines, |i, fields| {
            if i >= n {
                return Err("it changed while it was read".into());
            }
            let first = match triangle {
                _ if fields.len() == n => 0,
                Some(Uplo::Lower) if fields.len() == i + 1 => 0,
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
        })
    }
}
