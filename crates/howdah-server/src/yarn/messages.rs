//! The parts of YARN's protobuf messages that are used. A `required` field is sent even when it has its default.

use std::collections::HashMap;
use std::fmt;

use howdah_hadoop::security::Token;
use prost::{Enumeration, Message};

/// A container's number has the ResourceManager's epoch above this many bits.
const EPOCH_SHIFT: u32 = 40;

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct ApplicationId {
    #[prost(int32, required, tag = 1)]
    number: i32,
    #[prost(int64, required)]
    cluster: i64,
}

#[derive(Clone, Copy, PartialEq, Message)]
struct AttemptId {
    #[prost(message, required, tag = 1)]
    application: ApplicationId,
    #[prost(int32, required)]
    number: i32,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct ContainerId {
    #[prost(message, required, tag = 2)]
    attempt: AttemptId,
    #[prost(int64, required)]
    number: i64,
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster, self.number)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (AttemptId { application, number: attempt }, epoch) = (self.attempt, self.number >> EPOCH_SHIFT);
        let epoch = if epoch > 0 { format!("e{epoch:02}_") } else { String::new() };
        let number = self.number & ((1 << EPOCH_SHIFT) - 1);
        write!(f, "container_{epoch}{}_{:04}_{attempt:02}_{number:06}", application.cluster, application.number)
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Resource {
    #[prost(int64, required, tag = 1)]
    pub(super) mebibytes: i64,
    #[prost(int32, required)]
    pub(super) cores: i32,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub(super) struct NodeId {
    #[prost(string, required, tag = 1)]
    pub(super) host: String,
    #[prost(int32, required)]
    pub(super) port: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Node {
    #[prost(message, required, tag = 1)]
    pub(super) id: NodeId,
    #[prost(string, tag = 3)]
    pub(super) rack: String,
    #[prost(int32, tag = 7)]
    pub(super) state: i32,
}

impl Node {
    pub(super) const RUNNING: i32 = 2;
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Url {
    #[prost(string, required, tag = 1)]
    pub(super) scheme: String,
    #[prost(string, optional)]
    pub(super) host: Option<String>,
    #[prost(int32, required)]
    pub(super) port: i32,
    #[prost(string, required)]
    pub(super) path: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct LocalResource {
    #[prost(message, required, tag = 1)]
    pub(super) url: Url,
    #[prost(uint64, required)]
    pub(super) length: u64,
    #[prost(uint64, required)]
    pub(super) modified_millis: u64,
    /// A file, which is not unpacked.
    #[prost(int32, required, default = 2)]
    pub(super) kind: i32,
    /// Private: a node keeps it for its user's later applications.
    #[prost(int32, required, default = 2)]
    pub(super) visibility: i32,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct LaunchContext {
    /// By the name of their link in the container's folder.
    #[prost(map = "string, message", tag = 1)]
    pub(super) resources: HashMap<String, LocalResource>,
    #[prost(bytes, required)]
    pub(super) credentials: Vec<u8>,
    #[prost(map = "string, string", tag = 4)]
    pub(super) environment: HashMap<String, String>,
    #[prost(string, repeated)]
    pub(super) command: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Submission {
    #[prost(message, required, tag = 1)]
    pub(super) id: ApplicationId,
    #[prost(string, required)]
    pub(super) name: String,
    #[prost(string, required)]
    pub(super) queue: String,
    #[prost(message, required, tag = 5)]
    pub(super) master: LaunchContext,
    #[prost(bool, required, tag = 7)]
    pub(super) is_unmanaged: bool,
    #[prost(uint32, required)]
    pub(super) attempts: u32,
    #[prost(message, optional)]
    pub(super) master_size: Option<Resource>,
    #[prost(string, required)]
    pub(super) kind: String,
    #[prost(string, repeated, tag = 12)]
    pub(super) tags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
#[repr(i32)]
pub(super) enum State {
    New = 1,
    Saving = 2,
    Submitted = 3,
    Accepted = 4,
    Running = 5,
    Finished = 6,
    Failed = 7,
    Killed = 8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
#[repr(i32)]
pub(super) enum Outcome {
    Undefined = 0,
    Succeeded = 1,
    Failed = 2,
    Killed = 3,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Report {
    #[prost(string, tag = 3)]
    pub(super) queue: String,
    #[prost(enumeration = "State", tag = 8)]
    pub(super) state: i32,
    #[prost(string, tag = 10)]
    pub(super) diagnostics: String,
    #[prost(enumeration = "Outcome", tag = 13)]
    pub(super) outcome: i32,
    /// Its first field counts the containers.
    #[prost(message, required)]
    usage: i32,
    #[prost(message, required, tag = 16)]
    attempt: AttemptId,
    #[prost(message, optional, tag = 19)]
    pub(super) master_token: Option<Token>,
}

impl Report {
    /// An application that its queue refused never gets an attempt.
    pub(super) fn has_run(&self) -> bool {
        self.attempt.number > 0
    }

    pub(super) fn has_container(&self) -> bool {
        self.usage > 0
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct NewApplication {
    #[prost(message, required, tag = 1)]
    pub(super) id: ApplicationId,
    #[prost(message, required)]
    pub(super) largest: Resource,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct QueueInfo {
    #[prost(int32, tag = 5)]
    pub(super) state: i32,
    #[prost(message, optional, tag = 10)]
    pub(super) statistics: Option<QueueStatistics>,
    #[prost(map = "string, message", tag = 12)]
    pub(super) by_partition: HashMap<String, QueueLimits>,
}

impl QueueInfo {
    pub(super) const RUNNING: i32 = 2;
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct QueueStatistics {
    #[prost(int64, tag = 9)]
    pub(super) taken_mebibytes: i64,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct QueueLimits {
    #[prost(message, optional, tag = 7)]
    pub(super) most: Option<Resource>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct QueueRights {
    #[prost(string, tag = 1)]
    pub(super) queue: String,
    #[prost(int32, repeated, packed = false)]
    pub(super) rights: Vec<i32>,
}

/// A request or an answer that only wraps another message.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct One<T: Message + Default> {
    #[prost(message, required, tag = 1)]
    pub(super) item: T,
}

/// One that only lists others.
#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub(super) struct Many<T: Message + Default> {
    #[prost(message, repeated, tag = 1)]
    pub(super) items: Vec<T>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Kill {
    #[prost(message, required, tag = 1)]
    pub(super) id: ApplicationId,
    #[prost(string, required)]
    pub(super) reason: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Register {
    #[prost(string, required, tag = 1)]
    pub(super) host: String,
    #[prost(uint32, required)]
    pub(super) port: u32,
    #[prost(string, required)]
    pub(super) page: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Finish {
    #[prost(string, required, tag = 1)]
    pub(super) diagnostics: String,
    #[prost(enumeration = "Outcome", required, tag = 3)]
    pub(super) outcome: i32,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Priority {
    #[prost(int32, required, tag = 1)]
    pub(super) rank: i32,
}

/// How many containers are wanted on one host, in one rack, or in all.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Row {
    #[prost(message, required, tag = 1)]
    pub(super) priority: Priority,
    #[prost(string, required)]
    pub(super) place: String,
    #[prost(message, required)]
    pub(super) size: Resource,
    #[prost(uint32, required)]
    pub(super) count: u32,
    /// Whether any node of this place will do, and not just those that narrower rows name.
    #[prost(bool, required)]
    pub(super) is_open: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Shunning {
    #[prost(string, repeated, tag = 1)]
    pub(super) added: Vec<String>,
    #[prost(string, repeated)]
    pub(super) removed: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Allocate {
    #[prost(message, repeated, tag = 1)]
    pub(super) rows: Vec<Row>,
    #[prost(message, repeated)]
    pub(super) released: Vec<ContainerId>,
    #[prost(message, required)]
    pub(super) shunning: Shunning,
    #[prost(int32, required)]
    pub(super) last_answer: i32,
    #[prost(float, required)]
    pub(super) progress: f32,
    #[prost(string, optional, tag = 11)]
    pub(super) page: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Allocated {
    #[prost(int32, tag = 2)]
    pub(super) number: i32,
    #[prost(message, repeated)]
    pub(super) granted: Vec<Grant>,
    #[prost(message, repeated)]
    pub(super) ended: Vec<Ending>,
    #[prost(message, required)]
    pub(super) headroom: Resource,
    #[prost(message, repeated)]
    pub(super) changed_nodes: Vec<Node>,
    #[prost(message, repeated, tag = 9)]
    pub(super) node_tokens: Vec<NodeToken>,
    #[prost(message, optional, tag = 12)]
    pub(super) master_token: Option<Token>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Grant {
    #[prost(message, required, tag = 1)]
    pub(super) id: ContainerId,
    #[prost(message, required)]
    pub(super) node: NodeId,
    #[prost(message, required, tag = 6)]
    pub(super) token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Ending {
    #[prost(message, required, tag = 1)]
    pub(super) id: ContainerId,
    #[prost(string, tag = 3)]
    pub(super) diagnostics: String,
    #[prost(int32)]
    pub(super) status: i32,
}

impl Ending {
    /// Whether YARN ended it for reasons of its own: a lost node, failed disks, preemption, or a node that is stopping.
    pub(super) fn was_taken_away(&self) -> bool {
        matches!(self.status, -102..=-100 | -108..=-105)
    }

    pub(super) fn took_too_much_memory(&self) -> bool {
        matches!(self.status, -104 | -103)
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct NodeToken {
    #[prost(message, required, tag = 1)]
    pub(super) node: NodeId,
    #[prost(message, required)]
    pub(super) token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Start {
    #[prost(message, required, tag = 1)]
    pub(super) context: LaunchContext,
    #[prost(message, required)]
    pub(super) token: Token,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Started {
    #[prost(message, repeated, tag = 3)]
    pub(super) refusals: Vec<Refusal>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Refusal {
    /// An exception, whose first field is its message.
    #[prost(message, required, tag = 2)]
    pub(super) message: String,
}
