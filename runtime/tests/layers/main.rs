//! Holds the direction in which crates, and the modules of a crate, depend on each other.
//!
//! Being an integration test of this package, it also makes `cargo test --workspace` build the
//! binary that the end-to-end tests run.

mod modules;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use self::modules::ModuleGraph;

/// A crate may depend only on those after it in one of these lists.
const LAYERS: [&[&str]; 4] = [
    &["tabherd", "tools", "actors", "policy", "providers", "protocol", "config"],
    &["tabherd", "farm", "client", "protocol", "config"],
    &["tabherd", "tools", "actors", "flow", "protocol", "config"],
    &["farm", "flow"],
];

/// Libraries that must not be used beyond the crates named.
const CONFINED: [(&str, &[&str]); 5] = [
    ("actix", &["tabherd", "actors"]),
    ("async-nats", &["providers"]),
    ("chromiumoxide_cdp", &["providers"]),
    ("sled", &["providers"]),
    ("tokio", &["tabherd", "farm", "client", "tools", "actors", "flow", "providers", "tests", "bench"]),
];

/// The workspace's packages.
fn packages() -> Vec<Value> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    metadata["packages"].as_array().unwrap().clone()
}

fn short_name(package: &Value) -> &str {
    package["name"].as_str().unwrap().trim_start_matches("tabherd-")
}

#[test]
fn dependencies_point_one_way() {
    let mut edges = 0;
    for package in packages() {
        let user = short_name(&package);
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = short_name(dependency);
            // The tests and benchmarks are in no layer: they know only the built binary.
            if dependency["path"].is_string() && (user, used) != ("bench", "tests") {
                let mut below = LAYERS.iter().flat_map(|list| list.iter().skip_while(|&&name| name != user));
                assert!(below.any(|&name| name == used), "{user} may not depend on {used}");
                edges += 1;
            }
            if let Some((_, users)) = CONFINED.iter().find(|(library, _)| *library == used) {
                assert!(users.contains(&user) || dependency["kind"] == "dev", "{user} may not use {used}");
            }
        }
    }
    assert!(edges >= LAYERS[0].len());
}

#[test]
fn modules_form_no_cycle() {
    let packages = packages();
    let is_held = |name| LAYERS.concat().contains(&name);
    let cycles = packages.iter().filter(|package| is_held(short_name(package))).filter_map(|package| {
        let source = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src");
        Some(format!("\nA cycle in {}:\n{}", source.display(), ModuleGraph::read(&source).cycle()?))
    });
    let cycles: String = cycles.collect();
    assert!(cycles.is_empty(), "{cycles}");
}

#[test]
fn a_cycle_is_found_however_the_import_is_written() {
    let cycle_with = |code: &str| {
        let source = tempfile::tempdir().unwrap();
        let root = "mod high; mod low; pub use high::{Top, Other as Alias}; fn helper() { high::f() }";
        for (file, code) in [("lib.rs", root), ("high.rs", "use crate::low::X;"), ("low.rs", code)] {
            std::fs::write(source.path().join(file), code).unwrap();
        }
        ModuleGraph::read(source.path()).cycle()
    };
    assert_eq!(
        cycle_with("use crate::Top;").unwrap(),
        "  high names crate::low::X\n  low names crate::Top\n"
    );
    for code in [
        "use crate::high;",
        "use crate::{low::X, {high::{self, Top}}};",
        "use crate::Alias as Mine;",
        "use super::*;",
        "mod inner { use super::super::high::Top; }",
        "fn f() { println!(\"{}\", super::high::f()) }",
        "fn f() { crate::helper() }",
        "#[cfg(test)] mod tests; use crate::Top;",
    ] {
        assert!(cycle_with(code).is_some(), "{code}");
    }
    for code in [
        "/// [`crate::high`]\nconst TEXT: &str = \"crate::high\";",
        "mod high {} mod inner { use super::high; }",
        "#[cfg(test)] mod tests { use crate::Top; }",
    ] {
        assert_eq!(cycle_with(code), None, "{code}");
    }
}
