//! Where a database is. An address that does not parse is never repeated: it may hold a password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use derive_more::Display;
use percent_encoding::percent_decode_str;
use secrecy::SecretString;
use url::{ParseError, Url};

const MAX_ADDRESS_BYTES: usize = 1500;
const FORMS: &str =
    "write sqlite:///path/to/file, postgres://USER:PASSWORD@HOST/NAME or mysql://USER:PASSWORD@HOST/NAME";
const ESCAPING: &str = "in a password, write / as %2F, ? as %3F, # as %23 and @ as %40";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display)]
pub enum Engine {
    #[display("SQLite")]
    Sqlite,
    #[display("PostgreSQL")]
    Postgres,
    #[display("MySQL or MariaDB")]
    MySql,
}

/// It is displayed without its password.
#[derive(Debug, Clone)]
pub enum Address {
    File(PathBuf),
    Server(Box<Server>),
}

#[derive(Debug, Clone)]
pub struct Server {
    pub(super) engine: Engine,
    shown: Url,
    pub(super) user: String,
    pub(super) password: Option<SecretString>,
    pub(super) host: String,
    pub(super) port: u16,
    /// Is used instead of the host and port.
    pub(super) socket: Option<PathBuf>,
    pub(super) database: Option<String>,
    /// `sslmode`, `sslrootcert`, `sslcert`, `sslkey`, `options`, `channel_binding` and `schema`.
    pub(super) settings: BTreeMap<&'static str, String>,
}

impl Address {
    /// Whether it would be another database on another machine.
    pub(super) fn is_local(&self) -> bool {
        let Self::Server(server) = self else { return true };
        let host = server.host.to_ascii_lowercase();
        server.socket.is_some()
            || host.trim_end_matches('.').rsplit('.').next() == Some("localhost")
            || host
                .parse::<std::net::IpAddr>()
                .is_ok_and(|ip| ip.to_canonical().is_loopback() || ip.is_unspecified())
    }

    pub fn engine(&self) -> Engine {
        match self {
            Self::File(_) => Engine::Sqlite,
            Self::Server(server) => server.engine,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => {
                write!(f, "sqlite://{}", path.to_string_lossy().replace('%', "%25").replace('?', "%3F"))
            }
            Self::Server(server) => server.shown.fmt(f),
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let text = text.strip_prefix("jdbc:").unwrap_or(text);
        if text.len() > MAX_ADDRESS_BYTES || text.contains(char::is_control) {
            return Err(format!("an address is one line of at most {MAX_ADDRESS_BYTES} bytes"));
        }
        if text.starts_with('/') {
            return Ok(Self::File(text.into()));
        }
        let (scheme, rest) = text.split_once(':').ok_or(FORMS)?;
        // Other libraries name their driver after a plus.
        let engine = match scheme.split('+').next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "sqlite" | "sqlite3" | "file" => return file(rest).map(Self::File),
            "postgres" | "postgresql" => Engine::Postgres,
            "mysql" | "mariadb" => Engine::MySql,
            _ => return Err(FORMS.to_owned()),
        };
        Server::parse(engine, text).map(|server| Self::Server(Box::new(server)))
    }
}

fn file(rest: &str) -> Result<PathBuf, String> {
    let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
    if !["", "mode=ro", "mode=rw", "mode=rwc"].contains(&query) {
        return Err("a SQLite address takes no options".to_owned());
    }
    let path = decoded(path.strip_prefix("//").unwrap_or(path))?;
    if !path.starts_with('/') {
        return Err("give the file's absolute path, as in sqlite:///home/ada/shop.db".to_owned());
    }
    Ok(path.into())
}

fn decoded(text: &str) -> Result<String, String> {
    let text = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains(char::is_control));
    text.map(String::from)
        .ok_or_else(|| "a % in it does not stand for text; write % itself as %25".to_owned())
}

impl Server {
    fn parse(engine: Engine, text: &str) -> Result<Self, String> {
        let url = match Url::parse(text) {
            // A socket's address has a user and no host.
            Err(ParseError::EmptyHost) => Url::parse(&text.replacen("@/", "@localhost/", 1)),
            other => other,
        };
        // What follows an unescaped mark in a password would pass for the rest of the address.
        let is_whole = |url: &Url| {
            !(url.path().contains('@') || url.query().is_some_and(|query| query.contains('@')))
                && url.fragment().is_none()
                && url.has_authority()
        };
        let url = url.ok().filter(is_whole).ok_or_else(|| format!("{FORMS}; {ESCAPING}"))?;
        let mut server = Self {
            engine,
            shown: url.clone(),
            user: decoded(url.username())?,
            password: url.password().map(decoded).transpose()?.map(Into::into),
            host: decoded(url.host_str().unwrap_or_default().trim_matches(['[', ']']))?,
            port: url.port().unwrap_or(if engine == Engine::Postgres { 5432 } else { 3306 }),
            socket: None,
            database: Some(decoded(url.path().trim_start_matches('/'))?).filter(|name| !name.is_empty()),
            settings: BTreeMap::new(),
        };
        let mut shown = Vec::new();
        for pair in url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let key = key.to_ascii_lowercase().replace(['-', '_'], "");
            server.set(&key, decoded(value)?)?;
            shown.extend((key != "password").then_some(pair));
        }
        server.shown.set_query(Some(shown.join("&").as_str()).filter(|query| !query.is_empty()));
        // It fails only for an address that can have no password.
        let _ = server.shown.set_password(None);
        if server.host.starts_with('/') {
            let folder = PathBuf::from(std::mem::take(&mut server.host));
            server.socket = Some(match engine {
                Engine::Postgres => folder.join(format!(".s.PGSQL.{}", server.port)),
                _ => folder,
            });
        }
        if server.host.is_empty() {
            server.host = "localhost".to_owned();
        }
        if server.user.is_empty() {
            return Err("name the user, as in postgres://USER@HOST/NAME".to_owned());
        }
        Ok(server)
    }

    fn set(&mut self, key: &str, value: String) -> Result<(), String> {
        let setting = match key {
            "sslmode" => "sslmode",
            "sslrootcert" | "sslca" => "sslrootcert",
            "sslcert" => "sslcert",
            "sslkey" => "sslkey",
            "options" if self.engine == Engine::Postgres => "options",
            "schema" if self.engine == Engine::Postgres => "schema",
            "channelbinding" if self.engine == Engine::Postgres => match &*value {
                "disable" | "prefer" | "require" => "channel_binding",
                _ => return Err("channel_binding is disable, prefer or require".to_owned()),
            },
            _ => {
                match key {
                    "user" => self.user = value,
                    "password" => self.password = Some(value.into()),
                    "host" | "socket" | "unixsocket" => self.host = value,
                    "port" => self.port = value.parse().map_err(|_| "the port is not a number")?,
                    "dbname" => self.database = Some(value),
                    // Common in pasted addresses, and Tabherd sets each itself.
                    "applicationname" | "charset" | "connecttimeout" | "connectionlimit" | "pooltimeout" => {}
                    _ => {
                        return Err("the options after ? are sslmode, sslrootcert, sslcert, sslkey, host, \
                                    socket, port, user, password, dbname and, for PostgreSQL, options, schema and \
                                    channel_binding"
                            .to_owned());
                    }
                }
                return Ok(());
            }
        };
        self.settings.insert(setting, value);
        Ok(())
    }

    /// Whose password it is, and where that may be sent.
    pub(super) fn account(&self) -> String {
        let scheme = if self.engine == Engine::Postgres { "postgres" } else { "mysql" };
        let place = match &self.socket {
            Some(socket) => socket.to_string_lossy().into_owned(),
            None => format!("{}:{}", self.host, self.port),
        };
        format!("{scheme} {}", serde_json::json!([self.user, place]))
    }
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn addresses_are_shown_without_their_passwords() {
        for (text, shown, password) in [
            ("/data/a b%.db", "sqlite:///data/a b%25.db", None),
            ("SQLite:/data/a%20b.db?mode=ro", "sqlite:///data/a b.db", None),
            ("postgresql://ada:p%2Fw@d@db/shop", "postgresql://ada@db/shop", Some("p/w@d")),
            ("postgres://ada@/shop?host=/run/pg", "postgres://ada@localhost/shop?host=/run/pg", None),
            ("jdbc:mysql://[::1]/shop?user=ada&PassWord=a+b", "mysql://[::1]/shop?user=ada", Some("a+b")),
        ] {
            let address: Address = text.parse().unwrap();
            assert_eq!(address.to_string(), shown);
            assert_eq!(shown.parse::<Address>().unwrap().to_string(), shown);
            let Address::Server(server) = address else { continue };
            assert_eq!(server.password.as_ref().map(ExposeSecret::expose_secret), password);
        }
    }

    #[test]
    fn a_bad_address_is_refused_and_not_repeated() {
        for text in [
            "postgres://ada:12/hunter@db/shop",
            "postgres://ada:12#hunter@db/shop",
            "postgres://ada:12?hunter@db/shop",
            "postgres://ada@db/shop?pwd=hunter",
            "postgres://ada@db/shop?channel_binding=hunter",
            "postgres:ada:hunter",
            "postgres://db/hunter",
            "host=db password=hunter",
            "oracle://ada:hunter@db",
            "sqlite://hunter.db",
            "sqlite::memory:",
            "file:///a.db?vfs=hunter",
            "sqlite:///a%00hunter",
        ] {
            assert!(!text.parse::<Address>().unwrap_err().contains("hunter"), "{text}");
        }
    }
}
