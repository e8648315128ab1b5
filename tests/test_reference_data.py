"""The tests of real machines never go missing in silence."""

import shutil
import sys

import pytest

from support import ROOT, run


@pytest.mark.slow
@pytest.mark.parametrize(("ci", "status"), [("true", 1), (None, 0)])
def test_without_the_data_they_skip_but_fail_in_ci(tmp_path, ci, status):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "tests", clone / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", clone)
    command = [sys.executable, "-m", "pytest", "tests/plugins/test_cpu_dumps.py", "-k", "absent"]
    result = run(command, {"CI": ci}, cwd=clone)
    assert result.returncode == status, result.stdout
    assert "needs the reference data" in result.stdout
