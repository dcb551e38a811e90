//! What crosses the network, as a relay and a false server see it.

use std::net::SocketAddr;
use std::sync::Arc;

use howdah_integration::secret;
use howdah_protocol::ExecutorInfo;
use http::HeaderMap;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Identity, Server, ServerTlsConfig};

use crate::access::{address_of, certificates};
use crate::harness::*;
use crate::toy::pattern;

/// What has passed in each direction of each connection.
type Recordings = Arc<Mutex<Vec<Vec<u8>>>>;

async fn relay(target: String, recordings: &Recordings) -> SocketAddr {
    let (listener, recordings) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), recordings.clone());
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let client = listener.accept().await.unwrap().0.into_split();
            let server = TcpStream::connect(&target).await.unwrap().into_split();
            tokio::spawn(copy(client.0, server.1, recordings.clone()));
            tokio::spawn(copy(server.0, client.1, recordings.clone()));
        }
    });
    address
}

async fn copy(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, recordings: Recordings) -> std::io::Result<()> {
    let own = {
        let mut recordings = recordings.lock();
        recordings.push(Vec::new());
        recordings.len() - 1
    };
    let mut buffer = Vec::with_capacity(1 << 16);
    while from.read_buf(&mut buffer).await? > 0 {
        recordings.lock()[own].extend(&buffer);
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    Ok(())
}

pub(crate) async fn a_relay_sees_neither_the_secret_nor_the_data() {
    const WORDS: &str = "for members only";
    let (mut servers, recordings) = (Standalone::start(0).await, Recordings::default());
    // So that this large program is not uploaded through the relay.
    let _uploaded = servers.connect().await;
    servers.address = relay(servers.address.clone(), &recordings).await.to_string();
    servers.add_executor(2, &[]).await;
    let cluster = servers.connect().await;
    cluster.put_blob(1, pattern(100_000)).await.unwrap();
    assert_eq!(outcomes(&cluster, stage([&format!("echo {WORDS}"), "blob 1"])).await, [WORDS, "100000 true"]);
    let executor = executor_on(&cluster, "127.0.0.2");
    let port = relay(address_of(&executor), &recordings).await.port().into();
    let relayed = ExecutorInfo { host: "127.0.0.1".into(), port, ..executor };
    assert!(cluster.ask(&relayed, "bytes 100000".into()).await.unwrap() == pattern(100_000));

    let recordings = recordings.lock();
    assert!(recordings.iter().map(Vec::len).sum::<usize>() > 300_000, "the relays were bypassed");
    for mut bytes in recordings.iter().map(Vec::as_slice) {
        for private in [secret().as_bytes(), WORDS.as_bytes(), &pattern(32)] {
            assert!(!bytes.windows(private.len()).any(|window| window == private));
        }
        // HTTP/2 compresses headers, so the search alone could miss a secret. After its hello, TLS 1.3 has only
        // records of type 20, which are empty, and 23, which are encrypted.
        let mut allowed = &[22][..];
        while let [kind, _, _, high, low, rest @ ..] = bytes {
            assert!(allowed.contains(kind), "a record of type {kind}");
            allowed = &[20, 23];
            bytes = rest.get(u16::from_be_bytes([*high, *low]).into()..).unwrap_or_default();
        }
    }
}

pub(crate) async fn a_false_server_with_a_good_certificate_does_not_learn_the_secret() {
    let (folder, seen) = (TempDir::new().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let tls = certificates(folder.path());
    let read = |file: &Option<_>| std::fs::read::<&std::path::PathBuf>(file.as_ref().unwrap()).unwrap();
    let identity = ServerTlsConfig::new().identity(Identity::from_pem(read(&tls.certificate), read(&tls.key)));
    let kept = seen.clone();
    let routes = axum::Router::new().fallback(move |headers: HeaderMap| async move {
        kept.lock().push(format!("{headers:?}"));
        http::StatusCode::NOT_FOUND
    });
    let connections = TcpIncoming::from(TcpListener::bind("127.0.0.1:0").await.unwrap());
    let address = connections.local_addr().unwrap().to_string();
    let mut server = Server::builder().tls_config(identity).unwrap();
    tokio::spawn(server.add_routes(routes.into()).serve_with_incoming(connections));

    assert_says(connect(&address, member()).await, "set HOWDAH_TLS_CA here too");
    assert!(seen.lock().is_empty());
    assert_says(connect(&address, member().with_tls(tls)).await, "does not speak this version");
    let seen = seen.lock();
    assert!(seen.len() == 1 && !seen[0].contains(secret()) && !seen[0].contains("authorization"), "{seen:?}");
}

pub(crate) async fn a_server_without_tls_is_named() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        let mut connection = listener.accept().await.unwrap().0;
        connection.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").await.unwrap();
        connection.read_to_end(&mut Vec::new()).await
    });
    assert_says(connect(&address, member()).await, "check the address, and run the same version");
}
