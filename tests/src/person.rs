//! A person at the console. Their browser is a real Chromium that a second daemon drives, so every
//! click and key reaches the console as trusted input.

use serde_json::json;

use crate::{Agent, Daemon, Reply, WAIT_TIMEOUT, eventually};

pub const LIVE_PAGE: &str = "\"The live page\"";
/// The style of what a click on the live page lands on.
pub const MIDDLE: &str = "position: fixed; left: 30%; top: 40%; width: 40%; height: 20%; background: lime";

const AXE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../node_modules/axe-core/axe.min.js");

/// Notes each toast, which may be gone before a busy machine has looked, and whether a click got past the console's guard.
const WITNESS: &str = "{
  if (!window.told) {
    window.told = new Set();
    const note = () => document.querySelectorAll('.toast').forEach(toast => told.add(toast.textContent));
    new MutationObserver(note).observe(document.body, {subtree: true, childList: true});
    document.addEventListener('click', () => (window.clicked = true), true);
  }
  window.clicked = false;
}";

pub struct Person {
    pub browser: Agent,
    console: String,
    _driver: Daemon,
}

impl Person {
    /// Signed in through the link that `tabherd console` prints.
    pub async fn at(daemon: &Daemon) -> Self {
        Self::through(daemon, daemon.cli(&["console"]).await.trim(), None).await
    }

    /// On a phone that `tabherd console --pair` has paired.
    pub async fn on_a_phone(daemon: &Daemon) -> Self {
        Self::through(daemon, daemon.cli(&["console", "--pair"]).await.trim(), Some("mobile")).await
    }

    async fn through(daemon: &Daemon, link: &str, device: Option<&str>) -> Self {
        let driver = Daemon::start().await;
        let browser = driver.agent("person", &["--test-site", "local", "--can", "browser,script"]).await;
        if device.is_some() {
            browser.call("browser_emulate", json!({"device": device})).await.ok();
        }
        browser.navigate(link).await.ok();
        let person = Self { browser, console: daemon.url(), _driver: driver };
        person.sees("Approvals").await;
        person.evaluate(WITNESS).await;
        person
    }

    /// `screen` is what follows `#/` in the console's address.
    pub async fn open(&self, screen: &str) {
        self.browser.navigate(&format!("{}/#/{screen}", self.console)).await.ok();
    }

    /// The console as it is once a snapshot of it holds `text`.
    pub async fn sees(&self, text: &str) -> Reply {
        let deadline = tokio::time::Instant::now() + WAIT_TIMEOUT;
        loop {
            let page = self.browser.snapshot().await;
            if page.text.contains(text) || tokio::time::Instant::now() > deadline {
                return page.shows(text);
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    /// Waits until a script's value is true.
    pub async fn until(&self, script: &str) {
        eventually(script, async || self.holds(script).await).await;
    }

    async fn holds(&self, script: &str) -> bool {
        self.evaluate(script).await.text.contains("\ntrue\n")
    }

    /// Waits for a toast that holds `text`. One that has come and gone counts.
    pub async fn is_told(&self, text: &str) {
        self.until(&format!("[...told].some(toast => toast.includes({}))", json!(text))).await;
    }

    /// The console is live, so a ref can go stale between looking and clicking. A request's buttons
    /// are disabled until there has been time to read it, and a button that has just moved takes no click.
    pub async fn click(&self, control: &str) {
        self.click_times(control, 1).await;
    }

    pub async fn click_times(&self, control: &str, count: u8) {
        eventually(&format!("a click on {control}"), async || {
            self.evaluate(WITNESS).await;
            let target = self.sees(control).await.ref_of(control);
            let reply = self.browser.call("browser_click", json!({"ref": target, "count": count})).await;
            !is_early(reply) && self.holds("clicked").await
        })
        .await;
    }

    pub async fn fill(&self, label: &str, text: &str) {
        let field = format!("box \"{label}");
        eventually(&format!("filling {field}"), async || {
            !is_early(self.browser.fill(&self.sees(&field).await.ref_of(&field), text).await)
        })
        .await;
    }

    /// Waits until the live page has something in [`MIDDLE`].
    pub async fn sees_the_page(&self) {
        self.sees(LIVE_PAGE).await;
        self.sees_colour_at(1, 0.35, 0.42).await;
    }

    /// Clicks what is in [`MIDDLE`] once the picture shows it. A page takes no input until it has been drawn.
    pub async fn clicks_the_page(&self) {
        self.sees_the_page().await;
        self.click(LIVE_PAGE).await;
    }

    /// Waits until the live tab is at `path`.
    pub async fn is_at(&self, path: &str) {
        self.until(&format!("!!document.querySelector('.toolbar input')?.value.endsWith({})", json!(path)))
            .await;
    }

    /// Key by key, into whatever has the focus.
    pub async fn types(&self, text: &str) {
        for key in text.chars() {
            self.browser.press(&key.to_string()).await.ok();
        }
    }

    pub async fn evaluate(&self, script: &str) -> Reply {
        self.browser.call("browser_evaluate", json!({"script": script})).await.ok()
    }

    /// Waits until the top left corner of the first picture is mostly that channel: 0 is red.
    pub async fn sees_colour(&self, channel: usize) {
        self.sees_colour_at(channel, 0.005, 0.005).await;
    }

    async fn sees_colour_at(&self, channel: usize, x: f64, y: f64) {
        self.until(&format!(
            "[...document.querySelectorAll('canvas')].slice(0, 1).some(canvas =>
               canvas.getContext('2d').getImageData(canvas.width * {x}, canvas.height * {y}, 1, 1).data
                 .slice(0, 3).every((value, at) => at === {channel} ? value > 200 : value < 60))"
        ))
        .await;
    }

    /// Fails on a heading, button or column name that breaks within a word, and on a page that is wider than its
    /// window, on a desktop and on a phone.
    pub async fn finds_it_legible(&self) {
        const FAULTS: &str = "(() => {
          const faults = document.documentElement.scrollWidth > innerWidth ? ['too wide'] : [];
          for (const element of document.querySelectorAll('h1, h2, th, .button'))
            for (const text of [...element.childNodes].filter(node => node instanceof Text))
              for (const { 0: word, index } of text.data.matchAll(/\\w+/g)) {
                const range = new Range();
                range.setStart(text, index), range.setEnd(text, index + word.length);
                if (range.getClientRects().length > 1) faults.push(word);
              }
          return faults.join() || 'no faults';
        })()";
        for viewport in ["390x844", "1280x800"] {
            self.browser.call("browser_resize", json!({"viewport": viewport})).await.ok();
            self.evaluate(FAULTS).await.shows("no faults");
        }
    }

    /// Fails on what axe-core calls serious or critical, in light and in dark.
    pub async fn finds_it_accessible(&self) {
        if !self.holds("'axe' in window").await {
            let axe = std::fs::read_to_string(AXE).expect("`npm ci` installs axe-core");
            self.evaluate(&format!("(() => {{ {axe}\n}}).call(window)")).await;
        }
        for theme in ["light", "dark"] {
            let audit = format!(
                "(async () => {{
                   localStorage.setItem('tabherd.theme', '{theme}');
                   dispatchEvent(new Event('storage'));
                   await new Promise(requestAnimationFrame);
                   document.getAnimations().forEach(animation => animation.finish());
                   const {{ violations, passes }} = await axe.run({{ preload: false }});
                   const grave = violations.filter(found => /serious|critical/.test(found.impact));
                   return grave.map(found => found.id + ' ' + found.nodes.map(node => node.html)).join()
                     || (passes.length > 5 && 'no faults');
                 }})()"
            );
            self.evaluate(&audit).await.shows("no faults");
        }
    }
}

/// Whether an action met a screen that was still changing. Any other failure is the test's.
fn is_early(reply: Reply) -> bool {
    matches!(reply.code(), Some("stale_ref" | "disabled" | "obscured")) || reply.ok().is_error
}
