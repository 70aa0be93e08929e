//! Named steps: `[define.NAME]` in this file or in one that it imports, and `use`, which puts them in its place.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use super::entry::{self, Content, Entry, FileError, FileResult, advice};
use super::steps::main_key;
use crate::variables::{substitute, substitute_in_script};

pub const DEFINITION_KEYS: [&str; 2] = ["params", "steps"];
/// The limit on uses within uses, and on imports within imports. It ends a cycle.
const MAX_NESTING: usize = 16;
const MAX_STEPS: usize = 10_000;

pub type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

struct Definition {
    /// Each with its default, if it has one.
    params: Vec<(String, Option<String>)>,
    steps: Vec<Entry>,
    /// The file that it is imported from, by its real path.
    imported_from: Option<PathBuf>,
}

/// The variables that a file has, with those of its imports: each as its keys and texts, by name.
type Written = BTreeMap<String, Vec<(String, String)>>;

#[derive(Default)]
pub struct Definitions {
    named: BTreeMap<String, Definition>,
    /// The `vars` of imported files, as if they stood on the line of the import.
    pub vars: Vec<Entry>,
    pub errors: BTreeSet<FileError>,
}

impl Definitions {
    pub fn load(file: &Path, top: &Entry, read_file: ReadFile) -> Self {
        let mut definitions = Self::default();
        definitions.add(file, top, read_file, 0);
        definitions
    }

    fn add(&mut self, file: &Path, top: &Entry, read_file: ReadFile, depth: usize) -> Written {
        let (own, mut vars) = (written_vars(top), Written::new());
        for import in top.get("import").map_or(&[][..], Entry::list) {
            let imported = self.import(file, import, read_file, depth);
            for (name, value) in imported.map_err(|error| self.errors.insert(error)).into_iter().flatten() {
                if !own.contains_key(&name) && vars.get(&name).is_some_and(|other| *other != value) {
                    let fact = format!("two imports give the variable `{name}` different values");
                    self.errors
                        .insert(import.error(format!("{fact}; rename one, or set it under [vars] here")));
                }
                vars.insert(name, value);
            }
        }
        vars.extend(own);
        let imported_from = (depth > 0).then(|| file.canonicalize().unwrap_or_else(|_| file.to_owned()));
        let table = top.get("define");
        self.errors.extend(
            table.filter(|it| it.fields().is_empty()).map(|it| it.error("write it as [define.NAME]")),
        );
        for entry in table.map_or(&[][..], Entry::fields) {
            let defined =
                definition(entry, imported_from.clone()).and_then(|new| match self.named.get(&entry.key) {
                    // Two files may import the same third.
                    Some(old) if old.imported_from != new.imported_from => {
                        Err(entry.error(format!("`{}` is defined in an imported file too", entry.key)))
                    }
                    _ => Ok(self.named.insert(entry.key.clone(), new)),
                });
            self.errors.extend(defined.err());
        }
        vars
    }

    fn import(
        &mut self,
        file: &Path,
        import: &Entry,
        read_file: ReadFile,
        depth: usize,
    ) -> FileResult<Written> {
        if depth == MAX_NESTING {
            return Err(import.error("these files import each other"));
        }
        let path = file.with_file_name(import.words()?);
        let text = read_file(&path).and_then(|bytes| String::from_utf8(bytes).map_err(io::Error::other));
        let text = text.map_err(|error| import.error(format!("cannot read {}: {error}", path.display())))?;
        let parsed = entry::parse(&text);
        let mut top =
            parsed.map_err(|it| import.error(format!("{}:{}: {}", path.display(), it.line, it.message)))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        top.change_all(&|entry| {
            entry.origin = Some(format!("{name}:{}", entry.line));
            entry.line = import.line;
        });
        let known = self.errors.len();
        let vars = self.add(&path, &top, read_file, depth + 1);
        self.vars.extend(top.get("vars").cloned());
        // A cycle with two imports in it would otherwise be followed every way round.
        if self.errors.len() > known {
            Err(self.errors.first().cloned().expect("one was added"))
        } else {
            Ok(vars)
        }
    }

    /// Replaces each `use` in a list of steps, also within `together`.
    pub fn expand(&self, steps: &[Entry]) -> (Vec<Entry>, Vec<FileError>) {
        let mut expanded = Vec::new();
        let errors = steps.iter().filter_map(|step| self.expand_step(step, 0, &mut expanded).err()).collect();
        (expanded, errors)
    }

    fn expand_step(&self, step: &Entry, depth: usize, into: &mut Vec<Entry>) -> FileResult<()> {
        if into.len() == MAX_STEPS {
            return Err(step.error(format!("a scenario may have at most {MAX_STEPS} steps")));
        }
        let Some(name) = step.get("use") else {
            let mut step = step.clone();
            for field in step.fields_mut().iter_mut().filter(|field| field.key == "together") {
                let mut inner = Vec::new();
                field.list().iter().try_for_each(|step| self.expand_step(step, depth, &mut inner))?;
                field.content = Content::List(inner);
            }
            into.push(step);
            return Ok(());
        };
        main_key(step)?;
        let wanted = name.words()?;
        let definition = self.named.get(wanted).ok_or_else(|| {
            let known: Vec<&str> = self.named.keys().map(String::as_str).collect();
            let advice =
                if known.is_empty() { "add it or `import` it".to_owned() } else { advice(wanted, &known) };
            name.error(format!("there is no [define.{wanted}]; {advice}"))
        })?;
        if depth == MAX_NESTING {
            return Err(name.error(format!("`{wanted}` uses itself")));
        }
        let values = arguments(definition, name, step.get("with"))?;
        into.extend(
            step.get("as")
                .map(|agent| Entry { content: Content::Table(vec![agent.clone()]), ..step.clone() }),
        );
        definition.steps.iter().try_for_each(|inner| {
            let mut inner = inner.clone();
            inner.change_all(&|entry| {
                entry.line = if definition.imported_from.is_some() { step.line } else { entry.line };
                if let Content::Text(text) = &mut entry.content {
                    *text = if entry.key == "script" {
                        substitute_in_script(text, &values)
                    } else {
                        substitute(text, &values)
                    };
                }
            });
            self.expand_step(&inner, depth + 1, into)
        })
    }
}

fn written_vars(top: &Entry) -> Written {
    let part = |it: &Entry| (it.key.clone(), it.text().unwrap_or_default().to_owned());
    let vars = top.get("vars").map_or(&[][..], Entry::fields);
    vars.iter().map(|var| (var.key.clone(), var.walk().into_iter().map(part).collect())).collect()
}

fn definition(entry: &Entry, imported_from: Option<PathBuf>) -> FileResult<Definition> {
    entry.only("a definition", &DEFINITION_KEYS)?;
    let steps = entry.get("steps").ok_or_else(|| entry.error(format!("`{}` needs `steps`", entry.key)))?;
    let mut params = Vec::new();
    for param in entry.get("params").map_or(&[][..], Entry::list) {
        match param.content {
            Content::Table(_) => {
                params.extend(param.pairs()?.into_iter().map(|(name, usual)| (name, Some(usual))))
            }
            _ => params.push((param.words()?.to_owned(), None)),
        }
    }
    Ok(Definition { params, steps: steps.filled_list()?.to_vec(), imported_from })
}

fn arguments(
    definition: &Definition,
    name: &Entry,
    with: Option<&Entry>,
) -> FileResult<BTreeMap<String, String>> {
    let known: Vec<&str> = definition.params.iter().map(|(param, _)| &**param).collect();
    let (wanted, given) = (name.words()?, with.map_or(Ok(Vec::new()), Entry::pairs)?);
    with.map_or(Ok(()), |with| with.only(&format!("`{wanted}`"), &known))?;
    let value = |(param, usual): &(String, Option<String>)| {
        let value = given.iter().find(|(key, _)| key == param).map(|(_, value)| value).or(usual.as_ref());
        let missing = || name.error(format!("`{wanted}` needs `with = {{ {param} = … }}`"));
        Ok((param.clone(), value.ok_or_else(missing)?.clone()))
    };
    definition.params.iter().map(value).collect()
}
