"""A tiny word count on the testbed's YARN, from the start of the process to its end.

Each side first runs with an executor on every node, so that its files are on HDFS and in every node's cache.
"""

import answers
from runner import PEERS, Command, Measure, Runner, url
from workspace import ROOT

NODES = 3
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
# What makes Spark start soonest: no JVM for its master, no wait for more executors, and quick polls.
SPARK_SETTINGS = {
    "master": "yarn",
    "driver.host": "127.0.0.1",
    "executor.cores": "2",
    "executor.extraJavaOptions": QUICK_START,
    "yarn.unmanagedAM.enabled": "true",
    "yarn.report.interval": "20ms",
    "yarn.scheduler.initial-allocation.interval": "20ms",
    "yarn.scheduler.heartbeat.interval-ms": "20",
}


def _time(r: Runner, warm_up: Command, command: Command) -> Measure:
    output, env = r.on_disk(answers.in_any_order), r.data.yarn_env | {"HOWDAH_SPARK_JAVA_OPTS": QUICK_START}
    # Spark's own timing would leave out the start-up.
    quiet = ["sh", "-c", 'exec "$@" >/dev/null', "sh"]
    r.run([*quiet, *warm_up], env=env, times=1)
    return r.run([*quiet, *command], output, env)


def howdah(r: Runner) -> Measure:
    program, options = r.binaries / "howdah", ["--master=yarn", *(f"-D{setting}" for setting in r.settings)]
    places = [r.data.in_hdfs(r.data.tiny_text()), url(r.data.scratch / "output")]
    warm_up: Command = [program, "doctor", "--timeout=5m", *options, f"-Dhowdah.executor.instances={NODES}"]
    return _time(r, warm_up, [program, "wordcount", *places, *options])


def spark(r: Runner) -> Measure:
    settings = SPARK_SETTINGS | {"yarn.archive": r.data.in_hdfs(r.data.spark_archive())}
    places = [r.data.in_hdfs(r.data.tiny_text()), url(r.data.scratch / "output")]

    def command(more: dict[str, str]) -> Command:
        options = [f"-Dspark.{key}={value}" for key, value in (settings | more).items()]
        return [ROOT / "scripts/spark", *options, PEERS / "SparkJobs.java", "wordcount", 1, *places]

    everywhere = {
        "executor.instances": str(NODES),
        "scheduler.minRegisteredResourcesRatio": "1",
        "scheduler.maxRegisteredResourcesWaitingTime": "5m",
    }
    return _time(
        r, command(everywhere), command({"executor.instances": "1", "scheduler.minRegisteredResourcesRatio": "0"})
    )
