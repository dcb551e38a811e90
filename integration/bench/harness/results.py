"""The latest result of each program, kept in a file, and the tables made of them."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from answers import agree
from programs import PROGRAMS
from rows import ROWS, duration, programs_of, size
from runner import Measure

VERSION = 1


@dataclass
class Result:
    cores: int
    measure: Measure | None = None
    failure: str = ""


def _table(header: list[str], lines: Iterator[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *lines])


class Results:
    def __init__(self, file: Path, cores: int) -> None:
        self.file = file
        stored: Any = json.loads(file.read_text()) if file.exists() else {"version": VERSION, "results": {}}
        if stored["version"] != VERSION or any(result["cores"] != cores for result in stored["results"].values()):
            raise SystemExit(f"{file} is from another version or number of cores; remove it, or pass another --dir")
        self.latest = {
            name: Result(cores, result["measure"] and Measure(**result["measure"]), result["failure"])
            for name, result in stored["results"].items()
            if name in PROGRAMS
        }

    def record(self, name: str, result: Result) -> None:
        self.latest[name] = result
        unfinished = self.file.with_suffix(".new")
        results = {name: asdict(result) for name, result in self.latest.items()}
        unfinished.write_text(json.dumps({"version": VERSION, "results": results}, indent=1))
        unfinished.replace(self.file)

    def _measure(self, name: str) -> Measure | None:
        return self.latest[name].measure if name in self.latest else None

    def _beyond(self, name: str, baseline: str) -> Measure | None:
        own, base = self._measure(name), self._measure(baseline) if baseline else Measure([0])
        return replace(own, seconds=[time - median(base.seconds) for time in own.seconds]) if own and base else None

    def _quickest(self, names: tuple[str, ...]) -> Measure | None:
        """A peer's best configuration is known only once all of them are measured."""
        measures = [measure for name in names if (measure := self._measure(name))]
        return min(measures, key=lambda measure: median(measure.seconds)) if len(measures) == len(names) else None

    def _others(self, name: str) -> dict[str, bool]:
        """Whether each other program that has answered the same question agrees."""
        own = self._measure(name)
        return {
            other: agree(own.answer, measure.answer)
            for other, program in PROGRAMS.items()
            if own and other != name and program.question == PROGRAMS[name].question
            if (measure := self._measure(other))
        }

    def fault(self, name: str) -> str:
        differing = [other for other, agrees in self._others(name).items() if not agrees]
        return f"DIFFERS from {', '.join(differing)}" if differing else self.latest[name].failure

    def _measures(self, rows: list[str]) -> Iterator[list[str]]:
        for row in rows:
            names = [name for name in programs_of(row) if name in self.latest]
            for name in names:
                start = [ROWS[row].title if name == names[0] else "", PROGRAMS[name].label]
                if not (measure := self._measure(name)):
                    yield [*start, "", "", "", "", f"FAILED: {self.fault(name)}"]
                    continue
                checked = self._others(name) or PROGRAMS[name].expected
                notes = [self.fault(name), measure.note, "" if checked else "no other answer to compare"]
                times = measure.seconds
                spread = f"{duration(min(times))} to {duration(max(times))}"
                figures = [duration(median(times)), spread, str(len(times)), size(measure.peak_bytes)]
                yield [*start, *figures, "; ".join(filter(None, notes))]

    def _targets(self, rows: list[str]) -> Iterator[list[str]]:
        for row in rows:
            for index, target in enumerate(ROWS[row].targets):
                own, other = self._beyond(row, target.baseline), self._quickest(target.against or (row,))
                verdict = ["not measured", ""]
                if own and other:
                    figure, met = target.judge(own, other)
                    verdict = [figure, "yes" if met and not self.fault(row) else "**no**"]
                    verdict[1] = verdict[1] if target.is_judged else ""
                yield ["" if index else ROWS[row].title, target.wanted, *verdict]

    def _parts(self, rows: list[str]) -> Iterator[str]:
        for row in rows:
            suites = {name: it.parts for name in programs_of(row) if (it := self._measure(name)) and it.parts}
            if queries := next(iter(suites.values()), None):
                lines = ([query, *(duration(median(it[query])) for it in suites.values())] for query in queries)
                yield _table([ROWS[row].title, *(PROGRAMS[name].label for name in suites)], lines)

    def markdown(self, rows: list[str]) -> str:
        targets = _table(["Job", "Target", "Measured", "Met"], self._targets(rows))
        header = ["Job", "Program", "Median time", "Range", "Runs", "Peak memory", "Notes"]
        measures = _table(header, self._measures(rows))
        return "\n".join([targets, measures, *self._parts(rows)])
