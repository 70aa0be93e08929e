//! The plain JavaScript TodoMVC of the npm package `todomvc`.

use std::fs;
use std::path::Path;

use axum::http::header::CONTENT_TYPE;

use crate::Site;

/// A file of the app, a passage in it, and what takes its place.
pub type Edit = (&'static str, &'static str, &'static str);

const FILES: [(&str, &str); 11] = [
    ("index.html", "text/html"),
    ("bower_components/todomvc-common/base.css", "text/css"),
    ("bower_components/todomvc-common/base.js", "text/javascript"),
    ("bower_components/todomvc-common/bg.png", "image/png"),
    ("js/app.js", "text/javascript"),
    ("js/controller.js", "text/javascript"),
    ("js/helpers.js", "text/javascript"),
    ("js/model.js", "text/javascript"),
    ("js/store.js", "text/javascript"),
    ("js/template.js", "text/javascript"),
    ("js/view.js", "text/javascript"),
];

/// Serves the app from `modules` with some edits, and gives its address. Each edit's file is the end of a path.
pub fn serve_todomvc(site: &Site, modules: &Path, edits: &[Edit]) -> String {
    for (path, kind) in FILES {
        let mut bytes = fs::read(modules.join("todomvc/examples/vanillajs").join(path))
            .expect("npm has installed todomvc");
        for (_, old, new) in edits.iter().filter(|(file, ..)| path.ends_with(file)) {
            let text = String::from_utf8(bytes).unwrap();
            assert!(text.contains(old), "{path} has no {old}");
            bytes = text.replace(old, new).into_bytes();
        }
        site.route(&format!("/{path}"), move |_| std::future::ready(([(CONTENT_TYPE, kind)], bytes.clone())));
    }
    // Without it, the app draws no panel about its authors.
    site.route("/learn.json", |_| std::future::ready("{}"));
    format!("{}/index.html", site.origin())
}
