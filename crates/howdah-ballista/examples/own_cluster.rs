//! Ballista's own scheduler and executor with the plugin: SQL jobs get HDFS, locality and shared shuffle, and Howdah's
//! programs run on them.
//!
//! ```sh
//! own_cluster scheduler 127.0.0.1:50050 127.0.0.1:50060
//! own_cluster executor 127.0.0.1:50050 127.0.0.1:50060 127.0.0.2
//! word_count in.txt out --master df://127.0.0.1:50060
//! ```
//!
//! The first address is Ballista's. The second is for programs, and demands the secret as `howdah scheduler` does.
//! Settings come from `HADOOP_CONF_DIR`, and from `key=value` arguments after these. Keep keys out of those.
//!
//! Ballista's servers let in whoever reaches their ports. On a shared machine, use `howdah scheduler` instead.

use std::error::Error;
use std::net::SocketAddr;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_grpc_service_with_listener;
use howdah_ballista::Access;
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
        [role, address, programs, ..] if role == "scheduler" => scheduler(&plugin, address, programs).await,
        [role, address, programs, host, ..] if role == "executor" => {
            executor(&plugin, address.parse()?, programs, host).await
        }
        _ => Err("usage: own_cluster scheduler BALLISTA PROGRAMS | executor BALLISTA PROGRAMS HOST".into()),
    }
}

async fn scheduler(plugin: &Plugin, address: &str, programs: &str) -> Result<(), Box<dyn Error>> {
    let listener = TcpListener::bind(address).await?;
    let address = listener.local_addr()?;
    let config = SchedulerConfig::default().with_hostname(address.ip().to_string()).with_port(address.port());

    let (scheduler, programs) = plugin.create_scheduler_for_programs(config, programs, &Access::from_env()?).await?;

    eprintln!("Ballista at http://{address} and programs at df://{programs}");
    Ok(start_grpc_service_with_listener(listener, scheduler).await?)
}

async fn executor(plugin: &Plugin, scheduler: SocketAddr, programs: &str, host: &str) -> Result<(), Box<dyn Error>> {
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

    plugin.add_launcher(&mut config, programs, &Access::from_env()?).await?;
    plugin.configure_executor(&mut config)?;

    Ok(start_executor_process(Arc::new(config)).await?)
}
