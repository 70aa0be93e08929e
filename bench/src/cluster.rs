//! What a cluster adds: to a call that is forwarded, to one that is stored, and to a revocation.

use std::time::{Duration, Instant};

use futures::future::join_all;
use serde_json::json;
use tabherd_tests::{Api, Daemon, LOCAL, Nats, Shop, http_client};

use crate::measure::{Samples, print_figure, resident_mib};

/// Keeps a thread under its limit of calls a second.
const CALL_INTERVAL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Cluster {
    /// Calls of each kind
    #[arg(long, default_value_t = 300)]
    calls: usize,
    /// Threads that every node knows of meanwhile
    #[arg(long, default_value_t = 1000)]
    threads: usize,
    #[arg(long, default_value_t = 50)]
    revocations: usize,
    /// Nodes that are killed under an agent
    #[arg(long, default_value_t = 3)]
    fail_overs: usize,
}

impl Cluster {
    pub async fn run(self) {
        let nats = Nats::start().await;
        let mut nodes: [Daemon; 3] = nats.nodes(&[]).await;
        print_figure("idle node", resident_mib(nodes[0].pid()), "MiB resident");
        let mut creations = Samples::default();
        for number in 0..self.threads {
            let new = json!({"agent": format!("other{number}")});
            let creating =
                Api::of(&nodes[number % 3]).request(reqwest::Method::POST, "/tokens").json(&new).send();
            creations.time(creating).await.unwrap().error_for_status().unwrap();
        }
        creations.print("a new token, known on every node");
        print_figure(
            &format!("node of three with {} threads", self.threads),
            resident_mib(nodes[0].pid()),
            "MiB resident",
        );
        self.time_calls(&nodes).await;
        self.time_revocations(&nodes).await;
        self.time_fail_overs(&mut nodes).await;
    }

    /// The three ways take turns, so that the machine's moods fall on all alike.
    async fn time_calls(&self, nodes: &[Daemon]) {
        let alone = Daemon::start().await;
        let (single, shared) = (alone.token("ada", LOCAL).await, [LOCAL, &["--environment", "n0"]].concat());
        let shared = nodes[0].token("ada", &shared).await;
        let agents =
            [alone.reach(&single).await, nodes[0].reach(&shared).await, nodes[1].reach(&shared).await];
        let page = "<h1>Here</h1><input aria-label=Note oninput='localStorage.note = value'>";
        let field = [agents[0].goto(page).await.ref_of("Note"), agents[1].goto(page).await.ref_of("Note")];
        for tool in ["browser_tabs", "browser_snapshot", "browser_fill"] {
            let mut samples = [(); 3].map(|()| Samples::default());
            for turn in 0..3 * self.calls {
                let (way, text) = (turn % 3, turn.to_string());
                let filling = json!({"ref": field[way.min(1)], "text": text});
                let arguments = if tool == "browser_fill" { filling } else { json!({}) };
                samples[way].time(agents[way].call(tool, arguments)).await.ok();
                tokio::time::sleep(CALL_INTERVAL).await;
            }
            for (samples, way) in samples.iter().zip(["on one machine", "at the agent's node", "forwarded"]) {
                samples.print(&format!("{tool} {way}"));
            }
            print_figure("  forwarding adds", samples[2].median() - samples[1].median(), "ms");
        }
        agents[1].call("browser_close", json!({})).await.ok();
    }

    /// From the operator's request at one node until the last node answers that token with 401.
    async fn time_revocations(&self, nodes: &[Daemon]) {
        let (client, mut samples) = (http_client(), Samples::default());
        for round in 0..self.revocations {
            let credential = nodes[round % 3].token("revoked", &[]).await;
            let is_taken = async |node: &Daemon| {
                let asking = client.delete(format!("{}/mcp", node.url())).bearer_auth(&credential.token);
                asking.send().await.unwrap().status() != reqwest::StatusCode::UNAUTHORIZED
            };
            assert!(join_all(nodes.iter().map(is_taken)).await.into_iter().all(|taken| taken));
            let revoking = Api::of(&nodes[round / 3 % 3])
                .request(reqwest::Method::DELETE, &format!("/tokens/{}", credential.id));
            let refused = join_all(nodes.iter().map(async |node| while is_taken(node).await {}));
            tokio::join!(revoking.send(), samples.time(refused)).0.unwrap().error_for_status().unwrap();
        }
        samples.print("a revocation, on every node");
    }

    /// From the kill until the agent sees its page again, signed in.
    async fn time_fail_overs(&self, nodes: &mut [Daemon]) {
        let (credential, mut samples) = (nodes[0].token("bob", LOCAL).await, Samples::default());
        Shop::on(&nodes[0].site).sign_in(&nodes[0].reach(&credential).await, "bob").await;
        for _ in 0..self.fail_overs {
            let host: usize = nodes[0].host_of("bob").await[1..].parse().unwrap();
            let agent = nodes[(host + 1) % 3].reach(&credential).await;
            let killed = Instant::now();
            nodes[host].crash().await;
            agent.snapshot().await.ok().shows(&Shop::welcome("bob"));
            samples.0.push(killed.elapsed().as_secs_f64() * 1000.0);
            nodes[host].serve().await;
        }
        samples.print("an agent's return after its node is killed");
    }
}
