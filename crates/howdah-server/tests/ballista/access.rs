//! The secret, TLS, and what a request may name.

use std::path::Path;

use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::{Action, Ticket};
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::executor_grpc_client::ExecutorGrpcClient;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    self, CancelTasksParams, GetJobStatusParams, LaunchMultiTaskParams, RegisterExecutorParams, RemoveJobDataParams,
};
use ballista_core::serde::scheduler::{Action as Fetch, ShuffleFileKind, ShuffleLayout};
use datafusion::prelude::SessionConfig;
use howdah_ballista::ballista_55::configure_client;
use howdah_integration::secret;
use howdah_protocol::ExecutorInfo;
use howdah_protocol::net::{Access, Tls};
use howdah_server::{Executor, ExecutorOptions, Scheduler, SchedulerOptions};
use prost::Message;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tonic::Code;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};

use crate::harness::*;
use crate::toy::pattern;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Trusts the servers, and shows them nothing.
fn strangers_channel(address: &str) -> Channel {
    let trust = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(member().trusted_authority().unwrap()));
    Endpoint::from_shared(format!("https://{address}")).unwrap().tls_config(trust).unwrap().connect_lazy()
}

fn channel(address: &str) -> Channel {
    let config = configure_client(SessionConfig::new(), &member()).unwrap();
    let configure = config.ballista_override_create_grpc_client_endpoint().unwrap();
    configure.configure_endpoint(Endpoint::from_shared(format!("http://{address}")).unwrap()).unwrap().connect_lazy()
}

pub(crate) fn address_of(executor: &ExecutorInfo) -> String {
    format!("{}:{}", executor.host, executor.port)
}

/// Calls each service of an executor's port with no secret.
async fn assert_executor_refuses(executor: &ExecutorInfo) {
    let channel = strangers_channel(&address_of(executor));
    let (mut control, mut flight) = (ExecutorGrpcClient::new(channel.clone()), FlightServiceClient::new(channel));
    let codes = [
        control.launch_multi_task(LaunchMultiTaskParams::default()).await.unwrap_err().code(),
        control.cancel_tasks(CancelTasksParams::default()).await.unwrap_err().code(),
        flight.do_get(Ticket::default()).await.unwrap_err().code(),
        flight.do_action(Action::default()).await.unwrap_err().code(),
    ];
    assert_eq!(codes, [Code::Unauthenticated; 4]);
}

pub(crate) async fn every_port_refuses_a_client_without_the_secret() {
    let servers = Standalone::start(1).await;
    let address = &servers.address;
    for access in [Access::default(), Access::new(&format!("{}0", secret())).unwrap()] {
        assert_says(connect(address, access.clone()).await, "does not share the secret in this pro");
        let work_dir = servers.folder.path().into();
        let options = ExecutorOptions { scheduler: address.clone(), access, work_dir, ..ExecutorOptions::default() };
        assert_says(Executor::start(options).await, "set HOWDAH_SECRET");
    }
    let mut ballista = SchedulerGrpcClient::new(strangers_channel(address));
    assert_eq!(ballista.get_job_status(GetJobStatusParams::default()).await.unwrap_err().code(), Code::Unauthenticated);
    for (path, allowed) in [("api/jobs", 200), ("api/metrics", 200), ("healthz", 200), ("nothing", 404)] {
        let get = || http().get(format!("https://{address}/{path}"));
        assert_eq!(get().send().await.unwrap().status(), 401);
        assert_eq!(get().bearer_auth("wrong").send().await.unwrap().status(), 401);
        assert_eq!(get().bearer_auth(secret()).send().await.unwrap().status(), allowed);
    }

    let cluster = servers.connect().await;
    assert_eq!(outcomes(&cluster, stage(["echo in"])).await, ["in"]);
    assert_executor_refuses(&executor_on(&cluster, "127.0.0.2")).await;
}

pub(crate) async fn an_executor_needs_an_address_that_can_be_dialled() {
    let servers = Standalone::start(0).await;
    let (scheduler, host) = (servers.address.clone(), Some("0.0.0.0".into()));
    let options = ExecutorOptions { scheduler, host, ..ExecutorOptions::default() };
    assert_says(Executor::start(options).await, "this machine's own name or address");
}

/// A new authority, and a certificate from it for the first loopback addresses.
pub(crate) fn certificates(folder: &Path) -> Tls {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let hosts = CertificateParams::new(["127.0.0.1", "127.0.0.2", "127.0.0.3"].map(String::from)).unwrap();
    let write = |name: &str, pem: String| {
        std::fs::write(folder.join(name), pem).unwrap();
        folder.join(name)
    };
    Tls {
        certificate: Some(write("certificate.pem", hosts.signed_by(&key, &authority).unwrap().pem())),
        key: Some(write("key.pem", key.serialize_pem())),
        ca: write("ca.pem", authority.pem()),
    }
}

pub(crate) fn tls_environment(tls: &Tls) -> [(&str, &str); 3] {
    [
        ("HOWDAH_TLS_CERT", tls.certificate.as_ref().unwrap().to_str().unwrap()),
        ("HOWDAH_TLS_KEY", tls.key.as_ref().unwrap().to_str().unwrap()),
        ("HOWDAH_TLS_CA", tls.ca.to_str().unwrap()),
    ]
}

pub(crate) async fn a_sites_certificates_carry_tasks_blobs_and_peers() {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let tls = certificates(ours.path());
    let servers = Standalone::with(2, TIMEOUT, &tls_environment(&tls)).await;
    let trusting = |tls: &Tls| member().with_tls(Tls { certificate: None, key: None, ca: tls.ca.clone() });
    let cluster = connect(&servers.address, trusting(&tls)).await.unwrap();
    cluster.put_blob(1, pattern(3_000_000)).await.unwrap();
    let peer = format!("peer {}", address_of(&executor_on(&cluster, "127.0.0.3")));
    let pid = servers.executors[1].child.id().unwrap().to_string();
    let request = placed(&[("blob 1", "127.0.0.3"), (&peer, "127.0.0.2")], TIMEOUT);
    assert_eq!(outcomes(&cluster, request).await, ["3000000 true", &pid]);

    assert_says(connect(&servers.address, member()).await, "set HOWDAH_TLS_CA here too");
    assert_says(connect(&servers.address, trusting(&certificates(theirs.path()))).await, "signed by HOWDAH_TLS_CA");
    assert_says(connect(&servers.address, Access::default().with_tls(tls.clone())).await, "does not share the secret");
    let authority = reqwest::Certificate::from_pem(&std::fs::read(&tls.ca).unwrap()).unwrap();
    let monitor = reqwest::Client::builder().no_proxy().add_root_certificate(authority).build().unwrap();
    let metrics = monitor.get(format!("https://{}/api/metrics", servers.address)).bearer_auth(secret());
    assert_eq!(metrics.send().await.unwrap().status(), 200);

    let folder = servers.folder.path().to_str().unwrap();
    let mut unnamed = Process::start(&["executor", &servers.address, "127.0.0.4", "2", folder], &tls_environment(&tls));
    let complaint = unnamed.line().await;
    assert!(complaint.contains("127.0.0.4") && complaint.contains("certificate"), "{complaint}");
}

pub(crate) async fn bad_secrets_and_certificates_are_explained() {
    let (folder, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let tls = certificates(folder.path());
    let start = async |access| {
        Scheduler::start(SchedulerOptions { bind: "127.0.0.1:0".into(), access, ..SchedulerOptions::default() }).await
    };
    let with = |tls| Access::default().with_tls(tls);
    for bad in ["", "two words", "caf\u{e9}", &"x".repeat(4097)] {
        assert_says(Access::new(bad), "one word of visible ASCII");
    }
    assert_says(start(with(Tls { ca: tls.key.clone().unwrap(), ..tls.clone() })).await, "key.pem holds no CERTIFICATE");
    assert_says(start(with(Tls { key: None, ..tls.clone() })).await, "set HOWDAH_TLS_CERT and HOWDAH_TLS_KEY");
    assert_says(start(with(Tls { key: Some(tls.ca.clone()), ..tls.clone() })).await, "ca.pem holds no PRIVATE KEY");
    assert_says(start(with(Tls { ca: folder.path().join("no.pem"), ..tls.clone() })).await, "no.pem");
    let mismatched = Tls { key: certificates(other.path()).key, ..tls };
    assert_says(start(with(mismatched)).await, "cannot use HOWDAH_TLS_CERT with HOWDAH_TLS_KEY");

    let file = folder.path().join("secret");
    std::fs::write(&file, "\u{feff}correct-horse\r\n").unwrap();
    let named = [("HOWDAH_SECRET", ""), ("HOWDAH_SECRET_FILE", file.to_str().unwrap())];
    let (servers, access) = (Standalone::with(0, TIMEOUT, &named).await, Access::new("correct-horse").unwrap());
    assert!(!format!("{access:?}").contains("horse"));
    assert!(connect(&servers.address, access).await.is_ok());
}

pub(crate) async fn a_job_id_cannot_leave_the_work_folder() {
    let servers = Standalone::start(1).await;
    let executor = channel(&address_of(&executor_on(&servers.connect().await, "127.0.0.2")));
    let work_dir = std::fs::read_dir(servers.folder.path()).unwrap().next().unwrap().unwrap().path().join("sql");
    let (inside, outside) = (work_dir.join("job"), work_dir.with_file_name("outside"));
    for job in [&inside, &outside] {
        std::fs::create_dir_all(job.join("1/0")).unwrap();
        std::fs::write(job.join("1/0/data.arrow"), "rows").unwrap();
    }
    let fetch = |job: &str| {
        let fetch = Fetch::FetchPartition {
            job_id: job.into(),
            stage_id: 1,
            partition_id: 0,
            host: String::new(),
            port: 0,
            file_id: None,
            layout: ShuffleLayout::Passthrough,
            file_kind: ShuffleFileKind::Data,
            byte_ranges: Vec::new(),
        };
        TryInto::<protobuf::Action>::try_into(fetch).unwrap().encode_to_vec()
    };
    let (mut flight, mut control) = (FlightServiceClient::new(executor.clone()), ExecutorGrpcClient::new(executor));
    let remove = |job: &str| RemoveJobDataParams { job_id: job.into(), remove_stage_ids: Vec::new() };

    for job in ["../outside", outside.to_str().unwrap(), "job/../../outside", "..", ""] {
        let codes = [
            flight.do_action(Action::new("IO_BLOCK_TRANSPORT", fetch(job))).await.unwrap_err().code(),
            flight.do_get(Ticket::new(fetch(job))).await.unwrap_err().code(),
            control.remove_job_data(remove(job)).await.unwrap_err().code(),
        ];
        assert_eq!(codes, [Code::InvalidArgument; 3], "job id {job:?}");
    }
    let mut served = flight.do_action(Action::new("IO_BLOCK_TRANSPORT", fetch("job"))).await.unwrap().into_inner();
    assert_eq!(served.message().await.unwrap().unwrap().body, "rows");
    control.remove_job_data(remove("job")).await.unwrap();
    assert!(!inside.exists() && outside.exists());

    let stock_executor =
        SchedulerGrpcClient::new(channel(&servers.address)).register_executor(RegisterExecutorParams::default()).await;
    assert_says(stock_executor, "only executors started by `howdah executor`");
}
