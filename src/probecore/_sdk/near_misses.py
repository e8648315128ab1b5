"""What a file that `--from` cannot use looks like, and what would work."""

import re
from collections.abc import Container

from probecore._storage.pasted import LARGEST_PASTE

WHAT_WORKS = (
    "Give the file that `probecore snapshot` writes, the text of nvidia-smi, rocminfo, vulkaninfo, "
    "lscpu or torch's collect_env, a Vulkan Profiles file, or a folder with proc/ and sys/"
)

_KERNEL_CODE = "Code goes before --from, as in `probecore check FILE --from MACHINE`"
_OTHER_ARCHIVE = "Unpack it first: only gzip, xz, tar and zip are read"
_BY_FIRST_BYTES = (
    (rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", "a picture", "Paste the text itself into a file"),
    (rb"%PDF|\{\\rtf", "a formatted document", "Save it as plain text"),
    (rb"\x7fELF|MZ.*\0|!<arch>|\x03\x02\x23\x07|\x50\xed\x55\xba", "compiled code", _KERNEL_CODE),
    (rb"\x28\xb5\x2f\xfd|BZh.1AY|7z\xbc|Rar!", "another kind of archive", _OTHER_ARCHIVE),
    (rb"\s*<(?i:!doctype html|html)", "a web page", "Save the text of the report, not the page"),
)
# A line of the tool's, its name, and the backend whose plugin reads it.
_READ_BY_PLUGINS = (
    (r"NVIDIA-SMI [0-9]|NVSMI LOG|<nvidia_smi_log>", "nvidia-smi's output", "cuda"),
    (r"HSA Agents|ROCk module", "rocminfo's output", "rocm"),
    (r"Vulkan Instance Version", "vulkaninfo's output", "vulkan"),
    (r"VkPhysicalDevice|\"VkPhysical", "a Vulkan Profiles file or report", "vulkan"),
    (r"Is debug build", "the output of torch's collect_env", "cpu"),
    (r"CPU op-mode|On-line CPU|^processor\s{1,9}:", "lscpu's output, or /proc/cpuinfo", "cpu"),
)
_OTHER_TEXTS = (
    (r"ROCm System Management Interface|AMD-SMI", "rocm-smi's or amd-smi's output", "rocminfo"),
    (r"^Number of platforms", "clinfo's output", "vulkaninfo, nvidia-smi or rocminfo"),
    (r"VGA compatible controller|3D controller", "lspci's output", "nvidia-smi or rocminfo"),
    (r"DxDiag Version", "DxDiag's report", "nvidia-smi or vulkaninfo"),
    (r"Cuda compilation tools", "nvcc's version, which is not the driver's", "nvidia-smi"),
    (r"^name, |, driver_version", "a query of nvidia-smi in CSV", "nvidia-smi -q"),
    (r"^NAME +KIND |^#* ?probecore [0-9]", "probecore's output for people", "probecore snapshot"),
)
_SOURCE_CODE = r"^\.version [0-9]|^#version [0-9]|@compute|__global__ "
_LOADER_NOISE = r"^(WARNING|ERROR): \[Loader|XDG_RUNTIME_DIR|'DISPLAY' environment"


def near_miss(data: bytes, text: str, backends: Container[str]) -> str | None:
    """A sentence or two, if we know the kind of file.

    `text` is the `pasted_text` of `data`, and `backends` are those that are installed.
    """
    for start, kind, advice in _BY_FIRST_BYTES:
        if re.match(start, data[:64], re.DOTALL):
            return f"it looks like {kind}. {advice}"
    if data.startswith(b"PK") and b"[Content_Types].xml" in data:
        return "it looks like a formatted document. Save it as plain text"
    if data.startswith(b"PK"):
        return f"it looks like a package. {_KERNEL_CODE}"
    if len(data) > LARGEST_PASTE:
        return f"it is no snapshot, and is past the limit of {LARGEST_PASTE >> 20} MiB for a text"

    def shows(pattern: str) -> bool:
        return bool(re.search(pattern, text, re.MULTILINE))

    for pattern, kind, backend in _READ_BY_PLUGINS:
        if shows(pattern) and backend not in backends:
            return f"it looks like {kind}. Install the plugin probe_{backend}, which reads that"
    if text.lstrip().startswith("{"):
        is_a_report = any(shows(line) for line, kind, _ in _READ_BY_PLUGINS if "output" in kind)
        return "it looks like JSON around a text. Give the text itself" if is_a_report else None
    for pattern, kind, _ in _READ_BY_PLUGINS:
        if shows(pattern):
            return f"it looks like {kind}, but cut or changed too much. Ask for it whole, as a file"
    for pattern, kind, better in _OTHER_TEXTS:
        if shows(pattern):
            return f"it looks like {kind}, which no plugin reads. Ask for that of {better}"
    if lost := re.match(r"(?:pdsh@\S+|clush): \S+ (.{1,100})", text):
        return f"this host gave no output ({lost[1]})"
    if shows(_SOURCE_CODE):
        return f"it looks like a kernel. {_KERNEL_CODE}"
    if shows(_LOADER_NOISE):
        return (
            "it looks like the warnings of `vulkaninfo --json`, which writes a file of its own. "
            "Give that file, VP_VULKANINFO_*.json, or the output of plain vulkaninfo"
        )
    return None
