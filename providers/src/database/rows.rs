//! A result, gathered row by row until it would fill a reply.

use data_encoding::HEXLOWER;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use sqlx::{Column, Either, Row};
use tabherd_config::text::cut;

use super::Access;

/// More than a reply, with room past it for a secret to be recognised before the text is cut.
const MAX_KEPT_CELL_BYTES: usize = 48 << 10;
/// A little more than a reply.
const MAX_RESULT_BYTES: usize = 20 << 10;

#[derive(Debug, Default)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Why there may be rows besides these.
    pub cut: Option<Cut>,
    /// As the database counts the rows that a write touched.
    pub affected: u64,
    /// Whether the database said that the statement is over.
    pub(super) is_done: bool,
    /// How many came, kept or not.
    pub(super) count: u64,
    weight: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    /// There are more.
    Full,
    /// The next one is too large to take in.
    HugeRow,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Cell {
    pub kind: Kind,
    /// As the database's own client shows it. Of a very long value, only the start.
    pub text: String,
    /// The size of the whole value.
    pub bytes: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Null,
    /// Numbers and times too.
    Text,
    /// Written as that database's literal.
    Binary,
}

impl Cell {
    pub(super) fn null() -> Self {
        Self { kind: Kind::Null, text: "NULL".to_owned(), bytes: 0 }
    }

    pub fn text(text: &str) -> Self {
        Self { kind: Kind::Text, text: cut(text, MAX_KEPT_CELL_BYTES).to_owned(), bytes: text.len() }
    }

    pub(super) fn binary(bytes: &[u8], before: &str, after: &str) -> Self {
        let hex = HEXLOWER.encode(&bytes[..bytes.len().min(MAX_KEPT_CELL_BYTES / 2)]);
        Self { kind: Kind::Binary, text: format!("{before}{hex}{after}"), bytes: bytes.len() }
    }
}

/// What differs between the drivers in reading a result.
pub(super) trait Driver: sqlx::Database {
    fn cell(row: &Self::Row, at: usize) -> sqlx::Result<Cell>;

    fn affected(done: &Self::QueryResult) -> u64;
}

type Stream<'a, D> =
    BoxStream<'a, sqlx::Result<Either<<D as sqlx::Database>::QueryResult, <D as sqlx::Database>::Row>>>;

impl Rows {
    pub const MAX_ROWS: usize = 1000;
    /// What is shown of each value when there are several rows.
    pub const MAX_SHOWN_CELL_BYTES: usize = 1000;

    pub(super) fn name_columns(&mut self, columns: &[impl Column]) {
        self.columns =
            columns.iter().map(|column| cut(column.name(), MAX_KEPT_CELL_BYTES).to_owned()).collect();
    }

    /// Collects a result's rows, and leaves a query as soon as there are enough. A write is read to its end, or it
    /// would not finish.
    pub(super) async fn read_stream<D: Driver>(
        &mut self,
        mut stream: Stream<'_, D>,
        access: Access,
        after_each_row: impl Fn(),
    ) -> sqlx::Result<()> {
        while let Some(item) = stream.try_next().await? {
            let row = match item {
                Either::Left(done) => {
                    self.affected += D::affected(&done);
                    self.is_done = true;
                    continue;
                }
                Either::Right(row) => row,
            };
            after_each_row();
            self.count += 1;
            // A procedure can give several results. Only the first is kept.
            if self.is_done || self.rows.len() >= Self::MAX_ROWS || self.weight >= MAX_RESULT_BYTES {
                self.cut = Some(Cut::Full);
                match access {
                    Access::Read => break,
                    Access::Write => continue,
                }
            }
            if self.rows.is_empty() {
                self.name_columns(row.columns());
            }
            let cells = (0..row.len()).map(|at| D::cell(&row, at)).collect::<sqlx::Result<Vec<_>>>()?;
            self.weight +=
                cells.iter().map(|cell| 3 + cell.text.len().min(Self::MAX_SHOWN_CELL_BYTES)).sum::<usize>();
            self.rows.push(cells);
        }
        Ok(())
    }
}
