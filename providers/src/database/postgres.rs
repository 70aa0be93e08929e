//! PostgreSQL. The server parses a statement before it runs, which proves it to be one. It then runs
//! by the simple protocol, so that every type comes as the text that `psql` shows.

use std::time::Duration;

use async_trait::async_trait;
use secrecy::ExposeSecret;
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::postgres::{PgConnectOptions, PgDatabaseError, PgQueryResult, PgRow, PgTypeInfo, PgTypeKind};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Either, Executor, PgConnection, Postgres, Row, SqlSafeStr,
    Statement as _, TypeInfo,
};
use tabherd_config::ErrorCode;

use super::address::Server;
use super::metered_socket::MeteredSocket;
use super::rows::Driver;
use super::server::{RunError, Session};
use super::{Access, Cell, Kind, Rows, Statement, StatementError, text_of};

/// Identifies a session: a process id alone could be another's on the next server behind the same name.
const SESSION_ID: &str = "pid || ' ' || extract(epoch from backend_start)";

#[async_trait]
impl Session for PgConnection {
    type SessionId = String;

    /// All that the driver would take from the daemon's environment is set here, but for
    /// [`PG_ENV_VARS`](super::PG_ENV_VARS).
    async fn open(server: &Server, link: &MeteredSocket) -> sqlx::Result<Self> {
        let mut options = PgConnectOptions::new_without_pgpass()
            .host(&server.host)
            .socket(link.folder())
            .port(MeteredSocket::PORT)
            .username(&server.user)
            .password(server.password.as_ref().map_or("", ExposeSecret::expose_secret))
            .database(server.database.as_ref().unwrap_or(&server.user))
            .ssl_mode(ssl_mode(server).parse()?)
            .application_name("tabherd")
            .disable_statement_logging();
        for (&name, value) in &server.settings {
            options = match name {
                "sslrootcert" => options.ssl_root_cert(value),
                "sslcert" => options.ssl_client_cert(value),
                "sslkey" => options.ssl_client_key(value),
                "options" => options.options(startup_options(value)),
                "schema" => options.options([("search_path", format!("\"{}\"", value.replace('"', "\"\"")))]),
                _ => options,
            };
        }
        options.connect().await
    }

    async fn confine(&mut self, access: Access, time: Duration) -> sqlx::Result<String> {
        // Once it has run a query, a read-only transaction cannot be made to write.
        let set = if access == Access::Read { "begin read only; set local" } else { "set" };
        let sql = format!(
            "{set} statement_timeout = {}; select {SESSION_ID} from pg_stat_activity where pid = pg_backend_pid()",
            time.as_millis()
        );
        self.fetch_one(AssertSqlSafe(sql)).await?.try_get_unchecked(0)
    }

    async fn perform(
        &mut self,
        statement: &Statement,
        rows: &mut Rows,
        link: &MeteredSocket,
    ) -> Result<(), RunError> {
        let Statement { sql, params, access, .. } = statement;
        let mut types = Vec::new();
        match self.prepare(AssertSqlSafe(sql.clone()).into_sql_str()).await {
            Ok(prepared) => {
                types = prepared.parameters().and_then(Either::left).unwrap_or_default().to_vec();
                statement.check_params(types.len())?;
                // A read-only transaction lets through COPY, DO, CHECKPOINT and more, and none gives rows.
                if *access == Access::Read && prepared.columns().is_empty() {
                    return Err(RunError::Statement(StatementError::Writes));
                }
                rows.name_columns(prepared.columns());
            }
            // The server has taken it, and the driver cannot describe one of its types, such as a multirange.
            Err(sqlx::Error::ColumnDecode { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        let mut run = sql.clone();
        if !params.is_empty() {
            let named = format!("select name from pg_prepared_statements where statement = {}", literal(sql));
            let name: String = self.fetch_one(AssertSqlSafe(named)).await?.try_get_unchecked(0)?;
            let arguments: Vec<_> =
                params.iter().enumerate().map(|(at, param)| argument(param, types.get(at))).collect();
            run = format!("execute \"{}\"({})", name.replace('"', "\"\""), arguments.join(", "));
        }
        rows.read_stream::<Postgres>(self.fetch_many(AssertSqlSafe(run)), *access, || link.end_row()).await?;
        if *access == Access::Read && rows.cut.is_none() {
            // Some versions let large objects be changed. That is rolled back, and must not pass for done.
            let wrote = self.fetch_one("select txid_current_if_assigned() is not null").await?;
            if wrote.try_get(0)? {
                return Err(RunError::Statement(StatementError::Writes));
            }
        }
        Ok(())
    }

    async fn kill_session(&mut self, other: &String) -> sqlx::Result<()> {
        let sql = format!(
            "select pg_terminate_backend(pid) from pg_stat_activity where {SESSION_ID} = {}",
            literal(other)
        );
        self.execute(AssertSqlSafe(sql)).await.map(drop)
    }

    fn explain(error: &dyn DatabaseError, statement: &Statement) -> StatementError {
        let code = match error.code().as_deref() {
            // A procedure that commits, or an attempt to leave read-only mode.
            Some("2D000" | "25001") if statement.access == Access::Read => return StatementError::Writes,
            Some("42501" | "25006") => ErrorCode::NotAllowed,
            Some("57014") => ErrorCode::Timeout,
            Some("40001" | "40P01" | "55P03") => ErrorCode::Busy,
            // The session was ended, perhaps while it committed.
            Some("57P01" | "57P02") if statement.access == Access::Write => ErrorCode::OutcomeUnknown,
            _ => ErrorCode::InvalidArgument,
        };
        let more = error.try_downcast_ref::<PgDatabaseError>().map(|error| [error.detail(), error.hint()]);
        let marks = (error.message().contains("syntax") && statement.sql.contains('?'))
            .then_some("Its parameters are written $1, $2");
        let parts = [Some(error.message())].into_iter().chain(more.into_iter().flatten()).chain([marks]);
        let reason = parts.flatten().map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join(". ");
        statement.refused(code, &reason).into()
    }
}

impl Driver for Postgres {
    fn cell(row: &PgRow, at: usize) -> sqlx::Result<Cell> {
        Ok(match row.try_get_unchecked::<Option<&str>, _>(at)? {
            None => Cell::null(),
            Some(hex) if row.column(at).type_info().name() == "BYTEA" && hex.starts_with("\\x") => {
                Cell { kind: Kind::Binary, bytes: hex.len() / 2 - 1, ..Cell::text(hex) }
            }
            Some(text) => Cell::text(text),
        })
    }

    fn affected(done: &PgQueryResult) -> u64 {
        done.rows_affected()
    }
}

/// The driver has no channel binding. What that guards against, a server in the middle, a checked certificate does too.
fn ssl_mode(server: &Server) -> &str {
    let setting = |name: &str| server.settings.get(name).map(String::as_str);
    match (setting("channel_binding"), setting("sslmode")) {
        (Some("require"), mode) if mode != Some("verify-ca") => "verify-full",
        (_, mode) => mode.unwrap_or("prefer"),
    }
}

/// `-c name=value` and `--name=value`, as libpq takes them.
fn startup_options(options: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = options.split_whitespace();
    pairs.filter_map(|pair| pair.trim_start_matches("--").trim_start_matches("-c").split_once('='))
}

/// Text of no type, which the server reads as whatever the statement needs there.
fn argument(param: &Value, kind: Option<&PgTypeInfo>) -> String {
    let text = match param {
        Value::Array(items) if matches!(kind.map(PgTypeInfo::kind), Some(PgTypeKind::Array(_))) => {
            Some(array(items))
        }
        // Some clients write every number with a point.
        Value::Number(_) if kind.is_some_and(|kind| ["INT2", "INT4", "INT8"].contains(&kind.name())) => {
            text_of(param).map(|text| text.strip_suffix(".0").unwrap_or(&text).to_owned())
        }
        other => text_of(other),
    };
    text.map_or_else(|| "null".to_owned(), |text| literal(&text))
}

fn array(items: &[Value]) -> String {
    let item = |item: &Value| match (item, text_of(item)) {
        (Value::Array(inner), _) => array(inner),
        (_, Some(text)) => format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")),
        (_, None) => "NULL".to_owned(),
    };
    format!("{{{}}}", items.iter().map(item).collect::<Vec<_>>().join(","))
}

/// A string literal that reads the same whatever `standard_conforming_strings` is.
fn literal(text: &str) -> String {
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}
