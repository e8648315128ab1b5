"""Which file each loaded inventory came from.

A file may name this very host and have no date. A field would make its inventory unequal to the one
that was written, so its `Host` is remembered instead. Shallow copies share that; pickles do not.
"""

import weakref

_sources: dict[int, str] = {}


def remember_source(host: object, source: str) -> None:
    _sources[id(host)] = source
    weakref.finalize(host, _sources.pop, id(host), None)


def source_of(host: object) -> str | None:
    return _sources.get(id(host))
