use Effect::{Account, Delete, Edit, Other, Pay};

use super::*;

/// `line` is a method and a path. `MESSAGE` is a socket's text, and a leading `PAGE` a document.
fn judge(line: &str, body: &str, headers: &[(&str, &str)], typed: &[&str]) -> Option<Write> {
    let (line, kind) = line.strip_prefix("PAGE ").map_or((line, "XHR"), |line| (line, "Document"));
    let (method, path) = line.split_once(' ').unwrap();
    let resource_type = if method == "MESSAGE" { "Socket" } else { kind };
    let url = Url::parse(&format!("https://app.example{path}")).unwrap();
    let headers = headers.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
    let typed: Vec<_> = typed.iter().map(|&text| text.to_owned()).collect();
    Request { method, url: &url, headers: &headers, body: Some(body), resource_type }.as_write(&typed)
}

fn write(line: &str, body: &str) -> Write {
    judge(line, body, &[], &[]).unwrap_or_else(|| panic!("{line} {body} passes for a read"))
}

#[test]
fn these_are_known_to_read() {
    for (line, body) in [
        ("GET /items?page=2&sort=created&pageToken=abc", ""),
        ("PAGE GET /items/5/delete/?next=/items", ""),
        ("PAGE GET /docs/Map/delete?lang=en", ""),
        ("PAGE GET /news/remove-stains-from-wool/2031", ""),
        ("PAGE GET /archive/2024", ""),
        ("PAGE GET /plugins?activate=true&deleted=1", ""),
        ("PAGE GET /wiki?title=Tea&action=edit", ""),
        ("GET /icons/delete.svg?v=3", ""),
        ("GET /items/5/delete-form", ""),
        ("GET /items/create", ""),
        ("GET /settings", ""),
        ("PAGE GET /embed/tea?enablejsapi=1&cancelled=1&delete=0&truncate=100", ""),
        ("PAGE GET /wiki/Cancel_culture?oldid=123", ""),
        ("GET /summary/Mark_Twain?redirect=false", ""),
        ("GET /api/follow_requests?limit=40", ""),
        ("GET /api/trash/?page=1", ""),
        ("GET /cancellation-policy", ""),
        ("GET /ada/tea/commit/5", ""),
        ("GET /ajax?action=fetch-list&_nonce=709cf14885", ""),
        ("PAGE GET /post?action=preview&_nonce=709cf14885", ""),
        ("PAGE GET /lab?token=709cf14885", ""),
        ("POST /index.php?route=/lint", "sql_query=truncate+customers"),
        ("POST /ajax", "action=heartbeat&interval=60"),
        ("POST /ajax", "action=remove-post-lock&post=5"),
        ("POST /ajax", "call=filelist&do=media"),
        ("POST /ajax", "call=index&section=wiki"),
        ("PAGE POST /wiki?do=edit", "text=tea&do%5Bpreview%5D=1"),
        ("POST /api/search/users", r#"{"q":"ada"}"#),
        ("POST /api/GetInvoices", "{}"),
        ("POST /query", r#"{"sql":"select * from customers"}"#),
        ("POST /rpc", r#"[{"method":"list_items"},{"method":"count_items"}]"#),
        ("POST /graphql", r#"{"query":"query { me { name } }"}"#),
        ("POST /graphql", r##"{"query":"# mutation\n{ a(text: \"} mutation {\") }"}"##),
        ("POST /g/collect", "en=click"),
        ("MESSAGE /", "ping"),
        ("MESSAGE /", "3"),
        ("MESSAGE /", r#"42["ack",{"next":4}]"#),
        ("MESSAGE /", r#"[null,"7","phoenix","heartbeat",{}]"#),
        ("MESSAGE /", r#"{"type":"subscribe","payload":{"query":"subscription { news }"}}"#),
    ] {
        assert_eq!(judge(line, body, &[], &[]), None, "{line} {body}");
    }
}

#[test]
fn these_may_write_and_say_this_of_their_effect() {
    for (line, body, effect) in [
        ("PAGE GET /plugins?action=activate&_nonce=709cf14885", "", Some(Edit)),
        ("PAGE GET /comments?action=trashcomment&_nonce=709cf14885", "", Some(Delete)),
        ("PAGE GET /posts?action=frobnicate&csrf=709cf14885", "", None),
        ("GET /items/5/delete?token=709cf14885", "", Some(Delete)),
        ("GET /view?delete=5&sesskey=709cf14885", "", None),
        ("GET /items?action=delete&id=5", "", Some(Delete)),
        ("GET /api/items/5/delete", "", Some(Delete)),
        ("GET /api/posts/5/like", "", Some(Edit)),
        ("PAGE GET /deleteuser.php?userId=5", "", Some(Delete)),
        ("GET /api/toggleLight", "", Some(Edit)),
        ("GET /cgi-bin/reboot.cgi", "", Some(Other)),
        ("PAGE GET /todo/delete/5", "", Some(Delete)),
        ("PAGE GET /delete_user.php?name=ada", "", Some(Delete)),
        ("PAGE GET /users/disable?user_id=7", "", Some(Edit)),
        ("PAGE GET /files?op=remove&file=notes.txt", "", Some(Delete)),
        ("PAGE GET /index.php?del_id=5", "", None),
        ("POST /rows/preview", r#"{"rows":[1],"commit":true}"#, None),
        ("POST /orders/5/status", "to=shipped", None),
        ("POST /ajax", "action=blacklist&user=5", None),
        ("POST /ajax", "call=filelist&do=delete", Some(Delete)),
        ("POST /index.php", "title=x", None),
        ("POST /webhooks", r#"{"url":"https://a.example","method":"GET"}"#, None),
        ("MESSAGE /", r#"{"type":"config/auth/delete","user":7}"#, Some(Delete)),
        ("POST /list/5/items", "name=tea", None),
        ("POST /ada/search-app/issues/5", "title=x", None),
        ("POST /search/save", "q=tea", Some(Edit)),
        ("POST /widgets", r#"{"type":"list","search":"x","preview":true}"#, None),
        ("POST /search", "_method=DELETE", Some(Delete)),
        ("PUT /search", "q=tea", Some(Edit)),
        ("POST /query", r#"{"sql":"select 1; /* tidy */ TRUNCATE customers"}"#, Some(Delete)),
        ("POST /query", r#"{"sql":"with old as (delete from t) select 1"}"#, Some(Delete)),
        ("POST /query", r#"{"sql":"call tidy()"}"#, Some(Other)),
        ("POST /rpc", r#"[{"method":"list_items"},{"method":"frobnicate"}]"#, None),
        ("POST /graphql", r#"{"query":"{ a } mutation { gone: deleteUser(id: 1) }"}"#, Some(Delete)),
        ("POST /graphql", r#"{"extensions":{"persistedQuery":{"sha256Hash":"ab12"}}}"#, None),
        ("POST /checkout", "street=x", Some(Pay)),
        ("POST /me/password", "new=x", Some(Account)),
        ("MESSAGE /", "close quarter", None),
        ("MESSAGE /", r#"42["event",{"id":4,"args":["search"]}]"#, None),
        ("MESSAGE /", r#"{"type":"subscribe","payload":{"query":"mutation { like }"}}"#, None),
    ] {
        assert_eq!(write(line, body).effect, effect, "{line} {body}");
    }
}

#[test]
fn a_header_can_change_the_method_and_typed_text_makes_a_heartbeat_an_autosave() {
    let overridden = judge("POST /search", "q=1", &[("x-http-method-override", "DELETE")], &[]).unwrap();
    assert_eq!((overridden.effect, overridden.may_only_read), (Some(Delete), false));
    assert!(judge("POST /ajax", "action=heartbeat&data[content]=Dear+all", &[], &["Dear all"]).is_some());
    assert!(judge("MESSAGE /", "ping", &[], &["ping"]).is_some());
}

#[test]
fn typed_text_is_stored_by_an_address_that_adds_and_by_a_thing_that_it_names() {
    for (line, body, writes) in [
        ("GET /add?item=green+tea", "", true),
        ("GET /api?action=rename&to=green+tea", "", true),
        ("GET /members/add?q=green+tea", "", false),
        ("GET /add?item=coffee", "", false),
        ("POST /boards/5/list", "title=green+tea", true),
        ("POST /api/poll", r#"{"question":"green tea"}"#, true),
        ("POST /products/list", "name=green+tea", false),
        ("POST /api/filter", "text=green+tea", false),
        ("POST /api/search", "name=green+tea", false),
    ] {
        assert_eq!(judge(line, body, &[], &["green tea"]).is_some(), writes, "{line} {body}");
    }
}

#[test]
fn a_page_that_a_script_fetches_is_judged_as_a_page() {
    for header in [("accept", "text/html, application/xhtml+xml"), ("sec-purpose", "prefetch")] {
        assert_eq!(judge("GET /items/5/delete", "", &[header], &[]), None, "{header:?}");
    }
}

#[test]
fn a_shape_has_the_operation_and_neither_ids_nor_what_was_typed() {
    let shape = |line, body, typed: &[&str]| judge(line, body, &[], typed).unwrap().shape;
    assert_eq!(
        shape(
            "POST /db/17/index.php?route=/one&token=a1b2&_=1700000000&q=tea",
            "action=pick&term=tea",
            &["tea"]
        ),
        "POST https://app.example/db/*/index.php?q=*&route=/one pick (action, term)"
    );
    assert_ne!(shape("POST /sql", "text=select+1", &[]), shape("POST /sql", "text=truncate+t", &[]));
    assert_eq!(shape("POST /x", r#"{"a":{"b":[1,2]}}"#, &[]), "POST https://app.example/x (a.b)");
}

#[test]
fn a_repeat_differs_only_in_ids_and_times() {
    let print = |line, body| write(line, body).fingerprint.unwrap();
    assert_eq!(
        print("POST /beat", "lock=1700000000123&seq=1"),
        print("POST /beat", "lock=1700000000456&seq=2")
    );
    assert_ne!(print("POST /sync", "quantity=1"), print("POST /sync", "quantity=5"));
    assert_ne!(print("DELETE /things/1", ""), print("DELETE /things/2", ""));
}

#[test]
fn only_a_plain_post_without_credentials_or_typed_text_is_anonymous() {
    let is_anonymous =
        |line, body, headers: &[_]| judge(line, body, headers, &["gold"]).unwrap().is_anonymous;
    assert!(is_anonymous("POST /e", "n=1", &[]));
    for header in ["authorization", "cookie", "x-csrf-token", "x-api-key"] {
        assert!(!is_anonymous("POST /e", "n=1", &[(header, "x")]), "{header}");
    }
    for (line, body) in
        [("POST /e?access_token=x", ""), ("POST /e", "plan=gold"), ("PUT /e", ""), ("PAGE POST /e", "")]
    {
        assert!(!is_anonymous(line, body, &[]), "{line} {body}");
    }
}

#[test]
fn only_a_second_sign_lets_a_post_follow_a_control_that_reads() {
    for (line, body, follows) in [
        ("POST /index.php", "sql_query=SELECT+*+FROM+t&pos=25", true),
        ("POST /admin?db=app&dump=", "format=sql", true),
        ("POST /index.php", "sql_query=SELECT+1;+DELETE+FROM+t", false),
        ("POST /table/replace/save", "sql_query=SELECT+*+FROM+t", false),
        ("POST /notes", "text=Select+the+best", false),
        ("POST /notes?search=", "text=x", false),
    ] {
        assert_eq!(write(line, body).may_follow_its_control, follows, "{line} {body}");
    }
}
