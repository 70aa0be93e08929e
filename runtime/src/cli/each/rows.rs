//! Reads the rows, and refuses any that no run could have before the first begins.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;
use tabherd_flow::variables::names_in;
use tabherd_protocol::api::runs::NewRun;

use super::ledger::{Key, key_of};

pub struct Row {
    pub line: usize,
    /// It follows from the values, so rows can be added and moved between two attempts.
    pub key: Key,
    /// With those of `--var`.
    pub vars: BTreeMap<String, String>,
}

pub async fn read(file: &Path, order: &NewRun) -> Result<Vec<Row>> {
    let shown = file.display();
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {shown}"))?;
    let parsed = tabherd_flow::rows::parse(&shown.to_string(), &bytes);
    let parsed = parsed.map_err(|error| anyhow!("{shown}:{}: {}", error.line, error.message))?;
    let used = names_in(&order.goal).chain(order.url.iter().flat_map(|url| names_in(url)));
    let wanted = used.filter(|name| !order.vars.contains_key(*name)).unique().collect_vec();
    if wanted.is_empty() {
        bail!(
            "the goal uses no column of {shown}, so all rows would do the same; write ${{COLUMN}} in it, within single quotes"
        );
    }
    let (mut rows, mut copies) = (Vec::with_capacity(parsed.len()), HashMap::<Key, usize>::new());
    for tabherd_flow::rows::Row { line, values: mut vars } in parsed {
        for name in &wanted {
            let column = vars.keys().filter(|column| column.to_lowercase() == name.to_lowercase());
            let Some(column) = column.min_by_key(|column| column != name).cloned() else {
                bail!("{shown}:{line}: there is no column `{name}`; there are: {}", vars.keys().join(", "));
            };
            let value = vars.remove(&column).unwrap_or_default();
            vars.insert((*name).to_owned(), value);
        }
        if let Some(name) = order.vars.keys().find(|name| vars.contains_key(*name)) {
            bail!("{shown}:{line}: `{name}` is both a column and a --var; leave one out");
        }
        vars.extend(order.vars.clone());
        // A column that only notes how far the work has come may change.
        let values = wanted.iter().map(|name| &vars[*name]).collect_vec();
        let copy = copies.entry(key_of(&values)).and_modify(|copy| *copy += 1).or_default();
        let key = key_of(&(values, copy));
        let mut own = NewRun { goal: order.goal.clone(), url: order.url.clone(), vars, ..NewRun::default() };
        tabherd_actors::run::check(&mut own)
            .await
            .map_err(|error| anyhow!("{shown}:{line}: {}", error.message))?;
        rows.push(Row { line, key, vars: own.vars });
    }
    Ok(rows)
}
