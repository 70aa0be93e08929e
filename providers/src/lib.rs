//! The outside world behind narrow interfaces.

pub mod audit;
pub mod browser;
pub mod coding_agents;
pub mod control;
pub mod database;
pub mod desktop;
pub mod dns;
pub mod film;
pub mod filters;
pub mod http;
pub mod lease;
pub mod machine;
pub mod models;
pub mod nats;
pub mod notify;
pub mod outputs;
mod private_files;
pub mod project_files;
pub mod seal;
pub mod store;
pub mod uploads;
pub mod vault;
