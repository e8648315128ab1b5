"""A library's embedded modules, of which there may be thousands, as totals."""

from collections import Counter
from collections.abc import Sequence

from probecore._check.reasons import cause_of
from probecore._cli.columns import Rows, columns_of, joined
from probecore._cli.layout import print_wrapped
from probecore._cli.module_needs import library_of
from probecore._cli.reasons import STYLES
from probecore._formats.overlaps import root_causes
from probecore._model.verdict import Shortfall, Verdict

_MOST_REASONS = 5


def print_module_verdicts(rows: Rows, several_hosts: bool) -> None:
    """`rows` are those of one library. Devices with equal totals are given together."""
    modules: dict[int | None, list[int]] = {}
    for number, (kernel, _) in enumerate(rows):
        modules.setdefault(kernel.offset, []).append(number)
    alike: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for name, column in columns_of(rows, several_hosts):
        asked = (
            [v for n in numbers if (v := column[n]) is not None] for numbers in modules.values()
        )
        alike.setdefault(_totals(list(filter(None, asked))), []).append(name)
    for (answer, counts, reasons), names in alike.items():
        heading = f"{answer}: {library_of(rows[0][0])} on {joined(names)}"
        print_wrapped(heading, rest="    ", style=STYLES[answer])
        for line in (counts, *reasons):
            print_wrapped(line, first="  ", rest="    ")


def _totals(modules: Sequence[Sequence[Verdict]]) -> tuple[str, str, tuple[str, ...]]:
    """The answer, the counts and the commonest reasons. A library may choose among its modules."""
    kinds = {tuple(map(id, verdicts)): verdicts for verdicts in modules}
    answers: Counter[str] = Counter()
    causes: Counter[tuple[str, str]] = Counter()
    examples: dict[tuple[str, str], dict[Shortfall, None]] = {}
    for key, count in Counter(tuple(map(id, verdicts)) for verdicts in modules).items():
        missing = [item for verdict in kinds[key] for item in verdict.missing]
        shortfalls = missing or [item for verdict in kinds[key] for item in verdict.unknown]
        answers["no" if missing else "unknown" if shortfalls else "yes"] += count
        word = "no" if missing else "unknown"
        for name in sorted(root_causes({item.name for item in shortfalls})):
            causes[word, name] += count
            same = (item for item in shortfalls if item.name == name)
            examples.setdefault((word, name), {}).update(dict.fromkeys(same))
    reasons = [
        _reason(cause[0], count, list(examples[cause]))
        for cause, count in causes.most_common(_MOST_REASONS)
    ]
    if len(causes) > _MOST_REASONS:
        reasons.append(f"and {len(causes) - _MOST_REASONS} more; --json has each module")
    others = "".join(f"; {answers[key]:,} {key}" for key in ("no", "unknown") if answers[key])
    counts = f"{answers['yes']:,} of {len(modules):,} modules run{others}"
    return next(iter(answers)) if len(answers) == 1 else "unknown", counts, tuple(reasons)


def _reason(word: str, count: int, shortfalls: Sequence[Shortfall]) -> str:
    first, *others = shortfalls
    cause = cause_of(first, is_missing=word == "no") + ("; others are like it" if others else "")
    return f"{word} for {count:,}: {cause}. {first.fix or ''}"
