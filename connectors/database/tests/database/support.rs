//! A schema of its own for each test, and reads and writes as the driver and its tasks make them.

use std::process::Command;
use std::sync::{Arc, LazyLock};

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Fields};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use howdah_database::{Database, Dialect, Plan, Range, Relation, Request, Scan, WriteMode};
use howdah_hadoop::input::ReadContext;
use howdah_hadoop::{Configuration, FileSystems, Result};
use howdah_tables::Condition;
use itertools::Itertools;
use tokio::runtime::Runtime;

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// A schema, which MariaDB calls a database. It is dropped with this value.
pub(crate) struct Place {
    pub(crate) dialect: Dialect,
    pub(crate) schema: String,
    pub(crate) url: String,
    pub(crate) configuration: Configuration,
}

/// A read, before it is planned.
pub(crate) struct Read {
    pub(crate) relation: Relation,
    pub(crate) options: Vec<(&'static str, String)>,
    pub(crate) declared: Vec<FieldRef>,
    pub(crate) columns: Option<Vec<usize>>,
    pub(crate) condition: Condition,
}

impl Read {
    pub(crate) fn of(relation: Relation) -> Self {
        Self {
            relation,
            options: Vec::new(),
            declared: Vec::new(),
            columns: None,
            condition: Condition::All(Vec::new()),
        }
    }

    pub(crate) fn table(name: &str) -> Self {
        Self::of(Relation::Table(name.into()))
    }

    pub(crate) fn with(mut self, option: &'static str, value: impl ToString) -> Self {
        self.options.push((option, value.to_string()));
        self
    }
}

pub(crate) fn both() -> [Place; 2] {
    [Dialect::Postgres, Dialect::MySql].map(Place::new)
}

impl Place {
    pub(crate) fn new(dialect: Dialect) -> Self {
        let variable = if dialect == Dialect::Postgres { "POSTGRES_URL" } else { "MARIADB_URL" };
        let url = std::env::var(variable).expect("run: eval \"$(scripts/testbed up --with postgres,mariadb)\"");
        let schema = format!("t{}", &uuid::Uuid::new_v4().simple().to_string()[..20]);
        let url = match dialect {
            Dialect::Postgres => url.replace('?', &format!("?currentSchema={schema}&")),
            Dialect::MySql => url.replace("/howdah?", &format!("/{schema}?")),
        };
        client(dialect, &format!("create schema {schema}"));
        Self { dialect, schema, url, configuration: Configuration::default() }
    }

    pub(crate) fn pick<'a>(&self, postgres: &'a str, mysql: &'a str) -> &'a str {
        if self.dialect == Dialect::Postgres { postgres } else { mysql }
    }

    /// A table of the numbers from 1 to `last`, in the column `seq`.
    pub(crate) fn numbers(&self, last: u32) -> String {
        self.pick(&format!("generate_series(1::int8, {last}) seq"), &format!("seq_1_to_{last}")).into()
    }

    /// The lines that the database's own client prints, with tabs between values.
    pub(crate) fn sql(&self, statements: &str) -> Vec<String> {
        client(self.dialect, &format!("{} {}; {statements}", self.pick("set search_path =", "use"), self.schema))
    }

    pub(crate) fn database(&self, options: &[(&str, String)]) -> Result<Database> {
        Database::new(&self.url, options.iter().map(|(key, value)| ((*key).into(), value.clone())).collect())
    }

    /// Plans for four cores.
    pub(crate) fn plan(&self, read: &Read) -> Result<Plan> {
        let (database, relation) = (self.database(&read.options)?, &read.relation);
        let fields = &block_on(database.columns(relation, &read.declared))?;
        let columns = &read.columns.clone().unwrap_or_else(|| (0..fields.len()).collect());
        let (condition, zone) = (&read.condition, "Asia/Tokyo");
        let request = Request { relation, fields, columns, condition, limit: None, batch_rows: 1000, cores: 4, zone };
        block_on(database.plan(request, Arc::default(), &self.configuration))
    }

    pub(crate) fn input(&self) -> ReadContext {
        ReadContext::new(FileSystems::new(self.configuration.clone()), RUNTIME.handle().clone())
    }

    pub(crate) fn task(&self, scan: &Scan, range: &Range) -> Result<Vec<RecordBatch>> {
        let (scan, range): (Scan, Range) = serde_json::from_value(serde_json::json!([scan, range])).unwrap();
        block_on(async {
            let (mut reader, mut batches) = (scan.read(range, self.input()).await?, Vec::new());
            while let Some(batch) = reader.next_batch().await? {
                batches.push(batch);
            }
            Ok(batches)
        })
    }

    /// The batches of each task.
    pub(crate) fn tasks(&self, read: &Read) -> Result<Vec<Vec<RecordBatch>>> {
        let plan = self.plan(read)?;
        plan.ranges.iter().map(|range| self.task(&plan.scan, range)).collect()
    }

    pub(crate) fn rows(&self, read: &Read) -> Result<Vec<String>> {
        Ok(lines(&self.tasks(read)?.concat()))
    }

    pub(crate) fn write(
        &self,
        table: &str,
        mode: WriteMode,
        options: &[(&str, String)],
        rows: &[RecordBatch],
    ) -> Result<u64> {
        let (database, fields): (_, Fields) = (self.database(options)?, rows[0].schema_ref().fields().clone());
        block_on(async {
            let write = database.prepare_write(table, fields, mode).await?;
            write.load(rows.iter().cloned().map(Ok)).await?.commit().await
        })
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        client(self.dialect, &format!("drop schema {} {}", self.schema, self.pick("cascade", "")));
    }
}

fn client(dialect: Dialect, statements: &str) -> Vec<String> {
    let arguments = match dialect {
        Dialect::Postgres => &["psql", "-qAt", "-F", "\t", "-P", "null=NULL", "-c"][..],
        Dialect::MySql => &["mariadb", "--batch", "--skip-column-names", "--binary-as-hex", "-e"],
    };
    let mut testbed = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/testbed"));
    let output = testbed.args(arguments).arg(statements).output().unwrap();
    assert!(output.status.success(), "{statements}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

/// The rows as Arrow prints them, with tabs between values.
pub(crate) fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let options = FormatOptions::new().with_null("NULL");
    let of_batch = |batch: &RecordBatch| {
        let columns =
            batch.columns().iter().map(|array| ArrayFormatter::try_new(array, &options).unwrap()).collect_vec();
        (0..batch.num_rows()).map(|row| columns.iter().map(|column| column.value(row)).join("\t")).collect_vec()
    };
    batches.iter().flat_map(of_batch).collect()
}

/// Checks that `result` is an error that has each of `words`.
#[track_caller]
pub(crate) fn refused<T>(result: Result<T>, words: &[&str]) -> String {
    let message = result.err().unwrap_or_else(|| panic!("no error with {words:?}")).to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
    message
}
