"""Where tasks run: on local processes, or on a Dask cluster. Either way, records come back in the tasks' order."""

import logging
import multiprocessing
import os
import pkgutil
import signal
import sys
import threading
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError, Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing.connection import wait
from typing import Any, Protocol

from timesep import __version__
from timesep._extras import require
from timesep.batch._task import Record, Task, run_task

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
        if ticket is None and (record := task.settled()):
            return task, record, True
        return task, pool.collect(task, ticket or pool.submit(task)), False

    for task in tasks:
        if not (record := task.settled()):
            waiting.append((task, pool.submit(task)))
        elif waiting:
            waiting.append((task, None))
        else:
            yield task, record, True
        while len(waiting) > _AHEAD * pool.workers:
            yield oldest()
    while waiting:
        yield oldest()


def local_workers(wanted: int) -> int:
    """On Windows a process pool takes 61 workers at most."""
    return min(wanted, 61) if sys.platform == "win32" else wanted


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
            record = self._pool.submit(run_task, task).result()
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
        require("distributed")
        self._address, self._dask = address, import_module("distributed")
        with ExitStack() as stack:
            # The client logs a traceback for each thing that a lost scheduler breaks.
            for log in map(logging.getLogger, ("distributed.client", "distributed.batched", "distributed.core")):
                stack.callback(log.setLevel, log.level)
                log.setLevel(logging.CRITICAL + 1)
            try:
                self._client = self._dask.Client(address, timeout=10, set_as_default=False)
            except (OSError, ValueError) as error:
                raise OSError(f"no Dask scheduler answers at {address}: {error}") from None
            stack.callback(self._client.close)
            with self._connected():
                self._check_versions()
                threads = sum(self._client.nthreads().values())
            self._stack = stack.pop_all()
        if not threads:
            warnings.warn(f"the scheduler at {address} has no workers yet; waiting for some", stacklevel=3)
        self.workers = max(threads, 16)  # More may join.

    def submit(self, task: Task) -> Any:
        with self._connected():
            return self._client.submit(run_task, task, pure=False)

    def collect(self, task: Task, ticket: Any) -> Record:
        with self._connected():
            try:
                record: Record = ticket.result()
            except self._dask.KilledWorker:
                return task.failure(_LOST)
        if "error" not in record:  # A worker may have joined since the check.
            _require_version("a Dask worker", record.get("timesep", __version__))
        return record

    def close(self) -> None:
        self._stack.close()

    def _check_versions(self) -> None:
        """The question names no code of ours, so that it can be put where timesep is missing."""
        question = pkgutil.resolve_name, "timesep:__version__"
        try:
            answer = self._client.run_on_scheduler(*question)
        except ImportError as error:
            answer = error
        _require_version("the Dask scheduler, which unpacks each task,", answer)
        for worker, answer in self._client.run(*question, on_error="return").items():
            _require_version(f"the Dask worker at {worker}", answer)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Dask raises errors of several types when its scheduler is lost."""
        try:
            yield
        except Exception as error:
            lost = isinstance(error, CancelledError | self._dask.comm.CommClosedError)
            if lost or self._client.status != "running":
                raise OSError(f"the Dask scheduler at {self._address} was lost; run again to do the rest") from None
            raise


def _require_version(who: str, version: object) -> None:
    if version != __version__:
        has = f"has timesep {version}" if isinstance(version, str) else "lacks timesep"
        raise OSError(f"{who} {has}; install timesep {__version__} on the scheduler and on every worker")


def _watch_parent(stop: Any) -> None:
    def watch() -> None:
        parent = multiprocessing.parent_process()
        wait([stop, *([parent.sentinel] if parent else [])])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
