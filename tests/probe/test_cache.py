"""A cached answer is never stale, and a cache that does not work costs only time."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import threading
import time

import pytest

import probecore
from machines import RECORDED
from support import (
    PROBECORE,
    SHORT_TIMEOUT,
    allow_ctrl_c,
    cli,
    codes,
    device,
    device_ids,
    listing,
    need,
    need_program,
    python,
    run,
    wait_for,
)

LIBRARY_PATH = {"win32": "PATH", "darwin": "DYLD_LIBRARY_PATH"}.get(sys.platform, "LD_LIBRARY_PATH")
DECLARES = """
@hookimpl
def cache_dependencies():
    from probecore.hookspecs import Dependencies
    files = [{driver!r}, {devices!r}]
    return Dependencies(variables=["ACME_*"], files=files, libraries=["libacme.so"])
"""


class Acme:
    """A plugin that counts its probes."""

    def __init__(self, plugins, folder):
        self.plugins = plugins
        self.log, self.driver, self.devices = folder / "log", folder / "driver", folder / "dev"
        self.driver.write_text("1.0")
        self.devices.mkdir()
        (self.devices / "acme0").touch()
        self.install()

    def install(self, then="return [make()]", name="acme", declares=DECLARES):
        hook = declares.format(driver=str(self.driver), devices=f"{self.devices}/acme*")
        body = f"print(NAME, file=open({str(self.log)!r}, 'a'), flush=True)\n{then}"
        self.plugins.enumerating(name, body, hook)

    @property
    def probes(self):
        return len(self.log.read_text().split()) if self.log.exists() else 0

    def probed(self, *options, before=(), env=None):
        """Whether listing had to ask the plugin."""
        earlier = self.probes
        result = run([*before, PROBECORE, "list", "--backend=acme", *options], env)
        assert (result.returncode, result.stderr) == (0, "")
        return self.probes > earlier


@pytest.fixture
def acme(plugins, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a new __pycache__ changes its folder
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    if sys.platform != "linux":
        monkeypatch.setenv(
            "PROBECORE_SIGNATURES", str(tmp_path / "config/probecore/signatures.toml")
        )
    monkeypatch.setenv(LIBRARY_PATH, str(tmp_path / "lib"), prepend=os.pathsep)
    (tmp_path / "lib").mkdir()
    (tmp_path / "config/probecore").mkdir(parents=True)
    return Acme(plugins, tmp_path)


def rewrite_keeping_time(path):
    before = path.stat()
    path.write_text("2.0")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "driver changed": lambda acme: rewrite_keeping_time(acme.driver),
    "driver removed": lambda acme: acme.driver.unlink(),
    "library added": lambda acme: (acme.log.parent / "lib/libacme.so").touch(),
    "device plugged in": lambda acme: (acme.devices / "acme1").touch(),
    "device unplugged": lambda acme: (acme.devices / "acme0").unlink(),
    "device permissions": lambda acme: (acme.devices / "acme0").chmod(0),
    "plugin edited": lambda acme: acme.install("return [make(1)]"),
    "package installed": lambda acme: (acme.plugins.path / "sdk-2.dist-info").mkdir(),
    "signatures": lambda acme: (acme.log.parent / "config/probecore/signatures.toml").touch(),
}


@pytest.mark.slow
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_is_noticed_once(acme, change):
    assert [acme.probed(), acme.probed()] == [True, False]
    change(acme)
    assert [acme.probed(), acme.probed()] == [True, False]


@pytest.mark.windows
def test_a_key_of_the_registry_is_watched(acme):
    import winreg

    name = rf"Software\probecore-test-{os.getpid()}"
    acme.install(declares=DECLARES.replace("{driver!r}", repr(rf"HKEY_CURRENT_USER\{name}")))
    assert [acme.probed(), acme.probed()] == [True, False]
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, name) as key:
        for count in (1, 2):
            winreg.SetValueEx(key, "Count", 0, winreg.REG_DWORD, count)
            assert [acme.probed(), acme.probed()] == [True, False]
    winreg.DeleteKey(winreg.HKEY_CURRENT_USER, name)
    assert acme.probed()


def test_what_was_not_declared_changes_nothing(acme):
    acme.probed()
    (acme.devices / "tty9").touch()
    assert not acme.probed(env={"UNRELATED": "1"})
    assert acme.probed("--refresh") and acme.probed(env={"PROBECORE_NO_CACHE": "1"})


@pytest.mark.slow
def test_each_setting_has_an_entry_of_its_own(acme):
    longer = {LIBRARY_PATH: f"{os.environ[LIBRARY_PATH]}{os.pathsep}/opt/acme"}
    settings = [([], {}), (["--verify"], {}), ([], {"ACME_MASK": "0"}), ([], longer)]
    settings += [([], {"ACME_MASK": ""}), ([], {"LD_PRELOAD": ""})] * (sys.platform == "linux")
    for first in (True, False):
        assert {acme.probed(*options, env=env) for options, env in settings} == {first}


def test_a_plugin_that_declares_nothing_is_probed_every_time(acme):
    acme.install(declares="")
    assert acme.probed() and acme.probed()


def test_plugins_come_and_go(acme, plugins):
    acme.probed()
    assert cli("list", "--backend=other").returncode == 2
    acme.install(name="other")
    assert device_ids(listing("other")) == ["other:0"]
    shutil.rmtree(plugins.path / "probe_other-1.0.dist-info")
    assert cli("list", "--backend=other").returncode == 2


def test_an_upgraded_core_is_noticed(acme, plugins):
    shutil.copytree(os.path.dirname(probecore.__file__), plugins.path / "probecore")
    assert [acme.probed(), acme.probed()] == [True, False]
    with open(plugins.path / "probecore/_model/profile.py", "a") as source:
        source.write("# patched\n")
    assert acme.probed()


def test_a_change_during_the_probe_spoils_the_answer(acme):
    acme.install(f"open({str(acme.driver)!r}, 'a').write('+'); return [make()]")
    assert acme.probed() and acme.probed()


def later(offset):
    return [need_program("faketime"), "-f", offset]


@pytest.mark.parametrize(
    ("then", "kept"),
    [
        ("return []", True),
        ("raise BackendUnavailable('absent')", True),
        ("os.abort()", False),
        ("report_problem('device_error', 'lost'); return [make()]", False),
    ],
)
def test_only_a_failure_is_soon_forgotten(acme, then, kept):
    acme.install(then)
    env = {"NO_FAKE_STAT": "1"}
    assert acme.probed(before=later("+0"), env=env)
    assert not acme.probed(before=later("+0"), env=env)
    assert acme.probed(before=later("+2m"), env=env) != kept
    assert acme.probed(before=later("+2d"), env=env)


@pytest.mark.slow
def test_a_timeout_does_not_answer_a_more_patient_caller(acme):
    acme.install("time.sleep(2.5); return [make()]")
    assert codes(listing("acme", options=["--timeout", 2]), "acme") == ["timeout"]
    assert not acme.probed("--timeout=2")
    assert device_ids(listing("acme")) == ["acme:0"]


@pytest.fixture
def private_machine():
    """Run a shell script where mounts and the host name are its own."""
    prefix = ["unshare", "--map-root-user", "--mount", "--uts"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")

    def lines_of(script, env=None):
        result = run([*prefix, "sh", "-ec", script], {"P": PROBECORE, **(env or {})})
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    return lines_of


@pytest.mark.linux
@pytest.mark.parametrize(
    "event",
    [
        "echo 0 > $LOG.id; mount --bind $LOG.id /proc/sys/kernel/random/boot_id",
        "hostname elsewhere",
    ],
    ids=["reboot", "another host"],
)
def test_a_reboot_or_another_host_is_noticed(acme, private_machine, event):
    probe = "$P list --backend=acme >/dev/null; wc -l < $LOG"
    script = f"{probe}; {probe}; {event}; {probe}; {probe}"
    assert private_machine(script, {"LOG": acme.log}) == ["1", "1", "2", "2"]


@pytest.mark.linux
def test_another_container_or_environment_does_not_share_an_answer(acme, private_machine, tmp_path):
    acme.probed()
    private_machine("$P list --backend=acme")
    assert acme.probed(env={"PYTHONPATH": f"{acme.plugins.path}:{tmp_path / 'lib'}"})
    assert acme.probes == 3 and not acme.probed()


@pytest.mark.linux
@pytest.mark.parametrize(
    "event",
    [
        "touch /dev/nvidia1",
        "chmod 600 /dev/nvidia0",
        "mkdir -p /proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci1",
    ],
)
def test_cuda_notices_its_devices_and_mig(cache, nvidia, private_machine, tmp_path, event):
    log = tmp_path / "attributes"
    probe = f"$P list --backend=cuda >/dev/null; wc -l < {log}"
    script = f"""
        touch {tmp_path}/null; mount --bind /dev/null {tmp_path}/null
        mount -t tmpfs none /dev; touch /dev/null /dev/nvidia0
        mount --bind {tmp_path}/null /dev/null
        mount -t tmpfs none /proc/driver; mkdir -p /proc/driver/nvidia/capabilities/gpu0/mig/gi1/ci0
        {probe}; {probe}; {event}; {probe}
    """
    first, again, changed = map(int, private_machine(script, nvidia({}, attribute_log=log)))
    assert first == again < changed


@pytest.mark.linux
def test_the_cpu_notices_a_new_cgroup_limit(cache, private_machine):
    show = "$P show cpu:0 --all --backend=cpu | grep memory_limit_bytes"
    script = f"""
        for root in $(awk '$3 ~ /^cgroup/ {{print $2}}' /proc/mounts); do
            mount -t tmpfs none $root; roots="$roots $root"
        done
        for limit in 1073741824 2147483648; do
            for root in $roots; do
                echo $limit | tee $root/memory.max > $root/memory.limit_in_bytes
            done
            {show}
        done
    """
    assert [line.split()[1] for line in private_machine(script)] == ["1", "2"]


@pytest.mark.linux
def test_affinity_reaches_the_cpu_and_software_devices(cache, lavapipe):
    if len(cpus := os.sched_getaffinity(0)) < 2:
        pytest.skip("needs two CPUs")
    free = listing("cpu", "vulkan")
    pinned = listing("cpu", "vulkan", preexec_fn=lambda: os.sched_setaffinity(0, {min(cpus)}))
    assert device(pinned, "cpu:0")["details"]["usable_cpus"] == 1
    assert device(pinned, "vulkan:0")["class_id"] != device(free, "vulkan:0")["class_id"]
    assert listing("cpu", "vulkan") == free


@pytest.mark.slow
def test_eight_ranks_do_not_evict_one_another(cache, nvidia, tmp_path):
    log = tmp_path / "attributes"
    env = nvidia(*[{}] * 8, attribute_log=log)

    def buses():
        documents = [listing("cuda", env={**env, "CUDA_VISIBLE_DEVICES": n}) for n in range(8)]
        return [device(item, "cuda:0")["location"]["pci_address"] for item in documents]

    first, asked = buses(), log.read_text()
    assert len(set(first)) == 8
    assert (buses(), log.read_text()) == (first, asked)
    listing("cuda", env={**env, "CUDA_VISIBLE_DEVICES": 0, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    assert log.read_text() != asked


@pytest.mark.slow
@pytest.mark.linux
def test_cuda_notices_its_driver_arriving_and_breaking(cache, nvidia, fakes, tmp_path):
    (tmp_path / "lib").mkdir()
    env = {**nvidia({"name": "Arrived"}), "LD_LIBRARY_PATH": tmp_path / "lib"}
    assert "Arrived" not in cli("list", "--backend=cuda", env=env).stdout
    shutil.copy(fakes / "nvidia/libcuda.so.1", tmp_path / "lib")
    assert "Arrived" in cli("list", "--backend=cuda", env=env).stdout
    shutil.copy(fakes / "nvidia-old/libcuda.so.1", tmp_path / "lib")
    assert codes(listing("cuda", env=env), "cuda") == ["driver_too_old"]


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("name", ["vulkan", "wgpu"])
def test_manifests_and_mesas_variables_are_noticed(cache, lavapipe, tmp_path, name):
    folder = tmp_path / "icd.d"
    folder.mkdir()

    def names(**env):
        found = listing(name, env={"VK_DRIVER_FILES": folder, **env})["devices"]
        return [item["hardware_sku"] for item in found if item["api"] in (None, "vulkan")]

    assert names() == []
    shutil.copy(lavapipe, folder / "driver.json")
    assert len(names()) == 1
    assert "128 bits" in names(LP_NATIVE_VECTOR_WIDTH=128)[0]
    (folder / "driver.json").write_text("{}")
    assert names() == []


def start(count, *options):
    command = [PROBECORE, "list", "--json", "--timeout=100", *options]
    return [
        subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=allow_ctrl_c)
        for _ in range(count)
    ]


@pytest.mark.slow
def test_32_cold_processes_probe_each_backend_once(acme):
    for name in ("acme", "other"):
        acme.install("time.sleep(1); return [make(details={'pid': os.getpid()})]", name)
    outputs = {each.communicate()[0] for each in start(32, "--backend=acme", "--backend=other")}
    assert sorted(acme.log.read_text().split()) == ["acme", "other"]
    assert device_ids(json.loads(outputs.pop())) == ["acme:0", "other:0"] and not outputs


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP", "SIGINT"])
def test_a_holder_that_dies_or_freezes_is_replaced(acme, tmp_path, name):
    marker = tmp_path / "slow"
    marker.touch()
    acme.install(f"if os.path.exists({str(marker)!r}): time.sleep(300)\nreturn [make()]")
    (holder,) = start(1, "--backend=acme")
    wait_for(lambda: acme.probes)
    time.sleep(0.2)
    holder.send_signal(signal.Signals[name])
    marker.unlink()
    assert device_ids(listing("acme")) == ["acme:0"]
    holder.kill()
    holder.communicate()


@pytest.mark.slow
def test_a_waiter_keeps_its_own_deadline(acme):
    acme.install("time.sleep(300)")
    (holder,) = start(1, "--backend=acme")
    wait_for(lambda: acme.probes)
    assert codes(listing("acme", options=["--timeout", 4]), "acme") == ["timeout"]
    assert acme.probes == 1
    holder.kill()
    holder.communicate()


KILLED_WRITER = """
import os, sys, probecore
left = int(sys.argv[1])
def die_at_a_step(event, arguments):
    global left
    creates = event == "open" and arguments[2] & os.O_CREAT
    writes = creates or event in ("os.rename", "os.remove", "os.mkdir")
    if writes and (left := left - 1) < 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(die_at_a_step)
probecore.probe("acme")
"""


@pytest.mark.slow
def test_a_writer_killed_at_any_step_leaves_a_usable_cache(acme, cache):
    for step in range(100):
        shutil.rmtree(cache, ignore_errors=True)
        if run([sys.executable, "-c", KILLED_WRITER, step]).returncode == 0:
            break
        assert device_ids(listing("acme")) == ["acme:0"]
        assert not acme.probed()
    assert 5 < step < 99


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: b"{}",
        lambda data: b"\0" * len(data),
        lambda data: data.replace(b"Acme NPU", b"Acme GPU"),
    ],
)
def test_a_corrupt_cache_costs_one_probe(acme, cache, damage):
    expected = listing("acme")
    for path in cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert listing("acme") == expected
    assert acme.probes == 2 and not acme.probed()


@pytest.mark.slow
@pytest.mark.linux
@pytest.mark.parametrize("options", ["ro", "size=4k", "nr_inodes=1"])
def test_a_read_only_or_full_cache_changes_nothing(acme, cache, private_machine, options):
    cache.mkdir()
    script = f"""
        mount -t tmpfs -o mode=700,{options} none {cache}
        $P list --backend=acme 2>&1; $P list --backend=acme 2>&1
    """
    assert private_machine(script) == cli("list", "--backend=acme").stdout.splitlines() * 2


def test_a_cache_that_is_a_file_changes_nothing(acme, cache):
    cache.write_text("mine")
    assert acme.probed() and acme.probed() and cache.read_text() == "mine"


@pytest.mark.posix
@pytest.mark.parametrize("shared", [False, True])
def test_the_folder_is_private_and_holds_only_json(acme, cache, shared):
    if shared:
        cache.mkdir()
        cache.chmod(0o1777)
    assert [acme.probed(), acme.probed()] == [True, False]
    (folder,) = cache.iterdir() if shared else [cache]
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for path in folder.iterdir():
        assert stat.S_IMODE(path.stat().st_mode) == 0o600 and json.loads(path.read_text())


def test_the_folder_stays_bounded(acme, cache):
    cache.mkdir(mode=0o700)
    for number in range(700):
        (cache / f"probe-{number}.json").write_text("{}")
    for name in ("probe-old.json", ".probe-x.json.1.tmp", "notes.txt"):
        (cache / name).touch()
        os.utime(cache / name, (0, 0))
    assert [acme.probed(), acme.probed()] == [True, False]
    names = os.listdir(cache)
    assert len(names) == 513 and "notes.txt" in names and "probe-old.json" not in names


def test_a_second_call_in_one_process_is_not_stale(acme, monkeypatch):
    acme.install("return [make(hardware_sku=os.environ.get('ACME_NAME', 'plain'))]")
    first = probecore.probe("acme")
    assert probecore.probe("acme") is first and acme.probes == 1
    monkeypatch.setenv("ACME_NAME", "renamed")
    assert probecore.probe("acme")["acme:0"].hardware_sku == "renamed"
    rewrite_keeping_time(acme.driver)
    probecore.probe("acme")
    assert acme.probes == 3


@pytest.mark.slow
def test_a_warm_list_imports_no_heavy_module(cache, lavapipe):
    code = """
        import sys, probecore._cli
        for arguments in (["list"], [], ["--json"]):
            probecore._cli.main(arguments)
        print(*sys.modules)
    """
    for _ in range(2):  # the first run may write bytecode
        python(code)
    heavy = {"msgspec", "pluggy", "subprocess", "hashlib", "platformdirs", "rich", "probe_cpu"}
    heavy |= {"argparse", "logging", "typing"}
    assert heavy.isdisjoint(python(code).splitlines()[-1].split())


@pytest.mark.slow
def test_a_variable_that_changes_during_the_probe_does_not_misfile_the_answer(acme, monkeypatch):
    acme.install("time.sleep(0.5); return [make(hardware_sku=os.environ['ACME_MASK'])]")
    monkeypatch.setenv("ACME_MASK", "before")
    thread = threading.Thread(target=probecore.probe, args=["acme"])
    thread.start()
    wait_for(lambda: acme.probes)
    monkeypatch.setenv("ACME_MASK", "after")
    thread.join()
    assert probecore.probe("acme")["acme:0"].hardware_sku == "after"


@pytest.mark.slow
def test_waiting_for_an_answer_that_is_not_cached_does_not_fail_the_backend(acme):
    acme.install(f"time.sleep({SHORT_TIMEOUT}); return [make()]", declares="")
    callers = start(2, "--backend=acme", f"--timeout={1.9 * SHORT_TIMEOUT}")
    outputs = [each.communicate()[0] for each in callers]
    assert [device_ids(json.loads(output)) for output in outputs] == [["acme:0"]] * 2


@pytest.mark.slow
def test_what_list_printed_lasts_no_longer_than_its_answers(acme, tmp_path):
    name = tmp_path / "undeclared"
    acme.install(f"return [make(hardware_sku=open({str(name)!r}).read())]")
    name.write_text("Before")
    assert all("Before" in cli("list", "--backend=acme").stdout for _ in range(2))
    name.write_text("After")
    cli("show", "acme:0", "--backend=acme", "--refresh")
    assert "After" in cli("list", "--backend=acme").stdout
    assert "acme" not in cli("list", "--backend=acme", env={"PROBECORE_FROM": RECORDED}).stdout


def test_a_strict_list_asks_afresh_and_mends_the_cache(acme, tmp_path):
    gone = tmp_path / "gone"
    acme.install(f"return [] if os.path.exists({str(gone)!r}) else [make()]")
    assert cli("list", "--backend=acme", "--strict").returncode == 0
    gone.touch()
    assert "acme:0" in cli("list", "--backend=acme").stdout
    assert cli("list", "--backend=acme", "--strict").returncode == 1
    assert "acme:0" not in cli("list", "--backend=acme").stdout
    assert acme.probes == 2
