//! Real databases in temporary folders: a SQLite file, or Debian's PostgreSQL or MariaDB on loopback.
//! With `TABHERD_TEST_MYSQL` set to the folder of MySQL's programs, that stands in for MariaDB.

use std::fs::{self, File};
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::{ReservedPort, eventually};

/// Neither server runs as root.
const NOBODY: u32 = 65534;
const MAX_RECURSION: u64 = 10_000;
const SQLITE_CLIENT: &str = "
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.argv[2].split(';'):
    for row in database.execute(statement): print(*row)";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
    MariaDb,
}

/// The database `shop`. A server's user `ada` may do anything, so that only Tabherd stands in the way.
pub struct Database {
    pub engine: Engine,
    port: ReservedPort,
    server: Option<Child>,
    folder: TempDir,
}

impl Database {
    pub const PASSWORD: &str = "open/sesame@9";

    pub async fn start(engine: Engine) -> Self {
        let folder = tempfile::Builder::new().prefix("tabherd-db-").tempdir().unwrap();
        let mut database = Self { engine, port: ReservedPort::pick(), server: None, folder };
        if geteuid().is_root() {
            chown(database.folder(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        match engine {
            Engine::Sqlite => drop(File::create(database.folder().join("shop.db")).unwrap()),
            Engine::Postgres => database.start_postgres().await,
            Engine::MariaDb => database.start_mariadb().await,
        }
        database
    }

    /// Whether it is MySQL itself that stands in for MariaDB.
    pub fn is_mysql(&self) -> bool {
        self.engine == Engine::MariaDb && mysql_program("mysqld").is_some()
    }

    /// The server can write here.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// With the password.
    pub fn url(&self) -> String {
        let account = format!("ada:open%2Fsesame%409@127.0.0.1:{}", self.port);
        match self.engine {
            Engine::Sqlite => format!("sqlite://{}/shop.db", self.folder().display()),
            Engine::Postgres => format!("postgres://{account}/shop"),
            Engine::MariaDb => format!("mysql://{account}/shop"),
        }
    }

    /// Runs statements with the engine's own client, and gives what that prints.
    pub async fn sql(&self, sql: &str) -> String {
        self.client("shop", sql).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// A subquery of the numbers from 1 to `count`, as the column `n`.
    pub fn numbers(&self, count: u64) -> String {
        match self.engine {
            Engine::Sqlite => format!(
                "(with recursive c(n) as (select 1 union all select n + 1 from c where n < {count}) select n from c) c"
            ),
            Engine::Postgres => format!("(select generate_series(1, {count}) n) c"),
            Engine::MariaDb if self.is_mysql() => {
                // It stores a recursive query's rows before it gives the first, so very many come from a join.
                let (last, rows) = match count {
                    ..=MAX_RECURSION => (count, "n from k"),
                    _ => (1000, "k.n * a.n * b.n * c.n n from k, k a, k b, k c"),
                };
                format!(
                    "(with recursive k(n) as (select 1 union all select n + 1 from k where n < {last}) select {rows}) c"
                )
            }
            Engine::MariaDb => format!("(select seq n from seq_1_to_{count}) c"),
        }
    }

    async fn start_postgres(&mut self) {
        let (initdb, postgres) = (postgres_program("initdb"), postgres_program("postgres"));
        let setup =
            "-D data -U root --auth-local=trust --auth-host=scram-sha-256 -E UTF8 --no-locale --no-sync";
        succeed(self.unprivileged(initdb).args(setup.split(' '))).await.unwrap();
        let mut server = self.unprivileged(postgres);
        server
            .args(["-D", "data", "-F", "-h", "127.0.0.1", "-p", &self.port.to_string(), "-k"])
            .arg(self.folder());
        self.serve(server, "postgres").await;
        let user = format!("create user ada superuser password '{}'", Self::PASSWORD);
        for sql in [user.as_str(), "create database shop"] {
            self.client("postgres", sql).await.unwrap();
        }
    }

    async fn start_mariadb(&mut self) {
        let data = format!("--datadir={}/data", self.folder().display());
        let small = ["--no-defaults", &data, "--innodb-flush-log-at-trx-commit=0"];
        let mut server;
        if let Some(mysqld) = mysql_program("mysqld") {
            succeed(self.unprivileged(mysqld.clone()).args(small).arg("--initialize-insecure"))
                .await
                .unwrap();
            server = self.unprivileged(mysqld);
            // A hash join would fill the disk before it gave its first row.
            server.args(small).args([
                "--skip-log-bin",
                "--mysqlx=off",
                "--optimizer-switch=block_nested_loop=off",
            ]);
            server.arg(format!("--cte-max-recursion-depth={MAX_RECURSION}"));
        } else {
            let log = "--innodb-log-file-size=8M";
            let setup = [log, "--auth-root-authentication-method=normal", "--skip-test-db"];
            succeed(self.unprivileged("mariadb-install-db".into()).args(small).args(setup)).await.unwrap();
            server = self.unprivileged(which::which("mariadbd").unwrap_or("/usr/sbin/mariadbd".into()));
            server.args(small).arg(log);
        }
        server.args(["--bind-address=127.0.0.1", "--skip-name-resolve", "--max-allowed-packet=64M"]);
        server
            .args([format!("--port={}", self.port), format!("--socket={}/socket", self.folder().display())]);
        self.serve(server, "mysql").await;
        let user = format!("create user ada identified by '{}'; grant all on *.* to ada", Self::PASSWORD);
        self.client("mysql", &format!("create database shop character set utf8mb4; {user}")).await.unwrap();
    }

    async fn serve(&mut self, mut command: Command, first_database: &str) {
        let log = self.folder().join("log");
        let mut server = command.stdout(Stdio::null()).stderr(File::create(&log).unwrap()).spawn().unwrap();
        eventually("the database answers", async || {
            assert!(server.try_wait().unwrap().is_none(), "it exited: {}", fs::read_to_string(&log).unwrap());
            self.client(first_database, "select 1").await.is_ok()
        })
        .await;
        self.server = Some(server);
    }

    fn unprivileged(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.folder())
            .env("TMPDIR", self.folder())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        if geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    async fn client(&self, database: &str, sql: &str) -> Result<String, String> {
        let (folder, port) = (self.folder().display().to_string(), self.port.to_string());
        let (file, socket) = (format!("{folder}/shop.db"), format!("--socket={folder}/socket"));
        let (program, arguments) = match self.engine {
            Engine::Sqlite => ("python3".into(), vec!["-c", SQLITE_CLIENT, &file]),
            Engine::Postgres => (
                postgres_program("psql"),
                vec!["-XAtq", "-Uroot", "-h", &folder, "-p", &port, "-d", database, "-c"],
            ),
            Engine::MariaDb => {
                let text = "--default-character-set=utf8mb4";
                (
                    mysql_program("mysql").unwrap_or("mariadb".into()),
                    vec!["--no-defaults", &socket, text, "-NB", "-uroot", "-D", database, "-e"],
                )
            }
        };
        succeed(Command::new::<PathBuf>(program).args(arguments).arg(sql)).await
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(mut server) = self.server.take() else { return };
        let Some(pid) = server.id().and_then(|id| Pid::from_raw(id as i32)) else { return };
        // PostgreSQL takes its other processes and its shared memory with it only if it is told.
        let _ = kill_process(pid, if self.engine == Engine::Postgres { Signal::QUIT } else { Signal::KILL });
        while matches!(server.try_wait(), Ok(None)) {
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    }
}

fn mysql_program(name: &str) -> Option<PathBuf> {
    std::env::var_os("TABHERD_TEST_MYSQL").map(|folder| Path::new(&folder).join(name))
}

/// Debian keeps them off the path, in a folder for each version.
fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let complete =
        versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").is_file());
    complete.max().map_or(name.into(), |bin| bin.join(name))
}

async fn succeed(command: &mut Command) -> Result<String, String> {
    let output = command.output().await.unwrap_or_else(|error| panic!("{command:?} cannot be run: {error}"));
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
