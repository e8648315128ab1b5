"""What a text may hold beside prose: JSON, and the output of several hosts."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from probecore._storage.documents import NotJson

_SNAPSHOT_START = re.compile(r'(?=\{\s{0,40}"format"\s{0,40}:\s{0,40}[0-9])')
_OBJECT_START = re.compile(r'^ {0,8}(?=\{\s{0,40}")', re.MULTILINE)
# As pdsh, clush and `srun --label` write it.
_HOST_PREFIX = re.compile(r" {0,4}([\w.-]{1,64}):(?: |$)")
_LOST_HOST = re.compile(r"(?:pdsh@\S{1,64}|clush): ([\w.-]{1,64}): ")
_MOST_FAILURES = 20  # each costs a pass over the text
_FEWEST_LINES_OF_A_HOST = 4


def snapshots_in(text: str) -> Iterator[bytes | NotJson]:
    """Each object that starts as ours do, or why it does not end."""
    return _objects(text, _SNAPSHOT_START)


def largest_json_in(text: str) -> bytes | None:
    """None too if the text is nothing else."""
    found = list(_objects(text, _OBJECT_START))
    whole = [item for item in found if isinstance(item, bytes)]
    # The objects after a break are likely to be parts of the broken one.
    largest = max(whole, key=len) if whole and len(whole) == len(found) else None
    return None if largest == text.strip().encode() else largest


def _objects(text: str, opening: re.Pattern[str]) -> Iterator[bytes | NotJson]:
    place = failures = 0
    while failures < _MOST_FAILURES and (found := opening.search(text, place)):
        start = found.end()
        try:
            _, place = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            place, failures = max(start + 1, getattr(error, "pos", 0)), failures + 1
            where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
            yield NotJson(f"the snapshot in it is cut or wrapped{where}. Ask for it as a file")
        else:
            yield text[start:place].encode()


def by_host(text: str) -> dict[str, bytes]:
    """Each host's lines without their prefix, if most lines start with the name of a host."""
    lines = [line for line in text.split("\n") if line.strip()]
    hosts: dict[str, list[str]] = {}
    for line in lines:
        if (found := _HOST_PREFIX.match(line)) and not _LOST_HOST.match(line):
            hosts.setdefault(found[1], []).append(line[found.end() :] + "\n")
    # A word that starts only a few lines is a key, unless it is named like another host.
    shapes = Counter(map(_shape, hosts))
    hosts = {
        name: own
        for name, own in hosts.items()
        if len(own) >= _FEWEST_LINES_OF_A_HOST or shapes[_shape(name)] > 1
    }
    if sum(map(len, hosts.values())) * 2 <= len(lines):
        return {}
    for lost in filter(None, map(_LOST_HOST.match, lines)):
        hosts.setdefault(lost[1], [lost.string])
    return {name: "".join(own).encode() for name, own in hosts.items()}


def _shape(name: str) -> str:
    return re.sub("[0-9]+", "#", name)
