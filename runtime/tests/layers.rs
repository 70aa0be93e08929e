//! Holds the direction in which the crates depend on each other.
//!
//! Being an integration test of this package, it also makes `cargo test --workspace` build the
//! binary that the end-to-end tests run.

use std::process::Command;

use serde_json::Value;

/// Each may depend only on those after it.
const LAYERS: [&str; 8] = [
    "tabherd",
    "tabherd-farm",
    "tabherd-client",
    "tabherd-tools",
    "tabherd-actors",
    "tabherd-providers",
    "tabherd-protocol",
    "tabherd-config",
];

/// Libraries that must not be used beyond the crates named.
const CONFINED: [(&str, &[&str]); 5] = [
    ("actix", &["tabherd", "tabherd-actors"]),
    ("async-nats", &["tabherd-providers"]),
    ("chromiumoxide_cdp", &["tabherd-providers"]),
    ("sled", &["tabherd-providers"]),
    (
        "tokio",
        &[
            "tabherd",
            "tabherd-farm",
            "tabherd-client",
            "tabherd-tools",
            "tabherd-actors",
            "tabherd-providers",
            "tabherd-tests",
            "tabherd-bench",
        ],
    ),
];

#[test]
fn dependencies_point_one_way() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output();
    let metadata: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let layer = |name: &str| LAYERS.iter().position(|&layer| layer == name);
    let mut edges = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let user = package["name"].as_str().unwrap();
        for dependency in package["dependencies"].as_array().unwrap() {
            let used = dependency["name"].as_str().unwrap();
            if used.starts_with("tabherd") && (user, used) != ("tabherd-bench", "tabherd-tests") {
                // The tests and benchmarks are in no layer: they know only the built binary.
                assert!(
                    layer(user).is_some() && layer(user) < layer(used),
                    "{user} may not depend on {used}"
                );
                edges += 1;
            }
            if let Some((_, users)) = CONFINED.iter().find(|(library, _)| *library == used) {
                assert!(users.contains(&user) || dependency["kind"] == "dev", "{user} may not use {used}");
            }
        }
    }
    assert!(edges >= LAYERS.len() - 1);
}
