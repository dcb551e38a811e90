//! Stands in for the NameNode towards `hdfs-native`, and carries each of its calls over our own connections.
//!
//! Left to itself, that crate believes any principal, falls back to no security, ignores proxy users and default ACLs,
//! and gives up on a NameNode that asks it to try again. It has no hook for any of those, but it does take an address.
//!
//! The port is on loopback and acts as this user, so a caller must give a random key as its user name, and only one
//! caller is served at a time.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use howdah_hadoop::rpc::serving::{answer, greet, next_call};
use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::messages::{AddedBlock, BlockLocations};
use super::{NameNodes, amendments, transfer_protection};
use crate::failure::Failure;
use crate::runtime;

const GREETING_TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

pub(crate) struct Gateway {
    pub(crate) address: String,
    shared: Arc<Shared>,
    _listener: AbortOnDropHandle<()>,
}

struct Shared {
    namenodes: Arc<NameNodes>,
    key: String,
    turn: Mutex<()>,
    lease_holder: OnceLock<String>,
    is_protected: AtomicBool,
}

impl Gateway {
    pub(crate) async fn open(namenodes: Arc<NameNodes>) -> Result<Self, Failure> {
        let key = Uuid::new_v4().simple().to_string();
        let shared = Arc::new(Shared {
            namenodes,
            key,
            turn: Mutex::new(()),
            lease_holder: OnceLock::new(),
            is_protected: AtomicBool::new(false),
        });
        let listener = runtime::run(async { Ok(TcpListener::bind("127.0.0.1:0").await?) }).await?;
        let address = listener.local_addr()?.to_string();
        let accepting = runtime::handle().spawn(accept(listener, shared.clone()));
        Ok(Self { address, shared, _listener: AbortOnDropHandle::new(accepting) })
    }

    /// The user name that opens the gateway.
    pub(crate) fn key(&self) -> &str {
        &self.shared.key
    }

    /// The name under which the caller holds the files that it writes, once it has created one.
    pub(crate) fn lease_holder(&self) -> Option<String> {
        self.shared.lease_holder.get().cloned()
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(serve(stream, shared.clone()))),
            // The process is out of descriptors for now.
            Err(_) => tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await,
        }
    }
}

async fn serve(stream: TcpStream, shared: Arc<Shared>) -> Result<(), Failure> {
    stream.set_nodelay(true)?;
    let (mut reader, mut writer) = stream.into_split();
    // The caller must have security on, to use SASL with DataNodes. It is told that none is needed here.
    let greeting = tokio::time::timeout(GREETING_TIMEOUT, greet(&mut reader, &mut writer)).await;
    if greeting.map_err(|_| Failure::TimedOut(GREETING_TIMEOUT))??.as_ref() != Some(&shared.key) {
        return Ok(());
    }
    let (_turn, writer) = (shared.turn.lock().await, Arc::new(Mutex::new(writer)));
    loop {
        let (call_id, method, request) = next_call(&mut reader).await?;
        let (shared, writer) = (shared.clone(), writer.clone());
        tokio::spawn(async move {
            let outcome = shared.forward(method, request).await;
            let answer = answer(call_id, outcome.map_err(|failure| (failure.class().to_owned(), failure.to_string())));
            writer.lock().await.write_all(&answer).await
        });
    }
}

impl Shared {
    async fn forward(&self, method: String, mut request: Bytes) -> Result<Vec<u8>, Failure> {
        let body = match method.as_str() {
            "create" => {
                prost::decode_length_delimiter(&mut request)?;
                let (holder, amended) = amendments::create(request.chunk())?;
                self.lease_holder.get_or_init(|| holder);
                amended
            }
            _ => request.to_vec(),
        };
        let response = self.namenodes.call_encoded(method.clone(), body).await?;
        self.check_protection(&method, &response).await?;
        match method.as_str() {
            "getBlockLocations" => amendments::block_locations(response),
            "create" => amendments::created(response),
            _ => Ok(response.to_vec()),
        }
    }

    /// Holds back the first answer that names DataNodes until one of them is known to protect blocks.
    async fn check_protection(&self, method: &str, response: &[u8]) -> Result<(), Failure> {
        let settings = &self.namenodes.settings;
        let Some(least) = settings.block_protection else { return Ok(()) };
        let block = match method {
            _ if self.is_protected.load(Relaxed) => None,
            "addBlock" => Some(AddedBlock::decode_length_delimited(response)?.located),
            "getBlockLocations" => {
                BlockLocations::decode_length_delimited(response)?.locations.and_then(|it| it.last_block)
            }
            _ => None,
        };
        if let Some(block) = block {
            self.is_protected.fetch_or(transfer_protection::check(&block.nodes, least, settings).await?, Relaxed);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use howdah_hadoop::Configuration;

    use super::*;
    use crate::native::NativeClient;
    use crate::settings::Settings;

    #[tokio::test]
    async fn only_the_holder_of_the_key_reaches_the_namenode() {
        let namenode = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let settings = Settings::new(&namenode.local_addr().unwrap().to_string(), &Configuration::default()).unwrap();
        let native =
            NativeClient::new(NameNodes::new(settings, &Configuration::default()).await.unwrap()).await.unwrap();
        let stranger = hdfs_native::ClientBuilder::new()
            .with_url(format!("hdfs://{}", native.gateway.address))
            .with_config_dir("/dev/null")
            .with_config([("dfs.client.failover.max.attempts", "0")])
            .with_user("guess")
            .build()
            .unwrap();
        tokio::select! {
            refused = stranger.get_file_info("/") => assert!(refused.is_err()),
            _ = namenode.accept() => panic!("the stranger's call was passed on"),
        }
        tokio::select! {
            answer = native.client.get_file_info("/") => panic!("{answer:?}"),
            passed_on = namenode.accept() => assert!(passed_on.is_ok()),
        }
    }
}
