//! MySQL and MariaDB. A statement is prepared, which proves it to be one, and run with `EXECUTE`,
//! so that every type comes as the text that the `mysql` client shows.

use std::time::Duration;

use async_trait::async_trait;
use secrecy::ExposeSecret;
use serde_json::Value;
use sqlx::error::DatabaseError;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlQueryResult, MySqlRow, MySqlSslMode};
use sqlx::{
    AssertSqlSafe, Column, ConnectOptions, Either, Executor, MySql, MySqlConnection, Row, SqlSafeStr,
    Statement as _, Type, TypeInfo,
};
use tabherd_config::ErrorCode;

use super::address::Server;
use super::metered_socket::MeteredSocket;
use super::rows::Driver;
use super::server::{RunError, Session};
use super::{Access, Cell, Engine, Rows, Statement, StatementError, denylist, text_of};

/// Identifies the server: a connection's id alone could be another's on the next server behind the same name.
const SERVER: &str = "concat_ws(' ', @@hostname, @@port, @@datadir)";
/// Commands that give rows, though a server does not always say so beforehand.
const ROW_COMMANDS: [&str; 4] = ["show", "explain", "describe", "desc"];
const RETURNING: [&str; 4] = ["insert", "replace", "update", "delete"];

#[async_trait]
impl Session for MySqlConnection {
    type SessionId = (u64, Vec<u8>);

    async fn open(server: &Server, link: &MeteredSocket) -> sqlx::Result<Self> {
        // The driver would otherwise change what `||` means, and the server's time zone.
        let mut options = MySqlConnectOptions::new()
            .host(&server.host)
            .socket(link.socket())
            .username(&server.user)
            .pipes_as_concat(false)
            .no_engine_substitution(false)
            .timezone(None)
            .disable_statement_logging();
        if let Some(password) = &server.password {
            options = options.password(password.expose_secret());
        }
        if let Some(database) = &server.database {
            options = options.database(database);
        }
        for (&name, value) in &server.settings {
            options = match name {
                "sslmode" => options.ssl_mode(ssl_mode(value)?),
                "sslrootcert" => options.ssl_ca(value),
                "sslcert" => options.ssl_client_cert(value),
                "sslkey" => options.ssl_client_key(value),
                _ => options,
            };
        }
        options.connect().await
    }

    async fn confine(&mut self, access: Access, time: Duration) -> sqlx::Result<Self::SessionId> {
        let about =
            self.fetch_one(AssertSqlSafe(format!("select connection_id(), {SERVER}, version()"))).await?;
        let limit = if about.try_get_unchecked::<&str, _>(2)?.contains("MariaDB") {
            format!("max_statement_time = {}", time.as_secs_f64())
        } else {
            format!("max_execution_time = {}", time.as_millis())
        };
        let then = match access {
            // The session too, since some statements end the transaction before they start.
            Access::Read => "set session transaction read only; start transaction read only",
            Access::Write => "set autocommit = 1",
        };
        self.execute(AssertSqlSafe(format!("set session {limit}; {then}"))).await?;
        Ok((about.try_get_unchecked(0)?, about.try_get_unchecked(1)?))
    }

    async fn perform(
        &mut self,
        statement: &Statement,
        rows: &mut Rows,
        link: &MeteredSocket,
    ) -> Result<(), RunError> {
        let Statement { sql, params, access, .. } = statement;
        let prepared = self.prepare(AssertSqlSafe(sql.clone()).into_sql_str()).await?;
        statement.check_params(prepared.parameters().and_then(Either::right).unwrap_or_default())?;
        // A read-only transaction lets through KILL, SET GLOBAL, INTO OUTFILE and blocks that end it,
        // and none gives rows.
        let starts_with =
            |any: &[&str]| denylist::first_word(Engine::MySql, sql).is_some_and(|word| any.contains(&&*word));
        let is_query = !prepared.columns().is_empty() && denylist::is_query_of_mysql(sql);
        if *access == Access::Read && !is_query && !starts_with(&ROW_COMMANDS) {
            return Err(RunError::Statement(StatementError::Writes));
        }
        rows.name_columns(prepared.columns());
        let names: Vec<String> = (0..params.len()).map(|at| format!("@p{at}")).collect();
        let more: String = names.iter().map(|name| format!(", {name} = ?")).collect();
        let mut set =
            sqlx::query::<MySql>(AssertSqlSafe(format!("set @statement = ?{more}"))).bind(sql.as_str());
        for (param, is_count) in params.iter().zip(row_count_marks(sql, params.len())) {
            // MySQL takes only an integer there, and some clients write every number with a point, or as text.
            let count =
                text_of(param).filter(|_| is_count).and_then(|text| text.trim_end_matches(".0").parse().ok());
            set = match (param, param.as_i64().or(count), param.as_f64()) {
                (Value::Bool(truth), ..) => set.bind(*truth),
                (_, Some(whole), _) => set.bind(whole),
                (_, _, Some(number)) if param.is_f64() => set.bind(number),
                _ => set.bind(text_of(param)),
            };
        }
        self.execute(set).await?;
        self.execute("prepare asked from @statement").await?;
        let using = if names.is_empty() { String::new() } else { format!(" using {}", names.join(", ")) };
        let results = self.fetch_many(AssertSqlSafe(format!("execute asked{using}")));
        rows.read_stream::<MySql>(results, *access, || link.end_row()).await?;
        // With RETURNING, MariaDB gives the rows in place of their number.
        if starts_with(&RETURNING) {
            rows.affected = rows.affected.max(rows.count);
        }
        Ok(())
    }

    async fn kill_session(&mut self, (id, server): &Self::SessionId) -> sqlx::Result<()> {
        let here = self.fetch_one(AssertSqlSafe(format!("select {SERVER}"))).await?;
        if here.try_get_unchecked::<Vec<u8>, _>(0)? == *server {
            self.execute(AssertSqlSafe(format!("kill {id}"))).await?;
        }
        Ok(())
    }

    fn explain(error: &dyn DatabaseError, statement: &Statement) -> StatementError {
        let code = match error.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number) {
            Some(1044 | 1142 | 1143 | 1227 | 1290 | 1370 | 1792) => ErrorCode::NotAllowed,
            Some(1969 | 3024) => ErrorCode::Timeout,
            Some(1205 | 1213) => ErrorCode::Busy,
            // The session was ended, perhaps while it committed.
            Some(1053 | 1927) if statement.access == Access::Write => ErrorCode::OutcomeUnknown,
            _ => ErrorCode::InvalidArgument,
        };
        statement.refused(code, error.message()).into()
    }
}

impl Driver for MySql {
    fn cell(row: &MySqlRow, at: usize) -> sqlx::Result<Cell> {
        let Some(bytes) = row.try_get_unchecked::<Option<&[u8]>, _>(at)? else { return Ok(Cell::null()) };
        let kind = row.column(at).type_info();
        // Text with a binary collation goes by the names of binary types too.
        let is_binary = !<str as Type<MySql>>::compatible(kind)
            && ["BINARY", "BLOB", "BIT", "GEOMETRY", "VECTOR"].iter().any(|name| kind.name().ends_with(name));
        Ok(match str::from_utf8(bytes) {
            Ok(text) if !is_binary => Cell::text(text),
            _ => Cell::binary(bytes, "0x", ""),
        })
    }

    fn affected(done: &MySqlQueryResult) -> u64 {
        done.rows_affected()
    }
}

/// Whether each of the `count` parameters is one of `LIMIT` or `OFFSET`. None is if quoted text has a `?` too.
fn row_count_marks(sql: &str, count: usize) -> Vec<bool> {
    if sql.matches('?').count() != count {
        return vec![false; count];
    }
    let mut is_count = false;
    let mark = |before: &str| {
        let before = before.trim_end_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || c == ',');
        let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        is_count = is_count && before.is_empty()
            || ["limit", "offset"].iter().any(|it| word.eq_ignore_ascii_case(it));
        is_count
    };
    sql.split('?').take(count).map(mark).collect()
}

/// Parses `sslmode`, in MySQL's words or PostgreSQL's.
fn ssl_mode(word: &str) -> sqlx::Result<MySqlSslMode> {
    match word {
        "disable" => Ok(MySqlSslMode::Disabled),
        "prefer" => Ok(MySqlSslMode::Preferred),
        "require" => Ok(MySqlSslMode::Required),
        "verify-ca" => Ok(MySqlSslMode::VerifyCa),
        "verify-full" => Ok(MySqlSslMode::VerifyIdentity),
        _ => word.parse(),
    }
}
