"""Where tasks run: on local processes, or on a Dask cluster. Either way, records come back in the tasks' order."""

import multiprocessing
import os
import signal
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import wait
from typing import Any, Protocol

from timesep.batch._task import Record, Task, run_task
from timesep.io._stores import extra

_AHEAD = 32
"""Tasks in hand for each worker: enough that one long file leaves no worker idle, and few enough to bound memory."""
_LOST = "the worker died on it, perhaps for lack of memory"


class Pool(Protocol):
    @property
    def workers(self) -> int: ...
    def submit(self, task: Task) -> Any:
        """Start `task`, and return what `collect` needs."""

    def collect(self, task: Task, ticket: Any) -> Record: ...
    def close(self) -> None: ...


def records(tasks: Iterable[Task], pool: Pool) -> Iterator[tuple[Task, Record, bool]]:
    """Each task with its record, and whether an earlier run had made that."""
    waiting: deque[tuple[Task, Any]] = deque()

    def oldest() -> tuple[Task, Record, bool]:
        task, ticket = waiting.popleft()
        if ticket is None and (record := task.finished()):
            return task, record, True
        return task, pool.collect(task, ticket or pool.submit(task)), False

    for task in tasks:
        if not (record := task.finished()):
            waiting.append((task, pool.submit(task)))
        elif waiting:
            waiting.append((task, None))
        else:
            yield task, record, True
        while len(waiting) > _AHEAD * pool.workers:
            yield oldest()
    while waiting:
        yield oldest()


class Processes:
    """Local processes. They end with their parent, however it ends."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._stop_seen, self._stop = multiprocessing.Pipe(duplex=False)
        self._pool = self._start(workers)
        self._futures: dict[str, tuple[Task, Future[Record]]] = {}

    def submit(self, task: Task) -> str:
        try:
            future = self._pool.submit(run_task, task)
        except BrokenProcessPool as error:
            future = Future()
            future.set_exception(error)
        self._futures[task.name] = task, future
        return task.name

    def collect(self, task: Task, ticket: str) -> Record:
        try:
            return self._futures.pop(ticket)[1].result()
        except BrokenProcessPool:
            self._pool.shutdown()
        # One lost worker takes all with it. Running this task alone shows whether it was the cause.
        self._pool = self._start(1)
        try:
            record = task.finished() or self._pool.submit(run_task, task).result()
        except BrokenProcessPool:
            record = task.failure(_LOST)
        self._pool.shutdown()
        self._pool = self._start(self.workers)
        for other, future in list(self._futures.values()):
            if not future.done() or isinstance(future.exception(), BrokenProcessPool):
                self.submit(other)
        return record

    def close(self) -> None:
        self._stop.send(None)
        self._pool.shutdown()
        self._stop.close()
        self._stop_seen.close()

    def _start(self, workers: int) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(workers, initializer=_watch_parent, initargs=(self._stop_seen,))


class Cluster:
    """The workers of a Dask scheduler, which itself hands on the tasks of one that is lost."""

    def __init__(self, address: str) -> None:
        self._dask = extra("distributed", "cluster")
        try:
            self._client = self._dask.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
        if not (threads := sum(self._client.nthreads().values())):
            warnings.warn(f"the scheduler at {address} has no workers yet; waiting for some", stacklevel=3)
        self.workers = max(threads, 16)  # More may join.

    def submit(self, task: Task) -> Any:
        return self._client.submit(run_task, task, pure=False)

    def collect(self, task: Task, ticket: Any) -> Record:
        try:
            record: Record = ticket.result()
        except self._dask.KilledWorker:
            return task.failure(_LOST)
        except self._dask.CancelledError:
            raise OSError("the Dask scheduler was lost; run again to do the rest") from None
        return record

    def close(self) -> None:
        self._client.close()


def _watch_parent(stop: Any) -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        wait([stop, *([parent.sentinel] if parent else [])])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
