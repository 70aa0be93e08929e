//! The little that is told from a statement's words, because a server has no switch for it.
//!
//! A server lets a privileged account reach its files even in a read-only transaction. No attempt is
//! made to tell code from quoted text, so a mistake is a refusal, which a parameter gets round.
//! This stops an agent that reaches for the obvious. Only a limited account stops every one.

use tabherd_config::ErrorCode;

use super::{Access, Engine, Fault, invalid};

/// These would seem to work, and be forgotten with their session.
const SESSION_WORDS: [&str; 11] =
    ["abort", "begin", "commit", "end", "lock", "release", "rollback", "savepoint", "set", "start", "use"];

/// Stands for the first word of a statement that starts with a comment which MySQL runs.
const RUN_BY_MYSQL: &str = "/*!";

/// Starts of the names of PostgreSQL's functions that reach files or other servers.
const POSTGRES_FILES: [&str; 7] =
    ["lo_export", "lo_import", "pg_read_file", "pg_read_binary_file", "pg_ls_dir", "pg_file_write", "dblink"];

/// Likewise of those that act outside any transaction, or that run SQL which they are given as text.
const POSTGRES_ACTS: [&str; 21] = [
    "pg_terminate_backend",
    "pg_cancel_backend",
    "pg_reload_conf",
    "pg_rotate_logfile",
    "pg_promote",
    "pg_switch_wal",
    "pg_stat_reset",
    "pg_stat_statements_reset",
    "pg_notify",
    "pg_create_",
    "pg_copy_",
    "pg_drop_",
    "pg_backup_",
    "pg_wal_replay_",
    "pg_logical_",
    "pg_replication_slot_advance",
    "pg_file_rename",
    "pg_file_unlink",
    "query_to_xml",
    "ts_stat",
    "ts_rewrite",
];

pub(super) fn check(engine: Engine, sql: &str, access: Access) -> Result<(), Fault> {
    let Some(first) = first_word(engine, sql) else {
        return Err(invalid("`sql` holds no statement.").into());
    };
    // It could hide MariaDB's SET STATEMENT, which lifts read-only mode for one statement.
    if first == RUN_BY_MYSQL {
        return Err(invalid("A statement may not start inside a /*! comment. Write it out.").into());
    }
    if SESSION_WORDS.contains(&first.as_str()) {
        return Err(ErrorCode::Unsupported
            .because(format!(
                "Each statement is a session and a transaction of its own, so {} would have no effect on the \
                 next. Nothing was run.",
                first.to_uppercase()
            ))
            .into());
    }
    let sql = sql.to_ascii_lowercase();
    // Digits part words too: MySQL reads `/*!50000outfile*/` as that word.
    let words = || sql.split(|c: char| !c.is_ascii_alphabetic() && c != '_');
    let starting = |starts: &[&str]| words().find(|word| starts.iter().any(|start| word.starts_with(start)));
    let reaches_files = match engine {
        // It has an authorizer.
        Engine::Sqlite => None,
        Engine::Postgres if first == "copy" => Some("copy"),
        Engine::Postgres => starting(&POSTGRES_FILES),
        Engine::MySql => words().find(|&word| {
            word == "load_file" || ["outfile", "dumpfile", "infile"].contains(&word) && sql.contains("into")
        }),
    };
    if let Some(word) = reaches_files {
        return Err(ErrorCode::NotAllowed
            .because(format!(
                "`{}` reaches outside the database, which no connection may. If it is only text here, pass that \
                 text in `params`.",
                tabherd_config::text::cut(word, 40)
            ))
            .into());
    }
    // A name in that form could spell any of the above.
    let acts = || starting(&POSTGRES_ACTS).is_some() || sql.contains("u&\"");
    if engine == Engine::Postgres && access == Access::Read && acts() { Err(Fault::Writes) } else { Ok(()) }
}

/// In lower case, past any comments. Empty if the statement starts with something else, and `None`
/// if there is none.
pub(super) fn first_word(engine: Engine, sql: &str) -> Option<String> {
    let (mut rest, mut depth) = (sql, 0usize);
    loop {
        let first = rest.chars().next()?;
        let is_run_by_mysql =
            engine == Engine::MySql && (rest.starts_with("/*!") || rest.starts_with("/*M!"));
        if is_run_by_mysql && depth == 0 {
            return Some(RUN_BY_MYSQL.to_owned());
        }
        let length = if rest.starts_with("/*") && (depth == 0 || engine == Engine::Postgres) {
            depth += 1;
            2
        } else if depth > 0 && rest.starts_with("*/") {
            depth -= 1;
            2
        } else if depth > 0 || first.is_whitespace() || first == ';' {
            first.len_utf8()
        } else if rest.starts_with("--") || engine == Engine::MySql && first == '#' {
            rest.find(|c| c == '\n' || c == '\r' && engine == Engine::Postgres)?
        } else {
            let length = rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len());
            return Some(rest[..length].to_ascii_lowercase());
        };
        rest = &rest[length..];
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_word_is_the_one_that_the_database_sees() {
        for (engine, sql, word) in [
            (Engine::Postgres, "; /* a /* b */ c */ -- d\r COPY t", Some("copy")),
            (Engine::MySql, "# a\r b\n/* c /* d */ Show tables", Some("show")),
            (Engine::MySql, "/*! do 1 */ show", Some(RUN_BY_MYSQL)),
            (Engine::Sqlite, "(select 1)", Some("")),
            (Engine::Sqlite, " ; -- nothing", None),
        ] {
            assert_eq!(first_word(engine, sql).as_deref(), word, "{sql}");
        }
    }
}
