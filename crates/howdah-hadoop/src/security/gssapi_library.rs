//! The few GSSAPI calls (RFC 2744) of a Kerberos client.
//!
//! The library is loaded on first use, so only users of Kerberos need it, and only at run time.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

const LIBRARY: &str = if cfg!(target_os = "macos") { "libgssapi_krb5.dylib" } else { "libgssapi_krb5.so.2" };

const GENERAL_STATUS: c_int = 1;
const MECHANISM_STATUS: c_int = 2;

pub(super) type Handle = *mut c_void;

#[repr(C)]
pub(super) struct Buffer {
    length: usize,
    data: *const u8,
}

impl Buffer {
    pub(super) const EMPTY: Self = Self { length: 0, data: null() };

    pub(super) fn borrowing(bytes: &[u8]) -> Self {
        Self { length: bytes.len(), data: bytes.as_ptr() }
    }
}

#[repr(C)]
pub(super) struct Oid {
    length: u32,
    data: *const u8,
}

impl Oid {
    pub(super) fn new(bytes: &'static [u8]) -> Self {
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

/// Says where credentials are kept, as pairs of a key and a value.
#[repr(C)]
pub(super) struct Store {
    pub(super) count: u32,
    pub(super) pairs: *const [*const c_char; 2],
}

type AcquireCredFrom = unsafe extern "C" fn(
    minor: *mut u32,
    name: Handle,
    lifetime: u32,
    mechanisms: *const OidSet,
    usage: c_int,
    store: *const Store,
    credentials: *mut Handle,
    actual_mechanisms: *mut Handle,
    actual_lifetime: *mut u32,
) -> u32;

#[repr(C)]
pub(super) struct OidSet {
    pub(super) count: usize,
    pub(super) members: *const Oid,
}

pub(super) type Release = unsafe extern "C" fn(*mut u32, *mut Handle) -> u32;

pub(super) struct Api {
    pub(super) import_name: unsafe extern "C" fn(*mut u32, *const Buffer, *const Oid, *mut Handle) -> u32,
    pub(super) init_sec_context: InitSecContext,
    pub(super) wrap: unsafe extern "C" fn(*mut u32, Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer) -> u32,
    pub(super) unwrap: unsafe extern "C" fn(*mut u32, Handle, *const Buffer, *mut Buffer, *mut c_int, *mut u32) -> u32,
    display_status: unsafe extern "C" fn(*mut u32, u32, c_int, *const Oid, *mut u32, *mut Buffer) -> u32,
    pub(super) acquire_cred_from: AcquireCredFrom,
    pub(super) inquire_cred:
        unsafe extern "C" fn(*mut u32, Handle, *mut Handle, *mut u32, *mut c_int, *mut Handle) -> u32,
    pub(super) display_name: unsafe extern "C" fn(*mut u32, Handle, *mut Buffer, *mut *const Oid) -> u32,
    pub(super) release_cred: Release,
    release_buffer: unsafe extern "C" fn(*mut u32, *mut Buffer) -> u32,
    pub(super) release_name: Release,
    pub(super) delete_sec_context: unsafe extern "C" fn(*mut u32, *mut Handle, *mut Buffer) -> u32,
    _library: Library,
}

impl Api {
    pub(super) fn get() -> Result<&'static Self, String> {
        static API: LazyLock<Result<Api, libloading::Error>> = LazyLock::new(Api::load);
        API.as_ref().map_err(|error| {
            format!("Kerberos needs {LIBRARY} ({error}); install libgssapi-krb5-2 on Debian, or krb5-libs on Red Hat")
        })
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: each field has the type that RFC 2744 or MIT gives its symbol, and the library stays
        // loaded for as long as the pointers are kept.
        unsafe {
            let library = Library::new(LIBRARY)?;
            Ok(Self {
                import_name: *library.get("gss_import_name")?,
                init_sec_context: *library.get("gss_init_sec_context")?,
                wrap: *library.get("gss_wrap")?,
                unwrap: *library.get("gss_unwrap")?,
                display_status: *library.get("gss_display_status")?,
                acquire_cred_from: *library.get("gss_acquire_cred_from")?,
                inquire_cred: *library.get("gss_inquire_cred")?,
                display_name: *library.get("gss_display_name")?,
                release_cred: *library.get("gss_release_cred")?,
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
    pub(super) unsafe fn take(&self, mut buffer: Buffer) -> Vec<u8> {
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
    pub(super) fn describe(&self, major: u32, minor: u32) -> String {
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
