"""Each deliberately broken plugin fails the check for its fault, and no other."""

import inspect
import sys

import pytest

from probecore import hookspecs
from probecore.testing import PluginContract
from support import run

pytestmark = pytest.mark.slow

CHECKS = [name for name in vars(PluginContract) if name.startswith("test_")]
OF_DEVICES = [
    "test_two_probes_agree",
    "test_descriptors_are_valid",
    "test_profiles_are_valid",
    "test_a_class_has_one_profile",
    "test_json_round_trip",
    "test_targets_and_rules",
]
OF_OPTIONAL_PARTS = {
    "test_each_part_can_be_probed",
    "test_doctor_advice_is_valid",
    "test_signature_rows_are_valid",
    "test_verify_device",
    "test_measure_device",
    "test_read_dump",
    "test_scanning",
    "test_load_kernel",
    "test_device_status",
}


def hook(name, body, arguments=""):
    return f"@hookimpl\ndef {name}({arguments}):\n    {body}\n"


def listing(devices="make()"):
    return hook("enumerate_devices", f"return [{devices}]")


def profiling(fields):
    return hook("probe_profile", f"return DeviceProfile(backend=NAME, {fields})", "device")


def caching(fields="", first="pass"):
    body = f"{first}; return probecore.hookspecs.Dependencies({fields})"
    return hook("cache_dependencies", body)


def advising(variables):
    return hook("doctor_advice", f"return probecore.hookspecs.Advice(variables={variables})")


def measuring(metric, right):
    fields = f"metric={metric!r}, run=lambda n: n / 1e3, check=lambda n: {right}, timing_quality=''"
    return hook("measure_device", f"yield probecore.hookspecs.Workload({fields})")


def scanning(then, language=None):
    lines = [
        "if not (data := dump.read_bytes()).startswith(b'ACME'): return None",
        then,
        f"needs = RequiredCapabilities(language={language!r})",
        "return [Kernel(entry_point='k', language=needs.language, requires=needs)]",
    ]
    return hook("scan_kernel", "\n    ".join(lines), "dump")


def loading(body):
    taking = listing() + profiling("kernel_formats=('acme',)") + scanning("pass", "acme")
    return taking + hook("load_kernel", body)


# The check that must fail, the plugin, and words that the failure must hold.
BROKEN = {
    "unmarked hook": ("entry_point_and_hooks", "def enumerate_devices(): ...", "@hookimpl"),
    "misspelt hook": ("entry_point_and_hooks", listing() + hook("profile", "..."), "'profile'"),
    "wrong argument": (
        "entry_point_and_hooks", listing() + hook("probe_profile", "...", "gpu"), "gpu"
    ),
    "unavailable at import": (
        "entry_point_and_hooks", "raise BackendUnavailable('no Acme')", "from enumerate_devices"
    ),
    "absent driver tried at import": (
        "import_loads_no_driver",
        "try: ctypes.CDLL('libacme.so.1')\nexcept OSError: pass\n" + listing(),
        "libacme.so.1",
    ),
    "binding imported": ("import_loads_no_driver", "import pyopencl\n" + listing(), "OpenCL"),
    "device opened": ("import_loads_no_driver", "open('/dev/full').close()\n" + listing(), "full"),
    "device opened natively": (
        "import_loads_no_driver", "ctypes.CDLL(None).open(b'/dev/full', 0)\n" + listing(), "full"
    ),
    "driver in cache_dependencies": (
        "early_hooks_load_no_driver",
        listing() + caching(first="import pyopencl"),
        "cache_dependencies uses",
    ),
    "driver in split_probe": (
        "early_hooks_load_no_driver",
        listing() + hook("split_probe", "import pyopencl"),
        "split_probe uses",
    ),
    "exception": ("probe_succeeds", listing("1 / 0"), "ZeroDivisionError"),
    "crash": ("probe_succeeds", listing("os.abort()"), "SIGABRT"),
    "wrong type": ("probe_succeeds", listing() + profiling("supports_f16=1"), "supports_f16"),
    "index twice": ("probe_succeeds", listing("make(), make()"), "device_index"),
    "order of a set": (
        "two_probes_agree",
        listing("make(i, hardware_sku=name) for i, name in enumerate(set('abcdefgh'))"),
        "hardware_sku",
    ),
    "changing key": ("two_probes_agree", listing("make(variant=str(os.getpid()))"), "class_id"),
    "changing profile": (
        "two_probes_agree",
        listing() + profiling("compute_units=os.getpid()"),
        "profile.compute_units",
    ),
    "0 for unknown": ("descriptors_are_valid", listing("make(total_memory_bytes=0)"), "Use None"),
    "inconsistent profile": (
        "profiles_are_valid",
        listing() + profiling("subgroup_size=32, subgroup_sizes=[64]"),
        "subgroup_sizes",
    ),
    "coarse key": (
        "a_class_has_one_profile",
        listing("make(0), make(1)") + profiling("compute_units=8 << device.device_index"),
        "compute_units (8 against 16)",
    ),
    "not JSON": ("json_round_trip", listing("make(details={'watts': float('nan')})"), "nan"),
    "restless dependency": (
        "second_probe_is_cached",
        listing() + caching("files=['/proc/uptime']"),
        "changes by itself",
    ),
    "driver in doctor_advice": (
        "early_hooks_load_no_driver",
        listing() + hook("doctor_advice", "import pyopencl"),
        "doctor_advice uses",
    ),
    "a key of the core's": (
        "profiles_are_valid",
        listing() + profiling("details={'targets': 'acme:gen1'}"),
        "Expected `array`",
    ),
    "parts that overlap": (
        "each_part_can_be_probed",
        listing() + hook("split_probe", "return [Part(name=n, environment={}) for n in 'ab']"),
        "list 2 devices",
    ),
    "a wildcard in doctor": (
        "doctor_advice_is_valid",
        listing() + advising("'ACME_*'"),
        "exact name",
    ),
    "a secret in doctor": (
        "doctor_advice_is_valid",
        listing() + advising("'ACME_API_KEY'"),
        "secret",
    ),
    "bad rows": ("signature_rows_are_valid", listing(), "matches nothing"),
    "verify raises": (
        "verify_device",
        listing() + hook("verify_device", "1 / 0"),
        "ZeroDivisionError",
    ),
    "verify does nothing": (
        "verify_device",
        listing() + hook("verify_device", "return profile", "profile"),
        "No field",
    ),
    "a badly named metric": (
        "measure_device",
        listing() + measuring("int8_tops", True),
        "int8_tops",
    ),
    "a wrong result": (
        "measure_device",
        listing() + measuring("int8_gflops", False),
        "wrong result",
    ),
    "a dump reader that trusts any JSON": (
        "read_dump",
        listing() + hook("read_dump", "(dump.json or {}).get('acme')", "dump"),
        "list.json",
    ),
    "a greedy dump reader": (
        "read_dump",
        listing() + hook("read_dump", "raise InputError('no')"),
        "was claimed",
    ),
    "a scanner that trusts its magic number": (
        "scanning",
        listing() + scanning("data[30]"),
        "IndexError",
    ),
    "a scanner that misses its own file": (
        "scanning",
        listing() + scanning("return []"),
        "no kernel",
    ),
    "a loader that loads nothing": ("load_kernel", loading("return None"), "None of the kernels"),
    "a loader that crashes": ("load_kernel", loading("return {'k': os.abort}"), "SIGABRT"),
    "more memory free than there is": (
        "device_status",
        listing("make(total_memory_bytes=8)")
        + hook("device_status", "return probecore.DeviceStatus(free_memory_bytes=9)"),
        "9 bytes are free of 8",
    ),
    "a status that can be read only once": (
        "device_status",
        listing() + "OPEN = [None]\n" + hook("device_status", "return OPEN.pop()"),
        "IndexError",
    ),
    "a token that the core refuses": (
        "targets_and_rules",
        listing() + profiling("details={'targets': ['cuda:fast']}"),
        "cuda:fast",
    ),
}  # fmt: skip


def outcomes(tmp_path, **settings):
    """What each check raises, or None."""
    suite = type("TestAcme", (PluginContract,), {"backend": "acme", **settings})()
    found = dict.fromkeys(CHECKS)
    for name in CHECKS:
        check = getattr(suite, name)
        try:
            check(*[tmp_path for _ in inspect.signature(check).parameters])
        except (pytest.fail.Exception, pytest.skip.Exception) as outcome:
            found[name] = outcome
    return found


def having(found, kind):
    return {name: str(item) for name, item in found.items() if isinstance(item, kind.Exception)}


@pytest.mark.linux
@pytest.mark.parametrize(("check", "source", "words"), BROKEN.values(), ids=BROKEN)
def test_a_fault_fails_its_check(plugins, tmp_path, check, source, words):
    plugins.install("acme", source)
    if check == "signature_rows_are_valid":
        plugins.add_entry_point("rows", "probecore.signatures", "acme", "probe_acme")
        (plugins.path / "signatures.toml").write_text("[[signature]]\nid = 'a'")
    (sample := tmp_path / "sample").write_bytes(b"ACME" + bytes(60))
    failures = having(outcomes(tmp_path, kernels=[sample]), pytest.fail)
    assert list(failures) == [f"test_{check}"], failures
    assert words in failures[f"test_{check}"]


def test_every_check_has_a_plugin_that_fails_it():
    assert {f"test_{check}" for check, _, _ in BROKEN.values()} == set(CHECKS)


def test_a_sound_plugin_may_use_the_standard_library_and_print(plugins, tmp_path, monkeypatch):
    monkeypatch.setenv("PROBECORE_FROM", "must-not-be-read.json")
    head = "import hashlib, sqlite3, ssl, uuid, psutil\nopen(os.devnull)\nprint('{')\n"
    plugins.install("acme", head + listing("make(0), make(1)") + caching("variables=['ACME_*']"))
    found = outcomes(tmp_path)
    assert not having(found, pytest.fail)
    assert set(having(found, pytest.skip)) == OF_OPTIONAL_PARTS


def test_the_kit_calls_every_hook(plugins, tmp_path):
    names = [name for name, item in vars(hookspecs).items() if hasattr(item, "probecore_spec")]
    noting = f"print({{!r}}, file=open({str(tmp_path / 'called')!r}, 'a'), flush=True); return {{}}"
    needs = "RequiredCapabilities(language='acme')"
    answers = {
        "enumerate_devices": "[make()]",
        "probe_profile": "DeviceProfile(backend=NAME, kernel_formats=('acme',))",
        "scan_kernel": f"[Kernel(entry_point='k', language='acme', requires={needs})]",
    }
    (sample := tmp_path / "sample").write_bytes(b"ACME")
    plugins.install("acme", "".join(hook(n, noting.format(n, answers.get(n))) for n in names))
    outcomes(tmp_path, kernels=[sample])
    assert set((tmp_path / "called").read_text().split()) == set(names)


@pytest.mark.parametrize(
    ("source", "failed"),
    [
        ("class Acme(Format): ...", []),
        ("import no_such_sdk", ["test_entry_point_and_hooks"]),
        ("class Acme(Format):\n    namespaces = ['vulkan']", ["test_entry_point_and_hooks"]),
        pytest.param(
            "import pyopencl\nclass Acme(Format): ...",
            ["test_import_loads_no_driver"],
            marks=pytest.mark.linux,  # no other system shows what an extension module links
        ),
        ("class Acme(Format):\n    recognise = lambda self, s: s.head[0] == 1", ["test_scanning"]),
    ],
)
def test_a_format_alone_is_examined_too(plugins, tmp_path, source, failed):
    plugins.with_format("acme", source)
    assert list(having(outcomes(tmp_path), pytest.fail)) == failed


SCANNING = """
class Acme(Format):
    recognise = lambda self, source: source.head.startswith(b"ACME")

    def scan(self, source, constants):
        needs = RequiredCapabilities(language=self.name, features=[f"{self.name}:dsp"])
        return [Kernel(entry_point="go", language=self.name, requires=needs)]
"""


@pytest.mark.parametrize(
    ("member", "words"),
    [
        ("targets = lambda self, p: p.details['gen']", "KeyError"),
        ("targets = lambda self, p: list(p.kernel_formats)[:0]", "TypeError"),
        ("targets = lambda self, p: ['acme:gen1']", "another backend"),
        ("check_feature = lambda *_: False", "tally.add"),
        ("name = 'acme_ir'", "'acme_ir' in its kernel_formats"),
    ],
)
def test_a_formats_rules_are_examined(plugins, tmp_path, member, words):
    plugins.install("acme", listing() + profiling("kernel_formats=['acme']"))
    plugins.with_format("acme", f"{SCANNING}    {member}")
    (sample := tmp_path / "sample").write_text("ACME")
    failures = having(outcomes(tmp_path, kernels=[sample]), pytest.fail)
    assert list(failures) == ["test_targets_and_rules"]
    assert words in failures["test_targets_and_rules"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [("return []", "(empty)"), ("raise BackendUnavailable('no Acme')", "(unavailable: no Acme)")],
)
def test_without_hardware(plugins, tmp_path, body, reason):
    plugins.install("acme", hook("enumerate_devices", body) + caching())
    found = outcomes(tmp_path)
    assert not having(found, pytest.fail)
    skips = having(found, pytest.skip)
    assert [
        name for name in skips if skips[name] == f"acme has no device here {reason}"
    ] == OF_DEVICES
    assert list(having(outcomes(tmp_path, requires_devices=True), pytest.fail)) == OF_DEVICES


def test_a_crash_at_import_is_a_failure_with_advice(plugins):
    plugins.install("acme", "os._exit(9)")
    suite = type("TestAcme", (PluginContract,), {"backend": "acme"})()
    with pytest.raises(pytest.fail.Exception, match="status 9 while importing"):
        suite.test_entry_point_and_hooks()


@pytest.mark.parametrize(
    ("body", "summary", "words"),
    [
        (
            "backend = 'acme'",
            f"1 failed, {len(CHECKS) - 1} skipped",
            "[project.entry-points.probecore]",
        ),
        ("pass", f"{len(CHECKS)} failed", 'Set `backend = "..."` in TestAcme'),
    ],
)
def test_under_a_strangers_pytest(tmp_path, body, summary, words):
    (tmp_path / "test_acme.py").write_text(
        f"from probecore.testing import PluginContract\nclass TestAcme(PluginContract): {body}\n"
    )
    result = run([sys.executable, "-m", "pytest", "-q", "-W", "error"], cwd=tmp_path)
    assert summary in result.stdout and words in result.stdout
