"""Tests of a cluster whose hosts have addresses of their own. `scripts/containers test` runs them."""

import json
import random
import shutil
import sys
import unittest
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cluster
from cluster import HOSTS, MASTER, SHARE, attempt, container, engine, run, wait_for

BLOCK_BYTES = 4 << 20
BLOCKS_PER_HOST = 20
INPUT_BYTES = BLOCK_BYTES * BLOCKS_PER_HOST * len(HOSTS)
# One replica of each block, so that a task placed by chance is local only one time in three.
ONE_REPLICA = "hdfs:///one-replica"
TWO_REPLICAS = "hdfs:///two-replicas"

words_in_file: Counter[str] = Counter()


def write_words() -> None:
    """Long words, since it is bytes that these tests need and words that cost a debug build its time."""
    chance = random.Random(1)
    vocabulary = [chance.randbytes(chance.randint(50, 400)).hex() for _ in range(500)]
    room = BLOCK_BYTES * BLOCKS_PER_HOST
    with (SHARE / "words.txt").open("w") as file:
        while room > 4096:
            words = chance.choices(vocabulary, k=3)
            words_in_file.update(words)
            room -= file.write(" ".join(words) + "\n")
        file.write("\n" * room)


def upload(host: str) -> None:
    """HDFS puts the first replica on the host that writes it."""
    for folder, replicas in ((ONE_REPLICA, 1), (TWO_REPLICAS, 2)):
        settings = [f"-Ddfs.blocksize={BLOCK_BYTES}", f"-Ddfs.replication={replicas}"]
        run(host, "hadoop", "fs", *settings, "-put", "-f", "/share/words.txt", f"{folder}/{host}.txt")


def setUpModule() -> None:
    write_words()
    cluster.await_ready()
    run("namenode", "hadoop", "fs", "-mkdir", "-p", ONE_REPLICA, TWO_REPLICAS)
    with ThreadPoolExecutor() as pool:
        list(pool.map(upload, HOSTS))


class ClusterTest(unittest.TestCase):
    def count_words(
        self, source: str, *options: str, program: str = "howdah", master: str = MASTER
    ) -> list[list[dict[str, Any]]]:
        """Runs the main job, checks its answer as Hadoop reads it from S3, and returns each stage's attempts."""
        name = uuid.uuid4().hex
        output, report = f"s3a://test/{name}", f"/tmp/{name}.json"
        job = ["wordcount", source, output, "--partitions=3"] if program == "howdah" else [source, output]
        run("client", program, *job, f"--master={master}", f"--report={report}", *options)
        lines = run("namenode", "hadoop", "fs", "-cat", f"{output}/_SUCCESS", f"{output}/part-*").splitlines()
        files = 1 if source.endswith(".txt") else len(HOSTS)
        expected = [f"{word}\t{count * files}" for word, count in words_in_file.items()]
        self.assertTrue(sorted(lines) == sorted(expected), f"wrong counts in {output}")
        return [stage["tasks"] for stage in json.loads(run("client", "cat", report))["stages"]]


class Locality(ClusterTest):
    def local_share(self, *options: str) -> float:
        before = cluster.datanode_reads()
        self.count_words(ONE_REPLICA, *options)
        served, remote = (now - then for now, then in zip(cluster.datanode_reads(), before, strict=True))
        # Otherwise the counters have missed reads, or blocks were read twice.
        self.assertTrue(INPUT_BYTES <= served < 1.1 * INPUT_BYTES, f"{served} bytes served of {INPUT_BYTES}")
        return 1 - remote / served

    def test_datanodes_serve_nearly_every_byte_to_their_own_host(self) -> None:
        placed, unplaced = self.local_share(), self.local_share("-Dhowdah.locality.enabled=false")
        print(f"read on the same host: {placed:.1%}; with locality off: {unplaced:.1%} ... ", end="", file=sys.stderr)
        self.assertGreaterEqual(placed, 0.95)
        self.assertLess(unplaced, 0.7)


class Access(ClusterTest):
    def ask(self, url: str, *options: str) -> str:
        curl = ["curl", "--silent", "--include", "--noproxy", "*", "--max-time", "30", "--cacert", "/share/ca.pem"]
        return run("client", *curl, *options, url)

    def test_every_port_refuses_another_host_without_the_secret(self) -> None:
        executor_calls = [
            "howdah.Executor/Ask",
            "ballista.protobuf.ExecutorGrpc/LaunchMultiTask",
            "arrow.flight.protocol.FlightService/DoGet",
        ]
        scheduler_calls = ["howdah.Scheduler/Attach", "ballista.protobuf.SchedulerGrpc/ExecuteQuery"]
        servers = [(f"executor{host[-1]}", host, executor_calls) for host in HOSTS]
        grpc = ["--http2", "--header", "Content-Type: application/grpc", "--data", ""]
        unauthenticated = "grpc-status: 16"
        (SHARE / "header").write_text("Authorization: Bearer " + (SHARE.parent / "secret").read_text())
        (SHARE / "ca.pem").write_text(run("client", "howdah", "scheduler", "--print-ca"))
        right, wrong = ["--header", "@/share/header"], ["--header", "Authorization: Bearer wrong"]

        for service, host, calls in [("scheduler", "scheduler", scheduler_calls), *servers]:
            ports = cluster.listening_ports(service)
            self.assertEqual(len(ports), 1, f"{service} listens on {ports}")
            address = f"https://{host}:{ports.pop()}"
            with self.subTest(address):
                for offer in ([], wrong):
                    self.assertIn("HTTP/1.1 401", self.ask(f"{address}/api/jobs", "--http1.1", *offer))
                    for call in calls:
                        self.assertIn(unauthenticated, self.ask(f"{address}/{call}", *grpc, *offer))
                self.assertRegex(self.ask(f"{address}/api/jobs", "--http1.1", *right), "HTTP/1.1 (200|404)")
                self.assertNotIn(unauthenticated, self.ask(f"{address}/{calls[0]}", *grpc, *right))
                self.assertIn("HTTP/1.1 400", self.ask(address.replace("https", "http")))

    def test_a_driver_or_executor_without_the_secret_is_told_what_it_lacks(self) -> None:
        driver = ["count", ONE_REPLICA, f"--master={MASTER}"]
        for role in (driver, ["executor", f"--scheduler={MASTER}"]):
            refused = attempt("client", "env", "-u", "HOWDAH_SECRET_FILE", "HOME=/tmp/stranger", "howdah", *role)
            self.assertNotEqual(refused.returncode, 0)
            self.assertRegex(refused.stderr, "does not share the secret.*HOWDAH_SECRET")


class LightProgram(ClusterTest):
    """A user's program, which the executors' image does not hold."""

    def test_it_runs_beside_its_blocks_and_again_after_an_edit(self) -> None:
        def executors() -> list[str]:
            listed = json.loads(run("client", "howdah", "apps", "--json", f"--master={MASTER}"))["executors"]
            return sorted(executor["id"] for executor in listed if executor["state"] == "alive")

        before = executors()
        # An upload is named by the digest of all its bytes, so one more makes another program.
        shutil.copy(SHARE / "word_count", SHARE / "edited")
        with (SHARE / "edited").open("ab") as program:
            program.write(b"\0")
        maps = self.count_words(ONE_REPLICA, program="/share/word_count")[0]
        self.assertEqual({task["host"] for task in maps}, set(HOSTS))
        self.assertGreaterEqual(sum(task["locality"] == "NODE_LOCAL" for task in maps) / len(maps), 0.95)

        with ThreadPoolExecutor() as pool:
            beside = pool.submit(self.count_words, f"{TWO_REPLICAS}/host1.txt")
            self.count_words(f"{TWO_REPLICAS}/host2.txt", program="/share/edited")
            beside.result()
        self.assertEqual(executors(), before)
        find = ["find", "/tmp", "-path", "*/howdah-executor-*", "-type", "f"]
        services = ("executor1", "executor2", "executor3")
        wait_for("executors to remove their files", lambda: not any(attempt(s, *find).stdout for s in services))


class OverSsh(ClusterTest):
    """deploy/executors, for a second cluster on the same hosts."""

    MASTER = "df://client:50051"
    SSHDS = ("sshd1", "sshd2", "sshd3")

    @classmethod
    def setUpClass(cls) -> None:
        # Executors wait for it, and it ends with its container.
        engine("exec", "--detach", container("client"), "howdah", "scheduler", "--bind=0.0.0.0:50051")

    def setUp(self) -> None:
        (SHARE / "ssh-config").write_text(
            "User alice\nIdentityFile /share/ssh-key\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n"
        )
        (SHARE / "hosts").write_text("\ufeffhost1\r\n# spare\r\n\r\nalice@host2 --host host2  # by name\r\n host3")
        (SHARE / "env").write_text('HADOOP_CONF_DIR="/etc/hadoop/conf"\r\n')
        self.addCleanup(self.executors, "stop", "/share/hosts")

    def executors(self, *args: str, env: tuple[str, ...] = ()) -> tuple[int, str]:
        done = attempt(
            "client", "env", *env, "executors", "--ssh-config", "/share/ssh-config", "--env", "/share/env", *args
        )
        return done.returncode, done.stdout + done.stderr

    def start(self, *args: str, hosts: str = "hosts", env: tuple[str, ...] = ()) -> tuple[int, str]:
        return self.executors("start", f"/share/{hosts}", self.MASTER, "--cores=1", *args, env=env)

    def command_lines(self) -> str:
        return "".join(attempt(sshd, "sh", "-c", "cat /proc/[0-9]*/cmdline").stdout for sshd in self.SSHDS)

    def assert_serves(self) -> None:
        self.assertEqual(self.command_lines().count("/program\0executor\0"), len(HOSTS))
        maps = self.count_words(f"{TWO_REPLICAS}/host1.txt", program="/share/word_count", master=self.MASTER)[0]
        self.assertEqual(len({task["executor"] for task in maps}), len(HOSTS))
        self.assertEqual(len({task["executor"] for task in maps if task["locality"] == "NODE_LOCAL"}), len(HOSTS))

    def test_executors_are_started_replaced_and_stopped(self) -> None:
        for _ in range(2):
            status, printed = self.start('-Dnote=it\'s $(a b); "c"')
            self.assertEqual((status, printed.count("has joined")), (0, len(HOSTS)), printed)
        self.assert_serves()

        command_lines = self.command_lines()
        self.assertIn('\0-Dnote=it\'s $(a b); "c"\0', command_lines)
        self.assertNotIn((SHARE.parent / "secret").read_text(), command_lines)
        self.assertEqual(run("sshd1", "stat", "-c", "%a", "/home/alice/.howdah/default/host1/secret"), "600\n")

        self.assertEqual(self.executors("status", "/share/hosts")[0], 0)
        self.assertEqual(self.executors("stop", "/share/hosts")[0], 0)
        self.assertNotIn("/program\0", self.command_lines())
        self.assertEqual(self.executors("status", "/share/hosts")[1].count("not running"), len(HOSTS))
        self.assertEqual(run("sshd1", "find", "/home/alice", "-name", "secret"), "")

    def test_a_start_that_fails_names_the_host_and_the_cause(self) -> None:
        (SHARE / "one").write_text("host1\n")
        # The client runs no sshd.
        (SHARE / "two").write_text("host1\nclient\n")
        status, printed = self.start(hosts="two")
        self.assertEqual(status, 1)
        self.assertRegex(printed, "(?s)host1: executor has joined.*start failed on: client\n")

        working = self.executors("status", "/share/one")
        for args, env, cause in ((["--cors=2"], (), "--cors"), ([], ("HOWDAH_PROGRAM=/bin/true",), "not the howdah")):
            status, printed = self.start(*args, hosts="one", env=env)
            self.assertEqual((status, cause in printed), (1, True), printed)
            self.assertEqual(self.executors("status", "/share/one"), working)

        status, printed = self.start(hosts="one", env=("HOWDAH_SECRET_FILE=", "HOWDAH_SECRET=wrong"))
        self.assertEqual(status, 1)
        self.assertRegex(printed, "host1: the executor ended.*secret")


# Classes run in the order of their names, and this one leaves a host dead.
class WithoutAHost(ClusterTest):
    def test_a_host_killed_during_a_job_does_not_change_the_answer(self) -> None:
        def shuffle_files() -> int:
            return len(attempt("executor2", "find", "/tmp", "-path", "*/howdah-shuffle/*", "-type", "f").stdout.split())

        left_by_others = shuffle_files()
        with ThreadPoolExecutor() as pool:
            # A dead host answers nothing, so a read from it lasts until this limit, by default a minute.
            job = pool.submit(self.count_words, TWO_REPLICAS, "-Ddfs.client.socket-timeout=10000")
            wait_for("map output on host2", lambda: shuffle_files() >= left_by_others + 4 or job.done())
            engine("kill", *map(container, ("executor2", "host2", "sshd2")))
            maps = job.result()[0]
        finished = [task for task in maps if task["status"] == "succeeded"]
        lost = {task["partition"] for task in finished if task["host"] == "host2"}
        self.assertTrue(lost, "host2 had finished nothing")
        self.assertLessEqual(lost, {task["partition"] for task in finished if task["host"] != "host2"})


if __name__ == "__main__":
    unittest.main()
