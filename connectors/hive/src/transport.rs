//! The bytes under Thrift: a bare socket, or frames that SASL may sign or encrypt.

use std::io::{self, BufReader, Cursor, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use howdah_hadoop::Error;
use howdah_hadoop::security::{Protection, SaslClient};

/// The first byte of each message of a login.
const START: u8 = 1;
const GO_ON: u8 = 2;
const COMPLETE: u8 = 5;

const MOST_LOGIN_BYTES: usize = 1 << 20;

pub(crate) struct Transport {
    socket: BufReader<TcpStream>,
    is_framed: bool,
    /// Set if frames are wrapped.
    protection: Option<SaslClient>,
    frame: Cursor<Vec<u8>>,
}

impl Transport {
    pub(crate) fn connect(host: &str, port: u16, timeout: Duration, is_framed: bool) -> io::Result<Self> {
        let mut socket = Err(io::Error::other("its name has no address"));
        for address in (host, port).to_socket_addrs()? {
            socket = socket.or_else(|_| match timeout.is_zero() {
                true => TcpStream::connect(address),
                false => TcpStream::connect_timeout(&address, timeout),
            });
        }
        let transport = Self { socket: BufReader::new(socket?), is_framed, protection: None, frame: Cursor::default() };
        transport.socket.get_ref().set_nodelay(true)?;
        transport.set_timeout(timeout).map(|()| transport)
    }

    /// Bounds each silence of the server. As in Hive, zero is no bound.
    pub(crate) fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        let timeout = Some(timeout).filter(|timeout| !timeout.is_zero());
        self.socket.get_ref().set_read_timeout(timeout)?;
        self.socket.get_ref().set_write_timeout(timeout)
    }

    /// Whether the server has kept it open while it was idle.
    pub(crate) fn is_open(&self) -> bool {
        let socket = self.socket.get_ref();
        let peeked = socket.set_nonblocking(true).and_then(|()| socket.peek(&mut [0]));
        socket.set_nonblocking(false).is_ok() && peeked.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// A refusal carries an [`Error::Denied`] that names `service`.
    pub(crate) fn log_in(&mut self, mut sasl: SaslClient, service: &str) -> io::Result<()> {
        self.send_login(START, sasl.mechanism().as_bytes())?;
        let mut challenge = Vec::new();
        loop {
            let response = sasl.step(&challenge)?.unwrap_or_default();
            self.send_login(if sasl.is_complete() { COMPLETE } else { GO_ON }, &response)?;
            let mut status = [0];
            self.socket.read_exact(&mut status)?;
            challenge = self.receive_frame(MOST_LOGIN_BYTES)?;
            match status {
                [GO_ON] if !sasl.is_complete() => {}
                [COMPLETE] => break,
                _ => return Err(Error::denied(service, String::from_utf8_lossy(&challenge)).into()),
            }
        }
        if !sasl.is_complete() {
            sasl.step(&challenge)?;
        }
        if !sasl.is_complete() {
            return Err(Error::denied(service, "it ended the login without proving who it is").into());
        }
        self.is_framed = true;
        self.protection = Some(sasl).filter(|sasl| sasl.protection() != Protection::Authentication);
        Ok(())
    }

    pub(crate) fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let bytes = match (&mut self.protection, self.is_framed) {
            (Some(sasl), _) => framed(&sasl.wrap(message)?),
            (None, true) => framed(message),
            (None, false) => message.to_vec(),
        };
        self.socket.get_mut().write_all(&bytes)
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_framed {
            return self.socket.read(buffer);
        }
        while self.frame.position() == self.frame.get_ref().len() as u64 {
            let frame = self.receive_frame(i32::MAX as usize)?;
            self.frame = Cursor::new(match &mut self.protection {
                Some(sasl) => sasl.unwrap(&frame)?,
                None => frame,
            });
        }
        self.frame.read(buffer)
    }

    fn send_login(&mut self, status: u8, payload: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(&[&[status][..], &framed(payload)].concat())
    }

    fn receive_frame(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.socket.read_exact(&mut length)?;
        let (length, mut frame) = (u32::from_be_bytes(length) as usize, Vec::new());
        if length > most {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "its answer is not a metastore's"));
        }
        match self.socket.by_ref().take(length as u64).read_to_end(&mut frame)? {
            read if read < length => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(frame),
        }
    }
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A socket calls its timeout WouldBlock, which Thrift does not know.
        self.receive(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
            _ => error,
        })
    }
}

fn framed(payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes(), payload].concat()
}
