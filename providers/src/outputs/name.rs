//! The names that files are kept under.

use std::fmt;

use tabherd_config::text::cut;

/// Shown as `a.pdf`, then `a-2.pdf` and so on.
pub(super) struct Name {
    pub safe: String,
    pub copy: usize,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (stem, extension) = self.safe.split_at(self.safe.find('.').unwrap_or(self.safe.len()));
        match self.copy {
            1 => f.write_str(&self.safe),
            copy => write!(f, "{stem}-{copy}{extension}"),
        }
    }
}

/// One path component that is no dot file, no option and nothing to a shell.
pub(super) fn safe_name(name: &str) -> String {
    let last = name.rsplit(['/', '\\']).next().unwrap_or(name);
    let plain: String =
        last.chars().map(|c| if c.is_alphanumeric() || matches!(c, '.' | '-') { c } else { '_' }).collect();
    let plain = plain.trim_matches(['.', '-', '_']);
    match plain.rsplit_once('.') {
        Some((stem, extension)) => format!("{}.{}", cut(stem, 100), cut(extension, 16)),
        None if plain.is_empty() => "file".to_owned(),
        None => cut(plain, 100).to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_made_safe() {
        for (name, expected) in [
            ("Report 2026.pdf", "Report_2026.pdf"),
            ("../../.ssh/id", "id"),
            ("C:\\x\\.bashrc", "bashrc"),
            ("-rf $(x)\n\u{202e}.txt", "rf___x___.txt"),
            ("..", "file"),
            ("請求書.csv", "請求書.csv"),
            (&format!("{}.zip", "é".repeat(300)), &format!("{}.zip", "é".repeat(50))),
        ] {
            assert_eq!(safe_name(name), expected);
        }
    }
}
