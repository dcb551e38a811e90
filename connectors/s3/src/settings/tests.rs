//! Reading settings makes no request, so these tests may name any host.

use futures::executor::block_on;

use super::sources::CLEAR_TEXT;
use super::unsupported::UNSUPPORTED;
use super::*;
use crate::signing::Signer;

type Pairs<'a> = &'a [(&'a str, &'a str)];

const KEYS: Pairs = &[("AWS_ACCESS_KEY_ID", "env-key"), ("AWS_SECRET_ACCESS_KEY", "env-secret")];
const CUSTOMER_KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
const PROVIDER: &str = "fs.s3a.aws.credentials.provider";

fn read(settings: Pairs, variables: Pairs) -> Result<Settings> {
    let mut conf = Configuration::default();
    settings.iter().try_for_each(|(key, value)| conf.set(key, value))?;
    let environment = |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string());
    block_on(Settings::read("logs", &conf, &KeyStores::default(), &environment, None))
}

fn credentials(settings: Pairs, variables: Pairs) -> Vec<String> {
    let (found, root) =
        (read(settings, variables).unwrap().credentials, howdah_hadoop::FilePath::new("s3a", "logs", "/"));
    let keys = block_on(async { Signer::open(&root, &found, "local").await?.keys().await }).unwrap().unwrap();
    [keys.access_key_id(), keys.secret_access_key()].into_iter().chain(keys.session_token()).map(Into::into).collect()
}

#[track_caller]
fn refused(settings: Pairs, variables: Pairs, words: &str) {
    let message = read(settings, variables).err().expect("it should be refused").to_string();
    assert!(message.contains(words) && !message.contains("hunter2"), "{message}");
}

#[test]
fn a_buckets_keys_beat_the_shared_ones_which_beat_the_environment() {
    let settings = [
        ("fs.s3a.bucket.logs.access.key", "own-key"),
        ("fs.s3a.bucket.logs.secret.key", "own-secret"),
        ("fs.s3a.access.key", "key"),
        ("fs.s3a.secret.key", "secret"),
        ("fs.s3a.session.token", "token"),
        ("fs.s3a.bucket.other.access.key", "other"),
    ];
    assert_eq!(credentials(&settings, KEYS), ["own-key", "own-secret"]);
    assert_eq!(credentials(&settings[2..], KEYS), ["key", "secret", "token"]);
    assert_eq!(credentials(&settings[5..], KEYS), ["env-key", "env-secret"]);
    let long_form = [settings[0], settings[1], ("fs.s3a.bucket.logs.fs.s3a.secret.key", "long"), settings[4]];
    assert_eq!(credentials(&long_form, KEYS), ["own-key", "long"]);
    let mapping = ("fs.s3a.aws.credentials.provider.mapping", "a.Old = EnvironmentVariableCredentialsProvider");
    assert_eq!(credentials(&[settings[2], settings[3], (PROVIDER, "a.Old"), mapping], KEYS), ["env-key", "env-secret"]);
    let environment_only =
        [settings[2], settings[3], (PROVIDER, "com.amazonaws.auth.EnvironmentVariableCredentialsProvider")];
    assert_eq!(credentials(&environment_only, KEYS), ["env-key", "env-secret"]);
}

#[test]
fn profiles_give_keys_region_and_endpoint() {
    let home = tempfile::tempdir().unwrap();
    let aws = home.path().join(".aws");
    std::fs::create_dir(&aws).unwrap();
    let keys = "\u{feff}[default]\r\naws_access_key_id=a\r\naws_secret_access_key=b\r\n\r\n# note\r\n[work]\r\n\
                aws_access_key_id = c\r\naws_secret_access_key = d/+\\e\r\naws_session_token = f==\r\n";
    let config =
        "[profile work]\nregion = eu-west-1\ns3 =\n  max_concurrent_requests = 5\nendpoint_url = http://127.0.0.1:1\n";
    std::fs::write(aws.join("credentials"), keys).unwrap();
    std::fs::write(aws.join("config"), config).unwrap();
    let home = ("HOME", home.path().to_str().unwrap());

    assert_eq!(credentials(&[], &[home]), ["a", "b"]);
    assert_eq!(credentials(&[], &[home, ("AWS_PROFILE", "work")]), ["c", "d/+\\e", "f=="]);
    let endpoint = read(&[], &[home, ("AWS_PROFILE", "work")]).unwrap().endpoint;
    assert_eq!(endpoint.region.as_deref(), Some("eu-west-1"));
    assert_eq!(endpoint.bucket_url("logs", "eu-west-1"), "http://127.0.0.1:1/logs");
    refused(&[], &[home, ("AWS_PROFILE", "wrok")], "no profile \"wrok\"");
    std::fs::write(aws.join("credentials"), "[default]\nhunter2\n").unwrap();
    refused(&[], &[home], "line 2");
}

#[test]
fn a_metadata_address_is_chosen_only_when_the_settings_name_its_provider() {
    let container = [("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/role")];
    refused(&[], &container, "no credentials were found");

    let iam =
        [(PROVIDER, "SimpleAWSCredentialsProvider,\n org.apache.hadoop.fs.s3a.auth.IAMInstanceCredentialsProvider")];
    assert_eq!(read(&iam, &container).unwrap().credentials[0].origin, "the container's role");
    assert_eq!(read(&iam, &[]).unwrap().credentials[0].origin, "the instance's role");
    refused(&iam, &[("AWS_EC2_METADATA_DISABLED", "true")], "no credentials were found");
}

#[test]
fn broken_credentials_are_named_without_being_shown() {
    refused(&[("fs.s3a.secret.key", "hunter2")], KEYS, "fs.s3a.access.key: is not set");
    refused(&[], &KEYS[..1], "AWS_SECRET_ACCESS_KEY: is not set");
    refused(&[], &[KEYS[0], KEYS[1], ("AWS_SESSION_TOKEN", "hunter2\nmore")], "AWS_SESSION_TOKEN: holds a space");
    refused(
        &[("fs.s3a.access.key", "a"), ("fs.s3a.secret.key", "${env.HOWDAH_UNSET}")],
        &[],
        "variable that is not set",
    );
    refused(&[("fs.s3a.endpoint", "https://me:hunter2@host")], KEYS, "is not an endpoint");
}

#[test]
fn a_security_setting_is_honoured_or_refused() {
    let proxy = ("fs.s3a.proxy.host", "gate");
    for (name, _, harmless) in UNSUPPORTED {
        let own = format!("fs.s3a.bucket.logs.{name}");
        let shared = format!("fs.s3a.{name}");
        refused(&[(&own, "true"), proxy], KEYS, &own);
        refused(&[(&shared, "true"), proxy], KEYS, &shared);
        assert!(read(&[(&format!("fs.s3a.bucket.other.{name}"), "true"), proxy], KEYS).is_ok());
        for value in harmless.iter().chain(&[""]) {
            assert!(read(&[(&shared, "true"), (&own, value), proxy], KEYS).is_ok());
        }
    }
    let role = [("fs.s3a.assumed.role.arn", "arn:role"), (PROVIDER, "AssumedRoleCredentialProvider")];
    assert_eq!(read(&role, KEYS).unwrap().credentials[0].origin, "the role arn:role");
    refused(&role, &[], "no credentials were found");
    refused(&role[1..], KEYS, "fs.s3a.assumed.role.arn: is not set");
    refused(&[role[0], role[1], ("fs.s3a.assumed.role.credentials.provider", role[1].1)], KEYS, "cannot run Assumed");
    let own_provider = ("fs.s3a.bucket.logs.aws.credentials.provider", "EnvironmentVariableCredentialsProvider");
    assert!(read(&[role[0], role[1], own_provider, ("fs.s3a.proxy.domain", "CORP")], KEYS).is_ok());
    refused(&[("fs.s3a.access.key", "a"), ("fs.s3a.secret.key", "hunter2"), (CLEAR_TEXT, "false")], KEYS, CLEAR_TEXT);
    refused(&[("fs.s3a.acl.default", "Friends")], KEYS, "not a canned ACL");
    refused(&[(PROVIDER, "com.example.Vault,EnvironmentVariableCredentialsProvider")], KEYS, "com.example.Vault");
    refused(&[("fs.s3a.signing-algorithm", "S3SignerType")], KEYS, "version 4");
    refused(&[("fs.s3a.encryption.algorithm", "CSE-KMS")], KEYS, "encryption by the server");
    refused(&[("fs.s3a.encryption.algorithm", "SSE-C")], KEYS, "Base64");
    refused(&[("fs.s3a.encryption.key", "hunter2")], KEYS, "fs.s3a.encryption.algorithm is not");

    let old_name_for_bucket = [
        ("fs.s3a.encryption.algorithm", "AES256"),
        ("fs.s3a.bucket.logs.server-side-encryption-algorithm", "SSE-C"),
        ("fs.s3a.server-side-encryption.key", CUSTOMER_KEY),
    ];
    let headers = read(&old_name_for_bucket, KEYS).unwrap().headers;
    assert_eq!(headers.customer_key["x-amz-server-side-encryption-customer-key"], CUSTOMER_KEY);
    assert!(headers.protection.is_empty());
    let kms_here_and_sse_c_there = [
        ("fs.s3a.encryption.algorithm", "SSE-KMS"),
        ("fs.s3a.bucket.other.encryption.algorithm", "SSE-C"),
        ("fs.s3a.encryption.key", "hunter2"),
    ];
    refused(&kms_here_and_sse_c_there, KEYS, "may be a key for SSE-C");

    let proxy = [
        ("fs.s3a.proxy.host", "gate"),
        ("fs.s3a.proxy.port", "3128"),
        ("fs.s3a.proxy.username", "me"),
        ("fs.s3a.proxy.password", "a@%41"),
    ];
    assert_eq!(read(&proxy, KEYS).unwrap().proxy.unwrap().as_str(), "http://me:a%40%2541@gate:3128/");
}

#[test]
fn endpoints_become_bucket_urls_as_in_s3a() {
    let (endpoint, path_style) = ("fs.s3a.endpoint", ("fs.s3a.path.style.access", "true"));
    let cases: [(Pairs, &str, Option<&str>); 7] = [
        (&[], "https://logs.s3.found.amazonaws.com", None),
        (&[(endpoint, "s3.amazonaws.com"), path_style], "https://s3.found.amazonaws.com/logs", None),
        (
            &[("fs.s3a.endpoint.region", "cn-north-1")],
            "https://logs.s3.cn-north-1.amazonaws.com.cn",
            Some("cn-north-1"),
        ),
        (&[(endpoint, "s3-eu-west-1.amazonaws.com")], "https://logs.s3-eu-west-1.amazonaws.com", Some("eu-west-1")),
        (&[(endpoint, "store.example/")], "https://logs.store.example", None),
        (&[(endpoint, "minio:9000"), ("fs.s3a.connection.ssl.enabled", "false")], "http://minio:9000/logs", None),
        (&[(endpoint, "http://127.0.0.1:9"), (path_style.0, "false")], "http://127.0.0.1:9/logs", None),
    ];
    for (settings, url, region) in cases {
        let found = read(settings, KEYS).unwrap().endpoint;
        assert_eq!((&*found.bucket_url("logs", region.unwrap_or("found")), found.region.as_deref()), (url, region));
    }
    refused(&[(endpoint, "ftp://host")], KEYS, "is not an endpoint");
    refused(&[("fs.s3a.endpoint.region", "eu west")], KEYS, "is not a region");
    refused(&[("fs.s3a.block.size", "0")], KEYS, "at least 1");
}

#[test]
fn a_bucket_with_dots_is_never_put_in_a_host_name() {
    let mut conf = Configuration::default();
    conf.set(PROVIDER, "AnonymousAWSCredentialsProvider").unwrap();
    let endpoint =
        block_on(Settings::read("logs.example.com", &conf, &KeyStores::default(), &|_| None, None)).unwrap().endpoint;
    assert_eq!(
        endpoint.bucket_url("logs.example.com", "eu-west-1"),
        "https://s3.eu-west-1.amazonaws.com/logs.example.com"
    );
}

#[test]
fn timeouts_have_s3as_defaults_and_floors() {
    let seconds = |settings: Pairs| {
        let Timeouts { connect, silence, request, upload, first_answer } = read(settings, KEYS).unwrap().timeouts;
        ([connect, silence, request, upload].map(|time| time.as_secs().min(9999)), first_answer.is_some())
    };
    assert_eq!(seconds(&[]), ([30, 200, 60, 900], true));
    let in_milliseconds = [("fs.s3a.connection.timeout", "200"), ("fs.s3a.connection.establish.timeout", "5000")];
    assert_eq!(seconds(&in_milliseconds), ([15, 15, 60, 900], false));
    assert_eq!(seconds(&[("fs.s3a.connection.request.timeout", "0")]), ([30, 200, 9999, 900], false));
    let no_upload_limit = [("fs.s3a.connection.request.timeout", "2m"), ("fs.s3a.connection.part.upload.timeout", "0")];
    assert_eq!(seconds(&no_upload_limit), ([30, 200, 120, 120], false));
}
