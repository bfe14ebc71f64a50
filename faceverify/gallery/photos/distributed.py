"""A Dask cluster as the executor of a scan."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from faceverify.errors import FaceVerifyError
from faceverify.system.extras import require_extra
from faceverify.system.network import is_loopback

_CONNECT_SECONDS = 10


class Cluster(NamedTuple):
    executor: Executor
    threads: int  # of all its workers
    crash: type[Exception]  # what a task raises if it ends the workers that run it


@contextmanager
def cluster_executor(address: str) -> Iterator[Cluster]:
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme != "tls" and not is_loopback(parts.hostname or ""):
        raise FaceVerifyError(f"{address}: Dask trusts whoever connects, so off this machine use a tls:// address")
    require_extra("cluster")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, security=_security(parts.scheme))
    except (OSError, ValueError, TypeError) as error:
        raise FaceVerifyError(f"{address}: no Dask scheduler answers there ({error}); check the address") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
        except TimeoutError:
            raise FaceVerifyError(f"{address}: the scheduler has no workers; start some with `dask worker`") from None
        yield Cluster(client.get_executor(pure=False), sum(client.nthreads().values()), KilledWorker)


def _security(scheme: str) -> object:
    from distributed import Security

    return Security(require_encryption=scheme == "tls")
