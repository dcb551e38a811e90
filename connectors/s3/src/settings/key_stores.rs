//! Hadoop's credential providers, in which S3A looks for its keys before it looks in the settings.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use howdah_hadoop::security::KeyStore;
use howdah_hadoop::{Configuration, Error, FilePath, FileSystems, Result};
use parking_lot::Mutex;

const SITE_WIDE: &str = "hadoop.security.credential.provider.path";
const PASSWORD_FILE: &str = "hadoop.security.credstore.java-keystore-provider.password-file";
const PASSWORD_VARIABLE: &str = "HADOOP_CREDSTORE_PASSWORD";

#[derive(Default)]
pub(crate) struct KeyStores {
    stores: Vec<Store>,
    password: OnceLock<Result<String>>,
    /// The entries that have been asked for and found.
    opened: Mutex<BTreeMap<String, String>>,
}

struct Store {
    setting: String,
    url: String,
    content: Result<KeyStore>,
}

impl KeyStores {
    /// The stores that apply to `bucket`. One that cannot be read is an error only when it is asked for a key.
    pub(crate) async fn load(bucket: &str, file_systems: &FileSystems) -> Self {
        let conf = file_systems.configuration();
        let mut stores = Vec::new();
        for setting in [conf.s3a_key(bucket, "security.credential.provider.path"), SITE_WIDE.to_owned()] {
            for url in conf.get_list(&setting) {
                let content = match path_of(&url, conf) {
                    // S3A skips these too, since it would need the keys to read them.
                    Ok(path) if matches!(path.scheme(), "s3a" | "s3") => continue,
                    Ok(path) => read(&path, file_systems).await,
                    Err(error) => Err(error),
                };
                stores.push(Store { setting: setting.clone(), url, content });
            }
        }
        Self { stores, ..Self::default() }
    }

    /// Stands in for the stores in which a driver found `opened`.
    pub(crate) fn of_driver(opened: BTreeMap<String, String>) -> Self {
        Self { opened: opened.into(), ..Self::default() }
    }

    pub(crate) fn opened(&self) -> BTreeMap<String, String> {
        self.opened.lock().clone()
    }

    /// The entry `key`, if [`open`](Self::open) has found it.
    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.opened.lock().get(key).cloned()
    }

    /// Whether a store holds the setting `key`.
    pub(super) fn open(&self, key: &str, conf: &Configuration) -> Result<bool> {
        for Store { setting, url, content } in &self.stores {
            let store = content.as_ref().map_err(|error| {
                let fix = format!("give those keys in a site file or in AWS_* variables, and pass -D {setting}=");
                Error::setting(setting, format!("{url} may hold keys for S3, and cannot be read ({error}); {fix}"))
            })?;
            let password = self.password.get_or_init(|| password(conf)).clone()?;
            let found = store.secret(key, &password).map_err(|error| {
                Error::setting(setting, format!("{url}: {error}; set {PASSWORD_VARIABLE} or {PASSWORD_FILE}"))
            })?;
            if let Some(value) = found {
                self.opened.lock().insert(key.to_owned(), value.trim().to_owned());
                break;
            }
        }
        Ok(self.get(key).is_some())
    }
}

fn password(conf: &Configuration) -> Result<String> {
    match (std::env::var(PASSWORD_VARIABLE), conf.get_text(PASSWORD_FILE)) {
        (Ok(password), _) => Ok(password),
        (_, Some(name)) => {
            let missing = || Error::setting(PASSWORD_FILE, format!("there is no {name} in HADOOP_CONF_DIR"));
            let file = conf.site_file(&name).ok_or_else(missing)?;
            let text = std::fs::read_to_string(&file).map_err(|error| Error::io("read", file.display(), error))?;
            Ok(text.trim().to_owned())
        }
        // Hadoop's default.
        (_, None) => Ok("none".to_owned()),
    }
}

/// `jceks://hdfs@host:8020/keys` means `hdfs://host:8020/keys`, and `jceks://file/keys` means `file:///keys`.
fn path_of(url: &str, conf: &Configuration) -> Result<FilePath> {
    let nested = url.strip_prefix("jceks://").or_else(|| url.strip_prefix("localjceks://"));
    let not_jceks = || Error::invalid("Howdah reads only jceks:// and localjceks:// stores");
    let (host, path) = nested.and_then(|rest| rest.split_once('/')).ok_or_else(not_jceks)?;
    let (scheme, authority) = host.split_once('@').unwrap_or((host, ""));
    FilePath::parse(&format!("{scheme}://{authority}/{path}"), conf)
}

async fn read(path: &FilePath, file_systems: &FileSystems) -> Result<KeyStore> {
    KeyStore::parse(&file_systems.get(path).await?.read_all(path).await?)
}
