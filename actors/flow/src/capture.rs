//! Reads a value from a page or a response, and keeps it as a variable.

use serde_json::Value;
use tabherd_config::{is_secret_name, wildcard};

use super::action::{Capture, Source};
use super::assertions::readiness::drawn;
use super::failure::Failure;
use super::locate;
use super::session::{Caller, Session};
use super::variables::{Variable, Variables};

/// A shorter value is no token, and masking it would blank out ordinary words.
const MIN_TOKEN_BYTES: usize = 8;

/// The value to capture. An empty one is taken for a page that has yet to fill it in.
pub async fn read<C: Caller>(session: &mut Session<C>, capture: &Capture) -> Result<String, Failure> {
    let plain = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let text = match &capture.from {
        Source::Element(target) => {
            let tree = session.outline_for(Some(target)).await?;
            let at = locate::one(&tree, target)?;
            drawn(&tree, &[tree.part(at)])?;
            match &capture.attribute {
                Some(name) => {
                    session.inspect(&tree.nodes[at], &[]).await?.attributes.remove(name).unwrap_or_default()
                }
                None => tree.shown(at),
            }
        }
        Source::Url => session.url().await?,
        Source::Script(script) => plain(&session.evaluate(script).await.map_err(Failure::while_waiting)?),
        Source::Json(path) => {
            let quoted = session.quoted(&session.response);
            let whole: Option<Value> = serde_json::from_str(&session.response).ok();
            let pointer =
                if path.starts_with('/') { path.clone() } else { format!("/{}", path.replace('.', "/")) };
            let value = whole.as_ref().and_then(|whole| whole.pointer(&pointer)).filter(|it| !it.is_null());
            plain(value.ok_or_else(|| Failure::new(format!("The last response has no `{path}`: {quoted}")))?)
        }
    };
    let part = match &capture.pattern {
        Some(pattern) => wildcard::captures(pattern, &text).and_then(|parts| parts.last().copied()),
        None => Some(&*text),
    };
    part.map(str::trim).filter(|part| !part.is_empty()).map(str::to_owned).ok_or_else(|| {
        Failure::not_there(format!("There is nothing to capture in {}.", session.quoted(&text)))
    })
}

pub fn keep<C>(session: &Session<C>, name: &str, value: String, variables: &mut Variables) {
    if is_secret_name(name) && value.len() >= MIN_TOKEN_BYTES {
        session.secrets.add(&value.as_str().into());
    }
    let is_secret = session.secrets.finds_any_in(&value);
    variables.define(name, if is_secret { Variable::Secret(value.into()) } else { Variable::Given(value) });
}
