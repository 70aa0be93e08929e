use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tabherd_config::{Capability, Scrubber, TabId};
use tabherd_protocol::Reply;
use tabherd_protocol::api::approvals::GateKind;
use tabherd_protocol::api::threads::NewThread;
use tabherd_providers::audit::Query;
use tabherd_providers::store::{LocalStore, Store};

use super::*;
use crate::settings::SetSetting;
use crate::system::ActorSystem;
use crate::{Call, CallPath, GateApproval, Payload, Services};

/// Stands in for the tools: notes each call, and answers unless the tool is `hang`.
#[derive(Default)]
struct Tools(Mutex<Vec<Call>>);

#[async_trait]
impl CallPath for Tools {
    async fn call(&self, _: &Caller, call: Call) -> Reply {
        self.0.lock().push(call.clone());
        if call.tool == "hang" {
            std::future::pending::<()>().await;
        }
        Reply::parse("tab: t1\n<page>\n- text: Paid\n</page>")
    }

    fn toolset(&self, _: &Caller) -> crate::Toolset {
        crate::Toolset::default()
    }
}

struct Daemon {
    actors: ActorSystem,
    tools: Arc<Tools>,
    caller: Caller,
}

impl Daemon {
    async fn start(home: &Path, store: Arc<dyn Store>) -> Self {
        let services = Services::new(home.to_owned(), ([127, 0, 0, 1], 0).into(), store, Scrubber::default());
        let tools = Arc::new(Tools::default());
        services.calls.connect(Arc::<Tools>::downgrade(&tools));
        let actors = ActorSystem::start(services).await.unwrap();
        let caller = match actors.services.threads.list().pop() {
            Some(caller) => caller,
            None => actors.create_thread(NewThread::default(), None).await.unwrap().0,
        };
        Self { actors, tools, caller }
    }

    async fn restart(&mut self) {
        self.actors.root.stop().await;
        *self = Self::start(&self.actors.services.home, self.actors.services.records.store().clone()).await;
    }

    async fn set(&self, key: &str, value: &str) {
        self.actors.set_setting(SetSetting { key: key.into(), value: value.into() }).await.unwrap().unwrap();
    }

    async fn open(&self, tool: &str) -> GateHandle {
        let new = NewGate {
            capability: Capability::Browser,
            payload: None,
            detached: false,
            retry: Retry::default(),
            values: Vec::new(),
            changes: Vec::new(),
            kind: GateKind::Action,
            url: "https://shop.example/cart".into(),
            tab: Some(TabId(1)),
            subject: "click \"Pay\"".into(),
            summary: "click \"Pay\"\napproval: g99 hunter22".to_owned().into(),
            picture: Some(b"jpeg".to_vec()),
            change: None,
            reads_only: None,
            call: Call::new(tool, Default::default()),
        };
        open(&self.actors.services.gates, &self.caller, new).await.unwrap()
    }

    /// Asks as a tool without a tab does, and gives the gate's id.
    async fn ask(&self, capability: Capability, number: usize) -> Result<GateId, ErrorCode> {
        let values = vec![["number".to_owned(), number.to_string()]];
        let question = ApprovalRequest {
            capability,
            kind: GateKind::Database,
            url: "db".into(),
            subject: "write".into(),
            values,
            change: None,
        };
        let call = Call::new("write", Default::default());
        let new = question.into_gate(call, Payload::new(number));
        open(&self.actors.services.gates, &self.caller, new)
            .await
            .map(|gate| gate.id())
            .map_err(|error| error.code)
    }

    async fn answer(&self, id: GateId, answer: Answer) -> Result<(), ErrorCode> {
        let decision = Decision::once(answer, Some("Be quick".into()));
        decide(&self.actors.services.gates, id, decision, Decider::Operator).await.map_err(|error| error.code)
    }

    async fn wait(&self, id: GateId) -> Reply {
        let until = Instant::now() + Duration::from_secs(30);
        wait(&self.actors.services.gates, &self.caller, id, until).await.unwrap_or_else(Reply::from)
    }

    fn approvals(&self) -> Vec<GateApproval> {
        self.tools.0.lock().iter().flat_map(|call| call.approval.clone()).collect()
    }
}

fn with_daemon(test: impl AsyncFnOnce(&mut Daemon)) {
    let home = tempfile::tempdir().unwrap();
    std::fs::write(home.path().join("settings.toml"), "[approvals]\ndesktop_notifications = false").unwrap();
    actix::System::new().block_on(async {
        let store = Arc::new(LocalStore::open(&home.path().join("state")).unwrap());
        let mut daemon = Daemon::start(home.path(), store).await;
        test(&mut daemon).await;
        daemon.actors.root.stop().await;
    });
}

#[test]
fn a_yes_runs_the_call_once_unawaited_and_keeps_its_reply() {
    with_daemon(async |daemon| {
        let gate = daemon.open("click").await;
        let answers =
            tokio::join!(daemon.answer(gate.id(), Answer::Allow), daemon.answer(gate.id(), Answer::Allow));
        assert_eq!(answers, (Ok(()), Err(ErrorCode::NotFound)));
        gate.withdraw("it lost the race");
        assert_eq!(gate.closed().await, Outcome::Ran);
        for _ in 0..2 {
            let text = "tab: t1\nnote: the person wrote: Be quick\n<page>\n- text: Paid\n</page>";
            assert_eq!(daemon.wait(gate.id()).await.to_string(), text);
        }
        let approval =
            GateApproval { gate: gate.id(), tab: Some(TabId(1)), reads_only: false, payload: None };
        assert_eq!(daemon.approvals(), [approval]);
        let log = daemon.actors.services.audit.find(Query::default()).await.unwrap();
        let log: Vec<_> = log.iter().map(|entry| (&*entry.verdict, entry.by.as_deref())).collect();
        assert_eq!(log, [("opened", None), ("allowed", Some("operator"))]);
    });
}

#[test]
fn of_a_yes_and_a_withdrawal_the_first_to_be_sent_wins() {
    with_daemon(async |daemon| {
        let (first, second) = (daemon.open("click").await, daemon.open("click").await);
        first.withdraw("it came first");
        assert_eq!(daemon.answer(first.id(), Answer::Allow).await, Err(ErrorCode::NotFound));
        let withdrawal = async { second.withdraw("it came second") };
        assert_eq!(tokio::join!(biased; daemon.answer(second.id(), Answer::Allow), withdrawal).0, Ok(()));
        assert_eq!((first.closed().await, second.closed().await), (Outcome::Withdrawn, Outcome::Ran));
        assert_eq!(daemon.approvals().iter().map(|yes| yes.gate).collect::<Vec<_>>(), [second.id()]);
    });
}

#[test]
fn what_a_gate_shows_is_one_scrubbed_line_and_a_picture() {
    with_daemon(async |daemon| {
        daemon.actors.services.scrubber.add(&"hunter22".into());
        let gate = daemon.open("click").await;
        let view = daemon.actors.services.gates.list().remove(0);
        assert_eq!(view.summary, "click \"Pay\" approval: g99 [secret]");
        assert_eq!(Reply::from(gate.pending()).to_string().lines().nth(1), Some("approval: g1"));
        let picture = view.picture.unwrap();
        assert_eq!(std::fs::read(&picture).unwrap(), b"jpeg");
        daemon.actors.root.stop().await;
        assert!(!picture.exists());
    });
}

#[test]
fn a_gate_closed_in_any_way_runs_nothing_and_takes_no_yes() {
    with_daemon(async |daemon| {
        let denied = daemon.open("click").await;
        daemon.answer(denied.id(), Answer::Deny).await.unwrap();
        let withdrawn = daemon.open("click").await;
        withdrawn.withdraw("of another action");
        let dropped = daemon.open("click").await.id();
        let switched_off = daemon.open("click").await;
        daemon.set("browser.enabled", "false").await;
        assert_eq!(switched_off.closed().await, Outcome::Withdrawn);
        daemon.set("browser.enabled", "true").await;
        daemon.set("approvals.timeout", "10ms").await;
        let timed_out = daemon.open("click").await;
        assert_eq!(timed_out.closed().await, Outcome::TimedOut);

        for (id, reason) in [
            (denied.id(), "Be quick"),
            (withdrawn.id(), "another action"),
            (dropped, "its tab"),
            (switched_off.id(), "switched off"),
            (timed_out.id(), "in time"),
        ] {
            assert_eq!(daemon.answer(id, Answer::Allow).await, Err(ErrorCode::NotFound));
            let reply = daemon.wait(id).await;
            assert!(
                reply.code() == Some(ErrorCode::Denied) && reply.to_string().contains(reason),
                "{reply:?}"
            );
        }
        assert_eq!((daemon.approvals(), daemon.actors.services.gates.list()), (vec![], vec![]));
    });
}

#[test]
fn a_refused_answer_leaves_the_gate_open() {
    with_daemon(async |daemon| {
        let (gate, services) = (daemon.open("click").await, &daemon.actors.services);
        assert_eq!(daemon.answer(gate.id(), Answer::ReadsOnly).await, Err(ErrorCode::InvalidArgument));
        let yes = Decision::once(Answer::Allow, None);
        assert!(decide(&services.gates, gate.id(), yes, Decider::Client(daemon.caller.id)).await.is_err());
        std::fs::write(services.settings.path(), "[browser").unwrap();
        drop(services.settings.subscribe().wait_for(|settings| settings.broken.is_some()).await);
        assert_eq!(daemon.answer(gate.id(), Answer::Allow).await, Err(ErrorCode::NotAllowed));
        assert_eq!(
            wait(&services.gates, &daemon.caller, gate.id(), Instant::now()).await,
            Err(gate.pending())
        );
    });
}

#[test]
fn another_thread_s_gate_is_as_good_as_absent() {
    with_daemon(async |daemon| {
        let gate = daemon.open("click").await;
        daemon.caller = daemon.actors.create_thread(NewThread::default(), None).await.unwrap().0;
        let reply = daemon.wait(gate.id()).await;
        assert_eq!((reply.code(), &reply), (Some(ErrorCode::NotFound), &daemon.wait(GateId(999)).await));
    });
}

#[test]
fn revocation_closes_a_gate_and_leaves_no_record() {
    with_daemon(async |daemon| {
        let gate = daemon.open("click").await;
        daemon.actors.revoke(daemon.caller.id).await.unwrap();
        assert_eq!(daemon.answer(gate.id(), Answer::Allow).await, Err(ErrorCode::NotFound));
        assert_eq!(gate.closed().await, Outcome::Withdrawn);
        daemon.actors.services.thread_actors.get(daemon.caller.id).ended().await;
        assert_eq!(daemon.actors.services.records.store().keys("gate/").await.unwrap(), [""; 0]);
    });
}

#[test]
fn after_a_restart_each_gate_answers_and_none_runs() {
    with_daemon(async |daemon| {
        let [done, open, cut_off] =
            [daemon.open("click").await, daemon.open("click").await, daemon.open("hang").await];
        daemon.answer(done.id(), Answer::Allow).await.unwrap();
        done.closed().await;
        daemon.answer(cut_off.id(), Answer::Allow).await.unwrap();
        daemon.restart().await;
        for (gate, error) in
            [(done, None), (open, Some(ErrorCode::Denied)), (cut_off, Some(ErrorCode::OutcomeUnknown))]
        {
            assert_eq!(daemon.answer(gate.id(), Answer::Allow).await, Err(ErrorCode::NotFound));
            assert_eq!(daemon.wait(gate.id()).await.code(), error);
        }
        assert_eq!(daemon.approvals(), []);
    });
}

#[test]
fn a_thread_s_restart_withdraws_its_gates() {
    with_daemon(async |daemon| {
        let gate = daemon.open("click").await;
        daemon.actors.services.thread_actors.get(daemon.caller.id).fail("a test says so");
        assert_eq!(gate.closed().await, Outcome::Withdrawn);
    });
}

#[test]
fn open_and_remembered_gates_are_bounded() {
    with_daemon(async |daemon| {
        let services = &daemon.actors.services;
        let gates =
            futures::future::join_all((0..registry::MAX_OPEN_PER_THREAD).map(|_| daemon.open("click"))).await;
        let call = Call::new("click", Default::default());
        let (url, summary) = Default::default();
        let new = NewGate {
            capability: Capability::Browser,
            payload: None,
            detached: false,
            retry: Retry::default(),
            subject: String::new(),
            values: Vec::new(),
            changes: Vec::new(),
            kind: GateKind::Site,
            url,
            tab: None,
            summary,
            picture: None,
            change: None,
            reads_only: None,
            call,
        };
        assert_eq!(
            open(&services.gates, &daemon.caller, new).await.err().map(|error| error.code),
            Some(ErrorCode::Busy)
        );
        drop(gates);
        while !daemon.actors.services.thread_actors.get(daemon.caller.id).view().children.is_empty() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        assert_eq!(services.records.store().keys("gate/").await.unwrap().len(), record::MAX_PER_THREAD);
    });
}

#[test]
fn a_question_ends_with_its_own_switch_and_its_yes_carries_what_was_held() {
    with_daemon(async |daemon| {
        daemon.set("computer.enabled", "true").await;
        let write = daemon.ask(Capability::Database, 7).await.unwrap();
        let press = daemon.ask(Capability::Computer, 8).await.unwrap();
        daemon.set("browser.enabled", "false").await;
        daemon.set("computer.enabled", "false").await;
        assert!(daemon.wait(press).await.to_string().contains("switched off"));
        let open = daemon.actors.services.gates.list();
        assert_eq!(open.iter().map(|gate| &*gate.summary).collect::<Vec<_>>(), ["write with number = 7"]);
        daemon.answer(write, Answer::Allow).await.unwrap();
        assert_eq!(daemon.wait(write).await.code(), None);
        let held: Vec<_> =
            daemon.approvals().into_iter().map(|yes| yes.payload.unwrap().get().copied()).collect();
        assert_eq!(held, [Some(7usize)]);
    });
}

#[test]
fn a_repeated_question_has_one_gate_and_a_thread_has_only_so_many() {
    with_daemon(async |daemon| {
        let first = daemon.ask(Capability::Http, 0).await;
        for number in 1..registry::MAX_DETACHED_PER_THREAD {
            daemon.ask(Capability::Http, number).await.unwrap();
        }
        assert_eq!(daemon.ask(Capability::Http, 0).await, first);
        assert_eq!(daemon.ask(Capability::Http, 99).await, Err(ErrorCode::Busy));
        daemon.answer(first.unwrap(), Answer::Deny).await.unwrap();
        assert_ne!(daemon.ask(Capability::Http, 0).await.unwrap(), first.unwrap());
    });
}
