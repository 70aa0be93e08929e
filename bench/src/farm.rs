//! Scenarios against the same in Playwright Test, on one browser binary. Both start cold, give each scenario a context
//! of its own, make the same checks, and count only if all pass.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tabherd_tests::{Daemon, Site, serve_todomvc};
use tokio::process::Command;

use crate::apps::App;
use crate::install;
use crate::measure::{Samples, print_heads, print_row};

const PACKAGES: [&str; 2] = ["@playwright/test@1.66.1", "todomvc@0.1.1"];
const ISSUES: usize = 20;

/// One scenario and the same test. ADDRESS is the app's, NUMBER the scenario's, and ISSUE one of Gitea's.
struct Case {
    scenario: &'static str,
    spec: &'static str,
}

const TODOMVC: Case = Case {
    scenario: r##"[[scenario]]
name = "Todos NUMBER"
url = "ADDRESS"
steps = [
  { fill = "What needs to be done?", with = "Buy milk NUMBER" },
  { press = "Enter" },
  { fill = "What needs to be done?", with = "Call Ada" },
  { press = "Enter" },
  { expect = { element = { css = "#todo-list label" }, texts = ["Buy milk NUMBER", "Call Ada"] } },
  { check = "checkbox", in = "Call Ada" },
  { click = 'link "Active"' },
]
expect = [
  { element = { css = "#todo-list label" }, texts = ["Buy milk NUMBER"] },
  { text = "1 item left", storage.todos-vanillajs = "*true*" },
]
"##,
    spec: r##"test("Todos NUMBER", async ({ page }) => {
  await page.goto("ADDRESS");
  await page.getByPlaceholder("What needs to be done?").fill("Buy milk NUMBER");
  await page.keyboard.press("Enter");
  await page.getByPlaceholder("What needs to be done?").fill("Call Ada");
  await page.keyboard.press("Enter");
  await expect(page.locator("#todo-list label")).toHaveText(["Buy milk NUMBER", "Call Ada"]);
  await page.getByRole("listitem").filter({ hasText: "Call Ada" }).getByRole("checkbox").check();
  await page.getByRole("link", { name: "Active" }).click();
  await expect(page.locator("#todo-list label")).toHaveText(["Buy milk NUMBER"]);
  await expect(page.getByText("1 item left")).toBeVisible();
  expect(await page.evaluate(() => localStorage["todos-vanillajs"])).toContain("true");
});
"##,
};

const GITEA: Case = Case {
    scenario: r#"[[scenario]]
name = "Issue NUMBER"
url = "ADDRESS/bench/harbour"
steps = [{ click = 'link "Issues *"' }, { click = 'link "Crane ISSUE is stuck"' }]
expect = { text = "by docker DISSUE.", url = "/bench/harbour/issues/ISSUE" }
"#,
    spec: r#"test("Issue NUMBER", async ({ page }) => {
  await page.goto("ADDRESS/bench/harbour");
  await page.getByRole("link", { name: /^Issues \d/ }).click();
  await page.getByRole("link", { name: "Crane ISSUE is stuck" }).click();
  await expect(page.getByText("by docker DISSUE.").first()).toBeVisible();
  await expect(page).toHaveURL("ADDRESS/bench/harbour/issues/ISSUE");
});
"#,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Subject {
    Todomvc,
    Gitea,
}

#[derive(clap::Args)]
pub struct Farm {
    #[arg(long, default_value = "todomvc")]
    app: Subject,
    #[arg(long, default_value_t = 200)]
    scenarios: usize,
    /// Scenarios at once, in both
    #[arg(long, default_value_t = 4)]
    workers: usize,
    /// Each time is the median of these, taken in turns
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// The browser for both
    #[arg(long, default_value = "chromium-headless-shell")]
    browser: PathBuf,
}

impl Farm {
    pub async fn run(self) {
        let browser = which::which(&self.browser).expect("the browser is on the PATH");
        let modules = install::npm(&PACKAGES).await.expect("npm installs Playwright Test and TodoMVC");
        let site = Site::start().await;
        let gitea = if self.app == Subject::Gitea {
            Some(App::gitea(ISSUES).await.expect("Gitea starts"))
        } else {
            None
        };
        let (case, address) = match &gitea {
            Some(gitea) => (GITEA, gitea.origin.clone()),
            None => (TODOMVC, serve_todomvc(&site, &modules, &[])),
        };
        let (scenarios, specs) = (self.repeat(case.scenario, &address), self.repeat(case.spec, &address));
        let (mut ours, mut theirs) = (Samples::default(), Samples::default());
        for _ in 0..self.rounds {
            self.time(&mut ours, async |daemon| self.tabherd(daemon, &browser, &scenarios).await).await;
            self.time(&mut theirs, async |daemon| self.playwright(daemon, &browser, &modules, &specs)).await;
        }
        let medians = [ours.median(), theirs.median()];
        print_heads(["Tabherd", "Playwright"]);
        print_row(
            &format!("{} scenarios, {} at once, s", self.scenarios, self.workers),
            medians.map(|ms| ms / 1000.0),
        );
        print_row("for each scenario, ms", medians.map(|ms| ms / self.scenarios as f64));
    }

    /// For Playwright the daemon is never started, and only lends its folder.
    async fn time(&self, samples: &mut Samples, prepare: impl AsyncFnOnce(&Daemon) -> Command) {
        let daemon = Daemon::not_started().await;
        let mut command = prepare(&daemon).await;
        let output =
            samples.time(async { command.current_dir(daemon.scratch()).output().await }).await.unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{command:?} failed:\n{said}");
        assert!(said.contains(&format!("{} passed", self.scenarios)), "{said}");
    }

    fn repeat(&self, each: &str, address: &str) -> String {
        let numbered = |number: usize| {
            let issue = (number % ISSUES + 1).to_string();
            each.replace("ADDRESS", address).replace("NUMBER", &number.to_string()).replace("ISSUE", &issue)
        };
        (1..=self.scenarios).map(numbered).collect()
    }

    async fn tabherd(&self, daemon: &Daemon, browser: &Path, scenarios: &str) -> Command {
        daemon.cli(&["settings", "set", "browser.executable", &browser.to_string_lossy()]).await;
        fs::write(daemon.scratch().join("suite.toml"), scenarios).unwrap();
        daemon.command(&["farm", "suite.toml", "--jobs", &self.workers.to_string()])
    }

    /// With its own defaults otherwise: no site isolation, no trace, no report but dots.
    fn playwright(&self, daemon: &Daemon, browser: &Path, modules: &Path, specs: &str) -> Command {
        let import = "const { test, expect } = require(\"@playwright/test\");";
        fs::write(daemon.scratch().join("suite.spec.js"), format!("{import}\n{specs}")).unwrap();
        let flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
        let config = json!({
            "fullyParallel": true,
            "workers": self.workers,
            "reporter": "dot",
            "use": {"launchOptions": {"executablePath": browser, "args": flags}},
        });
        fs::write(daemon.scratch().join("playwright.config.js"), format!("module.exports = {config};"))
            .unwrap();
        let mut command = Command::new("node");
        command.arg(modules.join("@playwright/test/cli.js")).arg("test").kill_on_drop(true);
        command.env("NODE_PATH", modules).env("TMPDIR", daemon.temporary());
        command
    }
}
