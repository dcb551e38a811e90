"""A job of one task on servers that are already up, from the start of its process to its end."""

import secrets
import socket
import subprocess
from contextlib import ExitStack

from runner import Measure, Runner


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def launch(r: Runner) -> Measure:
    address = f"127.0.0.1:{_free_port()}"
    # The scratch folder is emptied before each run, and the executor keeps the program in its own.
    env = r.data.env | {"HOWDAH_SECRET": secrets.token_hex(32), "TMPDIR": str(r.data.folder)}
    with ExitStack() as servers:
        for args in [["scheduler", "--bind", address], ["executor", "--scheduler", f"df://{address}"]]:
            command = [f"{r.binaries}/howdah", *args]
            server = servers.enter_context(subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL))
            servers.callback(server.terminate)
        job = [f"{r.binaries}/howdah-bench", "tasks", "1", "--master", f"df://{address}"]
        # The first run waits for the servers, and uploads the program.
        r.run(job, env=env, times=1)
        return r.run(job, env=env)
