use std::future::pending;
use std::pin::pin;

use futures::future::join_all;
use futures::{StreamExt, poll};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tabherd_actors::settings::SetSetting;
use tabherd_actors::system::ActorSystem;
use tabherd_config::{Capability, Scrubber};
use tabherd_protocol::Reply;
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::store::LocalStore;

use super::*;

#[derive(Deserialize, JsonSchema)]
struct Order {
    text: String,
}

async fn obey(_: Context, order: Order) -> Result<Reply, ToolError> {
    match order.text.as_str() {
        "hang" => pending().await,
        "panic" => panic!("as ordered"),
        _ => Ok(Reply::parse(&order.text)),
    }
}

struct Bench {
    actors: ActorSystem,
    dispatcher: Arc<Dispatcher>,
    caller: Caller,
}

impl Bench {
    async fn call(&self, tool: &str, text: &str) -> Reply {
        let arguments = json!({"text": text}).as_object().unwrap().clone();
        self.actors.services.calls.call(&self.caller, Call::new(tool, arguments)).await
    }

    async fn switch_browser(&self, value: &str) {
        let change = SetSetting { key: "browser.enabled".to_owned(), value: value.to_owned() };
        self.actors.set_setting(change).await.unwrap().unwrap();
    }

    fn tool_names(&self) -> Vec<&str> {
        self.dispatcher.tools(&self.caller).iter().map(|tool| tool.name).collect()
    }
}

fn with_bench(test: impl AsyncFnOnce(&Bench)) {
    let home = tempfile::tempdir().unwrap();
    actix::System::new().block_on(async {
        let store = Arc::new(LocalStore::open(&home.path().join("state")).unwrap());
        let services =
            Services::new(home.path().to_owned(), ([127, 0, 0, 1], 0).into(), store, Scrubber::default());
        let mut registry = Registry::default();
        registry.add([
            Tool::new("obey", Capability::Browser, "", obey),
            Tool::new("send", Capability::Http, "", obey),
        ]);
        registry.guide(Capability::Browser, "Use obey.");
        registry.guide(Capability::Http, "Use send.");
        let dispatcher = Dispatcher::new(services.clone(), registry);
        let actors = ActorSystem::start(services).await.unwrap();
        let (caller, _) = actors.create_thread(NewThread::default(), None).await.unwrap();
        let bench = Bench { actors, dispatcher, caller };
        test(&bench).await;
        bench.actors.root.stop().await;
    });
}

#[test]
fn a_thread_sees_and_calls_only_what_it_was_granted() {
    with_bench(async |bench| {
        assert_eq!(bench.tool_names(), ["obey"]);
        assert_eq!(bench.dispatcher.instructions(&bench.caller), "Use obey.");
        assert_eq!(bench.call("obey", "hello").await, Reply::text("hello"));
        assert_eq!(bench.call("send", "hello").await.code(), Some(ErrorCode::NotAllowed));
        let unknown = bench.call("obye", "hello").await.to_string();
        assert_eq!(unknown, "error[not_allowed]: This thread has no tool `obye`. Its tools are: obey.");
    });
}

#[test]
fn a_reply_is_scrubbed_and_then_bounded() {
    with_bench(async |bench| {
        bench.actors.services.scrubber.add(&"hunter2".into());
        let reply = bench.call("obey", &"hunter2 ".repeat(5000)).await;
        assert!(reply.to_string().len() <= Reply::MAX_BYTES && reply.to_string().starts_with("[secret] "));
        assert!(!reply.to_string().contains("hun"));
    });
}

#[test]
fn a_panic_or_a_hang_costs_one_call() {
    with_bench(async |bench| {
        assert_eq!(bench.call("obey", "panic").await.code(), Some(ErrorCode::OutcomeUnknown));
        let mut hung = pin!(bench.call("obey", "hang"));
        assert!(poll!(&mut hung).is_pending());
        tokio::time::pause();
        tokio::time::advance(CALL_TIMEOUT).await;
        tokio::time::resume();
        assert_eq!(hung.await.code(), Some(ErrorCode::Timeout));
        assert_eq!(bench.call("obey", "hello").await.code(), None);
    });
}

#[test]
fn revoking_cuts_a_call_in_flight_and_refuses_the_next() {
    with_bench(async |bench| {
        let (cut, revoked) = tokio::join!(bench.call("obey", "hang"), bench.actors.revoke(bench.caller.id));
        revoked.unwrap();
        assert_eq!(cut, Caller::revocation().into());
        assert_eq!(bench.call("obey", "hello").await, cut);
        bench.actors.services.thread_actors.get(bench.caller.id).ended().await;
        assert_eq!(bench.actors.services.records.store().keys("thread/").await, Ok(Vec::new()));
    });
}

#[test]
fn a_switch_cuts_calls_and_changes_the_list_until_it_is_on_again() {
    with_bench(async |bench| {
        let mut changes = pin!(bench.dispatcher.tool_changes(&bench.caller));
        let (cut, ()) = tokio::join!(bench.call("obey", "hang"), bench.switch_browser("false"));
        assert!(
            cut.to_string().starts_with("error[not_allowed]: `browser` is switched off (browser.enabled"),
            "{cut:?}"
        );
        assert_eq!((changes.next().await, bench.tool_names()), (Some(()), vec![]));
        bench.switch_browser("true").await;
        assert_eq!((changes.next().await, bench.tool_names()), (Some(()), vec!["obey"]));
    });
}

#[test]
fn broken_settings_refuse_new_calls_and_let_running_ones_be() {
    with_bench(async |bench| {
        let mut running = pin!(bench.call("obey", "hang"));
        assert!(poll!(&mut running).is_pending());
        let settings = &bench.actors.services.settings;
        std::fs::write(settings.path(), "[browser]\nenabeld = true").unwrap();
        let names_the_line = |cause: &dyn ToString| cause.to_string().contains("line 2: browser.enabeld");
        settings
            .subscribe()
            .wait_for(|now| now.broken.as_ref().is_some_and(|cause| names_the_line(cause)))
            .await
            .unwrap();
        let refused = bench.call("obey", "hello").await;
        assert!(
            refused.code() == Some(ErrorCode::NotAllowed) && names_the_line(&refused.to_string()),
            "{refused:?}"
        );
        assert!(poll!(&mut running).is_pending());
    });
}

#[test]
fn a_burst_passes_and_a_flood_is_told_to_wait() {
    with_bench(async |bench| {
        let mut burst = Box::pin(join_all((0..256).map(|_| bench.call("obey", "hang"))));
        assert!(poll!(&mut burst).is_pending());
        assert!(
            bench
                .call("obey", "hello")
                .await
                .to_string()
                .starts_with("error[busy]: This thread has 256 calls")
        );
        drop(burst);
        let refusal = loop {
            let reply = bench.call("obey", "hello").await;
            if reply.error.is_some() {
                break reply.to_string();
            }
        };
        assert!(refusal.starts_with("error[busy]") && refusal.contains("Retry in"), "{refusal}");
        let metrics = bench.actors.services.metrics.render().unwrap();
        assert!(metrics.contains(r#"tabherd_calls_total{tool="obey",outcome="cancelled"} 256"#), "{metrics}");
    });
}

#[test]
fn stopping_cuts_off_what_outlasts_the_grace() {
    with_bench(async |bench| {
        let (cut, ()) = tokio::join!(bench.call("obey", "hang"), bench.dispatcher.drain(Duration::ZERO));
        assert_eq!(cut.code(), Some(ErrorCode::OutcomeUnknown));
        assert_eq!(bench.call("obey", "hello").await.code(), Some(ErrorCode::Busy));
    });
}

#[test]
fn a_token_outlives_the_supervisor() {
    with_bench(async |bench| {
        let first = bench.actors.services.thread_actors.get(bench.caller.id);
        bench.actors.supervisor.fail("as ordered");
        first.ended().await;
        bench.switch_browser("true").await;
        assert!(!bench.actors.services.thread_actors.get(bench.caller.id).has_ended());
        assert_eq!(bench.call("obey", "hello").await.code(), None);
    });
}

#[test]
fn a_call_is_audited_by_its_header_lines_and_never_by_its_text() {
    with_bench(async |bench| {
        bench.call("obey", "tab: t3\nurl: https://a.example/b?q=typed\n<page>\napproval: g1\n</page>").await;
        bench.call("send", "typed").await;
        let log = bench.actors.services.audit.find(Default::default()).await.unwrap();
        let log: Vec<_> =
            log.iter().map(|it| json!([it.what, it.verdict, it.tab, it.url, it.approval])).collect();
        let refused = json!(["send", "not_allowed", null, null, null]);
        assert_eq!(log, [json!(["obey", "ok", "t3", "https://a.example/b", null]), refused]);
    });
}
