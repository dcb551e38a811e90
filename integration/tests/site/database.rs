//! PostgreSQL and MariaDB through SQL and RDDs, judged by their own clients.

use chrono::{DateTime, NaiveDate, NaiveDateTime, Utc};
use howdah::{Context, Database, TaskContext, WriteMode};
use howdah_integration::{
    Folder, Process, Recipe, Report, Run, assert_mentions, eventually, howdah, service_variable, testbed, trials,
    unique,
};
use serde::{Deserialize, Serialize};
use std::process::Command;
use std::time::Duration;

trials!(
    every_type_goes_to_parquet_and_back,
    structs_keep_their_values,
    sparks_own_statements_work,
    a_write_is_once_despite_retries_and_speculation,
    a_killed_write_leaves_the_table_as_it_was,
    a_read_during_heavy_updates_is_one_snapshot,
    a_password_from_the_environment_reaches_tasks_and_nothing_else,
    the_recipe_imports_every_day_and_then_the_recent_ones,
);

const CLUSTER: &str = "local-cluster[2,1]";

/// A server, and a table there that no other test has. The table is dropped with this value.
struct Server {
    format: &'static str,
    url: String,
    table: String,
}

impl Server {
    fn postgres() -> Self {
        Self::new("postgres", service_variable("postgres", "POSTGRES_URL"))
    }

    fn both() -> [Self; 2] {
        [Self::postgres(), Self::new("mysql", service_variable("mariadb", "MARIADB_URL"))]
    }

    fn new(format: &'static str, url: String) -> Self {
        Self { format, url, table: unique("").replace('/', "t") }
    }

    fn pick<'a>(&self, postgres: &'a str, mysql: &'a str) -> &'a str {
        if self.format == "postgres" { postgres } else { mysql }
    }

    /// Its own client, with statements in which `%t` is the table.
    fn client(&self, statements: &str) -> Command {
        let mut client = testbed(self.pick("psql", "mariadb"));
        client.args(self.pick("-qAtF\t -c", "-BN --binary-as-hex -e").split(' '));
        client.arg(statements.replace("%t", &self.table));
        client
    }

    fn sql(&self, statements: &str) -> String {
        self.client(statements).succeeds().trim_end().to_owned()
    }

    /// The statement that declares the table as `t`.
    fn declared(&self) -> String {
        format!(
            "create external table t stored as {} location '{}' options (table '{}')",
            self.format, self.url, self.table
        )
    }

    fn howdah(&self, statements: &str) -> Command {
        howdah(&["sql", "--output-format", "csv", &format!("{}; {statements}", self.declared())])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.client("drop table if exists %t").output();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Account {
    id: i64,
    balance: i64,
}

fn every_type_goes_to_parquet_and_back() {
    for server in Server::both() {
        server.sql(server.pick(
            r#"create table %t (id int, b bool, s int2, l int8, r real, f float8, d numeric(38, 9), n numeric, day date,
                 local timestamp, instant timestamptz, t text, c char(2), bytes bytea, u uuid, j json, jb jsonb,
                 a int[], ta text[], i interval, clock time, address inet);
               insert into %t values (1, true, -1, -9223372036854775808, 1.1, 'NaN', 12345678901234567890123456789.000000001,
                 0.25, '1500-02-28', '2026-03-08 02:30:00.000001', '1883-01-01 00:00+05:30', 'é🐘', 'a', '\x00ff',
                 gen_random_uuid(), '{"a":  1}', '[1.10]', '{1,NULL}', '{"a,b",""}', '1 mon -2 s', '24:00', '::1')"#,
            r#"create table %t (id int, b bool, tiny tinyint unsigned, i int unsigned, l bigint unsigned, r float, f double,
                 d decimal(38, 9), day date, local datetime(6), instant timestamp(6) null, clock time, y year, t text,
                 bytes blob, bits bit(9), e enum('a', 'b'), j json, u uuid);
               insert into %t values (1, true, 255, 4294967295, 18446744073709551615, 1.1, 1e-300,
                 12345678901234567890123456789.000000001, '1500-02-28', '2026-03-08 02:30:00.000001', '2026-03-08 07:30',
                 '-838:00:00', 2026, 'é🐘', x'00ff', 257, 'b', '{"a":  1}', uuid())"#,
        ));
        let (all, folder) = ("select * from %t order by id", unique("hdfs://"));
        let before = server.sql(&format!("insert into %t (id) values (2); {all}"));
        server.howdah(&format!("copy (select * from t) to '{folder}'")).env("TZ", "America/New_York").succeeds();
        server.sql("delete from %t");
        let count =
            server.howdah(&format!("insert into t select * from '{folder}'")).env("TZ", "Asia/Tokyo").succeeds();
        assert_eq!((&*count, server.sql(all)), ("count\n2\n", before));
    }
}

fn structs_keep_their_values() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        id: u64,
        price: String,
        day: NaiveDate,
        local: NaiveDateTime,
        instant: DateTime<Utc>,
        bytes: Vec<u8>,
        note: Option<String>,
    }
    let (context, instant) = (Context::local(2), "2026-03-08T02:30:00.000001Z".parse::<DateTime<Utc>>().unwrap());
    let (day, local, price) = (instant.date_naive(), instant.naive_utc(), "-0.10".to_owned());
    let order = Order { id: u64::MAX, price, day, local, instant, bytes: vec![0, 255], note: None };
    for server in Server::both() {
        let (url, table, orders) = (&server.url, &server.table, context.parallelize([order.clone()], 2));
        server.sql(server.pick(
            "create table %t (id numeric(20) primary key, price numeric, day date, local timestamp, instant timestamptz,
               bytes bytea, note text, other int default 7)",
            "create table %t (id bigint unsigned primary key, price decimal(65, 2), day date, local datetime(6),
               instant timestamp(6), bytes blob, note text, other int default 7)",
        ));
        for mode in [WriteMode::Append, WriteMode::Upsert, WriteMode::Overwrite] {
            assert_eq!(orders.save_to_database(url, table, mode).unwrap(), 1);
        }
        let printed = server.sql("select id, price, local, other from %t");
        assert_eq!(printed, "18446744073709551615\t-0.10\t2026-03-08 02:30:00.000001\t7");
        assert_eq!(context.database_table::<Order>(url, table).collect().unwrap(), [order.clone()]);
        let accounts = context.database_query::<Account>(url, format!("select other as id, 1 as balance from {table}"));
        assert_eq!(accounts.collect().unwrap(), [Account { id: 7, balance: 1 }]);
        assert_mentions(context.database_table::<Account>(url, table).count().unwrap_err(), &["id", "too large"]);
        assert_mentions(accounts.save_to_database(url, table, WriteMode::Append).unwrap_err(), &["no column balance"]);
    }
}

fn sparks_own_statements_work() {
    for server in Server::both() {
        server.sql(
            "create table %t (id int primary key, name varchar(9), extra int default 7);
             insert into %t values (1, 'a', 0), (2, 'A', 0), (3, null, 0), (4, 'b', 0)",
        );
        let (url, table, mut session) = (&server.url, &server.table, Context::local(2).sql_session());
        let mut ids = |statements: &str| -> Vec<i64> {
            let rows = session.run(statements).unwrap().pop().unwrap().to_vec::<(i64,)>().unwrap();
            rows.into_iter().map(|row| row.0).collect()
        };
        let view = format!(
            "create temporary view v using jdbc options (url '{url}', dbtable '(select id, name from {table}) x',
               partitionColumn 'id', lowerBound 2, upperBound 4, numPartitions 2, fetchsize 9, driver 'any')"
        );
        assert_eq!(ids(&format!("{}; {view}; select id from v where name = 'a'", server.declared())), [1]);
        assert_eq!(ids("select id from t where name < 'a' or name is null order by 1"), [2, 3]);
        assert_eq!(ids("select count(*) from t join v using (id) where v.name like 'b%' or t.id in (1, 9)"), [2]);
        assert_eq!(ids("select count(*) from (select * from t limit 3)"), [3]);
        assert_eq!(
            ids("insert overwrite t select id + 1, name, extra from t where id < 3; select count(*) from t"),
            [2]
        );
        let upserted = format!(
            "create table u using jdbc options (url '{url}', dbtable '{table}', mode 'upsert');
             insert into u (name, id) values ('c', 3), ('d', 9)"
        );
        assert_eq!(ids(&upserted), [2]);
        // This would wait for a snapshot that the session had kept.
        server.sql("alter table %t add later int default 5");
        assert_eq!(server.sql("select id, name, extra from %t order by 1"), "2\ta\t0\n3\tc\t0\n9\td\t7");
    }
}

fn a_write_is_once_despite_retries_and_speculation() {
    let context = Context::builder().master(CLUSTER).set("howdah.speculation", "true").build().unwrap();
    let accounts = context.range(0..40_000, 8).map(|id| {
        let task = TaskContext::get().unwrap();
        match (id, task.attempt_number()) {
            (9_999, 0) => panic!("after all its rows but one"),
            (19_999, 0) => std::process::abort(),
            (39_999, 0) => (0..600).take_while(|_| !task.is_interrupted()).for_each(|_| {
                std::thread::sleep(Duration::from_millis(100));
            }),
            _ => {}
        }
        Account { id: id as i64, balance: 1 }
    });
    for server in Server::both() {
        assert_eq!(accounts.save_to_database(&server.url, &server.table, WriteMode::Append).unwrap(), 40_000);
        let failing = context.range(0..9, 3).map(|id| Account { id: id as i64, balance: 8 / (8 - id as i64) });
        failing.save_to_database(&server.url, &server.table, WriteMode::Overwrite).unwrap_err();
        assert_eq!(server.sql("select count(distinct id), sum(balance) from %t"), "40000\t40000");
    }
}

fn a_killed_write_leaves_the_table_as_it_was() {
    for (server, signal) in
        [libc::SIGKILL, libc::SIGINT].into_iter().flat_map(|it| Server::both().map(|server| (server, it)))
    {
        // The load stops at its last row, after it has deleted the old rows and added all the others.
        server.sql(server.pick(
            "create function stall_%t(id int8) returns bool language sql as
               'select id < 20000 or pg_sleep(3) is not null';
             create table %t (id int8 check (stall_%t(id))); insert into %t values (-1)",
            "create table %t (id bigint); insert into %t values (-1);
             create trigger stall_%t before insert on %t for each row set new.id = new.id + if(new.id < 20000, 0, sleep(3))",
        ));
        let tables = || server.sql("select table_name from information_schema.tables where table_name like 'howdah%'");
        let mut writer = Process::start(&mut server.howdah("insert overwrite t select id + 1 from range(20000)"));
        let stalled = server.pick(
            "select count(*) from pg_stat_activity where wait_event = 'PgSleep' and query like 'COPY \"%t\"%'",
            "select count(*) from information_schema.processlist where state = 'User sleep'",
        );
        eventually("the load reaches its last row", || server.sql(stalled) == "1");
        writer.signal(signal);
        assert!(!writer.wait().success());
        // Altering waits for the dead writer's transaction to end.
        assert_eq!(server.sql("alter table %t add later int; select id from %t"), "-1");
        assert_eq!(tables(), "");
        server.sql(server.pick("drop function stall_%t cascade", "drop trigger stall_%t"));
    }
}

fn a_read_during_heavy_updates_is_one_snapshot() {
    let server = Server::postgres();
    server.sql(
        "create table %t as select id::int8, 100::int8 as balance from generate_series(1, 50000) id;
         alter table %t add primary key (id)",
    );
    // Each transaction moves money between the halves of the table. It ends when the row 0 comes.
    let mut updater = Process::start(&mut server.client(
        "do $$ declare n int; begin
           while not exists (select from %t where id = 0) loop
             n := 1 + floor(random() * 24000);
             update %t set balance = balance - 1 where id between n and n + 99;
             update %t set balance = balance + 1 where id between n + 25000 and n + 25099;
             commit;
           end loop; end $$",
    ));
    let moved = || server.sql("select sum(100 - balance) from %t where id between 1 and 25000");
    eventually("money moves", || moved() != "0");
    let context = Context::builder().master(CLUSTER).build().unwrap();
    let eight = Database::new(&server.url).option("numPartitions", 8);
    for database in [eight.clone(), eight.option("partitionColumn", "id")] {
        let (accounts, before) = (context.database_table::<Account>(database, &server.table), moved());
        let retried = accounts.map(|account| {
            assert!(account.id != 30_000 || TaskContext::get().unwrap().attempt_number() > 0);
            account.balance
        });
        let balances = retried.collect().unwrap();
        assert_eq!(
            (accounts.num_partitions().unwrap(), balances.len(), balances.iter().sum()),
            (8, 50_000, 5_000_000i64)
        );
        assert!(retried.collect().unwrap() == balances && moved() != before);
    }
    let halves =
        "select (select sum(balance) from t where id <= 25000) + (select sum(balance) from t where id > 25000) as n";
    assert_eq!(server.howdah(halves).succeeds(), "n\n5000000\n");
    server.sql("insert into %t values (0, 0)");
    assert!(updater.wait().success());
}

fn a_password_from_the_environment_reaches_tasks_and_nothing_else() {
    for mut server in Server::both() {
        let (folder, with_password) = (Folder::new(), server.url.clone());
        let (url, password) = with_password.split_once("&password=").unwrap();
        let report = folder.path("report.json");
        server.sql("create table %t (id int); insert into %t values (7)");
        for (url, variable) in [(url, server.pick("PGPASSWORD", "MYSQL_PWD")), (&with_password, "UNUSED")] {
            server.url = url.into();
            let mut run = server.howdah("explain select * from t; select id * 6 from t; select id / 0 from t");
            run.args(["--master", CLUSTER, "--report", &report]).env(variable, password).env("RUST_LOG", "debug");
            let output = run.output().unwrap();
            let shown = [output.stdout, output.stderr, std::fs::read(&report).unwrap()].concat();
            let shown = String::from_utf8_lossy(&shown);
            assert!(Report::read(&report).attempts().any(|attempt| attempt.status == "succeeded"), "{shown}");
            assert!(shown.contains("statement 4") && !shown.contains(password), "{shown}");
        }
        let mistyped = server.declared().replace("' options", "' optoins");
        let error = Context::local(1).sql(mistyped).unwrap_err().to_string();
        assert!(error.contains("optoins") && !error.contains(&password[password.len() - 6..]), "{error}");
    }
}

fn the_recipe_imports_every_day_and_then_the_recent_ones() {
    let (server, folder, staging) = (Server::postgres(), Folder::new(), unique("hdfs://"));
    let (url, password) = server.url.split_once("&password=").unwrap();
    let recipe = Recipe::named("A database import")
        .with("jdbc:postgresql://db/shop?user=etl", url)
        .with("public.orders", &format!("public.{}", server.table))
        .with("hdfs:///staging/orders", &staging);
    let import = |since: &str| {
        let [mut import] = recipe.with("2026-12-01", since).commands(&folder);
        import.env("PGPASSWORD", password).succeeds();
    };
    server.sql(
        "create table %t (id int, cents bigint, day date);
         insert into %t values (1, 10, '2026-11-30'), (2, 20, '2026-12-01')",
    );
    import("2000-01-01");
    server.sql("update %t set cents = cents + 1; insert into %t values (3, 30, '2026-12-02')");
    import("2026-12-01");
    let query = format!("select id, cents, day from '{staging}' order by id");
    assert_eq!(
        howdah(&["sql", "--output-format", "csv", &query]).succeeds(),
        "id,cents,day\n1,10,2026-11-30\n2,21,2026-12-01\n3,30,2026-12-02\n"
    );
}
