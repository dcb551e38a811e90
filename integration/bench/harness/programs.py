"""Every program that is timed, and the question that it answers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import answers
import bare
import hbase
import postgres
import queries
import standing
import yarn
from proxy import Proxy
from runner import PEERS, Measure, Output, Runner
from workspace import BUCKET, ROOT, WARM_UP_DIVISOR

S3_OUTPUT = f"s3a://{BUCKET}/output"
S3_SHUFFLE = f"howdah.shuffle.dir=s3a://{BUCKET}/shuffle"
S3_LATENCY = 0.030
GROUPED_RECORD_BYTES = 100
SIZES = {"pagerank": 500_000, "kmeans": 5_000_000, "join": 20_000_000}
JOBS = "howdah-bench"

Job = Callable[[Runner], Measure]


@dataclass
class Program:
    label: str
    # All programs that have the same question must give the same answer.
    question: str
    run: Job
    # Works the answer out with no program at all, where that can be done.
    expected: Callable[[Runner], str] | None = None

    @property
    def is_howdah(self) -> bool:
        return self.label.startswith("Howdah")


def digest_of(job: str) -> Callable[[answers.Files], str]:
    return answers.in_order if job == "sort" else answers.in_any_order


def howdah_text(job: str, *settings: str) -> Job:
    return lambda r: r.howdah(JOBS, job, r.data.text(), output=r.on_disk(digest_of(job)), settings=settings)


def howdah_in_children(job: str, executors: int | None = None) -> Job:
    def run(r: Runner) -> Measure:
        master = f"local-cluster[{executors or r.cores},1]"
        return r.howdah(JOBS, job, r.data.text(), output=r.on_disk(digest_of(job)), master=master)

    return run


def howdah_tenfold(job: str, answer: Callable[[answers.Files], str], *settings: str) -> Job:
    return lambda r: r.howdah(JOBS, job, r.data.tenfold_text(), output=r.on_disk(answer), settings=settings)


def spark_text(job: str, heap: str = "6g") -> Job:
    return lambda r: r.jvm("SparkJobs", job, r.data.text(), r.data.warm_up_text(), r.on_disk(digest_of(job)), heap)


def into_one_file(r: Runner, answer: Callable[[answers.Files], str], *command: str | int | Path) -> Measure:
    """Runs a command whose last argument is the file that it writes."""
    script = 'mkdir output && exec "$@" output/part'
    return r.run(["sh", "-c", script, "sh", *command], r.on_disk(answer))


def duckdb(r: Runner) -> Measure:
    return into_one_file(r, answers.in_any_order, sys.executable, PEERS / "duckdb_wordcount.py", r.cores, r.data.text())


def gnu_sort(r: Runner) -> Measure:
    return into_one_file(r, answers.in_order, "sort", f"--parallel={r.cores}", "-S", "4G", r.data.text(), "-o")


def wc(r: Runner) -> Measure:
    measure = r.run(["wc", "-l", r.data.text()])
    measure.answer = measure.answer.split()[0]
    return measure


def hadoop_cat(r: Runner) -> Measure:
    script = '"$1" hadoop fs -cat "$2" | wc -l'
    command = ["bash", "-o", "pipefail", "-c", script, "bash", f"{ROOT}/scripts/testbed", r.data.in_hdfs(r.data.text())]
    return r.run(command, env=r.data.testbed_env)


def spark_on_hdfs(job: str, output: Output | None = None, heap: str = "6g") -> Job:
    def run(r: Runner) -> Measure:
        real, small = r.data.in_hdfs(r.data.text()), r.data.in_hdfs(r.data.warm_up_text())
        return r.jvm("SparkJobs", job, real, small, output, heap)

    return run


def wide_partitions(r: Runner) -> int:
    return max(8, round(2000 * r.data.scale**0.5))


def spark_wide_shuffle(r: Runner) -> Measure:
    return r.jvm("SparkJobs", "wide-shuffle", wide_partitions(r), wide_partitions(r) // 8)


def many_splits(count: int, r: Runner) -> Measure:
    return r.howdah(JOBS, "count", r.data.text(), r.data.scaled(count))


def sort_through_proxy(r: Runner) -> Measure:
    with Proxy(r.data.testbed_env["AWS_ENDPOINT_URL"], S3_LATENCY) as proxy:
        measure = howdah_text("sort", S3_SHUFFLE, f"fs.s3a.endpoint={proxy.url}")(r)
        if not proxy.methods:
            raise OSError("no request went through the proxy")
        measure.note = proxy.summary(r.runs)
    return measure


def generated(job: str) -> dict[str, Program]:
    def spark(r: Runner) -> Measure:
        return r.jvm("SparkJobs", job, r.data.scaled(SIZES[job]), r.data.scaled(SIZES[job] / WARM_UP_DIVISOR))

    return {
        job: Program("Howdah", job, lambda r: r.howdah(JOBS, job, r.data.scaled(SIZES[job]))),
        f"{job}/spark": Program("Spark RDD", job, spark),
    }


def copies(name: str, files: Callable[[Runner], Path]) -> dict[str, Program]:
    output = Output(S3_OUTPUT, answers.by_name)

    def howdah(r: Runner) -> Measure:
        return r.howdah("howdah", "cp", r.data.in_hdfs(files(r)), output=output)

    def distcp(r: Runner) -> Measure:
        return r.jvm("HadoopJobs", "distcp", r.data.in_hdfs(files(r)), r.data.in_hdfs(r.data.warm_up_files()), output)

    def source(r: Runner) -> str:
        return answers.by_name(r.data.files_in(files(r)))

    return {name: Program("Howdah", name, howdah, source), f"{name}/distcp": Program("DistCp", name, distcp, source)}


def alone(job: str, size: Callable[[Runner], int], answer: Callable[[int], int], *settings: str) -> dict[str, Program]:
    def run(r: Runner) -> Measure:
        return r.howdah(JOBS, job, size(r), settings=settings)

    return {job: Program("Howdah", job, run, lambda r: str(answer(size(r))))}


COUNTS_IN_S3 = Output(S3_OUTPUT, answers.in_any_order)
SMALL_BUDGET = "howdah.executor.memory=128m"
TENFOLD_BUDGET = "howdah.executor.memory=1g"

PROGRAMS: dict[str, Program] = {
    "wordcount": Program("Howdah", "words", howdah_text("wordcount")),
    "wordcount/spark": Program("Spark RDD", "words", spark_text("wordcount")),
    "wordcount/spark-1g": Program("Spark RDD, 1 GiB heap", "words", spark_text("wordcount", "1g")),
    "wordcount/spark-sql": Program("Spark SQL", "words", spark_text("wordcount-sql")),
    "wordcount/duckdb": Program("DuckDB", "words", duckdb),
    "wordcount-plain": Program("Howdah", "words", howdah_text("wordcount-plain")),
    "sort": Program("Howdah", "sorted", howdah_text("sort")),
    "sort/spark": Program("Spark RDD", "sorted", spark_text("sort")),
    "sort/spark-1g": Program("Spark RDD, 1 GiB heap", "sorted", spark_text("sort", "1g")),
    "sort/gnu": Program("GNU sort", "sorted", gnu_sort),
    "count": Program("Howdah", "lines", lambda r: r.howdah(JOBS, "count", r.data.text())),
    "count/spark": Program(
        "Spark RDD", "lines", lambda r: r.jvm("SparkJobs", "count", r.data.text(), r.data.warm_up_text())
    ),
    "count/wc": Program("wc -l", "lines", wc),
    "tiny": Program(
        "Howdah",
        "tiny",
        lambda r: r.howdah(JOBS, "wordcount", r.data.tiny_text(), output=r.on_disk(answers.in_any_order)),
    ),
    "tiny/spark": Program(
        "Spark RDD",
        "tiny",
        lambda r: r.jvm("SparkJobs", "wordcount", r.data.tiny_text(), None, r.on_disk(answers.in_any_order)),
    ),
    "cluster-wordcount": Program("Howdah", "words", howdah_in_children("wordcount")),
    "cluster-wordcount/one": Program("Howdah, one executor", "words", howdah_in_children("wordcount", 1)),
    "cluster-sort": Program("Howdah", "sorted", howdah_in_children("sort")),
    "launch": Program("Howdah", "launch", standing.launch, lambda _: "1"),
    "hdfs-wordcount": Program(
        "Howdah", "words", lambda r: r.howdah(JOBS, "wordcount", r.data.in_hdfs(r.data.text()), output=COUNTS_IN_S3)
    ),
    # The heap that is the quicker on local disk.
    "hdfs-wordcount/spark": Program("Spark RDD", "words", spark_on_hdfs("wordcount", COUNTS_IN_S3, "1g")),
    "hdfs-count": Program("Howdah", "lines", lambda r: r.howdah(JOBS, "count", r.data.in_hdfs(r.data.text()))),
    "hdfs-count/spark": Program("Spark RDD", "lines", spark_on_hdfs("count")),
    "hdfs-count/cat": Program("hadoop fs -cat", "lines", hadoop_cat),
    "postgres-export": Program("Howdah", "orders", postgres.howdah_export, postgres.expected),
    "postgres-export/spark": Program("Spark JDBC", "orders", postgres.spark_export, postgres.expected),
    "postgres-load": Program("Howdah", "orders", postgres.howdah_load, postgres.expected),
    "postgres-load/spark": Program("Spark JDBC", "orders", postgres.spark_load, postgres.expected),
    "hbase-scan": Program("Howdah", "cells", hbase.howdah),
    "hbase-scan/spark": Program("Spark RDD", "cells", hbase.spark),
    **generated("pagerank"),
    **generated("kmeans"),
    **generated("join"),
    **copies("cp-large", lambda r: r.data.large_files()),
    "cp-large/bare": Program("curl, from local disk", "cp-large", bare.upload),
    **copies("cp-small", lambda r: r.data.small_files()),
    "sort-s3": Program("Howdah, shuffle in MinIO", "sorted", howdah_text("sort", S3_SHUFFLE)),
    "sort-s3/bare": Program("curl, up and down", "bytes", bare.round_trip, lambda r: str(r.data.text().stat().st_size)),
    "sort-s3/delayed": Program("Howdah, shuffle in MinIO, 30 ms added", "sorted", sort_through_proxy),
    "sort-128m": Program("Howdah", "sorted", howdah_text("sort", SMALL_BUDGET)),
    **alone("one-key", lambda r: r.data.scaled(5_000_000), lambda count: count * GROUPED_RECORD_BYTES, SMALL_BUDGET),
    **alone("stages", lambda r: max(20, r.data.scaled(200)), lambda count: 4 * count),
    **alone("tasks", lambda r: r.data.scaled(10_000), lambda count: count),
    **alone("wide-shuffle", wide_partitions, lambda n: n * n * (n * n - 1) // 2),
    "wide-shuffle/spark": Program("Spark RDD", "wide-shuffle", spark_wide_shuffle),
    "splits": Program("Howdah", "lines", partial(many_splits, 1_000_000)),
    "splits/tenth": Program("Howdah, a tenth as many", "lines", partial(many_splits, 100_000)),
    "splits/driver": Program("Howdah's driver, a tenth as many", "lines", partial(standing.many_splits, 100_000)),
    "tpch": Program("Howdah", "tpch", partial(queries.howdah, queries.TPCH_ON_HDFS)),
    "tpch/spark": Program("Spark SQL", "tpch", partial(queries.spark, queries.TPCH_ON_HDFS)),
    "tpch-local": Program("Howdah", "tpch", partial(queries.howdah, queries.TPCH_ON_DISK)),
    "tpch-local/datafusion": Program("DataFusion", "tpch", queries.datafusion),
    "orc": Program("Howdah", "scans", partial(queries.howdah, queries.ORC)),
    "orc/spark": Program("Spark SQL", "scans", partial(queries.spark, queries.ORC)),
    "hive-text": Program("Howdah", "scans", partial(queries.howdah, queries.TEXT)),
    "hive-text/spark": Program("Spark SQL", "scans", partial(queries.spark, queries.TEXT_THROUGH_SERDE)),
    "hive-text/spark-csv": Program("Spark SQL, as CSV", "scans", partial(queries.spark, queries.TEXT_AS_CSV)),
    "wordcount-x10/once": Program("Howdah, once", "words", howdah_text("wordcount", TENFOLD_BUDGET)),
    "wordcount-x10": Program("Howdah", "words", howdah_tenfold("wordcount", answers.tenth_of_counts, TENFOLD_BUDGET)),
    "sort-x10/once": Program("Howdah, once", "sorted", howdah_text("sort", TENFOLD_BUDGET)),
    "sort-x10": Program("Howdah", "sorted", howdah_tenfold("sort", answers.tenth_of_lines, TENFOLD_BUDGET)),
    "yarn-tiny": Program("Howdah", "tiny", yarn.howdah),
    "yarn-tiny/spark": Program("Spark RDD", "tiny", yarn.spark),
}
