//! Ballista's own client, with Howdah's connectors, queries a Parquet table that it calls `t`.
//!
//! ```sh
//! stock_client df://127.0.0.1:50050 hdfs:///events/ 'select count(*) from t'
//! ```
//!
//! Ballista's own servers, as in `own_cluster`, have no secret and no TLS. For those, write `http://HOST:PORT`.

use std::error::Error;

use ballista::prelude::{SessionConfigExt, SessionContextExt};
use datafusion::arrow::util::pretty::pretty_format_batches;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::{ParquetReadOptions, SessionConfig, SessionContext};
use howdah_ballista::Access;
use howdah_ballista::ballista_55::{Plugin, configure_client};
use howdah_hadoop::Configuration;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, scheduler, table, sql] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: stock_client df://HOST:PORT TABLE_URL SQL".into());
    };
    let access = (!scheduler.starts_with("http://")).then(Access::from_env).transpose()?;
    println!("{}", query(scheduler, access, table, sql).await?);
    Ok(())
}

pub(crate) async fn query(
    scheduler: &str,
    access: Option<Access>,
    table: &str,
    sql: &str,
) -> Result<String, Box<dyn Error>> {
    let mut config = SessionConfig::new_with_ballista();
    if let Some(access) = access {
        config = configure_client(config, &access)?;
    }
    let state = SessionStateBuilder::new().with_default_features().with_config(config);

    let state = Plugin::new(Configuration::load()?)?.register_connectors(state.build())?;

    let context = SessionContext::remote_with_state(scheduler, state).await?;
    context.register_parquet("t", table, ParquetReadOptions::default()).await?;
    Ok(pretty_format_batches(&context.sql(sql).await?.collect().await?)?.to_string())
}
