//! Writes a test as a farm scenario.

use tabherd_config::Viewport;
use toml_edit::Value;

use super::secrets::environment_name;
use super::{Line, Test};
use crate::file::steps;

pub fn write(test: &Test) -> String {
    let name = Value::from(test.name.replace("${", "$${"));
    let mut text = format!("name = {name}\nurl = {}\n", Value::from(&test.origin));
    if test.viewport != Viewport::LARGE {
        text += &format!("viewport = \"{}\"\n", test.viewport);
    }
    for variable in &test.variables {
        text += &format!("vars.{variable} = {{ env = \"{}\" }}\n", environment_name(variable));
    }
    text += "steps = [\n";
    for line in &test.lines {
        text += &match line {
            Line::Command { command, .. } => format!("  {},\n", steps::write(command)),
            Line::LeftOut(what) => format!("  # Left out: {what}\n"),
        };
    }
    text + "]\n"
}
