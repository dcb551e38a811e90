//! The few GSSAPI calls (RFC 2744) of a Kerberos client.
//!
//! The library is loaded on first use, so only users of Kerberos need it, and only at run time.

use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

use crate::failure::Failure;

const LIBRARY: &str = if cfg!(target_os = "macos") { "libgssapi_krb5.dylib" } else { "libgssapi_krb5.so.2" };

const COMPLETE: u32 = 0;
const CONTINUE_NEEDED: u32 = 1;
/// Mutual authentication, replay and sequence detection, confidentiality and integrity.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const GENERAL_STATUS: c_int = 1;
const MECHANISM_STATUS: c_int = 2;
/// 1.2.840.113554.1.2.1.4, for names of the form `service@host`.
const HOST_BASED_SERVICE: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
/// 1.2.840.113554.1.2.2
const KERBEROS_5: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02";

type Handle = *mut c_void;

#[repr(C)]
struct Buffer {
    length: usize,
    data: *const u8,
}

impl Buffer {
    const EMPTY: Self = Self { length: 0, data: null() };

    fn borrowing(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), data: bytes.as_ptr() }
    }
}

#[repr(C)]
struct Oid {
    length: u32,
    data: *const u8,
}

impl Oid {
    fn new(bytes: &'static [u8]) -> Self {
        Self { length: bytes.len() as u32, data: bytes.as_ptr() }
    }
}

type InitSecContext = unsafe extern "C" fn(
    minor: *mut u32,
    credentials: Handle,
    context: *mut Handle,
    target: Handle,
    mechanism: *const Oid,
    flags: u32,
    lifetime: u32,
    channel_bindings: Handle,
    input: *const Buffer,
    actual_mechanism: *mut *const Oid,
    output: *mut Buffer,
    actual_flags: *mut u32,
    actual_lifetime: *mut u32,
) -> u32;

struct Api {
    import_name: unsafe extern "C" fn(*mut u32, *const Buffer, *const Oid, *mut Handle) -> u32,
    init_sec_context: InitSecContext,
    wrap: unsafe extern "C" fn(*mut u32, Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer) -> u32,
    unwrap: unsafe extern "C" fn(*mut u32, Handle, *const Buffer, *mut Buffer, *mut c_int, *mut u32) -> u32,
    display_status: unsafe extern "C" fn(*mut u32, u32, c_int, *const Oid, *mut u32, *mut Buffer) -> u32,
    release_buffer: unsafe extern "C" fn(*mut u32, *mut Buffer) -> u32,
    release_name: unsafe extern "C" fn(*mut u32, *mut Handle) -> u32,
    delete_sec_context: unsafe extern "C" fn(*mut u32, *mut Handle, *mut Buffer) -> u32,
    _library: Library,
}

impl Api {
    fn get() -> Result<&'static Self, Failure> {
        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(Api::load);
        API.as_ref().map_err(|error| {
            Failure::Login(format!(
                "Kerberos needs {LIBRARY} ({error}); install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat"
            ))
        })
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: each field has the type that RFC 2744 gives its symbol, and the library stays
        // loaded for as long as the pointers are kept.
        unsafe {
            let library = Library::new(LIBRARY)?;
            Ok(Self {
                import_name: *library.get("gss_import_name")?,
                init_sec_context: *library.get("gss_init_sec_context")?,
                wrap: *library.get("gss_wrap")?,
                unwrap: *library.get("gss_unwrap")?,
                display_status: *library.get("gss_display_status")?,
                release_buffer: *library.get("gss_release_buffer")?,
                release_name: *library.get("gss_release_name")?,
                delete_sec_context: *library.get("gss_delete_sec_context")?,
                _library: library,
            })
        }
    }

    /// Copies and frees a buffer.
    ///
    /// # Safety
    /// `buffer` is [`Buffer::EMPTY`], or the library has filled it.
    unsafe fn take(&self, mut buffer: Buffer) -> Vec<u8> {
        if buffer.data.is_null() {
            return Vec::new();
        }
        // SAFETY: the library allocated `length` bytes at `data`, and they are freed only here.
        unsafe {
            let bytes = std::slice::from_raw_parts(buffer.data, buffer.length).to_vec();
            (self.release_buffer)(&mut 0, &mut buffer);
            bytes
        }
    }

    /// Words a failed call. It must run on the thread that made the call.
    fn describe(&self, major: u32, minor: u32) -> String {
        let (code, kind) = if minor == 0 { (major, GENERAL_STATUS) } else { (minor, MECHANISM_STATUS) };
        let mut text = Buffer::EMPTY;
        // SAFETY: every pointer is to a live local, or null where the RFC allows it.
        let text = unsafe {
            (self.display_status)(&mut 0, code, kind, null(), &mut 0, &mut text);
            self.take(text)
        };
        String::from_utf8_lossy(&text).trim_end_matches('\0').to_owned()
    }
}

/// A client's security context with one service, made from the user's default credentials.
pub(super) struct Context {
    api: &'static Api,
    service: String,
    target: Handle,
    handle: Handle,
    established: bool,
}

// SAFETY: a context may move between threads if only one uses it at a time, which `&mut self` ensures.
unsafe impl Send for Context {}

impl Context {
    /// `service` has the form `hdfs@host`.
    pub(super) fn new(service: &str) -> Result<Self, Failure> {
        let api = Api::get()?;
        let mut context =
            Self { api, service: service.to_owned(), target: null_mut(), handle: null_mut(), established: false };
        let (name, kind, mut minor) = (Buffer::borrowing(service.as_bytes()), Oid::new(HOST_BASED_SERVICE), 0);
        // SAFETY: every pointer is to a live local.
        match unsafe { (api.import_name)(&mut minor, &name, &kind, &mut context.target) } {
            COMPLETE => Ok(context),
            major => Err(context.login_failure(major, minor)),
        }
    }

    pub(super) fn is_established(&self) -> bool {
        self.established
    }

    /// Takes the server's token, which is empty at first, and gives the one to send back.
    pub(super) fn step(&mut self, token: &[u8]) -> Result<Vec<u8>, Failure> {
        let (mut output, mut minor) = (Buffer::EMPTY, 0);
        // SAFETY: the handles are the library's own; the other pointers are to live locals, or null
        // where the RFC allows it.
        let (major, output) = unsafe {
            let major = (self.api.init_sec_context)(
                &mut minor,
                null_mut(),
                &mut self.handle,
                self.target,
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
            _ => Err(self.login_failure(major, minor)),
        }
    }

    pub(super) fn wrap(&mut self, plain: &[u8], encrypt: bool) -> Result<Vec<u8>, Failure> {
        let (input, mut output, mut encrypted, mut minor) = (Buffer::borrowing(plain), Buffer::EMPTY, 0, 0);
        // SAFETY: the handle is the library's own, and the other pointers are to live locals.
        let (major, output) = unsafe {
            let major =
                (self.api.wrap)(&mut minor, self.handle, encrypt.into(), 0, &input, &mut encrypted, &mut output);
            (major, self.api.take(output))
        };
        self.check_message(major, minor, encrypt && encrypted == 0).map(|()| output)
    }

    pub(super) fn unwrap(&mut self, wrapped: &[u8], must_be_encrypted: bool) -> Result<Vec<u8>, Failure> {
        let (input, mut output, mut encrypted, mut minor) = (Buffer::borrowing(wrapped), Buffer::EMPTY, 0, 0);
        // SAFETY: the handle is the library's own, and the other pointers are to live locals.
        let (major, output) = unsafe {
            let major = (self.api.unwrap)(&mut minor, self.handle, &input, &mut output, &mut encrypted, &mut 0);
            (major, self.api.take(output))
        };
        self.check_message(major, minor, must_be_encrypted && encrypted == 0).map(|()| output)
    }

    /// A failure here, such as an expired context, is cured by a new connection.
    fn check_message(&self, major: u32, minor: u32, left_in_clear: bool) -> Result<(), Failure> {
        let reason = match major {
            COMPLETE if left_in_clear => "it was not encrypted".to_owned(),
            COMPLETE => return Ok(()),
            _ => self.api.describe(major, minor),
        };
        Err(Failure::Transfer(format!("Kerberos rejected a message: {reason}")))
    }

    fn login_failure(&self, major: u32, minor: u32) -> Failure {
        Failure::Login(format!(
            "Kerberos login to {} failed: {}; run kinit, or name a keytab in KRB5_CLIENT_KTNAME, for the driver \
             and for every executor",
            self.service,
            self.api.describe(major, minor)
        ))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: each handle is the library's own, and is released once.
        unsafe {
            if !self.handle.is_null() {
                (self.api.delete_sec_context)(&mut 0, &mut self.handle, null_mut());
            }
            if !self.target.is_null() {
                (self.api.release_name)(&mut 0, &mut self.target);
            }
        }
    }
}
