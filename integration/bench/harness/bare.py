"""What MinIO takes by itself: curl moves local files through presigned URLs, so it hashes nothing."""

from itertools import chain
from pathlib import Path

import answers
from runner import Measure, Output, Runner
from workspace import BUCKET

OUTPUT = f"s3a://{BUCKET}/output"
CURL = ["curl", "--silent", "--show-error", "--fail", "--noproxy", "*", "--parallel", "--parallel-immediate"]


def _put(r: Runner, folder: Path) -> list[str]:
    words = (("-T", str(file), r.data.presigned("PUT", f"{OUTPUT}/{file.name}")) for file in folder.iterdir())
    return [*CURL, *chain.from_iterable(words)]


def _get(r: Runner, folder: Path) -> list[str]:
    words = (("-o", "/dev/null", r.data.presigned("GET", f"{OUTPUT}/{file.name}")) for file in folder.iterdir())
    return [*CURL, "-w", "%{size_download} ", *chain.from_iterable(words)]


def upload(r: Runner) -> Measure:
    return r.run(_put(r, r.data.large_files()), Output(OUTPUT, answers.by_name))


def round_trip(r: Runner) -> Measure:
    """The text goes up and comes back. The answer is how many bytes came."""
    pieces, total = r.data.text_in_pieces(), Measure()
    for _ in range(r.runs):
        up, down = r.run(_put(r, pieces), times=1), r.run(_get(r, pieces), times=1)
        size = sum(map(int, down.answer.split()))
        total.add(Measure([up.seconds[0] + down.seconds[0]], max(up.peak_bytes, down.peak_bytes), str(size)))
        r.data.clear(OUTPUT)
    return total
