//! Finds a server that answers, logs in to it, and moves to the next when it fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use howdah_hadoop::security::{SaslClient, Token, User};
use howdah_hadoop::{Error, Result};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use crate::connection::{Connection, Failure};
use crate::settings::{CALL_TIMEOUT, SASL, Settings, URIS};
use crate::transport::Transport;
use crate::value::{Field, Record};

const TOKEN_KIND: &str = "HIVE_DELEGATION_TOKEN";
/// Spark's name for the token in a token file, so each finds the other's.
pub(crate) const TOKEN_ALIAS: &str = "hive.server2.delegation.token";

/// One call, with what its exceptions mean.
pub(crate) struct Call {
    method: &'static str,
    arguments: Record,
    /// What it is about, such as "the table sales.orders".
    subject: String,
    missing: Option<i16>,
    taken: Option<i16>,
    is_repeatable: bool,
    is_for_tokens: bool,
}

pub(crate) struct Client {
    pub(crate) settings: Settings,
    pub(crate) user: User,
    idle: Mutex<Vec<Connection>>,
    /// The address to try first.
    preferred: AtomicUsize,
    has_connected: AtomicBool,
}

impl Call {
    pub(crate) fn new(method: &'static str, subject: impl Into<String>, arguments: Record) -> Self {
        let subject = subject.into();
        Self { method, arguments, subject, missing: None, taken: None, is_repeatable: true, is_for_tokens: false }
    }

    /// Gives the number of the exception which says that the subject does not exist.
    pub(crate) fn missing_is(self, exception: i16) -> Self {
        Self { missing: Some(exception), ..self }
    }

    /// Gives the number of the exception which says that the subject exists.
    pub(crate) fn taken_is(self, exception: i16) -> Self {
        Self { taken: Some(exception), ..self }
    }

    /// For a call that would fail, or undo another's work, if it were sent again after it was obeyed.
    pub(crate) fn at_most_once(self) -> Self {
        Self { is_repeatable: false, ..self }
    }

    /// For a call that the server takes only after a login by Kerberos.
    pub(crate) fn for_tokens(method: &'static str, arguments: Record) -> Self {
        Self { is_for_tokens: true, ..Self::new(method, "a delegation token", arguments) }
    }

    pub(crate) fn issue_token(owner: &str, renewer: &str) -> Self {
        Self::for_tokens("get_delegation_token", Record::default().with_text(1, owner).with_text(2, renewer))
    }

    pub(crate) fn cancel_token(token: &Token) -> Self {
        Self::for_tokens("cancel_delegation_token", Record::default().with(1, &token.to_url_string()))
    }

    fn on<T: Field>(&self, connection: &mut Connection) -> Result<Result<T>, Failure> {
        let mut answer = connection.call(self.method, &self.arguments)?;
        let Some(exception) = answer.first_number().filter(|number| *number != 0) else {
            return Ok(Ok(answer.take(0)));
        };
        let (service, subject) = (&connection.service, &self.subject);
        Ok(Err(match Some(exception) {
            found if found == self.missing => Error::not_found(subject),
            found if found == self.taken => Error::already_exists(subject),
            _ => {
                let reason: String = answer.take::<Record>(exception).take(1);
                Error::invalid(format!("{service} refused {} for {subject}: {reason}", self.method))
            }
        }))
    }
}

impl Client {
    pub(crate) fn new(settings: Settings, user: User) -> Self {
        Self { settings, user, idle: Mutex::default(), preferred: 0.into(), has_connected: false.into() }
    }

    pub(crate) fn service(&self) -> String {
        let addresses: Vec<_> = self.settings.addresses.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        format!("the Hive metastore at {}", addresses.join(" or "))
    }

    pub(crate) async fn call<T: Field + Send + 'static>(self: &Arc<Self>, call: Call) -> Result<T> {
        let client = self.clone();
        tokio::task::spawn_blocking(move || client.call_any(&call)).await.map_err(Error::other)?
    }

    /// Until some server has answered, each gets one try, so that a wrong address is reported quickly.
    fn call_any<T: Field>(&self, call: &Call) -> Result<T> {
        let Settings { addresses, pause, connect_timeout, call_timeout, .. } = &self.settings;
        let rounds = if self.has_connected.load(Relaxed) { self.settings.rounds as usize } else { 1 };
        let (first, mut reasons) = (self.preferred.load(Relaxed), vec![String::new(); addresses.len()]);
        for attempt in 0..rounds * addresses.len() {
            let index = (first + attempt) % addresses.len();
            if attempt > 0 && index == first {
                std::thread::sleep(*pause);
            }
            let mut connection = match self.idle_for(call).map_or_else(|| self.connect(index, call), Ok) {
                Ok(connection) => connection,
                Err(failure) => {
                    reasons[index] = self.reason(failure, call, format!("no answer in {connect_timeout:?}"))?;
                    continue;
                }
            };
            let failure = match call.on(&mut connection) {
                Ok(answer) => {
                    self.idle.lock().extend((!call.is_for_tokens).then_some(connection));
                    return answer;
                }
                Err(failure) => failure,
            };
            self.idle.lock().clear();
            self.preferred.store((index + 1) % addresses.len(), Relaxed);
            let is_silent = matches!(failure, Failure::Silent);
            let reason = self.reason(failure, call, format!("no answer in {call_timeout:?} ({CALL_TIMEOUT})"))?;
            if !call.is_repeatable {
                let doubt = format!("{reason}, so {} for {} may or may not have happened", call.method, call.subject);
                return Err(Error::unreachable(connection.service, doubt));
            }
            if is_silent {
                return Err(Error::unreachable(connection.service, reason));
            }
            reasons[index] = reason;
        }
        let reasons = reasons.join("; ");
        Err(Error::unreachable(self.service(), format!("{reasons}; check that it runs, and {URIS} and {SASL}")))
    }

    /// Why to try another server, unless that is of no use.
    fn reason(&self, failure: Failure, call: &Call, silence: String) -> Result<String> {
        match failure {
            Failure::Silent => Ok(silence),
            Failure::Broken(reason) => Ok(reason),
            Failure::Refused(error) => Err(error),
            Failure::Unknown => Err(Error::invalid(format!(
                "{} does not have the calls of a metastore of Hive 2.3 to 4.0, such as {}; is it HiveServer2?",
                self.service(),
                call.method
            ))),
        }
    }

    fn idle_for(&self, call: &Call) -> Option<Connection> {
        let mut idle = self.idle.lock();
        idle.retain(|connection| connection.transport.is_open());
        if call.is_for_tokens { None } else { idle.pop() }
    }

    fn connect(&self, index: usize, call: &Call) -> Result<Connection, Failure> {
        let connection = match &self.settings.principal {
            None => self.open_plain(index)?,
            Some(principal) if call.is_for_tokens => self.open_with_ticket(index, principal)?,
            Some(principal) => match (self.given_token()?, self.user.proxied()) {
                (Some(token), _) => self.open_with_token(index, &token)?,
                (None, Some(proxied)) => self.open_for(&proxied, index, principal)?,
                (None, None) => self.open_with_ticket(index, principal)?,
            },
        };
        connection.transport.set_timeout(self.settings.call_timeout)?;
        self.preferred.store(index, Relaxed);
        self.has_connected.store(true, Relaxed);
        Ok(connection)
    }

    pub(crate) fn given_token(&self) -> Result<Option<Token>> {
        self.user.token_for(TOKEN_KIND, &[TOKEN_ALIAS.into(), self.settings.token_service.clone()])
    }

    fn open(&self, index: usize, sasl: Option<SaslClient>) -> Result<Connection, Failure> {
        let (host, port) = &self.settings.addresses[index];
        let service = format!("the Hive metastore at {host}:{port}");
        let mut transport = Transport::connect(host, *port, self.settings.connect_timeout, self.settings.is_framed)?;
        if let Some(sasl) = sasl {
            transport.log_in(sasl, &service)?;
        }
        Ok(Connection { transport, service })
    }

    /// Its first call is a quick one, which shows that the server is alive.
    fn open_plain(&self, index: usize) -> Result<Connection, Failure> {
        let mut connection = self.open(index, None)?;
        match self.settings.names_user {
            true => {
                connection.call("set_ugi", &Record::default().with(1, &self.user.name()).with(2, &Vec::<String>::new()))
            }
            false => connection.call("getName", &Record::default()),
        }?;
        Ok(connection)
    }

    fn open_with_ticket(&self, index: usize, principal: &str) -> Result<Connection, Failure> {
        let (host, _) = &self.settings.addresses[index];
        let sasl = SaslClient::kerberos(&self.user, principal, host, &self.settings.protections);
        self.open(index, Some(Handle::current().block_on(sasl)?))
    }

    fn open_with_token(&self, index: usize, token: &Token) -> Result<Connection, Failure> {
        self.open(index, Some(SaslClient::token(token, &self.settings.protections)))
    }

    /// The metastore lets one user act for another only through a token. The login outlives it.
    fn open_for(&self, proxied: &str, index: usize, principal: &str) -> Result<Connection, Failure> {
        let token: String = Call::issue_token(proxied, proxied).on(&mut self.open_with_ticket(index, principal)?)??;
        let token = Token::from_url_string(&token)?;
        let mut connection = self.open_with_token(index, &token)?;
        Call::cancel_token(&token).on::<Record>(&mut connection)??;
        Ok(connection)
    }
}
