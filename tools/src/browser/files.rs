//! The thread's own files: `browser_save` makes one, and `browser_read` reads one.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::{SaveFormat, Step};
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::{Header, Reply, View};
use tabherd_providers::outputs::Passage;

use super::CommonArgs;
use crate::arguments::invalid;
use crate::{Context, Tool};

/// Joins a file's name and a position in it into a cursor. No name has one.
const CURSOR_MARK: char = '@';

pub(super) fn tools() -> [Tool; 1] {
    [Tool::new("browser_save", Capability::Browser, "Save the page as a file.", save).additive()]
}

#[derive(Deserialize, JsonSchema)]
struct Save {
    r#as: SaveFormat,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn save(context: Context, Save { r#as, common }: Save) -> Result<Reply, ToolError> {
    common.act(context, [Step::Save(r#as)]).await
}

/// The file that a call of `browser_read` is about, if any, and where in it to go on.
pub(super) fn named<'a>(
    file: Option<&'a str>,
    cursor: Option<&'a str>,
) -> Result<Option<(&'a str, Option<u64>)>, ToolError> {
    let given = |text: Option<&'a str>| text.map(str::trim).filter(|text| !text.is_empty());
    let position = |cursor: &'a str| {
        let (name, from) = cursor.split_once(CURSOR_MARK)?;
        Some((name, from.parse().ok()?))
    };
    match (given(file), given(cursor).map(position)) {
        (None, None | Some(None)) => Ok(None),
        (Some(file), None) => Ok(Some((file, None))),
        (file, Some(Some((name, from)))) if file.is_none_or(|file| file.rsplit('/').next() == Some(name)) => {
            Ok(Some((file.unwrap_or(name), Some(from))))
        }
        _ => Err(invalid("`cursor` is not one of that file's. Read it again without one.")),
    }
}

pub(super) async fn read(context: &Context, file: &str, from: Option<u64>) -> Result<Reply, ToolError> {
    let Passage { name, text, next, notes } = context.outputs().read(context.caller.id, file, from).await?;
    let view = View { more: next.map(|next| format!("{name}{CURSOR_MARK}{next}")), ..View::new(text) };
    Ok(Reply::new([Header::field("file", &name)]).with(notes.into_iter().map(Header::note)).with_view(view))
}
