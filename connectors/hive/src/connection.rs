//! Calls to one server. Everything here blocks.

use std::io;

use howdah_hadoop::Error;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
};
use thrift::{ApplicationErrorKind, TransportErrorKind};

use crate::transport::Transport;
use crate::value::Record;

/// Why a call has no answer.
pub(crate) enum Failure {
    /// The server said nothing for too long.
    Silent,
    /// It closed the connection, or does not speak Thrift.
    Broken(String),
    /// It has no such method.
    Unknown,
    /// Another server would say the same.
    Refused(Error),
}

pub(crate) struct Connection {
    pub(crate) transport: Transport,
    /// Such as "the Hive metastore at host:9083".
    pub(crate) service: String,
}

impl Connection {
    /// The answer has the result as its field 0, or else one of the method's exceptions.
    pub(crate) fn call(&mut self, method: &str, arguments: &Record) -> Result<Record, Failure> {
        let mut request = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut request, true);
        output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 1))?;
        arguments.write(&mut output)?;
        self.transport.send(&request)?;

        let mut input = TBinaryInputProtocol::new(&mut self.transport, true);
        if input.read_message_begin()?.message_type != TMessageType::Exception {
            return Ok(Record::read(&mut input)?);
        }
        let fault = thrift::Error::read_application_error_from_in_protocol(&mut input)?;
        Err(match fault.kind {
            ApplicationErrorKind::UnknownMethod => Failure::Unknown,
            _ => Failure::Refused(Error::other(format!("{} failed: {}; see its log", self.service, fault.message))),
        })
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match (Error::carried_by(&error), error.kind()) {
            (Some(refusal), _) => Self::Refused(refusal.clone()),
            (None, io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock) => Self::Silent,
            (None, io::ErrorKind::UnexpectedEof) => Self::closed(),
            (None, _) => Self::Broken(error.to_string()),
        }
    }
}

impl From<thrift::Error> for Failure {
    fn from(error: thrift::Error) -> Self {
        match error {
            thrift::Error::Transport(error) if error.kind == TransportErrorKind::TimedOut => Self::Silent,
            thrift::Error::Transport(error) if error.kind == TransportErrorKind::EndOfFile => Self::closed(),
            thrift::Error::Transport(error) => Self::Broken(error.message),
            _ => Self::Broken("its answer is not a metastore's".into()),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl Failure {
    fn closed() -> Self {
        Self::Broken("it closed the connection".into())
    }
}
