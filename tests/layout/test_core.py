"""What import-linter cannot see: vendors' names, imports in strings, and private keys."""

import ast
import re
import tomllib
from importlib.metadata import version

from packaging.requirements import Requirement
from packaging.version import Version

import probecore
from probecore._model import details
from support import ROOT

CORE = ROOT / "src/probecore"
SOURCES = {path.relative_to(CORE).as_posix(): path.read_text() for path in CORE.rglob("*.py")}
VENDORS = re.compile(
    r"(?<![a-z])(nvidia|nvml|cuda|ptx|cubin|fatbin|mig|amd(?!64)|amdgpu|rocm|hip|intel|apple"
    r"|vulkan|vk|spir-?v|wgsl|wgpu|webgpu|opencl|opengl|metal|mesa"
    r"|llvmpipe|lavapipe|moltenvk|dozen|radv)(?![a-z])",
    re.IGNORECASE,
)
MAY_NAME_VENDORS = (
    "_formats/",
    "_sdk/",
    # Tables of data.
    "_cli/help_texts.py",
    "_hardware/vendor_data.py",
    "_hardware/pci_data.py",
    "_model/details.py",
    # The public faces of the two rooms above.
    "hookspecs.py",
    "targets/__init__.py",
)


def test_vendors_are_named_only_where_they_belong():
    found = {name: set(VENDORS.findall(text)) for name, text in SOURCES.items()}
    assert "CUDA" in found["_formats/cuda/format.py"]
    assert {
        n: words for n, words in found.items() if words and not n.startswith(MAY_NAME_VENDORS)
    } == {}


def test_only_entry_points_are_imported_by_name():
    importing = [
        name for name, text in SOURCES.items() if re.search("import_module|__import__", text)
    ]
    assert importing == ["_discovery/importing.py"]


def test_details_are_read_through_their_declared_keys():
    reading = [name for name, text in SOURCES.items() if re.search(r"\.details(\.get\(|\[)", text)]
    # The descriptor cannot import the keys, since they name its class.
    assert reading == ["_model/descriptor.py", "_model/details.py"]


def test_the_manual_has_every_key_that_the_core_reads():
    page = (ROOT / "docs/reference/plugins.md").read_text("utf-8")
    section = page.partition("## Details that the core reads")[2]
    assert [key.name for key in details.KEYS if f"`{key.name}`" not in section] == []


def test_no_private_name_is_taken_from_another_module():
    nodes = (node for text in SOURCES.values() for node in ast.walk(ast.parse(text)))
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom))
    taken = [alias.name for node in imports if node.module != "probecore" for alias in node.names]
    assert [item for item in taken if re.match("_[^_]", item)] == []


def test_the_version_is_written_once():
    for plugin in ROOT.glob("plugins/*/pyproject.toml"):
        project = tomllib.loads(plugin.read_text())["project"]
        assert "version" not in project
        assert version(project["name"]) == probecore.__version__


def test_wgpu_is_held_below_the_first_release_that_is_not_tested():
    """The plugin uses wgpu's private names, and the WGSL rules are those of one release."""
    project = tomllib.loads((ROOT / "plugins/probe_wgpu/pyproject.toml").read_text())["project"]
    (allowed,) = (
        item.specifier for item in map(Requirement, project["dependencies"]) if item.name == "wgpu"
    )
    tested = Version(version("wgpu"))
    assert tested in allowed
    assert Version(f"{tested.major}.{tested.minor + 1}") not in allowed
    assert f"wgpu {tested.major}.{tested.minor} " in (ROOT / "docs/reference/wgpu.md").read_text()


# The commands, workers and the kit have no host that forks, and Windows has no forks.
NEVER_BESIDE_A_FORK = (
    *("_cli/", "_doctor/", "_freezing/", "testing/", "_host/driver_watch.py"),
    *("_sdk/", "_workers/child/", "_workers/frozen.py", "_host/cpu_model.py"),
    *("_host/cpus.py", "_host/identity.py", "_cache/observer.py"),
    "__init__.py",  # it takes the gate one call earlier
)


def imports_outside_the_gate(node, in_function=False):
    if isinstance(node, ast.With) and ast.unparse(node.items[0]) == "fork_gate":
        return
    if in_function and isinstance(node, ast.Import | ast.ImportFrom):
        yield node.lineno
    for child in ast.iter_child_nodes(node):
        yield from imports_outside_the_gate(child, in_function or isinstance(node, ast.FunctionDef))


def test_a_fork_waits_for_every_late_import():
    found = {name: list(imports_outside_the_gate(ast.parse(SOURCES[name]))) for name in SOURCES}
    assert found["_cli/parsing.py"]
    assert {n: at for n, at in found.items() if at and not n.startswith(NEVER_BESIDE_A_FORK)} == {}
