"""Builds the `howdah` program, and the jobs as a user would: in a crate that `howdah new` has made."""

import os
import subprocess
from pathlib import Path

from workspace import ROOT, remove

TARGET = (ROOT / os.environ.get("CARGO_TARGET_DIR", "target")).resolve()


def build() -> Path:
    """Returns the folder of both programs."""
    binaries, crate = TARGET / "release", TARGET / "howdah-bench"
    subprocess.run(["cargo", "build", "--release", "--locked", "--package", "howdah-cli"], cwd=ROOT, check=True)
    remove(crate)
    subprocess.run([binaries / "howdah", "new", crate, "--howdah", ROOT], stdout=subprocess.DEVNULL, check=True)
    remove(crate / "src")
    (crate / "src").symlink_to(ROOT / "integration/bench/src")
    subprocess.run(
        ["cargo", "build", "--release", "--features", "howdah/hbase", "--target-dir", TARGET], cwd=crate, check=True
    )
    return binaries
