"""Reading other tools' dumps, through the plugins that know them."""

import os
from collections.abc import Sequence
from functools import partial

from probecore._bus.attaching import with_hardware
from probecore._bus.linux import LinuxSurveyor
from probecore._bus.survey import Survey
from probecore._discovery.plugins import installed
from probecore._hardware.assembling import assemble
from probecore._model.deadline import DEFAULT_TIMEOUT, Deadline
from probecore._model.errors import InputError, UnclaimedDump
from probecore._model.installed import Plugin
from probecore._model.inventory import Host, Inventory
from probecore._workers.asking import Supervisor
from probecore._workers.findings import Findings
from probecore._workers.messages import ReadDump
from probecore._workers.threads import run_in_threads


def read_dumps(paths: Sequence[str]) -> list[Inventory | InputError]:
    """For each path, its machine or the reason why there is none."""
    with Supervisor(installed()) as supervisor:

        def offer_all(plugin: Plugin) -> list[Findings]:
            worker = supervisor.worker(plugin)
            tasks = (ReadDump(os.path.realpath(path)) for path in paths)
            answers = (worker.ask(task, Deadline(DEFAULT_TIMEOUT)) for task in tasks)
            return [Findings(plugin.name).take_all(events) for events in answers]

        plugins = supervisor.installed.backends.values()
        by_plugin = run_in_threads([partial(offer_all, plugin) for plugin in plugins])
    return [
        _combine([findings[index] for findings in by_plugin], _survey(path))
        for index, path in enumerate(paths)
    ]


def _survey(path: str) -> Survey | None:
    is_a_tree = os.path.isdir(os.path.join(path, "sys"))
    return LinuxSurveyor(path).survey() if is_a_tree else None


def _combine(findings: Sequence[Findings], survey: Survey | None) -> Inventory | InputError:
    failures = {item.backend: item.failure for item in findings if item.failure}
    refusals = [failure.message for failure in failures.values() if failure.code == "bad_input"]
    hosts = [item.host for item in findings if item.host]
    # A tree has many parts, and a damaged one costs only itself.
    if survey is not None and (hosts or survey.cards is not None):
        reports = [item.report() for item in findings if item.listed or item.failure]
        return with_hardware(assemble(_host_of([*hosts, Host(os="linux")]), reports), survey)
    if refusals:
        return InputError(refusals[0])
    if hosts:
        return assemble(_host_of(hosts), [item.report() for item in findings if item.listed])
    if survey is not None and survey.problems:
        return InputError(survey.problems[0].message)
    return UnclaimedDump("".join(f"; {n} failed: {item.message}" for n, item in failures.items()))


def _host_of(hosts: Sequence[Host]) -> Host:
    return Host(
        os=next((host.os for host in hosts if host.os), None),
        architecture=next((host.architecture for host in hosts if host.architecture), None),
        libc=next((host.libc for host in hosts if host.libc), None),
    )
