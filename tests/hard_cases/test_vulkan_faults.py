"""A layer's, a driver's or a device's fault costs one entry, and is never cached for long."""

import json
import os
import shlex
import shutil
import time
from pathlib import Path

import pytest

from support import (
    PROBECORE,
    backend,
    cli,
    cli_json,
    codes,
    listing,
    need,
    need_program,
    profile,
    python,
    run,
)

pytestmark = pytest.mark.linux  # Wine's loader takes neither our drivers nor our layers
BOTH = ("vulkan", "wgpu")
PATIENT = ["--timeout", 120]
CARDS = [{"name": f"Card {number}", "device_id": number + 1} for number in range(3)]


def names(document, name):
    routes = (item for item in document["devices"] if item["backend"] == name)
    return [item["hardware_sku"] for item in routes if item["api"] in (None, "vulkan")]


def blamed(document, name):
    """What each problem opens with, and its code."""
    problems = backend(document, name)["problems"]
    return [(item["message"].partition(": ")[0], item["code"]) for item in problems]


def manifest(path, library):
    driver = {"library_path": str(library), "api_version": "1.3.0"}
    path.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return path


def compiled(path, source, *options):
    command = [need_program("cc"), "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", *options]
    result = run(command, input=source)
    assert result.returncode == 0, result.stderr
    return path


def system_loader():
    code = "import ctypes; ctypes.CDLL('libvulkan.so.1'); print(open('/proc/self/maps').read())"
    return next(Path(word) for word in python(code).split() if "libvulkan.so" in word)


def recent_loader():
    prefix = os.environ.get("TEST_MESA_PREFIX")
    found = prefix and list(Path(prefix).glob("lib/libvulkan.so.1"))
    return need(found, "TEST_MESA_PREFIX, with conda-forge's libvulkan-loader")[0]


@pytest.fixture
def loader(request, tmp_path, monkeypatch):
    """The system's, a recent one, or one that knows no filter variable and no VK_DRIVER_FILES."""
    binary = (recent_loader() if request.param == "recent" else system_loader()).read_bytes()
    if request.param == "early":
        for name in (b"VK_LOADER_LAYERS_", b"VK_LOADER_DRIVERS_", b"VK_DRIVER_FILES"):
            binary = binary.replace(name, name.lower())
    (tmp_path / "loader").mkdir()
    (tmp_path / "loader/libvulkan.so.1").write_bytes(binary)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "loader"))


@pytest.fixture
def layer(fakes, tmp_path, monkeypatch):
    """Install a layer with this fault. An explicit one is not enabled."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def install(name, fault="", kind="implicit", folder=None, **fields):
        folder = folder or tmp_path / f"vulkan/{kind}_layer.d"
        folder.mkdir(parents=True, exist_ok=True)
        library = shutil.copy(fakes / "layer/liblayer.so", tmp_path / f"{name}.so")
        Path(f"{library}.conf").write_text(fault)
        fields = {
            "name": f"VK_LAYER_{name}",
            "type": "GLOBAL",
            "library_path": str(library),
            "api_version": "1.3.0",
            "implementation_version": "1",
            "description": name,
            "disable_environment": {f"NO_{name}": "1"},
            **fields,
        }
        document = {"file_format_version": "1.1.2", "layer": fields}
        (folder / f"{name}.json").write_text(json.dumps(document))
        return f"layer VK_LAYER_{name}"

    return install


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("load:segv", "crashed"),
        ("create:segv", "crashed"),
        ("enumerate:segv", "crashed"),
        ("query:segv", "crashed"),
        ("create:hang", "timeout"),
        ("create:-1", "error"),
        ("create:-3", "error"),
        ("create:-9", "error"),
        ("enumerate:-3", "error"),
        ("enumerate:5", "error"),  # VK_INCOMPLETE, and no device
    ],
)
def test_a_bad_layer_is_named_and_left_out(lavapipe, layer, fault, code):
    layer("innocent")
    bad = layer("overlay", fault)
    document = listing(*BOTH, options=["--timeout", 30] if code == "timeout" else PATIENT)
    for name in BOTH:
        assert len(names(document, name)) == 1
        assert blamed(document, name) == [(bad, code)]
        assert backend(document, name)["problems"][0]["fix"].endswith(" NO_overlay=1")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["implicit", "explicit"])
def test_no_driver_is_blamed_for_a_layers_cut_manifest(lavapipe, layer, tmp_path, kind):
    layer("cut", kind=kind)
    path = tmp_path / f"vulkan/{kind}_layer.d/cut.json"
    path.write_text(path.read_text()[:60])
    stops_the_loader = run([need_program("vulkaninfo"), "--summary"]).returncode != 0
    document = listing(*BOTH, options=PATIENT)
    for name in BOTH:
        assert len(names(document, name)) == 1
        assert blamed(document, name) == [(f"layer {path}", "error")] * stops_the_loader


def test_a_device_keeps_its_class_and_profile_without_the_layer(lavapipe, layer):
    healthy = listing("vulkan")
    layer("overlay", "create:segv")
    document = listing("vulkan", options=PATIENT)
    assert (document["devices"], document["classes"]) == (healthy["devices"], healthy["classes"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "value", "left"),
    [
        ("VK_INSTANCE_LAYERS", "VK_LAYER_innocent:VK_LAYER_tool", "VK_LAYER_innocent"),
        ("VK_LOADER_LAYERS_ENABLE", "*tool,*innocent", "VK_LAYER_innocent"),
    ],
)
def test_a_bad_layer_that_the_user_enabled_is_named(lavapipe, layer, variable, value, left):
    layer("innocent", kind="explicit")
    layer("unused", "load:segv", kind="explicit")
    bad = layer("tool", "create:segv", kind="explicit")
    document = listing(*BOTH, env={variable: value}, options=PATIENT)
    for name in BOTH:
        assert (len(names(document, name)), blamed(document, name)) == (1, [(bad, "crashed")])
        assert backend(document, name)["problems"][0]["fix"].endswith(f" {variable}={left}")


@pytest.mark.slow
@pytest.mark.parametrize("loader", ["system", "early", "recent"], indirect=True)
def test_several_bad_layers_and_a_bad_driver_are_each_named(fakes, lavapipe, layer, loader):
    layer("innocent")
    driver = fakes / "icd/segv.json"
    bad = [
        (f"driver {driver}", "crashed"),
        (layer("first", "load:segv"), "crashed"),
        (layer("second", "enumerate:-3"), "error"),
        (layer("tool", "enumerate:segv", kind="explicit"), "crashed"),
    ]
    env = dict.fromkeys(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"], f"{driver}:{lavapipe}")
    for name in BOTH:
        document = listing(name, env=env | {"VK_INSTANCE_LAYERS": "VK_LAYER_tool"}, options=PATIENT)
        assert len(names(document, name)) == 1
        summary, *found = blamed(document, name)
        assert (summary[0], sorted(found)) == ("Vulkan as a whole", sorted(bad))


def test_leaving_out_layers_keeps_the_order_that_the_loader_gives(vulkan, layer):
    drivers = vulkan([CARDS[0] | {"type": 1}], [CARDS[1] | {"type": 2}], [CARDS[2] | {"type": 1}])
    env = {**drivers, "VK_LOADER_DISABLE_SELECT": None}
    healthy = listing("vulkan", env=env, options=PATIENT)
    assert names(healthy, "vulkan") != names(listing("vulkan", env=drivers), "vulkan")
    for name in ("one", "two"):
        layer(name, "create:segv")
    assert listing("vulkan", env=env, options=PATIENT)["devices"] == healthy["devices"]


@pytest.mark.slow
def test_a_layer_that_hangs_beside_a_driver_that_crashes(fakes, lavapipe, layer):
    driver, bad = fakes / "icd/abort.json", layer("overlay", "enumerate:hang")
    env = {"VK_DRIVER_FILES": f"{lavapipe}:{driver}"}
    document = listing("vulkan", env=env, options=["--timeout", 30])
    assert len(names(document, "vulkan")) == 1
    assert sorted(blamed(document, "vulkan")[1:]) == [
        (f"driver {driver}", "crashed"),
        (bad, "timeout"),
    ]


@pytest.mark.slow
def test_a_device_is_measured_without_the_bad_layers(lavapipe, layer, store):
    layer("first", "create:segv")
    layer("second", "enumerate:segv")
    report = cli_json("judge", "--backend=vulkan", *PATIENT, timeout=300)
    assert report["classes"][0]["measurements"]["f32_gflops"]["value"] > 0


@pytest.mark.slow
def test_fixes_can_be_pasted_into_a_shell(fakes, lavapipe, layer, tmp_path):
    def pasted(document):
        (problem,) = backend(document, "vulkan")["problems"]
        setting = problem["fix"].partition(" with ")[2]
        command = f"{setting} {shlex.quote(PROBECORE)} list --backend=vulkan --json"
        result = run(["sh", "-c", command], env, cwd=tmp_path)
        assert not (tmp_path / "run").exists()
        return json.loads(result.stdout)

    driver = manifest(tmp_path / "my gpu's;$(touch run).json", fakes / "icd/libsegv.so")
    env = {"VK_DRIVER_FILES": f"{driver}:{lavapipe}"}
    assert codes(pasted(listing("vulkan", env=env, options=PATIENT)), "vulkan") == []
    env = {}
    layer("overlay", "create:segv", disable_environment={"NO_OVERLAY": "a b;$(touch run)"})
    assert codes(pasted(listing("vulkan", options=PATIENT)), "vulkan") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ("properties:segv", "crashed"),
        ("properties2:segv", "crashed"),
        ("extensions:segv", "crashed"),
        ("memory:segv", "crashed"),
        ("features:segv", "crashed"),
        ("features2:segv", "crashed"),
        ("queues:segv", "crashed"),
        ("memory:hang", "timeout"),
        ("extensions:-1", "device_error"),
    ],
)
def test_a_bad_device_costs_no_other_device_of_its_driver(vulkan, fault, code):
    env = vulkan([CARDS[0], CARDS[1] | {"fault": fault}, CARDS[2]])
    document = listing("vulkan", env=env, options=["--timeout", 20 if code == "timeout" else 120])
    assert [(item["id"], item["hardware_sku"]) for item in document["devices"]] == [
        ("vulkan:0", "Card 0"),
        ("vulkan:2", "Card 2"),
    ]
    assert profile(document, "vulkan:2")["max_shared_memory_bytes"] == 65536
    ((culprit, found),) = blamed(document, "vulkan")
    name = "Vulkan device 1" if fault == "properties:segv" else "Vulkan device 1 (Card 1)"
    assert (culprit.removesuffix(" does not answer"), found) == (name, code)


@pytest.mark.parametrize("fault", ["properties:segv", "extensions:segv"])
def test_no_layer_is_blamed_for_sorting_a_bad_device(vulkan, fault):
    """The loader, and Mesa's layer, ask every device while they enumerate."""
    drivers = vulkan([CARDS[0], CARDS[1] | {"fault": fault}, CARDS[2]])["VK_DRIVER_FILES"]
    document = listing("vulkan", env={"VK_DRIVER_FILES": drivers}, options=PATIENT)
    assert sorted(names(document, "vulkan")) == ["Card 0", "Card 2"]
    culprits = [name for name, _ in blamed(document, "vulkan") if name != "Vulkan as a whole"]
    assert [name[:15] for name in culprits] == ["Vulkan device 1"]


@pytest.mark.slow
def test_under_wgpu_a_bad_device_costs_its_own_driver(vulkan):
    env = vulkan([CARDS[0]], [CARDS[1] | {"fault": "queues:segv"}], [CARDS[2]])
    document = listing("wgpu", env=env, options=PATIENT)
    assert names(document, "wgpu") == ["Card 0", "Card 2"]
    assert blamed(document, "wgpu") == [
        (f"driver {env['VK_DRIVER_FILES'].split(':')[1]}", "crashed")
    ]


def for_another_machine(fakes, folder):
    binary = bytearray((fakes / "icd/libprint.so").read_bytes())
    binary[18] = 43  # e_machine: SPARC
    (folder / "foreign.so").write_bytes(binary)
    return folder / "foreign.so"


def of_32_bits(fakes, folder):
    binary = bytearray((fakes / "icd/libprint.so").read_bytes())
    binary[4] = 1
    (folder / "libprint.so").write_bytes(binary)
    return folder / "libprint.so"


def without_its_dependency(fakes, folder):
    needed = compiled(folder / "libneeded.so", "int needed;", "-Wl,-soname,libneeded.so")
    library = compiled(folder / "needy.so", "extern int needed; int *use = &needed;", needed)
    needed.unlink()
    return library


UNLOADABLE = {
    "absent": lambda fakes, folder: folder / "gone.so",
    "not on the path": lambda fakes, folder: "libgone.so.1",
    "dependency": without_its_dependency,
    "machine": for_another_machine,
    "32 bits": of_32_bits,
    "memory": lambda fakes, folder: compiled(folder / "huge.so", "char huge[1ULL << 47];"),
}


@pytest.mark.parametrize("make", UNLOADABLE.values(), ids=UNLOADABLE)
def test_a_driver_that_cannot_load_has_the_loaders_reason(fakes, lavapipe, tmp_path, make):
    bad = manifest(tmp_path / "bad.json", make(fakes, tmp_path))
    env = {"VK_DRIVER_FILES": f"{bad}:{lavapipe}"}
    log = run([need_program("vulkaninfo"), "--summary"], env | {"VK_LOADER_DEBUG": "all"}).stderr
    document = listing(*BOTH, env=env, options=PATIENT)
    for name in BOTH:
        (problem,) = backend(document, name)["problems"]
        culprit, reason = problem["message"].split(": its library cannot be loaded: ")
        assert (culprit, len(names(document, name))) == (f"driver {bad}", 1)
        assert reason in log


@pytest.mark.parametrize("name", ["print_icd.i686.json", "print32.json", "namesake.json"])
def test_the_32_bit_twin_of_a_driver_is_no_fault(fakes, lavapipe, tmp_path, name):
    twin = manifest(tmp_path / name, of_32_bits(fakes, tmp_path))
    others = [lavapipe, *([f"{fakes}/icd/print.json"] if name == "namesake.json" else [])]
    document = listing(*BOTH, env={"VK_DRIVER_FILES": ":".join([str(twin), *others])})
    assert codes(document, "vulkan") == codes(document, "wgpu") == []


@pytest.mark.parametrize("loader", ["system", "recent"], indirect=True)
@pytest.mark.parametrize("stage", ["create", "enumerate"])
def test_a_driver_that_is_out_of_memory_is_not_taken_for_idle(fakes, lavapipe, loader, stage):
    bad = fakes / "icd/error.json"
    env = {"VK_DRIVER_FILES": f"{bad}:{lavapipe}", "FAKE_ICD_STAGE": stage, "FAKE_ICD_RESULT": -2}
    document = listing(*BOTH, env=env, options=PATIENT)
    for name in BOTH:
        assert len(names(document, name)) == 1
        assert {culprit for culprit, _ in blamed(document, name)} == {f"driver {bad}"}
        problem = backend(document, name)["problems"][0]
        assert "outofdevicememory" in problem["message"].lower().replace("_", "")


def test_an_opengl_driver_that_cannot_load_is_named(fakes, lavapipe, tmp_path):
    bad = manifest(tmp_path / "bad.json", without_its_dependency(fakes, tmp_path))
    document = listing("wgpu", env={"__EGL_VENDOR_LIBRARY_DIRS": tmp_path}, options=PATIENT)
    assert len(names(document, "wgpu")) == 1
    assert blamed(document, "wgpu") == [(f"OpenGL driver {bad}", "device_error")]
    assert "libneeded.so" in backend(document, "wgpu")["problems"][0]["message"]


def test_a_loader_that_lacks_memory_is_not_called_absent(lavapipe, tmp_path):
    compiled(tmp_path / "libvulkan.so.1", "char huge[1ULL << 47];")
    document = listing(*BOTH, env={"LD_LIBRARY_PATH": tmp_path}, options=PATIENT)
    assert backend(document, "vulkan")["status"] == "failed"
    assert codes(document, "vulkan") == codes(document, "wgpu") == ["driver_error"]


@pytest.mark.slow
def test_a_failure_that_passes_is_soon_forgotten(cache, fakes, lavapipe, tmp_path):
    """No file changes, and the variable is none that the cache watches."""
    bad = manifest(tmp_path / "bad.json", without_its_dependency(fakes, tmp_path))
    drivers = [bad, fakes / "icd/error.json", tmp_path / "absent.json"]
    manifest(drivers[-1], tmp_path / "gone.so")
    environments = [{"VK_DRIVER_FILES": f"{driver}:{lavapipe}"} for driver in drivers]
    environments.append({"VK_DRIVER_FILES": lavapipe})
    for env in environments:
        listing(*BOTH, env=env | {"FAKE_ICD_RESULT": -2}, options=PATIENT)
    time.sleep(21)
    logs = [
        cli("list", "-v", "--backend=vulkan", "--backend=wgpu", env=e).stderr for e in environments
    ]
    assert [log.count("listing devices") for log in logs] == [2, 2, 2, 0]


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["VK_LAYER_PATH", "VK_ADD_LAYER_PATH", None])
def test_the_cache_sees_an_explicit_layer_arrive(cache, lavapipe, layer, tmp_path, variable):
    folder = tmp_path / ("layers" if variable else "vulkan/explicit_layer.d")
    folder.mkdir(parents=True)
    env = {"VK_INSTANCE_LAYERS": "VK_LAYER_tool", **({variable: folder} if variable else {})}
    assert codes(listing("vulkan", env=env), "vulkan") == []
    bad = layer("tool", "create:segv", kind="explicit", folder=folder)
    assert blamed(listing("vulkan", env=env, options=PATIENT), "vulkan") == [(bad, "crashed")]


def test_the_cache_sees_a_layer_switched_on(cache, lavapipe, layer):
    bad = layer("overlay", "create:segv", enable_environment={"MY_OVERLAY": "1"})
    assert codes(listing("vulkan"), "vulkan") == []
    document = listing("vulkan", env={"MY_OVERLAY": 1}, options=PATIENT)
    assert blamed(document, "vulkan") == [(bad, "crashed")]


@pytest.mark.parametrize(
    ("folder", "entry"),
    [("/sys/bus/pci/devices", "0000:03:00.0"), ("/sys/class/drm", "renderD128")],
)
def test_the_cache_sees_a_gpu_come_back(cache, lavapipe, folder, entry):
    prefix = ["unshare", "--map-root-user", "--mount"]
    need(run([*prefix, "true"]).returncode == 0, "permission to create namespaces")
    script = """
        mount -t tmpfs none "$(echo "$1" | cut -d/ -f1-3)"; mkdir -p "$1"
        for change in : : "mkdir $1/$2"; do
            $change; "$3" list -v --backend vulkan 2>&1 | grep -c "listing devices" || :
        done
    """
    result = run([*prefix, "sh", "-ec", script, "sh", folder, entry, PROBECORE])
    assert result.stdout.split() == ["1", "0", "1"], result.stderr


@pytest.mark.parametrize("loader", ["system"], indirect=True)
def test_an_old_loader_does_not_cap_a_devices_version(lavapipe, loader, tmp_path):
    healthy = listing("vulkan")
    front, real = tmp_path / "loader/libvulkan.so.1", tmp_path / "loader/libVULKAN.so.1"
    real.write_bytes(front.read_bytes().replace(b"libvulkan.so.1", b"libVULKAN.so.1"))
    source = "int vkEnumerateInstanceVersion(int *out) { *out = 1 << 22 | 2 << 12; return 0; }"
    compiled(front, source, "-Wl,--no-as-needed,-soname,libvulkan.so.1", real)
    document = listing("vulkan")
    assert "spirv:version:1.6" in profile(document, "vulkan:0")["features"]
    assert document["classes"] == healthy["classes"]


def test_a_loader_that_the_linker_does_not_find_is_used(lavapipe, tmp_path):
    """As on macOS, whose linker searches neither the Vulkan SDK nor Homebrew."""
    (tmp_path / "libvulkan.so.1").write_text("hides the system's")
    (tmp_path / "sdk/lib").mkdir(parents=True)
    shutil.copy(system_loader(), tmp_path / "sdk/lib/libvulkan.so.1")
    env = {"LD_LIBRARY_PATH": tmp_path, "VULKAN_SDK": tmp_path / "sdk"}
    document = listing("vulkan", env=env, options=["--verify"])
    assert codes(document, "vulkan") == []
    assert profile(document, "vulkan:0")["sources"]["supports_f16"] == "verified"


@pytest.fixture
def elevated(fakes, lavapipe, tmp_path):
    """List with unequal group ids. The loader then ignores variables, as on elevated Windows."""
    need(os.geteuid() == 0 and run(["unshare", "--mount", "true"]).returncode == 0, "root")
    (tmp_path / "icd.d").mkdir()
    shutil.copy(lavapipe, tmp_path / "icd.d/good.json")
    manifest(tmp_path / "icd.d/bad.json", fakes / "icd/libsegv.so")
    script = """
        mount --bind "$1" /usr/share/vulkan/icd.d; mount --bind "$2" "$3"
        exec setpriv --egid 1 --keep-groups "$4" list --json --timeout 120 --backend "$5"
    """

    def document(name, loader):
        arguments = [tmp_path / "icd.d", loader, system_loader(), PROBECORE, name]
        command = ["unshare", "--mount", "sh", "-ec", script, "sh", *arguments]
        return json.loads(run(command, {"FAKE_ICD_STAGE": "load"}).stdout)

    return document


def test_an_elevated_process_loads_the_good_drivers_directly(elevated, tmp_path):
    manifest(tmp_path / "icd.d/good.json", recent_loader().with_name("libvulkan_lvp.so"))
    document = elevated("vulkan", recent_loader())
    assert len(names(document, "vulkan")) == 1
    assert blamed(document, "vulkan") == [("driver /usr/share/vulkan/icd.d/bad.json", "crashed")]


@pytest.mark.parametrize("name", BOTH)
def test_where_it_cannot_it_names_the_driver_and_says_why_the_rest_is_missing(elevated, name):
    """wgpu has no way, and Debian 12's loader and lavapipe are too old."""
    driver, reason = backend(elevated(name, system_loader()), name)["problems"]
    assert driver["message"].startswith("driver /usr/share/vulkan/icd.d/bad.json: ")
    assert "elevated process" in reason["message"]
