import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import probecore
from probecore import DeviceProfile, targets
from probecore.targets import MatrixShape, TokenError, VectorShape, VulkanEnvelope, VulkanTarget
from support import DATA

VECTORS = json.loads((DATA / "token_vectors.json").read_text())
H100 = probecore.load(DATA / "h100/texts/live.json")
F16 = MatrixShape(16, 16, 16, 0, 0, 1, 1)
BF16 = MatrixShape(16, 16, 16, 1000141000, 1000141000, 1, 1)
MANY = tuple(F16._replace(m=m) for m in range(1, 40))


def cases(kind):
    return [(number, case) for number in (1, 7) for case in VECTORS[str(number)][kind]]


@pytest.mark.parametrize(("vocabulary", "case"), cases("vectors"))
def test_vectors(vocabulary, case):
    given_ = case["input"]
    target = VulkanTarget(
        subgroup=None if given_["subgroup"] == "dynamic" else given_["subgroup"],
        ops=given_["ops"],
        arith=given_["arith"],
        matrices=[MatrixShape(**shape) for shape in given_["coop"]],
        vectors=[VectorShape(*shape.values()) for shape in given_.get("coopvec", ())],
        vocabulary=vocabulary,
    )
    assert str(target) == case["token"]
    assert str(targets.parse(case["token"])) == case["token"]


@pytest.mark.parametrize(("vocabulary", "token"), cases("must_accept"))
def test_accepted(vocabulary, token):
    assert str(targets.parse(token, vocabulary)) == token


@pytest.mark.parametrize(("vocabulary", "case"), cases("must_reject"))
def test_rejected(vocabulary, case):
    if case["token"] == "cuda:sm89":  # no vulkan: token, but a good one
        assert isinstance(targets.parse(case["token"], vocabulary), targets.CudaTarget)
        return
    with pytest.raises(TokenError) as raised:
        targets.parse(case["token"], vocabulary)
    if "error" in case:
        assert (raised.value.kind, raised.value.field) == (case["error"], case.get("field"))


@pytest.mark.parametrize(("vocabulary", "case"), cases("devices"))
def test_a_device_admits_its_own_tokens(vocabulary, case):
    fields = dict(case["device"])
    envelope = VulkanEnvelope(matrices=[MatrixShape(**s) for s in fields.pop("coop")], **fields)
    tokens = [str(envelope.target_for(w, vocabulary)) for w in envelope.admissible_subgroups()]
    # Upstream also spells a width of 48, which no parser takes.
    assert tokens == [token for token in case["tokens"] if ":sg48." not in token]
    assert all(envelope.admits(token) for token in tokens)


def test_admission_names_every_reason():
    envelope = VulkanEnvelope(default_subgroup=32, ops={"basic"}, arith={"f16"}, matrices=[F16])
    verdict = envelope.admits(
        "vulkan:sg64.ops-ab.arith-f16-f64.cm-8-8-8-f16-f16-f32-f32.cv-f16-f16-f16-f16-f16"
    )
    assert [item.name for item in verdict.missing] == [
        "subgroup_size",
        "subgroup_ops:arithmetic",
        "arith:f64",
        "cooperative_matrix",
        "cooperative_vector",
    ]


def test_admitting_is_not_matching():
    envelope = VulkanEnvelope(default_subgroup=32, ops={"basic", "vote"})
    narrow = VulkanTarget(subgroup=32, ops={"basic"})
    assert envelope.admits(narrow)
    assert not targets.matches(narrow, envelope.target_for(32))
    assert targets.matches(narrow, str(narrow)) and not targets.matches("cuda:sm90", "cuda:sm90a")


@pytest.mark.parametrize(
    ("offered", "answer"),
    [(MANY, "yes"), ((*MANY, BF16), "unknown"), (None, "unknown"), ((), "no")],
)
def test_only_a_devices_own_digest_is_admitted(offered, answer):
    token = str(VulkanTarget(matrices=MANY))
    assert "fnv1a64" in token
    assert VulkanEnvelope(default_subgroup=32, matrices=offered).admits(token).answer == answer


@pytest.mark.parametrize("spelling", ["bf16", "x1000141000"])
def test_vocabulary_1_admits_both_spellings_of_bfloat16(spelling):
    token = f"vulkan:sgdyn.ops-none.arith-none.cm-16-16-16-{spelling}-{spelling}-f32-f32"
    assert VulkanEnvelope(default_subgroup=32, matrices=[BF16]).admits(token)


def test_what_vocabulary_7_cannot_spell_is_reported_beside_the_token():
    envelope = VulkanEnvelope(
        default_subgroup=32, matrices=[F16._replace(a=99), F16._replace(scope=2)]
    )
    assert ".cm-none." in str(envelope.target_for(None))
    assert envelope.left_out() == ["vulkan:component_type:99", "vulkan:scope:2"]


def vulkan_profile(**envelope):
    return DeviceProfile(
        backend="vulkan", kernel_formats=("spirv",), details={"vulkan_envelope": envelope}
    )


def test_no_subgroup_width_means_no_token_and_no_certainty():
    profile = vulkan_profile(default_subgroup=None, unknown_arith=["f16"])
    assert targets.tokens_for(profile) == []
    verdict = targets.admits(profile, "vulkan:sg32.ops-b.arith-f16.cm-none")
    assert (verdict.answer, len(verdict.unknown)) == ("unknown", 3)


@pytest.mark.parametrize(("pinnable", "answer"), [(True, "yes"), (False, "no"), (None, "unknown")])
def test_a_width_in_the_range_must_also_be_pinnable(pinnable, answer):
    profile = vulkan_profile(default_subgroup=64, subgroup_range=[32, 64], pinnable=pinnable)
    assert targets.admits(profile, str(VulkanTarget(subgroup=32))).answer == answer
    assert targets.admits(profile, str(VulkanTarget(subgroup=64)))


@pytest.mark.parametrize("token", ["cuda:sm_90", "cuda:SM90", "cuda:sm090", "cuda:sm9", "cuda:"])
def test_bad_cuda_tokens(token):
    with pytest.raises(TokenError):
        targets.parse(token)


@pytest.mark.slow
@settings(derandomize=True, max_examples=1000, deadline=None)
@given(st.sampled_from(cases("vectors")), st.integers(0, 90), st.text("0129-.,:+afsx", max_size=3))
def test_whatever_parses_spells_back_the_same(vector, position, insertion):
    token = vector[1]["token"]
    mutated = token[:position] + insertion + token[position + 1 :]
    try:
        assert str(targets.parse(mutated)) == mutated
    except TokenError as error:
        assert mutated[:50] in str(error)  # noqa: PT017


STARTS = "cuda: rocm: vulkan: sm sm_ gfx cu rocm torch== -generic :xnack x86-64-v sg64 .ops- .cm-"
PIECES = st.sampled_from([*STARTS.split(), "9" * 5000, "\u0663", "\u00b2", "\0", "\n"])
WORDS = st.lists(PIECES | st.text("0189-.,:+af_ ", max_size=4), max_size=6).map("".join)


@settings(derandomize=True, max_examples=600, deadline=None)
@given(WORDS)
def test_any_word_is_a_token_or_is_refused(word):
    with suppress(TokenError):
        assert str(targets.parse(word)) == word


@settings(derandomize=True, max_examples=100, deadline=None)
@given(WORDS)
def test_any_word_as_a_candidate_gets_an_answer_or_is_refused(word):
    with suppress(probecore.InputError):
        assert probecore.pick([word], H100).candidates[0].answer in ("yes", "no", "unknown")
