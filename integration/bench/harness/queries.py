"""SQL: the TPC-H queries on Parquet, and scans of ORC and Hive's text."""

import subprocess
import sys
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import answers
from runner import PEERS, Command, Measure, Runner, url
from workspace import ROOT, WARM_UP_DIVISOR, Workspace

TPCH_SCALE, SCAN_SCALE = 10, 2
TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
LINEITEM = """l_orderkey bigint, l_partkey bigint, l_suppkey bigint, l_linenumber int, l_quantity decimal(15, 2),
    l_extendedprice decimal(15, 2), l_discount decimal(15, 2), l_tax decimal(15, 2), l_returnflag string,
    l_linestatus string, l_shipdate date, l_commitdate date, l_receiptdate date, l_shipinstruct string,
    l_shipmode string, l_comment string"""
SCANS = {
    "few": "select count(*) n, sum(l_extendedprice) total from lineitem where l_shipdate < date '1995-01-01'",
    "all": """select sum(l_orderkey) a, sum(l_partkey) b, sum(l_suppkey) c, sum(l_linenumber) d, sum(l_quantity) e,
        sum(l_extendedprice) f, sum(l_discount) g, sum(l_tax) h, sum(length(l_returnflag)) i,
        sum(length(l_linestatus)) j, max(l_shipdate) k, max(l_commitdate) l, max(l_receiptdate) m,
        sum(length(l_shipinstruct)) n, sum(length(l_shipmode)) o, sum(length(l_comment)) p from lineitem""",
}


@dataclass
class Suite:
    queries: Callable[[Workspace], Path]
    # Gives the statements that declare the tables, with this many times fewer rows than are timed.
    tables: Callable[[Workspace, int], str]
    spark: tuple[str, ...] = ()


def _write_queries(folder: Path, texts: dict[str, str]) -> None:
    folder.mkdir()
    for name, text in texts.items():
        (folder / name).write_text(text)


def _tpch_queries(data: Workspace) -> Path:
    def extract(folder: Path) -> None:
        jar = subprocess.check_output([ROOT / "scripts/spark", "sql-tests"], text=True).strip()
        with zipfile.ZipFile(jar) as tests:
            texts = {f"q{number:02}": tests.read(f"tpch/q{number}.sql").decode() for number in range(1, 23)}
        # The standard divides this fraction by the scale.
        texts["q11"] = texts["q11"].replace("0.0001000000", f"{0.0001 / (TPCH_SCALE * data.scale):.10f}")
        _write_queries(folder, texts)

    return data.input("tpch-queries", extract)


def _scan_queries(data: Workspace) -> Path:
    return data.input("scan-queries", lambda folder: _write_queries(folder, SCANS))


def _generate(folder: Path, kind: str, scale: float, *options: str) -> None:
    generator = Path(sys.executable).with_name("tpchgen-cli")
    subprocess.run([generator, kind, "--quiet", f"-s{scale}", "--parts=1", f"-o{folder}", *options], check=True)


def _parquet(data: Workspace, divisor: int = 1) -> Path:
    scale = TPCH_SCALE * data.scale / divisor
    return data.input(f"tpch-{scale:g}", lambda folder: _generate(folder, "parquet", scale, "--row-group-bytes=32MB"))


def _view(name: str, source: str, place: str, columns: str = "", options: str = "") -> str:
    typed = f"({columns})" if columns else ""
    return f"create or replace temporary view {name} {typed} using {source} options (path '{place}'{options})"


def _tpch_tables(place: Callable[[Workspace, Path], str]) -> Callable[[Workspace, int], str]:
    def declare(data: Workspace, divisor: int) -> str:
        root = place(data, _parquet(data, divisor))
        return ";".join(_view(table, "parquet", f"{root}/{table}") for table in TABLES)

    return declare


def _text(data: Workspace, divisor: int) -> Path:
    scale = SCAN_SCALE * data.scale / divisor
    return data.input(f"text-{scale:g}", lambda folder: _generate(folder, "tbl", scale, "-Tlineitem")) / "lineitem"


def _text_for_howdah(data: Workspace, divisor: int) -> str:
    return _view("lineitem", "textfile", url(_text(data, divisor)), LINEITEM, ", 'field.delim' '|'")


def _text_as_csv(data: Workspace, divisor: int) -> str:
    return _view("lineitem", "csv", url(_text(data, divisor)), LINEITEM, ", sep '|'")


def _text_through_serde(data: Workspace, divisor: int) -> str:
    return f"""drop table if exists lineitem; create external table lineitem ({LINEITEM})
        row format delimited fields terminated by '|' stored as textfile location '{url(_text(data, divisor))}'"""


def _orc(data: Workspace, divisor: int) -> str:
    def convert(folder: Path) -> None:
        work = folder.with_name("converting")
        work.mkdir(exist_ok=True)
        save = f"insert overwrite directory '{url(folder)}' using orc select * from lineitem"
        (work / "statements").write_text(f"{_text_as_csv(data, divisor)};{save}")
        (work / "nothing").write_text("select 1")
        (work / "queries").mkdir(exist_ok=True)
        program = [ROOT / "scripts/spark", PEERS / "SparkQueries.java"]
        command = [*map(str, program), "0", "queries", "queries", "statements", "nothing"]
        subprocess.run(command, cwd=work, env=data.env | {"HOWDAH_SPARK_JAVA_OPTS": ""}, check=True)

    return _view("lineitem", "orc", url(data.input(f"orc-{SCAN_SCALE * data.scale / divisor:g}", convert)))


# Spark's default of 200 partitions suits a cluster, and its 10 MiB leaves small tables unbroadcast.
TUNED = ("-Dspark.sql.shuffle.partitions=32", "-Dspark.sql.autoBroadcastJoinThreshold=64m")
TPCH_ON_HDFS = Suite(_tpch_queries, _tpch_tables(Workspace.in_hdfs), TUNED)
TPCH_ON_DISK = Suite(_tpch_queries, _tpch_tables(lambda _, folder: url(folder)))
ORC = Suite(_scan_queries, _orc)
TEXT = Suite(_scan_queries, _text_for_howdah)
TEXT_AS_CSV = Suite(_scan_queries, _text_as_csv)
TEXT_THROUGH_SERDE = Suite(_scan_queries, _text_through_serde, ("--warehouse", "-Dspark.sql.catalogImplementation=hive"))


def howdah(suite: Suite, r: Runner) -> Measure:
    """Each query is a process, which declares the tables too."""
    tables, total, rows = suite.tables(r.data, 1), Measure(seconds=[0] * r.runs), {}
    for query in sorted(suite.queries(r.data).iterdir()):
        measure = r.howdah("howdah", "sql", f"{tables};\n{query.read_text()}", "--output-format=json")
        total.seconds = [sum(times) for times in zip(total.seconds, measure.seconds)]
        total.peak_bytes = max(total.peak_bytes, measure.peak_bytes)
        total.parts[query.name], rows[query.name] = measure.seconds, measure.answer.encode()
    total.answer = answers.of_queries((name, iter([text])) for name, text in rows.items())
    return total


def spark(suite: Suite, r: Runner) -> Measure:
    output, files = r.on_disk(answers.of_queries), [r.data.folder / "tables.sql", r.data.folder / "warm-up-tables.sql"]
    for file, divisor in zip(files, [1, WARM_UP_DIVISOR]):
        file.write_text(suite.tables(r.data, divisor))
    command: Command = [ROOT / "scripts/spark", *suite.spark, *r.jvm_options("8g"), PEERS / "SparkQueries.java"]
    env = r.jvm_env(files[0].read_text())
    return r.run([*command, r.runs, suite.queries(r.data), output.place, *files], output, env, times=1)


def datafusion(r: Runner) -> Measure:
    output, program = r.on_disk(answers.of_queries), PEERS / "datafusion_queries.py"
    return r.run([sys.executable, program, r.cores, _tpch_queries(r.data), output.place, _parquet(r.data)], output)
