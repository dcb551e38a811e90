//! Servers that are down, silent or lost in the middle of a call.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use howdah_hadoop::{Configuration, Error};
use howdah_hive::{Database, Metastore};

use crate::{Server, client};

const URIS: &str = "hive.metastore.uris";

fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("thrift://{}", listener.local_addr().unwrap());
    (listener, uri)
}

/// A port that is held, but on which nothing listens.
fn refusing() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let uri = format!("thrift://{}", socket.local_addr().unwrap());
    (socket, uri)
}

/// Stands before the server at `uri`, and hangs up in place of passing on a request that holds `fatal`.
fn dying_at(fatal: &'static str, uri: &str) -> String {
    let ((listener, own), address) = (listen(), uri.trim_start_matches("thrift://").to_owned());
    std::thread::spawn(move || {
        let (mut client, mut server) = (listener.accept().unwrap().0, TcpStream::connect(address).unwrap());
        let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut answers, &mut back));
        let mut request = [0; 4096];
        while let Ok(length @ 1..) = client.read(&mut request)
            && !String::from_utf8_lossy(&request[..length]).contains(fatal)
        {
            server.write_all(&request[..length]).unwrap();
        }
        client.shutdown(Shutdown::Both)
    });
    own
}

pub(crate) async fn check(server: &Server) {
    let real = server.settings().get(URIS).unwrap();
    let (_held, down) = refusing();
    let uris = format!("{down}, {},{real}", dying_at("get_all_databases", &real));
    assert_eq!(client(server.settings(), &[(URIS, &uris)]).databases().await.unwrap(), ["default"]);

    let metastore = client(server.settings(), &[(URIS, &format!("{},{real}", dying_at("create_database", &real)))]);
    let unsure = metastore.create_database(&Database { name: "once".into(), ..Database::default() }).await;
    assert!(unsure.unwrap_err().to_string().contains("may or may not have happened"));
    assert_eq!(metastore.databases().await.unwrap(), ["default"], "the call was sent twice");
}

#[tokio::test]
async fn servers_that_are_down_silent_or_something_else_are_named() {
    let ((_held, down), (_listener, silent), (web, other)) = (refusing(), listen(), listen());
    std::thread::spawn(move || web.accept().unwrap().0.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n"));
    let uris = [down, silent, other];
    let settings = [(URIS, &*uris.join(",")), ("hive.metastore.client.connection.timeout", "300ms")];
    let error = client(Configuration::default(), &settings).databases().await.unwrap_err();
    assert!(matches!(error, Error::Unreachable { .. }), "{error}");
    for words in uris.iter().map(|uri| uri.trim_start_matches("thrift://")).chain(["refused", "no answer in 300ms"]) {
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn settings_that_cannot_be_obeyed_are_refused_by_name() {
    let configured = |key: &str, value: &str| {
        let mut settings = Configuration::default();
        settings.set(URIS, "thrift://127.0.0.1").and_then(|()| settings.set(key, value)).unwrap();
        Metastore::configured(&settings)
    };
    assert!(configured(URIS, "").unwrap().is_none());
    assert_eq!(configured("a", "b").unwrap().unwrap().to_string(), "the Hive metastore at 127.0.0.1:9083");
    for (key, value) in [
        (URIS, "127.0.0.1:9083"),
        ("hive.metastore.use.SSL", "true"),
        ("metastore.catalog.default", "spark"),
        ("hive.metastore.sasl.enabled", "true"),
        ("hive.metastore.client.socket.timeout", "soon"),
    ] {
        let error = configured(key, value).unwrap_err().to_string();
        assert!(error.contains(key), "{error}");
    }
}
