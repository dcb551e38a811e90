//! Why a call failed, and how that is told to the user.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::time::Duration;

use hdfs_native::HdfsError;
use howdah_hadoop::Error;
use howdah_hadoop::rpc::RpcError;

/// A failure that does not yet know which file it is about.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The NameNode threw a Java exception. `class` has no package.
    Exception { class: String, message: String },
    /// A connection could not be made, broke, or carried nonsense.
    Transfer(String),
    /// The other side was silent for this long.
    TimedOut(Duration),
    /// Authentication failed.
    Login(String),
    /// The file uses a feature that the client lacks.
    Unsupported(String),
    /// A failure that is already worded in full.
    Worded(Error),
}

/// Marks a call that the gateway could not bring to a NameNode.
const NOT_DELIVERED: &str = "NotDelivered";

#[derive(PartialEq)]
pub(crate) enum Detail {
    /// A folder in the path is really a file.
    BelowAFile,
    NeedsKerberos,
    NothingToRename,
    /// A rename would put a folder in the place of a file, or the reverse.
    FolderAndFile,
    TooFewDataNodes,
}

impl Failure {
    pub(crate) fn exception(class: &str, message: &str) -> Self {
        RpcError::exception(class, message).into()
    }

    pub(crate) fn is_exception(&self, name: &str) -> bool {
        matches!(self, Self::Exception { class, .. } if class == name)
    }

    /// The exception that stands for this failure on its way through `hdfs-native`.
    pub(crate) fn class(&self) -> &str {
        match self {
            Self::Exception { class, .. } => class,
            Self::Login(_) => "SaslException",
            _ => NOT_DELIVERED,
        }
    }

    /// The cases that HDFS tells apart only in its words. Each has a test against a real NameNode.
    pub(crate) fn detail(&self) -> Option<Detail> {
        let Self::Exception { class, message } = self else { return None };
        let says = |words| message.contains(words);
        Some(match class.as_str() {
            "ParentNotDirectoryException" => Detail::BelowAFile,
            "AccessControlException" if says("is not a directory") => Detail::BelowAFile,
            "AccessControlException" if says("SIMPLE authentication is not enabled") => Detail::NeedsKerberos,
            "FileNotFoundException" if says("rename source") => Detail::NothingToRename,
            "IOException" if says("must both be directories") => Detail::FolderAndFile,
            "IOException" if says("could only be") => Detail::TooFewDataNodes,
            _ => return None,
        })
    }

    /// Words the failure to `action` ("read", "write", ...) `path`.
    pub(crate) fn about(self, action: &str, path: impl Display) -> Error {
        let permanent = |fix: &str| Error::invalid(format!("cannot {action} {path}: {self}{fix}"));
        let of_kind = |kind, text: &str| Error::io(action, &path, io::Error::new(kind, text));
        let passing = || Error::other(format!("cannot {action} {path}: {self}"));
        match &self {
            Self::Worded(error) => error.clone(),
            Self::Login(reason) => Error::denied(&path, reason),
            Self::Unsupported(_) => permanent(""),
            Self::Transfer(_) | Self::TimedOut(_) => passing(),
            Self::Exception { .. } if self.detail() == Some(Detail::BelowAFile) => {
                of_kind(ErrorKind::NotADirectory, "a folder in that path is a file")
            }
            Self::Exception { class, message } => match class.as_str() {
                "FileNotFoundException" => Error::not_found(&path),
                "FileAlreadyExistsException" | "AlreadyBeingCreatedException" => Error::already_exists(&path),
                _ if self.detail() == Some(Detail::NeedsKerberos) => Error::denied(
                    &path,
                    "the cluster needs Kerberos; point HADOOP_CONF_DIR at its site files, or set \
                     hadoop.security.authentication=kerberos, and run kinit",
                ),
                "AccessControlException"
                | "AuthorizationException"
                | "SaslException"
                | "SnapshotAccessControlException" => Error::denied(&path, message),
                "SecretManager$InvalidToken" => Error::denied(
                    &path,
                    format!(
                        "the delegation token has expired or was cancelled ({message}); a job that outlives its \
                         ticket needs a keytab in howdah.kerberos.keytab"
                    ),
                ),
                "PathIsNotEmptyDirectoryException" => of_kind(ErrorKind::DirectoryNotEmpty, "the folder is not empty"),
                "InvalidPathException" => permanent("; a name in HDFS cannot hold a colon"),
                "DSQuotaExceededException" | "NSQuotaExceededException" | "QuotaByStorageTypeExceededException" => {
                    permanent("; free some space there, or have the quota raised")
                }
                "HadoopIllegalArgumentException"
                | "IllegalArgumentException"
                | "SnapshotException"
                | "UnresolvedLinkException"
                | "FSLimitException$PathComponentTooLongException"
                | "FSLimitException$MaxDirectoryItemsExceededException" => permanent(""),
                "RpcNoSuchProtocolException" => permanent("; that port belongs to another Hadoop service"),
                _ => passing(),
            },
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exception { class, message } if message.is_empty() => f.write_str(class),
            Self::Exception { message: text, .. }
            | Self::Transfer(text)
            | Self::Login(text)
            | Self::Unsupported(text) => f.write_str(text),
            Self::TimedOut(limit) => write!(f, "no answer in {limit:?}"),
            Self::Worded(error) => error.fmt(f),
        }
    }
}

impl From<RpcError> for Failure {
    fn from(error: RpcError) -> Self {
        match error {
            RpcError::Exception { class, message } => Self::Exception { class, message },
            RpcError::TimedOut(limit) => Self::TimedOut(limit),
            RpcError::Login(reason) => Self::Login(reason),
            RpcError::Transfer(_) | RpcError::Unreachable { .. } => Self::Transfer(error.to_string()),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        RpcError::from(error).into()
    }
}

impl From<prost::DecodeError> for Failure {
    fn from(error: prost::DecodeError) -> Self {
        RpcError::from(error).into()
    }
}

impl From<HdfsError> for Failure {
    fn from(error: HdfsError) -> Self {
        // The guard on words below is the only one; the crate has no type for that case.
        match error {
            HdfsError::RPCError(class, message) if class == NOT_DELIVERED => Self::Transfer(message),
            HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
                Self::exception(&class, &message)
            }
            HdfsError::FileNotFound(message) => Self::exception("FileNotFoundException", &message),
            HdfsError::AlreadyExists(message) => Self::exception("FileAlreadyExistsException", &message),
            HdfsError::UnsupportedErasureCodingPolicy(policy) => Self::Unsupported(format!(
                "a part of it is offline, and only Reed-Solomon (RS) files can be rebuilt ({policy}); \
                 wait for HDFS to repair it"
            )),
            // The rest of that message is a dump of every DataNode's statistics.
            HdfsError::DataTransferError(reason) if reason.starts_with("All DataNodes failed") => {
                Self::Transfer("every DataNode that holds it is down or has a corrupt copy".to_owned())
            }
            other => Self::Transfer(other.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_quota_is_told_without_a_stack_trace_and_is_not_retried() {
        let class = "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException";
        let error = Failure::exception(class, "The quota of /a is exceeded\n\tat org.apache.X").about("write", "/a/b");
        assert_eq!(
            error.to_string(),
            "cannot write /a/b: The quota of /a is exceeded; free some space there, or have the quota raised"
        );
        assert!(!error.is_retryable());
    }
}
