"""The inputs of one scale, made once and kept, and the testbed that serves them."""

import os
import random
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from minio import Minio
from minio.deleteobjects import DeleteObject

ROOT = Path(__file__).resolve().parents[3]
BUCKET = "test"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

# A JVM warms up on inputs this many times smaller than the real ones.
WARM_UP_DIVISOR = 32


def say(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


@dataclass
class Workspace:
    folder: Path
    scale: float

    def __post_init__(self) -> None:
        # The caller's own cluster and account must stay out of reach.
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(("AWS_", "HADOOP_", "HBASE_"))}
        self.env |= {
            "HOWDAH_TESTBED_DIR": str(self.folder / "testbed"),
            "HOWDAH_TESTBED_JAVA_OPTS": "-Xmx2g",
            "LC_ALL": "C",
            "TMPDIR": str(self.scratch),
        }

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

    def scaled(self, amount: float) -> int:
        return max(1, round(amount * self.scale))

    def input(self, name: str, make: Callable[[Path], object]) -> Path:
        path = self.folder / "inputs" / name
        if not path.exists():
            say(f"making {path}")
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished = path.with_name(f"{name}.new")
            remove(unfinished)
            make(unfinished)
            unfinished.rename(path)
            # Writing back would otherwise slow whoever is timed next.
            os.sync()
        return path

    def text(self) -> Path:
        generator = ROOT / "integration/bench/Text.java"
        size = str(self.scaled(GIB))
        return self.input("text", lambda path: subprocess.run(["java", generator, path, size], check=True))

    def _start_of_text(self, name: str, size: int) -> Path:
        with self.text().open("rb") as text:
            return self.input(name, lambda path: path.write_bytes(text.read(size) + text.readline()))

    def warm_up_text(self) -> Path:
        return self._start_of_text("warm-up-text", self.scaled(GIB / WARM_UP_DIVISOR))

    def tiny_text(self) -> Path:
        return self._start_of_text("tiny-text", KIB)

    def tenfold_text(self) -> Path:
        """Links rather than copies, so that it is in the page cache as the single text is."""

        def link(folder: Path) -> None:
            folder.mkdir()
            for copy in range(10):
                (folder / f"text-{copy}").hardlink_to(self.text())

        return self.input("tenfold-text", link)

    def text_in_pieces(self) -> Path:
        def cut(folder: Path) -> None:
            folder.mkdir()
            subprocess.run(["split", "-n", "8", self.text()], cwd=folder, check=True)

        return self.input("text-in-pieces", cut)

    def _files(self, name: str, count: int, size: int) -> Path:
        def write(folder: Path) -> None:
            folder.mkdir()
            seeded = random.Random(name)
            for index in range(count):
                block = seeded.randbytes(min(size, 7 * MIB + 1))
                with (folder / f"file-{index:05}").open("wb") as file:
                    for start in range(0, size, len(block)):
                        file.write(block[: size - start])

        return self.input(name, write)

    def large_files(self) -> Path:
        return self._files("large-files", 8, self.scaled(256 * MIB))

    def small_files(self) -> Path:
        return self._files("small-files", self.scaled(5000), 16 * KIB)

    def warm_up_files(self) -> Path:
        return self._files("warm-up-files", self.scaled(100), 512 * KIB)

    def _testbed(self, *args: str | Path, env: dict[str, str], stdout: int = subprocess.PIPE) -> str:
        return subprocess.run([ROOT / "scripts/testbed", *args], env=env, stdout=stdout, text=True, check=True).stdout

    @cached_property
    def testbed_env(self) -> dict[str, str]:
        """Starts the testbed, unless an earlier call left it running."""
        return self._up()

    def testbed_with(self, services: str) -> dict[str, str]:
        """The same, with these further services."""
        return self._up("--with", services)

    def _up(self, *args: str) -> dict[str, str]:
        # It may outlive the scratch folder.
        lines = self._testbed("up", *args, env=self.env | {"TMPDIR": str(self.folder)}).splitlines()
        return self.env | dict(shlex.split(line)[1].split("=", 1) for line in lines if line.startswith("export "))

    @cached_property
    def yarn_env(self) -> dict[str, str]:
        """Adds YARN to the testbed."""
        self._testbed("up", "--with", "yarn", env=self.testbed_env | {"TMPDIR": str(self.folder)})
        return self.testbed_env

    def spark_archive(self) -> Path:
        """Spark's jars in one file, which YARN's nodes fetch once and keep."""
        jars = subprocess.run([ROOT / "scripts/spark", "jars"], stdout=subprocess.PIPE, text=True, check=True)
        folder = Path(jars.stdout.strip())

        def pack(path: Path) -> None:
            with zipfile.ZipFile(path, "w") as archive:
                for jar in folder.iterdir():
                    archive.write(jar, jar.name)

        return self.input(f"spark-{folder.name}.zip", pack)

    def stop_testbed(self) -> None:
        self._testbed("down", env=self.env)

    def in_hdfs(self, path: Path) -> str:
        env, url = self.testbed_env, f"hdfs:///{path.name}"
        # Stopping the testbed removes this folder.
        uploaded = self.folder / "testbed/hdfs" / f"{path.name}.uploaded"
        if not uploaded.exists():
            say(f"uploading {url}")
            put = ["hadoop", "fs", "-D", "dfs.replication=1", "-put", "-f", "-d", "-t", "8"]
            self._testbed(*put, path.as_uri(), "hdfs:///", env=env)
            # The servers are JVMs too, and the first reader must not pay for warming them.
            files = sorted(file for file in [path, *path.rglob("*")] if file.is_file())[:500]
            firsts = [f"hdfs:///{file.relative_to(path.parent)}" for file in files]
            self._testbed("hadoop", "fs", "-cat", *firsts, env=env, stdout=subprocess.DEVNULL)
            os.sync()
            uploaded.touch()
        return url

    @cached_property
    def _s3(self) -> Minio:
        env = self.testbed_env
        return Minio(
            endpoint=env["AWS_ENDPOINT_URL"].removeprefix("http://"),
            access_key=env["AWS_ACCESS_KEY_ID"],
            secret_key=env["AWS_SECRET_ACCESS_KEY"],
            region=env["AWS_REGION"],
            secure=False,
        )

    def presigned(self, method: str, url: str) -> str:
        return str(self._s3.get_presigned_url(method, BUCKET, url.removeprefix(f"s3a://{BUCKET}/")))

    def _keys(self, url: str) -> list[str]:
        prefix = url.removeprefix(f"s3a://{BUCKET}/") + "/"
        return sorted(item.object_name for item in self._s3.list_objects(BUCKET, prefix=prefix, recursive=True))

    def _download(self, key: str) -> Iterator[bytes]:
        with closing(self._s3.get_object(BUCKET, key)) as response:
            yield from response.stream(MIB)

    def files_in(self, output: Path | str) -> Iterator[tuple[str, Iterator[bytes]]]:
        """The name and contents of each file of a folder on disk or in S3, in order, without Hadoop's hidden ones."""
        if isinstance(output, Path):
            files = ((path.name, _read(path)) for path in sorted(output.iterdir()))
        else:
            folder = output.removeprefix(f"s3a://{BUCKET}/") + "/"
            files = ((key.removeprefix(folder), self._download(key)) for key in self._keys(output))
        return ((name, chunks) for name, chunks in files if name and not name.startswith(("_", ".")))

    def clear(self, output: Path | str) -> None:
        if isinstance(output, Path):
            remove(output)
            return
        for failure in self._s3.remove_objects(BUCKET, map(DeleteObject, self._keys(output))):
            raise OSError(f"cannot clear {output}: {failure}")


def _read(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(MIB):
            yield chunk
