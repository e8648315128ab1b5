"""What `nvidia-smi -q` prints, as text and as XML."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from probe_cuda._pasted.listings import ADDRESS, CUDA, DRIVER, UUID, Listing, Sighting, address_of
from probe_cuda._pasted.margins import on_one_line, with_cuts_marked

_MODES = "Default|Exclusive_Process|Prohibited"


class _Layout(NamedTuple):
    """Patterns. Each but `title` has one group, which is the value."""

    title: str
    card: str
    fields: Mapping[str, str]


_TEXT = _Layout(
    title=r"^=+NVSMI LOG",
    card=rf"^GPU ({ADDRESS})",
    fields={
        # Newer versions add that the line is deprecated.
        "driver": rf"^(?:Driver|KMD) Version : ({DRIVER})(?:$| )",
        "cuda": rf"^CUDA (?:UMD )?Version : ({CUDA})(?:$| )",
        "count": r"^Attached GPUs : ([0-9]{1,3})$",
        "name": r"^Product Name : (.{1,100})$",
        "uuid": rf"^GPU UUID : GPU-({UUID})",
        "pci_ids": r"^Device Id : 0x([0-9A-Fa-f]{8})",
        "memory": r"^FB Memory Usage\nTotal : ([0-9]{1,7}) MiB",
        "reserved": r"^FB Memory Usage\nTotal .*\nReserved : ([0-9]{1,7}) MiB",
        "mode": rf"^Compute Mode : ({_MODES})",
        "mig": r"^MIG Mode\nCurrent : (Enabled|Disabled)",
    },
)
# A paste is seldom a whole document, so an XML parser would refuse it.
_XML = _Layout(
    title="<nvidia_smi_log>",
    card=rf'<gpu ?id="({ADDRESS})"',
    fields={
        "driver": rf"<(?:driver|kmd)_version>({DRIVER})(?:</| )",
        "cuda": rf"<cuda_(?:umd_)?version>({CUDA})(?:</| )",
        "count": "<attached_gpus>([0-9]{1,3})</",
        "name": "<product_name>([^<]{1,100})</",
        "uuid": f"<uuid>GPU-({UUID})",
        "pci_ids": "<pci_device_id>([0-9A-Fa-f]{8})",
        "memory": "<fb_memory_usage> ?<total>([0-9]{1,7}) ?MiB",
        "reserved": "<fb_memory_usage> ?<total>[^<]{1,20}</total> ?<reserved>([0-9]{1,7}) ?MiB",
        "mode": f"<compute_mode>({_MODES})",
        "mig": "<current_mig>(Enabled|Disabled)",
    },
)
_TEXT_START = re.compile(rf"\s*(?:=+NVSMI LOG|GPU {ADDRESS}\s*$|Attached GPUs\s+:)")
_XML_START = re.compile(r"\s*<(?:nvidia_smi_log>|gpu id=|\?xml.*<nvidia_smi_log>)")
_OWN_LINE = re.compile(rf"\s+[A-Z]|[A-Z][^:]{{1,60}} :|GPU {ADDRESS}|MIG Mode|Driver Model|FB Mem")


def queries_in(lines: Sequence[str]) -> Iterator[Listing]:
    for block in _blocks(lines, _TEXT_START):
        yield from _read("\n".join(with_cuts_marked(block, _OWN_LINE.match)), _TEXT)
    for block in _blocks(lines, _XML_START):
        for listing in _read(on_one_line(block), _XML):
            cards = [c._replace(name=c.name and html.unescape(c.name)) for c in listing.cards]
            yield listing._replace(cards=cards)


def _blocks(lines: Sequence[str], start: re.Pattern[str]) -> Iterator[list[str]]:
    """From a line that only this output has, to the next fence."""
    block: list[str] = []
    for line in (*lines, "```"):
        if line == "```" and block:
            yield block
            block = []
        elif block or start.match(line):
            block.append(line)


def _read(text: str, layout: _Layout) -> Iterator[Listing]:
    for output in filter(str.strip, re.split(f"(?={layout.title})", text, flags=re.MULTILINE)):
        head, *rest = re.split(layout.card, output, flags=re.MULTILINE)
        about, sections = _values(head, layout), [_values(item, layout) for item in rest[1::2]]
        is_whole = about.get("count") == str(len(sections))
        cards = [
            _card(index if is_whole else None, address, values)
            for index, (address, values) in enumerate(zip(rest[::2], sections, strict=True))
        ]
        if cards or re.match(layout.title, output):
            # The driver model does not tell the system, since WSL shows that of Windows too.
            yield Listing(cards, is_whole, about.get("driver"), about.get("cuda"))


def _values(text: str, layout: _Layout) -> dict[str, str]:
    found = {name: re.search(form, text, re.MULTILINE) for name, form in layout.fields.items()}
    return {name: match[1] for name, match in found.items() if match}


def _card(index: int | None, address: str, values: Mapping[str, str]) -> Sighting:
    name = values.get("name", "N/A")
    return Sighting(
        number=index,
        name=None if name.startswith(("N/A", "Unknown Error", "GPU is lost")) else name,
        address=address_of(address),
        uuid=values.get("uuid"),
        pci_ids=int(values["pci_ids"], 16) if "pci_ids" in values else None,
        memory_mib=int(values["memory"]) if "memory" in values else None,
        reserved_mib=int(values["reserved"]) if "reserved" in values else None,
        compute_mode=values.get("mode", "").lower() or None,
        is_split=values["mig"] == "Enabled" if "mig" in values else None,
    )
