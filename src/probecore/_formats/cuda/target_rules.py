"""Whether any of a kernel's targets fits a GPU, and why not."""

from collections.abc import Sequence

from probecore._formats.cuda.device import capability_of, newest_ptx_of
from probecore._formats.cuda.targets import LTO, Code, loads
from probecore._formats.cuda.toolkits import Version, build_for, dotted, first_with_ptx, toolkits
from probecore._model.profile import DeviceProfile
from probecore._model.verdict import Tally

_NO_CAPABILITY = "Take a snapshot there with the CUDA plugin, which shows the compute capability."


def tally_cuda_code(profile: DeviceProfile, targets: Sequence[str], tally: Tally) -> None:
    """Any one of `targets` will do."""
    codes, required = [Code.parse(target) for target in targets], tuple(targets)
    device, driver = capability_of(profile), newest_ptx_of(profile)
    if profile.kernel_formats is not None and "cuda" not in profile.kernel_formats:
        tally.add(False, "target", required, (), "Choose a CUDA device.")
        return
    if device is None:
        tally.add(None, "target", required, None, _NO_CAPABILITY)
        return
    answers = {code: loads(code, device, driver) for code in codes}
    if fitting := [code for code in codes if answers[code] and not code.partial]:
        if all(code.isa for code in fitting):
            tally.notes.append(
                f"Only PTX fits ({max(fitting)}): the driver has to compile it, so the first start "
                f"is slow. Build for {_sm(device)} to avoid that."
            )
        return
    available = (str(Code(device)), *([f"ptx{dotted(driver)}"] if driver else []))
    if doubtful := [code for code in codes if answers[code] is not False]:
        tally.add(None, "target", required, available, why_in_doubt(doubtful[0], device))
    else:
        tally.add(False, "target", required, available, why_refused(codes, device, driver))


def why_in_doubt(code: Code, device: Version) -> str:
    if code.form == LTO:
        return (
            f"The code is LTO IR ({code}), which cannot be read here and which no driver loads. "
            f"It runs only if the program links it with nvJitLink. Link it for {_sm(device)}."
        )
    if code.form:
        return (
            "The code is of a kind that cannot be read here, such as Tile IR or nvcc's --concat. "
            f"Try it with `check --verify`, or build a plain cubin for {_sm(device)}."
        )
    if code.partial:
        return (
            f"Only a small part of the library has code that fits ({code}), so most of its kernels "
            f"may fail. Use a build that includes {_sm(device)} throughout."
        )
    if code.suffix not in ("", "a", "f"):
        return f"The letter `{code.suffix}` of {code} has no known rule. Build for {_sm(device)}."
    return f"The driver's version is not known, and {code} depends on it. Build for {_sm(device)}."


def why_refused(codes: list[Code], device: Version, driver: Version | None) -> str:
    rebuild = f"use a build that includes {_sm(device)}."
    too_new = [code.isa for code in codes if code.isa and loads(code, device, code.isa)]
    if too_new and driver:
        isa = min(too_new)
        row = first_with_ptx(isa)
        cuda = (
            f"{dotted(row.version)} or later ({row.branch})"
            if row
            else f"{isa[0] + 4}.{isa[1]} or later"
        )
        return (
            f"The driver knows PTX up to {dotted(driver)}, and this is PTX {dotted(isa)}. "
            f"Update to a driver for CUDA {cuda}, or {rebuild}"
        )
    if all(code.capability > device for code in codes):
        lowest = dotted(min(code.capability for code in codes))
        cause = (
            f"Compute capability {dotted(device)} is below every target (the lowest is {lowest})"
        )
    else:
        older = [code for code in codes if code.capability <= device]
        cause = _why_not(max(older, key=lambda code: code.capability), device)
    return f"{cause}: {rebuild}{_toolkit_for(device)}"


def _toolkit_for(device: Version) -> str:
    """A sentence to append, for a card that only some of today's toolkits compile for."""
    rows = [row for row in toolkits() if row.released and row.serves(device)]
    builds = [row for row in rows if row.build]
    if builds and rows[-1] is not toolkits()[-1]:
        last = rows[-1].version
        return f" That takes CUDA {last[0]} or older, as in the {build_for(last, device)} build."
    if builds and rows[0].version[0] > toolkits()[0].version[0]:
        first = dotted(rows[0].version)
        return f" That takes CUDA {first} or later, as in the {builds[0].build} build."
    return ""


def _why_not(nearest: Code, device: Version) -> str:
    name = _sm(nearest.capability) + nearest.suffix
    if nearest.suffix == "a":
        return f"Code for {name} runs on {dotted(nearest.capability)} alone"
    if nearest.suffix == "f":
        return f"Code for {name} runs only in its own family, which {dotted(device)} is not in"
    if nearest.capability[0] == device[0]:
        return f"Cubins do not pass between Tegra and other GPUs, as {name} to {dotted(device)}"
    return f"A cubin for {name} does not run on another major version, and no PTX fits"


def _sm(capability: Version) -> str:
    return "sm_{}{}".format(*capability)
