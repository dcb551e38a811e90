use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

const SLOW_DOWN: &str = "503 Slow Down";

/// Every commit of at least one file makes this many requests, from the one that closes its claim on.
const FEWEST_COMMIT_REQUESTS: usize = 10;

/// A relay to the testbed's S3 that answers some requests with 503, and cuts some answers off.
pub struct FlakyS3 {
    address: SocketAddr,
    state: Arc<State>,
}

/// What happens to one request of a commit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CommitFault {
    /// The connection closes before S3 hears of the request.
    Reset,
    /// The connection closes after S3 has acted.
    LostAnswer,
    /// The answer is 500.
    ServerError,
    /// The answer is 403, which no client retries.
    Denied,
    /// It and every later request are reset, until [`FlakyS3::heal`].
    Outage,
}

struct State {
    percent: AtomicU32,
    faults: AtomicUsize,
    commit_requests: AtomicUsize,
    random: Mutex<SmallRng>,
    ambush: Mutex<Option<Ambush>>,
    has_landed: AtomicBool,
    is_out: AtomicBool,
    closed: AtomicBool,
}

/// A fault that waits for its request.
struct Ambush {
    fault: CommitFault,
    requests_to_pass: usize,
    /// What the paths inside the output start with, once its commit has begun.
    output: Option<String>,
}

impl Ambush {
    /// Whether `head` starts a request of the commit. The first one replaces the claim.
    fn is_of_commit(&mut self, head: &str) -> bool {
        let target = head.split(' ').nth(1).unwrap_or_default();
        if self.output.is_none() && head.starts_with("PUT") && head.contains("\r\nif-match:") {
            self.output = target.strip_suffix("_howdah/claim.json").map(String::from);
        }
        // Listings and bulk deletes are asked of the bucket.
        self.output.as_ref().is_some_and(|output| target.starts_with(output) || target.contains("/?"))
    }
}

impl State {
    fn strikes(&self) -> bool {
        let strikes = self.random.lock().unwrap().random_range(0..100) < self.percent.load(SeqCst);
        self.faults.fetch_add(strikes.into(), SeqCst);
        strikes
    }

    fn commit_fault(&self, head: &str) -> Option<CommitFault> {
        if self.is_out.load(SeqCst) {
            return Some(CommitFault::Outage);
        }
        let mut armed = self.ambush.lock().unwrap();
        let ambush = armed.as_mut()?;
        if !ambush.is_of_commit(head) {
            return None;
        }
        if ambush.requests_to_pass > 0 {
            ambush.requests_to_pass -= 1;
            return None;
        }
        let fault = armed.take()?.fault;
        self.is_out.store(fault == CommitFault::Outage, SeqCst);
        self.faults.fetch_add(1, SeqCst);
        self.has_landed.store(true, SeqCst);
        Some(fault)
    }
}

impl FlakyS3 {
    /// A relay that works, for now.
    pub fn start(seed: u64) -> Self {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), crate::s3_endpoint());
        let state = Arc::new(State {
            percent: 0.into(),
            faults: 0.into(),
            commit_requests: FEWEST_COMMIT_REQUESTS.into(),
            random: Mutex::new(SmallRng::seed_from_u64(seed)),
            ambush: None.into(),
            has_landed: false.into(),
            is_out: false.into(),
            closed: false.into(),
        });
        let relay = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !state.closed.load(SeqCst)) {
                let _ = TcpStream::connect(&upstream).and_then(|server| link(client, server, &state));
            }
        });
        relay
    }

    /// The value for `fs.s3a.endpoint`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// From now on, refuses this share of the requests, and cuts off about as many answers.
    pub fn fail(&self, percent: u32) {
        self.state.percent.store(percent, SeqCst);
    }

    /// Spreads faults over a longer commit, which must make at least this many requests.
    pub fn expect_commit_requests(&self, requests: usize) {
        self.state.commit_requests.store(requests, SeqCst);
    }

    /// Spoils one request of the next commit, and describes the plan. The seed chooses which request, and how.
    pub fn fail_commit(&self) -> String {
        use CommitFault::{Denied, LostAnswer, Outage, Reset, ServerError};
        let faults = [Reset, LostAnswer, ServerError, Denied, Outage];
        let fault = faults[self.state.random.lock().unwrap().random_range(0..faults.len())];
        self.fail_commit_with(fault)
    }

    /// Like [`fail_commit`](Self::fail_commit), with the seed choosing only the request.
    ///
    /// A job that takes an output over from another also replaces the claim, and so starts the count early.
    pub fn fail_commit_with(&self, fault: CommitFault) -> String {
        let requests = self.state.commit_requests.load(SeqCst);
        let requests_to_pass = self.state.random.lock().unwrap().random_range(0..requests);
        self.state.has_landed.store(false, SeqCst);
        *self.state.ambush.lock().unwrap() = Some(Ambush { fault, requests_to_pass, output: None });
        format!("{fault:?} at request {requests_to_pass} of the commit")
    }

    /// Whether the fault that was last planned for a commit has met its request.
    pub fn commit_fault_landed(&self) -> bool {
        self.state.has_landed.load(SeqCst)
    }

    /// Ends every fault, under way or planned.
    pub fn heal(&self) {
        self.fail(0);
        *self.state.ambush.lock().unwrap() = None;
        self.state.is_out.store(false, SeqCst);
    }

    /// How many requests and answers it has spoilt.
    pub fn faults(&self) -> usize {
        self.state.faults.load(SeqCst)
    }
}

impl Drop for FlakyS3 {
    fn drop(&mut self) {
        self.state.closed.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn link(client: TcpStream, server: TcpStream, state: &Arc<State>) -> io::Result<()> {
    let loses_answer = Arc::new(AtomicBool::new(false));
    let requests = (client.try_clone()?, server.try_clone()?, state.clone(), loses_answer.clone());
    let state = state.clone();
    thread::spawn(move || {
        let (client, server, state, loses_answer) = requests;
        let refuse = |status: &str| {
            let answer = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
            (&client).write_all(answer.as_bytes()).is_ok()
        };
        pump(&client, &server, |bytes| {
            let verbs = ["GET /", "PUT /", "POST /", "HEAD /", "DELETE /"];
            if !verbs.iter().any(|verb| bytes.starts_with(verb.as_bytes())) {
                return false;
            }
            match state.commit_fault(&String::from_utf8_lossy(bytes)) {
                None => state.strikes() && refuse(SLOW_DOWN),
                Some(CommitFault::Reset | CommitFault::Outage) => true,
                Some(CommitFault::ServerError) => refuse("500 Internal Server Error"),
                Some(CommitFault::Denied) => refuse("403 Forbidden"),
                Some(CommitFault::LostAnswer) => {
                    loses_answer.store(true, SeqCst);
                    false
                }
            }
        })
    });
    thread::spawn(move || {
        let cut_off = |bytes: &[u8]| (&client).write_all(&bytes[..bytes.len() / 2]).is_ok();
        pump(&server, &client, |bytes| {
            loses_answer.load(SeqCst) || (bytes.starts_with(b"HTTP/") && state.strikes() && cut_off(bytes))
        })
    });
    Ok(())
}

/// Copies until either end closes or `spoil` has dealt with some bytes, and then closes both.
fn pump(mut from: &TcpStream, mut to: &TcpStream, spoil: impl Fn(&[u8]) -> bool) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = from.read(&mut buffer)
        && !spoil(&buffer[..length])
        && to.write_all(&buffer[..length]).is_ok()
    {}
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}
