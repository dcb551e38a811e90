"""Turns outputs into short answers that are equal when the outputs agree."""

import json
import math
import re
import zlib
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


def _cell(value: object) -> str:
    """Engines round a quotient to different scales, so a number keeps two decimals, or three digits if small."""
    if not re.fullmatch(r"-?\d+(\.\d+)?", text := str(value)):
        return text
    number = Decimal(text)
    return f"{number:.2f}" if abs(number) >= 100 else f"{float(number):.3g}"


def of_queries(files: Files) -> str:
    """A word for each file of rows in JSON. Neither the order of rows nor the names of columns count."""

    def word(name: str, chunks: Iterator[bytes]) -> str:
        rows = (json.loads(line, parse_float=Decimal).values() for line in b"".join(chunks).splitlines())
        lines = sorted(f"{'|'.join(map(_cell, row))}\n".encode() for row in rows)
        return f"{name}:{len(lines)}:{zlib.crc32(b''.join(lines)):08x}"

    return " ".join(word(name, chunks) for name, chunks in files)


def agree(first: str, second: str) -> bool:
    """Floats may differ by what the order of adding them explains."""
    words = first.split(), second.split()
    return len(words[0]) == len(words[1]) and all(
        a == b or ("." in a and "." in b and math.isclose(float(a), float(b), rel_tol=1e-9)) for a, b in zip(*words)
    )
