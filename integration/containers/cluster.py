"""The running containers of compose.yaml, as the suite sees them."""

import functools
import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

ENGINE = os.environ["HOWDAH_ENGINE"]
PROJECT = os.environ["HOWDAH_COMPOSE_PROJECT"]
# Mounted at /share in the client and the HDFS containers.
SHARE = Path(os.environ["HOWDAH_CONTAINERS_DIR"], "share")
HOSTS = ["host1", "host2", "host3"]
MASTER = "df://scheduler:50050"
PATIENCE_SECONDS = 300


def engine(*args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([ENGINE, *args], capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    if check and done.returncode != 0:
        raise AssertionError(f"{' '.join(args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


@functools.cache
def container(service: str) -> str:
    labels = [f"--filter=label=com.docker.compose.{label}" for label in (f"project={PROJECT}", f"service={service}")]
    (found,) = engine("ps", "--all", "--quiet", *labels).stdout.split()
    return found


def attempt(service: str, *command: str) -> subprocess.CompletedProcess[str]:
    return engine("exec", container(service), *command, check=False)


def run(service: str, *command: str) -> str:
    return engine("exec", container(service), *command).stdout


def logs(service: str) -> str:
    printed = engine("logs", container(service))
    return printed.stdout + printed.stderr


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.3)
    return found


def bean(address: str, name: str) -> dict[str, Any]:
    """One of a Hadoop server's JMX beans; empty while the server starts."""
    reply = attempt("client", "curl", "--silent", "--fail", "--noproxy", "*", f"http://{address}/jmx?qry=Hadoop:{name}")
    beans = json.loads(reply.stdout)["beans"] if reply.returncode == 0 else []
    return beans[0] if beans else {}


def datanode_reads() -> tuple[int, int]:
    """The bytes that all DataNodes have served, and those of them that went to another address."""
    # Longer than the period in hadoop-metrics2.properties, so that no counter is from before the call.
    time.sleep(2)
    beans = [bean(f"{host}:9864", "service=DataNode,name=DataNodeActivity-*") for host in HOSTS]
    return sum(b["BytesRead"] for b in beans), sum(b["RemoteBytesRead"] for b in beans)


def listening_ports(service: str) -> set[int]:
    """The TCP ports that the container's first process listens on, by the kernel's account."""
    listing = run(service, "sh", "-c", "readlink /proc/1/fd/*; cat /proc/1/net/tcp*").splitlines()
    sockets = [line.split() for line in listing if len(line.split()) > 9]
    listening = "0A"
    return {int(s[1].split(":")[1], 16) for s in sockets if s[3] == listening and f"socket:[{s[9]}]" in listing}


def await_ready() -> None:
    def live_datanodes() -> int:
        return bean("namenode:9870", "service=NameNode,name=FSNamesystemState").get("NumLiveDataNodes", 0)

    wait_for("three DataNodes", lambda: live_datanodes() == len(HOSTS))
    wait_for("three executors", lambda: all("has joined" in logs(f"executor{n}") for n in (1, 2, 3)))
