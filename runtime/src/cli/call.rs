//! `call`: one tool call from a shell.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::model::CallToolResult;
use serde_json::{Map, Value, json};
use tabherd_client::home::Home;
use tabherd_client::{Endpoint, output};
use tabherd_protocol::mcp::CALL;

#[derive(clap::Args)]
pub struct Call {
    /// The tool's name, such as browser_navigate
    tool: String,
    /// One JSON object, or key=value pairs; a key given twice makes a list
    #[arg(value_name = "JSON | KEY=VALUE")]
    arguments: Vec<String>,
    /// Where to save the reply's picture, if it has one
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
}

impl Call {
    pub async fn run(self, home: &Home) -> Result<ExitCode> {
        let params = json!({"name": self.tool, "arguments": arguments(&self.arguments)?});
        let endpoint = Endpoint::from_environment(home)?.context(
            "TABHERD_TOKEN is not set; run this under `tabherd exec`, or see `tabherd token create`",
        )?;
        let mut answer =
            endpoint.post(&json!({"jsonrpc": "2.0", "id": 1, "method": CALL, "params": params})).await?;
        let Some(result) = answer.get_mut("result") else {
            bail!("the call was refused: {}", answer["error"]["message"])
        };
        let result: CallToolResult =
            serde_json::from_value(result.take()).context("the reply cannot be read")?;
        for block in &result.content {
            if let Some(block) = block.as_text() {
                output::say(&block.text)?;
            }
            match (block.as_image(), &self.image) {
                (Some(image), Some(file)) => std::fs::write(file, STANDARD.decode(&image.data)?)
                    .with_context(|| format!("cannot write {}", file.display()))?,
                (Some(_), None) => output::remark("The reply has a picture; --image FILE saves it."),
                (None, _) => {}
            }
        }
        Ok(if result.is_error == Some(true) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Parses a call's arguments.
/// Values stay strings: the daemon knows which are numbers, and `text=007` must keep its zeros.
fn arguments(words: &[String]) -> Result<Map<String, Value>> {
    if let [only] = words
        && only.trim_start().starts_with('{')
    {
        return serde_json::from_str(only).context("the arguments are not valid JSON");
    }
    let mut arguments = Map::new();
    for word in words {
        let (key, value) =
            word.split_once('=').with_context(|| format!("expected key=value, found {word:?}"))?;
        match arguments.get_mut(key) {
            Some(Value::Array(list)) => list.push(value.into()),
            Some(first) => *first = json!([first, value]),
            None => drop(arguments.insert(key.to_owned(), value.into())),
        }
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(words: &[&str]) -> Result<Value> {
        arguments(&words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>()).map(Value::from)
    }

    #[test]
    fn takes_json_or_pairs() {
        assert_eq!(read(&[r#"{"count": 2}"#]).unwrap(), json!({"count": 2}));
        let pairs = read(&["url=http://a/?b=c", "values=1", "values=2", "values=3"]).unwrap();
        assert_eq!(pairs, json!({"url": "http://a/?b=c", "values": ["1", "2", "3"]}));
        assert_eq!(read(&["e3"]).unwrap_err().to_string(), r#"expected key=value, found "e3""#);
    }
}
