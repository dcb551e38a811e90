"""Runs Howdah and its peers in turn on the same input, checks that they agree, and prints Markdown tables."""

import argparse
import os
import subprocess
import sys
from pathlib import Path
from statistics import median

from answers import agree
from build import TARGET, build
from programs import PROGRAMS, Program
from results import Result, Results
from rows import ROWS, duration, programs_of, size
from runner import Failed, Runner
from workspace import Workspace, remove, say


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:20}{row.title}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog=f"rows:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="rows, or single peers such as sort/gnu (default: all rows)")
    add("--only", choices=["howdah", "peers", "missing", "none"], help="which to run; the rest keep their last results")
    add("--runs", type=int, default=3, help="timed runs of each program (default: 3)")
    add("--scale", type=float, default=1, help="multiplies every input's size (default: 1, for 1 GiB of text)")
    add("--cores", type=int, default=len(os.sched_getaffinity(0)), help="tasks at a time (default: every core)")
    add("--dir", type=Path, default=TARGET / "bench", help="holds inputs and results (default: target/bench)")
    add("--binaries", type=Path, help="use howdah and howdah-bench from this folder, and do not build them")
    add("--keep-testbed", action="store_true", help="leave MiniDFS and MinIO running, with their data, for next time")
    add("--timeout", type=int, default=1800, help="seconds after which a process is ended (default: 1800)")
    add("-D", dest="settings", action="append", default=[], metavar="KEY=VALUE", help="a setting for Howdah")
    args = parser.parse_intermixed_args()
    for name in args.rows:
        if name not in PROGRAMS:
            parser.error(f"there is no row or peer {name!r}; choose from {', '.join(PROGRAMS)}")
    if not all(0 < number < float("inf") for number in [args.runs, args.scale, args.cores, args.timeout]):
        parser.error("--runs, --scale, --cores and --timeout must be above zero")
    return args


def choose(names: list[str], only: str | None, results: Results) -> list[str]:
    def is_wanted(name: str) -> bool:
        is_missing = name not in results.latest or not results.latest[name].measure
        is_howdah = PROGRAMS[name].is_howdah
        return {None: True, "howdah": is_howdah, "peers": not is_howdah, "missing": is_missing, "none": False}[only]

    return list(dict.fromkeys(filter(is_wanted, (each for name in names for each in programs_of(name) or [name]))))


def attempt(program: Program, runner: Runner) -> Result:
    try:
        measure = program.run(runner)
    except (Failed, OSError, subprocess.CalledProcessError) as error:
        return Result(runner.cores, failure=str(error))
    if program.expected and not agree(measure.answer, expected := program.expected(runner)):
        return Result(runner.cores, failure=f"answered {measure.answer!r}, not {expected!r}")
    return Result(runner.cores, measure)


def main() -> int:
    args = parse_arguments()
    data = Workspace(args.dir.resolve() / f"scale-{args.scale:g}", args.scale)
    data.scratch.mkdir(parents=True, exist_ok=True)
    results = Results(data.folder / "results.json", args.cores)
    names = args.rows or list(ROWS)
    chosen = choose(names, args.only, results)
    needs_build = not args.binaries and any(PROGRAMS[name].is_howdah for name in chosen)
    binaries = build() if needs_build else (args.binaries or TARGET / "release").resolve()
    runner = Runner(data, binaries, args.cores, args.runs, args.timeout, args.settings)
    try:
        for name in chosen:
            result = attempt(PROGRAMS[name], runner)
            results.record(name, result)
            measure = result.measure
            figures = f"{duration(median(measure.seconds))}, {size(measure.peak_bytes)}" if measure else "FAILED:"
            say(f"{name}: {figures} {results.fault(name)}")
    finally:
        if not args.keep_testbed:
            data.stop_testbed()
        remove(data.scratch)
    rows = list(dict.fromkeys(name.split("/")[0] for name in names))
    print(f"Scale {args.scale:g}, on {args.cores} cores.\n\n{results.markdown(rows)}", end="")
    return int(any(results.fault(name) for row in rows for name in programs_of(row) if name in results.latest))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
