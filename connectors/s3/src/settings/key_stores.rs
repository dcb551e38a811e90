//! Hadoop's credential providers, in which S3A looks for its keys before it looks in the settings.
//!
//! Howdah cannot decrypt an entry. It can see the entries' names, so a store that a site keeps for other passwords
//! is no obstacle.

use bytes::Bytes;
use howdah_hadoop::{Error, FilePath, FileSystems, Result};

use super::list;

const SITE_WIDE: &str = "hadoop.security.credential.provider.path";

/// The first bytes of a key store in Java's JCEKS format.
const MAGIC: [u8; 4] = [0xce; 4];

#[derive(Default)]
pub(crate) struct KeyStores(Vec<KeyStore>);

struct KeyStore {
    setting: String,
    url: String,
    content: Result<Bytes>,
}

impl KeyStores {
    /// The stores that apply to `bucket`. One that cannot be read is an error only when it is asked for a key.
    pub(crate) async fn load(bucket: &str, file_systems: &FileSystems) -> Self {
        let conf = file_systems.configuration();
        let mut stores = Vec::new();
        for setting in [conf.s3a_key(bucket, "security.credential.provider.path"), SITE_WIDE.to_owned()] {
            let urls: Vec<String> = list(&conf.get(&setting).unwrap_or_default()).map(String::from).collect();
            for url in urls {
                let content = match path_of(&url, file_systems) {
                    // S3A skips these too, since it would need the keys to read them.
                    Ok(path) if matches!(path.scheme(), "s3a" | "s3") => continue,
                    Ok(path) => read(&path, file_systems).await,
                    Err(error) => Err(error),
                };
                stores.push(KeyStore { setting: setting.clone(), url, content });
            }
        }
        Self(stores)
    }

    /// Fails if S3A might take the setting `key` from a store.
    pub(super) fn refuse_if_held(&self, key: &str) -> Result<()> {
        // An entry starts with its name in lower case, after that name's length.
        let name = [&(key.len() as u16).to_be_bytes(), key.to_ascii_lowercase().as_bytes()].concat();
        for KeyStore { setting, url, content } in &self.0 {
            let finding = match content {
                Ok(bytes) if !bytes.windows(name.len()).any(|window| window == name) => continue,
                Ok(_) => format!("{url} holds {key}, which Howdah cannot decrypt"),
                Err(error) => format!("{url} may hold keys for S3, and Howdah cannot look into it ({error})"),
            };
            return Err(Error::setting(
                setting,
                format!("{finding}; give those keys in a site file or in AWS_* variables, and pass -D {setting}="),
            ));
        }
        Ok(())
    }
}

/// `jceks://hdfs@host:8020/keys` means `hdfs://host:8020/keys`, and `jceks://file/keys` means `file:///keys`.
fn path_of(url: &str, file_systems: &FileSystems) -> Result<FilePath> {
    let nested = url.strip_prefix("jceks://").or_else(|| url.strip_prefix("localjceks://"));
    let (host, path) = nested.and_then(|rest| rest.split_once('/')).ok_or_else(not_jceks)?;
    let (scheme, authority) = host.split_once('@').unwrap_or((host, ""));
    FilePath::parse(&format!("{scheme}://{authority}/{path}"), file_systems.configuration())
}

async fn read(path: &FilePath, file_systems: &FileSystems) -> Result<Bytes> {
    let content = file_systems.get(path).await?.read_all(path).await?;
    Some(content).filter(|content| content.starts_with(&MAGIC)).ok_or_else(not_jceks)
}

fn not_jceks() -> Error {
    Error::invalid("it is not a JCEKS file")
}
