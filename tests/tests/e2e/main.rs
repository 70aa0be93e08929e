//! The end-to-end tests, a module for each subject. They are one binary because each costs a link.

mod answering;
mod backup;
mod bridge;
mod coding_agents;
mod console;
mod daemon;
mod delegation;
mod farm;
mod farm_goals;
mod operator;
mod pages;
mod project_browser;
mod protocol;
mod remote;
mod settings;
mod tokens;
