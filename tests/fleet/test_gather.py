import platform

import pytest
from distributed import Client, LocalCluster

import probecore
from support import UNDER_WINE

pytestmark = pytest.mark.skipif(
    UNDER_WINE, reason="Dask waits for a clock as coarse as Windows', and never starts"
)


@pytest.fixture
def client(plugins, tmp_path):
    log = str(tmp_path / "log")
    plugins.enumerating("acme", f"print('x', file=open({log!r}, 'a'), flush=True); return [make()]")
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": str(tmp_path)}
    with (
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            **options,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.slow
def test_each_host_is_probed_once_and_failures_are_reported(client, tmp_path):
    inventories, failures = probecore.gather(client, ["acme"])
    assert (list(inventories), failures) == (["127.0.0.1"], {})
    assert (tmp_path / "log").read_text() == "x\n"
    assert inventories["127.0.0.1"] == probecore.probe("acme")
    assert inventories["127.0.0.1"].host.name == platform.node()

    inventories, failures = probecore.gather(client, ["absent"])
    assert inventories == {} and "no backend 'absent'" in failures["127.0.0.1"]
