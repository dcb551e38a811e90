//! A user's Kerberos tickets, and security contexts made from them.

use std::ffi::{CString, c_int};
use std::fmt;
use std::ptr::{null, null_mut};

use parking_lot::Mutex;

use super::gssapi_library::{Api, Buffer, Handle, Oid, OidSet, Release, Store};
use crate::{Error, Result};

const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
const INITIATE: c_int = 1;
/// Mutual authentication, replay and sequence detection, confidentiality and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
/// 1.2.840.113554.1.2.1.4, for names of the form `service@host`.
const HOST_BASED_SERVICE: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
/// 1.2.840.113554.1.2.2.1, for names of the form `service/host@REALM`.
const PRINCIPAL_NAME: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01";
/// 1.2.840.113554.1.2.2
const KERBEROS_5: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";

/// A login from a keytab empties the ticket cache before it fills it, which would fail one that runs beside it.
static ONE_LOGIN_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Where a user's tickets come from. What is `None` is left to the library and its environment variables.
#[derive(Clone)]
pub(super) struct Tickets {
    pub(super) keytab: Option<String>,
    pub(super) principal: Option<String>,
    pub(super) cache: Option<String>,
}

/// The server to log in to.
pub(super) enum Target {
    /// Of the form `hdfs@host`. The library finds the realm.
    Service(String),
    /// As Hadoop's settings give it, where `_HOST` stands for the name of `host`.
    Principal { principal: String, host: String },
}

/// A name or credentials that the library has made.
struct Owned {
    handle: Handle,
    release: Release,
}

impl Owned {
    fn empty(release: Release) -> Self {
        Self { handle: null_mut(), release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is the library's own, of the kind that `release` takes, and is released once.
            unsafe { (self.release)(&mut 0, &mut self.handle) };
        }
    }
}

fn checked(api: &Api, call: impl FnOnce(&mut u32) -> u32) -> Result<(), String> {
    let mut minor = 0;
    match call(&mut minor) {
        COMPLETE => Ok(()),
        major => Err(api.describe(major, minor)),
    }
}

fn import_name(api: &Api, text: &str, kind: &'static [u8]) -> Result<Owned, String> {
    let (text, mut name) = (Buffer::borrowing(text.as_bytes()), Owned::empty(api.release_name));
    // SAFETY: every pointer is to a live local.
    checked(api, |minor| unsafe { (api.import_name)(minor, &text, &Oid::new(kind), &mut name.handle) })?;
    Ok(name)
}

fn login_failure(service: &str, reason: String) -> Error {
    Error::denied(
        service,
        format!("Kerberos login to {service} failed: {reason}; run kinit, or name a keytab in howdah.kerberos.keytab"),
    )
}

impl Tickets {
    /// With a keytab, the library gets a ticket whenever the last is half spent.
    fn acquire(&self, api: &Api) -> Result<Owned, String> {
        let name = self.principal.as_ref().map(|name| import_name(api, name, PRINCIPAL_NAME)).transpose()?;
        // A keytab's tickets stay in this process, and leave the user's own cache alone.
        let private = |keytab| format!("MEMORY:{keytab}:{}", self.principal.as_deref().unwrap_or_default());
        let cache = self.keytab.as_ref().map(private).or_else(|| self.cache.clone());
        let places = [(c"client_keytab", self.keytab.clone()), (c"ccache", cache)];
        let places: Vec<_> = places.into_iter().filter_map(|(key, at)| Some((key, CString::new(at?).ok()?))).collect();
        let pairs: Vec<_> = places.iter().map(|(key, place)| [key.as_ptr(), place.as_ptr()]).collect();
        let store = Store { count: pairs.len() as u32, pairs: pairs.as_ptr() };
        let (kerberos, mut credentials) = (Oid::new(KERBEROS_5), Owned::empty(api.release_cred));
        // SAFETY: every pointer is to a live local, or null where the library allows it.
        checked(api, |minor| unsafe {
            (api.acquire_cred_from)(
                minor,
                name.as_ref().map_or(null_mut(), |name| name.handle),
                0,
                &OidSet { count: 1, members: &kerberos },
                INITIATE,
                if pairs.is_empty() { null() } else { &store },
                &mut credentials.handle,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok(credentials)
    }

    /// Whose they are. This may wait for the KDC.
    pub(super) fn principal(&self) -> Result<String> {
        let api = Api::get().map_err(|reason| Error::denied("the KDC", reason))?;
        let _turn = ONE_LOGIN_AT_A_TIME.lock();
        let (mut name, mut text) = (Owned::empty(api.release_name), Buffer::EMPTY);
        // SAFETY: the handles are the library's own; the other pointers are to live locals, or null where the RFC
        // allows it.
        let found = self.acquire(api).and_then(|own| unsafe {
            checked(api, |minor| (api.inquire_cred)(minor, own.handle, &mut name.handle, &mut 0, &mut 0, null_mut()))?;
            checked(api, |minor| (api.display_name)(minor, name.handle, &mut text, null_mut()))?;
            Ok(String::from_utf8_lossy(&api.take(text)).into_owned())
        });
        found.map_err(|reason| login_failure("the KDC", reason))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Service(name) | Self::Principal { principal: name, .. }) = self;
        f.write_str(name)
    }
}

/// A client's security context with one service.
pub(super) struct Context {
    api: &'static Api,
    service: String,
    credentials: Owned,
    target: Owned,
    handle: Handle,
    established: bool,
}

// SAFETY: a context may move between threads if only one uses it at a time, which `&mut self` ensures.
unsafe impl Send for Context {}
// SAFETY: no handle is used through `&self`.
unsafe impl Sync for Context {}

impl Context {
    /// Also gives the first token to send. This may wait for DNS and for the KDC.
    pub(super) fn begin(tickets: &Tickets, target: &Target) -> Result<(Self, Vec<u8>)> {
        let (service, kind) = match target {
            Target::Service(name) => (name.clone(), HOST_BASED_SERVICE),
            Target::Principal { principal, host } if principal.contains("_HOST") => {
                let name = host.parse().ok().and_then(|address| dns_lookup::lookup_addr(&address).ok());
                (principal.replace("_HOST", &name.as_ref().unwrap_or(host).to_ascii_lowercase()), PRINCIPAL_NAME)
            }
            Target::Principal { principal, .. } => (principal.clone(), PRINCIPAL_NAME),
        };
        let api = Api::get().map_err(|reason| Error::denied(&service, reason))?;
        let _turn = ONE_LOGIN_AT_A_TIME.lock();
        let credentials = tickets.acquire(api).map_err(|reason| login_failure(&service, reason))?;
        let target = import_name(api, &service, kind).map_err(|reason| login_failure(&service, reason))?;
        let mut context = Self { api, service, credentials, target, handle: null_mut(), established: false };
        let first = context.step(&[])?;
        Ok((context, first))
    }

    pub(super) fn service(&self) -> &str {
        &self.service
    }

    pub(super) fn is_established(&self) -> bool {
        self.established
    }

    /// Takes the server's token, which is empty at first, and gives the one to send back.
    pub(super) fn step(&mut self, token: &[u8]) -> Result<Vec<u8>> {
        let (mut output, mut minor) = (Buffer::EMPTY, 0);
        // SAFETY: the handles are the library's own; the other pointers are to live locals, or null
        // where the RFC allows it.
        let (major, output) = unsafe {
            let major = (self.api.init_sec_context)(
                &mut minor,
                self.credentials.handle,
                &mut self.handle,
                self.target.handle,
                &Oid::new(KERBEROS_5),
                FLAGS,
                0,
                null_mut(),
                &Buffer::borrowing(token),
                null_mut(),
                &mut output,
                null_mut(),
                null_mut(),
            );
            (major, self.api.take(output))
        };
        self.established = major == COMPLETE;
        match major {
            COMPLETE | CONTINUE_NEEDED => Ok(output),
            _ => Err(login_failure(&self.service, self.api.describe(major, minor))),
        }
    }

    pub(super) fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Result<Vec<u8>> {
        let (input, mut output, mut encrypted, mut minor) = (Buffer::borrowing(plain), Buffer::EMPTY, 0, 0);
        // SAFETY: the handle is the library's own, and the other pointers are to live locals.
        let (major, output) = unsafe {
            let major =
                (self.api.wrap)(&mut minor, self.handle, encrypt.into(), 0, &input, &mut encrypted, &mut output);
            (major, self.api.take(output))
        };
        self.check_message(major, minor, encrypt && encrypted == 0).map(|()| output)
    }

    pub(super) fn unwrap(&mut self, wrapped: &[u8], must_be_encrypted: bool) -> Result<Vec<u8>> {
        let (input, mut output, mut encrypted, mut minor) = (Buffer::borrowing(wrapped), Buffer::EMPTY, 0, 0);
        // SAFETY: the handle is the library's own, and the other pointers are to live locals.
        let (major, output) = unsafe {
            let major = (self.api.unwrap)(&mut minor, self.handle, &input, &mut output, &mut encrypted, &mut 0);
            (major, self.api.take(output))
        };
        self.check_message(major, minor, must_be_encrypted && encrypted == 0).map(|()| output)
    }

    /// A failure here, such as an expired context, is cured by a new connection.
    fn check_message(&self, major: u32, minor: u32, left_in_clear: bool) -> Result<()> {
        let reason = match major {
            COMPLETE if left_in_clear => "it was not encrypted".to_owned(),
            COMPLETE => return Ok(()),
            _ => self.api.describe(major, minor),
        };
        Err(Error::other(format!("Kerberos rejected a message: {reason}")))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is the library's own, and is released once.
            unsafe { (self.api.delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
