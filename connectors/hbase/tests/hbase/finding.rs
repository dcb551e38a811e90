use howdah_integration::assert_mentions;

use super::*;

/// A port of ours that refuses connections.
fn closed_port() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

#[test]
fn zookeeper_masters_and_region_servers_all_lead_to_the_table() {
    let name = java().create(&["m"]);
    let (_held, dead) = closed_port();
    let (quorum, meta) = (format!("{dead},127.0.0.1"), RUNTIME.block_on(cluster(&[]).probe()).unwrap());
    let by_rpc = ("hbase.client.registry.impl", "org.apache.hadoop.hbase.client.RpcConnectionRegistry");
    let no_zookeeper = ("hbase.zookeeper.quorum", &*dead);
    for settings in [
        &[("hbase.zookeeper.quorum", &*quorum)][..],
        &[by_rpc, no_zookeeper],
        &[by_rpc, no_zookeeper, ("hbase.masters", &dead), ("hbase.client.bootstrap.servers", &meta)],
    ] {
        let splits = splits(&open(&name, settings), &Scan::new()).unwrap();
        assert_eq!(Vec::from_iter(splits.iter().map(|split| split.host().unwrap())), java().run("regions", &name, &[]));
    }
}

#[test]
fn a_wrong_address_or_path_is_named_with_no_retries() {
    let (_held, dead) = closed_port();
    let patient = ("hbase.client.pause", "1h");
    let failure = |setting| RUNTIME.block_on(cluster(&[setting, patient]).probe()).unwrap_err();
    assert_mentions(failure(("hbase.zookeeper.quorum", &dead)), &["cannot reach HBase", &dead, "hbase-site.xml"]);
    assert_mentions(failure(("zookeeper.znode.parent", "/elsewhere")), &["zookeeper.znode.parent", "/elsewhere/"]);
}

#[test]
fn a_table_is_told_from_those_with_similar_names() {
    let name = java().create(&[]);
    let (longer, spaced) = (format!("{name}-2"), format!("{name}:{name}"));
    for other in [&longer, &spaced] {
        java().run("create", other, &["k"]);
    }
    let count = |name: &str| splits(&open(name, &[]), &Scan::new()).map(|splits| splits.len());
    assert_eq!([&name, &format!("default:{name}"), &longer, &spaced].map(|name| count(name).unwrap()), [1, 1, 2, 2]);
    assert!(count(&name[..20]).unwrap_err().is_not_found());
    java().run("disable", &name, &[]);
    assert_mentions(count(&name).unwrap_err(), &[&name, "is disabled"]);
    assert!(["", "a,b", "a:b:c", "a b", "hbase:meta"].iter().all(|name| TableName::parse(name).is_err()));
}
