//! Talks to MinIO behind the connector's back, and stands between the two to cause faults.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use howdah_hadoop::FilePath;
use object_store::ClientOptions;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use object_store::client::{HttpConnector, ReqwestConnector};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::place::testbed_variable;

/// Sends a signed request. `target` is the escaped path and query.
pub(super) async fn request(method: &str, service: &str, target: &str, body: &'static str) -> String {
    let url = format!("{}{target}", testbed_variable("AWS_ENDPOINT_URL"));
    let mut request = http::Request::builder().method(method).uri(url).header("content-length", body.len());
    if service == "sts" {
        request = request.header("content-type", "application/x-www-form-urlencoded");
    }
    let mut request = request.body(body.to_owned().into()).unwrap();
    let (key_id, secret_key) = (testbed_variable("AWS_ACCESS_KEY_ID"), testbed_variable("AWS_SECRET_ACCESS_KEY"));
    AwsAuthorizer::new(&AwsCredential { key_id, secret_key, token: None }, service, "us-east-1")
        .authorize(&mut request, None);

    let client = ReqwestConnector::default().connect(&ClientOptions::new().with_allow_http(true)).unwrap();
    let (head, body) = client.execute(request).await.unwrap().into_parts();
    let body = String::from_utf8(body.bytes().await.unwrap().to_vec()).unwrap();
    assert!(head.status.is_success(), "{method} {target}: {body}");
    body
}

/// A new access key, with its secret and its session token.
pub(super) async fn session_keys() -> [String; 3] {
    let session = request("POST", "sts", "/", "Action=AssumeRole&Version=2011-06-15&DurationSeconds=900").await;
    ["AccessKeyId", "SecretAccessKey", "SessionToken"].map(|name| elements(&session, name).remove(0))
}

pub(super) fn elements(xml: &str, name: &str) -> Vec<String> {
    xml.split(&format!("<{name}>")).skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

/// The ids of the uploads to `path` that are neither completed nor aborted.
pub(super) async fn open_uploads(path: &FilePath) -> Vec<String> {
    elements(&request("GET", "s3", &format!("/test?uploads=&prefix={}", &path.path()[1..]), "").await, "UploadId")
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Action {
    Forward,
    /// Answers with this status and error code, and tells MinIO nothing.
    Refuse(u16, &'static str),
    /// Lets MinIO do the work, and hangs up in place of its answer.
    LoseAnswer,
    /// Hangs up on both sides this long after MinIO has the request, which may be before it has done the work.
    HangUp(Duration),
    /// Resets the connection, and tells MinIO nothing.
    Reset,
    /// Answers with this status and the region that the bucket is in.
    Redirect(u16, &'static str),
    /// In a bulk delete, deletes every key but the first. Any other request is forwarded.
    SpareOneKey,
}

pub(super) struct Proxy {
    pub endpoint: String,
    heads: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    /// `decide` sees each request's line and headers.
    pub(super) async fn start(decide: impl FnMut(&str) -> Action + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { endpoint: format!("http://{}", listener.local_addr().unwrap()), heads: Arc::default() };
        let (heads, decide) = (proxy.heads.clone(), Arc::new(Mutex::new(decide)));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (heads, decide) = (heads.clone(), decide.clone());
                tokio::spawn(serve(client, move |head| {
                    heads.lock().unwrap().push(head.to_owned());
                    decide.lock().unwrap()(head)
                }));
            }
        });
        proxy
    }

    /// The requests since the last call.
    pub(super) fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.heads.lock().unwrap())
    }
}

/// The answer to a bulk delete, after doing all of it but the first key.
async fn spare_one_key(body: &[u8]) -> String {
    let keys = elements(str::from_utf8(body).unwrap(), "Key");
    let mut result = format!("<DeleteResult><Error><Key>{}</Key><Code>InternalError</Code></Error>", keys[0]);
    for key in &keys[1..] {
        request("DELETE", "s3", &format!("/test/{key}"), "").await;
        result += &format!("<Deleted><Key>{key}</Key></Deleted>");
    }
    result + "</DeleteResult>"
}

pub(super) fn is_bulk_delete(head: &str) -> bool {
    head.starts_with("POST") && head.contains("?delete")
}

pub(super) fn is_completion(head: &str) -> bool {
    head.starts_with("POST") && head.contains("uploadId=")
}

async fn serve(client: TcpStream, decide: impl FnOnce(&str) -> Action) -> std::io::Result<()> {
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body).await?;

    let action = decide(&head);
    let own_answer = match action {
        Action::Reset => return client.get_ref().set_zero_linger(),
        Action::Refuse(status, code) => {
            let xml = format!("<Code>{code}</Code><Message>From the proxy.</Message><Token-0>leaked</Token-0>");
            Some((status, String::new(), format!("<Error>{xml}</Error>")))
        }
        Action::Redirect(status, region) => Some((status, format!("x-amz-bucket-region: {region}\r\n"), String::new())),
        Action::SpareOneKey if is_bulk_delete(&head) => Some((200, String::new(), spare_one_key(&body).await)),
        _ => None,
    };
    if let Some((status, header, xml)) = own_answer {
        let head = format!("HTTP/1.1 {status} No\r\n{header}connection: close\r\ncontent-length: {}", xml.len());
        return client.write_all(format!("{head}\r\n\r\n{xml}").as_bytes()).await;
    }
    let mut minio = TcpStream::connect(testbed_variable("AWS_ENDPOINT_URL").trim_start_matches("http://")).await?;
    minio.write_all(format!("{}\r\nconnection: close\r\n\r\n", head.trim_end()).as_bytes()).await?;
    minio.write_all(&body).await?;
    if let Action::HangUp(after) = action {
        // Tokio's timer is too coarse for this.
        tokio::task::spawn_blocking(move || std::thread::sleep(after)).await?;
        return client.get_ref().set_zero_linger();
    }
    let mut answer = Vec::new();
    // MinIO resets the connection after its answer if it has left some of the body unread.
    minio.read_to_end(&mut answer).await.or_else(|error| if answer.is_empty() { Err(error) } else { Ok(0) })?;
    if matches!(action, Action::LoseAnswer) {
        client.get_ref().set_zero_linger()
    } else {
        client.write_all(&answer).await
    }
}
