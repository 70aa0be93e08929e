//! Time-based one-time codes (RFC 6238).

use std::time::{SystemTime, UNIX_EPOCH};

use ring::hmac;
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

#[derive(Debug, Clone)]
pub struct Totp {
    key: hmac::Key,
    digits: u32,
    period: u64,
    /// The base32 text, for the scrubber.
    pub(super) seed: SecretString,
}

impl Totp {
    /// Takes a base32 seed as sites show it, or the `otpauth://` address from their QR code.
    pub(super) fn parse(text: &SecretString) -> Result<Self, &'static str> {
        let text = text.expose_secret().trim();
        let address = Url::parse(text).ok();
        if address.as_ref().is_some_and(|url| url.scheme() != "otpauth" || url.host_str() != Some("totp")) {
            return Err("an address must start with otpauth://totp/");
        }
        let option = |name: &str, default: &str| {
            let found = address.as_ref().and_then(|url| url.query_pairs().find(|(key, _)| key == name));
            found.map_or(default.to_owned(), |(_, value)| value.into_owned())
        };
        let seed = Zeroizing::new(option("secret", text).replace([' ', '-', '='], "").to_uppercase());
        // Sites draw seeds as letters, so the last one's spare bits are often not zero.
        let mut base32 = data_encoding::BASE32_NOPAD.specification();
        base32.check_trailing_bits = false;
        let bytes = base32.encoding().ok().and_then(|base32| base32.decode(seed.as_bytes()).ok());
        let bytes =
            bytes.filter(|bytes| bytes.len() >= 10).ok_or("it is not 16 or more base32 characters")?;
        let algorithm = match option("algorithm", "SHA1").to_uppercase().as_str() {
            "SHA1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            "SHA256" => hmac::HMAC_SHA256,
            "SHA512" => hmac::HMAC_SHA512,
            _ => return Err("its algorithm is not SHA1, SHA256 or SHA512"),
        };
        let digits = option("digits", "6").parse().ok().filter(|digits| (6..=8).contains(digits));
        let period = option("period", "30").parse().ok().filter(|period| *period > 0);
        Ok(Self {
            key: hmac::Key::new(algorithm, &Zeroizing::new(bytes)),
            digits: digits.ok_or("its digits are not 6, 7 or 8")?,
            period: period.ok_or("its period is not a number of seconds")?,
            seed: seed.as_str().into(),
        })
    }

    pub fn code_at(&self, time: SystemTime) -> SecretString {
        let step = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() / self.period;
        let tag = hmac::sign(&self.key, &step.to_be_bytes());
        let tag = tag.as_ref();
        let at = usize::from(tag[tag.len() - 1] & 0xf);
        let number = u32::from_be_bytes([tag[at] & 0x7f, tag[at + 1], tag[at + 2], tag[at + 3]]);
        format!("{:0width$}", number % 10u32.pow(self.digits), width = self.digits as usize).into()
    }
}
