"""Helpers that tests import. Fixtures are in conftest.py."""

import glob
import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tarfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
PROBECORE = shutil.which(
    "probecore",
    path=os.pathsep.join([os.path.dirname(sys.executable), sysconfig.get_path("scripts")]),
)
UNDER_WINE = sys.platform == "win32" and "WINEPREFIX" in os.environ
# A hang costs a test its whole timeout, but a healthy worker on a busy machine must answer in it.
SHORT_TIMEOUT = 15 if UNDER_WINE else 6

# Source for plugins. PyDLL keeps the interpreter lock, as a driver does while it is being loaded.
if sys.platform == "win32":
    C_LIBRARY, HANG = "ctypes.CDLL('ucrtbase')", "ctypes.PyDLL('kernel32').Sleep(300_000)"
else:
    C_LIBRARY, HANG = "ctypes.CDLL(None)", "ctypes.PyDLL(None).sleep(300)"
# On Windows ctypes catches its own faults, and _sigsegv is none. Python 3.15 has no _read_null.
SEGFAULT = "import faulthandler; faulthandler." + (
    "_read_null()" if sys.version_info < (3, 15) else "_sigsegv()"
)


def need(found, what):
    """Skip without something that a full run has. In CI that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def need_program(name):
    if sys.platform == "win32" and not shutil.which(name):  # CI has these tools for Linux only
        pytest.skip(f"needs the program {name}")
    return need(shutil.which(name), f"the program {name}")


def lavapipe_manifest():
    manifests = glob.glob(f"/usr/share/vulkan/icd.d/lvp_icd*{os.uname().machine}.json")
    manifests += glob.glob("/usr/share/vulkan/icd.d/lvp_icd.json")
    return need(manifests, "lavapipe (mesa-vulkan-drivers)")[0]


def reference_data(folder):
    """Other people's machines are not ours to ship; they lie beside the checkout, if anywhere."""
    path = ROOT.parent / "shared" / "data" / folder
    need(path.exists(), f"the reference data in {path}")
    return path


def unpack_reference(archive, folder):
    """`archive` is a path within the reference data."""
    with tarfile.open(reference_data(archive)) as members:
        members.extraction_filter = getattr(tarfile, "tar_filter", None)
        members.extractall(folder)
    return folder


def nvidia_smi(field):
    """Of the first card."""
    command = ["nvidia-smi", "--id=0", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    return run(command).stdout.strip()


def run(command, env=None, **options):
    """Run `command` with `env` added to the environment; a value of None removes a variable."""
    merged = {**os.environ, **(env or {})}
    return subprocess.run(
        [str(word) for word in command],
        env={name: str(value) for name, value in merged.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=options.pop("timeout", 120),
        **options,
    )


def cli(*arguments, env=None, **options):
    result = run([PROBECORE, *arguments], env, **options)
    assert "Traceback" not in result.stderr, result.stderr
    return result


def cli_json(*arguments, env=None, status=0, **options):
    result = cli(*arguments, "--json", env=env, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def listing(*backends, env=None, options=(), **more):
    selection = [word for name in backends for word in ("--backend", name)]
    return cli_json("list", *selection, *options, env=env, **more)


def python(code, env=None, **options):
    """Run `code` in a fresh interpreter and return what it prints."""
    result = run([sys.executable, "-c", textwrap.dedent(code)], env, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def backend(document, name):
    return next(item for item in document["backends"] if item["name"] == name)


def codes(document, name):
    return [problem["code"] for problem in backend(document, name)["problems"]]


def device(document, device_id):
    return next(item for item in document["devices"] if item["id"] == device_id)


def device_ids(document):
    return [item["id"] for item in document["devices"]]


def profile(document, device_id):
    return next(item["profile"] for item in document["classes"] if device_id in item["devices"])


def _allow_ctrl_c():
    """For `preexec_fn`: a shell's background jobs, as CI's may be, inherit SIGINT ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


allow_ctrl_c = _allow_ctrl_c if os.name == "posix" else None


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class PluginFolder:
    """A folder on PYTHONPATH into which plugins are installed, with real metadata."""

    PREAMBLE = """\
import ctypes, os, subprocess, sys, time
import probecore
from probecore import BackendError, BackendUnavailable, InputError, hookimpl
from probecore import DeviceDescriptor, DeviceProfile, Kernel, Location, RequiredCapabilities
from probecore.hookspecs import Part, report_problem

def make(index=0, **fields):
    defaults = dict(hardware_sku="Acme NPU", vendor_id=0x1234, device_id=1, driver_version="1.0")
    return DeviceDescriptor(**{"backend": NAME, "device_index": index, **defaults, **fields})
"""

    def __init__(self, path):
        self.path = path

    def install(self, name, source, *, preamble=True, distribution=None):
        distribution = distribution or f"probe_{name}".replace("-", "_")
        head = f"NAME = {name!r}\n{self.PREAMBLE}" if preamble else ""
        (self.path / f"{distribution}.py").write_text(head + textwrap.dedent(source), "utf-8")
        self.add_entry_point(distribution, "probecore", name, distribution)

    def add_entry_point(self, distribution, group, name, target):
        info = self.path / f"{distribution}-1.0.dist-info"
        info.mkdir(exist_ok=True)
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n"
        )
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")

    def enumerating(self, name, body, more=""):
        """Install a plugin whose `enumerate_devices` has this body."""
        body = textwrap.indent(textwrap.dedent(body), "    ")
        self.install(name, f"@hookimpl\ndef enumerate_devices():\n{body}\n{textwrap.dedent(more)}")

    def with_format(self, name, source):
        """Install a format, whose class is named `Acme`."""
        head = f"{self.PREAMBLE}from probecore.hookspecs import Format\n"
        (self.path / f"format_{name}.py").write_text(head + textwrap.dedent(source), "utf-8")
        self.add_entry_point(f"format_{name}", "probecore.formats", name, f"format_{name}:Acme")
