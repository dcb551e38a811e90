//! The manual's daily partition, from a table that Spark made to one that Spark reads.

use super::{new_name, spark_sql};
use howdah_integration::{Folder, Recipe, Run, service_variable, trials};

trials!(a_daily_partition_is_replaced_and_the_other_days_stay);

fn a_daily_partition_is_replaced_and_the_other_days_stay() {
    service_variable("hive", "HIVE_CONF_DIR");
    let (folder, database) = (Folder::new(), new_name());
    spark_sql(&format!(
        "create database {database}; use {database};
         create table orders (id bigint, country string, cents bigint) partitioned by (day string) stored as orc;
         insert into orders partition (day = '2026-12-01') values (1, 'NO', 1250), (2, 'SE', 300), (3, 'NO', 50);
         insert into orders partition (day = '2026-12-02') values (4, 'DK', 7)"
    ));
    let prefix = format!("{database}.");
    let recipe = Recipe::named("A daily partition in Hive").with("shop.", &prefix).with("mart.", &prefix);
    for day in ["2026-12-01", "2026-12-02", "2026-12-01"] {
        let [mut daily] = recipe.with("2026-12-01", day).commands(&folder);
        daily.succeeds();
    }
    let totals = spark_sql(&format!(
        "select day, country, cents from {database}.totals order by day, country; drop database {database} cascade"
    ));
    assert_eq!(Vec::from_iter(totals.lines()), ["2026-12-01\tNO\t1300", "2026-12-01\tSE\t300", "2026-12-02\tDK\t7"]);
}
