//! The tools that steps and checks need, and that no model is offered.

use schemars::JsonSchema;
use serde::Deserialize;
use tabherd_actors::tab::{EmulationChange, Show, Step};
use tabherd_actors::thread::Which;
use tabherd_config::{Capability, ToolError};
use tabherd_protocol::Reply;
use tabherd_protocol::mock::MockedResponse;

use super::{CommonArgs, perform};
use crate::arguments::invalid;
use crate::{Context, Tool};

/// The limit on a tab's mocks, which are stored with it.
const MAX_MOCK_BYTES: usize = 1 << 20;
const MAX_MOCKS: usize = 100;
const MAX_TIME_BYTES: usize = 64;

pub(super) fn tools() -> [Tool; 2] {
    let inspecting = "For the farm and for flows, and not listed: the page's outline, one element or its requests, in \
                      a typed reply.";
    let mocking =
        "For the farm, and not listed: answer a test site's fetch and XHR requests, or fix its clock.";
    [
        Tool::new("browser_inspect", Capability::Browser, inspecting, inspect).read_only(),
        Tool::new("browser_mock", Capability::Script, mocking, mock).additive(),
    ]
    .map(Tool::unlisted)
}

#[derive(Deserialize, JsonSchema)]
struct Inspect {
    /// CSS selectors, whose elements the outline marks.
    selectors: Option<Vec<String>>,
    /// The id of one element of the last outline.
    element: Option<[u32; 2]>,
    /// The CSS properties to give for it, with its attributes. Without this, it gives only its ref.
    properties: Option<Vec<String>>,
    /// Gives the tab's requests instead.
    requests: Option<bool>,
    #[serde(flatten)]
    common: CommonArgs,
}

async fn inspect(context: Context, given: Inspect) -> Result<Reply, ToolError> {
    let selectors = given.selectors.unwrap_or_default();
    // With these, a secret in an attribute could be guessed a letter at a time.
    let tests_part = |selector: &String| {
        let bare: String = selector.split_whitespace().collect();
        ["^=", "$=", "*=", "~=", "|=", "/*"].iter().any(|operator| bare.contains(operator))
    };
    if selectors.iter().any(tests_part) {
        return Err(invalid("A CSS selector may compare an attribute only as a whole, with `=`."));
    }
    let show = match given.element {
        Some(id) => Show::Element { id, properties: given.properties },
        None if given.requests == Some(true) => Show::KeptRequests,
        None => Show::Outline { selectors },
    };
    given.common.look(context, show).await
}

#[derive(Deserialize, JsonSchema)]
struct Mock {
    /// They replace the tab's mocks. The last that fits a request answers it.
    responses: Option<Vec<MockedResponse>>,
    /// An ISO 8601 time.
    clock: Option<String>,
    /// An address on the test site that `clock` is for. The default is the page's.
    site: Option<String>,
}

async fn mock(context: Context, Mock { responses, clock, site }: Mock) -> Result<Reply, ToolError> {
    let mocks = responses.as_deref().unwrap_or_default();
    let bytes: usize =
        mocks.iter().map(|it| it.url.len() + it.body.len() + it.method.as_deref().map_or(0, str::len)).sum();
    if mocks.len() > MAX_MOCKS || bytes > MAX_MOCK_BYTES {
        return Err(invalid(format!(
            "A tab takes at most {MAX_MOCKS} mocks, of {} MiB in all.",
            MAX_MOCK_BYTES >> 20
        )));
    }
    if mocks.iter().filter_map(|mock| mock.status).any(|status| !(200..600).contains(&status)) {
        return Err(invalid("A mock's `status` must be from 200 to 599."));
    }
    if clock.as_ref().is_some_and(|time| time.len() > MAX_TIME_BYTES) {
        return Err(invalid("`clock` must be a time such as 2030-01-31T09:00:00Z."));
    }
    let change = EmulationChange { mocks: responses, clock, clock_site: site, ..EmulationChange::default() };
    perform(context, Which::CurrentOrFirst, vec![Step::Emulate(change)], Show::Result, None).await
}
