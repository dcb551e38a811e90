"""A scan of every cell of an HBase table, by Howdah and by Spark's TableInputFormat."""

import os
import subprocess

from runner import PEERS, Command, Measure, Runner, url
from workspace import ROOT, WARM_UP_DIVISOR, say

TABLE, WARM_UP_TABLE = "orders", "warm_up"
ROWS = 10_000_000
TESTBED = ROOT / "scripts/testbed"


def _loaded(r: Runner) -> dict[str, str]:
    """Starts HBase and fills its tables, unless an earlier call did."""
    env = r.data.testbed_with("hbase")
    # Stopping the testbed removes this folder.
    done = r.data.folder / "testbed/hbase/loaded"
    if not done.exists():
        say(f"loading the HBase table {TABLE}")
        # Each region needs a row.
        sizes = [str(max(100, r.data.scaled(rows))) for rows in [ROWS, ROWS / WARM_UP_DIVISOR]]
        load = [str(ROOT / "integration/bench/HBaseRows.java"), TABLE, sizes[0], WARM_UP_TABLE, sizes[1]]
        subprocess.run([TESTBED, "hbase", *load], env=env, check=True)
        # The servers are JVMs too, and the first reader must not pay for warming them.
        r.run(_howdah_command(r), env=env, times=8)
        done.touch()
    return env


def _howdah_command(r: Runner) -> list[str]:
    settings = (f"-D{setting}" for setting in r.settings)
    return [f"{r.binaries}/howdah-bench", "hbase-scan", TABLE, "--master", f"local[{r.cores}]", *settings]


def howdah(r: Runner) -> Measure:
    return r.run(_howdah_command(r), env=_loaded(r))


def spark(r: Runner) -> Measure:
    env = _loaded(r)
    jars = subprocess.run([TESTBED, "hbase-classpath"], env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
    classpath = os.pathsep.join([jars.strip(), env["HBASE_CONF_DIR"]])
    env = env | {"HOWDAH_SPARK_JAVA_OPTS": "-XX:+UseParallelGC", "HOWDAH_SPARK_CLASSPATH": classpath}
    command: Command = [ROOT / "scripts/spark", "-Xmx6g", f"-Dspark.master=local[{r.cores}]", PEERS / "HBaseScan.java"]
    unused = url(r.data.scratch / "unused")
    return r.run([*command, r.runs, TABLE, unused, WARM_UP_TABLE, WARM_UP_TABLE], env=env, times=1)
