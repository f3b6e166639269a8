"""Who runs the steps: this process, or the workers of a Dask cluster."""

import functools
import itertools
import logging
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, TypeVar

import polars as pl

from oddflow.errors import OddflowError
from oddflow.kernels.parallel import run_blocks, thread_count

Result = TypeVar("Result")
Progress = Callable[[str], None]

# Each holds a partition in memory, and Polars spreads its own work further. Even two cores take
# three, since a thread often waits for Polars' pool.
THREADS = 3
PATIENCE = 5  # Seconds to wait for a scheduler, and three times as long for its first worker.


class Runner:
    """Runs a step on a few parts at a time. `folder` is for temporary files."""

    is_cluster = False
    threads = THREADS

    def __init__(self, folder: Path, progress: Progress | None) -> None:
        self.folder = folder
        self.progress = progress or (lambda step: None)

    def map(
        self, title: str, step: Callable[..., Result], parts: Sequence[Any], *shared: Any
    ) -> list[Result]:
        """Return ``step(part, *shared)`` for each part."""
        done = itertools.count(1)

        def run(part: Any) -> Result:
            result = step(part, *shared)
            self._report(title, next(done), len(parts))
            return result

        self._report(title, 0, len(parts))
        return run_blocks(run, parts, self.threads if thread_count(None) > 1 else 1)

    def _report(self, title: str, done: int, total: int) -> None:
        if total:
            self.progress(title if total == 1 else f"{title}: {done} of {total} parts done")


class ClusterRunner(Runner):
    """Hands the parts to Dask, which runs a lost worker's share again."""

    is_cluster = True

    def __init__(self, folder: Path, progress: Progress | None, client: Any) -> None:
        super().__init__(folder, progress)
        self.client = client

    def map(
        self, title: str, step: Callable[..., Result], parts: Sequence[Any], *shared: Any
    ) -> list[Result]:
        distributed = _distributed()
        self._report(title, 0, len(parts))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                # Sent once, and as a task: scattered data would die with its worker.
                common = self.client.submit(
                    _Sealed, _Sealed((step, shared, _fingerprint())), pure=False
                )
                futures = self.client.map(
                    _run, list(map(_Sealed, parts)), common=common, pure=False
                )
            results = {}
            for future in distributed.as_completed(futures, loop=self.client.loop):
                results[future.key] = future.result().value
                self._report(title, len(results), len(parts))
        except distributed.KilledWorker:
            raise OddflowError(
                "Workers keep dying on the same part. Give each 2 GB a thread."
            ) from None
        except (CancelledError, distributed.comm.CommClosedError):
            raise OddflowError("The Dask scheduler went away. Start it, and scan again.") from None
        return [results[future.key] for future in futures]


class _Sealed:
    """Keeps Dask from searching a value for tasks, and from rebuilding its containers."""

    def __init__(self, value: Any) -> None:
        self.value: Any = value.value if isinstance(value, _Sealed) else value


@functools.cache
def _fingerprint() -> tuple[str, int]:
    """Keys from two machines only match if they hash alike."""
    return metadata.version("oddflow"), pl.Series(["203.0.113.1"]).hash().item()


def _run(part: _Sealed, common: _Sealed) -> _Sealed:
    step, shared, fingerprint = common.value
    if fingerprint != _fingerprint():
        raise OddflowError("A worker has another oddflow or Polars. Install the same on them all.")
    return _Sealed(step(part.value, *shared))


@contextmanager
def open_runner(scheduler: str | None, progress: Progress | None) -> Iterator[Runner]:
    """Give a runner, and afterwards remove its files."""
    folder = Path(tempfile.mkdtemp(prefix="oddflow-"))
    try:
        if scheduler is None:
            yield Runner(folder, progress)
        else:
            with _connect(scheduler) as client:
                yield ClusterRunner(folder, progress, client)
    finally:
        # After a failure, steps may still be running. Moved away, the folder gets no more files.
        shutil.rmtree(folder.rename(f"{folder}-done"), ignore_errors=True)


def _distributed() -> Any:
    try:
        return import_module("distributed")
    except ImportError:
        raise OddflowError("A scheduler needs Dask: pip install 'oddflow[cluster]'") from None


@contextmanager
def _connect(scheduler: str) -> Iterator[Any]:
    distributed = _distributed()
    with ExitStack() as stack:
        address = scheduler
        if scheduler == "local":
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                threads_per_worker=1,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(
                distributed.Client(address, timeout=PATIENCE, set_as_default=False)
            )
        except (OSError, ValueError):
            raise OddflowError(
                f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`, "
                "and give its address as in tcp://127.0.0.1:8786."
            ) from None
        try:
            client.wait_for_workers(1, timeout=3 * PATIENCE)
        except TimeoutError:
            raise OddflowError(
                f"{scheduler} has no workers. Start some with `dask worker`."
            ) from None
        yield client
