//! Replayed scenarios against the same in Playwright Test, on one browser binary. Both start cold,
//! give each scenario a context of its own, and count only if the shop got every order once.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use tabherd_tests::{Daemon, Shop};
use tokio::process::Command;

use crate::install;
use crate::measure::{Samples, print_heads, print_row};

const PACKAGE: &str = "@playwright/test@1.66.1";

const SCENARIO: &str = r#"[[scenario]]
name = "Order NUMBER"
url = "ORIGIN/sign-in?name=cNUMBER"
goal = "Count once and place order NUMBER"
expect = { text = "Welcome, cNUMBER.", url = "/shop?after=NUMBER" }
"#;

const SAVED: &str = r#"[[saved]]
scenario = "Order NUMBER"
goal = "Count once and place order NUMBER"
steps = [
  { click = 'button "Count"' },
  { expect = "Counted 1." },
  { fill = 'textbox "Number"', with = "NUMBER" },
  { click = 'button "Place order"' },
  { expect = "After order NUMBER." },
]
"#;

const SPEC: &str = r#"test("Order NUMBER", async ({ page }) => {
  await page.goto("ORIGIN/sign-in?name=cNUMBER");
  await page.getByRole("button", { name: "Count" }).click();
  await expect(page.getByText("Counted 1.")).toBeVisible();
  await page.getByRole("textbox", { name: "Number" }).fill("NUMBER");
  await page.getByRole("button", { name: "Place order" }).click();
  await expect(page.getByText("After order NUMBER.")).toBeVisible();
  await expect(page.getByText("Welcome, cNUMBER.")).toBeVisible();
  await expect(page).toHaveURL("ORIGIN/shop?after=NUMBER");
});
"#;

#[derive(clap::Args)]
pub struct Farm {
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
        let modules = install::npm(&[PACKAGE]).await.expect("npm installs Playwright Test");
        let (mut ours, mut theirs) = (Samples::default(), Samples::default());
        for _ in 0..self.rounds {
            self.time(&mut ours, async |daemon| self.tabherd(daemon, &browser).await).await;
            self.time(&mut theirs, async |daemon| self.playwright(daemon, &browser, &modules)).await;
        }
        let medians = [ours.median(), theirs.median()];
        print_heads(["Tabherd", "Playwright"]);
        print_row(
            &format!("{} scenarios, {} at once, s", self.scenarios, self.workers),
            medians.map(|ms| ms / 1000.0),
        );
        print_row("for each scenario, ms", medians.map(|ms| ms / self.scenarios as f64));
    }

    /// For Playwright the daemon is never started, and only lends its folder and its site.
    async fn time(&self, samples: &mut Samples, prepare: impl AsyncFnOnce(&Daemon) -> Command) {
        let daemon = Daemon::not_started().await;
        let shop = Shop::on(&daemon.site);
        let mut command = prepare(&daemon).await;
        let output =
            samples.time(async { command.current_dir(daemon.scratch()).output().await }).await.unwrap();
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{command:?} failed:\n{said}");
        let expected = (1..=self.scenarios).map(|number| ((format!("c{number}"), number.to_string()), 1));
        assert_eq!(shop.orders(), expected.collect());
    }

    fn write(&self, daemon: &Daemon, name: &str, start: &str, each: &str) {
        let each = each.replace("ORIGIN", &daemon.site.origin());
        let all: String =
            (1..=self.scenarios).map(|number| each.replace("NUMBER", &number.to_string())).collect();
        fs::write(daemon.scratch().join(name), format!("{start}{all}")).unwrap();
    }

    async fn tabherd(&self, daemon: &Daemon, browser: &Path) -> Command {
        daemon.cli(&["settings", "set", "browser.executable", &browser.to_string_lossy()]).await;
        self.write(daemon, "orders.toml", "", SCENARIO);
        self.write(daemon, "orders.saved.toml", "", SAVED);
        daemon.command(&["farm", "orders.toml", "--no-model", "--jobs", &self.workers.to_string()])
    }

    /// With its own defaults otherwise: no site isolation, no trace, no report but dots.
    fn playwright(&self, daemon: &Daemon, browser: &Path, modules: &Path) -> Command {
        self.write(
            daemon,
            "orders.spec.js",
            "const { test, expect } = require(\"@playwright/test\");\n",
            SPEC,
        );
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
