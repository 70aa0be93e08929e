//! The parts of SQLite's C interface that sqlx does not wrap: its limits, its authorizer, and
//! parsing a statement without running it.

#![expect(unsafe_code, reason = "sqlx offers these only as a raw handle")]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use libsqlite3_sys as ffi;
use sqlx::sqlite::LockedSqliteHandle;

pub(super) const MAX_VALUE_BYTES: c_int = 16 << 20;
/// For all of SQLite's sessions together.
pub(super) const MAX_MEMORY_BYTES: i64 = 256 << 20;

/// Pragmas that reach every session in the process, or undo this one's confinement.
const DENIED_PRAGMAS: [&str; 6] = [
    "data_store_directory",
    "hard_heap_limit",
    "query_only",
    "soft_heap_limit",
    "temp_store_directory",
    "writable_schema",
];
/// Functions that take the address of code to run.
const DENIED_FUNCTIONS: [&str; 2] = ["fts3_tokenizer", "load_extension"];

pub(super) struct Failure {
    /// An extended result code.
    pub code: c_int,
    pub message: String,
}

pub(super) struct Parsed {
    pub columns: Vec<String>,
    /// How each is written. `None` is a bare `?`, or a number that is not used.
    pub params: Vec<Option<String>>,
    /// Whether there is more after it than comments.
    pub is_followed: bool,
}

pub(super) fn confine(handle: &mut LockedSqliteHandle<'_>) {
    let db = handle.as_raw_handle().as_ptr();
    // SAFETY: the lock keeps the session open and unused, and the arguments are as SQLite documents.
    unsafe {
        ffi::sqlite3_hard_heap_limit64(MAX_MEMORY_BYTES);
        ffi::sqlite3_limit(db, ffi::SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
        ffi::sqlite3_db_config(
            db,
            ffi::SQLITE_DBCONFIG_DEFENSIVE,
            c_int::from(true),
            ptr::null_mut::<c_int>(),
        );
        ffi::sqlite3_set_authorizer(db, Some(authorize), ptr::null_mut());
    }
}

/// Only the first statement is looked at, and none is run.
pub(super) fn parse(handle: &mut LockedSqliteHandle<'_>, sql: &str) -> Result<Parsed, Failure> {
    let db = handle.as_raw_handle().as_ptr();
    let (mut first, mut tail) = (ptr::null_mut(), ptr::null());
    let length = c_int::try_from(sql.len()).expect("a statement's length is bounded");
    // SAFETY: as above. SQLite reads only `length` bytes and leaves `tail` within them, takes a null
    // statement in each of these calls, and keeps the names until the statement is finalised.
    unsafe {
        if ffi::sqlite3_prepare_v2(db, sql.as_ptr().cast(), length, &mut first, &mut tail) != ffi::SQLITE_OK {
            let message = text(ffi::sqlite3_errmsg(db)).unwrap_or_default();
            return Err(Failure { code: ffi::sqlite3_extended_errcode(db), message });
        }
        let names = (0..ffi::sqlite3_column_count(first)).map(|at| text(ffi::sqlite3_column_name(first, at)));
        let columns = names.map(Option::unwrap_or_default).collect();
        let numbers = 1..=ffi::sqlite3_bind_parameter_count(first);
        let params = numbers.map(|number| text(ffi::sqlite3_bind_parameter_name(first, number))).collect();
        ffi::sqlite3_finalize(first);
        let rest = sql.get(tail.addr().wrapping_sub(sql.as_ptr().addr())..).unwrap_or(sql);
        Ok(Parsed {
            columns,
            params,
            is_followed: super::denylist::first_word(super::Engine::Sqlite, rest).is_some(),
        })
    }
}

/// # Safety
/// `text` is null or ends in a NUL.
unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// SQLite asks this about each thing that a statement would do, as it parses it.
unsafe extern "C" fn authorize(
    _: *mut c_void,
    action: c_int,
    first: *const c_char,
    second: *const c_char,
    _: *const c_char,
    _: *const c_char,
) -> c_int {
    // SAFETY: SQLite passes each as null or as text that ends in a NUL.
    let (first, second) = unsafe { (text(first), text(second)) };
    let among = |name: Option<String>, names: &[&str]| {
        name.is_some_and(|name| names.iter().any(|sealed| sealed.eq_ignore_ascii_case(&name)))
    };
    let is_denied = match action {
        // VACUUM attaches a nameless temporary file, and VACUUM INTO its target.
        ffi::SQLITE_ATTACH => first.as_deref() != Some(""),
        ffi::SQLITE_PRAGMA => second.is_some() && among(first, &DENIED_PRAGMAS),
        ffi::SQLITE_FUNCTION => among(second, &DENIED_FUNCTIONS),
        _ => false,
    };
    if is_denied { ffi::SQLITE_DENY } else { ffi::SQLITE_OK }
}
