//! Formats a gate as a paragraph. A table would cut the summary, which must be read whole.

use tabherd_config::text::one_line;
use tabherd_protocol::api::approvals::{FieldChange, GateKind, GateView};

/// How much of a gate's fields is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fields {
    /// Those that the agent changed, if it changed any.
    Changed,
    All,
}

pub(super) fn describe(gate: &GateView, fields: Fields) -> String {
    let tab = gate.tab.map(|tab| format!(" in tab {tab}")).unwrap_or_default();
    let mut lines = vec![
        format!("{}: {} asks{tab} ({})", gate.id, gate.agent, gate.kind),
        format!("  what:    {}", gate.summary),
    ];
    if !matches!(gate.kind, GateKind::Site | GateKind::Handoff | GateKind::Connect | GateKind::Task) {
        lines.push(format!("  effect:  {}", gate.effect));
    }
    lines.push(format!("  where:   {}", gate.url));
    lines.extend(gate.task.iter().map(|task| format!("  task:    {}: {}", task.id, task.goal)));
    lines.extend(gate.reason.iter().map(|reason| format!("  the agent says: {reason}")));
    for FieldChange { name, old, new } in &gate.changes {
        lines.extend([
            format!("  changed: {name}"),
            format!("    from:  {old}"),
            format!("    to:    {new}"),
        ]);
    }
    let is_unsaid = |pair: &&[String; 2]| fields == Fields::All || !gate.summary.contains(&pair.join(" = "));
    if fields == Fields::All || gate.changes.is_empty() {
        lines.extend(
            gate.values.iter().filter(is_unsaid).map(|pair| format!("  field:   {}", pair.join(" = "))),
        );
    } else if !gate.values.is_empty() {
        lines.push(format!(
            "  fields:  {} in all, which `tabherd approvals show {}` lists",
            gate.values.len(),
            gate.id
        ));
    }
    lines.extend(gate.picture.iter().map(|path| format!("  picture: {}", path.display())));
    lines.extend(gate.reads_only.iter().map(|address| format!("  address: {address}")));
    lines.extend(gate.expires.iter().map(|time| format!("  until:   {time}")));
    lines.iter().map(|line| one_line(line)).collect::<Vec<_>>().join("\n")
}
