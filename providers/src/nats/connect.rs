//! From the `[cluster]` table to a connection.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::{ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use percent_encoding::percent_decode_str;
use secrecy::zeroize::Zeroizing;
use tabherd_config::Scrubber;
use tabherd_config::settings::ClusterSettings;

use super::{ClusterKey, Nats, REQUEST_TIMEOUT, failed};
use crate::store::StoreError;

/// A connection that is silent for three of these is made anew, perhaps to another server.
const PING_INTERVAL: Duration = Duration::from_secs(1);
/// Backing off would spend the lease on waiting.
const RECONNECT_DELAY: Duration = Duration::from_millis(200);
const MAX_FILE_BYTES: u64 = 1 << 20;

impl Nats {
    /// Paths that are not absolute start from `home`.
    pub async fn connect(
        settings: &ClusterSettings,
        home: &Path,
        scrubber: &Scrubber,
    ) -> Result<Self, StoreError> {
        let (Some(urls), Some(key_file)) = (&settings.nats_url, &settings.key_file) else {
            return Err(failed("[cluster] needs both nats_url and key_file"));
        };
        let key = ClusterKey::new(&read("key_file", &home.join(key_file))?)?;
        let addresses: Vec<ServerAddr> = (urls.split(',').map(|url| url.trim().parse().ok()))
            .collect::<Option<_>>()
            // The address is not repeated, since it may hold a password.
            .ok_or_else(|| failed("cluster.nats_url is not an address such as nats://127.0.0.1:4222"))?;
        let options = ConnectOptions::new()
            .name("tabherd")
            .ping_interval(PING_INTERVAL)
            .connection_timeout(REQUEST_TIMEOUT)
            .reconnect_delay_callback(|attempts| RECONNECT_DELAY * u32::from(attempts > 1))
            .event_callback(async |event| match event {
                Event::Connected => tracing::info!("connected to NATS"),
                Event::ClientError(error) => tracing::debug!(%error, "NATS cannot be reached"),
                event => tracing::warn!(%event, "the connection to NATS has trouble"),
            });
        let options = with_credentials(options, settings, home, &addresses[0], scrubber)?;
        let client = with_tls(options, settings, home)?.connect(&addresses[..]).await.map_err(|error| {
            let advice = match error.kind() {
                ConnectErrorKind::Authentication | ConnectErrorKind::AuthorizationViolation => {
                    "cluster.credentials_file"
                }
                ConnectErrorKind::Tls => "the cluster.tls_ settings",
                _ if error.to_string().contains("certificate") => "the cluster.tls_ settings",
                _ => "cluster.nats_url, and that the server runs",
            };
            let at = format!("{}:{}", addresses[0].host(), addresses[0].port());
            failed(format!("there is no connection to NATS at {at} ({error}); check {advice}"))
        })?;
        // A single server would take the new count for a stream that exists, and keep one copy.
        if settings.replicas > Some(1) && client.server_info().cluster.is_none() {
            return Err(failed("cluster.replicas is above 1, and this NATS server is on its own"));
        }
        let mut jetstream = async_nats::jetstream::new(client.clone());
        jetstream.set_timeout(REQUEST_TIMEOUT);
        Ok(Self { client, jetstream, key, replicas: settings.replicas })
    }
}

fn read(setting: &str, path: &Path) -> Result<Zeroizing<Vec<u8>>, StoreError> {
    let mut bytes = Zeroizing::new(Vec::new());
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
        Ok(size) if (size as u64) < MAX_FILE_BYTES => Ok(bytes),
        Ok(_) => Err(failed(format!("cluster.{setting}: {} is 1 MiB or more", path.display()))),
        Err(error) => Err(failed(format!("cluster.{setting}: {}: {error}", path.display()))),
    }
}

/// The file holds a NATS `.creds` file, a seed, `USER:PASSWORD` or a token. So may the address.
fn with_credentials(
    options: ConnectOptions,
    settings: &ClusterSettings,
    home: &Path,
    address: &ServerAddr,
    scrubber: &Scrubber,
) -> Result<ConnectOptions, StoreError> {
    const SEED_LENGTH: usize = 58;
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let text = match (&settings.credentials_file, address.username(), address.password()) {
        (Some(file), ..) => {
            String::from_utf8_lossy(&read("credentials_file", &home.join(file))?).into_owned()
        }
        (None, Some(user), Some(password)) => format!("{}:{}", decoded(user), decoded(password)),
        (None, Some(token), None) => decoded(token),
        (None, None, _) => return Ok(options),
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.contains("BEGIN NATS USER JWT") {
        // The parser wants the line end that was just trimmed.
        let parsed = options.credentials(&format!("{text}\n"));
        return parsed.map_err(|error| failed(format!("cluster.credentials_file: {error}")));
    }
    let (options, secret) = match text.split_once(':') {
        _ if text.is_empty() => return Err(failed("cluster.credentials_file is empty")),
        Some((user, password)) => (options.user_and_password(user.to_owned(), password.to_owned()), password),
        None if text.starts_with("SU") && text.len() == SEED_LENGTH => (options.nkey(text.to_owned()), text),
        None => (options.token(text.to_owned()), text),
    };
    // A short one, such as a trial's `test`, would tear up ordinary text.
    if secret.len() >= 12 {
        scrubber.add(&secret.into());
    }
    Ok(options)
}

fn with_tls(
    mut options: ConnectOptions,
    settings: &ClusterSettings,
    home: &Path,
) -> Result<ConnectOptions, StoreError> {
    let readable = |setting, file: &PathBuf| read(setting, &home.join(file)).map(|_| home.join(file));
    if let Some(file) = &settings.tls_ca_file {
        options = options.add_root_certificates(readable("tls_ca_file", file)?).require_tls(true);
    }
    match (&settings.tls_cert_file, &settings.tls_key_file) {
        (None, None) => Ok(options),
        (Some(certificate), Some(key)) => Ok(options
            .add_client_certificate(readable("tls_cert_file", certificate)?, readable("tls_key_file", key)?)
            .require_tls(true)),
        _ => Err(failed("cluster.tls_cert_file and cluster.tls_key_file go together")),
    }
}
