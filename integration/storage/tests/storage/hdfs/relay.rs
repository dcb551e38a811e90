//! A stand-in address for a NameNode, which can lose one answer on its way back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// It lasts as long as the test's runtime.
pub(super) struct Relay {
    pub(super) address: String,
    armed: Arc<AtomicBool>,
}

impl Relay {
    pub(super) fn start(listener: TcpListener, target: String) -> Self {
        let relay = Self { address: listener.local_addr().unwrap().to_string(), armed: Arc::default() };
        let armed = relay.armed.clone();
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                let server = TcpStream::connect(&target).await.unwrap();
                tokio::spawn(carry(client, server, armed.clone()));
            }
        });
        relay
    }

    pub(super) fn lose_next_answer_to_a_rename(&self) {
        self.armed.store(true, Ordering::SeqCst);
    }

    pub(super) fn has_lost_it(&self) -> bool {
        !self.armed.load(Ordering::SeqCst)
    }
}

async fn carry(mut client: TcpStream, mut server: TcpStream, armed: Arc<AtomicBool>) -> std::io::Result<()> {
    let (mut request, mut answer) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        tokio::select! {
            length = client.read(&mut request) => {
                let request = &request[..length?];
                if request.is_empty() {
                    return Ok(());
                }
                server.write_all(request).await?;
                if request.windows(7).any(|word| word == b"rename2") && armed.swap(false, Ordering::SeqCst) {
                    return server.read_u8().await.map(drop);
                }
            }
            length = server.read(&mut answer) => match length? {
                0 => return Ok(()),
                length => client.write_all(&answer[..length]).await?,
            },
        }
    }
}
