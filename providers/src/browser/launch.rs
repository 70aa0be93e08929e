//! Starts the browser's process, with the protocol on a pipe that no other process can reach.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use command_fds::{CommandFdExt, FdMapping};
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use tabherd_config::settings::BrowserSettings;
use tabherd_config::text;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::unix::pipe;
use tokio::process::{Child, ChildStderr, Command};
use tokio::task::JoinHandle;

use super::locate::snap_folder;
use crate::platform;

/// The settings that are fixed for the life of a browser process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LaunchOptions {
    pub(super) executable: Option<PathBuf>,
    pub(super) headed: bool,
    args: Vec<String>,
    sandbox: bool,
    proxy: Option<String>,
    proxy_bypass: Vec<String>,
    user_agent: Option<String>,
}

impl From<&BrowserSettings> for LaunchOptions {
    fn from(settings: &BrowserSettings) -> Self {
        let BrowserSettings { executable, headed, args, sandbox, proxy, proxy_bypass, user_agent, .. } =
            settings.clone();
        Self { executable, headed, args, sandbox, proxy, proxy_bypass, user_agent }
    }
}

const FLAGS: &[&str] = &[
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--site-per-process",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-field-trial-config",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-renderer-backgrounding",
    "--disable-back-forward-cache",
    "--disable-hang-monitor",
    "--disable-smooth-scrolling",
    "--disable-gpu",
    "--deny-permission-prompts",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
    "--force-color-profile=srgb",
    // Left alone, each renderer keeps megabytes of dead documents. The saver mode collects a small heap often, the
    // growth lets a heavy app's double between collections as it does without that mode, and the reducer clears up
    // while a model thinks. `--optimize-for-size` would make a heavy app a quarter slower.
    "--js-flags=--memory-saver-mode --initial-old-space-size=2 --heap-growing-percent=100 --max-semi-space-size=8 \
     --memory-reducer-delay-ms=1000 --gc-memory-reducer-start-delay-ms=1000",
    // Without a mouse attached, pages would hide their hover menus. And on Linux the middle button would paste what
    // any agent has last selected.
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4,\
     selectionClipboardBufferAvailable=false",
];

const DISABLED_FEATURES: &[&str] = &[
    // Each of these makes a navigation dearer, and none helps an agent.
    "BackForwardCache",
    "RenderDocument",
    "ProactivelySwapBrowsingInstance",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "Translate",
    "MediaRouter",
    "OptimizationHints",
    "AutofillServerCommunication",
    // Caches that every renderer would fill, for more than a megabyte each.
    "PartitionAllocLargeThreadCacheSize",
    "PartitionAllocLargeEmptySlotSpanRing",
    // Input that arrives before the first paint would be dropped.
    "PaintHolding",
    // These would fetch a document from an address that the policy was not asked about.
    "Prerender2",
    "HttpsUpgrades",
];

const ENABLED_FEATURES: &[&str] = &[
    // A screenshot then waits for one frame fewer.
    "CDPScreenshotNewSurface",
];

/// A PDF that has no request to intercept, such as a blob's, is then downloaded. Its viewer could not be read.
const PREFERENCES: &str = r#"{"plugins": {"always_open_pdf_externally": true}}"#;

/// A shell script that kills the browser once the daemon is gone, which closes its stdin. Until then it keeps the
/// browser's pipe open. Left to itself a frozen browser would never exit, and its folder would stay.
const REAPER: &str = r#"read -r _; kill -s KILL -- "-$1"; rm -rf -- "$2" || rm -rf -- "$2""#;

/// Part of what a browser says as it exits under the policy `RemoteDebuggingAllowed = false`.
const POLICY_REFUSAL: &str = "remote debugging is disallowed";

impl LaunchOptions {
    fn flags(&self, folder: &Path) -> Vec<String> {
        let mut flags: Vec<String> = FLAGS.iter().map(|&flag| flag.to_owned()).collect();
        flags.push(format!("--user-data-dir={}", folder.join("profile").display()));
        if !self.headed {
            flags.extend(["--headless", "--hide-scrollbars"].map(str::to_owned));
        }
        // Chromium refuses to start its sandbox as root.
        if !self.sandbox || geteuid().is_root() {
            flags.push("--no-sandbox".to_owned());
        }
        if shared_memory_is_scarce() {
            flags.push("--disable-dev-shm-usage".to_owned());
        }
        if let Some(proxy) = &self.proxy {
            flags.push(format!("--proxy-server={proxy}"));
            flags.push(format!("--proxy-bypass-list={}", self.proxy_bypass.join(";")));
        }
        flags.extend(self.user_agent.iter().map(|name| format!("--user-agent={name}")));
        flags.extend(self.args.iter().cloned());
        // Only the last such flag counts, so ours comes last and takes in the operator's.
        for (flag, ours) in [
            ("--disable-features=", [DISABLED_FEATURES, platform::DISABLED_BROWSER_FEATURES].concat()),
            ("--enable-features=", [ENABLED_FEATURES, platform::ENABLED_BROWSER_FEATURES].concat()),
        ] {
            let theirs = self.args.iter().filter_map(|given| given.strip_prefix(flag));
            flags.push(format!("{flag}{}", ours.into_iter().chain(theirs).collect::<Vec<_>>().join(",")));
        }
        flags
    }
}

/// Whether `/dev/shm` is small. Containers commonly give 64 MiB, which one large page exhausts.
fn shared_memory_is_scarce() -> bool {
    rustix::fs::statvfs("/dev/shm")
        .is_ok_and(|space| space.f_blocks.saturating_mul(space.f_frsize) < 512 << 20)
}

/// A browser and all its helpers. Dropping it kills them and removes their folder.
pub(super) struct Process {
    pub group: Pid,
    pub folder: TempDir,
    pub headed: bool,
    pub executable: PathBuf,
    /// It can read no file of ours outside its folder.
    pub is_snap: bool,
    /// `None` once it has ended.
    reaper: Mutex<Option<Child>>,
}

impl Process {
    pub fn end(&self) {
        // Only once: later on, the group's number may be another process's.
        let Some(mut reaper) = self.reaper.lock().take() else { return };
        let _already_gone = kill_process_group(self.group, Signal::KILL);
        // A helper may write one more file before the signal reaches it.
        for _ in 0..5 {
            match std::fs::remove_dir_all(self.folder.path()) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {}
                _ => break,
            }
        }
        let _already_gone = reaper.start_kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

pub(super) struct Launched {
    pub process: Process,
    pub commands: pipe::Sender,
    pub messages: pipe::Receiver,
    /// The last of what it wrote to stderr, once it has exited.
    pub stderr_tail: JoinHandle<String>,
}

pub(super) fn launch(executable: &Path, options: &LaunchOptions) -> io::Result<Launched> {
    let snap = snap_folder(executable);
    snap.iter().try_for_each(std::fs::create_dir_all)?;
    let (is_snap, parent) = (snap.is_some(), snap.unwrap_or_else(std::env::temp_dir));
    let folder = tempfile::Builder::new().prefix("tabherd-").tempdir_in(parent)?;
    let profile = folder.path().join("profile/Default");
    std::fs::create_dir_all(&profile)?;
    std::fs::write(profile.join("Preferences"), PREFERENCES)?;
    let (their_input, commands) = io::pipe()?;
    let (messages, their_output) = io::pipe()?;
    let mut command = Command::from(crate::child::command(executable));
    platform::set_browser_temp_dir(command.as_std_mut(), folder.path());
    command
        .args(options.flags(folder.path()))
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .process_group(0)
        .fd_mappings(vec![
            FdMapping { parent_fd: their_input.into(), child_fd: 3 },
            FdMapping { parent_fd: their_output.into(), child_fd: 4 },
        ])
        .map_err(io::Error::other)?;
    let mut child = command.spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
    let group = group.ok_or_else(|| io::Error::other("it exited at once"))?;
    let reaper = Command::from(crate::child::command("/bin/sh"))
        .args(["-c", REAPER, "sh", &group.as_raw_nonzero().to_string()])
        .arg(folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        // A browser that sees its pipe close sends the requests that were held for approval.
        .fd_mappings(vec![
            FdMapping { parent_fd: commands.try_clone()?.into(), child_fd: 3 },
            FdMapping { parent_fd: messages.try_clone()?.into(), child_fd: 4 },
        ])
        .map_err(io::Error::other)?
        .spawn()?;
    let stderr = child.stderr.take();
    let stderr_tail = tokio::spawn(async move { tokio::join!(last_lines(stderr), child.wait()).0 });
    Ok(Launched {
        process: Process {
            group,
            folder,
            headed: options.headed,
            executable: executable.to_owned(),
            is_snap,
            reaper: Mutex::new(Some(reaper)),
        },
        commands: pipe::Sender::from_owned_fd(commands.into())?,
        messages: pipe::Receiver::from_owned_fd(messages.into())?,
        stderr_tail,
    })
}

/// Drains the browser's stderr, which would block otherwise, and keeps its end. What it says may quote pages, so it
/// is never logged.
async fn last_lines(stderr: Option<ChildStderr>) -> String {
    let Some(stderr) = stderr else { return String::new() };
    let (mut reader, mut lines) = (BufReader::new(stderr), VecDeque::new());
    loop {
        let mut line = Vec::new();
        if !matches!((&mut reader).take(1000).read_until(b'\n', &mut line).await, Ok(1..)) {
            return lines.make_contiguous().join(" ");
        }
        let line = String::from_utf8_lossy(&line).trim().to_owned();
        // A stack trace or other noise would push out the line that gives the reason.
        if lines.back().is_none_or(|last: &String| !last.contains("FATAL") && !last.contains(POLICY_REFUSAL))
        {
            crate::keep_latest(&mut lines, line, 3);
        }
    }
}

/// Says what a browser's last words mean, and the way out.
pub(super) fn explain(last_words: &str) -> String {
    if last_words.contains(POLICY_REFUSAL) {
        return "the managed policy RemoteDebuggingAllowed forbids debugging it, as its chrome://policy shows. Ask \
                your administrator, or install a headless shell: `npx playwright install --only-shell chromium`."
            .to_owned();
    }
    let advice = match last_words.contains("sandbox") {
        true => {
            " Its sandbox needs user namespaces. Ubuntu's AppArmor gives those only to an installed Chrome or \
             Chromium. In a container without them, set browser.sandbox = false."
        }
        false => "",
    };
    format!("{}{advice}", text::excerpt(last_words, 600))
}
