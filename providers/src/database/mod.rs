//! SQLite, PostgreSQL and MySQL, one statement at a time.
//!
//! Each statement gets a session of its own, so nothing that one sets can reach the next. Whether it
//! writes is the database's verdict: it is tried in a session that cannot, and [`StatementError::Writes`]
//! says that it needs one that can.

mod address;
mod catalog;
mod connections;
mod denylist;
mod file;
mod metered_socket;
mod mysql;
mod postgres;
mod rows;
mod server;
mod sqlite;
mod sqlite_guard;

use std::time::Duration;

use derive_more::From;
use serde_json::Value;
use sqlx::{MySqlConnection, PgConnection};
use tabherd_config::{ErrorCode, Scrubber, ToolError, invalid};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::address::{Address, Engine};
pub use self::catalog::Table;
pub(crate) use self::connections::for_a_cluster;
pub use self::connections::{ConnectionInfo, Connections, Plan};
pub use self::rows::{Cell, Cut, Kind, Rows};
use crate::lease;

/// PostgreSQL's driver reads these variables, and cannot be told to do without. They may hold the
/// operator's own credentials, so the daemon removes them from its environment.
pub const PG_ENV_VARS: [&str; 4] = ["PGOPTIONS", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT"];

/// Limits concurrent sessions, each of which may hold a thread and a row's worth of memory.
static SESSIONS: Semaphore = Semaphore::const_new(16);
const MAX_STATEMENT_BYTES: usize = 1 << 20;
const MAX_ERROR_BYTES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Debug, From)]
pub enum StatementError {
    /// It is more than a query, and was given only [`Access::Read`]. Nothing was changed.
    Writes,
    #[from]
    Failed(ToolError),
}

impl From<StatementError> for ToolError {
    fn from(error: StatementError) -> Self {
        match error {
            StatementError::Writes => ErrorCode::NotAllowed.because("That would write, and may only read."),
            StatementError::Failed(error) => error,
        }
    }
}

/// A database as one call uses it. All of that call's statements share one time limit.
pub struct Database {
    address: Address,
    /// Whether a person may allow writes.
    pub writable: bool,
    limit: Duration,
    deadline: Instant,
    /// For text that comes from it.
    pub scrubber: Scrubber,
}

impl Database {
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Runs one statement that an agent wrote.
    pub async fn query(&self, sql: &str, params: &[Value], access: Access) -> Result<Rows, StatementError> {
        let texts: Vec<String> = params.iter().filter_map(text_of).collect();
        if sql.len() + texts.iter().map(String::len).sum::<usize>() > MAX_STATEMENT_BYTES {
            return Err(invalid("A statement and its parameters have at most 1 MiB together.").into());
        }
        let engine = self.address.engine();
        if sql.contains('\0') || engine == Engine::Postgres && texts.iter().any(|text| text.contains('\0')) {
            return Err(invalid("The database takes no NUL character there.").into());
        }
        // It comes with a script that is pasted from a file.
        let sql = sql.trim_start_matches('\u{feff}');
        denylist::check(engine, sql, access)?;
        denylist::check_lists(engine, sql, params)?;
        self.run(sql, params, access).await
    }

    async fn run(&self, sql: &str, params: &[Value], access: Access) -> Result<Rows, StatementError> {
        let Ok(turn) = timeout_at(self.deadline, SESSIONS.acquire()).await else {
            let fact = "Too many statements are running. This one was not started. Retry in a few seconds.";
            return Err(ErrorCode::Busy.because(fact).into());
        };
        let statement = Statement {
            sql: sql.to_owned(),
            params: params.to_vec(),
            access,
            limit: self.limit,
            deadline: self.deadline,
            abandoned: CancellationToken::new(),
        };
        let (_abandon, address) = (statement.abandoned.clone().drop_guard(), self.address.clone());
        // A task, since a statement must still be stopped after its call has been dropped.
        let running = tokio::spawn(lease::fenced(async move {
            let _turn = turn;
            match &address {
                Address::File(path) => sqlite::run(path, &statement).await,
                Address::Server(at) if at.engine == Engine::Postgres => {
                    server::run::<PgConnection>(at, &statement).await
                }
                Address::Server(at) => server::run::<MySqlConnection>(at, &statement).await,
            }
        }));
        let lost = "The statement failed inside Tabherd, whose log has the cause.";
        match running
            .await
            .ok()
            .flatten()
            .unwrap_or_else(|| Err(ErrorCode::OutcomeUnknown.because(lost).into()))
        {
            // The database's words may quote anything that it holds.
            Err(StatementError::Failed(ToolError { code, message, .. })) => {
                Err(code.because(self.scrubber.excerpt(&message, MAX_ERROR_BYTES)).into())
            }
            other => other,
        }
    }
}

struct Statement {
    sql: String,
    params: Vec<Value>,
    access: Access,
    limit: Duration,
    deadline: Instant,
    /// Its call has ended, and no one waits for it.
    abandoned: CancellationToken,
}

impl Statement {
    fn check_params(&self, wanted: usize) -> Result<(), ToolError> {
        match self.params.len() {
            given if given == wanted => Ok(()),
            given => {
                Err(invalid(format!("The statement has {wanted} parameters, and `params` has {given}.")))
            }
        }
    }

    fn out_of_time(&self) -> ToolError {
        let limit = humantime::format_duration(self.limit);
        ErrorCode::Timeout.because(format!("The statement was stopped after {limit} (database.timeout)."))
    }

    /// The database's own reason, with a hint where the cause is a rule of ours.
    fn refused(&self, code: ErrorCode, reason: &str) -> ToolError {
        let is_syntax = reason.contains("syntax") || reason.contains("multiple commands");
        let may_be_several = self.sql.trim_end().trim_end_matches(';').contains(';');
        let hint = if is_syntax && may_be_several { " Send one statement at a time." } else { "" };
        code.because(format!("The database says: {}.{hint}", reason.trim_end_matches('.')))
    }
}

/// A parameter as text. A list or an object is its JSON.
fn text_of(param: &Value) -> Option<String> {
    match param {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
