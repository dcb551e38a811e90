//! Every call, on a metastore that starts empty.

use howdah_hive::{Column, Database, Files, Metastore, NULL_PARTITION, Parameters, Partition, Storage, Table};

pub(crate) async fn check_all(metastore: &Metastore) {
    let sales = Database { name: "sales".into(), description: "what was sold".into(), ..Database::default() };
    metastore.create_database(&sales).await.unwrap();
    assert!(metastore.create_database(&sales).await.unwrap_err().is_already_exists());
    assert_eq!(metastore.databases().await.unwrap(), ["default", "sales"]);
    assert_eq!(metastore.database("nowhere").await.unwrap(), None);
    let mut sales = metastore.database("SALES").await.unwrap().unwrap();
    assert!(sales.location.ends_with("/warehouse/sales.db") && !sales.owner.is_empty(), "{sales:?}");
    sales.parameters.insert("team".into(), "Zürich".into());
    metastore.alter_database(&sales).await.unwrap();
    assert_eq!(metastore.database("sales").await.unwrap().unwrap(), sales);

    let orders = check_tables(metastore).await;
    check_partitions(metastore, &orders).await;

    let not_empty = metastore.drop_database("sales", true, false).await.unwrap_err().to_string();
    assert!(not_empty.contains("the database sales") && not_empty.contains("not empty"), "{not_empty}");
    metastore.drop_table(&orders, Files::Delete).await.unwrap();
    assert!(metastore.drop_table(&orders, Files::Delete).await.unwrap_err().is_not_found());
    metastore.drop_database("sales", true, true).await.unwrap();
    assert!(metastore.drop_database("sales", true, true).await.unwrap_err().is_not_found());
}

fn column(name: &str, type_name: &str) -> Column {
    Column { name: name.into(), type_name: type_name.into(), comment: Some(format!("the {name}")) }
}

async fn check_tables(metastore: &Metastore) -> Table {
    let storage = Storage {
        columns: vec![column("id", "bigint"), column("items", "array<struct<price:decimal(9,2)>>")],
        input_format: "org.apache.hadoop.mapred.TextInputFormat".into(),
        output_format: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat".into(),
        serde: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe".into(),
        serde_parameters: Parameters::from([("field.delim".into(), "\t".into())]),
        ..Storage::default()
    };
    let new = Table {
        database: "sales".into(),
        name: "orders".into(),
        table_type: Table::MANAGED.into(),
        storage,
        partition_columns: vec![column("day", "int"), column("city", "string")],
        ..Table::default()
    };
    metastore.create_table(&new).await.unwrap();
    let taken = metastore.create_table(&new).await.unwrap_err();
    assert_eq!(taken.to_string(), "the table sales.orders already exists");
    let view = Table { name: "big".into(), table_type: Table::VIEW.into(), view_text: Some("q".into()), ..new.clone() };
    metastore.create_table(&view).await.unwrap();
    assert_eq!(metastore.tables("sales").await.unwrap(), ["big", "orders"]);
    assert_eq!(metastore.views("sales").await.unwrap(), ["big"]);
    assert_eq!(metastore.table("sales", "big").await.unwrap().unwrap().view_text.unwrap(), "q");
    for (database, name) in [("sales", "order"), ("nowhere", "orders"), ("sales", "*"), ("sales", "x' or '1'='1")] {
        assert_eq!(metastore.table(database, name).await.unwrap(), None);
    }

    let mut orders = metastore.table("Sales", "Orders").await.unwrap().unwrap();
    assert_eq!((&orders.storage.columns, &orders.partition_columns), (&new.storage.columns, &new.partition_columns));
    assert_eq!(orders.storage.serde_parameters, new.storage.serde_parameters);
    assert!(orders.storage.location.ends_with("/sales.db/orders") && !orders.owner.is_empty(), "{orders:?}");
    orders.parameters.insert("comment".into(), "all of them".into());
    metastore.alter_table(&orders).await.unwrap();
    assert_eq!(metastore.table("sales", "orders").await.unwrap().unwrap(), orders);
    orders
}

async fn check_partitions(metastore: &Metastore, orders: &Table) {
    let partition = |day: usize, city: &str| Partition {
        values: vec![day.to_string(), city.into()],
        storage: Storage { location: String::new(), ..orders.storage.clone() },
        ..Partition::default()
    };
    // More than one batch, and more than one of SASL's buffers.
    let mut new: Vec<_> = (1..=310).map(|day| partition(day, "x")).collect();
    new.extend([partition(0, "S/H=50%"), partition(0, NULL_PARTITION)]);
    metastore.add_partitions(orders, &new[..2]).await.unwrap();
    metastore.add_partitions(orders, &new).await.unwrap();
    let mut names = metastore.partition_names(orders).await.unwrap();
    assert_eq!(names[..2], ["day=0/city=S%2FH%3D50%25", "day=0/city=__HIVE_DEFAULT_PARTITION__"]);
    names.push("day=999/city=x".into());
    let mut found: Vec<_> = metastore.partitions(orders, &names).await.unwrap();
    found.sort_by(|one, other| one.values.cmp(&other.values));
    new.sort_by(|one, other| one.values.cmp(&other.values));
    assert!(found.iter().map(|it| &it.values).eq(new.iter().map(|it| &it.values)));

    let mut odd = found.remove(0);
    assert!(odd.storage.location.ends_with("/orders/day=0/city=S%2FH%3D50%25"), "{odd:?}");
    odd.storage.location = format!("{}-elsewhere", orders.storage.location);
    metastore.alter_partitions(orders, &[odd.clone()]).await.unwrap();
    assert_eq!(metastore.partition(orders, &odd.values).await.unwrap().unwrap().storage, odd.storage);
    assert!(metastore.drop_partition(orders, &odd.values, Files::Purge).await.unwrap());
    assert!(!metastore.drop_partition(orders, &odd.values, Files::Purge).await.unwrap());
    assert_eq!(metastore.partition(orders, &odd.values).await.unwrap(), None);
}
