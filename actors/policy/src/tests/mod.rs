mod controls;
mod effects;
mod table;

use tabherd_protocol::control::{Field, Form};

use super::*;

const TEST: &str = "https://test.example";
const GRANTED: &str = "https://granted.example";
const TRUSTED: &str = "https://trusted.example";
const ELSEWHERE: &str = "https://elsewhere.example";

/// Owns what a [`Policy`] borrows.
struct World {
    grants: Grants,
    trusted: BTreeSet<Origin>,
    signed_in: BTreeSet<Origin>,
    reads_only: BTreeSet<String>,
    follow_links: bool,
}

impl World {
    fn new() -> Self {
        Self {
            grants: Grants {
                sites: vec![GRANTED.parse().unwrap()],
                test_sites: vec![TEST.parse().unwrap()],
                ..Grants::default()
            },
            trusted: [TRUSTED.parse().unwrap()].into(),
            signed_in: ["https://id.bank.example".parse().unwrap()].into(),
            reads_only: BTreeSet::new(),
            follow_links: true,
        }
    }

    fn policy(&self) -> Policy<'_> {
        let Self { grants, trusted, signed_in, reads_only, follow_links } = self;
        static SERVER: std::sync::LazyLock<ServerSettings> =
            std::sync::LazyLock::new(ServerSettings::default);
        let daemon = ([127, 0, 0, 1], 7420).into();
        Policy {
            grants,
            trusted,
            signed_in,
            reads_only,
            fence: None,
            follow_links: *follow_links,
            daemon,
            is_a_node: &|_| false,
            server: &SERVER,
        }
    }

    /// `no`, the kind of gate, or the error's code.
    fn asks(&self, address: &str, action: Action<'_>) -> String {
        match self.policy().decide(Origin::of_address(address).as_ref(), Resolved::Public, action) {
            Verdict::Allow => "no".into(),
            Verdict::Ask(kind) => kind.to_string(),
            Verdict::Refuse(error) => error.code.to_string(),
        }
    }
}

fn control(role: &str, name: &str) -> Control {
    let text_entry = matches!(role, "textbox" | "searchbox" | "combobox");
    Control { role: role.into(), name: name.into(), text_entry, ..Control::default() }
}

fn link(name: &str, path: &str) -> Control {
    Control { href: Some(format!("{GRANTED}{path}")), ..control("link", name) }
}

fn password() -> Control {
    Control { secret: true, ..control("textbox", "Password") }
}

/// `fields` are pairs of kind and label.
fn form(method: &str, fields: &[(&str, &str)], button: &str) -> Option<Form> {
    let fields = fields.iter().map(|&(kind, label)| Field {
        kind: kind.into(),
        label: label.into(),
        hidden: kind == "hidden",
        secret: kind == "password",
        ..Field::default()
    });
    Some(Form {
        method: method.into(),
        action: GRANTED.into(),
        submit_name: button.into(),
        fields: fields.collect(),
        ..Form::default()
    })
}

fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}
