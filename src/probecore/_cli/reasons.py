"""Printing why a verdict is what it is."""

from probecore._check.reasons import sentence_of
from probecore._cli.layout import print_wrapped
from probecore._model.verdict import Verdict

STYLES = {"yes": "green", "no": "red", "unknown": "yellow"}


def print_reasons(verdict: Verdict) -> None:
    for is_missing, shortfalls in ((True, verdict.missing), (False, verdict.unknown)):
        by_fix: dict[str | None, list[str]] = {}
        for item in shortfalls:
            by_fix.setdefault(item.fix, []).append(sentence_of(item, is_missing))
        # Those without a fix come last, or they would seem to share the next one's.
        for fix, sentences in sorted(by_fix.items(), key=lambda pair: not pair[0]):
            for sentence in sentences:
                print_wrapped(sentence, first="  ", rest="    ")
            if fix:
                print_wrapped(fix, first="    Fix: ", rest="         ")
    for note in verdict.notes:
        print_wrapped(note, first="  note: ", rest="    ")
