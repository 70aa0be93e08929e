//! Which tools there are, and which of them a thread can use now.

use tabherd_actors::caller::Caller;
use tabherd_actors::settings::InForce;
use tabherd_config::{Capability, ErrorCode, ToolError};

use crate::Tool;

#[derive(Default)]
pub struct Registry {
    tools: Vec<Tool>,
    guidance: Vec<(Capability, &'static str)>,
}

impl Registry {
    /// Tools are listed in the order in which they are added.
    pub fn add(&mut self, tools: impl IntoIterator<Item = Tool>) {
        for tool in tools {
            assert!(self.find(tool.name).is_none(), "two tools are called {}", tool.name);
            self.tools.push(tool);
        }
    }

    /// A paragraph of the server's instructions, for threads that can use `capability`.
    pub fn guide(&mut self, capability: Capability, paragraph: &'static str) {
        self.guidance.push((capability, paragraph));
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn usable(&self, caller: &Caller, settings: &InForce) -> Vec<&Tool> {
        self.tools.iter().filter(|tool| tool.listed && check_access(tool, caller, settings).is_ok()).collect()
    }

    pub(crate) fn instructions(&self, caller: &Caller, settings: &InForce) -> String {
        let usable = self.guidance.iter().filter(|(capability, _)| caller.may(*capability, settings).is_ok());
        let mut paragraphs: Vec<&str> = usable.map(|&(_, paragraph)| paragraph).collect();
        paragraphs.dedup();
        if paragraphs.is_empty() && self.usable(caller, settings).is_empty() {
            return "Tabherd has no tools for this thread now: the operator has switched them off, or its settings \
                    need mending. The tool list changes when they are back."
                .to_owned();
        }
        paragraphs.join("\n\n")
    }
}

/// Checks that a thread may use a tool. An error is about a capability that the thread holds, if any, since
/// that names a switch.
pub(crate) fn check_access(tool: &Tool, caller: &Caller, settings: &InForce) -> Result<(), ToolError> {
    if let Some((key, _)) = tool.switch.filter(|(_, is_on)| !is_on(&settings.values)) {
        return Err(
            ErrorCode::NotAllowed.because(format!("{key} is off. Only the operator can switch it on."))
        );
    }
    let mut granted =
        tool.capabilities.iter().copied().filter(|capability| caller.grants.can.contains(capability));
    let first = granted.next().unwrap_or(tool.capabilities[0]);
    granted.fold(caller.may(first, settings), |verdict, other| {
        verdict.or_else(|refusal| caller.may(other, settings).map_err(|_| refusal))
    })
}
