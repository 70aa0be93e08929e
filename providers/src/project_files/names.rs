//! Helpers for the named entries of a project file.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use tabherd_config::text::excerpt;
use tabherd_config::{ErrorCode, SavedName, ToolError};

/// For `deserialize_with`. A block that was copied and not renamed would hide the first, which the
/// next write would lose.
pub(crate) fn no_name_twice<'de, D, K, V>(input: D) -> Result<BTreeMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Deserialize<'de> + Ord + fmt::Display,
    V: Deserialize<'de>,
{
    struct Names<K, V>(PhantomData<(K, V)>);

    impl<'de, K: Deserialize<'de> + Ord + fmt::Display, V: Deserialize<'de>> Visitor<'de> for Names<K, V> {
        type Value = BTreeMap<K, V>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("names and their values between { and }")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut all = BTreeMap::new();
            while let Some(name) = entries.next_key::<K>()? {
                if all.contains_key(&name) {
                    return Err(de::Error::custom(format_args!("\"{name}\" is there twice")));
                }
                all.insert(name, entries.next_value()?);
            }
            Ok(all)
        }
    }

    input.deserialize_map(Names(PhantomData))
}

/// The refusal lists the names that there are. `what` is their kind, such as `connection`.
pub(crate) fn find_named<'a, T>(
    all: &'a BTreeMap<SavedName, T>,
    name: &str,
    what: &str,
) -> Result<&'a T, ToolError> {
    all.get(name.trim()).ok_or_else(|| {
        let names = all.keys().map(SavedName::as_str).collect::<Vec<_>>().join(", ");
        let names = if names.is_empty() { "none".to_owned() } else { excerpt(&names, 2000) };
        ErrorCode::NotFound.because(format!("There is no {what} of that name. There are: {names}."))
    })
}

pub(crate) fn remove_named<T>(
    all: &mut BTreeMap<SavedName, T>,
    name: &str,
    what: &str,
) -> Result<T, ToolError> {
    find_named(all, name, what)?;
    Ok(all.remove(name.trim()).expect("it has just been found"))
}
