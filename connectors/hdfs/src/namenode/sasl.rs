//! Kerberos login by SASL's GSSAPI mechanism (RFC 4752), and the signing or encryption that follows it.

use prost::Message;

use super::connection::{Socket, frame};
use super::gssapi::Context;
use super::messages::{Sasl, SaslMethod};
use super::principal::Peer;
use crate::failure::Failure;
use crate::runtime;
use crate::settings::{Kerberos, Protection};

/// Marks SASL both in a connection's greeting and on each of its frames.
pub(super) const CALL_ID: i32 = -33;

pub(super) const SUCCESS: i32 = 0;
const NEGOTIATE: i32 = 1;
const INITIATE: i32 = 2;
const CHALLENGE: i32 = 3;
const RESPONSE: i32 = 4;
const WRAP: i32 = 5;

pub(super) enum Login {
    /// The cluster has no security, and takes the client's word for its name.
    Simple,
    Kerberos(Option<SecurityLayer>),
}

pub(super) async fn log_in(socket: &mut Socket, kerberos: &Kerberos, peer: Peer) -> Result<Login, Failure> {
    send(socket, NEGOTIATE, None, Vec::new()).await?;
    let offer = receive(socket).await?;
    let offered = |name: &str| offer.methods.iter().find(|offered| offered.method == name).cloned();
    let Some(method) = offered("KERBEROS") else {
        if !kerberos.allow_simple {
            return Err(Failure::Login(
                "hadoop.security.authentication is kerberos, but this NameNode does not offer it; to use it \
                 anyway, set ipc.client.fallback-to-simple-auth-allowed=true"
                    .to_owned(),
            ));
        }
        // A server with nothing else to offer has skipped the question. Neither kind answers this.
        if let Some(simple) = offered("SIMPLE").filter(|_| offer.state == NEGOTIATE) {
            send(socket, INITIATE, None, vec![simple]).await?;
        }
        return Ok(Login::Simple);
    };

    let (service, host) = (method.protocol().to_owned(), method.server_id().to_owned());
    let principal = kerberos.principal.clone();
    // This step may wait for the KDC.
    let (mut context, token) = runtime::run_blocking(move || {
        let mut context = Context::new(&format!("{service}@{host}"))?;
        let token = context.step(&[])?;
        principal.check(&service, &host, &token, &peer)?;
        Ok((context, token))
    })
    .await?;
    send(socket, INITIATE, Some(token), vec![method]).await?;
    while !context.is_established() {
        let token = context.step(&expect(socket, CHALLENGE).await?)?;
        send(socket, RESPONSE, Some(token), Vec::new()).await?;
    }

    // Each side sends a byte of protection levels, and three of the largest message that it takes.
    let offered = context.unwrap(&expect(socket, CHALLENGE).await?, false)?.first().copied().unwrap_or(0);
    let Some(&level) = kerberos.protection.iter().find(|&&level| offered & level as u8 != 0) else {
        return Err(Failure::Login(
            "the NameNode offers none of the levels in hadoop.rpc.protection; use the cluster's own value".to_owned(),
        ));
    };
    let size = if level == Protection::Authentication { 0 } else { u8::MAX };
    send(socket, RESPONSE, Some(context.wrap(&[level as u8, size, size, size], false)?), Vec::new()).await?;
    expect(socket, SUCCESS).await?;

    let encrypt = level == Protection::Privacy;
    Ok(Login::Kerberos((level != Protection::Authentication).then_some(SecurityLayer { context, encrypt })))
}

/// Signs, or also encrypts, everything that follows the login.
pub(super) struct SecurityLayer {
    context: Context,
    encrypt: bool,
}

impl SecurityLayer {
    pub(super) async fn send(&mut self, socket: &mut Socket, plain: &[u8]) -> Result<(), Failure> {
        send(socket, WRAP, Some(self.context.wrap(plain, self.encrypt)?), Vec::new()).await
    }

    pub(super) async fn receive(&mut self, socket: &mut Socket) -> Result<Vec<u8>, Failure> {
        let wrapped = expect(socket, WRAP).await?;
        self.context.unwrap(&wrapped, self.encrypt)
    }
}

async fn send(
    socket: &mut Socket,
    state: i32,
    token: Option<Vec<u8>>,
    methods: Vec<SaslMethod>,
) -> Result<(), Failure> {
    socket.send(&frame(&[], CALL_ID, -1, &Sasl { state, token, methods }.encode_length_delimited_to_vec())).await
}

async fn receive(socket: &mut Socket) -> Result<Sasl, Failure> {
    Ok(Sasl::decode_length_delimited(socket.receive_body().await?)?)
}

/// The token of the next message, which must be in `state`.
async fn expect(socket: &mut Socket, state: i32) -> Result<Vec<u8>, Failure> {
    let message = receive(socket).await?;
    if message.state != state {
        return Err(Failure::Transfer(format!("it sent SASL state {} where {state} was due", message.state)));
    }
    Ok(message.token.unwrap_or_default())
}
