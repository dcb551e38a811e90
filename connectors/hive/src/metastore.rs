//! The calls that Howdah makes. The numbers are those of each method's arguments and exceptions.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use howdah_hadoop::security::{TokenIssuer, User};
use howdah_hadoop::{Configuration, Error, Result};

use crate::client::{Call, Client};
use crate::settings::Settings;
use crate::tokens::Issuer;
use crate::value::{Field, Record};
use crate::{Database, Parameters, Partition, Table};

/// As many as Hive's own client asks for at once.
const BATCH: usize = 300;
/// Without this capability the server will not even describe an insert-only transactional table.
const KNOWS_INSERT_ONLY_TABLES: i32 = 2;

/// A Hive metastore, with one or more servers. It connects at the first call, and its clones share connections.
///
/// `Display` names it with its addresses.
#[derive(Clone)]
pub struct Metastore(Arc<Client>);

/// What becomes of the files of a managed table or partition that is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Files {
    /// They stay.
    Keep,
    /// They go to the trash, if the site has one.
    Delete,
    /// They are gone at once.
    Purge,
}

impl Files {
    fn added_to(self, arguments: Record, number: i16) -> Record {
        let context = Parameters::from_iter((self == Self::Purge).then(|| ("ifPurge".into(), "TRUE".into())));
        arguments.with(number, &(self != Self::Keep)).with(number + 1, &Record::default().with(1, &context))
    }
}

impl Metastore {
    /// The one that `hive.metastore.uris` names, in `configuration` or else in `hive-site.xml`.
    pub fn configured(configuration: &Configuration) -> Result<Option<Self>> {
        let new = |settings| Ok(Self(Arc::new(Client::new(settings, User::new(configuration)?))));
        Settings::read(configuration)?.map(new).transpose()
    }

    /// The `hive-site.xml` that was read.
    pub fn site_file(&self) -> Option<&Path> {
        self.0.settings.site_file.as_deref()
    }

    /// What gets, renews and cancels its delegation tokens. Enlist it before starting a driver elsewhere.
    pub fn token_issuer(&self) -> Arc<dyn TokenIssuer> {
        Arc::new(Issuer(self.0.clone()))
    }

    /// The names of the databases, in order.
    pub async fn databases(&self) -> Result<Vec<String>> {
        self.names(Call::new("get_all_databases", "the list of databases", Record::default())).await
    }

    /// The database of this name.
    pub async fn database(&self, name: &str) -> Result<Option<Database>> {
        self.find(on_database("get_database", name, |call| call).missing_is(1)).await
    }

    /// Makes a database and its folder. With no owner, it is this user's.
    pub async fn create_database(&self, database: &Database) -> Result<()> {
        let database = Database { owner: self.owner(&database.owner).await?, ..database.clone() };
        let arguments = Record::default().with(1, &database);
        let call = Call::new("create_database", format!("the database {}", database.name), arguments);
        self.change(call.taken_is(1).at_most_once()).await
    }

    /// Replaces what is kept about the database of the same name.
    pub async fn alter_database(&self, database: &Database) -> Result<()> {
        self.change(on_database("alter_database", &database.name, |call| call.with(2, database)).missing_is(2)).await
    }

    /// Drops a database, which must be empty unless it `cascades`.
    pub async fn drop_database(&self, name: &str, deletes_data: bool, cascades: bool) -> Result<()> {
        // Hive 3 reports a missing one as any other failure.
        if self.database(name).await?.is_none() {
            return Err(Error::not_found(format_args!("the database {name}")));
        }
        // Before Hive 3, the server leaves the tables to its client.
        for table in if cascades { self.tables(name).await? } else { Vec::new() } {
            if let Some(table) = self.table(name, &table).await? {
                self.drop_table(&table, if deletes_data { Files::Delete } else { Files::Keep }).await?;
            }
        }
        let call = on_database("drop_database", name, |call| call.with(2, &deletes_data).with(3, &cascades));
        self.change(call.missing_is(1).at_most_once()).await
    }

    /// The names of a database's tables and views, in order.
    pub async fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.names(on_database("get_all_tables", database, |call| call)).await
    }

    /// The names of its views alone, in order.
    pub async fn views(&self, database: &str) -> Result<Vec<String>> {
        let views = |call: Record| call.with_text(2, "*").with_text(3, Table::VIEW);
        self.names(on_database("get_tables_by_type", database, views)).await
    }

    /// The table or view of this name.
    pub async fn table(&self, database: &str, name: &str) -> Result<Option<Table>> {
        let capabilities = Record::default().with(1, &vec![KNOWS_INSERT_ONLY_TABLES]);
        let request = Record::default().with_text(1, database).with_text(2, name).with(3, &capabilities);
        let call =
            Call::new("get_table_req", format!("the table {database}.{name}"), Record::default().with(1, &request));
        Ok(self.find::<Record>(call.missing_is(2)).await?.map(|mut answer| answer.take(1)))
    }

    /// Makes a table and its folder. With no owner, it is this user's.
    pub async fn create_table(&self, table: &Table) -> Result<()> {
        let owned = Table { owner: self.owner(&table.owner).await?, ..table.clone() };
        let call = Call::new("create_table", subject(table), Record::default().with(1, &owned));
        self.change(call.taken_is(1).at_most_once()).await
    }

    /// Replaces what is kept about the table of the same name.
    pub async fn alter_table(&self, table: &Table) -> Result<()> {
        self.change(on_table("alter_table", table, |call| call.with(3, table))).await
    }

    /// Drops a table. The server deletes no files of an external one.
    pub async fn drop_table(&self, table: &Table, files: Files) -> Result<()> {
        let call = on_table("drop_table_with_environment_context", table, |call| files.added_to(call, 3));
        self.change(call.missing_is(1).at_most_once()).await
    }

    /// The names of all of a table's partitions, such as `day=1/city=S%2FH`, in order.
    pub async fn partition_names(&self, table: &Table) -> Result<Vec<String>> {
        self.names(on_table("get_partition_names", table, |call| call.with(3, &-1i16))).await
    }

    /// Those of the partitions of these names that exist, in any order.
    pub async fn partitions(&self, table: &Table, names: &[String]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(BATCH) {
            let call = on_table("get_partitions_by_names", table, |call| call.with(3, &names.to_vec()));
            partitions.extend(self.0.call::<Vec<Partition>>(call.missing_is(2)).await?);
        }
        Ok(partitions)
    }

    /// The partition with these values.
    pub async fn partition(&self, table: &Table, values: &[String]) -> Result<Option<Partition>> {
        self.find(on_table("get_partition", table, |call| call.with(3, &values.to_vec())).missing_is(2)).await
    }

    /// Adds those of `partitions` that do not exist, in batches of which each is atomic.
    pub async fn add_partitions(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        for batch in partitions.chunks(BATCH) {
            let (may_exist, needs_answer) = (true, false);
            let request = named(table).with(3, &records(table, batch)).with(4, &may_exist).with(5, &needs_answer);
            self.change(Call::new("add_partitions_req", subject(table), Record::default().with(1, &request))).await?;
        }
        Ok(())
    }

    /// Replaces what is kept about the partitions with the same values, in batches of which each is atomic.
    pub async fn alter_partitions(&self, table: &Table, partitions: &[Partition]) -> Result<()> {
        for batch in partitions.chunks(BATCH) {
            self.change(on_table("alter_partitions", table, |call| call.with(3, &records(table, batch)))).await?;
        }
        Ok(())
    }

    /// Drops the partition with these values, and says whether there was one.
    pub async fn drop_partition(&self, table: &Table, values: &[String], files: Files) -> Result<bool> {
        let more = |call: Record| files.added_to(call.with(3, &values.to_vec()), 4);
        let call = on_table("drop_partition_with_environment_context", table, more);
        Ok(self.find::<bool>(call.missing_is(1).at_most_once()).await?.is_some())
    }

    async fn change(&self, call: Call) -> Result<()> {
        self.0.call::<Record>(call).await.map(drop)
    }

    async fn find<T: Field + Send + 'static>(&self, call: Call) -> Result<Option<T>> {
        match self.0.call(call).await {
            Err(Error::NotFound { .. }) => Ok(None),
            found => found.map(Some),
        }
    }

    async fn names(&self, call: Call) -> Result<Vec<String>> {
        let mut names: Vec<String> = self.0.call(call).await?;
        names.sort_unstable();
        Ok(names)
    }

    /// A driver with only a token has no principal, but was told its user's name.
    async fn owner(&self, given: &str) -> Result<String> {
        let Client { user, settings, .. } = &*self.0;
        if !given.is_empty() {
            return Ok(given.into());
        }
        if settings.principal.is_none() || user.proxied().is_some() || self.0.given_token()?.is_some() {
            return Ok(user.name());
        }
        Ok(user.principal().await?.split(['/', '@']).next().unwrap_or_default().into())
    }
}

fn on_database(method: &'static str, name: &str, more: impl FnOnce(Record) -> Record) -> Call {
    Call::new(method, format!("the database {name}"), more(Record::default().with_text(1, name)))
}

fn on_table(method: &'static str, table: &Table, more: impl FnOnce(Record) -> Record) -> Call {
    Call::new(method, subject(table), more(named(table)))
}

fn named(table: &Table) -> Record {
    Record::default().with(1, &table.database).with(2, &table.name)
}

fn subject(table: &Table) -> String {
    format!("the table {}", table.full_name())
}

fn records(table: &Table, partitions: &[Partition]) -> Vec<Record> {
    partitions.iter().map(|partition| partition.record_in(table)).collect()
}

impl fmt::Display for Metastore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.service())
    }
}

impl fmt::Debug for Metastore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
