//! The table of one routine's rows, for a terminal.
//!
//! If the columns do not fit the width, they are moved out in this order. First, the stage times go under their row.
//! Next, options that are the same in all rows go above the table. Finally, the last results also go under the row.

use super::row::{Cell, Value};

const WIDTH: usize = 120;

/// The width of the status column, unless it holds a message.
const STATUS: usize = "no check".len();

/// Where a column is printed: above the table, in the row itself, or on a line under the row.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Above,
    Within,
    Under,
}

struct Column {
    /// The column's cell in the first row.
    cell: Cell,
    width: usize,
    varies: bool,
    place: Place,
}

pub struct Table(Vec<Column>);

fn text(value: &Value) -> String {
    match value {
        Value::Word(word) => word.clone(),
        Value::Size(size) => size.to_string(),
        Value::Error(Some(error)) => format!("{error:.2e}"),
        Value::Seconds(Some(seconds)) | Value::Stage(Some(seconds)) => {
            format!("{seconds:.*}", if *seconds < 1e3 { 4 } else { 1 })
        }
        Value::Rate(Some(rate)) => format!("{rate:.*}", usize::from(*rate < 1e5)),
        _ => "-".into(),
    }
}

impl Column {
    fn is_result(&self) -> bool {
        !matches!(self.cell.value, Value::Word(_) | Value::Size(_))
    }
}

impl Table {
    /// Lays out the table for `rows`, which have no results yet.
    pub fn new(rows: &[Vec<Cell>]) -> Self {
        let column = |(index, cell): (usize, &Cell)| {
            let widest = match cell.value {
                Value::Word(_) | Value::Size(_) => {
                    rows.iter().map(|row| text(&row[index].value).len()).max().unwrap_or(0)
                }
                Value::Rate(_) => 7,
                _ => 8,
            };
            let varies = rows.iter().any(|row| row[index] != *cell);
            Column { cell: cell.clone(), width: widest.max(cell.heading.len()), varies, place: Place::Within }
        };
        let mut table = Self(rows.iter().take(1).flatten().enumerate().map(column).collect());
        if table.is_too_wide() {
            let stages = table.0.iter_mut().filter(|column| matches!(column.cell.value, Value::Stage(_)));
            stages.for_each(|column| column.place = Place::Under);
        }
        // Column 0, the routine's name, is never moved.
        let columns = 1..table.0.len();
        table.narrow(columns.clone(), Place::Above, |column| {
            matches!(column.cell.value, Value::Word(_)) && !column.varies
        });
        table.narrow(columns.rev(), Place::Under, Column::is_result);
        table
    }

    fn is_too_wide(&self) -> bool {
        self.0.iter().filter(|column| column.place == Place::Within).map(|column| column.width + 2).sum::<usize>()
            + STATUS
            > WIDTH
    }

    /// Moves the `columns` that satisfy `may_go` to another place, one at a time, until the rest fit.
    fn narrow(&mut self, columns: impl Iterator<Item = usize>, to: Place, may_go: fn(&Column) -> bool) {
        for index in columns {
            if self.is_too_wide() && may_go(&self.0[index]) {
                self.0[index].place = to;
            }
        }
    }

    pub fn heading(&self) -> String {
        let cells = Vec::from_iter(self.0.iter().map(|column| column.cell.clone()));
        let above = self.named(&cells, Place::Above, "");
        let headings = self.aligned(&cells, |cell| cell.heading.into()) + "status";
        [above, vec![headings]].concat().join("\n")
    }

    pub fn row(&self, cells: &[Cell], status: &str) -> String {
        [vec![self.aligned(cells, |cell| text(&cell.value)) + status], self.named(cells, Place::Under, "    ")]
            .concat()
            .join("\n")
    }

    fn aligned(&self, cells: &[Cell], text: fn(&Cell) -> String) -> String {
        let within = self.0.iter().zip(cells).filter(|(column, _)| column.place == Place::Within);
        within.map(|(&Column { width, .. }, cell)| format!("{:>width$}  ", text(cell))).collect()
    }

    /// Formats the cells that belong in `place` as lines of `heading=value`. Cells without a value are skipped.
    fn named(&self, cells: &[Cell], place: Place, indent: &str) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for (_, Cell { heading, value }) in self.0.iter().zip(cells).filter(|(column, _)| column.place == place) {
            let item = format!("{heading}={}", text(value));
            match lines.last_mut() {
                _ if item.ends_with('-') => {}
                Some(line) if line.len() + 2 + item.len() <= WIDTH => *line += &format!("  {item}"),
                _ => lines.push(format!("{indent}{item}")),
            }
        }
        lines
    }
}
