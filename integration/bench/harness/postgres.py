"""A table of PostgreSQL's to Parquet, and the same rows loaded back."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb
from runner import Measure, Runner, url
from workspace import ROOT, WARM_UP_DIVISOR, Workspace, say

ROWS = 10_000_000
JDBC_DRIVER = "org.postgresql:postgresql:42.7.7"
# Both of these are the same to PostgreSQL and to DuckDB.
ORDERS = """
    select n::bigint as id, (n::bigint * 7919 % 100003)::int as customer, (n % 99991 * 0.01)::decimal(12, 2) as amount,
      case n % 3 when 0 then 'open' when 1 then 'paid' else 'shipped' end as status,
      to_timestamp(1700000000 + n) as placed, case when n % 10 > 0 then md5(n::text) end as note
    from generate_series(1, {count}) numbers(n)"""
SUMMARY = """
    select concat_ws(' ', count(*), sum(id), sum(customer), sum(amount * 100)::bigint, sum(length(status)),
      sum(extract(epoch from placed)::bigint), count(note), max(note)) from {rows}"""


def psql(data: Workspace, *statements: str) -> str:
    """Starts the server first, and from then on programs find it in their environment."""
    if "POSTGRES_URL" not in data.env:
        data.env["POSTGRES_URL"] = data.testbed_with("postgres")["POSTGRES_URL"]
    commands = [f"--command={statement}" for statement in statements]
    return subprocess.check_output(
        [ROOT / "scripts/testbed", "psql", "-qAt", *commands], env=data.env, text=True
    ).strip()


def table(data: Workspace, rows: float) -> str:
    count = data.scaled(rows)
    name = f"orders_{count}"
    if not psql(data, f"select to_regclass('{name}')"):
        say(f"making the table {name}")
        made = f"create table {name} as {ORDERS.format(count=count)}; alter table {name} add primary key (id)"
        psql(data, made, f"vacuum (freeze, analyze) {name}", "checkpoint")
    return name


def parquet(data: Workspace, rows: float) -> Path:
    count = data.scaled(rows)

    def write(folder: Path) -> None:
        folder.mkdir()
        duckdb.sql(f"copy ({ORDERS.format(count=count)}) to '{folder}/orders.parquet'")

    return data.input(f"orders-{count}", write)


def summary_of(folder: Path) -> str:
    return str(duckdb.sql(SUMMARY.format(rows=f"'{folder}/*.parquet'")).fetchall()[0][0])


def expected(r: Runner) -> str:
    return summary_of(parquet(r.data, ROWS))


def declared(r: Runner, name: str) -> str:
    return (
        f"create external table t stored as postgres location '{r.data.env['POSTGRES_URL']}' options (table '{name}')"
    )


def spark(r: Runner, job: str, real: str, small: str) -> Measure:
    def fetch(folder: Path) -> None:
        copy = ["dependency:copy", f"-Dartifact={JDBC_DRIVER}", f"-DoutputDirectory={folder}"]
        subprocess.run(["mvn", "--batch-mode", "--quiet", *copy], cwd=folder.parent, stdout=sys.stderr, check=True)

    return r.jvm("JdbcJobs", job, real, small, classpath=f"{r.data.input('jdbc-driver', fetch)}/*")


def howdah_export(r: Runner) -> Measure:
    name, output = table(r.data, ROWS), r.data.scratch / "output"
    measure = r.howdah("howdah", "sql", f"{declared(r, name)}; copy (select * from t) to '{url(output)}'")
    return replace(measure, answer=summary_of(output))


def spark_export(r: Runner) -> Measure:
    measure = spark(r, "export", table(r.data, ROWS), table(r.data, ROWS / WARM_UP_DIVISOR))
    return replace(measure, answer=summary_of(r.data.scratch / "unused"))


def loading(r: Runner, load: Callable[[Runner], Measure]) -> Measure:
    """Each run begins with an empty table that has no index."""
    runs = []
    for _ in range(r.runs):
        empty = [f"create table {name} as {ORDERS.format(count=0)}" for name in ["loaded", "warm_up"]]
        psql(r.data, "set client_min_messages = error", "drop table if exists loaded, warm_up", *empty, "checkpoint")
        runs.append(load(replace(r, runs=1)))
    answer = psql(r.data, SUMMARY.format(rows="loaded"), "drop table loaded, warm_up")
    return Measure([run.seconds[0] for run in runs], max(run.peak_bytes for run in runs), answer)


def howdah_load(r: Runner) -> Measure:
    insert = f"insert into t select * from '{url(parquet(r.data, ROWS))}'"
    return loading(r, lambda once: once.howdah("howdah", "sql", f"{declared(r, 'loaded')}; {insert}"))


def spark_load(r: Runner) -> Measure:
    real, small = parquet(r.data, ROWS), parquet(r.data, ROWS / WARM_UP_DIVISOR)
    return loading(r, lambda once: spark(once, "load", f"{url(real)} loaded", f"{url(small)} warm_up"))
