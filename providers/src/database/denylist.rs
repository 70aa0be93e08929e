//! Refuses statements by their keywords, where a server has no setting that would.
//!
//! A server lets a privileged account reach its files even in a read-only transaction. No attempt is
//! made to tell code from quoted text, so a mistake is a refusal, which a parameter gets round.
//! This stops an agent that reaches for the obvious. Only a limited account stops every one.

use serde_json::Value;
use tabherd_config::{ErrorCode, ToolError};

use super::{Access, Engine, StatementError, invalid};

/// Commands that set session state, which would seem to work and then be forgotten.
const SESSION_WORDS: [&str; 11] =
    ["abort", "begin", "commit", "end", "lock", "release", "rollback", "savepoint", "set", "start", "use"];

/// Stands for the first word of a statement that starts with a comment which MySQL runs.
const RUN_BY_MYSQL: &str = "/*!";

/// PostgreSQL's functions that reach files or other servers. Each also stands for those whose names go on
/// from it with a `_`.
const POSTGRES_FILES: [&str; 7] =
    ["lo_export", "lo_import", "pg_read_file", "pg_read_binary_file", "pg_ls_dir", "pg_file_write", "dblink"];

/// Likewise of those that act outside any transaction, or that run SQL which they are given as text.
const POSTGRES_SIDE_EFFECTS: [&str; 21] = [
    "pg_terminate_backend",
    "pg_cancel_backend",
    "pg_reload_conf",
    "pg_rotate_logfile",
    "pg_promote",
    "pg_switch_wal",
    "pg_stat_reset",
    "pg_stat_statements_reset",
    "pg_notify",
    "pg_create",
    "pg_copy",
    "pg_drop",
    "pg_backup",
    "pg_wal_replay",
    "pg_logical",
    "pg_replication_slot_advance",
    "pg_file_rename",
    "pg_file_unlink",
    "query_to_xml",
    "ts_stat",
    "ts_rewrite",
];

pub(super) fn check(engine: Engine, sql: &str, access: Access) -> Result<(), StatementError> {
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
    let is_named = |word: &str, name: &str| {
        word.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
    };
    let starting = |names: &[&str]| words().find(|word| names.iter().any(|name| is_named(word, name)));
    let reaches_files = match engine {
        // Its authorizer refuses the rest, and must let VACUUM attach a file without a name.
        Engine::Sqlite if first == "attach" => Some("attach"),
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
    let acts = || starting(&POSTGRES_SIDE_EFFECTS).is_some() || sql.contains("u&\"");
    if engine == Engine::Postgres && access == Access::Read && acts() {
        Err(StatementError::Writes)
    } else {
        Ok(())
    }
}

/// Refuses a list for `in (?)`. It is bound as one value, so `not in (?)` would spare none of its items.
pub(super) fn check_lists(engine: Engine, sql: &str, params: &[Value]) -> Result<(), ToolError> {
    let marks = sql.match_indices(if engine == Engine::Postgres { &['$'][..] } else { &['?', '$'] });
    let mut unnumbered = 1..;
    for (at, mark) in marks {
        let (before, rest) = (sql[..at].trim_end(), &sql[at + 1..]);
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: Option<usize> = rest[..rest.len() - after.len()].parse().ok();
        let number = number.or_else(|| if mark == "?" { unnumbered.next() } else { None });
        let is_list =
            number.and_then(|number| params.get(number.checked_sub(1)?)).is_some_and(Value::is_array);
        let word = before
            .strip_suffix('(')
            .and_then(|before| before.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
        if is_list
            && word.is_some_and(|word| word.eq_ignore_ascii_case("in"))
            && after.trim_start().starts_with(')')
        {
            let advice = match engine {
                Engine::Postgres => "Write = any($1)",
                _ => "Give each item a parameter of its own, as in (?, ?)",
            };
            return Err(invalid(format!(
                "A list is one value, and does not fit IN. {advice}. Nothing was run."
            )));
        }
    }
    Ok(())
}

/// Whether MySQL only reads for it. A read-only transaction lets through ANALYZE TABLE, CHECK TABLE and
/// CACHE INDEX, which give rows as a query does.
pub(super) fn is_query_of_mysql(sql: &str) -> bool {
    const QUERIES: [&str; 7] = ["", "select", "with", "values", "table", "help", "checksum"];
    match split_first_word(Engine::MySql, sql) {
        // MariaDB runs the statement to time it, and then it is the transaction that judges.
        Some((first, rest)) if first == "analyze" => {
            first_word(Engine::MySql, rest).is_some_and(|next| ["select", "with", "format"].contains(&&*next))
        }
        other => other.is_some_and(|(first, _)| QUERIES.contains(&&*first)),
    }
}

/// In lower case, past any comments. Empty if the statement starts with something else, and `None`
/// if there is none.
pub(super) fn first_word(engine: Engine, sql: &str) -> Option<String> {
    split_first_word(engine, sql).map(|(word, _)| word)
}

fn split_first_word(engine: Engine, sql: &str) -> Option<(String, &str)> {
    let (mut rest, mut depth) = (sql, 0usize);
    loop {
        let first = rest.chars().next()?;
        let is_run_by_mysql =
            engine == Engine::MySql && (rest.starts_with("/*!") || rest.starts_with("/*M!"));
        if is_run_by_mysql && depth == 0 {
            return Some((RUN_BY_MYSQL.to_owned(), rest));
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
            return Some((rest[..length].to_ascii_lowercase(), &rest[length..]));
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
