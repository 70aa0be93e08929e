//! What a control's words say that it does. The words themselves are in `words.txt`.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Match};
use tabherd_config::Effect;
use unicode_normalization::UnicodeNormalization;

/// Text in the one form that entries are matched against: ` lower case words `.
pub(super) struct Words(String);

impl Words {
    pub fn of(text: &str) -> Self {
        /// Longer than any label; bounds the work that a page can cause.
        const READ: usize = 400;
        let accent =
            |c: &char| matches!(c, '\u{300}'..='\u{36f}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}');
        let mut words = String::from(" ");
        let mut last = Script::Other;
        // Composed again, since a Japanese voicing mark makes another letter.
        for c in text.chars().take(READ).flat_map(char::to_lowercase).nfkd().filter(|c| !accent(c)).nfc() {
            let script = Script::of(c);
            if (script != last || script == Script::Symbol) && !words.ends_with(' ') {
                words.push(' ');
            }
            match c {
                'ß' => words.push_str("ss"),
                'ł' => words.push('l'),
                _ if script == Script::Other => {}
                _ => words.push(c),
            }
            last = script;
        }
        if !words.ends_with(' ') {
            words.push(' ');
        }
        Self(words)
    }

    /// For a control's name, which may quote the title of what it acts on.
    pub fn of_label(text: &str) -> Self {
        let unquoted = text.split(['"', '“', '”', '„', '«', '»', '「', '」']).step_by(2);
        let words = Self::of(&unquoted.collect::<Vec<_>>().join(" "));
        if words.has_letters() { words } else { Self::of(text) }
    }

    /// For ids and class names, where a capital starts a word.
    pub fn of_identifier(text: &str) -> Self {
        let mut spaced = String::with_capacity(text.len());
        for c in text.chars() {
            if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
                spaced.push(' ');
            }
            spaced.push(c);
        }
        Self::of(&spaced)
    }

    pub fn count(&self) -> usize {
        self.0.split_whitespace().count()
    }

    pub fn first(&self, count: usize) -> Self {
        Self(format!(" {} ", self.0.split_whitespace().take(count).collect::<Vec<_>>().join(" ")))
    }

    pub fn has_letters(&self) -> bool {
        self.0.contains(char::is_alphabetic)
    }

    /// The entries of the effects' lists that count where they stand.
    fn deeds(&self) -> Vec<Deed> {
        let text = self.without_harmless();
        let leads = |found: &Match| {
            let spaced = text[found.start()..].starts_with(' ');
            let before = &text[..found.start()];
            let after = &text[found.end() - usize::from(spaced)..];
            let topic = LISTS.topics.find_overlapping_iter(after).any(|topic| topic.start() == 0);
            // Chinese and Japanese put the verb anywhere.
            !(topic || spaced && before.contains(char::is_alphabetic))
        };
        let (finder, deeds) = &*DEEDS;
        let counting = |found: Match| Some(deeds[found.pattern()]).filter(|it| !it.is_noun || leads(&found));
        finder.find_overlapping_iter(&text).filter_map(counting).collect()
    }

    /// Whether a word that is only ever a deed stands anywhere.
    pub fn name_a_deed(&self) -> bool {
        self.deeds().iter().any(|deed| deed.asks && !deed.is_noun)
    }

    /// As [`Self::name_a_deed`], or they start with a word that may be a deed or a thing, and go on like a deed.
    pub fn read_as_a_deed(&self) -> bool {
        self.deeds().iter().any(|deed| deed.asks)
    }

    /// The strictest that they suggest.
    pub fn effect(&self) -> Option<Effect> {
        self.deeds().iter().filter_map(|deed| deed.effect).max()
    }

    pub fn name_more_than_signing_in(&self) -> bool {
        let is_more = |deed: &Deed| matches!(deed.effect, Some(Effect::Delete | Effect::Pay | Effect::Other));
        self.deeds().iter().any(is_more)
    }

    pub fn icon_effect(&self) -> Option<Effect> {
        self.strictest_of(&LISTS.icons)
    }

    /// What changing a field with this label does, if that is more than an edit.
    pub fn field_effect(&self) -> Option<Effect> {
        self.strictest_of(&LISTS.fields)
    }

    fn strictest_of(&self, lists: &[(Effect, AhoCorasick)]) -> Option<Effect> {
        lists.iter().filter(|(_, list)| list.is_match(&self.0)).map(|(effect, _)| *effect).max()
    }

    pub fn affirm(&self) -> bool {
        self.start_with_one_of(&LISTS.affirming)
    }

    pub fn only_show(&self) -> bool {
        self.start_with_one_of(&LISTS.showing) || self.speak_of_search()
    }

    pub fn open_an_editor(&self) -> bool {
        self.start_with_one_of(&LISTS.editing)
    }

    pub fn speak_of_signing_in(&self) -> bool {
        LISTS.signing_in.is_match(&self.0)
    }

    pub fn are_a_default_label(&self) -> bool {
        self.are_one_of(&LISTS.unnamed)
    }

    pub fn decline(&self) -> bool {
        self.are_one_of(&DESKTOP.declining)
    }

    pub fn start_like_a_command(&self) -> bool {
        self.start_with_one_of(&DESKTOP.commands)
    }

    pub fn start_with_the_clipboard(&self) -> bool {
        self.start_with_one_of(&DESKTOP.clipboard) || self.0.contains(" clipboard ")
    }

    fn are_one_of(&self, list: &AhoCorasick) -> bool {
        list.find_overlapping_iter(&self.0).any(|found| self.0[found.range()].trim() == self.0.trim())
    }

    /// Chinese and Japanese put the verb anywhere.
    fn start_with_one_of(&self, list: &AhoCorasick) -> bool {
        list.find_overlapping_iter(&self.0)
            .any(|found| found.start() == 0 || !self.0[found.start()..].starts_with(' '))
    }

    pub fn speak_of_search(&self) -> bool {
        LISTS.search.is_match(&self.0)
    }

    pub fn speak_of_a_message(&self) -> bool {
        LISTS.message.is_match(&self.0)
    }

    fn without_harmless(&self) -> String {
        let mut rest = String::with_capacity(self.0.len());
        LISTS.harmless.replace_all_with(&self.0, &mut rest, |_, _, rest| {
            rest.push_str(" x ");
            true
        });
        rest
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Spaced,
    Unspaced,
    Symbol,
    Other,
}

impl Script {
    fn of(c: char) -> Self {
        match c {
            '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' => Self::Unspaced,
            '\u{1f300}'..='\u{1faff}' => Self::Symbol,
            _ if c.is_alphanumeric() => Self::Spaced,
            _ => Self::Other,
        }
    }
}

/// An entry of an effect's list.
#[derive(Clone, Copy)]
struct Deed {
    effect: Option<Effect>,
    asks: bool,
    is_noun: bool,
}

static DEEDS: LazyLock<(AhoCorasick, Vec<Deed>)> = LazyLock::new(|| {
    let effects = Effect::ALL.into_iter().map(Some).chain([None]);
    let section = |effect: Option<Effect>| {
        entries(effect.map_or("unspecific", Effect::name)).map(move |entry| {
            let deed = Deed { effect, asks: !entry.contains('~'), is_noun: entry.contains('^') };
            (entry.trim_start_matches(['~', '^']), deed)
        })
    };
    let (words, deeds): (Vec<_>, _) = effects.flat_map(section).unzip();
    (finder(words.into_iter()), deeds)
});

struct Lists {
    topics: AhoCorasick,
    harmless: AhoCorasick,
    icons: [(Effect, AhoCorasick); 3],
    fields: [(Effect, AhoCorasick); 2],
    affirming: AhoCorasick,
    showing: AhoCorasick,
    editing: AhoCorasick,
    signing_in: AhoCorasick,
    unnamed: AhoCorasick,
    search: AhoCorasick,
    message: AhoCorasick,
}

static LISTS: LazyLock<Lists> = LazyLock::new(|| Lists {
    topics: list("topics"),
    harmless: list("harmless"),
    icons: [Effect::Delete, Effect::Send, Effect::Edit]
        .map(|effect| (effect, list(&format!("{effect} icons")))),
    fields: [(Effect::Pay, list("card fields")), (Effect::Account, list("account fields"))],
    affirming: list("affirming"),
    showing: list("showing"),
    editing: list("editing"),
    signing_in: list("signing in"),
    unnamed: list("unnamed"),
    search: list("search"),
    message: list("message"),
});

struct DesktopLists {
    commands: AhoCorasick,
    declining: AhoCorasick,
    clipboard: AhoCorasick,
}

static DESKTOP: LazyLock<DesktopLists> = LazyLock::new(|| DesktopLists {
    commands: list("commands"),
    declining: list("declining"),
    clipboard: list("clipboard"),
});

fn list(name: &str) -> AhoCorasick {
    finder(entries(name))
}

fn entries(name: &str) -> impl Iterator<Item = &'static str> + use<> {
    let heading = format!("[{name}]");
    let lines = include_str!("words.txt").lines().skip_while(move |line| *line != heading).skip(1);
    lines
        .take_while(|line| !line.is_empty())
        .flat_map(|line| line.split_once(':').map_or(line, |(_language, entries)| entries).split(','))
        .map(str::trim)
        .filter(|entry| !entry.is_empty())
}

fn finder<'a>(entries: impl Iterator<Item = &'a str>) -> AhoCorasick {
    let patterns = entries.map(|entry| {
        let Words(padded) = Words::of(entry);
        if entry.starts_with(|c| Script::of(c) == Script::Unspaced) {
            padded.trim().to_owned()
        } else if entry.ends_with('*') {
            padded.trim_end().to_owned()
        } else {
            padded
        }
    });
    // The default would spend milliseconds and megabytes on a table that short labels do not repay.
    let kind = Some(aho_corasick::AhoCorasickKind::ContiguousNFA);
    AhoCorasick::builder().kind(kind).build(patterns).expect("a few hundred short patterns")
}
