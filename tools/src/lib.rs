//! The tools that agents call, and the one path that every call takes.

mod approvals;
mod arguments;
mod browser;
mod computer;
mod context;
mod database;
mod delegation;
mod dispatch;
mod http;
mod person;
mod record;
mod registry;
mod schema;
mod tasks;
mod tool;

pub use browser::address;
pub use context::Context;
pub use delegation::waits_for_a_run;
pub use dispatch::Dispatcher;
pub use registry::Registry;
pub use tool::{Impact, Tool};

/// Every tool of the product.
pub fn registry() -> Registry {
    let mut registry = Registry::default();
    browser::register(&mut registry);
    delegation::register(&mut registry);
    computer::register(&mut registry);
    tasks::register(&mut registry);
    database::register(&mut registry);
    http::register(&mut registry);
    person::register(&mut registry);
    approvals::register(&mut registry);
    registry
}
