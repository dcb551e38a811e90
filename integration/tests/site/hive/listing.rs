//! A query lists no folder of a partition that it does not read.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use howdah::Context;
use howdah::hadoop::{
    ByteStream, Configuration, Connector, FilePath, FileStatus, FileSystem, FileSystems, FileVersion, Result,
};
use howdah_hive::{Column, Partition, Storage, Table};
use howdah_integration::{Folder, trials};
use serde::{Deserialize, Serialize};

use super::{builder, metastore, new_name};

trials!(only_the_partitions_that_pass_are_listed);

const DAYS: usize = 20;
const SHOPS: usize = 20;

/// Local disk, with a note of each folder that is listed.
#[derive(Clone, Debug, Default)]
struct Noting(Arc<Mutex<Vec<FilePath>>>);

async fn disk(path: &FilePath) -> Result<Arc<dyn FileSystem>> {
    FileSystems::new(Configuration::default()).get(path).await
}

#[async_trait]
impl Connector for Noting {
    async fn connect(&self, _: &FilePath, _: &Configuration) -> Result<Arc<dyn FileSystem>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl FileSystem for Noting {
    async fn status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        disk(path).await?.status(path).await
    }

    async fn list(&self, folder: &FilePath) -> Result<Vec<FileStatus>> {
        self.0.lock().unwrap().push(folder.clone());
        disk(folder).await?.list(folder).await
    }

    async fn read(&self, file: &FileVersion, range: Range<u64>) -> Result<ByteStream> {
        disk(&file.path).await?.read(file, range).await
    }
}

impl Noting {
    /// The number of partitions' folders that have been listed since the last call.
    fn partitions(&self) -> usize {
        self.0.lock().unwrap().drain(..).filter(|folder| folder.name().starts_with("shop=")).count()
    }
}

/// Makes a table of `DAYS` times `SHOPS` partitions in `folder`, and gives its name.
fn make_table(context: &Context, folder: &Folder) -> String {
    let column = |name: &str, type_name: &str| Column { name: name.into(), type_name: type_name.into(), comment: None };
    let storage = |location: String| Storage {
        columns: vec![column("value", "string")],
        location: format!("file://{location}"),
        input_format: "org.apache.hadoop.mapred.TextInputFormat".into(),
        serde: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into(),
        ..Storage::default()
    };
    let table = Table {
        database: "default".into(),
        name: new_name(),
        storage: storage(folder.path("")),
        partition_columns: vec![column("day", "int"), column("shop", "int")],
        ..Table::default()
    };
    let partition = |number: usize| {
        let (day, shop) = (number / SHOPS, number % SHOPS);
        folder.put(&format!("day={day}/shop={shop}/part.txt"), format!("{day}-{shop}\n"));
        let storage = storage(folder.path(&format!("day={day}/shop={shop}")));
        Partition { values: vec![day.to_string(), shop.to_string()], storage, ..Partition::default() }
    };
    let (metastore, partitions) = (metastore(context), Vec::from_iter((0..DAYS * SHOPS).map(partition)));
    context.block_on(metastore.create_table(&table)).unwrap();
    context.block_on(metastore.add_partitions(&table, &partitions)).unwrap();
    table.name
}

fn only_the_partitions_that_pass_are_listed() {
    let (folder, noting) = (Folder::new(), Noting::default());
    let context = builder().connector("file", noting.clone()).build().unwrap();
    let (name, path) = (make_table(&context, &folder), folder.path(""));
    let mut session = context.sql_session();
    session.run(format!("create external table declared stored as text location '{path}'")).unwrap();
    session
        .run(format!("describe {name}; show partitions {name}; create temp view v as select * from {name}"))
        .unwrap();
    assert_eq!(noting.partitions(), 0);

    for table in [&name, "v", &format!("'{path}'"), "declared"] {
        for (query, count) in [
            ("select value from {} where day = 7 and shop = '3'", 1),
            ("select value from {} t where t.day = 7 and length(value) > 0", SHOPS),
            ("select value from {} where (day = 1 and shop = 1 and value <> '') or (day = 2 and shop in (2, 3))", 3),
            ("select value from (select * from {}) where shop = 5 and day < year(current_date()) * 0 + 2", 2),
            ("select a.value from {} a join {} b on a.day = b.day and a.shop = b.shop where a.day = 3", SHOPS),
        ] {
            let query = query.replace("{}", table);
            let rows = session.run(&*query).unwrap()[0].to_vec::<(String,)>().unwrap();
            assert_eq!((rows.len(), noting.partitions()), (count, count), "{query}");
        }
    }

    #[derive(Serialize, Deserialize)]
    struct Row {
        value: String,
    }
    let rows = context.table::<Row>(&name, "day = 7 and shop = 3").unwrap().map(|row| row.value).collect().unwrap();
    assert_eq!((rows, noting.partitions()), (vec!["7-3".to_owned()], 1));
}
