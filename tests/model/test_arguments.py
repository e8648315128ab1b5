"""Values and functions take their arguments as people give them, or say what is wrong."""

from pathlib import Path

import pytest

import probecore
from probecore.hookspecs import Dependencies
from support import python


def test_one_text_or_path_is_one_item():
    shortfall = probecore.Shortfall(name="x", required=1, available=0, details="why")
    assert shortfall.details == ("why",)
    needs = probecore.RequiredCapabilities(further_targets=["cuda:sm80"])
    assert needs.further_targets == (("cuda:sm80",),)
    assert Dependencies(files=Path("driver")).files == ("driver",)


def test_a_value_that_is_given_lists_can_be_hashed():
    card = probecore.Hardware(id="a", devices=["acme:0"], targets=["acme:v1"])
    assert card in {probecore.Hardware(id="a", devices=("acme:0",), targets=("acme:v1",))}


@pytest.mark.parametrize("function", [probecore.select, probecore.judge])
def test_a_path_is_not_an_inventory(function):
    with pytest.raises(probecore.InputError, match="expected an inventory, not str"):
        function("node7.json")


@pytest.mark.posix
def test_status_without_file_descriptors_says_so():
    code = """
        import resource
        from probecore import status
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        print(*(problem.code for problem in status("cpu").problems))
    """
    assert python(code) == "exhausted\n"
