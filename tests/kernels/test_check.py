import pickle

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from machines import RECORDED
from probecore import Device, DeviceProfile, MissingCapability, RequiredCapabilities, check, load

UNKNOWN = DeviceProfile(backend="acme")
FLOOR = DeviceProfile.conservative("acme")
GPU = FLOOR.updated(
    "driver",
    max_workgroup_size=(1024, 1024, 64),
    max_invocations_per_workgroup=1024,
    max_shared_memory_bytes=32768,
    max_storage_buffer_binding_size=1 << 30,
    subgroup_sizes=(32, 64),
    kernel_formats=("spirv",),
    features={"acme:a"},
    unknown_features={"acme:b", "other:"},
    details={"targets": ["zen3", "x86_64"]},
)
FLAGS = {
    "subgroup_ops": "supports_subgroup_ops",
    "f16": "supports_f16",
    "bf16": "supports_bf16",
    "f64": "supports_f64",
    "int64": "supports_int64",
    "async_dispatch": "supports_async_dispatch",
    "indirect_dispatch": "supports_indirect_dispatch",
    "tensor_ops": "supports_tensor_cores",
    "trap": "supports_trap_propagation",
    "distributed_collectives": "supports_distributed_collectives",
}


def missing_of(needs, profile):
    with pytest.raises(MissingCapability) as raised:
        check(needs, profile).require()
    return raised.value


def test_needing_nothing_runs_anywhere():
    verdict = check(RequiredCapabilities.none(), UNKNOWN)
    assert verdict and verdict.answer == "yes" and verdict.require() is None


def test_a_route_without_compute_runs_nothing():
    display_only = DeviceProfile(backend="acme", details={"runs_kernels": False})
    assert missing_of(RequiredCapabilities(), display_only).missing == ["compute"]


@pytest.mark.parametrize(("need", "field"), FLAGS.items())
def test_every_flag_is_checked(need, field):
    needs = RequiredCapabilities(**{need: True})
    profiles = [FLOOR.updated("driver", **{field: True}), FLOOR, UNKNOWN]
    assert [check(needs, profile).answer for profile in profiles] == ["yes", "no", "unknown"]


@pytest.mark.parametrize(
    ("field", "fits", "too_much"),
    [
        ("max_workgroup_size", (1, 1, 64), (1, 1, 65)),
        ("max_workgroup_size", (32, 32, 1), (32, 32, 2)),
        ("workgroup_invocations", 1024, 1025),
        ("shared_memory_bytes", 32768, 32769),
        ("largest_binding_bytes", 1 << 30, (1 << 30) + 1),
        ("subgroup_sizes", (32,), (16,)),
        ("features", {"acme:a"}, {"acme:a", "acme:c"}),
        ("features", {"acme:c|acme:a"}, {"acme:c|acme:d"}),
        ("features", "acme:a", "acme:c"),
        ("targets", ("zen4", "x86_64"), ("zen4", "cuda:sm90")),
        ("language", "spirv", "wgsl"),
    ],
)
def test_every_limit_is_checked_and_an_unknown_one_is_no_yes(field, fits, too_much):
    assert check(RequiredCapabilities(**{field: fits}), GPU).answer == "yes"
    assert check(RequiredCapabilities(**{field: too_much}), GPU).answer == "no"
    assert check(RequiredCapabilities(**{field: fits}), UNKNOWN).answer == "unknown"


@pytest.mark.parametrize(
    "needs", [{"features": {"acme:b"}}, {"features": {"other:x"}}, {"unresolved": ("a size",)}]
)
def test_what_is_not_established_is_unknown(needs):
    verdict = check(RequiredCapabilities(**needs), GPU)
    assert (verdict.answer, bool(verdict)) == ("unknown", False)
    assert missing_of(RequiredCapabilities(**needs), GPU).unknown


@pytest.mark.parametrize(
    ("memory", "answer"), [(4 << 30, "yes"), (2 << 30, "no"), (None, "unknown")]
)
def test_storage_is_held_against_total_memory(memory, answer):
    ids = {"backend": "acme", "device_index": 0, "hardware_sku": "X", "id": "x", "class_id": "c"}
    device = Device(**ids, total_memory_bytes=memory, profile=GPU)
    assert check(RequiredCapabilities(static_storage_bytes=3 << 30), device).answer == answer


def test_the_error_names_everything_at_once():
    needs = RequiredCapabilities(
        subgroup_ops=True,
        f16=True,
        trap=True,
        distributed_collectives=True,
        transport_collectives=8,
        local_single_rank_collectives=5,
        max_workgroup_size=(2048, 1, 65),
    )
    error = pickle.loads(pickle.dumps(missing_of(needs, GPU)))
    assert error.backend == "acme"
    assert error.missing == [
        "subgroup_ops",
        "f16",
        "trap_propagation",
        "distributed_collectives",
        "distributed_collectives transport_collectives=8 local_single_rank_collectives=5",
        "workgroup_size",
        "workgroup_size axis 0 (requested 2048, max 1024)",
        "workgroup_size axis 2 (requested 65, max 64)",
        "workgroup_invocations",
    ]
    assert all(name in str(error) for name in [*error.missing, "acme", "Fix:"])


def test_union_adds_counts_and_storage_and_takes_the_larger_limit():
    one = RequiredCapabilities(f16=True, max_workgroup_size=(256, 1, 1), static_storage_bytes=5)
    other = RequiredCapabilities(
        max_workgroup_size=(1, 256, 1), static_storage_bytes=7, shared_memory_bytes=9
    )
    assert one.union(other) == RequiredCapabilities(
        f16=True,
        max_workgroup_size=(256, 256, 1),
        workgroup_invocations=256,
        static_storage_bytes=12,
        shared_memory_bytes=9,
    )


SIZES = st.sampled_from([0, 1, 32, 1024, 40000])
NEEDS = st.builds(
    lambda **fields: RequiredCapabilities(**fields),
    f16=st.sampled_from([False] * 5 + [True]),
    language=st.sampled_from([None, "spirv", "spirv", "wgsl"]),
    max_workgroup_size=st.tuples(SIZES, st.just(1), st.sampled_from([1, 32])),
    shared_memory_bytes=SIZES,
    subgroup_sizes=st.lists(st.sampled_from([16, 32, 64]), max_size=1),
    features=st.sets(st.sampled_from(["acme:a", "acme:c"]), max_size=1),
    targets=st.lists(st.sampled_from(["zen3", "zen4", "x86_64"]), max_size=2),
)


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None)
@given(NEEDS, NEEDS)
def test_a_union_runs_exactly_where_both_do(one, other):
    assert one.union(other) == other.union(one)
    assert bool(check(one.union(other), GPU)) == bool(check(one, GPU) and check(other, GPU))
    assert hash(msgspec.json.decode(msgspec.json.encode(one), type=RequiredCapabilities)) == hash(
        one
    )


@pytest.mark.parametrize(("target", "answer"), [("cuda:sm90a", "yes"), ("cuda:sm90", "no")])
def test_only_architecture_specific_cuda_holds_much_static_shared_memory(target, answer):
    needs = RequiredCapabilities(targets=[target], shared_memory_bytes=100_000)
    assert check(needs, load(RECORDED)["cuda:0"]).answer == answer
