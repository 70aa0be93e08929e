//! Finds the installed browsers.

use std::cmp::Reverse;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use itertools::{Itertools, chain};
use tabherd_config::{ErrorCode, ToolError};

use super::LaunchOptions;
use crate::platform;

/// These come first, since they need a quarter of the memory for each agent.
const HEADLESS_SHELLS: &[&str] =
    &["chromium-headless-shell", "chrome-headless-shell", "/usr/lib64/chromium-browser/headless_shell"];

const FULL_BROWSERS: &[&str] = &[
    "google-chrome-stable",
    "google-chrome",
    "/opt/google/chrome/chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "chromium",
    "chromium-browser",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "microsoft-edge-stable",
    "microsoft-edge",
    "/opt/microsoft/msedge/msedge",
    "/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
];

/// A cached shell gets no security updates, so after this long an installed browser is the better choice.
const MAX_PREFERRED_AGE: Duration = Duration::from_secs(90 * 24 * 3600);

/// The browser that `browser.executable` names, or else those that are installed, best first. Never empty.
pub(super) fn locate(options: &LaunchOptions) -> Result<Vec<PathBuf>, ToolError> {
    if let Some(path) = &options.executable {
        return which::which(path).map(|found| vec![found]).map_err(|_| {
            ErrorCode::Unsupported.because(format!(
                "browser.executable names {}, which is not a program. Install Chromium, Chrome or Edge there, \
                 or remove the setting.",
                path.display()
            ))
        });
    }
    let installed = |names: &'static [&str]| names.iter().filter_map(|name| which::which(name).ok());
    let found: Vec<_> = if options.headed {
        installed(FULL_BROWSERS).collect()
    } else {
        let (stale, recent): (Vec<_>, Vec<_>) = cached_shells().partition(|shell| is_stale(shell));
        chain!(installed(HEADLESS_SHELLS), recent, installed(FULL_BROWSERS), stale).collect()
    };
    if found.is_empty() {
        return Err(ErrorCode::Unsupported.because(
            "No browser is installed. Install Chromium (Debian: `apt install chromium-headless-shell`), \
             Google Chrome or Microsoft Edge, or set browser.executable.",
        ));
    }
    Ok(found.into_iter().unique_by(|path| fs::canonicalize(path).ok()).collect())
}

/// The headless shells that Playwright and Puppeteer have downloaded.
fn cached_shells() -> impl Iterator<Item = PathBuf> {
    let named = |variable| env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    let playwright =
        named("PLAYWRIGHT_BROWSERS_PATH").or_else(|| Some(platform::cache_dir()?.join("ms-playwright")));
    let puppeteer = named("PUPPETEER_CACHE_DIR").or_else(|| Some(env::home_dir()?.join(".cache/puppeteer")));
    chain!(playwright, puppeteer.map(|cache| cache.join("chrome-headless-shell"))).flat_map(shells_in)
}

/// Each `VERSION/PLATFORM/PROGRAM` in a cache, the highest version first.
fn shells_in(cache: PathBuf) -> impl Iterator<Item = PathBuf> {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let numbers = |version: &PathBuf| -> Vec<u32> {
        let name = version.file_name().unwrap_or_default().to_string_lossy();
        name.split(['-', '.']).filter_map(|part| part.parse().ok()).collect()
    };
    entries(cache)
        .sorted_by_key(|version| Reverse(numbers(version)))
        .flat_map(entries)
        .cartesian_product(["chrome-headless-shell", "headless_shell"])
        .filter_map(|(folder, name)| which::which(folder.join(name)).ok())
}

fn is_stale(shell: &Path) -> bool {
    let age = || shell.parent()?.metadata().ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age > MAX_PREFERRED_AGE)
}

/// If the browser is a snap, the folder that both it and we can write. It has a `/tmp` of its own, and sees no hidden
/// folder of the home.
pub(super) fn snap_folder(executable: &Path) -> Option<PathBuf> {
    Some(env::home_dir()?.join("snap").join(snap_name(executable)?).join("common"))
}

/// A snap's command is a link to `snap`. Ubuntu's `chromium-browser` is a script that runs one.
fn snap_name(executable: &Path) -> Option<String> {
    if fs::canonicalize(executable).ok()?.ends_with("snap") {
        return Some(executable.file_name()?.to_str()?.to_owned());
    }
    let mut script = String::new();
    fs::File::open(executable).ok()?.take(8192).read_to_string(&mut script).ok()?;
    Some(script.split_once("exec /snap/bin/")?.1.split_whitespace().next()?.to_owned())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    fn program(path: PathBuf, text: &str) -> PathBuf {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    #[test]
    fn a_cache_s_shells_come_newest_first() {
        for layout in [
            [
                "chromium_headless_shell-1208/chrome-headless-shell-mac-arm64/chrome-headless-shell",
                "chromium_headless_shell-999/chrome-linux/headless_shell",
            ],
            [
                "linux-140.0.7339.80/chrome-headless-shell-linux64/chrome-headless-shell",
                "linux-140.0.7339.9/chrome-headless-shell-linux64/chrome-headless-shell",
            ],
        ] {
            let cache = tempfile::tempdir().unwrap();
            program(cache.path().join("firefox-1500/firefox/firefox"), "");
            let shells = layout.map(|path| program(cache.path().join(path), ""));
            assert_eq!(shells_in(cache.path().to_owned()).collect_vec(), shells);
        }
    }

    #[test]
    fn a_snap_is_known_by_its_link_or_its_script() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        symlink(program(at("snap"), ""), at("chromium")).unwrap();
        program(at("chromium-browser"), "#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n");
        program(at("chrome"), "#!/bin/sh\nexec /opt/chrome \"$@\"\n");
        let names = ["chromium", "chromium-browser", "chrome"].map(|name| snap_name(&at(name)));
        assert_eq!(names, [Some("chromium".to_owned()), Some("chromium".to_owned()), None]);
    }
}
