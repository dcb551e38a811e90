use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;

const SLOW_DOWN: &[u8] = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// A relay to the testbed's S3 that answers some requests with 503, and cuts some answers off.
pub struct FlakyS3 {
    address: SocketAddr,
    state: Arc<State>,
}

struct State {
    percent: AtomicU32,
    faults: AtomicUsize,
    random: Mutex<SmallRng>,
    closed: AtomicBool,
}

impl State {
    fn strikes(&self) -> bool {
        let strikes = self.random.lock().unwrap().random_range(0..100) < self.percent.load(SeqCst);
        self.faults.fetch_add(strikes.into(), SeqCst);
        strikes
    }
}

impl FlakyS3 {
    /// A relay that works, for now.
    pub fn start(seed: u64) -> Self {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), crate::s3_endpoint());
        let random = Mutex::new(SmallRng::seed_from_u64(seed));
        let state = Arc::new(State { percent: 0.into(), faults: 0.into(), random, closed: false.into() });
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
    let (requests, answers) =
        ((client.try_clone()?, server.try_clone()?, state.clone()), (server, client, state.clone()));
    thread::spawn(move || {
        let (client, server, state) = requests;
        pump(&client, &server, |bytes| {
            let starts_request = ["GET /", "PUT /", "POST /", "HEAD /", "DELETE /"]
                .iter()
                .any(|verb| bytes.starts_with(verb.as_bytes()));
            starts_request && state.strikes() && (&client).write_all(SLOW_DOWN).is_ok()
        })
    });
    thread::spawn(move || {
        let (server, client, state) = answers;
        pump(&server, &client, |bytes| {
            bytes.starts_with(b"HTTP/") && state.strikes() && (&client).write_all(&bytes[..bytes.len() / 2]).is_ok()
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
