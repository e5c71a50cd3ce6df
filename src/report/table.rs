//! A table of text, which the terminal, Markdown and HTML each lay out in their own way.

use comfy_table::{CellAlignment, presets};
use serde::Serialize;

use super::UNKNOWN;
use super::markdown::escape;
use crate::progress::printable;

#[derive(Serialize)]
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

#[derive(Serialize)]
struct Column {
    title: String,
    is_number: bool,
}

impl Table {
    /// The columns in `numbers` are aligned to the right.
    pub fn new<Row: IntoIterator<Item = String>>(
        titles: impl IntoIterator<Item = impl ToString>,
        rows: impl IntoIterator<Item = Row>,
        numbers: std::ops::Range<usize>,
    ) -> Self {
        let columns = titles
            .into_iter()
            .enumerate()
            .map(|(index, title)| Column { title: printable(&title.to_string()), is_number: numbers.contains(&index) });
        Self {
            columns: columns.collect(),
            rows: rows.into_iter().map(|row| row.into_iter().map(|text| printable(&text)).collect()).collect(),
        }
    }

    /// Less the columns that say nothing. Nothing if it has no rows.
    pub(super) fn trimmed(mut self) -> Option<Self> {
        for index in (0..self.columns.len()).rev() {
            if self.rows.iter().all(|row| ["", UNKNOWN].contains(&row[index].as_str())) {
                self.remove(index);
            }
        }
        (!self.rows.is_empty()).then_some(self)
    }

    /// For under a heading that says what its first column would.
    pub(super) fn headless(mut self) -> Self {
        self.remove(0);
        self
    }

    fn remove(&mut self, index: usize) {
        self.columns.remove(index);
        self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
    }

    pub fn text(&self) -> String {
        let mut table = comfy_table::Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(self.columns.iter().map(|column| &column.title))
            .add_rows(&self.rows);
        for (drawn, column) in table.column_iter_mut().zip(&self.columns) {
            drawn.set_padding((0, 2));
            if column.is_number {
                drawn.set_cell_alignment(CellAlignment::Right);
            }
        }
        table.trim_fmt()
    }

    pub(super) fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let rule = self.columns.iter().map(|column| if column.is_number { "--:" } else { "---" }.to_owned());
        let head = [self.columns.iter().map(|column| escape(&column.title)).collect(), rule.collect()];
        let rows = self.rows.iter().map(|row| row.iter().map(|text| escape(text)).collect());
        head.into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
    }
}
