use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const XINCLUDE: &str = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;

fn with(entries: &[(&str, &str)]) -> Configuration {
    let mut conf = Configuration::default();
    entries.iter().for_each(|(key, value)| conf.set(key, value).unwrap());
    conf
}

fn load<B: AsRef<[u8]>>(files: &[(&str, B)]) -> Result<Configuration> {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(dir.path().join(name), bytes).unwrap());
    Configuration::load_dir(dir.path())
}

fn site(body: &str) -> String {
    format!("<?xml version=\"1.0\"?>\n<configuration {XINCLUDE}>{body}</configuration>")
}

fn property(name: &str, value: &str) -> String {
    format!("<property><name>{name}</name><value>{value}</value></property>")
}

#[test]
fn later_files_win_unless_a_value_is_final_and_set_always_wins() {
    let fixed = "<property><name>fixed</name><value>core</value><final>true</final></property>";
    let core = site(&(property("open", "core") + fixed + &property("kept", "core")));
    let hdfs = site(&(property("open", "hdfs") + &property("fixed", "hdfs") + &property("kept", "")));
    let mut conf = load(&[("core-site.xml", core), ("hdfs-site.xml", hdfs)]).unwrap();
    assert_eq!(["open", "fixed", "kept"].map(|key| conf.get(key).unwrap()), ["hdfs", "core", "core"]);
    conf.set("fixed", "command line").unwrap();
    assert_eq!(conf.get("fixed").unwrap(), "command line");
}

#[test]
fn values_are_read_in_every_form_that_xml_allows() {
    let body =
        property("\n spaced ", " a<!-- note -->&amp;<![CDATA[<b>]]>&#10;") + r#"<property name="short" value="form"/>"#;
    let text = site(&body).replace('\n', "\r\n");
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{text}").into_bytes(), text.into_bytes(), utf16] {
        let conf = load(&[("core-site.xml", bytes), ("hdfs-site.xml", Vec::new())]).unwrap();
        assert_eq!(conf.get_raw("spaced").unwrap(), " a&<b>\n");
        assert_eq!(conf.get("spaced").unwrap(), "a&<b>");
        assert_eq!(conf.get("short").unwrap(), "form");
    }
}

#[test]
fn includes_are_read_in_place_with_their_fallbacks() {
    let missing =
        format!(r#"<xi:include href="gone.xml"><xi:fallback>{}</xi:fallback></xi:include>"#, property("c", "fallback"));
    let core = site(&(property("a", "core") + r#"<xi:include href="more.xml"/>"# + &property("b", "core") + &missing));
    let more = site(&(property("a", "more") + &property("b", "more")));
    let conf = load(&[("core-site.xml", core), ("more.xml", more)]).unwrap();
    assert_eq!(["a", "b", "c"].map(|key| conf.get(key).unwrap()), ["more", "core", "fallback"]);
}

#[test]
fn a_broken_site_file_is_named_with_the_cause() {
    for (text, cause) in [
        (site("<property>"), "not well-formed XML"),
        (site(r#"<xi:include href="gone.xml"/>"#), "gone.xml, which does not exist"),
        (site(r#"<xi:include href="core-site.xml"/>"#), "include itself"),
        (site(r#"<xi:include href="http://127.0.0.1/site.xml"/>"#), "only local files"),
        ("<html/>".to_owned(), "not <configuration>"),
    ] {
        let message = load(&[("core-site.xml", text)]).unwrap_err().to_string();
        assert!(message.contains("core-site.xml") && message.contains(cause), "{message}");
    }
}

#[test]
fn variables_expand_as_in_hadoop() {
    let package = env!("CARGO_PKG_NAME");
    for (value, expanded) in [
        ("hdfs://${host}:${port.${host}}/", "hdfs://nn:8020/"),
        ("${env.CARGO_PKG_NAME}", package),
        ("${env.CARGO_PKG_NAME:-other}", package),
        ("${env.HOWDAH_UNSET:-a-b}/${env.HOWDAH_UNSET-c}", "a-b/c"),
        ("${host}${unset}${host}", "nn${unset}${host}"),
        ("${env.HOWDAH_UNSET} ${env.} ${} ${a b} ${", "${env.HOWDAH_UNSET} ${env.} ${} ${a b} ${"),
        ("x${key}", "x${key}"),
    ] {
        let conf = with(&[("host", "nn"), ("port.nn", "8020"), ("key", value)]);
        assert_eq!(conf.get("key").unwrap(), expanded);
    }
    assert_eq!(with(&[("a", "${b}"), ("b", "${a}")]).get("a").unwrap(), "${b}");
}

#[test]
fn sizes_times_and_flags_are_parsed_or_named() {
    let size = |text| with(&[("key", text)]).get_size("key");
    for (text, bytes) in [("7", 7), ("7b", 7), ("48m", 48 << 20), (" 1G ", 1 << 30), ("2 KiB", 2048), ("3mb", 3 << 20)]
    {
        assert_eq!(size(text).unwrap(), Some(bytes), "{text}");
    }
    for text in ["-1", "1.5g", "m", "9ib", "99999999p"] {
        assert!(size(text).unwrap_err().to_string().starts_with("key: "), "{text}");
    }
    assert_eq!(size("").unwrap(), None);

    let time = |text| with(&[("key", text)]).get_duration("key");
    for (text, millis) in [("0", 0), ("250", 250), ("500ms", 500), ("3s", 3000), ("2min", 120_000), ("1h", 3_600_000)] {
        assert_eq!(time(text).unwrap(), Some(Duration::from_millis(millis)), "{text}");
    }
    assert!(time("soon").is_err() && time("999999999999d").is_err());

    assert_eq!(with(&[("key", "TRUE")]).get_bool("key").unwrap(), Some(true));
    assert!(with(&[("key", "yes")]).get_bool("key").is_err());
}

#[test]
fn secrets_are_neither_shared_nor_printed_however_they_are_reached() {
    let conf = with(&[
        ("fs.s3a.bucket.logs.secret.key", "${vault}"),
        ("vault", "hunter2"),
        ("copy", "x${fs.s3a.session.token}"),
        ("sibling", "${vault}"),
        ("from.environment", "${env.HOWDAH_TEST_SECRET_ACCESS_KEY:-hunter2}"),
        ("fs.s3a.session.token", "hunter2"),
        ("fs.s3a.server-side-encryption.key", "hunter2"),
        ("fs.s3a.proxy.password", "hunter2"),
        ("fs.s3a.aws.credentials.provider", "Simple"),
        ("textinputformat.record.delimiter", "\n\n"),
    ]);
    let shared: Vec<_> = conf.shareable_entries().into_iter().map(|(_, value)| value).collect();
    assert_eq!(shared, ["Simple", "\n\n"]);
    assert!(!format!("{conf:?}").contains("hunter2"));
    assert_eq!(conf.entries().len(), 10);
}

#[test]
fn the_name_of_a_kms_key_is_shared_and_a_customers_key_is_not() {
    let shared_keys = |settings: &[(&str, &str)]| {
        let keys = with(settings).shareable_entries().into_iter().filter(|(name, _)| name.ends_with(".key"));
        Vec::from_iter(keys.map(|(_, value)| value))
    };
    let mixed = [
        ("fs.s3a.encryption.algorithm", "SSE-KMS"),
        ("fs.s3a.encryption.key", "arn:1"),
        ("fs.s3a.bucket.a.server-side-encryption.key", "arn:2"),
        ("fs.s3a.bucket.b.encryption.algorithm", "SSE-C"),
        ("fs.s3a.bucket.b.encryption.key", "hunter2"),
    ];
    assert_eq!(shared_keys(&mixed), ["arn:2", "arn:1"]);
    assert_eq!(shared_keys(&mixed[1..]), [""; 0]);
    assert_eq!(shared_keys(&[mixed[1], ("fs.s3a.bucket.a.encryption.algorithm", "DSSE-KMS")]), ["arn:1"]);

    let (kms, customers) = (mixed[0], mixed[3]);
    assert_eq!(shared_keys(&[kms, customers, ("fs.s3a.encryption.key", "hunter2")]), [""; 0]);
    assert_eq!(shared_keys(&[kms, customers, mixed[1]]), ["arn:1"]);
    assert_eq!(shared_keys(&[kms, ("fs.s3a.bucket.forgotten.encryption.key", "aHVudGVyMg==")]), [""; 0]);
    assert_eq!(shared_keys(&[kms, mixed[1], ("fs.s3a.bucket.a.encryption.key", "")]), ["", "arn:1"]);

    let variable = "${env.HOWDAH_TEST_ENCRYPTION_KEY:-1234abcd}";
    let from_environment = [kms, ("fs.s3a.encryption.key", variable), customers, (mixed[4].0, variable)];
    assert_eq!(shared_keys(&from_environment[..2]), ["1234abcd"]);
    assert_eq!(shared_keys(&from_environment), [""; 0]);
}

/// Every spelling of a setting for a bucket, in the order of `S3AUtils.buildEncryptionSecrets`.
fn spellings(bucket: &str, [new, old]: [&str; 2]) -> [String; 6] {
    let own = format!("fs.s3a.bucket.{bucket}");
    [
        format!("{own}.fs.s3a.{new}"),
        format!("{own}.{new}"),
        format!("{own}.fs.s3a.{old}"),
        format!("{own}.{old}"),
        format!("fs.s3a.{new}"),
        format!("fs.s3a.{old}"),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_tangle_of_variables_ends_and_never_shares_the_secret(
        values in proptest::collection::vec(r"(\$\{|\}|\$\{[abc]\}|\$\{token\}|env\.|[abc:é -]){0,8}", 3),
    ) {
        let conf = with(&[("a", &values[0]), ("b", &values[1]), ("c", &values[2]), ("token", "hunter2")]);
        prop_assert!(conf.shareable_entries().iter().all(|(_, value)| !value.contains("hunter2")));
    }

    #[test]
    fn no_mix_of_spellings_shares_a_customers_key_or_hides_a_name_that_only_kms_uses(
        algorithms in proptest::collection::vec((0..3usize, 0..6usize, "SSE-KMS|dsse-kms|SSE-C|sse-c|CSE-KMS"), 0..5),
        keys in proptest::collection::vec((0..3usize, 0..6usize), 0..5),
    ) {
        const BUCKETS: [&str; 4] = ["a", "a.b", "encryption", "unnamed"];
        const ALGORITHM: [&str; 2] = ["encryption.algorithm", "server-side-encryption-algorithm"];
        const KEY: [&str; 2] = ["encryption.key", "server-side-encryption.key"];
        let mut conf = Configuration::default();
        for (bucket, spelling, algorithm) in &algorithms {
            conf.set(&spellings(BUCKETS[*bucket], ALGORITHM)[*spelling], algorithm).unwrap();
        }
        for (index, (bucket, spelling)) in keys.iter().enumerate() {
            conf.set(&spellings(BUCKETS[*bucket], KEY)[*spelling], &format!("key-{index}")).unwrap();
        }
        let (mut names, mut secrets) = (BTreeSet::new(), BTreeSet::new());
        for bucket in BUCKETS {
            let in_force = |setting| spellings(bucket, setting).iter().find_map(|key| conf.get(key));
            if let (Some(algorithm), Some(key)) = (in_force(ALGORITHM), in_force(KEY)) {
                if algorithm.to_uppercase().ends_with("SSE-KMS") { &mut names } else { &mut secrets }.insert(key);
            }
        }
        let shared = conf.shareable_entries().into_iter().map(|(_, value)| value).filter(|value| value.starts_with("key-"));
        prop_assert_eq!(BTreeSet::from_iter(shared), &names - &secrets);
    }
}
