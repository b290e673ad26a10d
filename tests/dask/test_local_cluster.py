"""The cluster that fastcrf starts serves only its owner."""

import asyncio
import json
import os
import sys
from http.client import HTTPConnection
from pathlib import Path

import dask.config
import pytest
from distributed import Client, Security
from distributed.comm import connect

from fastcrf.dask import local_cluster


@pytest.fixture(scope="module")
def client():
    """One of its workers has joined later."""
    with local_cluster(1) as cluster, Client(cluster, set_as_default=False) as client:

        async def grow():
            cluster.scale(2)
            await cluster  # the scheduler knows a new worker before the cluster lists its nanny

        cluster.sync(grow)
        yield client


def admits(address, security):
    async def attempt():
        try:
            await (await connect(address, timeout=0.5, **security.get_connection_args("client"))).close()
        except OSError:
            return False
        return True

    return asyncio.run(attempt())


def test_every_process_asks_for_the_clusters_key(client):
    nannies = client.cluster.workers.values()
    addresses = [client.scheduler.address, *client.nthreads(), *(nanny.address for nanny in nannies)]
    assert [address.rpartition(":")[0] for address in addresses] == ["tls://127.0.0.1"] * 5
    stranger = Security(tls_ca_file=client.security.tls_ca_file)
    other = Security.temporary()
    stranger.tls_client_cert, stranger.tls_client_key = other.tls_client_cert, other.tls_client_key
    for address in addresses:
        assert not admits(address, stranger)
        assert admits(address, client.security)


def test_the_http_ports_serve_nothing(client):
    of_workers = client.run(lambda dask_worker: (dask_worker.http_server.address, dask_worker.http_server.port))
    server = client.cluster.scheduler.http_server
    for host, port in [(server.address, server.port), *of_workers.values()]:
        assert host == "127.0.0.1"
        connection = HTTPConnection(host, port)
        connection.request("GET", "/sitemap.json")
        assert json.load(connection.getresponse()) == {"paths": ["/sitemap.json"]}
        connection.close()
    assert dask.config.get("distributed.scheduler.http.routes")  # other clusters keep theirs


@pytest.mark.skipif(os.name != "posix", reason="it reads permission bits")
def test_the_scratch_folders_lie_in_a_private_one(client):
    folders = [*client.run(lambda dask_worker: dask_worker.local_directory).values()]
    folders.append(client.cluster.scheduler.local_directory)
    (private,) = {Path(folder).parents[1] for folder in folders}
    assert private.stat().st_mode & 0o777 == 0o700


def test_without_cryptography_no_cluster_starts(monkeypatch):
    monkeypatch.setitem(sys.modules, "cryptography", None)
    with pytest.raises(ModuleNotFoundError, match="pip install cryptography"), local_cluster(1):
        pass
