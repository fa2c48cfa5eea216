//! Reads a matrix from text with one row on each line. This covers `numpy.savetxt`, CSV, and the output of C++, Fortran
//! and Julia programs.

use std::f64::consts::SQRT_2;
use std::io::BufRead;

use slate::Uplo;
use slate_core::files::{Element, Local};

use super::fields::{Spelling, count, element, fields, shape, value};
use super::lines::{Lines, quoted};
use crate::number::Number;

/// The maximum length of a line in bytes, which is enough for a row of a million complex numbers.
const LONGEST_LINE: usize = 64 << 20;

/// The first row must come within this many lines.
const MOST_TITLES: u64 = 1_000_000;

/// The size and format of a table, as found by a first pass over the text.
#[derive(Clone, Copy, Hash)]
pub struct Table {
    pub order: usize,
    pub element: Element,
    header: Header,
    /// Whether the first field of each row is a row index from 0, as pandas writes it.
    has_index: bool,
    /// Whether any element is written as `(re,im)`. In that case all must be, because a spreadsheet writes -1234 as
    /// `(1,234)`.
    has_pairs: bool,
    /// Whether the last title line could actually be a matrix row that starts with a malformed number.
    has_doubtful_title: bool,
}

/// A numeric header that comes before the first element.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
enum Header {
    Nothing,
    /// A separate line with the order, the shape, or column indices from 0 as pandas writes them.
    Line,
    /// The order, on the first row's line, as ABACUS writes it.
    Order,
}

/// The last nonempty title line. A title is a line before the first row that does not begin with a number.
struct Title {
    first_field: String,
    fields: usize,
    has_number: bool,
}

/// What a pass over a table finds besides the elements: the row count, the last title, and how the text ends.
#[derive(Default)]
struct Scan {
    rows: usize,
    last_title: Option<Title>,
    /// The line number of the last row, if that line is unterminated.
    unterminated_line: Option<u64>,
}

/// Calls `visit` with each row's index and fields, until it returns false. Title lines before the first row are
/// skipped.
fn for_each_row<R: BufRead>(
    lines: &mut Lines<R>,
    mut visit: impl FnMut(usize, &[&[u8]]) -> Local<bool>,
) -> Local<Scan> {
    lines.longest = LONGEST_LINE;
    let mut scan = Scan::default();
    while lines.advance_to(|_| true)? {
        if scan.rows == 0 && lines.number > MOST_TITLES {
            return Err(lines.at(format!(
                "none of the first {MOST_TITLES} lines begins with a number, which is the limit for titles"
            )));
        }
        let fields = fields(lines.text()).map_err(|cause| lines.at(cause))?;
        let Some(&first) = fields.first() else { continue };
        if scan.rows == 0 && value(first).is_none() {
            let has_number = fields.iter().any(|field| value(field).is_some());
            scan.last_title = Some(Title { first_field: quoted(first), fields: fields.len(), has_number });
            continue;
        }
        let goes_on = visit(scan.rows, &fields).map_err(|cause| lines.at(cause))?;
        lines.record_numbers(fields.len());
        scan.rows += 1;
        scan.unterminated_line = lines.end.is_none().then_some(lines.number);
        if !goes_on {
            break;
        }
    }
    Ok(scan)
}

/// A summary of some rows: the largest number of fields, and which complex notations occur.
#[derive(Clone, Copy, Default)]
struct Extent {
    cols: usize,
    is_complex: bool,
    has_pairs: bool,
}

impl Extent {
    fn of(fields: &[&[u8]]) -> Self {
        let has = |spelling: Spelling| fields.iter().any(|field| Spelling::of(field) == spelling);
        let has_pairs = has(Spelling::Pair);
        Self { cols: fields.len(), is_complex: has_pairs || has(Spelling::Sum), has_pairs }
    }

    fn or(self, other: Self) -> Self {
        Self {
            cols: self.cols.max(other.cols),
            is_complex: self.is_complex || other.is_complex,
            has_pairs: self.has_pairs || other.has_pairs,
        }
    }
}

/// The first line that begins with a number. Only the following lines show whether it is a header or a row.
#[derive(Default)]
struct FirstLine {
    extent: Extent,
    counts_columns: bool,
    shape: Option<[usize; 2]>,
    first_count: Option<usize>,
}

impl FirstLine {
    fn of(fields: &[&[u8]]) -> Self {
        Self {
            extent: Extent::of(fields),
            counts_columns: fields.len() > 1 && fields.iter().enumerate().all(|(j, field)| count(field) == Some(j)),
            shape: shape(fields),
            first_count: count(fields[0]),
        }
    }

    /// Decides whether this line is or contains a header, and returns the kind of header and the extent of the rows.
    /// `lines` counts the numeric lines including this one, and `rest` is the extent of the lines after it.
    fn header(&self, lines: usize, rest: Extent) -> (Header, Extent) {
        let cols = self.extent.cols;
        let may_be_triangle = cols == 2 && lines == 2;
        if self.counts_columns && cols + 1 == lines {
            (Header::Line, self.extent.or(rest))
        } else if self.shape == Some([rest.cols; 2]) && rest.cols + 1 == lines && !may_be_triangle {
            (Header::Line, rest)
        } else if self.first_count == Some(lines) && cols == lines + 1 && (1..=lines).contains(&rest.cols) {
            (Header::Order, Extent { cols: lines, ..self.extent.or(rest) })
        } else {
            (Header::Nothing, self.extent.or(rest))
        }
    }
}

impl Table {
    /// Makes a first pass over the text, to find the table's size and format. The pass stops early at a row that is too
    /// long for the matrix to fit in memory. `largest` is the largest order that fits for a real matrix.
    pub fn survey(mut lines: Lines<impl BufRead>, largest: f64) -> Local<Self> {
        let mut first = FirstLine::default();
        let mut rest = Extent::default();
        let mut is_too_large = false;
        // Whether each row begins with its own index: first assuming no header line, and then assuming one.
        let mut are_counted = [true; 2];
        let Scan { rows, last_title, .. } = for_each_row(&mut lines, |i, fields| {
            if i == 0 {
                first = FirstLine::of(fields);
            } else {
                rest = rest.or(Extent::of(fields));
            }
            are_counted[0] &= count(fields[0]) == Some(i);
            are_counted[1] &= i == 0 || count(fields[0]) == Some(i - 1);
            let Extent { cols, is_complex, .. } = first.extent.or(rest);
            // A shape such as (3, 3) looks like a complex number.
            let is_complex = if first.shape.is_some() { rest.is_complex } else { is_complex };
            is_too_large = cols as f64 * if is_complex { SQRT_2 } else { 1.0 } > largest;
            Ok(!is_too_large && i <= cols)
        })?;
        let (header, Extent { cols, is_complex, has_pairs }) = first.header(rows, rest);
        let has_header = header == Header::Line;
        let order = if is_too_large { cols } else { rows - usize::from(has_header) };
        let title_fields = last_title.as_ref().map_or(0, |title| title.fields);
        let has_index =
            order + 1 == cols && are_counted[usize::from(has_header)] && (has_header || title_fields + 1 >= cols);
        let has_doubtful_title = title_fields == order + 1 && last_title.as_ref().is_some_and(|title| title.has_number);
        if rows > 0 && order + usize::from(has_index) == cols {
            let element = Element { complex: is_complex, double: true };
            return Ok(Self { order, element, header, has_index, has_pairs, has_doubtful_title });
        }

        let title =
            last_title.map(|title| format!(" A line that begins with {} was taken for a title.", title.first_field));
        let advice = format!(
            "Save the numbers alone, with decimal points, as pandas does with header=False, index=False.{}",
            title.unwrap_or_default()
        );
        let more = if rows > cols + 1 { " or more" } else { "" };
        Err(match (rows, first.shape.filter(|_| first.extent.cols < rest.cols)) {
            (0, _) if lines.number == 0 => "the file is empty".into(),
            (0, _) => format!("it is not a NumPy or Matrix Market file, and no line begins with a number. {advice}"),
            (_, Some([m, n])) => lines.at(format!(
                "the first line gives the shape {m} x {n}, and {}{more} rows of {cols} columns follow it; all must be the same",
                rows - 1
            )),
            _ => lines.at(format!("the table has {rows}{more} rows and {cols} columns, which is not square. {advice}")),
        })
    }

    /// Calls `visit` for each element of the `wanted` rows. If `triangle` is given, a row may hold only its part of
    /// that triangle. Returns the line number of the last row if that line is unterminated.
    pub fn read(
        self,
        mut lines: Lines<impl BufRead>,
        wanted: std::ops::Range<usize>,
        triangle: Option<Uplo>,
        mut visit: impl FnMut(usize, usize, Number),
    ) -> Local<Option<u64>> {
        let n = self.order;
        let header_lines = usize::from(self.header == Header::Line);
        let mut starts_short = false;
        let scan = for_each_row(&mut lines, |row, fields| {
            let Some(i) = row.checked_sub(header_lines).filter(|&i| i < n) else { return Ok(true) };
            let fields = &fields[usize::from(self.has_index || (self.header == Header::Order && i == 0))..];
            starts_short |= i == 0 && fields.len() < n;
            let first = match triangle {
                Some(Uplo::Lower) if fields.len() == i + 1 => 0,
                // A short first line could also be the order of a full table that has lost a row, so later rows must be
                // short too.
                Some(Uplo::Lower) if starts_short => {
                    return Err(format!(
                        "this row has {} numbers, but the lower triangle that the first row begins has {} here",
                        fields.len(),
                        i + 1
                    ));
                }
                _ if fields.len() == n => 0,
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
                match self.element_in(field) {
                    Ok(value) => visit(i, j, value),
                    Err(cause) if is_used(j) => return Err(format!("column {}: {cause}", j + 1)),
                    Err(_) => {}
                }
            }
            Ok(true)
        })?;
        let is_whole = scan.rows == n + header_lines;
        is_whole.then_some(scan.unterminated_line).ok_or_else(|| format!("it has {} rows, but {n} columns", scan.rows))
    }

    fn element_in(&self, field: &[u8]) -> Local<Number> {
        let value = element(field)?;
        if self.has_pairs && Spelling::of(field) != Spelling::Pair {
            return Err(format!(
                "{} is not spelled (re,im) as others are, so those may be a spreadsheet's negative numbers; spell all alike",
                quoted(field)
            ));
        }
        Ok(value)
    }
}
