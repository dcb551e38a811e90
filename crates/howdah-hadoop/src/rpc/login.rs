//! Agrees on a way to log in, and carries SASL's messages.

use super::error::RpcError;
use super::messages::{CHALLENGE, INITIATE, NEGOTIATE, RESPONSE, SUCCESS, Sasl, SaslMethod};
use super::options::{Login, Options};
use super::principal::Peer;
use super::socket::Socket;
use crate::security::SaslClient;

/// `None` if the server has no security, and takes the client's word for its name.
pub(super) async fn log_in(socket: &mut Socket, options: &Options, peer: Peer) -> Result<Option<SaslClient>, RpcError> {
    socket.send_sasl(NEGOTIATE, None, None).await?;
    let offer = socket.receive_sasl().await?;
    let offered = |name: &str| offer.methods.iter().find(|offered| offered.method == name).cloned();
    let token = match &options.login {
        Login::Token(token) => Some(token.clone()),
        Login::UserOrToken { kind, names } if offered("KERBEROS").is_some() => options.user.token_for(kind, names)?,
        _ => None,
    };
    let (mut client, method, first) = match (token.zip(offered("TOKEN")), offered("KERBEROS")) {
        (Some((token, mut method)), _) => {
            let uri = format!("{}/{}", method.protocol(), method.server_id());
            let mut client = SaslClient::token_at(&token, uri, &options.protection);
            let first = client.step(&method.challenge.take().unwrap_or_default())?;
            (client, method, first)
        }
        (None, Some(method)) => {
            let (client, first) = begin_kerberos(&method, options, peer).await?;
            (client, method, Some(first))
        }
        (None, None) => return go_without(socket, &offer, options).await.map(|()| None),
    };
    socket.send_sasl(INITIATE, first, Some(method)).await?;
    loop {
        let Sasl { state, token, .. } = socket.receive_sasl().await?;
        let response = client.step(&token.unwrap_or_default())?;
        match state {
            CHALLENGE => socket.send_sasl(RESPONSE, Some(response.unwrap_or_default()), None).await?,
            SUCCESS if client.is_complete() => return Ok(Some(client)),
            _ => return Err(RpcError::Login("the server ended the login without proving who it is".to_owned())),
        }
    }
}

async fn begin_kerberos(method: &SaslMethod, options: &Options, peer: Peer) -> Result<(SaslClient, Vec<u8>), RpcError> {
    let (service, host) = (method.protocol().to_owned(), method.server_id().to_owned());
    let mut client = SaslClient::announced(&options.user, &service, &host, &options.protection).await?;
    let (first, server) = (client.step(&[])?.unwrap_or_default(), options.server.clone());
    let checked = tokio::task::spawn_blocking(move || server.check(&service, &host, &first, &peer).map(|()| first));
    Ok((client, checked.await.map_err(|error| RpcError::Transfer(error.to_string()))??))
}

async fn go_without(socket: &mut Socket, offer: &Sasl, options: &Options) -> Result<(), RpcError> {
    if !options.allows_simple {
        return Err(RpcError::Login(
            "hadoop.security.authentication is kerberos, but this server does not offer it; to use it anyway, set \
             ipc.client.fallback-to-simple-auth-allowed=true"
                .to_owned(),
        ));
    }
    // A server with nothing else to offer has skipped the question. Neither kind answers this.
    match offer.methods.iter().find(|offered| offered.method == "SIMPLE").filter(|_| offer.state == NEGOTIATE) {
        Some(simple) => socket.send_sasl(INITIATE, None, Some(simple.clone())).await,
        None => Ok(()),
    }
}
