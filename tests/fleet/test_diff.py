import copy

import pytest

from machines import host, with_failed_cuda, write
from support import cli, cli_json


@pytest.fixture
def changes(tmp_path):
    def between(before, after):
        paths = write(tmp_path, before, "before"), write(tmp_path, after, "after")
        found = cli_json("diff", *paths, status=1)["changes"]
        return [(item["kind"], item["subject"].split()[0]) for item in found], cli(
            "diff", *paths
        ).stdout

    return between


def test_a_driver_update_is_said_once_for_all_cards(changes):
    found, text = changes(host("a", driver="570.86"), host("a", driver="580.178"))
    assert text.count("driver 570.86 to 580.178") == 1
    cards = [("changed", f"cuda:{index}") for index in range(8)]
    assert found == [*cards, ("removed", "class"), ("added", "class")]


def test_the_card_that_went_is_named_though_indices_shift(changes):
    found, text = changes(host("a", gpus=[0, 1, 2]), host("a", gpus=[0, 2]))
    assert found == [("changed", "cuda:2"), ("removed", "cuda:1")]
    assert "at 0000:11:00.0" in text and "device index 2 to 1" in text


def test_another_model_in_the_slot_is_removed_and_added(changes):
    found, _ = changes(host("a", gpus=1), host("a", gpus=1, model=("A100", 0x20B2)))
    assert found == [(kind, what) for kind in ("removed", "added") for what in ("cuda:0", "class")]


def test_a_failed_backend_is_not_removed_hardware(changes):
    for pair in (
        (host("a", gpus=1), with_failed_cuda("a")),
        (with_failed_cuda("a"), host("a", gpus=1)),
    ):
        found, text = changes(*pair)
        assert found == [("changed", "cuda"), ("unseen", "cuda:0")]
        assert "removed" not in text and "added" not in text and "failed" in text


def test_profile_fields_and_features(changes):
    after = copy.deepcopy(host("a", gpus=1))
    after["classes"][1]["profile"] |= {"supports_f16": None, "features": ["cuda:new"]}
    _, text = changes(host("a", gpus=1), after)
    assert "supports f16 yes to unknown" in text and "features gained cuda:new" in text


def test_the_date_and_other_backends_are_no_change(tmp_path):
    before = write(tmp_path, host("a"), "before")
    after = write(tmp_path, {**host("a", gpus=2), "created_at": "2030-01-01T00:00:00Z"}, "after")
    assert cli("diff", before, "--from", after, "--backend=cpu").returncode == 0
