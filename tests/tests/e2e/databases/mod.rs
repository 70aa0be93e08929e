//! The database tools. One set of cases runs on each engine, whose server is started once for them.

mod cases;
mod connections;

use serde_json::{Value, json};
use tabherd_tests::{Agent, Daemon, Database, Engine, Reply};

const CAN: &[&str] = &["--can", "database"];
/// Its gates must not depend on the browser.
const SETTINGS: &[(&str, &str)] = &[("tokens.allow_workspace", "true"), ("browser.enabled", "false")];

/// A database, with the read-only connection `shop` and the writable `till`.
struct Shop {
    agent: Agent,
    daemon: Daemon,
    database: Database,
}

impl Shop {
    async fn open(engine: Engine) -> Self {
        let (database, daemon) = tokio::join!(Database::start(engine), Daemon::with_settings(SETTINGS));
        let agent = daemon.agent("ada", CAN).await;
        for (name, writable) in [("shop", false), ("till", true)] {
            let pending = add(&agent, name, &database.url(), writable).await.lacks("sesame");
            daemon.allow(&agent, pending, "database").await.ok().lacks("sesame");
        }
        database
            .sql(
                "create table people (id integer primary key, name varchar(40) not null unique);
                 create table orders (id integer primary key, buyer integer, note varchar(80) default 'none',
                     foreign key (buyer) references people (id));
                 insert into people values (1, 'Ada'), (2, 'Bob');
                 insert into orders values (1, 1, 'tea'), (2, 2, null)",
            )
            .await;
        Self { agent, daemon, database }
    }

    async fn read(&self, sql: &str) -> Reply {
        self.query("shop", sql, json!([])).await
    }

    /// Each `?` is a parameter, on every engine.
    async fn query(&self, connection: &str, sql: &str, params: Value) -> Reply {
        let mut sql = sql.to_owned();
        for number in (1..=sql.matches('?').count()).filter(|_| self.database.engine == Engine::Postgres) {
            sql = sql.replacen('?', &format!("${number}"), 1);
        }
        self.agent
            .call("database_query", json!({"connection": connection, "sql": sql, "params": params}))
            .await
    }

    async fn allow(&self, pending: Reply) -> Reply {
        self.daemon.allow(&self.agent, pending, "database").await
    }

    /// The one of the three that is for this engine.
    fn pick<T>(&self, sqlite: T, postgres: T, mariadb: T) -> T {
        match self.database.engine {
            Engine::Sqlite => sqlite,
            Engine::Postgres => postgres,
            Engine::MariaDb => mariadb,
        }
    }
}

async fn add(agent: &Agent, name: &str, url: &str, writable: bool) -> Reply {
    let arguments = json!({"action": "add", "name": name, "url": url, "writable": writable});
    agent.call("database_manage_connections", arguments).await
}

async fn every_case(engine: Engine) -> Shop {
    let shop = Shop::open(engine).await;
    cases::tables_are_described_and_previewed(&shop).await;
    cases::values_are_shown_as_they_are(&shop).await;
    cases::parameters_fit_any_type_and_stay_values(&shop).await;
    cases::a_read_only_connection_changes_nothing(&shop).await;
    cases::no_connection_runs_two_statements_or_reaches_a_file(&shop).await;
    cases::each_write_asks_and_runs_once(&shop).await;
    cases::long_results_and_huge_values_are_cut(&shop).await;
    cases::a_statement_stops_with_its_time_or_its_thread(&shop).await;
    shop
}

#[tokio::test]
async fn sqlite() {
    every_case(Engine::Sqlite).await;
}

#[tokio::test]
async fn postgres() {
    let mut shop = every_case(Engine::Postgres).await;
    connections::a_password_is_kept_only_in_the_vault(&mut shop).await;
    connections::an_address_is_taken_as_hosts_and_libraries_write_it(&shop).await;
    connections::the_daemon_s_own_variables_are_not_lent(&shop.database).await;
}

#[tokio::test]
async fn mariadb() {
    connections::a_password_is_kept_only_in_the_vault(&mut every_case(Engine::MariaDb).await).await;
}
