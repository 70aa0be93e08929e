//! One statement on a server: connect, run, and make sure that it has stopped.
//!
//! A server does not notice a closed connection while it computes or sleeps. So a statement that is
//! left unfinished is ended from a second session, and the server's own limit stands behind that.

use std::time::Duration;

use async_trait::async_trait;
use derive_more::From;
use sqlx::Connection;
use sqlx::error::DatabaseError;
use tabherd_config::{ErrorCode, ToolError};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use super::address::Server;
use super::metered_socket::MeteredSocket;
use super::{Access, Cut, Rows, Statement, StatementError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// With the longest `database.timeout`, this still fits in a call.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(4);
/// How much later the server's own timeout fires: MySQL reports some statements that it cuts short as done.
const SERVER_TIMEOUT_MARGIN: Duration = Duration::from_secs(2);
/// The standard's code for a write in a read-only transaction.
const READ_ONLY_TRANSACTION: &str = "25006";

/// Why a statement did not run to its end.
#[derive(From)]
pub(super) enum RunError {
    #[from(ToolError)]
    Statement(StatementError),
    #[from]
    Driver(sqlx::Error),
}

#[async_trait]
pub(super) trait Session: Connection + Sized + 'static {
    /// What tells a session from any other, on any server.
    type SessionId: Send + Sync;

    async fn open(server: &Server, link: &MeteredSocket) -> sqlx::Result<Self>;

    /// Confines the session to that access, and each statement to that time.
    async fn confine(&mut self, access: Access, time: Duration) -> sqlx::Result<Self::SessionId>;

    async fn perform(
        &mut self,
        statement: &Statement,
        rows: &mut Rows,
        link: &MeteredSocket,
    ) -> Result<(), RunError>;

    async fn kill_session(&mut self, other: &Self::SessionId) -> sqlx::Result<()>;

    fn explain(error: &dyn DatabaseError, statement: &Statement) -> StatementError;
}

pub(super) async fn run<S: Session>(server: &Server, statement: &Statement) -> Result<Rows, StatementError> {
    let Statement { access, deadline, .. } = *statement;
    let starting = async {
        let (mut session, link) = connect::<S>(server).await?;
        let time = deadline.saturating_duration_since(Instant::now()) + SERVER_TIMEOUT_MARGIN;
        let session_id = session.confine(access, time).await?;
        Ok((session, link, session_id))
    };
    let started = timeout_at(deadline.min(Instant::now() + CONNECT_TIMEOUT), starting).await;
    let (mut session, link, session_id) = match started {
        Ok(started) => started.map_err(unreachable_server)?,
        Err(_) => {
            return Err(ErrorCode::Timeout.because("The server did not answer. Nothing was run.").into());
        }
    };
    let mut rows = Rows::default();
    let (result, has_ended) = tokio::select! {
        biased;
        () = statement.abandoned.cancelled() => (Err(statement.out_of_time().into()), false),
        () = sleep_until(deadline) => (Err(unfinished(statement.out_of_time(), access)), false),
        () = link.overflowed() => (Ok(Some(Cut::HugeRow)), false),
        performed = session.perform(statement, &mut rows, &link) => match performed {
            Ok(()) => (Ok(None), true),
            Err(RunError::Statement(error)) => (Err(error), true),
            Err(RunError::Driver(sqlx::Error::Database(error))) => (Err(refusal::<S>(&*error, statement)), true),
            Err(RunError::Driver(error)) => {
                let lost = ErrorCode::Unresponsive.because(format!("The connection broke off: {error}."));
                (Err(unfinished(lost, access)), false)
            }
        },
    };
    let was_left = access == Access::Read && rows.cut.is_some();
    let leaving = async {
        if has_ended && !was_left {
            return leave(session, link).await;
        }
        let (mut second, second_link) = connect::<S>(server).await?;
        second.kill_session(&session_id).await?;
        drop((session, link));
        leave(second, second_link).await
    };
    if !matches!(timeout(CLOSE_TIMEOUT, leaving).await, Ok(Ok(()))) && !has_ended {
        tracing::warn!(host = server.host, "a statement is left to the server's own time limit");
    }
    if let Some(cut) = result? {
        if access == Access::Write || rows.rows.is_empty() {
            return Err(unfinished(huge_row(), access));
        }
        rows.cut = Some(cut);
    }
    Ok(rows)
}

async fn connect<S: Session>(server: &Server) -> sqlx::Result<(S, MeteredSocket)> {
    let link = MeteredSocket::open(server).await?;
    Ok((S::open(server, &link).await?, link))
}

/// Closes the session, which rolls back a transaction that is still open.
async fn leave(session: impl Connection, link: MeteredSocket) -> sqlx::Result<()> {
    session.close().await?;
    link.drained().await;
    Ok(())
}

fn refusal<S: Session>(error: &dyn DatabaseError, statement: &Statement) -> StatementError {
    match error.code().as_deref() {
        Some(READ_ONLY_TRANSACTION) if statement.access == Access::Read => StatementError::Writes,
        _ => S::explain(error, statement),
    }
}

fn unreachable_server(error: sqlx::Error) -> ToolError {
    let (code, reason) = match error {
        sqlx::Error::Database(error) => (ErrorCode::InvalidArgument, error.message().to_owned()),
        sqlx::Error::Configuration(error) => (ErrorCode::InvalidArgument, error.to_string()),
        sqlx::Error::Io(error) => (ErrorCode::NavigationFailed, error.to_string()),
        other => (ErrorCode::NavigationFailed, other.to_string()),
    };
    code.because(format!("The connection to the server failed: {}.", reason.trim_end_matches('.')))
}

/// The error for a statement that was cut off. A write may have been committed in that moment.
fn unfinished(error: ToolError, access: Access) -> StatementError {
    match access {
        Access::Read => error.into(),
        Access::Write => ErrorCode::OutcomeUnknown
            .because(format!("{} Check whether it took effect before repeating it.", error.message))
            .into(),
    }
}

fn huge_row() -> ToolError {
    ErrorCode::Unsupported.because(format!(
        "A row is over {} MiB. Select part of its long values, as in substr(name, 1, 1000).",
        MeteredSocket::MAX_ROW_BYTES >> 20
    ))
}
