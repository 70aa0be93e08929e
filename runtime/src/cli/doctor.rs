//! `doctor`: looks at what Tabherd needs, says what to do about each fault, and changes nothing.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::BoxFuture;
use serde::Serialize;
use tabherd_actors::settings::file;
use tabherd_client::Operator;
use tabherd_client::home::{self, Home};
use tabherd_client::output::{self, Format};
use tabherd_config::{Scrubber, Viewport};
use tabherd_providers::browser::{
    BrowserContext, Chromium, InterceptDecision, LaunchOptions, PageResult, Request, RequestInterceptor,
};
use tabherd_providers::nats::Nats;
use tokio::time::timeout;

use crate::api::status::Status;
use crate::storage;

/// The least free disk space. Below it, browsers' temporary files soon fill the rest.
const MIN_FREE_MIB: u64 = 200;
/// Long enough for a first page from a cold disk on a busy machine.
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    ok: bool,
    detail: String,
}

pub async fn run(home: &Home, format: &Format) -> Result<ExitCode> {
    let checks = [
        ("state folder", state_folder(home)),
        ("store", store(home)),
        ("permissions", permissions(home)),
        ("settings", settings(home)),
        ("browser", browser(home).await),
        ("daemon", daemon(home).await),
    ];
    let checks = checks.into_iter().chain(cluster(home).await.map(|result| ("cluster", result)));
    let findings: Vec<_> = checks
        .map(|(check, result)| Finding {
            check,
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|fault| format!("{fault:#}")),
        })
        .collect();
    if format.json {
        output::json(&findings)?;
    } else {
        for Finding { check, ok, detail } in &findings {
            output::say(format!("{:<5} {check:<13} {detail}", if *ok { "ok" } else { "FAULT" }))?;
        }
    }
    Ok(if findings.iter().all(|finding| finding.ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Checks the connection to the cluster. `None` for a machine on its own.
async fn cluster(home: &Home) -> Option<Result<String>> {
    let settings =
        file::read(&home.settings_file()).ok().filter(|settings| settings.cluster.is_configured())?;
    let checked =
        async { Nats::connect(&settings.cluster, home.path(), &Scrubber::default()).await?.check().await };
    Some(checked.await.map(|()| "NATS answers, and the key fits".to_owned()).map_err(Into::into))
}

fn state_folder(home: &Home) -> Result<String> {
    let shown = home.path().display();
    let existing = home.path().ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    tempfile::tempfile_in(existing)
        .with_context(|| format!("{shown} cannot be written; TABHERD_HOME names another"))?;
    let disk = rustix::fs::statvfs(existing)?;
    let free = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
    ensure!(free >= MIN_FREE_MIB, "the disk that holds {shown} has only {free} MiB free");
    Ok(format!("{shown}, {free} MiB free"))
}

fn store(home: &Home) -> Result<String> {
    let found = match storage::is_node(home) {
        true => "in NATS",
        false if storage::inspect(home)?.has_store() => "intact, and so are the key files",
        false => "none yet; the first start makes it",
    };
    Ok(found.to_owned())
}

fn permissions(home: &Home) -> Result<String> {
    for (path, wanted) in [(home.path().to_owned(), "700"), (home.join(home::OPERATOR_KEY), "600")] {
        let shown = path.display();
        match fs::metadata(&path) {
            Ok(found) => ensure!(
                found.permissions().mode() & 0o077 == 0,
                "{shown} is open to other accounts; chmod {wanted} it"
            ),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error).context(shown.to_string()),
        }
    }
    Ok("closed to other accounts".to_owned())
}

fn settings(home: &Home) -> Result<String> {
    let path = home.settings_file();
    if !path.exists() && !home.is_locked() {
        return Ok("the defaults; the first start writes them out".to_owned());
    }
    let switch = if file::read(&path)?.browser.enabled { "" } else { ", with browser.enabled = false" };
    Ok(format!("{} is valid{switch}", path.display()))
}

/// Checks the browser by opening a page, since one that is installed may still lack a library or its sandbox, or
/// be under a policy.
async fn browser(home: &Home) -> Result<String> {
    let settings = file::read(&home.settings_file()).unwrap_or_default();
    let options = LaunchOptions::from(&settings.browser);
    let chromium = Chromium::launch(&options).await.map_err(|error| anyhow!(error.message))?;
    let path = chromium.executable().context("no browser was started")?.display();
    let version = chromium.version().await.map_err(|_| anyhow!("{path} exits right after starting"))?;
    ensure!(
        matches!(
            timeout(PAGE_TIMEOUT, reads_a_page(chromium.clone(), settings.browser.viewport)).await,
            Ok(Ok(true))
        ),
        "{path} starts, but opens no page. The managed policy DeveloperToolsAvailability = 2 does that: see its \
         chrome://policy. Name another browser in browser.executable"
    );
    Ok(format!("{path} starts and opens a page ({version})"))
}

async fn reads_a_page(chromium: Arc<Chromium>, viewport: Viewport) -> PageResult<bool> {
    struct AllowAll(Scrubber);

    impl RequestInterceptor for AllowAll {
        fn decide(&self, _: &Request) -> BoxFuture<'static, InterceptDecision> {
            Box::pin(async { InterceptDecision::Allow })
        }

        fn scrubber(&self) -> &Scrubber {
            &self.0
        }
    }

    let context = BrowserContext::new(chromium).await?;
    let page = context.open(Arc::new(AllowAll(Scrubber::default())), viewport).await?;
    page.evaluate("document.body.append('Hello')", page.location().document).await?;
    page.shows("Hello").await
}

async fn daemon(home: &Home) -> Result<String> {
    let Some(operator) = Operator::find(home).await? else {
        return Ok("not running; it starts when needed".to_owned());
    };
    let Status { version, url, pid, problems, .. } = operator.get("/status").await?;
    let ours = env!("CARGO_PKG_VERSION");
    ensure!(
        version == ours,
        "it is version {version} and this program is {ours}; `tabherd stop` lets the new one start"
    );
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    Ok(format!("{url}, pid {pid}"))
}
