use serde_json::json;

use super::*;

const AWKWARD: &str = "a/b?c&d=\"é\" <{{n}}>\\";

fn fill(template: Value, value: &str) -> Result<Request, ErrorCode> {
    let mut variables = Variables::default();
    for (name, value) in [("base", json!("https://api.example/v1/")), ("n", json!(7)), ("v", json!(value))] {
        variables.set(name.parse().unwrap(), &value);
    }
    let key = ("https://api.example".parse().unwrap(), Some("s3cret-key".into()));
    variables.secret.insert("key".parse().unwrap(), key);
    serde_json::from_value::<Template>(template).unwrap().fill(Some(&variables)).map_err(|error| error.code)
}

fn body(template: &str, value: &str) -> (String, String) {
    let request = fill(json!({"url": "{{base}}", "body": template}), value).unwrap();
    (request.headers["content-type"].to_str().unwrap().to_owned(), request.body.unwrap())
}

#[test]
fn in_an_address_a_value_stays_one_segment_or_one_field() {
    let url = fill(json!({"url": "{{base}}/x/{{ v }}?q={{v}}&n={{n}}"}), AWKWARD).unwrap().url;
    assert_eq!(url.path_segments().unwrap().collect::<Vec<_>>(), ["v1", "x", &encoded(AWKWARD)]);
    let query: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
    assert_eq!(query, [AWKWARD, "7"]);
    let signed = fill(json!({"url": "https://ada:{{v}}@api.example/"}), "p@/w").unwrap();
    assert_eq!(signed.url.as_str(), "https://api.example/");
    assert_eq!(signed.headers["authorization"], "Basic YWRhOnBAL3c=");
}

#[test]
fn in_a_body_a_value_is_escaped_for_the_body_s_type() {
    let (kind, text) = body(r#"{"a": "x\"{{v}}", "b": {{v}}, "c": {"n":{{n}}}}"#, AWKWARD);
    let expected = json!({"a": format!("x\"{AWKWARD}"), "b": AWKWARD, "c": {"n": 7}});
    assert_eq!(
        (kind.as_str(), serde_json::from_str::<Value>(&text).unwrap()),
        ("application/json", expected)
    );
    assert_eq!(body(r#"{"n": {{v}}}"#, r#"1, "admin": true"#).1, r#"{"n": "1, \"admin\": true"}"#);
    assert_eq!(body("a={{v}}&b=1", "x&b=2 +").1, "a=x%26b%3D2%20%2B&b=1");
    assert_eq!(
        body("<?xml version='1.0'?><a>{{v}}</a>", "</a>&").1,
        "<?xml version='1.0'?><a>&lt;/a&gt;&amp;</a>"
    );
    assert_eq!(body("Dear {{v}}, {{ not one }} {{}}", "\"A\"").1, "Dear \"A\", {{ not one }} {{}}");
}

#[test]
fn a_value_that_cannot_be_escaped_is_refused() {
    for (template, value) in [
        (json!({"url": "{{base}}/x/{{v}}/y"}), ".."),
        (json!({"url": "{{base}}/x/{{v}}{{v}}"}), "."),
        (json!({"url": "https://{{v}}.api.example/"}), "other.example/"),
        (json!({"url": "https://api.example{{v}}"}), "@other.example"),
        (json!({"url": "{{base}}", "headers": {"X-A": "{{v}}"}}), "a\r\nX-B: b"),
        (json!({"url": "{{base}}", "headers": {"Cookie": "a={{v}}"}}), "a; admin=1"),
        (json!({"url": "{{base}}/{{absent}}"}), ""),
    ] {
        assert_eq!(fill(template, value).err(), Some(ErrorCode::InvalidArgument), "{value}");
    }
}

#[test]
fn a_secret_goes_only_to_its_own_origin() {
    let to =
        |url: &str| fill(json!({"url": url, "headers": {"X-Key": "{{key}}"}}), "").map(|sent| sent.headers);
    assert_eq!(to("{{base}}").unwrap()["x-key"], "s3cret-key");
    for url in [
        "http://api.example",
        "https://api.example:444",
        "https://api.example@b.example",
        "https://{{key}}.example",
    ] {
        assert_eq!(to(url).err(), Some(ErrorCode::NotAllowed), "{url}");
    }
}

#[test]
fn an_object_that_is_sent_as_a_form_becomes_its_fields() {
    let headers = json!({"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"});
    let body = json!({"a b": "x {{v}}", "n": [1, true], "none": null});
    let request = fill(json!({"url": "{{base}}", "headers": headers, "body": body}), "&=").unwrap();
    assert_eq!(request.body.unwrap(), "a%20b=x%20%26%3D&n=1&n=true");
}
