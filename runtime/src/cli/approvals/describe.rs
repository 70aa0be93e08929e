//! Formats a gate as a paragraph. A table would cut the summary, which must be read whole.

use itertools::Itertools;
use tabherd_config::text::one_line;
use tabherd_protocol::api::approvals::{FieldChange, GateKind, GateView};

/// More fields than this are folded, also if the agent changed none.
const MAX_UNFOLDED_FIELDS: usize = 12;

/// How much of a gate's fields is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fields {
    /// Those that the agent changed, or else the first few.
    Changed,
    All,
}

pub(super) fn describe(gate: &GateView, fields: Fields) -> String {
    let tab = gate.tab.map(|tab| format!(" in tab {tab}")).unwrap_or_default();
    let mut lines = vec![
        format!("{}: {} asks{tab} ({})", gate.id, gate.agent, gate.kind),
        format!("  what:    {}", gate.summary),
    ];
    if !matches!(
        gate.kind,
        GateKind::Site | GateKind::Handoff | GateKind::Connect | GateKind::Task | GateKind::Question
    ) {
        lines.push(format!("  effect:  {}", gate.effect));
    }
    lines.extend((!gate.url.is_empty()).then(|| format!("  where:   {}", gate.url)));
    lines.extend(gate.task.iter().map(|task| format!("  task:    {}: {}", task.id, task.goal)));
    lines.extend(
        gate.task
            .iter()
            .flat_map(|task| &task.schedule)
            .map(|name| format!("  for:     the schedule {name}")),
    );
    lines.extend(gate.reason.iter().map(|reason| format!("  the agent says: {reason}")));
    for FieldChange { name, old, new } in &gate.changes {
        lines.extend([
            format!("  changed: {name}"),
            format!("    from:  {old}"),
            format!("    to:    {new}"),
        ]);
    }
    let is_said = fields == Fields::Changed && gate.summary_has_values;
    let unsaid = if is_said { &[] } else { &gate.values[..] };
    let room = match fields {
        Fields::All => usize::MAX,
        Fields::Changed if gate.changes.is_empty() => MAX_UNFOLDED_FIELDS,
        Fields::Changed => 0,
    };
    lines.extend(unsaid.iter().take(room).map(|[name, value]| format!("  field:   {name} = {value}")));
    if unsaid.len() > room {
        let (count, id) = (gate.values.len(), gate.id);
        lines.push(format!("  fields:  {count} in all, which `tabherd approvals show {id}` lists"));
    }
    lines.extend(gate.picture.iter().map(|path| format!("  picture: {}", path.display())));
    lines.extend(gate.reads_only.iter().map(|address| format!("  address: {address}")));
    lines.extend(gate.expires.iter().map(|time| format!("  until:   {time}")));
    lines.iter().map(|line| one_line(line)).join("\n")
}
