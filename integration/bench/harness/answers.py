"""Turns outputs into short answers that are equal when the outputs agree."""

import json
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import chain

Files = Iterable[tuple[str, Iterator[bytes]]]


def _checksum(chunks: Iterable[bytes]) -> str:
    size = crc = 0
    for chunk in chunks:
        size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return f"{size} crc:{crc:08x}"


def _contents(files: Files) -> Iterator[bytes]:
    return chain.from_iterable(chunks for _, chunks in files)


def in_order(files: Files) -> str:
    return _checksum(_contents(files))


def in_any_order(files: Files) -> str:
    return _checksum(sorted(b"".join(_contents(files)).splitlines(keepends=True)))


def by_name(files: Files) -> str:
    return _checksum(f"{name} {_checksum(chunks)}\n".encode() for name, chunks in files)


def tenth_of_counts(files: Files) -> str:
    """What `in_any_order` gives for the word counts of one copy, from those of ten."""
    lines = b"".join(_contents(files)).replace(b"0\n", b"\n").splitlines(keepends=True)
    return _checksum(sorted(lines))


def tenth_of_lines(files: Files) -> str:
    """What `in_order` gives for one copy sorted, from ten copies sorted."""

    def one_of_each_ten() -> Iterator[bytes]:
        rest = b""
        for chunk in _contents(files):
            lines = (rest + chunk).split(b"\n")
            whole = (len(lines) - 1) // 10 * 10
            firsts = lines[0:whole:10]
            if any(lines[copy:whole:10] != firsts for copy in range(1, 10)):
                yield b"not ten equal lines"
            yield b"\n".join([*firsts, b""])
            rest = b"\n".join(lines[whole:])
        yield rest

    return _checksum(one_of_each_ten())


def of_queries(files: Files) -> str:
    """Words for each file of rows in JSON. Neither the order of rows nor the names of columns count.

    Engines round a quotient in different ways, so fractions stay out of the checksum, and are summed by column.
    """

    def words(name: str, chunks: Iterator[bytes]) -> str:
        lines, sums = [], defaultdict[int, Decimal](Decimal)
        for line in b"".join(chunks).splitlines():
            cells = [str(value) for value in json.loads(line, parse_float=Decimal).values()]
            for column, cell in enumerate(cells):
                if re.fullmatch(r"-?\d+(\.\d+)?(E\+\d+)?", cell):
                    is_whole = (number := Decimal(cell)) == int(number)
                    cells[column] = str(int(number)) if is_whole else ""
                    sums[column] += 0 if is_whole else number
            lines.append(f"{'|'.join(cells)}\n".encode())
        totals = "".join(f" ~{total:f}" for _, total in sorted(sums.items()))
        return f"{name}:{len(lines)}:{zlib.crc32(b''.join(sorted(lines))):08x}{totals}"

    return " ".join(words(name, chunks) for name, chunks in files)


def _are_close(a: str, b: str) -> bool:
    if a.startswith("~") and b.startswith("~"):
        return abs(Decimal(a[1:]) - Decimal(b[1:])) < Decimal("0.00001")
    return "~" not in a + b and "." in a and "." in b and math.isclose(float(a), float(b), rel_tol=1e-9)


def agree(first: str, second: str) -> bool:
    """Floats may differ by what the order of adding them explains, and sums of fractions by their rounding."""
    words = first.split(), second.split()
    return len(words[0]) == len(words[1]) and all(a == b or _are_close(a, b) for a, b in zip(*words))
