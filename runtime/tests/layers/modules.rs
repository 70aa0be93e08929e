//! Finds which of a crate's top-level modules name which others. It reads tokens, so it sees paths
//! inside macro calls, and none in comments or strings. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::TokenTree::{self, Group, Ident, Punct};
use proc_macro2::{Delimiter, TokenStream};

/// Stands for the items that `lib.rs` itself defines.
const ROOT: &str = "lib";

/// A path in the source, made absolute.
struct Mention {
    /// The module that it is written in.
    place: Vec<String>,
    path: Vec<String>,
    /// The name that a `use` gives it.
    name: String,
    is_reexport: bool,
}

/// For each module, those that it depends on, with one place that shows it.
pub struct ModuleGraph(BTreeMap<String, BTreeMap<String, String>>);

impl ModuleGraph {
    pub fn read(source: &Path) -> Self {
        let mut scanner = Scanner { source, modules: BTreeSet::new(), mentions: Vec::new() };
        scanner.scan(tokenize(&source.join("lib.rs")), &[]);
        let Scanner { modules, mentions, .. } = scanner;
        // What the root imports can be named as `crate::Name`, and still belongs to its module.
        let mut owners: BTreeMap<&str, &str> = modules.iter().map(|name| (&**name, &**name)).collect();
        for import in mentions.iter().filter(|it| it.place.is_empty() && modules.contains(&it.path[0])) {
            assert!(
                import.name != "*",
                "{} must name what it takes from {}",
                source.display(),
                import.path[0]
            );
            owners.entry(&import.name).or_insert(&import.path[0]);
        }
        let mut graph = BTreeMap::<_, BTreeMap<_, _>>::new();
        for Mention { place, path, is_reexport, .. } in &mentions {
            let user = place.first().map_or(ROOT, String::as_str);
            let used = match &*path[0] {
                _ if user == ROOT && *is_reexport => continue,
                "*" => owners.values().copied().collect(),
                name => vec![owners.get(name).copied().unwrap_or(ROOT)],
            };
            for used in used.into_iter().filter(|&used| used != user) {
                let place = if place.is_empty() { ROOT.to_owned() } else { place.join("::") };
                let evidence = format!("  {place} names crate::{}\n", path.join("::"));
                graph.entry(user.to_owned()).or_default().entry(used.to_owned()).or_insert(evidence);
            }
        }
        Self(graph)
    }

    /// One of the shortest cycles, as a line for each step.
    pub fn cycle(&self) -> Option<String> {
        self.0.keys().filter_map(|module| self.cycle_through(module)).min_by_key(|it| it.lines().count())
    }

    fn cycle_through(&self, start: &str) -> Option<String> {
        let (mut queue, mut seen) = (VecDeque::from([(start, String::new())]), BTreeSet::new());
        while let Some((module, steps)) = queue.pop_front() {
            for (next, evidence) in self.0.get(module).into_iter().flatten() {
                if next == start {
                    return Some(steps + evidence);
                }
                if seen.insert(next) {
                    queue.push_back((next, format!("{steps}{evidence}")));
                }
            }
        }
        None
    }
}

struct Scanner<'a> {
    source: &'a Path,
    modules: BTreeSet<String>,
    mentions: Vec<Mention>,
}

impl Scanner<'_> {
    fn scan(&mut self, tokens: TokenStream, place: &[String]) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let (mut rest, mut is_public) = (&tokens[..], false);
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (Punct(_), [Group(attribute), item @ ..]) if is_for_tests(attribute) => {
                    item.iter().position(ends_item).map_or(&[], |end| &item[end + 1..])
                }
                (Ident(word), [Ident(name), body, after @ ..]) if word == "mod" => {
                    self.scan_module([place, &[name.to_string()]].concat(), body);
                    after
                }
                (Ident(word), [Punct(a), Punct(b), ..]) if [a.as_char(), b.as_char()] == [':'; 2] => {
                    let is_in_crate = place.is_empty() || word == "crate" || word == "super";
                    let (paths, after) = expand(rest, place.to_vec());
                    let paths = paths.into_iter().filter(|(path, _)| is_in_crate && !path.is_empty());
                    self.mentions.extend(paths.map(|(path, name)| Mention {
                        place: place.to_vec(),
                        path,
                        name,
                        is_reexport: is_public,
                    }));
                    after
                }
                (Group(group), _) => {
                    self.scan(group.stream(), place);
                    after
                }
                _ => after,
            };
            is_public = match first {
                Ident(word) => word == "pub" || is_public && word == "use",
                other => is_public && matches!(other, Group(_)),
            };
        }
    }

    fn scan_module(&mut self, module: Vec<String>, body: &TokenTree) {
        let folder = self.source.join(module.join("/"));
        let tokens = match body {
            Group(inline) => inline.stream(),
            _ if folder.join("mod.rs").exists() => tokenize(&folder.join("mod.rs")),
            _ => tokenize(&folder.with_extension("rs")),
        };
        self.modules.insert(module[0].clone());
        self.scan(tokens, &module);
    }
}

fn tokenize(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display())).parse().unwrap()
}

fn is_for_tests(attribute: &proc_macro2::Group) -> bool {
    attribute.delimiter() == Delimiter::Bracket && attribute.to_string().replace(' ', "") == "[cfg(test)]"
}

fn ends_item(token: &TokenTree) -> bool {
    match token {
        Group(group) => group.delimiter() == Delimiter::Brace,
        Punct(mark) => mark.as_char() == ';',
        _ => false,
    }
}

/// The paths of the use tree at the start of `tokens`, each with its name, and the tokens after it.
fn expand(tokens: &[TokenTree], mut path: Vec<String>) -> (Vec<(Vec<String>, String)>, &[TokenTree]) {
    let [first, rest @ ..] = tokens else { return (Vec::new(), tokens) };
    if let Group(group) = first {
        let inner: Vec<TokenTree> = group.stream().into_iter().collect();
        let trees = inner.split(|token| matches!(token, Punct(mark) if mark.as_char() == ','));
        return (trees.flat_map(|tree| expand(tree, path.clone()).0).collect(), rest);
    }
    match &*first.to_string() {
        "crate" => path.clear(),
        "super" => drop(path.pop()),
        "self" => {}
        segment => path.push(segment.to_owned()),
    }
    let name = match rest {
        [Punct(a), Punct(b), rest @ ..] if [a.as_char(), b.as_char()] == [':'; 2] => {
            return expand(rest, path);
        }
        [Ident(word), alias, ..] if word == "as" => alias.to_string(),
        _ => path.last().cloned().unwrap_or_default(),
    };
    (vec![(path, name)], rest)
}
