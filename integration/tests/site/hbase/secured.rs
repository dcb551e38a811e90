//! An HBase with Kerberos and access control. The executors have neither a ticket nor its site files.

use super::{doctor_findings, numbered};
use howdah_integration::{
    Cluster, Folder, JavaHBase, Run, assert_mentions, howdah, howdah_program, service_variable, trials,
};

trials!(tasks_act_as_the_drivers_user_by_its_token);

fn tasks_act_as_the_drivers_user_by_its_token() {
    let folder = Folder::new();
    let (java, cluster) = (JavaHBase::secured(&folder.path("")), Cluster::start(&howdah_program(), 1, &[]));
    let table = java.create(&["020"]);
    java.put(&table, &numbered(50));
    java.run("grant", &table, &["alice", "RW"]);

    let (path, site) = (format!("hbase:{table}"), service_variable("hbase", "HOWDAH_TESTBED_DIR") + "/secure/site");
    let run_as = |user: &str, args: &[&str]| {
        let mut command = howdah(args);
        command.env("HBASE_CONF_DIR", folder.path("conf")).env("HADOOP_CONF_DIR", format!("{site}/conf"));
        command.env("KRB5_CONFIG", format!("{site}/krb5.conf")).env("KRB5CCNAME", folder.path(user));
        command.env("KRB5_CLIENT_KTNAME", format!("{site}/{user}.keytab"));
        command
    };
    let count = |user, master: &str, setting: &str| run_as(user, &["count", &path, "--master", master, "-D", setting]);
    for level in ["authentication", "integrity", "privacy"] {
        for master in ["local[1]", &cluster.master] {
            assert_eq!(count("alice", master, &format!("hbase.rpc.protection={level}")).succeeds(), "50\n");
        }
    }
    let by_masters = "hbase.client.registry.impl=RpcConnectionRegistry";
    assert_eq!(count("alice", &cluster.master, by_masters).succeeds(), "50\n");
    assert_mentions(count("bob", &cluster.master, by_masters).fails(), &["no access to the HBase table", "bob"]);
    let for_bob = count("alice", &cluster.master, "howdah.proxy.user=bob").fails();
    assert_mentions(for_bob, &["no access to the HBase table", "bob"]);
    assert_mentions(count("nobody", "local[1]", by_masters).fails(), &["kinit"]);
    let anonymous = count("alice", "local[1]", "hbase.security.authentication=simple").fails();
    assert_mentions(anonymous, &["no access", "hbase.security.authentication"]);

    let findings = doctor_findings(run_as("alice", &["doctor", &path, "--master", &cluster.master]));
    assert_mentions(findings, &["given to alice", "2 regions", "ok    from executor 127.0.0.2", "No check failed"]);
}
