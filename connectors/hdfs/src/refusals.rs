//! Hadoop's client settings that would change where data goes or who reads it, and that Howdah cannot follow.

use howdah_hadoop::{Configuration, Error, Result};

/// These find the NameNodes in `dfs.ha.namenodes`, or at the path's own host. They differ only in which they ask.
const PROXY_PROVIDERS: [&str; 7] = [
    "ConfiguredFailoverProxyProvider",
    "RequestHedgingProxyProvider",
    "ObserverReadProxyProvider",
    "ObserverReadProxyProviderWithIPFailover",
    "RouterObserverReadProxyProvider",
    "RouterObserverReadConfiguredFailoverProxyProvider",
    "IPFailoverProxyProvider",
];

/// These differ only on the server's side.
const SASL_RESOLVERS: [&str; 3] = ["SaslPropertiesResolver", "WhitelistBasedResolver", "IngressPortBasedResolver"];

/// Fails on such a setting, if it bears on the cluster `name`.
pub(crate) fn check(conf: &Configuration, name: &str, resolves_names: bool, uses_kerberos: bool) -> Result<()> {
    let allow_only = |key: &str, classes: &[&str], instead: &str| match conf.get_text(key) {
        Some(class) if !(class.starts_with("org.apache.hadoop.") && classes.contains(&simple_name(&class))) => {
            Err(Error::setting(key, format!("Howdah cannot run the Java class {class}; it {instead} if this is unset")))
        }
        _ => Ok(()),
    };
    let refuse = |key: &str, reason: &str| conf.get_text(key).map_or(Ok(()), |_| Err(Error::setting(key, reason)));

    for protocol in ["default", "ClientProtocol"] {
        let key = format!("hadoop.rpc.socket.factory.class.{protocol}");
        allow_only(&key, &["StandardSocketFactory"], "connects directly, with no proxy,")?;
    }
    refuse("dfs.client.local.interfaces", "Howdah cannot choose the interface that blocks travel by; unset it")?;
    allow_only(&format!("dfs.client.failover.proxy.provider.{name}"), &PROXY_PROVIDERS, "uses dfs.ha.namenodes")?;
    if resolves_names {
        allow_only(&format!("dfs.client.failover.resolver.impl.{name}"), &["DNSDomainNameResolver"], "uses DNS")?;
    }
    if !uses_kerberos {
        return Ok(());
    }
    allow_only("hadoop.security.saslproperties.resolver.class", &SASL_RESOLVERS, "uses hadoop.rpc.protection")?;
    allow_only(DATA_TRANSFER_RESOLVER, &SASL_RESOLVERS, "uses dfs.data.transfer.protection")
}

pub(crate) const DATA_TRANSFER_RESOLVER: &str = "dfs.data.transfer.saslproperties.resolver.class";

pub(crate) fn simple_name(class: &str) -> &str {
    class.rsplit('.').next().unwrap_or(class)
}
