//! The secret, TLS, and what a request may name.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use arrow_flight::{Action, Ticket};
use ballista_core::serde::protobuf::executor_grpc_client::ExecutorGrpcClient;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    self, CancelTasksParams, GetJobStatusParams, LaunchMultiTaskParams, RegisterExecutorParams, RemoveJobDataParams,
};
use ballista_core::serde::scheduler::{Action as Fetch, ShuffleFileKind, ShuffleLayout};
use howdah_ballista::{
    Access, Cluster, Error, Executor, ExecutorInfo, ExecutorOptions, Scheduler, SchedulerOptions, Tls,
};
use prost::Message;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tonic::Code;
use tonic::transport::{Channel, Endpoint};

use crate::harness::*;
use crate::toy::{Toy, pattern};

pub(crate) const SECRET: &str = "correct-horse";
const TIMEOUT: Duration = Duration::from_secs(10);

fn with_secret(secret: &str) -> Access {
    Access { secret: Some(secret.into()), ..Access::default() }
}

fn channel(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

fn address_of(executor: &ExecutorInfo) -> String {
    format!("{}:{}", executor.host, executor.port)
}

pub(crate) fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

/// Calls each service of an executor's port with no secret.
async fn assert_executor_refuses(executor: &ExecutorInfo, stranger: &Cluster) {
    let channel = channel(&address_of(executor));
    let (mut control, mut flight) = (ExecutorGrpcClient::new(channel.clone()), FlightServiceClient::new(channel));
    let codes = [
        control.launch_multi_task(LaunchMultiTaskParams::default()).await.unwrap_err().code(),
        control.cancel_tasks(CancelTasksParams::default()).await.unwrap_err().code(),
        flight.do_get(Ticket::default()).await.unwrap_err().code(),
        flight.do_action(Action::default()).await.unwrap_err().code(),
    ];
    assert_eq!(codes, [Code::Unauthenticated; 4]);
    assert!(matches!(stranger.ask(executor, "pid".into()).await, Err(Error::Denied { .. })));
}

pub(crate) async fn every_port_refuses_a_client_without_the_secret() {
    let servers = Standalone::with(1, TIMEOUT, &[("HOWDAH_SECRET", SECRET)]).await;
    let address = &servers.address;
    for access in
        [Access::default(), with_secret("correct"), with_secret("correct-horsE"), with_secret("correct-horse2")]
    {
        assert_says(connect(address, access.clone()).await, "refused the secret; set HOWDAH_SECRET");
        let work_dir = servers.folder.path().into();
        let options = ExecutorOptions { scheduler: address.clone(), access, work_dir, ..ExecutorOptions::default() };
        assert_says(Executor::start(options, Arc::new(Toy::default())).await, "refused the secret");
    }
    let mut ballista = SchedulerGrpcClient::new(channel(address));
    assert_eq!(ballista.get_job_status(GetJobStatusParams::default()).await.unwrap_err().code(), Code::Unauthenticated);
    for (path, allowed) in [("api/jobs", 200), ("api/metrics", 200), ("healthz", 200), ("nothing", 404)] {
        let get = || http().get(format!("http://{address}/{path}"));
        assert_eq!(get().send().await.unwrap().status(), 401);
        assert_eq!(get().bearer_auth("wrong").send().await.unwrap().status(), 401);
        assert_eq!(get().bearer_auth(SECRET).send().await.unwrap().status(), allowed);
    }

    let member = connect(address, with_secret(SECRET)).await.unwrap();
    assert_eq!(outcomes(&member, stage(["echo in"])).await, ["in"]);
    let (stranger, _folder) = start("local[1]").await;
    assert_executor_refuses(&executor_on(&member, "127.0.0.2"), &stranger).await;
}

pub(crate) async fn local_clusters_have_a_secret_of_their_own() {
    let ((embedded, _first), (spawned, _second)) = (start("local[1]").await, start("local-cluster[1,1]").await);
    assert_executor_refuses(&executor_on(&embedded, "127.0.0.1"), &spawned).await;
    assert_executor_refuses(&executor_on(&spawned, "127.0.0.2"), &embedded).await;
    spawned.shutdown().await;
}

pub(crate) async fn an_open_address_needs_a_secret() {
    let scheduler = async |bind: &str, access| {
        Scheduler::start(SchedulerOptions { bind: bind.into(), access, ..SchedulerOptions::default() }).await
    };
    assert_says(scheduler("0.0.0.0:0", Access::default()).await, "refusing to listen on 0.0.0.0:0 with no secret");
    // No machine has this address, so no port opens. Failing at the bind shows that the check was passed.
    let foreign = "192.0.2.1";
    for access in [with_secret(SECRET), Access { insecure: true, ..Access::default() }] {
        assert_says(scheduler(&format!("{foreign}:0"), access).await, "cannot listen on 192.0.2.1:0");
    }

    let running = scheduler("127.0.0.1:0", Access::default()).await.unwrap();
    for (host, fix) in [(foreign, "or pass --insecure"), ("0.0.0.0", "this machine's own name or address")] {
        let (scheduler, host) = (running.address().to_string(), Some(host.into()));
        let options = ExecutorOptions { scheduler, host, ..ExecutorOptions::default() };
        assert_says(Executor::start(options, Arc::new(Toy::default())).await, fix);
    }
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

pub(crate) fn tls_environment(tls: &Tls) -> [(&str, &str); 4] {
    [
        ("HOWDAH_SECRET", SECRET),
        ("HOWDAH_TLS_CERT", tls.certificate.as_ref().unwrap().to_str().unwrap()),
        ("HOWDAH_TLS_KEY", tls.key.as_ref().unwrap().to_str().unwrap()),
        ("HOWDAH_TLS_CA", tls.ca.to_str().unwrap()),
    ]
}

pub(crate) async fn tls_carries_tasks_blobs_and_peers() {
    let (ours, theirs) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let tls = certificates(ours.path());
    let servers = Standalone::with(2, TIMEOUT, &tls_environment(&tls)).await;
    let trusting = |tls: &Tls| Access {
        tls: Some(Tls { certificate: None, key: None, ca: tls.ca.clone() }),
        ..with_secret(SECRET)
    };
    let cluster = connect(&servers.address, trusting(&tls)).await.unwrap();
    cluster.put_blob(1, pattern(3_000_000)).await.unwrap();
    let peer = format!("peer {}", address_of(&executor_on(&cluster, "127.0.0.3")));
    let pid = servers.executors[1].child.id().unwrap().to_string();
    let request = placed(&[("blob 1", "127.0.0.3"), (&peer, "127.0.0.2")], TIMEOUT);
    assert_eq!(outcomes(&cluster, request).await, ["3000000 true", &pid]);

    assert_says(connect(&servers.address, with_secret(SECRET)).await, "both sides use TLS or neither does");
    assert_says(connect(&servers.address, trusting(&certificates(theirs.path()))).await, "signed by HOWDAH_TLS_CA");
    assert_says(connect(&servers.address, Access { secret: None, ..trusting(&tls) }).await, "refused the secret");

    let folder = servers.folder.path().to_str().unwrap();
    let mut unnamed =
        Process::start(&["executor", &servers.address, "127.0.0.4", BUILD, folder], &tls_environment(&tls));
    let complaint = unnamed.line().await;
    assert!(complaint.contains("127.0.0.4") && complaint.contains("certificate"), "{complaint}");
}

pub(crate) async fn bad_secrets_and_certificates_are_explained() {
    let (folder, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let tls = certificates(folder.path());
    let start = async |access| {
        Scheduler::start(SchedulerOptions { bind: "127.0.0.1:0".into(), access, ..SchedulerOptions::default() }).await
    };
    let with = |tls| Access { tls: Some(tls), ..Access::default() };
    assert_says(start(with_secret("")).await, "one word of visible ASCII");
    assert_says(start(with_secret("two words")).await, "one word of visible ASCII");
    assert_says(start(with(Tls { key: None, ..tls.clone() })).await, "set HOWDAH_TLS_CERT and HOWDAH_TLS_KEY");
    assert_says(start(with(Tls { key: Some(tls.ca.clone()), ..tls.clone() })).await, "ca.pem holds no PRIVATE KEY");
    assert_says(start(with(Tls { ca: folder.path().join("no.pem"), ..tls.clone() })).await, "no.pem");
    let mismatched = Tls { key: certificates(other.path()).key, ..tls };
    assert_says(start(with(mismatched)).await, "cannot use HOWDAH_TLS_CERT with HOWDAH_TLS_KEY");

    let file = folder.path().join("secret");
    std::fs::write(&file, format!("\u{feff}{SECRET}\r\n")).unwrap();
    let servers = Standalone::with(0, TIMEOUT, &[("HOWDAH_SECRET_FILE", file.to_str().unwrap())]).await;
    assert!(connect(&servers.address, with_secret(SECRET)).await.is_ok());
    assert!(!format!("{:?}", with_secret(SECRET)).contains(SECRET));
}

pub(crate) async fn a_job_id_cannot_leave_the_work_folder() {
    let servers = Standalone::start(1).await;
    let executor = channel(&address_of(&executor_on(&servers.connect().await, "127.0.0.2")));
    let work_dir = std::fs::read_dir(servers.folder.path()).unwrap().next().unwrap().unwrap().path();
    let (inside, outside) = (work_dir.join("job"), servers.folder.path().join("outside"));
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
