"""Workers start together, before anything is measured, and each serves one device."""

import psutil
import pytest

import probecore
from acme_node import COMMON, LISTING, MEASURING, problems, speeds
from support import SHORT_TIMEOUT

# Each listing waits for the other, so a run ends only if they are under way at once.
MEETING = """
if os.path.exists(os.environ["LOG"] + ".meet"):
    open(os.environ["LOG"] + "." + NAME, "w").close()
    while not all(os.path.exists(os.environ["LOG"] + "." + name) for name in ("acme", "beta")):
        time.sleep(0.01)
    time.sleep(0.3 * (NAME == "beta"))
    log("step", "listed")
"""


def test_workers_start_side_by_side_and_nothing_is_measured_until_all_have(node, plugins):
    node.holds({"fault": "log('step', 'measuring')"})
    for name in ("acme", "beta"):
        plugins.enumerating(name, MEETING + LISTING, COMMON + MEASURING)
    inventory = probecore.probe(["acme", "beta"])
    (node.folder / "log.meet").touch()
    assert speeds(probecore.judge(inventory, timeout=60).classes) == [1000, 1000]
    assert node.events("step") == [("listed",)] * 2 + [("measuring",)] * 2


def test_each_card_gets_a_worker_of_its_own_after_the_last_has_ended(node):
    alone = (
        "import psutil; pids = [json.loads(line) for line in open(os.environ['LOG'])]\n"
        "pids = [words[3] for words in pids if words[0] == 'worker']\n"
        "assert not any(map(psutil.pid_exists, pids[:-1]))"
    )
    node.holds(*[{"fault": alone}] * 3)
    inventory = node.judge(each=True)
    assert (speeds(inventory), problems(inventory)) == ([1000] * 3, [])
    pids = {pid for *_, pid in node.events("worker")}
    assert len(pids) == 3 and not any(map(psutil.pid_exists, pids))


def test_a_worker_that_is_killed_while_it_waits_is_replaced(node, plugins):
    kill = (
        "import psutil; lines = map(json.loads, open(os.environ['LOG']))\n"
        "victim = psutil.Process([words[3] for words in lines if words[0] == 'listed'][-1])\n"
        "if NAME == 'acme': victim.kill(); time.sleep(1)"
    )
    node.holds({"fault": kill})
    listed = "log('listed', 0, None, os.getpid())"
    plugins.enumerating("beta", listed + LISTING, COMMON + MEASURING)
    inventory = node.judge(["acme", "beta"])
    assert (speeds(inventory.classes), problems(inventory)) == ([1000, 1000], [])


@pytest.mark.slow
def test_a_worker_that_hangs_as_it_starts_is_waited_for_once(node, plugins):
    node.holds({})
    hang = 'if os.path.exists(os.environ["LOG"] + ".hang"): log("hang", 0, None); time.sleep(999)'
    plugins.enumerating("beta", hang + LISTING, COMMON + MEASURING)
    inventory = probecore.probe(["acme", "beta"])
    (node.folder / "log.hang").touch()
    inventory = probecore.judge(inventory, timeout=SHORT_TIMEOUT)
    assert speeds(inventory.classes) == [1000, None]
    assert [code for code, _ in problems(inventory)] == ["timeout"]
    assert len(node.events("hang")) == 1
