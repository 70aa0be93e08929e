//! The console: a web app that is built into the binary. Its files hold no data, so anyone may have
//! them; all that it shows comes from the operator's API.

use axum::extract::Path;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::daemon::Routes;

/// The console's CSP. Trusted Types with no policy make every way of turning text into markup throw.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("app/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "activity.js" "address_bar.js" "agents.js" "allowances.js" "answer_guard.js" "api.js" "approvals.js"
    "audit.js" "base.css" "click_guard.js" "devices.js" "diff.js" "dom.js" "export.js" "fields.js" "flows.js"
    "format.js" "grants.js" "history.js" "icons.js" "index.html" "live_canvas.js" "live_state.js" "logins.js"
    "logo.svg" "main.js" "modal.js" "page_prompts.js" "projects.js" "records.js" "run_result.js" "runs.js"
    "schedules.js" "screens.css" "settings.js" "tab_socket.js" "task.js" "tasks.js" "thumbnails.js"
    "timeline.js" "tokens.js" "types.js" "ui.js" "wall.js" "watch.js" "wording.js" "workspace.js"
);

pub fn routes() -> Routes {
    Routes::new()
        .route("/", get(async || file("index.html")))
        .route("/console/{name}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Response {
    let Some((_, text)) = FILES.iter().find(|(known, _)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *text).into_response()
}

/// Adds the headers that keep other pages from framing or embedding a response, and caches from keeping it.
pub async fn add_security_headers(mut response: Response) -> Response {
    for (name, value) in [
        ("content-security-policy", CONTENT_SECURITY_POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn every_file_of_the_app_is_built_in() {
        let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/console/app")).unwrap();
        let on_disk: BTreeSet<_> =
            folder.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        assert_eq!(on_disk, super::FILES.iter().map(|(name, _)| name.to_string()).collect());
    }
}
