//! Prints the results as a table, CSV or JSON. Each row appears as soon as its case has run. Only the first rank
//! prints.

pub mod row;
mod table;

use std::io::Write;

use slate_core::comm::Comm;

use crate::options::Format;
use row::{Cell, Value};
use table::Table;

pub struct Output {
    format: Format,
    prints: bool,
    /// The column headings of all routines in the run.
    headings: Vec<&'static str>,
    /// The table layout for the current routine. It is `None` for CSV and JSON.
    table: Option<Table>,
    rows: usize,
}

impl Output {
    /// Starts the output. `cells` are the cells of all rows to come, and determine the CSV columns.
    pub fn new<'a>(format: Format, cells: impl Iterator<Item = &'a Cell>) -> Self {
        let mut headings = Vec::new();
        for cell in cells {
            if !headings.contains(&cell.heading) {
                headings.push(cell.heading);
            }
        }
        let output = Self { format, prints: Comm::world().rank() == 0, headings, table: None, rows: 0 };
        match format {
            Format::Table => {}
            Format::Csv => output.record(output.headings.iter().copied().chain(["status"])),
            Format::Json => output.say("["),
        }
        output
    }

    /// Starts the next routine's table. `rows` are its rows without results, and determine the layout.
    pub fn start(&mut self, rows: &[Vec<Cell>]) {
        if self.format == Format::Table {
            let table = Table::new(rows);
            self.say(&format!("{}{}\n", if self.table.is_some() { "\n" } else { "" }, table.heading()));
            self.table = Some(table);
        }
    }

    pub fn add(&mut self, cells: &[Cell], status: &str) {
        if let Some(table) = &self.table {
            self.say(&(table.row(cells, status) + "\n"));
        } else if self.format == Format::Csv {
            let field = |&heading: &&str| {
                cells.iter().find(|cell| cell.heading == heading).map_or_else(String::new, |cell| exact(&cell.value))
            };
            self.record(self.headings.iter().map(field).chain([status.into()]));
        } else {
            let members = cells.iter().map(|cell| (cell.heading, json(&cell.value))).chain([("status", status.into())]);
            let members = Vec::from_iter(members.map(|(heading, value)| format!("\"{heading}\": {value}")));
            self.say(&format!("{}\n  {{{}}}", if self.rows > 0 { "," } else { "" }, members.join(", ")));
        }
        self.rows += 1;
    }

    /// Ends the output with a `verdict`. For CSV and JSON the verdict goes to stderr, so that stdout holds only data.
    pub fn finish(self, verdict: &str) {
        match self.format {
            Format::Table => return self.say(&format!("\n{verdict}\n")),
            Format::Csv => {}
            Format::Json => self.say("\n]\n"),
        }
        if self.prints {
            let _ = writeln!(std::io::stderr(), "{verdict}");
        }
    }

    /// Prints on the first rank. Write errors are ignored, because a closed pipe must not leave the other ranks
    /// waiting.
    fn say(&self, text: &str) {
        if self.prints {
            let _ = write!(std::io::stdout(), "{text}").and_then(|()| std::io::stdout().flush());
        }
    }

    fn record(&self, fields: impl Iterator<Item: AsRef<[u8]>>) {
        if self.prints {
            let _ = csv::Writer::from_writer(std::io::stdout()).write_record(fields);
        }
    }
}

fn exact(value: &Value) -> String {
    match value {
        Value::Word(word) => word.clone(),
        Value::Size(size) => size.to_string(),
        Value::Error(number) | Value::Seconds(number) | Value::Stage(number) | Value::Rate(number) => {
            number.map_or_else(String::new, |number| format!("{number:?}"))
        }
    }
}

/// Converts a value to JSON. Missing values become null, and so does NaN, which JSON cannot represent.
fn json(value: &Value) -> serde_json::Value {
    match *value {
        Value::Word(ref word) => word.as_str().into(),
        Value::Size(size) => size.into(),
        Value::Error(number) | Value::Seconds(number) | Value::Stage(number) | Value::Rate(number) => number.into(),
    }
}
