//! The versioned JSON that a commit stores, or sends from a task to the driver.

use howdah_hadoop::{Error, FilePath, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

pub(super) trait Stored: Serialize + DeserializeOwned {
    /// The oldest version that can say all of this value.
    fn version(&self) -> u32 {
        1
    }

    fn encode(&self) -> Result<String> {
        serde_json::to_string(&Versioned { version: self.version(), content: self }).map_err(Error::invalid)
    }

    fn decode(path: &FilePath, json: &[u8]) -> Result<Self> {
        match serde_json::from_slice::<Versioned<Self>>(json) {
            Ok(Versioned { version, content }) if version == content.version() => Ok(content),
            _ => Err(Error::invalid(format!(
                "{path} is not a version 1, 2 or 3 commit manifest; if no other build of Howdah is writing there, delete it"
            ))),
        }
    }
}

/// What is stored about an open upload.
#[derive(Serialize, Deserialize)]
pub(super) struct UploadRecord {
    /// Relative to the output.
    pub name: String,
    pub upload: String,
}

impl Stored for UploadRecord {}

/// What a finished attempt tells the driver.
#[derive(Serialize, Deserialize)]
pub(super) struct Ticket {
    /// The name of the upload's record. It is also the mark of the object that the upload makes.
    pub record: String,
    pub upload: String,
    pub receipts: Vec<String>,
}

impl Stored for Ticket {}
