//! Helpers that act as the operator on gates, tabs and logins.

use serde_json::{Value, json};

use crate::{Agent, Daemon, Reply, eventually};

impl Daemon {
    /// The gate that `pending` names, as `approvals list` shows it. It must be of that kind.
    pub async fn gate(&self, pending: &Reply, kind: &str) -> Value {
        let id = pending.clone().refused("approval_pending").header("approval").to_owned();
        let gate = self.list("approvals").await.into_iter().find(|gate| gate["id"] == *id);
        let gate = gate.unwrap_or_else(|| panic!("{id} is not open"));
        assert_eq!(gate["kind"], kind, "{gate}");
        gate
    }

    /// Says yes to a gate of that kind, and gives the held call's reply.
    pub async fn allow(&self, agent: &Agent, pending: Reply, kind: &str) -> Reply {
        self.gate(&pending, kind).await;
        self.cli(&["approvals", "allow", pending.header("approval")]).await;
        agent.wait_for_gate(&pending).await
    }

    /// Says no to a gate of that kind, which the agent must then be told.
    pub async fn deny(&self, agent: &Agent, pending: Reply, kind: &str) -> Reply {
        self.gate(&pending, kind).await;
        self.cli(&["approvals", "deny", pending.header("approval")]).await;
        agent.wait_for_gate(&pending).await.refused("denied")
    }

    /// The id of a gate that opens, or has opened, while no call is running.
    pub async fn late_gate(&self) -> String {
        eventually("a gate opens", async || !self.list("approvals").await.is_empty()).await;
        self.list("approvals").await[0]["id"].as_str().unwrap().to_owned()
    }

    /// The state of every tab, in the order in which they were opened.
    pub async fn tab_states(&self) -> Vec<String> {
        let mut tabs = self.list("tabs").await;
        tabs.sort_by_key(|tab| tab["id"].as_str().unwrap()[1..].parse::<u64>().unwrap());
        tabs.iter().map(|tab| tab["state"].as_str().unwrap().to_owned()).collect()
    }

    pub async fn wait_for_tabs(&self, states: &[&str]) {
        eventually(&format!("the tabs are {states:?}"), async || self.tab_states().await == states).await;
    }

    /// Parks every tab.
    pub async fn park(&self) {
        self.cli(&["settings", "set", "browser.idle_close", "1s"]).await;
        eventually("the tabs are parked", async || {
            self.tab_states().await.iter().all(|state| state == "parked")
        })
        .await;
        self.cli(&["settings", "set", "browser.idle_close", "15m"]).await;
    }

    /// Saves a login of `ada@mail` for the agent `ada`. `secrets` is what the command reads on stdin.
    pub async fn save_login(&self, origin: &str, secrets: &str, flags: &[&str]) {
        let add = ["logins", "add", "--site", origin, "--username", "ada@mail", "--agent", "ada"];
        let finished = self.try_cli(&[&add, flags].concat(), secrets).await;
        assert_eq!(finished.code, Some(0), "{finished:?}");
    }
}

impl Agent {
    pub async fn wait_for_gate(&self, pending: &Reply) -> Reply {
        self.call("approval_wait", json!({"approval": pending.header("approval")})).await
    }
}
