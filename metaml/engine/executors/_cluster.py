"""The executor for a Dask cluster, which runs a local executor on each Dask worker."""

import asyncio
import time
import uuid
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing, contextmanager, suppress
from typing import Any

from metaml.data import Dataset
from metaml.data.splits import Split
from metaml.engine._job import FoldResult, Job
from metaml.engine.executors._base import Executor
from metaml.engine.executors._local import LocalExecutor

try:
    from distributed import Client, WorkerPlugin, get_worker
    from distributed.scheduler import heartbeat_interval
except ImportError as error:
    raise ImportError("cluster needs Dask. Install metaml with its `dask` extra.") from error

CONNECT_TIMEOUT_SECONDS, CLOSE_TIMEOUT_SECONDS = 5, 0.1
POLL_SECONDS, STARTUP_POLL_SECONDS = 0.25, 0.02
# A worker that has missed this many heartbeats is stalled, and its jobs also run elsewhere.
MAX_MISSED_HEARTBEATS = 4
CONNECTION_LOST = FoldResult(0.0, error="the connection to the scheduler was lost")


@contextmanager
def open_client(cluster: Any) -> Iterator[Client]:
    """Yield a client for the `cluster` option. A client that the user passed stays open."""
    if isinstance(cluster, Client):
        yield cluster
    elif isinstance(cluster, str):
        client = Client(cluster, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        with closing(client):
            yield client
    else:
        raise ValueError(f"cluster must be a Dask scheduler's address or Client, got {cluster!r}.")


def count_cluster_threads(client: Client) -> int:
    return sum(client.nthreads(callback_timeout=CONNECT_TIMEOUT_SECONDS).values())


class _ExecutorPlugin(WorkerPlugin):
    """Dask sends a plugin once to each worker, including those that join or restart later."""

    def __init__(self, dataset: Dataset, splits: Sequence[Split]) -> None:
        self._training_data = (dataset, splits)

    def setup(self, worker: Any) -> None:
        self.executor = LocalExecutor(*self._training_data, slot_count=worker.state.nthreads)

    def teardown(self, worker: Any) -> None:
        self.executor.close()


async def _wait_for_plugin(plugin_name: str, dask_worker: Any) -> bool:
    """On a worker: return whether the plugin is set up, waiting briefly if it is not."""
    deadline = time.monotonic() + POLL_SECONDS
    while not hasattr(dask_worker.plugins.get(plugin_name), "executor"):
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(STARTUP_POLL_SECONDS)
    return True


def _run_on_worker(plugin_name: str, job: Job) -> FoldResult:
    plugin: Any = get_worker().plugins[plugin_name]
    return plugin.executor.submit(job).result()


class ClusterExecutor(Executor):
    """Sends jobs only to workers that have the training data and are sending heartbeats.

    All communication runs in the client's event loop, so no worker can block the calling thread.
    """

    def __init__(
        self, client: Client, dataset: Dataset, splits: Sequence[Split], thread_count: int
    ) -> None:
        self.slot_count = thread_count
        self._client, self._plugin_name = client, f"metaml-{uuid.uuid4().hex}"
        self._is_closed = False
        self._futures: set[Future[Any]] = set()
        self._probes: dict[str, Future[None]] = {}
        self._initialized_workers: set[str] = set()
        self._live_workers: set[str] = set()
        self._stalled_keys: set[str] = set()  # of the tasks that stalled workers hold
        self._registration = self._schedule(self._register_plugin(_ExecutorPlugin(dataset, splits)))
        self._schedule(self._monitor_workers())

    def submit(self, job: Job) -> Future[FoldResult]:
        if self._client.status == "running":
            return self._schedule(self._run_job(job))
        future: Future[FoldResult] = Future()
        future.set_result(CONNECTION_LOST)
        return future

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        if self._client.loop is not None:
            for future in self._futures.copy() - {self._registration}:
                future.cancel()
        if self._client.status == "running":
            # A stalled worker never acknowledges, and must not delay the end of the fit.
            wait([self._schedule(self._unregister_plugin())], CLOSE_TIMEOUT_SECONDS)

    @property
    def _available_workers(self) -> set[str]:
        return self._live_workers & self._initialized_workers

    def _schedule(self, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
        """Run `coroutine` in the client's event loop, where the client's methods are awaitable."""
        loop: Any = self._client.loop
        future = asyncio.run_coroutine_threadsafe(coroutine, loop.asyncio_loop)
        self._futures.add(future)
        future.add_done_callback(self._futures.discard)
        return future

    async def _register_plugin(self, plugin: WorkerPlugin) -> None:
        await self._client.register_plugin(plugin, self._plugin_name)

    async def _unregister_plugin(self) -> None:
        while True:
            # ValueError means that the plugin has not reached the scheduler yet.
            is_last_attempt = self._registration.done()
            with suppress(ValueError):
                await self._client.scheduler.unregister_worker_plugin(name=self._plugin_name)
                return
            if is_last_attempt:
                return
            await asyncio.sleep(POLL_SECONDS)

    async def _monitor_workers(self) -> None:
        while True:
            with suppress(OSError, RuntimeError, AttributeError):  # the scheduler is unreachable
                await self._refresh_workers()
            await asyncio.sleep(POLL_SECONDS)

    async def _refresh_workers(self) -> None:
        workers = (await self._client.scheduler.identity())["workers"]
        # Relative to the latest heartbeat, since the scheduler's clock may differ from this one.
        latest = max((worker["last_seen"] for worker in workers.values()), default=0.0)
        cutoff = latest - MAX_MISSED_HEARTBEATS * heartbeat_interval(len(workers))
        self._live_workers = {
            address for address, worker in workers.items() if worker["last_seen"] >= cutoff
        }
        for address in self._live_workers - self._initialized_workers:
            if address not in self._probes or self._probes[address].done():
                self._probes[address] = self._schedule(self._probe_worker(address))
        thread_count = sum(
            workers[address]["nthreads"]
            for address in self._available_workers or self._live_workers
        )
        self.slot_count = max(1, thread_count)  # with no worker left, one job waits for a new one
        stalled_workers = list(workers.keys() - self._live_workers)
        keys = await self._client.processing(stalled_workers) if stalled_workers else {}
        self._stalled_keys = set().union(*keys.values())

    async def _probe_worker(self, address: str) -> None:
        replies = await self._client.run(_wait_for_plugin, self._plugin_name, workers=[address])
        if replies[address]:
            self._initialized_workers.add(address)

    async def _run_job(self, job: Job) -> FoldResult:
        """Return the first result, submitting `job` again whenever no submission can finish."""
        submissions: dict[asyncio.Future[FoldResult], tuple[Any, set[str]]] = {}
        try:
            while self._client.status == "running":
                available = self._available_workers
                if available and all(
                    task.key in self._stalled_keys or not allowed & available
                    for task, allowed in submissions.values()
                ):
                    task = self._client.submit(
                        _run_on_worker, self._plugin_name, job, pure=False, workers=list(available)
                    )
                    submissions[asyncio.ensure_future(task)] = task, available
                if submissions:
                    done, _ = await asyncio.wait(
                        submissions, timeout=POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                    )
                    if done:
                        return done.pop().result()
                else:
                    if self._registration.done() and not self._initialized_workers:
                        self._registration.result()  # raises if the workers rejected the plugin
                    await asyncio.sleep(STARTUP_POLL_SECONDS)
            return CONNECTION_LOST
        finally:
            for waiter, (task, _) in submissions.items():
                waiter.cancel()
                task.release()
