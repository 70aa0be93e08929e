//! The macOS keychain, or the desktop's Secret Service. Each call may block on a prompt.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use secrecy::{ExposeSecret, SecretString};

use super::IS_MACOS;
use crate::child;

const SERVICE: &str = "tabherd";

pub fn get(name: &str) -> io::Result<SecretString> {
    if IS_MACOS {
        return security(&["find-generic-password", "-s", SERVICE, "-a", name, "-w"], "");
    }
    entry(name)?.get_password().map(SecretString::from).map_err(io::Error::other)
}

/// `name` and `secret` are hex.
pub fn set(name: &str, secret: &SecretString) -> io::Result<()> {
    let secret = secret.expose_secret();
    if !IS_MACOS {
        return entry(name)?.set_password(secret).map_err(io::Error::other);
    }
    // On stdin, since every account can read a program's arguments.
    security(&["-i"], &format!("add-generic-password -s {SERVICE} -a {name} -w {secret}\n"))?;
    // Nothing may be sealed with a key that was not kept.
    get(name).map(drop)
}

fn entry(name: &str) -> io::Result<keyring::Entry> {
    // Asking D-Bus would start its threads only to learn the same.
    let has_bus = env::var_os("DBUS_SESSION_BUS_ADDRESS").is_some()
        || env::var_os("XDG_RUNTIME_DIR").is_some_and(|folder| Path::new(&folder).join("bus").exists());
    if !has_bus {
        return Err(io::Error::other("there is no desktop session"));
    }
    keyring::Entry::new(SERVICE, name).map_err(io::Error::other)
}

/// Runs Apple's keychain tool. An item trusts the program that made it, by its signature. That tool's stays the
/// same, while ours changes with each upgrade, after which the keychain would prompt.
fn security(arguments: &[&str], input: &str) -> io::Result<SecretString> {
    let mut command = child::command("/usr/bin/security");
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut tool = command.spawn()?;
    tool.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?.write_all(input.as_bytes())?;
    let output = tool.wait_with_output()?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim())),
    }
}
