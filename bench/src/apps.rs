//! Real apps on loopback, each seeded afresh, with its telemetry and update checks off.

use std::ffi::OsStr;
use std::fs;
use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};
use tabherd_tests::{Process, eventually, http_client};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::Outcome;
use crate::install::{self, run};

const USER: &str = "bench";
const PASSWORD: &str = "only-on-loopback";
const TOWNS: [&str; 4] = ["Bergen", "Porto", "Gdansk", "Cork"];

const GRID_PAGE: &str = r#"<!doctype html><title>Parcels</title><script src=grid.js></script>
<div id=grid style="height: 90vh"></div><script>
const rowData = Array.from({length: 10000}, (_, n) => ({parcel: `Parcel ${n + 1}`, weight: n * 37 % 900, zone: n % 7}));
const columnDefs = ["parcel", "weight", "zone"].map((field) => ({field, filter: true}));
agGrid.createGrid(grid, {rowData, columnDefs});
</script>"#;

/// Dropping it ends the server.
pub struct App {
    pub origin: String,
    port: String,
    server: Option<Child>,
    folder: TempDir,
}

impl App {
    /// The repository `/bench/harbour`, whose issue `n` is "Crane n is stuck", "Reported from TOWN by docker Dn.".
    pub async fn gitea(issues: usize) -> Outcome<Self> {
        let (program, mut app) = (install::conda("gitea", "1").await?, Self::new()?);
        let (folder, origin, port) = (app.folder.path().display(), &app.origin, &app.port);
        let settings = format!(
            "WORK_PATH = {folder}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {origin}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {folder}/gitea.db\n\
             [security]\nINSTALL_LOCK = true\n[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = error\n"
        );
        let config = app.folder.path().join("app.ini");
        fs::write(&config, settings)?;
        let gitea = |arguments: &[&str]| {
            let mut command = app.command(&program);
            command.arg("--config").arg(&config).args(arguments);
            command
        };
        run(&mut gitea(&["migrate"])).await?;
        let account = ["--username", USER, "--password", PASSWORD, "--email", "bench@example.com"];
        run(gitea(&["admin", "user", "create", "--must-change-password=false"]).args(account)).await?;
        app.start(&mut gitea(&["web"])).await?;
        app.post("/api/v1/user/repos", json!({"name": "harbour", "auto_init": true})).await?;
        for n in 1..=issues {
            let body = format!("Reported from {} by docker D{n}.", TOWNS[n % TOWNS.len()]);
            let issue = json!({"title": format!("Crane {n} is stuck"), "body": body});
            app.post("/api/v1/repos/bench/harbour/issues", issue).await?;
        }
        Ok(app)
    }

    /// An inbox whose mail `n` is "Berth n is free".
    pub async fn mailpit(mails: usize) -> Outcome<Self> {
        let (program, mut app) = (install::conda("mailpit", "1").await?, Self::new()?);
        let mut mailpit = app.command(program);
        mailpit.args(["--listen", &format!("127.0.0.1:{}", app.port), "--smtp", "127.0.0.1:0"]);
        app.start(mailpit.args(["--database", "mail.db", "--disable-version-check"])).await?;
        for n in 1..=mails {
            let (from, to) =
                (json!({"Email": format!("pilot{n}@example.com")}), json!({"Email": "port@example.com"}));
            let mail = json!({"From": from, "To": [to], "Subject": format!("Berth {n} is free"), "Text": "Come in."});
            app.post("/api/v1/send", mail).await?;
        }
        Ok(app)
    }

    /// AG Grid with 10,000 rows, from "Parcel 1" on.
    pub async fn ag_grid() -> Outcome<Self> {
        let (modules, mut app) = (install::npm(&["ag-grid-community@33.0.4"]).await?, Self::new()?);
        let script = modules.join("ag-grid-community/dist/ag-grid-community.min.js");
        fs::copy(script, app.folder.path().join("grid.js"))?;
        fs::write(app.folder.path().join("index.html"), GRID_PAGE)?;
        app.start(app.command("python3").args(["-m", "http.server", "--bind", "127.0.0.1", &app.port]))
            .await?;
        Ok(app)
    }

    /// The table `/port/ships`, whose row `n` is "Ship n".
    pub async fn datasette(rows: usize) -> Outcome<Self> {
        let (packages, mut app) = (install::pip("datasette==0.65.*").await?, Self::new()?);
        let seed = format!(
            "create table ships (id integer primary key, name text, tons integer);
             with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < {rows})
             insert into ships select n, 'Ship ' || n, n * 37 % 900 from numbers"
        );
        let execute = "import sqlite3, sys; sqlite3.connect('port.db').executescript(sys.argv[1])";
        run(app.command("python3").args(["-c", execute, &seed])).await?;
        let mut datasette = app.command("python3");
        datasette.env("PYTHONPATH", packages).args(["-m", "datasette", "port.db", "--port", &app.port]);
        app.start(&mut datasette).await?;
        Ok(app)
    }

    /// JupyterLab at `/lab`, on a folder with `tides.txt`.
    pub async fn jupyterlab() -> Outcome<Self> {
        let (packages, mut app) = (install::pip("jupyterlab==4.*").await?, Self::new()?);
        fs::write(app.folder.path().join("tides.txt"), "High water is at noon.\n")?;
        let mut lab = app.command("python3");
        lab.env("PYTHONPATH", &packages).env("JUPYTERLAB_DIR", packages.join("share/jupyter/lab"));
        lab.args(["-m", "jupyterlab", "--allow-root", "--no-browser", "--ip=127.0.0.1", "--port", &app.port]);
        lab.args([
            "--IdentityProvider.token=",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
        ]);
        app.start(lab.arg("--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate")).await?;
        Ok(app)
    }

    /// Its server, and what that has started.
    pub fn pids(&self) -> Vec<u32> {
        let server = self.server.as_ref().and_then(Child::id);
        server.into_iter().flat_map(Process::below).map(|process| process.pid).chain(server).collect()
    }

    fn new() -> Outcome<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let (origin, port) = (format!("http://{address}"), address.port().to_string());
        Ok(Self { origin, port, server: None, folder: TempDir::new()? })
    }

    /// Runs with the app's folder as its home, so that the user's settings change nothing.
    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env("HOME", self.folder.path()).current_dir(self.folder.path()).kill_on_drop(true);
        command
    }

    async fn start(&mut self, server: &mut Command) -> Outcome {
        self.server = Some(server.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        eventually("the app answers", async || http_client().get(&self.origin).send().await.is_ok()).await;
        Ok(())
    }

    async fn post(&self, path: &str, body: Value) -> Outcome {
        let request = http_client().post(format!("{}{path}", self.origin)).basic_auth(USER, Some(PASSWORD));
        request.json(&body).send().await?.error_for_status()?;
        Ok(())
    }
}
