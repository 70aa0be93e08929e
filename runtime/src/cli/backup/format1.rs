//! Checks an archive of Tabherd 0.1.0, which has no checksums, by its contents: what is sealed must
//! open, and the rest must parse.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};
use tabherd_actors::caller::ThreadInfo;
use tabherd_actors::trust::Trust;
use tabherd_config::Settings;
use tabherd_providers::project_files::{self, FOLDER as PROJECTS};
use tabherd_providers::seal::SealKey;
use tabherd_providers::store::Entries;

use super::archive::DAMAGED;

/// `key` is `None` if it is in the system's key store.
pub(super) fn check(folder: &Path, entries: &Entries, key: Option<&SealKey>) -> Result<()> {
    for (name, value) in entries {
        ensure!(is_intact(name, value, key) == Some(true), "{DAMAGED}: the record {name} cannot be read");
    }
    let unparsed = |name: &str| format!("{DAMAGED}: {name} does not parse (`tar --delete` takes it out)");
    if let Ok(settings) = fs::read(folder.join(Settings::FILE_NAME)) {
        let parsed =
            str::from_utf8(&settings).ok().and_then(|text| text.parse::<toml_edit::DocumentMut>().ok());
        parsed.with_context(|| unparsed(&format!("files/{}", Settings::FILE_NAME)))?;
    }
    for name in project_files::list(&folder.join(PROJECTS))? {
        let name = format!("{PROJECTS}/{name}");
        serde_json::from_slice::<Value>(&fs::read(folder.join(&name))?).with_context(|| unparsed(&name))?;
    }
    Ok(())
}

fn is_intact(name: &str, value: &[u8], key: Option<&SealKey>) -> Option<bool> {
    let (kind, id) = name.split_once('/')?;
    if kind == "sequence" {
        return Some(
            ["gate", "run", "tab", "thread"].contains(&id) && value.len() == 8 && value[..2] == [0, 0],
        );
    }
    let body = value.strip_prefix(&[1])?;
    let opens = |context: &str, sealed: &[u8]| key.is_none_or(|key| key.open(context, sealed).is_ok());
    if ["profile", "tab", "run", "journal"].contains(&kind) {
        return Some(opens(name, body));
    }
    let record: Value = serde_json::from_slice(body).ok()?;
    let (info, sealed) = (&record["info"], || STANDARD.decode(record["sealed"].as_str()?).ok());
    Some(match kind {
        "thread" => ThreadInfo::deserialize(info).ok()?.id.to_string() == id && record.get("token").is_some(),
        "trust" => Trust::deserialize(&record).is_ok(),
        "gate" => true,
        "secret" => opens(&format!("secret {id}"), &sealed()?),
        "login" => {
            let terms = json!(["login", info["site"], info["username"], info["agents"], info["asks"]]);
            id == format!("{} {}", info["site"].as_str()?, info["username"].as_str()?)
                && opens(&terms.to_string(), &sealed()?)
        }
        _ => false,
    })
}
