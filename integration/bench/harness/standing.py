"""Jobs on servers that are already up, so that the process which is measured is the driver alone."""

import secrets
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

from runner import Measure, Runner, url


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def _cluster(r: Runner) -> Iterator[Callable[..., Measure]]:
    """Gives a function that measures a job there, from its arguments."""
    address = f"127.0.0.1:{_free_port()}"
    # The scratch folder is emptied before each run, and the executor keeps the program in its own.
    env = r.data.env | {"HOWDAH_SECRET": secrets.token_hex(32), "TMPDIR": str(r.data.folder)}
    with ExitStack() as servers:
        for args in [["scheduler", "--bind", address], ["executor", "--scheduler", f"df://{address}"]]:
            command = [f"{r.binaries}/howdah", *args]
            server = servers.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL))
            servers.callback(server.terminate)
        job = [f"{r.binaries}/howdah-bench", "--master", f"df://{address}"]
        # The first run waits for the servers, and uploads the program.
        r.run([*job, "tasks", "1"], env=env, times=1)
        yield lambda *args: r.run([*job, *args], env=env)


def launch(r: Runner) -> Measure:
    with _cluster(r) as run:
        return run("tasks", 1)


def many_splits(count: int, r: Runner) -> Measure:
    with _cluster(r) as run:
        measure = run("count", url(r.data.text()), r.data.scaled(count))
    measure.note = f"the driver works for {median(measure.cpu_seconds):.1f} s"
    return measure
