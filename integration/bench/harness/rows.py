"""The rows of the table, and their targets.

A row's programs are the one with the row's name, which its targets judge, and those named `ROW/...`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from programs import PROGRAMS
from runner import Measure
from workspace import MIB

# Ballista 55 alone took this long for 10,000 tasks that do nothing, on two cores. It is not measured again here.
BALLISTA_TASKS_SECONDS = 9.9


@dataclass
class Target:
    wanted: str
    # Takes the row's own measure and that of `against`. Gives the figure, and whether it meets the target.
    judge: Callable[[Measure, Measure], tuple[str, bool]]
    against: str | None = None


@dataclass
class Row:
    title: str
    targets: list[Target]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.{2 if seconds < 10 else 1}f} s"


def size(count: int) -> str:
    return f"{count / MIB:,.0f} MiB"


def faster(factor: float, peer: str) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        ratio = median(other.seconds) / median(own.seconds)
        return f"{ratio:.2f}x", ratio >= factor

    label = PROGRAMS[peer].label
    return Target(f"{factor:g}x as fast as {label}" if factor > 1 else f"Ahead of {label}", judge, peer)


def slower_by_at_most(factor: float, base: str, what: str, work: int = 1) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        ratio = median(own.seconds) / work / median(other.seconds)
        return f"{ratio:.2f}x", ratio <= factor

    return Target(f"At most {factor:g}x {what}", judge, base)


def quarter_of_memory(peer: str) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        share = own.peak_bytes / other.peak_bytes
        return f"{share:.0%}", share <= 0.25

    return Target(f"At most 25% of the memory of {PROGRAMS[peer].label}", judge, peer)


def under_time(seconds: float, why: str = "") -> Target:
    return Target(
        f"Under {duration(seconds)}{why}", lambda own, _: (duration(median(own.seconds)), median(own.seconds) < seconds)
    )


def under_memory(mebibytes: int) -> Target:
    limit = mebibytes * MIB
    return Target(f"Under {size(limit)} resident", lambda own, _: (size(own.peak_bytes), own.peak_bytes < limit))


def tenfold(row: str) -> list[Target]:
    return [slower_by_at_most(1.25, f"{row}/once", "the time per byte", work=10), under_memory(1024)]


IN_ONE_PROCESS = "the time in one process"
FINISHES = Target("Finishes", lambda own, _: (size(own.peak_bytes), True))

ROWS: dict[str, Row] = {
    "wordcount": Row(
        "Word count",
        [
            faster(10, "wordcount/spark"),
            faster(1, "wordcount/duckdb"),
            quarter_of_memory("wordcount/spark"),
            quarter_of_memory("wordcount/spark-1g"),
        ],
    ),
    "wordcount-plain": Row("Word count on owned strings", [faster(4, "wordcount/spark")]),
    "sort": Row(
        "Sort lines", [faster(5, "sort/spark"), quarter_of_memory("sort/spark"), quarter_of_memory("sort/spark-1g")]
    ),
    "count": Row("Count lines", [faster(4, "count/spark")]),
    "tiny": Row("A tiny job, whole process", [faster(30, "tiny/spark")]),
    "pagerank": Row("PageRank", [faster(5, "pagerank/spark")]),
    "kmeans": Row("k-means", [faster(5, "kmeans/spark")]),
    "join": Row("Join", [faster(5, "join/spark")]),
    "sort-128m": Row("Sort with a budget of 128 MiB", [under_memory(320)]),
    "one-key": Row("One key of 500 MB with a budget of 128 MiB", [under_memory(320)]),
    "stages": Row("A stage of 4 tasks", [under_time(0.010)]),
    "tasks": Row("10,000 tasks", [under_time(1.3 * BALLISTA_TASKS_SECONDS, ", 1.3x Ballista alone")]),
    "wide-shuffle": Row("A shuffle of 2,000 by 2,000", [FINISHES]),
    "cluster-wordcount": Row("Word count in child processes", [slower_by_at_most(1.1, "wordcount", IN_ONE_PROCESS)]),
    "cluster-sort": Row("Sort in child processes", [slower_by_at_most(1.1, "sort", IN_ONE_PROCESS)]),
    "launch": Row("One task on a running cluster, whole process", [under_time(1)]),
    "hdfs-wordcount": Row(
        "Word count, MiniDFS to MinIO", [faster(8, "hdfs-wordcount/spark"), faster(10, "hdfs-wordcount/mapreduce")]
    ),
    "hdfs-count": Row("Count lines on MiniDFS", [faster(1.5, "hdfs-count/spark"), faster(1.5, "hdfs-count/cat")]),
    "postgres-export": Row("10 million rows from PostgreSQL to Parquet", [faster(3, "postgres-export/spark")]),
    "postgres-load": Row("10 million rows from Parquet to PostgreSQL", [faster(3, "postgres-load/spark")]),
    "hbase-scan": Row("Scan 10 million rows of HBase", [faster(1.5, "hbase-scan/spark")]),
    "cp-large": Row("Copy large files, MiniDFS to MinIO", [faster(2, "cp-large/distcp")]),
    "cp-small": Row("Copy small files, MiniDFS to MinIO", [faster(2, "cp-small/distcp")]),
    "sort-s3": Row("Sort through object storage", [slower_by_at_most(1.5, "sort", "the time with local disk")]),
    "wordcount-x10": Row("Word count of ten times the text", tenfold("wordcount-x10")),
    "sort-x10": Row("Sort of ten times the text", tenfold("sort-x10")),
    # Last, since YARN runs on until the testbed stops.
    "yarn-tiny": Row("A tiny job on YARN, whole process", [faster(5, "yarn-tiny/spark")]),
}


def programs_of(row: str) -> list[str]:
    return [name for name in PROGRAMS if name.split("/")[0] == row]
