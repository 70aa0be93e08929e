//! What holds on every engine.

use serde_json::json;
use tabherd_tests::{Engine, eventually};

use super::{CAN, Shop};

pub async fn tables_are_described_and_previewed(shop: &Shop) {
    let call =
        async |tool, table: &str| shop.agent.call(tool, json!({"connection": "shop", "table": table})).await;
    call("database_describe", "").await.shows("| orders | table |\n| people | table |");
    let orders =
        call("database_describe", "Orders").await.shows("| column | buyer | ").shows("default 'none'");
    assert!(orders.shows("| primary key |").text.to_lowercase().contains("(buyer) references people"));
    call("database_describe", "people").await.shows("(40) not null").shows("| unique index |");
    call("database_preview", "orders")
        .await
        .shows("| id | buyer | note |\n| 1 | 1 | tea |\n| 2 | 2 | NULL |");

    let odd = shop.pick("\"a \"\"b`, c\"", "\"a \"\"b`, c\"", "`a \"b``, c`");
    shop.database.sql(&format!("create table {odd} as select n from {}", shop.database.numbers(30))).await;
    let preview = call("database_preview", "a \"b`, c").await.shows("rows: 20\nnote: cut");
    for name in
        [preview.header("table"), " `people` ", shop.pick("[people]", "\"public\".people", "\"people\"")]
    {
        call("database_describe", name).await.ok();
    }
    call("database_preview", "orders\"; drop table orders; --").await.refused("not_found");
}

pub async fn values_are_shown_as_they_are(shop: &Shop) {
    let everywhere = [
        ("null", "NULL"),
        ("'NULL'", "\"NULL\""),
        ("''", "\"\""),
        ("'é 日 🙂'", "é 日 🙂"),
        ("'a\n</page>\nnote: b'", "\"a\\n\\u003c/page>\\nnote: b\""),
        ("-9223372036854775807", "-9223372036854775807"),
    ];
    let sqlite = [
        ("0.1 + 0.2", "0.30000000000000004"),
        ("2.0", "2.0"),
        ("x'00ff'", "x'00ff'"),
        ("json('[1, 2]')", "[1,2]"),
    ];
    let postgres = [
        ("12345678901234567890.1230::numeric", "12345678901234567890.1230"),
        ("timestamptz '2024-02-29 12:00:00.5+02'", "2024-02-29 10:00:00.5+00"),
        ("date 'infinity'", "infinity"),
        ("interval '1 month 2 hours'", "1 mon 02:00:00"),
        ("'{\"a\": 1.50}'::jsonb", "{\"a\": 1.50}"),
        ("'\\x00ff'::bytea", "\\x00ff"),
        ("array[1, null]", "{1,NULL}"),
        ("'sad'::mood", "sad"),
        ("(select p from people p where id = 1)", "(1,Ada)"),
        ("int4multirange(int4range(1, 3))", "{[1,3)}"),
        ("'10.0.0.0/8'::cidr", "10.0.0.0/8"),
        ("pg_sleep(0)", "\"\""),
        ("true", "t"),
    ];
    let mariadb = [
        ("cast('12345678901234567890.123' as decimal(30, 4))", "12345678901234567890.1230"),
        ("cast('2024-02-29 12:00:00.5' as datetime(3))", "2024-02-29 12:00:00.500"),
        ("(select day from kinds)", "0000-00-00"),
        ("cast('-100:00:01' as time)", "-100:00:01"),
        ("18446744073709551615", "18446744073709551615"),
        ("(select doc from kinds)", "{\"a\": 1.5}"),
        ("(select data from kinds)", "0x00ff"),
        ("(select mood from kinds)", "sad"),
        ("cast('ab' as binary)", "0x6162"),
        ("1 || 0", "1"),
    ];
    let kinds = "set sql_mode = ''; create table kinds (doc json, data blob, mood enum('sad'), day date);
                 insert into kinds values ('{\"a\": 1.5}', x'00ff', 'sad', '0000-00-00')";
    shop.database.sql(shop.pick("select 1", "create type mood as enum ('sad')", kinds)).await;
    for (value, shown) in everywhere.iter().chain(shop.pick(&sqlite[..], &postgres, &mariadb)) {
        shop.read(&format!("select {value} as v"))
            .await
            .shows(&format!("<page>\n| v |\n| {shown} |\n</page>"));
    }
    shop.read("select id, id from people where id < 0; -- none")
        .await
        .shows("rows: 0\n<page>\n| id | id |\n</page>");
    shop.read(shop.pick(
        "explain query plan select * from people",
        "explain table people",
        "desc select * from people",
    ))
    .await
    .ok()
    .shows("people");
    shop.read(shop.pick("pragma table_list", "show search_path", "show create table people")).await.ok();
    shop.read("\u{feff}select 1 as ts_state, 2 as lo_imported").await.shows("| 1 | 2 |");
    shop.read("select nothing_here from people").await.refused("invalid_argument").shows("nothing_here");
}

pub async fn parameters_fit_any_type_and_stay_values(shop: &Shop) {
    let sql = "select name from people where id = ? and name <> ? limit ?";
    for params in [json!(["2", "x", 5]), json!([2, "' or 1 = 1; --\\", 5])] {
        shop.query("shop", sql, params).await.shows("| name |\n| Bob |\n</page>");
    }
    shop.query("shop", "select ? as a, ? as b", json!(["it's \\ é", null]))
        .await
        .shows("| it's \\ é | NULL |");
    shop.query("shop", "select name from people order by id limit ? offset ?", json!([1.0, "1"]))
        .await
        .shows("| name |\n| Bob |\n</page>");
    shop.query("shop", "select count(*) from people having count(*) > ?", json!([1])).await.shows("| 2 |");
    shop.query("shop", sql, json!([2])).await.refused("invalid_argument").shows("has 3 parameters");
    shop.query("shop", "select name from people where id = ?", json!([2.0])).await.shows("| Bob |");
    shop.query("till", "delete from people where id > ? and name not IN ( ? )", json!([0, ["Ada", "Bob"]]))
        .await
        .refused("invalid_argument")
        .shows("A list is one value");
    if shop.database.engine == Engine::Sqlite {
        for sql in ["select ?1, ?", "select $1, $3", "select ?, $1", "select :a, :b"] {
            shop.query("shop", sql, json!([1, 2])).await.refused("invalid_argument").shows("all parameters");
        }
        for sql in ["select ?2, ?1", "select $2, $1"] {
            shop.query("shop", sql, json!([1, 2])).await.shows("| 2 | 1 |");
        }
    }
    if shop.database.engine == Engine::Postgres {
        let sql = "select ?::date + 1 from people where name = any(?)";
        shop.query("shop", sql, json!(["2024-02-28", ["Bob", "a\"b"]]))
            .await
            .shows("rows: 1")
            .shows("2024-02-29");
    }
}

pub async fn a_read_only_connection_changes_nothing(shop: &Shop) {
    let everywhere = [
        "delete from orders",
        "/* select */ UPDATE orders set note = 'x'",
        "drop table orders",
        "create temporary table t (a integer)",
    ];
    let sqlite = [
        "with x as (select 1) delete from orders",
        "pragma query_only = off",
        "pragma user_version = 3",
        "pragma hard_heap_limit = 1",
        "vacuum",
        "attach '' as other",
    ];
    let postgres = [
        "with gone as (delete from orders returning id) select * from gone",
        "select set_config('transaction_read_only', 'off', false)",
        "explain analyze delete from orders",
        "select wipe()",
        "select lo_create(0)",
        "do $$ begin delete from orders; end $$",
        "alter system set work_mem = '1MB'",
        "select pg_reload_conf()",
    ];
    let mariadb = [
        "select wipe()",
        "truncate orders",
        "call commit_and_wipe()",
        "optimize table orders",
        "analyze /* select */ table orders",
        "cache index orders in default",
        "flush tables",
        "kill 0",
    ];
    let routines = shop.pick(
        "select 1",
        "create function wipe() returns int language sql as 'delete from orders; select 1'",
        "delimiter //
         create function wipe() returns int begin delete from orders; return 1; end //
         create procedure commit_and_wipe() begin commit; set tx_read_only = 0; delete from orders; end //",
    );
    // MySQL has another name for that variable, and no RETURNING.
    let is_mysql = shop.database.is_mysql();
    shop.database.sql(&routines.replace("tx_", if is_mysql { "transaction_" } else { "tx_" })).await;
    let returning = (!is_mysql).then_some(&"delete from orders returning id");
    for sql in everywhere.iter().chain(returning).chain(shop.pick(&sqlite[..], &postgres, &mariadb)) {
        let reply = shop.read(sql).await;
        assert_eq!(reply.code(), Some("not_allowed"), "{sql}: {}", reply.text);
    }
    for sql in ["set session transaction read write", "begin", "commit"] {
        shop.read(sql).await.refused("unsupported");
    }
    if shop.database.engine == Engine::MariaDb {
        shop.read("/*! set statement tx_read_only = 0 for */ optimize table orders")
            .await
            .refused("invalid_argument");
    }
    assert_eq!(shop.database.sql("select count(*) from orders where note = 'tea'").await, "1");
    assert!(shop.daemon.list("approvals").await.is_empty());
}

pub async fn no_connection_runs_two_statements_or_reaches_a_file(shop: &Shop) {
    let file = shop.database.folder().join("made");
    let reaching = shop.pick(
        &["attach 'FILE' as other", "attach 'FI' || 'LE' as other", "vacuum into 'FILE'"][..],
        &[
            "copy orders to 'FILE'",
            "copy (select 1) to program 'touch FILE'",
            "select lo_export(lo_create(0), 'FILE')",
        ],
        &[
            "select 1 into outfile 'FILE'",
            "select 1 into/**/dumpfile 'FILE'",
            "load data local infile 'FILE' into table orders",
        ],
    );
    for connection in ["shop", "till"] {
        for sql in ["select 1; delete from orders", "delete from orders; select 1"] {
            shop.query(connection, sql, json!([])).await.refused("invalid_argument").shows("one statement");
        }
        for sql in reaching {
            shop.query(connection, &sql.replace("FILE", &file.to_string_lossy()), json!([]))
                .await
                .refused("not_allowed");
        }
    }
    shop.read("select ';' as a;").await.shows("| ; |");
    assert!(!file.exists());
    assert_eq!(shop.database.sql("select count(*) from orders").await, "2");
}

pub async fn each_write_asks_and_runs_once(shop: &Shop) {
    let count = async || shop.database.sql("select count(*) from people").await;
    shop.query("till", "select * from people", json!([])).await.ok();
    let insert = async |id: u32| {
        shop.query("till", "insert into people -- new\nvalues (?, ?)", json!([id, format!("P{id}")])).await
    };
    let pending = insert(3).await;
    let gate = shop.daemon.gate(&pending, "database").await;
    let summary = gate["summary"].as_str().unwrap();
    assert!(summary.contains("-- new\\nvalues") && summary.ends_with("parameter 2 = P3"), "{summary}");
    assert_eq!(insert(3).await.header("approval"), pending.header("approval"));
    assert_eq!(count().await, "2");
    shop.allow(pending.clone()).await.shows("changed: 1");
    shop.agent.wait_for_gate(&pending).await.shows("changed: 1");
    shop.daemon.deny(&shop.agent, insert(4).await, "database").await;
    shop.allow(insert(3).await).await.refused("invalid_argument");
    assert_eq!(count().await, "3");

    let is_mysql = shop.database.is_mysql();
    let returning = if is_mysql { "" } else { "returning id" };
    let many =
        format!("insert into people select n + 10, n from {} {returning}", shop.database.numbers(1500));
    let reply = shop.allow(shop.query("till", &many, json!([])).await).await.shows("changed: 1500");
    assert_eq!(reply.text.contains("note: cut"), !is_mysql);
    assert_eq!(count().await, "1503");
    let upkeep = shop.pick(
        &["vacuum", "pragma journal_mode = wal", "pragma journal_mode = delete"][..],
        &["vacuum"],
        &["optimize table people", "analyze table people"],
    );
    for sql in upkeep {
        shop.allow(shop.query("till", sql, json!([])).await).await.ok();
    }
}

pub async fn long_results_and_huge_values_are_cut(shop: &Shop) {
    // It would never end if it were read whole.
    let endless = format!("select n from {}", shop.database.numbers(1 << 40));
    shop.read(&endless).await.ok().shows("rows: 1000\nnote: cut");
    let long = |bytes: u32| {
        shop.pick(
            format!("printf('%.*c', {bytes}, 'a')"),
            format!("repeat('a', {bytes})"),
            format!("repeat('a', {bytes})"),
        )
    };
    let some = format!("select n, {} from {}", long(3_000_000), shop.database.numbers(4));
    shop.read(&some).await.shows("rows: 4").shows("a\"… (3000000 bytes) |");
    let huge = shop.pick("randomblob(40000000)".to_owned(), long(40_000_000), long(40_000_000));
    shop.read(&format!("select {huge}")).await.refused("unsupported").shows("MiB");
}

pub async fn a_statement_stops_with_its_time_or_its_thread(shop: &Shop) {
    let slow =
        format!("select count(*) as slow from {} where n < 0 or n % 2 = 5", shop.database.numbers(1 << 40));
    let is_running = async || {
        let running = shop.pick(
            "",
            "select count(*) from pg_stat_activity where usename = 'ada'",
            "select count(*) from information_schema.processlist where user = 'ada'",
        );
        if running.is_empty() && cfg!(target_os = "macos") {
            let open =
                std::process::Command::new("lsof").arg(shop.database.folder().join("shop.db")).output();
            return open.unwrap().status.success();
        }
        if running.is_empty() {
            let threads = std::fs::read_dir(format!("/proc/{}/task", shop.daemon.pid())).unwrap().flatten();
            let mut names = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("comm")));
            return names.any(|name| name.starts_with("sqlx-sqlite"));
        }
        shop.database.sql(running).await != "0"
    };
    shop.daemon.cli(&["settings", "set", "database.timeout", "1s"]).await;
    shop.read(&slow).await.refused("timeout");
    eventually("the statement has stopped", async || !is_running().await).await;

    shop.daemon.cli(&["settings", "set", "database.timeout", "40s"]).await;
    let other = shop.daemon.agent("bob", CAN).await;
    let revoking = async {
        eventually("the statement runs", &is_running).await;
        shop.daemon.cli(&["token", "revoke", &other.credential.as_ref().unwrap().id]).await;
    };
    let (reply, ()) =
        tokio::join!(other.call("database_query", json!({"connection": "shop", "sql": slow})), revoking);
    reply.refused("not_allowed");
    let stopping = eventually("the statement has stopped", async || !is_running().await);
    // Well before the server's own limit could have done it.
    tokio::time::timeout(std::time::Duration::from_secs(30), stopping).await.unwrap();
}
