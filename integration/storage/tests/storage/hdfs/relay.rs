//! A stand-in address for a NameNode without security, which can spoil chosen calls.

use std::io;
use std::sync::{Arc, Mutex};

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// What becomes of a call, before or after the NameNode has acted on it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Fault {
    HangUpBefore,
    HangUpAfter,
    /// The answer is an exception of this class.
    ThrowBefore(&'static str),
    ThrowAfter(&'static str),
}

type Rule = Box<dyn Fn(usize, &str) -> Option<Fault> + Send>;

struct Plan {
    rule: Rule,
    most: usize,
    calls: usize,
    landed: usize,
}

/// It lasts as long as the test's runtime.
pub(super) struct Relay {
    pub(super) address: String,
    plan: Arc<Mutex<Plan>>,
}

impl Relay {
    pub(super) fn start(listener: TcpListener, target: String) -> Self {
        let plan = Arc::new(Mutex::new(Plan { rule: Box::new(|_, _| None), most: 0, calls: 0, landed: 0 }));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), plan: plan.clone() };
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                let server = TcpStream::connect(&target).await.unwrap();
                tokio::spawn(carry(client, server, plan.clone()));
            }
        });
        relay
    }

    /// `rule` gets each call's number, counted from now, and its method, until it has spoiled `most` of them.
    pub(super) fn plan(&self, rule: impl Fn(usize, &str) -> Option<Fault> + Send + 'static, most: usize) {
        *self.plan.lock().unwrap() = Plan { rule: Box::new(rule), most, calls: 0, landed: 0 };
    }

    pub(super) fn faults_landed(&self) -> usize {
        self.plan.lock().unwrap().landed
    }
}

impl Plan {
    fn fault_for(&mut self, method: &str) -> Option<Fault> {
        self.calls += 1;
        (self.rule)(self.calls - 1, method).filter(|_| self.landed < self.most).inspect(|_| self.landed += 1)
    }
}

#[derive(Message)]
struct CallHeader {
    #[prost(sint32, tag = "3")]
    id: i32,
}

#[derive(Message)]
struct MethodHeader {
    #[prost(string, tag = "1")]
    method: String,
}

#[derive(Message)]
struct Exception {
    #[prost(uint32, required, tag = "1")]
    call: u32,
    #[prost(int32, required, tag = "2")]
    status: i32,
    #[prost(string, tag = "4")]
    class: String,
}

async fn carry(mut client: TcpStream, mut server: TcpStream, plan: Arc<Mutex<Plan>>) -> io::Result<()> {
    server.set_nodelay(true)?;
    let mut greeting = [0; 7];
    client.read_exact(&mut greeting).await?;
    server.write_all(&greeting).await?;
    send(&mut server, &receive(&mut client).await?).await?;
    loop {
        let request = receive(&mut client).await?;
        let mut rest = &request[..];
        let call = CallHeader::decode_length_delimited(&mut rest)?.id.cast_unsigned();
        let fault = plan.lock().unwrap().fault_for(&MethodHeader::decode_length_delimited(rest)?.method);
        let mut answer = Vec::new();
        if !matches!(fault, Some(Fault::HangUpBefore | Fault::ThrowBefore(_))) {
            send(&mut server, &request).await?;
            answer = receive(&mut server).await?;
        }
        match fault {
            Some(Fault::HangUpBefore | Fault::HangUpAfter) => return Ok(()),
            Some(Fault::ThrowBefore(class) | Fault::ThrowAfter(class)) => {
                answer = Exception { call, status: 1, class: class.to_owned() }.encode_length_delimited_to_vec();
            }
            None => {}
        }
        send(&mut client, &answer).await?;
    }
}

async fn receive(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut frame = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut frame).await?;
    Ok(frame)
}

async fn send(stream: &mut TcpStream, frame: &[u8]) -> io::Result<()> {
    stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await
}
