"""What is left of vulkaninfo in a text that shows none of its devices."""

import re
from collections.abc import Sequence
from itertools import pairwise

from probecore.hookspecs import report_problem

_FAILED_CALL = re.compile(r"failed with (?:VK_)?(ERROR_\w{1,60})")
_FAILURE = re.compile(
    r"(?:ERROR at )?\S{0,200}?vulkaninfo\.(?:h|c|cpp):[0-9]++:(?=.{0,80}[Ff]ailed)"
    r"|Cannot create Vulkan instance\.|(?:VK_)?ERROR_INCOMPATIBLE_DRIVER$"
)
_TITLE = re.compile(r"VULKAN ?INFO|Device Properties and Extensions *+:|VkPhysicalDevice\w++:")
_NO_DRIVER = "ERROR_INCOMPATIBLE_DRIVER"

WHOLE_OUTPUT_FIX = "Ask for the output as a file (`vulkaninfo > vulkaninfo.txt`)."


def report_remains(lines: Sequence[str]) -> bool:
    """Say why there is no device. False if vulkaninfo is not in the text."""
    texts = [text for line in lines if (text := line.strip())]
    if failures := [text for text in texts if _FAILURE.match(text)]:
        _report_failure(failures)
        return True
    if any(below[:3] in ("---", "===") and _TITLE.fullmatch(t) for t, below in pairwise(texts)):
        message = "vulkaninfo's output is cut, and no device in it can be identified"
        report_problem("damaged_text", message, WHOLE_OUTPUT_FIX)
        return True
    return False


def _report_failure(failures: Sequence[str]) -> None:
    text = " ".join(failures)
    found = _FAILED_CALL.search(text)
    cause = found[1] if found else _NO_DRIVER if _NO_DRIVER in text else None
    if cause == _NO_DRIVER:
        message = f"vulkaninfo found no usable Vulkan driver on that machine ({cause})"
    else:
        message = "vulkaninfo failed on that machine" + (f" with {cause}" if cause else "")
    fix = "Install or update the GPU's Vulkan driver there; `probecore doctor` tells what is wrong."
    report_problem("device_error", message, fix)
