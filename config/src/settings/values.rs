//! Checks that run while a value is being read, so that a refusal carries its line.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
use url::Url;

struct Within<const MIN: i64, const MAX: i64>;

impl<const MIN: i64, const MAX: i64> Visitor<'_> for Within<MIN, MAX> {
    type Value = i64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from {MIN} to {MAX}")
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<i64, E> {
        if (MIN..=MAX).contains(&number) {
            Ok(number)
        } else {
            Err(E::invalid_value(Unexpected::Signed(number), &self))
        }
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<i64, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }
}

pub(super) fn within<'de, D, T, const MIN: i64, const MAX: i64>(input: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<i64, Error: fmt::Display>,
{
    T::try_from(input.deserialize_i64(Within::<MIN, MAX>)?).map_err(de::Error::custom)
}

pub(super) fn some_within<'de, D, T, const MIN: i64, const MAX: i64>(input: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: TryFrom<i64, Error: fmt::Display>,
{
    within::<D, T, MIN, MAX>(input).map(Some)
}

pub(super) fn proxy<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    let url = Url::parse(&text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https" | "socks4" | "socks5") && url.has_host())
        // The address is not repeated, since people put passwords in them.
        .ok_or_else(|| {
            de::Error::custom("expected an address such as http://proxy:3128 or socks5://proxy:1080")
        })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(de::Error::custom("the browser takes no user name or password in a proxy's address"));
    }
    Ok(Some(format!("{}://{}", url.scheme(), url.authority())))
}

pub(super) fn header_value<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    let is_printable = text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    if text.trim().is_empty() || text.len() > 1000 || !is_printable {
        return Err(de::Error::custom("expected one line of 1 to 1000 ASCII characters"));
    }
    Ok(Some(text))
}

pub(super) mod duration {
    use std::time::Duration;

    use serde::Serializer;

    use super::*;

    struct Text;

    impl Visitor<'_> for Text {
        type Value = Duration;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a duration with its unit, such as \"30s\" or \"15m\"")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
            crate::parse_duration(text).map_err(E::custom)
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
        input.deserialize_str(Text)
    }

    pub fn serialize<S: Serializer>(duration: &Duration, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(&crate::format_duration(*duration))
    }
}
