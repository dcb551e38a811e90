"""Starts the programs, and measures their time and memory."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from answers import Files
from workspace import KIB, ROOT, Workspace, remove

PEERS = ROOT / "integration/bench/peers"
Command = Sequence[str | int | Path]


class Failed(Exception):
    """A program failed."""


@dataclass
class Measure:
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    answer: str = ""
    note: str = ""
    cpu_seconds: list[float] = field(default_factory=list)
    # The times of each query of a suite.
    parts: dict[str, list[float]] = field(default_factory=dict)

    def add(self, later: "Measure") -> None:
        self.seconds += later.seconds
        self.cpu_seconds += later.cpu_seconds
        self.peak_bytes, self.answer = max(self.peak_bytes, later.peak_bytes), later.answer
        for name, times in later.parts.items():
            self.parts.setdefault(name, []).extend(times)


@dataclass
class Output:
    """A folder that a job writes, on disk or in S3, and how to make an answer of it."""

    place: Path | str
    answer: Callable[[Files], str]


def url(place: str | int | Path) -> str:
    return f"file://{place}" if isinstance(place, Path) else str(place)


@dataclass
class Runner:
    data: Workspace
    binaries: Path
    cores: int
    runs: int
    timeout: int
    settings: list[str]

    def _once(self, command: Command, env: dict[str, str]) -> Measure:
        """A program that times itself prints a line for each run: `seconds`, the time, and its answer.

        A suite also prints `part`, a query's name and its time.
        """
        usage = self.data.scratch / "usage"
        # GNU time is a small parent. A child of this process would start with our own peak as its own.
        watched = ["time", "-f", "%M %U %S", "-o", usage, "timeout", "--foreground", "-k", 10, self.timeout, *command]
        start = time.perf_counter()
        ended = subprocess.run(
            [str(word) for word in watched], env=env, cwd=self.data.scratch, capture_output=True, text=True, check=False
        )
        measure = Measure([time.perf_counter() - start], answer=ended.stdout.strip())
        if ended.returncode:
            sys.stderr.write(ended.stderr[-4000:])
            raise Failed("ran out of time" if ended.returncode == 124 else f"exited with {ended.returncode}")
        if timed := [line.split() for line in ended.stdout.splitlines() if line.startswith("seconds ")]:
            measure = Measure([float(words[1]) for words in timed], answer=" ".join(timed[-1][2:]))
            for _, name, seconds in (line.split() for line in ended.stdout.splitlines() if line.startswith("part ")):
                measure.parts.setdefault(name, []).append(float(seconds))
        peak, user, system = usage.read_text().split()
        measure.peak_bytes, measure.cpu_seconds = int(peak) * KIB, [float(user) + float(system)]
        return measure

    def run(
        self, command: Command, output: Output | None = None, env: dict[str, str] | None = None, times: int = 0
    ) -> Measure:
        """Starts the command once for each run, or `times` times. The answer is that of the last."""
        total = Measure()
        for _ in range(times or self.runs):
            remove(self.data.scratch)
            self.data.scratch.mkdir()
            if output:
                self.data.clear(output.place)
            os.sync()
            total.add(self._once(command, env or self.data.env))
        if output:
            total.answer = output.answer(self.data.files_in(output.place))
            self.data.clear(output.place)
        return total

    def on_disk(self, answer: Callable[[Files], str]) -> Output:
        return Output(self.data.scratch / "output", answer)

    def _env(self, *words: object) -> dict[str, str]:
        remote = any("hdfs://" in str(word) or "s3a://" in str(word) for word in words)
        return self.data.testbed_env if remote else self.data.env

    def howdah(
        self, *args: str | int | Path, output: Output | None = None, settings: Sequence[str] = (), master: str = ""
    ) -> Measure:
        """The first argument names the program. The output's URL becomes the last."""
        command = [f"{self.binaries}/{args[0]}", *map(url, args[1:]), *([url(output.place)] if output else [])]
        command += ["--master", master or f"local[{self.cores}]"]
        command += [f"-D{setting}" for setting in [*self.settings, *settings]]
        env = self._env(*command) | {"HOWDAH_PROGRAM": f"{self.binaries}/howdah"}
        return self.run(command, output, env)

    def jvm_options(self, heap: str) -> list[str]:
        places = [f"-Djava.io.tmpdir={self.data.scratch}", f"-Dspark.master=local[{self.cores}]"]
        return [f"-Xmx{heap}", f"-Dbench.cores={self.cores}", *places]

    def jvm_env(self, *places: object) -> dict[str, str]:
        return self._env(*places) | {"HOWDAH_SPARK_JAVA_OPTS": "-XX:+UseParallelGC"}

    def jvm(
        self,
        program: str,
        job: str,
        real: str | int | Path,
        small: str | int | Path | None,
        output: Output | None = None,
        heap: str = "6g",
        classpath: str = "",
    ) -> Measure:
        """Times a job in a JVM that has run it twice on `small`. With no `small` it times whole processes."""
        command: list[str | int | Path] = [ROOT / "scripts/spark", *self.jvm_options(heap), PEERS / f"{program}.java"]
        place = url(output.place if output else self.data.scratch / "unused")
        env = self.jvm_env(real, place) | {"HOWDAH_SPARK_CLASSPATH": classpath}
        if small is not None:
            return self.run([*command, job, self.runs, url(real), place, url(small), url(small)], output, env, times=1)
        command += [job, 1, url(real), place]
        # Its own timing would leave out the start-up.
        quiet = ["sh", "-c", 'exec "$@" >/dev/null', "sh", *command]
        # The first start may download and compile.
        self.run(quiet, output, env, times=1)
        return self.run(quiet, output, env)
