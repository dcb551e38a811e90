//! URLs, TLS and passwords.

use std::net::TcpListener;

use howdah_database::{Database, Dialect, Relation};
use howdah_hadoop::Result;

use crate::support::{Place, Read, block_on, both, refused};

/// One of the files that the testbed made for the server.
fn file(place: &Place, name: &str) -> String {
    format!("{}/{}/files/{name}", std::env::var("HOWDAH_TESTBED_DIR").unwrap(), place.pick("postgres", "mariadb"))
}

/// Whether a task's connection has TLS, with these parameters before the others.
fn is_encrypted(place: &mut Place, parameters: &str) -> Result<bool> {
    let query = place.pick(
        "select ssl from pg_stat_ssl where pid = pg_backend_pid()",
        "select if(variable_value = '', 'false', 'true') from information_schema.session_status
         where variable_name = 'Ssl_cipher'",
    );
    let (read, url) = (Read::of(Relation::Query(query.into())), place.url.replace('?', &format!("?{parameters}&")));
    let usual = std::mem::replace(&mut place.url, url);
    let rows = place.rows(&read);
    place.url = usual;
    Ok(rows? == ["true"])
}

#[test]
fn tls_is_used_and_checked_as_the_url_says() {
    let [postgres, mysql] = both();
    let authorities = [file(&postgres, "ca.crt"), file(&mysql, "ca.crt")];
    for (index, mut place) in [postgres, mysql].into_iter().enumerate() {
        let (own, other, place) = (&authorities[index], &authorities[1 - index], &mut place);
        let (off, on, full) = match place.dialect {
            Dialect::Postgres => ("sslmode=disable", "sslmode=require", "ssl=true"),
            Dialect::MySql => ("useSSL=false", "useSSL=true&requireSSL=true", "sslMode=VERIFY_IDENTITY"),
        };
        assert!(is_encrypted(place, "").unwrap() && is_encrypted(place, on).unwrap());
        assert!(!is_encrypted(place, off).unwrap());
        assert!(is_encrypted(place, &format!("{full}&sslrootcert={own}")).unwrap());
        refused(is_encrypted(place, full), &["certificate"]);
        refused(is_encrypted(place, &format!("{on}&sslrootcert={other}")), &["certificate"]);
        refused(is_encrypted(place, "sslmode=verify-ca"), &["sslrootcert"]);

        place.url = place.url.replace("127.0.0.1", "localhost");
        refused(is_encrypted(place, &format!("{full}&sslrootcert={own}")), &["not valid for name"]);
        let by_authority = is_encrypted(place, &format!("sslmode=verify-ca&sslrootcert={own}"));
        assert_eq!(by_authority.is_ok(), place.dialect == Dialect::Postgres);
    }
}

#[test]
fn a_client_certificate_logs_in() {
    for mut place in both() {
        place.sql(place.pick(
            "drop role if exists certified; create role certified login",
            "create or replace user certified require x509; grant select on * to certified",
        ));
        place.url = place.url.split("user=").next().unwrap().to_owned() + "user=certified";
        assert!(is_encrypted(&mut place, "").is_err());
        let identity = format!("sslcert={}&sslkey={}", file(&place, "client.crt"), file(&place, "client.key"));
        assert!(is_encrypted(&mut place, &identity).unwrap());
    }
}

#[test]
fn a_parameter_that_may_matter_is_never_ignored() {
    let open = |url: &str| Database::new(url, Vec::new());
    open("jdbc:postgresql://h/d?user=u&reWriteBatchedInserts=true&ApplicationName=x&socketTimeout=5").unwrap();
    open("jdbc:mysql://h/d?user=u&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC&useUnicode=true")
        .unwrap();
    for (parameter, named) in [
        ("postgresql://h/d?user=u&gssEncMode=require", "gssEncMode"),
        ("postgresql://h/d?user=u&sslfactory=com.example.Pinned", "sslfactory"),
        ("postgresql://h/d?user=u&sslmode=verify", "sslmode"),
        ("postgresql://h/d?user=u&sslhostnameverifier=x", "sslhostnameverifier"),
        ("postgresql://h/d?user=u&requireSSL=true", "requireSSL"),
        ("mysql://h/d?user=u&trustCertificateKeyStoreUrl=file:/x.jks", "key stores"),
        ("mysql://h/d?user=u&enabledTLSProtocols=TLSv1.3", "enabledTLSProtocols"),
        ("mysql://h/d?user=u&socksProxyHost=p", "socksProxyHost"),
        ("mysql:replication://h,i/d?user=u", "replication"),
        ("oracle:thin:scott/SECRET@h", "PostgreSQL, MySQL or MariaDB"),
        ("mysql://h/d?user=u&password=a&SECRET", "after the password"),
    ] {
        assert!(!refused(open(&format!("jdbc:{parameter}")), &[named]).contains("SECRET"));
    }
}

#[test]
fn a_password_comes_from_a_file_and_stays_out_of_plans_and_errors() {
    for mut place in both() {
        place.sql("create table t (id int); insert into t values (1)");
        let (url, password) = place.url.split_once("&password=").map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
        let plan = place.plan(&Read::table("t")).unwrap();
        let shown =
            format!("{} {}", serde_json::json!([plan.scan, plan.ranges]), place.database(&[]).unwrap().identity());
        assert!(shown.contains(&place.schema) && !shown.contains(&password));
        drop(plan);

        place.url = url;
        let wrong = refused(place.rows(&Read::table("t").with("password", "SECRET")), &["no access to", "howdah"]);
        assert!(!wrong.contains("SECRET"));
        let file = tempfile::NamedTempFile::new().unwrap();
        let read = |option| place.rows(&Read::table("t").with(option, file.path().display()));
        refused(read("passwordFile"), &["no access to", "passwordFile"]);
        std::fs::write(&file, format!("\u{feff}{password}\r\n")).unwrap();
        assert_eq!(read("passwordFile").unwrap(), ["1"]);
        std::fs::write(&file, place.pick("127.0.0.1:*:*:howdah:", "[client]\npassword=").to_owned() + &password)
            .unwrap();
        assert_eq!(read("passfile").unwrap(), ["1"]);
    }
}

#[test]
fn a_host_that_says_nothing_is_passed_over() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for mut place in both() {
        place.sql("create table t (id int); insert into t values (1)");
        place.url = place.url.replace("//", &format!("//{},", silent.local_addr().unwrap()));
        let read = Read::table("t").with("connectTimeout", place.pick("3", "3000"));
        assert_eq!(place.rows(&read).unwrap(), ["1"]);
    }
}

#[test]
fn a_connection_is_awaited_while_the_server_has_none_to_spare() {
    let place = Place::new(Dialect::Postgres);
    let user = &place.schema;
    place.sql(&format!("create role {user} login password 'p' connection limit 1"));
    let read = Read::of(Relation::Query("select 1".into())).with("user", user).with("password", "p");
    let (holder, database) = (place.plan(&read).unwrap(), place.database(&read.options).unwrap());
    block_on(async {
        let mut waiting = std::pin::pin!(database.columns(&read.relation, &[]));
        assert!(tokio::time::timeout(std::time::Duration::from_millis(500), &mut waiting).await.is_err());
        drop(holder);
        assert_eq!(waiting.await.unwrap().len(), 1);
    });
    place.sql(&format!("drop role {user}"));
}
