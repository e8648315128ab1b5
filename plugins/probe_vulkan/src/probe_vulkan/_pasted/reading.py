"""Another machine, from vulkaninfo's text, whole or `--summary`, as someone has pasted it."""

from collections.abc import Sequence

from probe_vulkan._pasted.facts import CUT_NAME, PrintedDevice
from probe_vulkan._pasted.failures import WHOLE_OUTPUT_FIX, report_remains
from probe_vulkan._pasted.runs import Run, runs_in
from probe_vulkan._recorded import RecordedDevice
from probecore import InputError
from probecore.hookspecs import report_problem

_IDENTIFYING = ("vendorID", "deviceID", "deviceUUID", "driverName", "driverInfo", "apiVersion")


def printed_devices(lines: Sequence[str]) -> dict[int, RecordedDevice] | None:
    """By ordinal. None if vulkaninfo is not in the text."""
    runs = [run for run in runs_in(lines) if run.devices]
    if not runs:
        return {} if report_remains(lines) else None
    fullest, *others = sorted(runs, key=lambda run: (len(run.devices), run.is_whole), reverse=True)
    devices = dict(fullest.devices)
    for run in others:
        _merge(run, devices, may_add=not fullest.is_whole)
    _report_limits(list(devices.values()), fullest.is_whole)
    has_first_loader = all(run.has_first_loader for run in runs)
    system = next((run.os for run in runs if run.os), None)
    return {
        index: RecordedDevice(
            facts._replace(
                version=(1, 0) if has_first_loader else facts.version,
                is_on_android=system == "android",
            ),
            system,
        )
        for index, (facts, _, _) in sorted(devices.items())
    }


def _merge(run: Run, devices: dict[int, PrintedDevice], may_add: bool) -> None:
    """Two runs on one machine may list its devices in different orders."""
    unclaimed = dict(devices)
    for index, device in run.devices.items():
        choices = [index, *unclaimed] if index in unclaimed else unclaimed
        match = next((at for at in choices if _may_be_one(unclaimed[at], device)), None)
        if match is not None:
            devices[match] = _combined(unclaimed.pop(match), device)
        elif may_add and index not in devices:
            devices[index] = device
        else:
            raise InputError(
                "this text has vulkaninfo's output from two machines, or from before and after a "
                f"change of driver: only one run lists this {_name(device)}; keep one of them"
            )


def _name(device: PrintedDevice) -> str:
    return str(device.facts.properties["deviceName"])


def _may_be_one(one: PrintedDevice, other: PrintedDevice) -> bool:
    ours, theirs = one.facts.properties, other.facts.properties
    return all(ours[key] == theirs[key] for key in _IDENTIFYING if key in ours and key in theirs)


def _combined(*pair: PrintedDevice) -> PrintedDevice:
    def worth(device: PrintedDevice) -> tuple[bool, bool, int]:
        facts = device.facts
        size = len(facts.properties) + len(facts.features) + len(facts.formats)
        return not device.is_summary, not device.has_lost_facts, size

    poorer, richer = sorted(pair, key=worth)
    properties = poorer.facts.properties | richer.facts.properties
    if _name(richer).endswith(CUT_NAME):
        properties["deviceName"] = max(_name(poorer), _name(richer), key=len)
    return richer._replace(facts=richer.facts._replace(properties=properties))


def _report_limits(devices: Sequence[PrintedDevice], is_whole: bool) -> None:
    if not is_whole:
        message = "vulkaninfo's output is not whole, so devices and facts may be missing"
        report_problem("damaged_text", message, WHOLE_OUTPUT_FIX)
    elif any(device.has_lost_facts for device in devices):
        message = "vulkaninfo's output is cut or wrapped, so some facts are unknown"
        report_problem("damaged_text", message, WHOLE_OUTPUT_FIX, may_hide_devices=False)
    is_summary = any(device.is_summary for device in devices)
    if is_summary:
        message = "vulkaninfo's summary shows no features, limits or memory, nor where it ends"
        fix = "Ask for vulkaninfo's whole output, or for `probecore snapshot`."
    else:
        formats = "" if all(device.facts.formats for device in devices) else "image formats, "
        message = f"vulkaninfo's text shows no {formats}compute units or features newer than itself"
        fix = "Ask for `probecore snapshot`."
    report_problem("from_text", message, fix, may_hide_devices=is_summary or None)
