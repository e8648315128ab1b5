"""The slowest backend starts first, and no backend waits for ever for its turn."""

import os
import threading
from functools import partial

import pytest

from probecore._probe.turns import run_slowest_first
from support import PROBECORE, run


@pytest.fixture
def one_cpu():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    yield
    os.sched_setaffinity(0, allowed)


def test_results_keep_the_order_of_the_jobs():
    assert run_slowest_first([partial(str, n) for n in range(3)], [1, 3, 2]) == ["0", "1", "2"]


@pytest.mark.linux
@pytest.mark.parametrize("usual_seconds", [[0, 0, 0], [600, 1, 1]])
def test_a_job_that_hangs_keeps_no_other_from_starting(usual_seconds, one_cpu):
    all_started = threading.Barrier(3, timeout=30)
    assert sorted(run_slowest_first([all_started.wait] * 3, usual_seconds)) == [0, 1, 2]


@pytest.mark.slow
@pytest.mark.linux
def test_the_backend_that_was_slowest_is_asked_first(plugins, cache, one_cpu):
    plugins.enumerating("quick", "return [make()]")
    plugins.enumerating("slow", "import time; time.sleep(1); return [make()]")
    command = [PROBECORE, "list", "--refresh", "--backend=quick", "--backend=slow", "-v"]
    first, second = run(command), run(command)
    assert second.stderr.index("slow: listing") < second.stderr.index("quick: listing")
    assert first.stdout == second.stdout
