"""`probecore doctor`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from probecore._cli import status
from probecore._cli.machine import add_machine_options, read_inventory, saved_sources
from probecore._cli.terminal import print_json, printable
from probecore._doctor.report import live_report, saved_report
from probecore._model.words import human_bytes, some_of

_MOST_LINES = 59
_LONGEST_TEXT = 400
# A backtick would end the span. The others could matter to a tracker that renders it its own way.
_INERT = str.maketrans({"`": "'", "|": "\\x7c", "<": "\\x3c", ">": "\\x3e"})


def configure(parser: ArgumentParser) -> None:
    add_machine_options(parser)


def run(args: Namespace) -> int:
    if saved_sources(args):
        report = saved_report(read_inventory(args))
    else:
        report = live_report(args.backend, args.timeout, args.verify)
    if args.json:
        print_json(report)
    else:
        print("\n".join(_markdown(report)))
    return status.YES


def _code(text: object) -> str:
    """Any text as a code span, in which Markdown, HTML, links and mentions mean nothing."""
    shown = printable(str(text)).strip() or '""'
    if len(shown) > _LONGEST_TEXT:
        shown = shown[:_LONGEST_TEXT] + ".."
    return f"`{shown.translate(_INERT)}`"


def _markdown(report: dict[str, Any]) -> list[str]:
    sections = {
        "Backends": [_backend(item) for item in report["backends"]] or ["none"],
        "Devices": [_device(item) for item in report["devices"]] or ["none"],
        "Problems": _problems([{**report, "backend": "probecore"}, *report["backends"]]),
        "Cards that no backend reaches": _unreached(report["unreached"]),
        "Cards that no backend was asked about": [
            _code(f"{card['name']} at {card['id']}") for card in report["untried"]
        ],
        "GPU packages": [_package(item) for item in report["packages"]],
        "Variables": [_code(f"{item['variable']}={item['value']}") for item in report["variables"]],
    }
    sections = {title: items for title, items in sections.items() if items}
    about = [f"probecore {report['probecore']}"]
    about += [_code(report[key]) for key in ("python", "system") if report[key]]
    lines = ["## probecore doctor", ", ".join(about)]
    # The longest section gives way first.
    room = {title: len(items) for title, items in sections.items()}
    while len(lines) + 2 * len(room) + sum(room.values()) > _MOST_LINES:
        room[max(room, key=room.__getitem__)] -= 1
    for title, items in sections.items():
        if room[title] < len(items):
            shown = room[title] - 1
            items = [*items[:shown], f"and {len(items) - shown} more; `--json` has them all"]
        lines += ["", f"### {title}", *(f"- {item}" for item in items)]
    return lines


def _backend(item: dict[str, Any]) -> str:
    timing = "" if item["seconds"] is None else f" in {item['seconds']:.2f} s"
    packages = ", ".join(filter(None, [item["plugin"], *item["libraries"]]))
    line = f"{_code(item['backend'])}: {_code(item['status'])}{timing}"
    return f"{line}; {_code(packages)}" if packages else line


def _device(item: dict[str, Any]) -> str:
    memory = item["total_memory_bytes"] and human_bytes(item["total_memory_bytes"])
    driver = item["driver_version"] and f"driver {item['driver_version']}"
    facts = ", ".join(filter(None, [item["name"], item["kind"], item["api"], memory, driver]))
    line = f"{_code(some_of(item['ids']))}: {_code(facts)}"
    return f"{line}; {item['unusable']}" if item["unusable"] else line


def _package(item: dict[str, Any]) -> str:
    title = " ".join(filter(None, [item["name"], item["version"]]))
    return "; ".join([f"{_code(title)}: {item['answer']}", *map(_code, item["reasons"][:1])])


def _problems(backends: list[dict[str, Any]]) -> list[str]:
    """Every backend's first problem comes before anyone's second, in case the list is cut."""
    numbered = [
        (number, backend["backend"], problem)
        for backend in backends
        for number, problem in enumerate(backend["problems"])
    ]
    return [
        f"{_code(name)}, {_code(problem['code'])}: {_code(problem['message'])}"
        + (f" Fix: {_code(problem['fix'])}" if problem["fix"] else "")
        for _, name, problem in sorted(numbered, key=lambda item: item[0])
    ]


def _unreached(gpus: list[dict[str, Any]]) -> list[str]:
    alike: dict[tuple[str, str, str | None], list[str]] = {}
    for gpu in gpus:
        alike.setdefault((gpu["name"], gpu["explanation"], gpu["fix"]), []).append(gpu["id"])
    return [
        f"{_code(f'{name} at {some_of(addresses)}')}: {_code(explanation)}"
        + (f" Fix: {_code(fix)}" if fix else "")
        for (name, explanation, fix), addresses in alike.items()
    ]
