use proptest::prelude::*;
use serde_json::json;

use super::*;

/// `line` is a method, a resource type and an address.
fn with_request<T>(line: &str, body: &str, then: impl FnOnce(Request<'_>) -> T) -> T {
    let parts: Vec<_> = line.split(' ').collect();
    let url = parts[2].parse().unwrap();
    then(Request { method: parts[0], resource_type: parts[1], url: &url, body: Some(body) })
}

fn held(world: &World, page: &str, line: &str, body: &str) -> bool {
    with_request(line, body, |request| world.asks(page, Action::Send(request)) == "request")
}

const API: &str = "POST Fetch https://granted.example/api";

#[test]
fn writes_to_the_own_or_a_granted_site_are_held() {
    for (page, line, expected) in [
        (GRANTED, "DELETE Fetch https://granted.example/items/7", true),
        (GRANTED, "PUT XHR https://api.granted.example/", true),
        (GRANTED, "PATCH XHR https://trusted.example/", true),
        (GRANTED, "POST Document https://elsewhere.example/", true),
        (GRANTED, "POST XHR https://elsewhere.example/", false),
        (GRANTED, "GET XHR https://granted.example/", false),
        (GRANTED, "POST Ping https://granted.example/", false),
        (ELSEWHERE, "POST XHR https://elsewhere.example/", true),
        (TEST, "POST XHR https://test.example/", false),
        (TEST, "POST XHR https://api.test.example/", false),
        (TEST, "POST XHR https://granted.example/", true),
        ("about:blank", "POST XHR https://elsewhere.example/", true),
    ] {
        assert_eq!(held(&World::new(), page, line, ""), expected, "{page} {line}");
    }
}

#[test]
fn graphql_queries_pass_and_all_else_is_held() {
    let query = |document: &str| json!({ "query": document });
    for (body, expected) in [
        (query("{ me { name } }"), false),
        (
            query("# mutation\nquery Q($a: In = {b: \"} mutation {\"}) { mutation } fragment F on U { id }"),
            false,
        ),
        (json!([query("{ a }"), query("query { b }")]), false),
        (query("mutation { pay }"), true),
        (query("query A { a(s: \"\"\" \\\"\"\" \"\"\") } mutation B { pay }"), true),
        (json!([query("{ a }"), query("mutation { pay }")]), true),
        (json!([query("{ a }"), { "delete": 7 }]), true),
        (json!({ "extensions": { "persistedQuery": { "sha256Hash": "ab" } } }), true),
        (query("DELETE FROM users"), true),
        (query("query"), true),
        (query("{\"drop\": 1}"), true),
        (json!([]), true),
    ] {
        assert_eq!(held(&World::new(), GRANTED, API, &body.to_string()), expected, "{body}");
    }
    assert!(!held(&World::new(), GRANTED, API, "query { me }"));
}

#[test]
fn reads_only_covers_one_operation_at_one_address() {
    let vouching = |line: &str, body: &str| World {
        reads_only: with_request(line, body, |request| request.reads_only_address()).into_iter().collect(),
        ..World::new()
    };
    let world = vouching(&format!("{API}?page=1"), "q=socks");
    assert!(!held(&world, GRANTED, &format!("{API}?page=2"), "q=shoes"));
    for (line, body) in [
        (&*format!("{API}/other"), ""),
        ("DELETE Fetch https://granted.example/api", ""),
        (API, "action=delete"),
        (API, r#"{"method": "orders.cancel"}"#),
        (API, r#"{"query": "mutation { pay }"}"#),
    ] {
        assert!(held(&world, GRANTED, line, body), "{line} {body}");
    }
    let world = vouching(API, r#"{"documentId": "a"}"#);
    assert!(!held(&world, GRANTED, API, r#"{"documentId": "a", "variables": {"page": 2}}"#));
    assert!(held(&world, GRANTED, API, r#"{"documentId": "b"}"#));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_mutation_is_held_whatever_comes_before_it(before in "(query \\{a\\}| |\\{|\\}|\\(|\\)|a|é|\"a\"|\\\\|#.\n){0,10}") {
        let body = json!({ "query": format!("query {{ a }} {before} \nmutation {{ pay }}") }).to_string();
        prop_assert!(held(&World::new(), GRANTED, API, &body), "{}", body);
    }
}

#[test]
fn an_agent_s_own_request_asks_by_site_and_method() {
    let asks = |only_reads| {
        [TEST, GRANTED, TRUSTED, ELSEWHERE].map(|site| World::new().asks(site, Action::Fetch { only_reads }))
    };
    assert_eq!(asks(true), ["no", "no", "no", "http"]);
    assert_eq!(asks(false), ["no", "http", "http", "http"]);
}

#[test]
fn no_name_leads_an_agent_s_request_to_what_is_off_limits() {
    for (port, address, is_open) in [
        (7420, "127.0.0.1", false),
        (7420, "::ffff:127.0.0.1", false),
        (443, "169.254.0.9", false),
        (443, "127.0.0.1", true),
        (7420, "203.0.113.7", true),
    ] {
        let origin = format!("{TEST}:{port}").parse().unwrap();
        let verdict =
            check_addresses(&origin, &[address.parse().unwrap()], World::new().policy().daemon, |_| false);
        assert_eq!(verdict.is_ok(), is_open, "{address} {port}");
    }
}
