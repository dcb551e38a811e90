"""The rows of the table, and their targets.

A row's programs are the one with the row's name, which its targets judge, and those named `ROW/...`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from programs import PROGRAMS
from runner import Measure
from workspace import MIB


@dataclass
class Target:
    wanted: str
    # Takes the row's own measure and the quickest of `against`. Gives the figure, and whether it meets the target.
    judge: Callable[[Measure, Measure], tuple[str, bool]]
    against: tuple[str, ...] = ()
    is_judged: bool = True
    # A program whose median is first taken off the row's own times.
    baseline: str = ""


@dataclass
class Row:
    title: str
    targets: list[Target]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.{2 if seconds < 10 else 1}f} s"


def size(count: int) -> str:
    return f"{count / MIB:,.0f} MiB"


def faster(factor: float, *peers: str) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        ratio = median(other.seconds) / median(own.seconds)
        return f"{ratio:.2f}x", ratio >= factor

    return Target(f"{factor:g}x as fast as {PROGRAMS[peers[0]].label}", judge, peers)


def no_query_slower(peer: str) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        ratio, query = min((median(other.parts[name]) / median(times), name) for name, times in own.parts.items())
        return f"{ratio:.2f}x in {query}", ratio >= 1

    return Target("No query slower", judge, (peer,))


def slower_by_at_most(factor: float, base: str, what: str, work: int = 1) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        ratio = median(own.seconds) / work / median(other.seconds)
        return f"{ratio:.2f}x", ratio <= factor

    return Target(f"At most {factor:g}x {what}", judge, (base,))


def quarter_of_memory(peer: str) -> Target:
    def judge(own: Measure, other: Measure) -> tuple[str, bool]:
        share = own.peak_bytes / other.peak_bytes
        return f"{share:.0%}", share <= 0.25

    return Target(f"At most 25% of the memory of {PROGRAMS[peer].label}", judge, (peer,))


def under_time(seconds: float) -> Target:
    return Target(
        f"Under {duration(seconds)}", lambda own, _: (duration(median(own.seconds)), median(own.seconds) < seconds)
    )


def under_memory(mebibytes: int) -> Target:
    limit = mebibytes * MIB
    return Target(f"Under {size(limit)} resident", lambda own, _: (size(own.peak_bytes), own.peak_bytes < limit))


def shown(what: str, base: str, work: int = 1) -> Target:
    """A ratio that has no target."""
    ratio = slower_by_at_most(float("inf"), base, what, work)
    return replace(ratio, wanted=f"None; time against {what}", is_judged=False)


def share_of_bare_rate(peer: str) -> Target:
    return replace(faster(0.9, peer), wanted="Or 90% of what MinIO takes from a bare client")


def adds_only_the_store(peer: str, baseline: str) -> Target:
    return replace(slower_by_at_most(1, peer, ""), wanted="Or it adds at most MinIO's own time", baseline=baseline)


def tenfold(row: str, factor: float) -> list[Target]:
    return [slower_by_at_most(factor, f"{row}/once", "the time per byte", work=10), under_memory(1024)]


def both_heaps(row: str) -> tuple[str, str]:
    return f"{row}/spark", f"{row}/spark-1g"


ROWS: dict[str, Row] = {
    "wordcount": Row(
        "Word count",
        [
            faster(16, *both_heaps("wordcount")),
            faster(2.5, "wordcount/duckdb"),
            quarter_of_memory("wordcount/spark-1g"),
        ],
    ),
    "wordcount-plain": Row("Word count on owned strings", [faster(8, *both_heaps("wordcount"))]),
    "sort": Row(
        "Sort lines", [faster(8, *both_heaps("sort")), faster(2.5, "sort/gnu"), quarter_of_memory("sort/spark-1g")]
    ),
    "count": Row("Count lines", [faster(4, "count/spark")]),
    "tiny": Row("A tiny job, whole process", [faster(30, "tiny/spark")]),
    "pagerank": Row("PageRank", [faster(12, "pagerank/spark")]),
    "kmeans": Row("k-means", [faster(8, "kmeans/spark")]),
    "join": Row("Join", [faster(10, "join/spark")]),
    "sort-128m": Row("Sort with a budget of 128 MiB", [under_memory(320)]),
    "one-key": Row("One key of 500 MB with a budget of 128 MiB", [under_memory(320)]),
    "stages": Row("A stage of 4 tasks", [under_time(0.010)]),
    "tasks": Row("10,000 tasks", [under_time(10)]),
    "wide-shuffle": Row("A shuffle of 2,000 by 2,000", [faster(5, "wide-shuffle/spark")]),
    "splits": Row("Count lines in a million splits", [shown("a tenth as many, per split", "splits/tenth", 10)]),
    "cluster-wordcount": Row("Word count in child processes", [shown("one executor", "cluster-wordcount/one")]),
    "cluster-sort": Row("Sort in child processes", [shown("one process", "sort")]),
    "launch": Row("One task on a running cluster, whole process", [under_time(1)]),
    "wordcount-x10": Row("Word count of ten times the text", tenfold("wordcount-x10", 1.25)),
    "sort-x10": Row("Sort of ten times the text", tenfold("sort-x10", 1.15)),
    "orc": Row("Scans of ORC", [faster(3, "orc/spark")]),
    "hive-text": Row("Scans of Hive's text", [faster(3, "hive-text/spark", "hive-text/spark-csv")]),
    "tpch-local": Row("TPC-H on local disk", [slower_by_at_most(1.5, "tpch-local/datafusion", "DataFusion's time")]),
    # The rows that need servers come after those that do not, since the servers run on.
    "tpch": Row("TPC-H on MiniDFS", [faster(3, "tpch/spark"), no_query_slower("tpch/spark")]),
    "hdfs-wordcount": Row("Word count, MiniDFS to MinIO", [faster(12, "hdfs-wordcount/spark")]),
    "hdfs-count": Row("Count lines on MiniDFS", [faster(4, "hdfs-count/spark"), faster(1.5, "hdfs-count/cat")]),
    "cp-large": Row(
        "Copy large files, MiniDFS to MinIO", [faster(2, "cp-large/distcp"), share_of_bare_rate("cp-large/bare")]
    ),
    "cp-small": Row("Copy small files, MiniDFS to MinIO", [faster(2, "cp-small/distcp")]),
    "sort-s3": Row(
        "Sort through object storage",
        [slower_by_at_most(1.5, "sort", "the time with local disk"), adds_only_the_store("sort-s3/bare", "sort")],
    ),
    "postgres-export": Row("10 million rows from PostgreSQL to Parquet", [faster(3, "postgres-export/spark")]),
    "postgres-load": Row("10 million rows from Parquet to PostgreSQL", [faster(3, "postgres-load/spark")]),
    "hbase-scan": Row("Scan 10 million rows of HBase", [faster(1.5, "hbase-scan/spark")]),
    "yarn-tiny": Row("A tiny job on YARN, whole process", [faster(5, "yarn-tiny/spark")]),
}


def programs_of(row: str) -> list[str]:
    return [name for name in PROGRAMS if name.split("/")[0] == row]
