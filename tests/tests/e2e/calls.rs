//! What happens to a call in flight, and to the tool list, when something changes under a client.

use rmcp::model::{CallToolRequest, CallToolRequestParams, ServerNotification, SubscriptionFilter};
use rmcp::service::PeerRequestOptions;
use rustix::process::Signal;
use serde_json::json;
use tabherd_tests::{Daemon, LOCAL, Revision, eventually, http_client};

use crate::protocol::on_both_transports;

#[tokio::test]
async fn a_switch_changes_the_tool_list_and_every_client_is_told() {
    let daemon = Daemon::start().await;
    for revision in Revision::ALL {
        for agent in on_both_transports(&daemon, revision).await {
            let all = agent.tool_names().await;
            assert!(all.contains(&"browser_navigate".to_owned()), "{all:?}");
            assert!(agent.instructions().contains("browser_"));
            let mut subscription = match revision {
                Revision::July2026 => Some(
                    agent
                        .peer()
                        .listen(SubscriptionFilter::builder().tools_list_changed().build())
                        .await
                        .unwrap(),
                ),
                _ => None,
            };
            // A client opens its stream in its own time, and may miss the first change.
            eventually("the client is told", async || {
                daemon.cli(&["settings", "set", "browser.enabled", "false"]).await;
                assert_eq!(agent.tool_names().await, [""; 0]);
                agent.snapshot().await.refused("not_allowed").shows("browser.enabled");
                daemon.cli(&["settings", "set", "browser.enabled", "true"]).await;
                match &mut subscription {
                    Some(heard) => matches!(
                        heard.next().await,
                        Ok(Some(ServerNotification::ToolListChangedNotification(_)))
                    ),
                    None => agent.list_changes() > 0,
                }
            })
            .await;
            assert_eq!(agent.tool_names().await, all);
        }
    }
}

#[tokio::test]
async fn a_subscription_over_stdio_outlasts_a_restart() {
    let daemon = Daemon::start().await;
    let [_, agent] = on_both_transports(&daemon, Revision::July2026).await;
    let mut subscription =
        agent.peer().listen(SubscriptionFilter::builder().tools_list_changed().build()).await.unwrap();
    daemon.cli(&["stop"]).await;
    agent.call("no_such_tool", json!({})).await.shows("Its tools are");
    daemon.cli(&["settings", "set", "browser.enabled", "false"]).await;
    assert!(matches!(
        subscription.next().await,
        Ok(Some(ServerNotification::ToolListChangedNotification(_)))
    ));
}

#[tokio::test]
async fn a_silent_client_over_stdio_hears_of_its_tools_after_a_restart() {
    let mut daemon = Daemon::with_settings(&[("browser.enabled", "false")]).await;
    let old = daemon.stdio_agent(&[]).await;
    let [_, new] = on_both_transports(&daemon, Revision::July2026).await;
    let mut subscription =
        new.peer().listen(SubscriptionFilter::builder().tools_list_changed().build()).await.unwrap();
    assert_eq!(old.tool_names().await, [""; 0]);
    daemon.end_with(Signal::TERM).await;
    daemon.cli(&["settings", "set", "browser.enabled", "true"]).await;
    daemon.serve().await;
    eventually("the client is told", async || old.list_changes() > 0).await;
    assert!(matches!(
        subscription.next().await,
        Ok(Some(ServerNotification::ToolListChangedNotification(_)))
    ));
    assert!(old.tool_names().await.contains(&"browser_navigate".to_owned()));
}

#[tokio::test]
async fn a_client_cancels_its_call_in_every_revision() {
    let daemon = Daemon::start().await;
    let mut cancelled = 0;
    for revision in Revision::ALL {
        for agent in on_both_transports(&daemon, revision).await {
            cancelled += 1;
            let path = format!("/slow{cancelled}");
            let arguments = json!({"url": daemon.site.hanging(&path)}).as_object().unwrap().clone();
            let request = CallToolRequest::new(
                CallToolRequestParams::new("browser_navigate").with_arguments(arguments),
            );
            let call =
                agent.peer().send_cancellable_request(request.into(), PeerRequestOptions::no_options()).await;
            daemon.site.wait_for(&path).await;
            call.unwrap().cancel(None).await.unwrap();
            let line =
                format!(r#"tabherd_calls_total{{tool="browser_navigate",outcome="cancelled"}} {cancelled}"#);
            eventually(&format!("{revision:?}: {line}"), async || {
                let metrics = http_client().get(format!("{}/metrics", daemon.url())).send().await.unwrap();
                metrics.text().await.unwrap().contains(&line)
            })
            .await;
        }
    }
}

#[tokio::test]
async fn revoking_cuts_a_call_in_flight() {
    let daemon = Daemon::start().await;
    let (agent, url) = (daemon.agent("ada", LOCAL).await, daemon.site.hanging("/slow"));
    let revoke = async {
        daemon.site.wait_for("/slow").await;
        daemon.cli(&["token", "revoke", &agent.credential.as_ref().unwrap().id]).await;
    };
    tokio::join!(agent.navigate(&url), revoke).0.refused("not_allowed").shows("revoked");
}

#[tokio::test]
async fn a_call_that_the_daemon_dies_under_is_not_sent_again() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mut daemon = Daemon::start().await;
        let (agent, url) = (daemon.stdio_agent(LOCAL).await, daemon.site.hanging("/slow"));
        let end = async {
            daemon.site.wait_for("/slow").await;
            daemon.end_with(signal).await;
        };
        tokio::join!(agent.navigate(&url), end).0.refused("outcome_unknown");
        agent.call("no_such_tool", json!({})).await.shows("Its tools are");
        assert_eq!(daemon.site.hits("/slow").len(), 1);
    }
}
