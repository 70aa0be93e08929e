//! Finds an installed browser.

use std::path::PathBuf;

use tabherd_config::{ErrorCode, ToolError};

use super::LaunchOptions;

/// In order of preference: a headless shell needs a quarter of the memory for each agent.
const CANDIDATES: &[&str] = &[
    "chromium-headless-shell",
    "chrome-headless-shell",
    "/usr/lib64/chromium-browser/headless_shell",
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

/// The browser that `browser.executable` names, or else the best one that is installed.
pub fn locate(options: &LaunchOptions) -> Result<PathBuf, ToolError> {
    let Some(path) = &options.executable else {
        let mut fitting = CANDIDATES.iter().filter(|name| !(options.headed && name.contains("headless")));
        return fitting.find_map(|name| which::which(name).ok()).ok_or_else(|| {
            ErrorCode::Unsupported.because(
                "No browser is installed. Install Chromium (Debian: `apt install chromium-headless-shell`), \
                 Google Chrome or Microsoft Edge, or set browser.executable.",
            )
        });
    };
    which::which(path).map_err(|_| {
        ErrorCode::Unsupported.because(format!(
            "browser.executable names {}, which is not a program. Install Chromium, Chrome or Edge there, \
             or remove the setting.",
            path.display()
        ))
    })
}
