import pytest

from ginigrove.cluster.connection import connected

distributed = pytest.importorskip("distributed")


def test_an_adaptive_cluster_is_asked_for_its_first_worker():
    options = {"n_workers": 0, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(protocol="tcp", **options) as local,
        distributed.Client(local) as client,
    ):
        local.adapt(minimum=0, maximum=1, interval="50ms")
        with connected(client) as cluster:
            assert len(cluster.threads) == 1
