"""Linux machines as files, for the CPU plugin to read."""

from pathlib import Path

from archspec.cpu import TARGETS

from probe_cpu._hooks import read_dump
from probecore.hookspecs import Dump

CPU = "sys/devices/system/cpu"
NODE = "sys/devices/system/node"
ARMV8 = "fp asimd evtstrm aes pmull sha1 sha2 crc32"


def flags_of(target, less="", more=""):
    return " ".join(sorted({*TARGETS[target].features, *more.split()} - {*less.split()}))


def x86_cpuinfo(vendor, family, model, flags, name="Acme", stepping=0):
    return (
        f"processor : 0\nvendor_id : {vendor}\ncpu family : {family}\nmodel : {model}\n"
        f"model name : {name}\nstepping : {stepping}\nflags : lm {flags}\n"
    )


def arm_cpuinfo(*cores, flags=ARMV8):
    """Each core is its implementer and part."""
    return "".join(
        f"processor : {cpu}\nFeatures : {flags}\nCPU implementer : {implementer:#x}\n"
        f"CPU part : {part:#05x}\n\n"
        for cpu, (implementer, part) in enumerate(cores)
    )


def read_machine(folder: Path, cpuinfo, files=None):
    """The descriptor and the profile. With a sys/, the files are copies and not pastes."""
    (folder / "sys").mkdir(parents=True, exist_ok=True)
    for name, text in {"proc/cpuinfo": cpuinfo, **(files or {})}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    return read_dump(Dump(folder)).devices[0]
