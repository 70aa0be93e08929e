//! SQLite. It runs in the daemon, on a thread that the driver starts, and is held in by
//! [`sqlite_guard`](super::sqlite_guard).

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use sqlx::sqlite::{SqliteConnectOptions, SqliteQueryResult, SqliteRow};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Executor, Row, Sqlite, SqliteConnection, TypeInfo, ValueRef,
};
use tabherd_config::{ErrorCode, ToolError};
use tokio::time::{Instant, timeout_at};

use super::rows::Driver;
use super::sqlite_guard::{self as guard, Failure};
use super::{Access, Cell, Engine, Rows, Statement, StatementError, denylist, invalid, text_of};
use crate::blocking;

/// How long another program has to unlock the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);
/// A fraction of a millisecond of SQLite's work.
const STEPS_BETWEEN_CHECKS: i32 = 1000;
/// How long an interrupt may take. A single step, such as one function on a huge value, cannot be interrupted.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn run(path: &Path, statement: &Statement) -> Result<Rows, StatementError> {
    let mut options = SqliteConnectOptions::new()
        .filename(path)
        .busy_timeout(BUSY_TIMEOUT.min(statement.limit))
        .row_buffer_size(0)
        .disable_statement_logging();
    if statement.access == Access::Read {
        // A read-only file still allows temporary tables, which the pragma does not.
        options = options.read_only(true).pragma("query_only", "on");
    }
    let explain = |error| explain(error, statement);
    let session = options.connect().await.map_err(explain)?;
    let (sql, deadline, abandoned) =
        (statement.sql.clone(), statement.deadline.into_std(), statement.abandoned.clone());
    // Parsing reads the file's schema, and may wait for a lock.
    let (mut session, parsed) = blocking(move || {
        let mut session = session;
        let parsed = futures::executor::block_on(session.lock_handle()).map(|mut handle| {
            let goes_on = move || std::time::Instant::now() < deadline && !abandoned.is_cancelled();
            handle.set_progress_handler(STEPS_BETWEEN_CHECKS, goes_on);
            guard::confine(&mut handle);
            guard::parse(&mut handle, &sql)
        });
        (session, parsed)
    })
    .await;
    let result = async {
        let parsed = parsed.map_err(explain)?.map_err(|failure| refusal(&failure, statement))?;
        if parsed.is_followed {
            return Err(invalid("Send one statement at a time. Nothing was run.").into());
        }
        check_placeholders(&parsed.params)?;
        statement.check_params(parsed.params.len())?;
        let mut rows = Rows::default();
        rows.columns = parsed.columns;
        let performed =
            timeout_at(statement.deadline + INTERRUPT_TIMEOUT, perform(&mut session, statement, &mut rows));
        performed.await.map_err(|_| stuck(statement))?.map_err(explain)?;
        // The driver's thread ends without a word if it cannot copy a row.
        if rows.is_done || statement.access == Access::Read && rows.cut.is_some() {
            Ok(rows)
        } else {
            Err(too_large().into())
        }
    };
    let result = result.await;
    statement.abandoned.cancel();
    drop(timeout_at(Instant::now() + INTERRUPT_TIMEOUT, session.close()).await);
    result
}

/// Refuses a mix of placeholder styles, and `$1` and `$3` without `$2`. The driver would bind wrong values: it
/// counts each bare `?` by itself, and takes NULL for a number that it has no value for.
fn check_placeholders(marks: &[Option<String>]) -> Result<(), ToolError> {
    let number = |mark: &Option<String>, sign| mark.as_ref()?.strip_prefix(sign)?.parse::<usize>().ok();
    let are_questions =
        marks.iter().skip_while(|mark| mark.is_none()).all(|mark| number(mark, '?').is_some());
    let are_dollars =
        marks.iter().all(|mark| number(mark, '$').is_some_and(|it| (1..=marks.len()).contains(&it)));
    if are_questions || are_dollars {
        return Ok(());
    }
    Err(invalid(
        "Write all parameters as ?, or number them all as ?1, ?2 or $1, $2, leaving none out. Nothing was run.",
    ))
}

async fn perform(session: &mut SqliteConnection, statement: &Statement, rows: &mut Rows) -> sqlx::Result<()> {
    let mut query = sqlx::query::<Sqlite>(AssertSqlSafe(statement.sql.clone())).persistent(false);
    for param in &statement.params {
        query = match (param, param.as_i64(), param.as_f64()) {
            (Value::Bool(truth), ..) => query.bind(*truth),
            (_, Some(whole), _) => query.bind(whole),
            (_, _, Some(number)) => query.bind(number),
            _ => query.bind(text_of(param)),
        };
    }
    rows.read_stream::<Sqlite>(session.fetch_many(query), statement.access, || ()).await
}

impl Driver for Sqlite {
    fn cell(row: &SqliteRow, at: usize) -> sqlx::Result<Cell> {
        let value = row.try_get_raw(at)?;
        if value.is_null() {
            return Ok(Cell::null());
        }
        // The type of this value, whatever its column declares.
        Ok(match value.type_info().name() {
            "INTEGER" => Cell::text(&row.try_get_unchecked::<i64, _>(at)?.to_string()),
            "REAL" => Cell::text(&format!("{:?}", row.try_get_unchecked::<f64, _>(at)?)),
            "TEXT" => match row.try_get_unchecked::<&str, _>(at) {
                Ok(text) => Cell::text(text),
                Err(_) => Cell::binary(row.try_get_unchecked(at)?, "x'", "'"),
            },
            _ => Cell::binary(row.try_get_unchecked(at)?, "x'", "'"),
        })
    }

    fn affected(done: &SqliteQueryResult) -> u64 {
        done.rows_affected()
    }
}

fn explain(error: sqlx::Error, statement: &Statement) -> StatementError {
    match error {
        sqlx::Error::Database(error) => {
            let code = error.code().and_then(|code| code.parse().ok()).unwrap_or_default();
            refusal(&Failure { code, message: error.message().to_owned() }, statement)
        }
        other => ErrorCode::Unsupported.because(format!("The database cannot be used: {other}.")).into(),
    }
}

fn refusal(Failure { code, message }: &Failure, statement: &Statement) -> StatementError {
    use libsqlite3_sys::{
        SQLITE_AUTH, SQLITE_BUSY, SQLITE_INTERRUPT, SQLITE_IOERR, SQLITE_NOMEM, SQLITE_READONLY,
        SQLITE_TOOBIG,
    };

    let is_pragma =
        || denylist::first_word(Engine::Sqlite, &statement.sql).is_some_and(|word| word == "pragma");
    // The higher bits only say more about the same failure.
    StatementError::Failed(match code & 0xff {
        SQLITE_READONLY if *code == SQLITE_READONLY && statement.access == Access::Read => {
            return StatementError::Writes;
        }
        // As it leaves write-ahead logging, or empties that log, in a file that is open for reading.
        SQLITE_IOERR if statement.access == Access::Read && is_pragma() => return StatementError::Writes,
        SQLITE_READONLY => statement.refused(ErrorCode::NotAllowed, message),
        SQLITE_AUTH => ErrorCode::NotAllowed
            .because("That reaches another file or SQLite's own settings, which no connection may."),
        SQLITE_BUSY => {
            ErrorCode::Busy.because("Another program holds the file. Nothing was changed. Retry later.")
        }
        SQLITE_INTERRUPT => statement.out_of_time(),
        SQLITE_NOMEM | SQLITE_TOOBIG => too_large(),
        _ => statement.refused(ErrorCode::InvalidArgument, message),
    })
}

fn stuck(statement: &Statement) -> ToolError {
    match statement.access {
        Access::Read => statement.out_of_time(),
        Access::Write => ErrorCode::OutcomeUnknown
            .because("The statement ran out of time. Check whether it took effect before repeating it."),
    }
}

fn too_large() -> ToolError {
    ErrorCode::Unsupported.because(format!(
        "A value is over {} MiB, or the statement needs over {} MiB. Leave out the long values.",
        guard::MAX_VALUE_BYTES >> 20,
        guard::MAX_MEMORY_BYTES >> 20
    ))
}
