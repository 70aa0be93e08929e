//! What the words of a request's path or operation say that it does. Programmers name these in
//! English, whatever language the page is in.

use tabherd_config::Effect;

/// Each says that the request writes.
const VERBS: [(Effect, &str); 7] = [
    (Effect::Account, "grant revoke promote demote impersonate signup register"),
    (Effect::Pay, "pay buy purchase refund donate withdraw"),
    (
        Effect::Delete,
        "delete del remove destroy trash purge drop truncate erase wipe discard cancel uninstall",
    ),
    (Effect::Other, "exec execute run invoke deploy restart reboot shutdown kill logout signout logoff"),
    (Effect::Send, "send publish invite reply forward share notify tweet"),
    (Effect::Upload, "upload attach"),
    (
        Effect::Edit,
        "save autosave create add insert update set put write store move rename copy clone duplicate toggle mark \
         activate deactivate enable disable install upgrade approve reject spam archive restore revert reset \
         submit confirm commit merge assign vote like star follow block ban pin close reopen apply change import \
         reorder accept decline unsubscribe modify patch upsert mkdir",
    ),
];

/// As the name of an address, these act at once. Other verbs mostly open a form, or are nouns as well.
const COMMANDS: &str = "delete del remove destroy trash purge erase wipe truncate uninstall cancel toggle activate \
    deactivate enable disable approve reject ban unban restore unpublish unsubscribe revoke";
/// These do too, where a script calls the address.
const SCRIPT_COMMANDS: &str = "save set send publish pay buy refund mark vote upvote downvote like unlike follow \
    unfollow restart reboot shutdown kill";
/// Among those, these are also nouns. With nothing to act on, `/trash` and `/follow_requests` are lists.
const NOUNS_TOO: &str = "trash ban set pay refund mark vote like follow";
/// These act where a script sends them text.
const STORING: &str = "add create insert update write submit rename move mkdir exec execute run";
/// Beside a verb, these name what is shown about it.
const ABOUT: &str =
    "confirm confirmation form dialog modal popup page check status state log logs options count";

/// What a write to such a thing does. They alone do not say that the request writes.
const NOUNS: [(Effect, &str); 3] = [
    (
        Effect::Account,
        "password passwords passwd 2fa mfa totp role roles permission permissions keys apikey tokens",
    ),
    (Effect::Pay, "checkout payment payments charge charges orders transfer transfers subscriptions"),
    (Effect::Send, "comment comments message messages replies invitation invitations mail email sms"),
];

/// They only look at what they are given, so even a statement that would write is not run.
const INSPECTING: &str = "lint linter validate validation preview suggest suggestion suggestions autocomplete \
    autocompletion typeahead completions highlight markup markdown render spellcheck inspect diff";
/// They only read, wherever in a short path they stand.
const READING: &str = "search msearch lookup export download navigation datatable datatables";
/// They mean reading only as the last word of a path, or in an operation.
const WEAKLY_READING: &str = "get list query find fetch load show view count filter browse stat info describe \
    history poll refresh readdir exists details";
/// An operation that ends in one of these reads too, as `userlist` does.
const READING_ENDINGS: &str = "search list details info preview";
/// These are also things that people make and name.
const MADE: &str = "list view filter poll query";
/// These put something on a list.
const LISTING: &str = "blacklist whitelist blocklist allowlist denylist wishlist watchlist shortlist waitlist playlist \
    checklist unlist delist relist enlist research";
/// They keep a connection or a lock alive, or count visits.
const HOUSEKEEPING: &str = "heartbeat keepalive ping pong ack presence typing";
const TELEMETRY: &str =
    "analytics telemetry metrics collect track tracking beacon rum envelope pageview impression";
/// Over a socket, these open the conversation or choose what to hear of.
const CONNECTING: &str =
    "handshake hello init connect join leave sub unsub subscribe unsubscribe auth resize";

/// After a verb, these make another word of it: `publishing`, `assignment`, `changelog`.
const ENDINGS: &str = "ers ors ing ings ion ions ment ments able ted ting ance log logs set sets";

pub(super) fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| entry == word)
}

/// The lower-case words of an identifier or a path.
pub(super) struct Identifier(Vec<String>);

impl Identifier {
    pub fn of(text: &str) -> Self {
        let mut spaced = String::with_capacity(text.len());
        let mut last = ' ';
        for c in text.chars().take(400) {
            if c.is_uppercase() && last.is_lowercase() {
                spaced.push(' ');
            }
            spaced.extend(if c.is_alphanumeric() { c } else { ' ' }.to_lowercase());
            last = c;
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub fn word_count(&self) -> usize {
        self.0.len()
    }

    fn has_one_of(&self, list: &str) -> bool {
        self.0.iter().any(|word| has(list, word))
    }

    /// Renewing or giving up an editor's lock changes nothing that anyone keeps.
    fn tends_a_lock(&self) -> bool {
        self.0.last().is_some_and(|word| word == "lock") && self.has_one_of("remove release refresh renew")
    }

    /// The strictest that a verb in it suggests. Undoing something is an edit.
    pub fn verb_effect(&self) -> Option<Effect> {
        if self.tends_a_lock() {
            return None;
        }
        let effect = |word: &String| {
            let named = |word| {
                VERBS.iter().find(|(_, verbs)| verbs.split_whitespace().any(|it| is_form_of(word, it)))
            };
            let undone = || word.strip_prefix("un").and_then(named).map(|_| Effect::Edit);
            named(word).map(|(effect, _)| *effect).or_else(undone)
        };
        self.0.iter().filter_map(effect).max()
    }

    /// Whether it is one of `verbs`, alone or before its object, as in `deleteUser`.
    fn is_imperative(&self, verbs: &str) -> bool {
        let is_run_together = |word: &str| has(verbs, "delete") && is_form_of(word, "delete");
        self.0.len() <= 2
            && self.0.first().is_some_and(|word| has(verbs, word) || is_run_together(word))
            && !(self.reads() || self.has_one_of(ABOUT) || self.keeps_alive())
    }

    pub fn commands(&self) -> bool {
        self.is_imperative(COMMANDS)
    }

    pub fn commands_a_script(&self) -> bool {
        self.is_imperative(SCRIPT_COMMANDS)
    }

    pub fn may_be_a_noun(&self) -> bool {
        self.0.first().is_some_and(|word| has(NOUNS_TOO, word))
    }

    pub fn ends_with(&self, word: &str) -> bool {
        self.0.last().is_some_and(|last| last == word)
    }

    pub fn stores(&self) -> bool {
        self.is_imperative(STORING)
    }

    pub fn is_a_made_thing(&self) -> bool {
        self.0.len() == 1 && self.has_one_of(MADE)
    }

    pub fn noun_effect(&self) -> Option<Effect> {
        NOUNS.iter().find(|(_, nouns)| self.has_one_of(nouns)).map(|(effect, _)| *effect)
    }

    pub fn only_inspects(&self) -> bool {
        self.has_one_of(INSPECTING)
    }

    pub fn plainly_reads(&self) -> bool {
        self.only_inspects() || self.has_one_of(READING) || self.has_one_of(TELEMETRY)
    }

    pub fn reads(&self) -> bool {
        self.plainly_reads() || self.has_one_of(WEAKLY_READING) || self.0.join("").contains("readfile")
    }

    /// As [`Self::reads`], for the name of an operation. In a path such a word may be a thing that is written to.
    pub fn reads_as_operation(&self) -> bool {
        let ends_reading =
            |word: &str| READING_ENDINGS.split_whitespace().any(|ending| word.ends_with(ending));
        self.reads()
            || matches!(&self.0[..], [word] if word == "index" || ends_reading(word) && !has(LISTING, word))
    }

    pub fn keeps_alive(&self) -> bool {
        self.tends_a_lock() || self.has_one_of(HOUSEKEEPING) || self.0.join("").contains("keepalive")
    }

    pub fn connects(&self) -> bool {
        let others = Self(self.0.iter().filter(|word| !has(CONNECTING, word)).cloned().collect());
        self.has_one_of(CONNECTING) && others.verb_effect().is_none()
    }
}

/// Also where it is run together with its object, as in `deletecomment`.
fn is_form_of(word: &str, verb: &str) -> bool {
    const MIN_COMPOUND_VERB: usize = 5;
    let object = word.strip_prefix(verb);
    object.is_some_and(|rest| {
        rest.is_empty() || verb.len() >= MIN_COMPOUND_VERB && rest.len() > 2 && !has(ENDINGS, rest)
    })
}
