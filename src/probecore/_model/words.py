"""Values in words, for people."""

import itertools
from collections.abc import Iterable

# Each with its seconds, and the count at which the next takes over.
_TIME_UNITS = (
    ("us", 1e-6, 1000),
    ("ms", 1e-3, 1000),
    ("s", 1, 120),
    ("min", 60, 120),
    ("h", 3600, 48),
    ("days", 86400, 1000),
)


def spell(value: object, separator: str = ", ") -> str:
    """Any JSON value. `separator` goes between the items of a list."""
    match value:
        case None:
            return "unknown"
        case bool():
            return "yes" if value else "no"
        case list() | tuple():
            return separator.join(map(spell, value)) or "none"
        case dict():
            return "(" + ", ".join(f"{key} {spell(item)}" for key, item in value.items()) + ")"
    return str(value) or "none"


def human_bytes(count: int | None) -> str:
    if count is None:
        return "?"
    size, unit = float(min(count, 1 << 99)), "B"
    for larger in ("KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1024:
            break
        size, unit = size / 1024, larger
    return f"{size:.1f}".removesuffix(".0") + f" {unit}"


def bytes_apart(*counts: int) -> list[str]:
    """In units, unless rounding would make two different sizes read alike."""
    rounded = [human_bytes(count) for count in counts]
    return rounded if len({*rounded}) == len({*counts}) else [f"{n:,} bytes" for n in counts]


def truncation(noun: str, size: int, needed: int) -> str:
    return "the {} is truncated: it has {} of at least {}".format(noun, *bytes_apart(size, needed))


def human_duration(seconds: float) -> str:
    """To three digits."""
    for unit, size, most in _TIME_UNITS:
        if (count := float(f"{seconds / size:.3g}")) < most:
            return f"{count:.3f}".rstrip("0").removesuffix(".") + f" {unit}"
    return f"{count:,.0f} days"


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def some_of(names: Iterable[str], most: int = 3) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - most} more" if len(unique) > most else ""
    return ", ".join(unique[:most]) + more


def encodable_text(text: str) -> str:
    """Paths and drivers' words need not be UTF-8, and then hold lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def spell_cpus(cpus: Iterable[int]) -> str:
    """As the kernel writes them, and `taskset -c` takes them: `0-3,8`."""
    runs = itertools.groupby(enumerate(sorted(cpus)), lambda pair: pair[1] - pair[0])
    spans = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if len(span) > 1 else str(span[0]) for span in spans)
