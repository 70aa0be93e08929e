use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;
use std::time::Duration;

use actix::prelude::*;
use tokio::time::{Instant, sleep};

use super::*;

type Diary = Rc<RefCell<Vec<String>>>;

/// Misbehaves on request. Order 1 is the kind that is given up on instead of escalated.
struct Unruly<const ORDER: u8 = 0> {
    me: Handle<Self>,
    name: &'static str,
    diary: Diary,
    handled: u32,
    ignores_shutdown: bool,
}

#[derive(Clone, Copy)]
enum Order {
    Count,
    Panic,
    Freeze,
    Fail,
    Finish,
    IgnoreShutdown,
}

impl Message for Order {
    type Result = u32;
}

impl<const ORDER: u8> Actor for Unruly<ORDER> {
    type Context = Context<Self>;
}

impl<const ORDER: u8> Managed for Unruly<ORDER> {
    const KIND: &'static str = "unruly";
    const STOP_ORDER: u8 = ORDER;
    const RESTARTS: Restarts = if ORDER == 1 { Restarts::CONTAINED } else { Restarts::DEFAULT };

    fn shut_down(&mut self, ctx: &mut Context<Self>) {
        self.diary.borrow_mut().push(format!("asked {}", self.name));
        if !self.ignores_shutdown {
            ctx.stop();
        }
    }
}

impl<const ORDER: u8> Handler<Order> for Unruly<ORDER> {
    type Result = u32;

    fn handle(&mut self, order: Order, ctx: &mut Context<Self>) -> u32 {
        match order {
            Order::Count => {}
            Order::Panic => panic!("as ordered"),
            Order::Freeze => ctx.wait(pending().into_actor(self)),
            Order::Fail => self.me.fail("as ordered"),
            Order::Finish => ctx.stop(),
            Order::IgnoreShutdown => self.ignores_shutdown = true,
        }
        self.handled += 1;
        self.handled
    }
}

fn unruly<const ORDER: u8>(
    name: &'static str,
    diary: &Diary,
) -> impl FnMut(Handle<Unruly<ORDER>>) -> Unruly<ORDER> + use<ORDER> {
    let diary = diary.clone();
    move |me| Unruly { me, name, diary: diary.clone(), handled: 0, ignores_shutdown: false }
}

/// Runs on paused time, and fails if an actor or its factory outlives the tree.
fn on_paused_time(test: impl AsyncFnOnce(&Root, &Diary)) {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let (root, diary) = (Root::new(|_| {}), Diary::default());
        test(&root, &diary).await;
        root.stop().await;
        assert_eq!((root.view(), Rc::strong_count(&diary)), (Vec::new(), 1));
    });
}

#[test]
fn a_panic_brings_a_fresh_actor_behind_the_same_handle() {
    on_paused_time(async |root, diary| {
        let actor = root.spawn("a", unruly::<0>("a", diary));
        assert_eq!(actor.send(Order::Count).await, Ok(1));
        assert_eq!(actor.send(Order::Panic).await, Err(Undelivered::Interrupted("unruly")));
        assert_eq!(actor.send(Order::Count).await, Ok(1));
        let view = actor.view();
        assert_eq!((view.restarts, view.last_failure.as_deref()), (1, Some("it panicked: as ordered")));
    });
}

#[test]
fn backoff_doubles_and_is_forgotten_after_the_window() {
    on_paused_time(async |root, diary| {
        let actor = root.spawn("a", unruly::<0>("a", diary));
        let mut waits = Vec::new();
        for pause in [0, 0, 0, 61] {
            sleep(Duration::from_secs(pause)).await;
            let before = Instant::now();
            actor.send(Order::Panic).await.unwrap_err();
            actor.send(Order::Count).await.unwrap();
            waits.push(before.elapsed().as_millis());
        }
        assert_eq!(waits, [10, 20, 40, 10]);
    });
}

#[test]
fn a_frozen_actor_is_replaced_and_an_idle_one_is_not() {
    on_paused_time(async |root, diary| {
        let actor = root.spawn("a", unruly::<0>("a", diary));
        actor.send(Order::Count).await.unwrap();
        sleep(Duration::from_secs(3600)).await;
        assert_eq!(actor.send(Order::Freeze).await, Ok(2));
        assert_eq!(actor.send(Order::Count).await, Err(Undelivered::Interrupted("unruly")));
        assert_eq!(actor.send(Order::Count).await, Ok(1));
        assert_eq!(actor.restarts(), 1);
    });
}

#[test]
fn an_actor_that_cannot_start_is_escalated_to_the_root() {
    on_paused_time(async |root, _| {
        let actor = root.spawn("a", |_| -> Unruly { panic!("no way to start") });
        assert_eq!(root.failure().await, "unruly a keeps failing: it panicked: no way to start");
        actor.ended().await;
        assert_eq!(actor.restarts(), 5);
        assert_eq!(actor.send(Order::Count).await, Err(Undelivered::Ended("unruly")));
    });
}

#[test]
fn a_spent_budget_restarts_the_parent_unless_it_is_contained() {
    async fn exhaust<const ORDER: u8>(child: Handle<Unruly<ORDER>>) {
        while !child.has_ended() {
            child.tell(Order::Fail);
            sleep(Duration::from_secs(1)).await;
        }
    }
    on_paused_time(async |root, diary| {
        let parent = root.spawn("parent", unruly::<0>("parent", diary));
        let sibling = parent.spawn("sibling", unruly::<0>("sibling", diary));
        exhaust(parent.spawn("contained", unruly::<1>("contained", diary))).await;
        assert_eq!((parent.restarts(), sibling.has_ended()), (0, false));
        exhaust(parent.spawn("child", unruly::<0>("child", diary))).await;
        assert_eq!((parent.restarts(), sibling.has_ended()), (1, true));
    });
}

#[test]
fn an_actor_that_finishes_takes_its_children_and_is_not_restarted() {
    on_paused_time(async |root, diary| {
        let parent = root.spawn("parent", unruly::<0>("parent", diary));
        let child = parent.spawn("child", unruly::<0>("child", diary));
        parent.tell(Order::Finish);
        parent.ended().await;
        assert_eq!((parent.restarts(), child.has_ended()), (0, true));
    });
}

#[test]
fn stopping_asks_children_first_and_drops_who_ignores_it() {
    on_paused_time(async |root, diary| {
        let parent = root.spawn("parent", unruly::<0>("parent", diary));
        parent.spawn("needed", unruly::<2>("needed", diary));
        let stubborn = parent.spawn("stubborn", unruly::<0>("stubborn", diary));
        stubborn.send(Order::IgnoreShutdown).await.unwrap();
        let before = Instant::now();
        parent.stop().await;
        assert_eq!(*diary.borrow(), ["asked stubborn", "asked needed", "asked parent"]);
        assert_eq!(before.elapsed(), Unruly::<0>::GRACE);
    });
}

#[tokio::test(start_paused = true)]
async fn queued_jobs_keep_their_order_can_be_cancelled_and_are_reported_when_stuck() {
    let (report, mut reports) = tokio::sync::mpsc::unbounded_channel();
    let queue = SerialQueue::new(Vec::new(), Duration::from_secs(60), move |why| report.send(why).unwrap());
    let job = |name: &'static str, seconds| {
        queue.run(name, async move |done: &mut Vec<_>| {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            done.push(name);
        })
    };
    let cut_short = tokio::time::timeout(Duration::from_secs(1), job("cut short", 50));
    let (slow, dropped, stuck, last) =
        (job("slow", 50), job("dropped", 0), job("stuck", 61), job("last", 50));
    drop(dropped);
    assert!(tokio::join!(last, stuck, slow, cut_short).3.is_err());
    assert_eq!(queue.run("read", async |done| done.clone()).await, ["slow", "stuck", "last"]);
    assert_eq!(reports.try_recv().unwrap(), "its job `stuck` has been running for 60s");
    assert!(reports.is_empty());
}
