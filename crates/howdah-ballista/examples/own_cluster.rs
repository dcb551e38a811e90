//! Ballista's own scheduler and executor, each with one call that adds HDFS, locality and shared shuffle.
//!
//! ```sh
//! own_cluster scheduler 127.0.0.1:50050
//! own_cluster executor 127.0.0.1:50050 127.0.0.2
//! ```
//!
//! Settings come from `HADOOP_CONF_DIR`, and from `key=value` arguments after these. Keep keys out of those.
//!
//! Ballista's servers let in whoever reaches their ports. On a shared machine, use `howdah scheduler` instead.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_grpc_service_with_listener;
use howdah_ballista::ballista_55::Plugin;
use howdah_hadoop::Configuration;
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    run(std::env::args().skip(1).collect()).await
}

pub(crate) async fn run(args: Vec<String>) -> Result<(), Box<dyn Error>> {
    let mut configuration = Configuration::load()?;
    for (key, value) in args.iter().filter_map(|arg| arg.split_once('=')) {
        configuration.set(key, value)?;
    }
    let plugin = Plugin::new(configuration)?;
    match &args[..] {
        [role, address, ..] if role == "scheduler" => scheduler(&plugin, address).await,
        [role, address, host, ..] if role == "executor" => executor(&plugin, address.parse()?, host).await,
        _ => Err("usage: own_cluster scheduler ADDRESS | executor SCHEDULER HOST, then any key=value".into()),
    }
}

async fn scheduler(plugin: &Plugin, address: &str) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind(address).await?;
    let address = listener.local_addr()?;
    let config = SchedulerConfig::default().with_hostname(address.ip().to_string()).with_port(address.port());

    let scheduler = plugin.create_scheduler(config).await?;

    eprintln!("scheduler at df://{address}");
    Ok(start_grpc_service_with_listener(listener, scheduler).await?)
}

async fn executor(plugin: &Plugin, scheduler: SocketAddr, host: &str) -> Result<(), Box<dyn Error>> {
    // Ballista cannot pick free ports by itself.
    let ports = [TcpListener::bind((host, 0)).await?, TcpListener::bind((host, 0)).await?];
    let [port, grpc_port] = ports.map(|listener| listener.local_addr().map(|address| address.port()));
    let mut config = ExecutorProcessConfig {
        scheduler_host: scheduler.ip().to_string(),
        scheduler_port: scheduler.port(),
        bind_host: host.into(),
        external_host: Some(host.into()),
        port: port?,
        grpc_port: grpc_port?,
        ..ExecutorProcessConfig::default()
    };

    plugin.configure_executor(&mut config)?;

    Ok(start_executor_process(Arc::new(config)).await?)
}
