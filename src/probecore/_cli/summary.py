"""Printing coverage: a share for each subject, what each cause costs, and the total."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from probecore._check.check import OTHER_VALUES
from probecore._check.coverage import Coverage
from probecore._check.outcomes import Share
from probecore._check.reasons import cause_of
from probecore._cli.kernels import label
from probecore._cli.layout import print_wrapped, table
from probecore._formats.wording import amounts_in_words, label_of, need_in_words
from probecore._model.requirements import Kernel, RequiredCapabilities
from probecore._model.verdict import Verdict
from probecore._model.words import plural, some_of

_NUMBERS = ("RUNS ON", "YES", "NO", "UNKNOWN", "MACHINES", "SHARE", "ALONE")
_MOST_CONSTANTS = 12
_MOST_CAUSES = 20


def percent(count: int, whole: int) -> str:
    """Never 100% unless it is all, and never 0% unless it is none."""
    share = round(100 * count / whole)
    return "<1%" if count and not share else f"{min(share, 100 if count == whole else 99)}%"


def print_summary(
    rows: Sequence[tuple[str, Coverage]], total: Coverage, remarks: Iterable[str]
) -> None:
    """Each row is a subject, by name."""
    body = [
        [name, percent(item.yes, item.machines), *map(str, item[:3]), _main_cause(item)]
        for name, item in rows
    ]
    header = ["SUBJECT", "RUNS ON", "YES", "NO", "UNKNOWN", "MAIN CAUSE"]
    print(table(header, body, _NUMBERS, fold=("SUBJECT", "MAIN CAUSE")))
    print_total(total, len(rows), remarks)


def _main_cause(coverage: Coverage) -> str:
    """Without its namespace, which the tables below give."""
    names = (name for name in (*coverage.causes, *coverage.doubts) if name not in coverage.repeats)
    return label_of(next(names, "")).split(":", 1)[-1]


def print_total(total: Coverage, subjects: int, remarks: Iterable[str] = ()) -> None:
    if total.causes:
        _print_costs(["MISSING", "MACHINES", "SHARE", "ALONE"], total.causes, total)
        print_wrapped("ALONE counts the machines that lack nothing else.")
    if total.doubts:
        _print_costs(["CANNOT TELL", "MACHINES", "SHARE"], total.doubts, total)
    print()
    for remark in remarks:
        print_wrapped(remark, rest="  ")
    subject = "It runs" if subjects == 1 else f"All {subjects:,} run"
    print_wrapped(
        f"{subject} on {total.yes} of {plural(total.machines, 'machine')} "
        f"({percent(total.yes, total.machines)}): {total.no} no, {total.unknown} unknown.",
        style="bold",
    )


def _shown(counts: Mapping[str, int], total: Coverage) -> list[str]:
    return [name for name in counts if name not in total.repeats][:_MOST_CAUSES]


def _print_costs(header: list[str], counts: Mapping[str, int], total: Coverage) -> None:
    def row(name: str) -> list[str]:
        share = percent(counts[name], total.machines)
        return [label_of(name), str(counts[name]), share, str(total.alone.get(name, 0))]

    body = [row(name)[: len(header)] for name in _shown(counts, total)]
    print()
    print(table(header, body, _NUMBERS, fold=header[:1]))
    if more := len(counts.keys() - set(total.repeats)) - len(body):
        print_wrapped(f"and {more} more; --summary --json has them all")


def behind_the_causes(total: Coverage, verdicts: Sequence[Verdict]) -> Iterator[str]:
    """A cause in the table stands for many shortfalls. This gives their numbers, or an example."""
    for name in _shown(total.causes, total):
        found = [item for verdict in verdicts for item in verdict.missing if item.name == name]
        wanted, offered = {item.required for item in found}, {item.available for item in found}
        if not found or found[0].required is True:
            continue
        if all(_is_an_amount(name, value) for value in wanted | offered):
            most, *had = amounts_in_words(name, max(wanted), min(offered), max(offered))
            subject = "The greatest need" if len(wanted) > 1 else "The need"
            yield (
                f"{subject} is {need_in_words(name, max(wanted), most)}; the devices that fall "
                f"short have {' to '.join(dict.fromkeys(had))}."
            )
        else:
            yield f"In one case, {cause_of(found[0], is_missing=True)}."


def _is_an_amount(name: str, value: object) -> bool:
    return type(value) in (int, float) or (name == "workgroup_size" and value is not None)


def named(shares: Sequence[Share]) -> list[tuple[str, Coverage]]:
    """A library may have a row for each of several languages."""
    nothing = RequiredCapabilities()
    kernels = [
        Kernel(
            file=item.file,
            member=item.member,
            entry_point=item.entry_point,
            language=item.language,
            requires=nothing,
        )
        for item in shares
    ]
    return list(zip(labels(kernels), (item.coverage for item in shares), strict=True))


def labels(kernels: Sequence[Kernel]) -> list[str]:
    """With the language, where two would read alike."""
    counts = Counter(map(label, set(kernels)))
    return [
        f"{label(kernel)} [{kernel.language or 'not read'}]"
        if counts[label(kernel)] > 1
        else label(kernel)
        for kernel in kernels
    ]


def remarks_on(verdicts: Iterable[Verdict], kernels: Iterable[Kernel]) -> list[str]:
    """What the answers rest on and leave open, each once."""
    defaults = (text for kernel in kernels for text in kernel.requires.default_constants)
    remarks = []
    if constants := some_of(defaults, _MOST_CONSTANTS):
        remarks.append(f"This rests on the default constants {constants}. Give yours with --set.")
    phrases = [text for text in not_checked_in(verdicts) if not text.startswith(OTHER_VALUES)]
    return remarks + ([f"Not checked: {'; '.join(phrases)}"] if phrases else [])


def not_checked_in(verdicts: Iterable[Verdict]) -> list[str]:
    """A no stands whatever else was left open."""
    lists = dict.fromkeys(verdict.not_checked for verdict in verdicts if not verdict.missing)
    return list(dict.fromkeys(text for phrases in lists for text in phrases))


def coverage_record(coverage: Coverage) -> dict[str, object]:
    return {name: getattr(coverage, name) for name in coverage._fields if name != "repeats"}
