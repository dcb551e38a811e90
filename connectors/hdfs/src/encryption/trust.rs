//! The authorities that a site has signed its KMS's certificate with.

use howdah_hadoop::security::KeyStore;
use howdah_hadoop::{Configuration, Error, Result};
use reqwest::Certificate;

const LOCATION: &str = "ssl.client.truststore.location";

/// Those in the trust store that the settings or `ssl-client.xml` name; `None` if neither does.
pub(super) fn authorities(conf: &Configuration) -> Result<Option<Vec<Certificate>>> {
    let mut ssl = conf.clone();
    let name = conf.get_text("hadoop.ssl.client.conf").unwrap_or_else(|| "ssl-client.xml".to_owned());
    if let Some(file) = conf.site_file(&name).filter(|_| conf.get(LOCATION).is_none()) {
        ssl.add_site_file(&file)?;
    }
    let Some(path) = ssl.get_text(LOCATION) else { return Ok(None) };
    let unusable = |cause: &dyn std::fmt::Display| {
        let fix = format!("name a JKS file, or pass -D {LOCATION}= and name a PEM file in SSL_CERT_FILE");
        Error::setting(LOCATION, format!("{path}: {cause}; {fix}"))
    };
    let store = std::fs::read(&path).map_err(|error| unusable(&error))?;
    let store = KeyStore::parse(&store).map_err(|error| unusable(&error))?;
    let certificates = store.certificates().iter().map(|der| Certificate::from_der(der));
    certificates.collect::<Result<_, _>>().map(Some).map_err(|error| unusable(&error))
}
