//! Each provider of credentials. MinIO issues the keys, and a server on loopback plays AWS's services that hand them out.
//!
//! `aws-config` reads the environment, so each client is this test run again as a child process.

use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use howdah_hadoop::security::{Delegation, User};
use howdah_hadoop::{Configuration, FilePath, FileSystems, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::minio::{Action, Proxy, session_keys};
use super::{PROVIDER, status_with};
use crate::place::{Place, fails_with, testbed, testbed_variable};

const SETTINGS: &str = "CREDENTIALS_TEST_SETTINGS";
const ROLE: &str = "arn:aws:iam::123456789012:role/etl";

struct Issuer {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
    home: tempfile::TempDir,
}

impl Issuer {
    /// With `starts_stale`, the first keys that STS gives have expired, and MinIO would refuse them.
    async fn start(mut starts_stale: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let (keys, log) = (session_keys().await, requests.clone());
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (mut client, mut request) = (BufReader::new(client), String::new());
                while !request.ends_with("\r\n\r\n") && client.read_line(&mut request).await.unwrap() > 0 {}
                let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                (&mut client).take(length.unwrap_or(0)).read_to_string(&mut request).await.unwrap();
                let body = answer(&request, &keys, std::mem::take(&mut starts_stale));
                log.lock().unwrap().push(request);
                let head = "HTTP/1.1 200 OK\r\nconnection: close\r\nx-aws-ec2-metadata-token-ttl-seconds: 60";
                client
                    .write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes())
                    .await
                    .unwrap();
            }
        });
        Self { url, requests, home: tempfile::tempdir().unwrap() }
    }

    fn put(&self, name: &str, text: &str) -> String {
        let file = self.home.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, text).unwrap();
        file.to_str().unwrap().to_owned()
    }

    /// What a client says that has only these settings and variables. Every address that it knows is on loopback.
    async fn client(&self, settings: &[(&str, &str)], variables: &[(&str, &str)]) -> String {
        let (_, module) = module_path!().split_once("::").unwrap();
        let endpoint =
            [("fs.s3a.endpoint", &*testbed_variable("AWS_ENDPOINT_URL"))].map(|(key, url)| format!("{key}={url}"));
        let settings = endpoint.into_iter().chain(settings.iter().map(|(key, value)| format!("{key}={value}")));
        let services = ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "HTTPS_PROXY"];
        let child = tokio::process::Command::new(std::env::current_exe().unwrap())
            .args([&format!("{module}::web_identity"), "--nocapture"])
            .env_clear()
            .env("HOME", self.home.path())
            .env(SETTINGS, Vec::from_iter(settings).join("\n"))
            .envs(services.map(|name| (name, &self.url)))
            .envs(variables.iter().copied())
            .output();
        let said = String::from_utf8(child.await.unwrap().stdout).unwrap();
        said.lines().find_map(|line| line.split_once("outcome: ")).expect(&said).1.to_owned()
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn answer(request: &str, [id, secret, token]: &[String; 3], is_stale: bool) -> String {
    let (secret, expiry) =
        if is_stale { ("stale", "2001-01-01T00:00:00Z") } else { (&**secret, "2999-01-01T00:00:00Z") };
    match request.split([' ', '?']).nth(1).unwrap() {
        "/latest/api/token" => "ticket".to_owned(),
        "/latest/meta-data/iam/security-credentials/" => "worker".to_owned(),
        "/latest/meta-data/iam/security-credentials/worker" | "/pod" => format!(
            r#"{{"Code":"Success","AccessKeyId":"{id}","SecretAccessKey":"{secret}","Token":"{token}","Expiration":"{expiry}"}}"#
        ),
        "/federation/credentials" => format!(
            r#"{{"roleCredentials":{{"accessKeyId":"{id}","secretAccessKey":"{secret}","sessionToken":"{token}","expiration":32472144000000}}}}"#
        ),
        _ => {
            let action = if request.contains("WithWebIdentity") { "AssumeRoleWithWebIdentity" } else { "AssumeRole" };
            format!(
                "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{secret}\
                 </SecretAccessKey><SessionToken>{token}</SessionToken><Expiration>{expiry}</Expiration></Credentials>\
                 </{action}Result></{action}Response>"
            )
        }
    }
}

async fn list_bucket(conf: Configuration) -> Result<FileSystems> {
    let (mut all, root) = (FileSystems::new(conf), FilePath::new("s3a", "test", "/"));
    howdah_s3::register(&mut all);
    all.get(&root).await?.list(&root).await?;
    Ok(all)
}

#[tokio::test]
async fn web_identity_gives_keys_and_new_ones_when_those_expire() {
    if let Ok(settings) = std::env::var(SETTINGS) {
        let mut conf = Configuration::default();
        settings.lines().filter_map(|line| line.split_once('=')).for_each(|(key, value)| conf.set(key, value).unwrap());
        return println!(
            "outcome: {}",
            list_bucket(conf).await.map_or_else(|error| error.to_string(), |_| "ok".into())
        );
    }
    let issuer = Issuer::start(true).await;
    let variables = [("AWS_WEB_IDENTITY_TOKEN_FILE", &*issuer.put("jwt", "who-i-am")), ("AWS_ROLE_ARN", ROLE)];
    assert_eq!(issuer.client(&[], &variables).await, "ok");
    let requests = issuer.take_requests();
    assert!(requests.len() == 2 && requests[1].contains("WebIdentityToken=who-i-am"), "{requests:?}");
}

#[tokio::test]
async fn a_profile_may_assume_a_role_use_sso_or_run_a_program() {
    let issuer = Issuer::start(false).await;
    let [id, secret, token] = session_keys().await;
    let keys = format!(r#"{{"Version":1,"AccessKeyId":"{id}","SecretAccessKey":"{secret}","SessionToken":"{token}"}}"#);
    let config = format!(
        "[profile base]\naws_access_key_id = base\naws_secret_access_key = s\n\
         [profile role]\nrole_arn = {ROLE}\nsource_profile = base\n\
         [profile program]\ncredential_process = /bin/cat {}\n\
         [profile sso]\nsso_session = corp\nsso_account_id = 123456789012\nsso_role_name = etl\n\
         [sso-session corp]\nsso_region = us-east-1\nsso_start_url = {}\n",
        issuer.put("keys.json", &keys),
        issuer.url
    );
    issuer.put(".aws/config", &config);
    let with_profile = async |name| issuer.client(&[], &[("AWS_PROFILE", name), ("PATH", "/bin")]).await;
    assert!(with_profile("sso").await.contains(r#"the AWS profile "sso" gave no credentials"#));

    // `aws sso login` names its file after the SHA-1 of the session's name.
    let login = r#"{"accessToken":"signed-in","expiresAt":"2999-01-01T00:00:00Z"}"#;
    issuer.put(".aws/sso/cache/ee0bfd2552fbd840c02cc48b6e823320543c450f.json", login);
    for (profile, sent) in [("role", Some("Credential=base/")), ("program", None), ("sso", Some("signed-in"))] {
        assert_eq!(with_profile(profile).await, "ok", "{profile}");
        let requests = issuer.take_requests();
        assert!(sent.map_or(requests.is_empty(), |words| requests[0].contains(words)), "{requests:?}");
    }
}

#[tokio::test]
async fn a_metadata_address_is_called_only_when_the_settings_name_it() {
    let issuer = Issuer::start(false).await;
    let pod = [("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*format!("{}/pod", issuer.url))];
    assert!(issuer.client(&[], &pod).await.contains("no credentials were found"));
    for source in ["EcsContainer", "Ec2InstanceMetadata"] {
        issuer.put(".aws/config", &format!("[default]\nrole_arn = {ROLE}\ncredential_source = {source}\n"));
        assert!(issuer.client(&[], &pod).await.contains("IAMInstanceCredentialsProvider too"));
    }
    assert_eq!(issuer.take_requests(), [""; 0]);

    // A proxy would overhear the role's keys, so it gets only the requests to S3.
    let proxy = Proxy::start(|_| Action::Forward).await;
    let (host, port) = proxy.endpoint.trim_start_matches("http://").split_once(':').unwrap();
    let iam = [(PROVIDER, "IAMInstanceCredentialsProvider"), ("fs.s3a.proxy.host", host), ("fs.s3a.proxy.port", port)];
    let proxied = ("HTTP_PROXY", &*proxy.endpoint);
    for (variables, path) in [(&[pod[0], proxied][..], "/pod"), (&[proxied], "/worker")] {
        assert_eq!(issuer.client(&iam, variables).await, "ok");
        assert!(issuer.take_requests().last().unwrap().contains(path));
        assert!(proxy.take_requests().iter().all(|head| head.contains("/test")));
    }
    let by_profile = [(PROVIDER, "ProfileCredentialsProvider,IAMInstanceCredentialsProvider")];
    assert_eq!(issuer.client(&by_profile, &[]).await, "ok");
    assert!(issuer.take_requests().last().unwrap().contains("Action=AssumeRole"));
}

#[tokio::test]
async fn an_assumed_role_is_bound_by_its_policy_and_reaches_tasks_that_have_no_settings() {
    let only_lists = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:ListBucket","Resource":"arn:aws:s3:::test"}]}"#;
    let driver = testbed(&[
        (PROVIDER, "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"),
        ("fs.s3a.assumed.role.arn", ROLE),
        ("fs.s3a.assumed.role.sts.endpoint", &testbed_variable("AWS_ENDPOINT_URL")),
        ("fs.s3a.assumed.role.session.duration", "900"),
        ("fs.s3a.assumed.role.policy", only_lists),
        (Configuration::SHARE_SECRETS, "true"),
    ]);
    let driver = list_bucket(driver.configuration().clone()).await.unwrap();
    let mut delegation = Delegation::new(User::new(driver.configuration()).unwrap());
    let task = Configuration::default();
    task.keyring().adopt(delegation.update(SystemTime::now()).await);
    assert!(delegation.outcomes().all(|(_, life)| life.unwrap().as_secs() < 960));

    let file = FilePath::new("s3a", "test", "/not-for-this-role");
    for all in [driver, list_bucket(task).await.unwrap()] {
        fails_with(all.get(&file).await.unwrap().write_all(&file, "x".into(), true).await, &["AccessDenied", ROLE]);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_key_in_hadoops_own_store_comes_before_the_settings() {
    let local = Place::local().await;
    let file = local.path("keys.jceks");
    let on_disk = format!("jceks://file{}", file.path());
    let made = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/testbed"))
        .args(["hadoop", "org.apache.hadoop.security.alias.CredentialShell", "create", "fs.s3a.bucket.test.secret.key"])
        .args(["-value", &testbed_variable("AWS_SECRET_ACCESS_KEY"), "-provider", &on_disk])
        // An unoptimized build takes seconds over Java's usual count.
        .env("JAVA_TOOL_OPTIONS", "-Djdk.jceks.iterationCount=10000")
        .output()
        .unwrap();
    assert!(made.status.success(), "{made:?}");
    let hdfs = Place::hdfs().await;
    let copy = hdfs.put("keys.jceks", local.fs.read_all(&file).await.unwrap()).await;
    let password = local.put("password", "hunter2\n").await;

    let (test, other) = (FilePath::new("s3a", "test", "/nothing"), FilePath::new("s3a", "other", "/nothing"));
    let wrong = ("fs.s3a.secret.key", "wrong");
    for (setting, url) in [
        ("hadoop.security.credential.provider.path", on_disk),
        ("fs.s3a.security.credential.provider.path", format!("jceks://hdfs@{}{}", copy.authority(), copy.path())),
    ] {
        assert_eq!(status_with(&[(setting, &url), wrong], &test).await.unwrap(), None);
        fails_with(status_with(&[(setting, &url), wrong], &other).await, &["SignatureDoesNotMatch"]);
        let locked =
            [(setting, &*url), ("hadoop.security.credstore.java-keystore-provider.password-file", password.path())];
        fails_with(status_with(&locked, &test).await, &[setting, "the password does not open"]);
        for unreadable in ["user:///", "jceks://file/no/such/file", "bcfks://file/keys"] {
            fails_with(status_with(&[(setting, unreadable)], &test).await, &[setting, unreadable]);
        }
    }
    hdfs.remove().await;
}
