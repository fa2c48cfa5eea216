//! A matrix as text with a row on each line: what `numpy.savetxt` writes, CSV, and the output of programs in C++, Fortran and Julia.

use std::f64::consts::SQRT_2;
use std::io::BufRead;

use slate::Uplo;
use slate_core::files::{Element, Local};

use super::fields::{Spelling, count, element, fields, shape, value};
use super::lines::{Lines, quoted};
use crate::number::Number;

/// For a row of a million complex numbers.
const LONGEST_LINE: usize = 64 << 20;

/// The first row must come within this many lines.
const MOST_TITLES: u64 = 1_000_000;

/// What a first pass finds.
#[derive(Clone, Copy, Hash)]
pub struct Table {
    pub order: usize,
    pub element: Element,
    lead: Lead,
    /// Whether each row's first field only counts from 0, as pandas writes it.
    has_index: bool,
    /// Whether any element is spelled `(re,im)`. All must be then, since a spreadsheet writes -1234 as `(1,234)`.
    has_pairs: bool,
    /// Whether the last title could be a row before the first, with a bad number at its start.
    has_doubtful_title: bool,
}

/// The numbers that come before the first element.
#[derive(Clone, Copy, Hash, PartialEq, Eq)]
enum Lead {
    Nothing,
    /// A line with the order or the shape, or one that counts the columns from 0 as pandas does.
    Line,
    /// The order, on the first row's line, as ABACUS writes it.
    Order,
}

/// The last line before the first row that has any fields.
struct Title {
    first_field: String,
    fields: usize,
    has_number: bool,
}

/// What is around a table's rows.
#[derive(Default)]
struct Margins {
    rows: usize,
    last_title: Option<Title>,
    /// The number of the last row's line, if that has no end.
    open_line: Option<u64>,
}

/// Shows `visit` each row's index and fields, for as long as it wants more. Titles may come before the first row.
fn for_each_row<R: BufRead>(
    lines: &mut Lines<R>,
    mut visit: impl FnMut(usize, &[&[u8]]) -> Local<bool>,
) -> Local<Margins> {
    lines.longest = LONGEST_LINE;
    let mut margins = Margins::default();
    while lines.advance_to(|_| true)? {
        if margins.rows == 0 && lines.number > MOST_TITLES {
            return Err(lines.at(format!(
                "none of the first {MOST_TITLES} lines begins with a number, which is the limit for titles"
            )));
        }
        let fields = fields(lines.text()).map_err(|cause| lines.at(cause))?;
        let Some(&first) = fields.first() else { continue };
        if margins.rows == 0 && value(first).is_none() {
            let has_number = fields.iter().any(|field| value(field).is_some());
            margins.last_title = Some(Title { first_field: quoted(first), fields: fields.len(), has_number });
            continue;
        }
        let goes_on = visit(margins.rows, &fields).map_err(|cause| lines.at(cause))?;
        lines.has_used(fields.len());
        margins.rows += 1;
        margins.open_line = lines.end.is_none().then_some(lines.number);
        if !goes_on {
            break;
        }
    }
    Ok(margins)
}

/// What some rows have.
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

/// The first line that begins with a number. Only the lines after it tell whether it is a row.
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

    /// What leads a table of so many `lines`, and the extent of its rows, if the lines after this one have the extent `rest`.
    fn lead(&self, lines: usize, rest: Extent) -> (Lead, Extent) {
        let cols = self.extent.cols;
        let may_be_triangle = cols == 2 && lines == 2;
        if self.counts_columns && cols + 1 == lines {
            (Lead::Line, self.extent.or(rest))
        } else if self.shape == Some([rest.cols; 2]) && rest.cols + 1 == lines && !may_be_triangle {
            (Lead::Line, rest)
        } else if self.first_count == Some(lines) && cols == lines + 1 && (1..=lines).contains(&rest.cols) {
            (Lead::Order, Extent { cols: lines, ..self.extent.or(rest) })
        } else {
            (Lead::Nothing, self.extent.or(rest))
        }
    }
}

impl Table {
    /// It stops at a row whose matrix would be too large: the `largest` order is that of real ones.
    pub fn survey(mut lines: Lines<impl BufRead>, largest: f64) -> Local<Self> {
        let mut first = FirstLine::default();
        let mut rest = Extent::default();
        let mut is_too_large = false;
        // Whether each row begins with its index, with no header and under one.
        let mut are_counted = [true; 2];
        let Margins { rows, last_title, .. } = for_each_row(&mut lines, |i, fields| {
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
        let (lead, Extent { cols, is_complex, has_pairs }) = first.lead(rows, rest);
        let has_header = lead == Lead::Line;
        let order = if is_too_large { cols } else { rows - usize::from(has_header) };
        let title_fields = last_title.as_ref().map_or(0, |title| title.fields);
        let has_index =
            order + 1 == cols && are_counted[usize::from(has_header)] && (has_header || title_fields + 1 >= cols);
        let has_doubtful_title = title_fields == order + 1 && last_title.as_ref().is_some_and(|title| title.has_number);
        if rows > 0 && order + usize::from(has_index) == cols {
            let element = Element { complex: is_complex, double: true };
            return Ok(Self { order, element, lead, has_index, has_pairs, has_doubtful_title });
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

    /// Shows `visit` each element of the rows that are `wanted`. With a `triangle`, the rows may have only their parts of that. Returns
    /// the number of the last row's line if that has no end.
    pub fn read(
        self,
        mut lines: Lines<impl BufRead>,
        wanted: std::ops::Range<usize>,
        triangle: Option<Uplo>,
        mut visit: impl FnMut(usize, usize, Number),
    ) -> Local<Option<u64>> {
        let n = self.order;
        let header_lines = usize::from(self.lead == Lead::Line);
        let mut starts_short = false;
        let margins = for_each_row(&mut lines, |row, fields| {
            let Some(i) = row.checked_sub(header_lines).filter(|&i| i < n) else { return Ok(true) };
            let fields = &fields[usize::from(self.has_index || (self.lead == Lead::Order && i == 0))..];
            starts_short |= i == 0 && fields.len() < n;
            let first = match triangle {
                Some(Uplo::Lower) if fields.len() == i + 1 => 0,
                // The first line may be the order of a table that has lost a row.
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
        let is_whole = margins.rows == n + header_lines;
        is_whole.then_some(margins.open_line).ok_or_else(|| format!("it has {} rows, but {n} columns", margins.rows))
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
