"""From an entry of vulkaninfo's text to the value that the driver gave. None if it may be cut."""

import re
from typing import Any

from probe_vulkan import _dump_values as values
from probe_vulkan._pasted.sections import Entry
from probecore import InputError

_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}
_NUMBER = re.compile(r"(-?[0-9]{1,20}|0x[0-9a-f]{1,16})( *+[(:].*)?")
_VERSION = re.compile(r"(1)\.([0-9]{1,2})\.([0-9]{1,3})")
_IN_BRACKETS = re.compile(r"[0-9.]++ *+\(([0-9]{1,10})\)")
_HEX_BYTES = re.compile(r"(?:[0-9a-f]{2}-?)++")
_CONFORMANCE = re.compile(r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}")
# Older releases list these beside any stage at all.
_NO_STAGES = ("SHADER_STAGE_ALL", "SHADER_STAGE_ALL_GRAPHICS")


def boolean(entry: Entry) -> bool | None:
    return _BOOLEANS.get(entry.value or "")


def number(entry: Entry | None) -> int | None:
    """What follows a number, such as its hexadecimal form, shows that it is whole."""
    if entry is None or not (found := _NUMBER.fullmatch(entry.value or "")):
        return None
    return int(found[1], 16 if "x" in found[1] else 10) if entry.is_sure or found[2] else None


def flags(entry: Entry | None) -> list[str] | None:
    """Under Vulkan's names."""
    if entry is None or (words := entry.whole_list()) is None:
        return None
    return [f"VK_{word.removeprefix('VK_')}" for word in words if word not in _NO_STAGES]


def member(key: str, code: str, entry: Entry) -> Any:
    """As `_dump_values.as_member` gives it."""
    if (value := _as_in_json(key, code, entry)) is None:
        return None
    try:
        return values.as_member(key, code, value)
    except InputError:
        return None


def _as_in_json(key: str, code: str, entry: Entry) -> object:
    text = entry.value
    if text is None:
        return flags(entry) if len(code) == 1 else entry.whole_list()
    if code.endswith("s"):
        return text if entry.is_sure else None
    if key == "conformanceVersion":
        return text if _CONFORMANCE.fullmatch(text) else None
    if code.endswith("B"):
        return list(bytes.fromhex(text.replace("-", ""))) if _HEX_BYTES.fullmatch(text) else None
    if key in ("apiVersion", "driverVersion"):
        return _packed_version(entry, text)
    if text in ("true", "false"):
        return int(text == "true")
    if text[:1].isupper():
        bare = text.removeprefix("VK_").removeprefix("PHYSICAL_DEVICE_TYPE_")
        return f"VK_PHYSICAL_DEVICE_TYPE_{bare}" if key == "deviceType" else f"VK_{bare}"
    return number(entry)


def _packed_version(entry: Entry, text: str) -> int | None:
    """Releases print the number first, last or not at all."""
    if found := _IN_BRACKETS.fullmatch(text):
        return int(found[1])
    found = _VERSION.fullmatch(text.partition("(")[0].strip())
    if found and entry.key == "apiVersion" and (entry.is_sure or "(" in text):
        major, minor, patch = map(int, found.groups())
        return major << 22 | minor << 12 | patch
    return number(entry)
