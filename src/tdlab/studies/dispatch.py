"""Where a sweep's tasks run: threads for compiled code, processes for Python, or a Dask cluster."""

import functools
import itertools
import pickle
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

from tdlab.engine.loop import LANES
from tdlab.errors import InputError, missing_extra
from tdlab.studies.plan import Plan, Task
from tdlab.studies.work import Piece, Worker

Submit = Callable[[list[Task]], Future[list[Piece]]]


def results(plan: Plan, tasks: list[Task], jobs: int, cluster: Any) -> Generator[tuple[Task, Piece], None, None]:
    """Each task with its result, as it finishes. Closing this stops those that have not."""
    if not tasks:
        return
    in_python = not all(setting.source.env.compiled for setting in plan.settings)
    pool = (
        _cluster(plan, cluster)
        if cluster
        else _processes(plan, jobs)
        if in_python and jobs > 1
        else _threads(plan, jobs)
    )
    with pool as submit:
        waiting = _groups(tasks, 1 if cluster or in_python else len(tasks) // jobs)
        futures: dict[Future[list[Piece]], list[Task]] = {}
        finished: SimpleQueue[Future[list[Piece]]] = SimpleQueue()
        ahead = len(tasks) if cluster else 2 * jobs  # a pool of processes with a longer queue cannot stop cleanly
        while True:
            for group in itertools.islice(waiting, ahead - len(futures)):
                futures[future := submit(group)] = group
                future.add_done_callback(finished.put)
            if not futures:
                return
            future = finished.get()
            yield from zip(futures.pop(future), future.result(), strict=True)


def _groups(tasks: list[Task], most: int) -> Iterator[list[Task]]:
    """Where tasks outnumber the cores, up to `most` small ones join, so that their runs fill a core's lanes."""
    for _, alike in itertools.groupby(tasks, lambda task: task.setting):
        own = list(alike)
        size = max(1, min(most, LANES // len(own[0].seeds)))
        yield from (own[first : first + size] for first in range(0, len(own), size))


@contextmanager
def _threads(plan: Plan, jobs: int) -> Iterator[Submit]:
    worker, pool = Worker(plan), ThreadPoolExecutor(jobs)
    try:
        yield lambda tasks: pool.submit(worker.do, tasks)
    finally:
        worker.stop.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(plan: Plan, jobs: int) -> Iterator[Submit]:
    from joblib.externals.loky import get_reusable_executor

    packed, pool = _packed(plan), get_reusable_executor(jobs, timeout=30)
    if threading.current_thread() is threading.main_thread():  # workers start deaf to Ctrl-C, and we stop them
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            pool.submit(int)
        finally:
            signal.signal(signal.SIGINT, usual)
    try:
        yield functools.partial(pool.submit, _do, packed)
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


@contextmanager
def _cluster(plan: Plan, cluster: Any) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise missing_extra("a cluster", "dask") from None

    with ExitStack() as stack:
        try:
            own = None if isinstance(cluster, Client) else Client(cluster, timeout=10, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        client = stack.enter_context(own) if own else cluster
        packed = client.submit(bytes, _packed(plan))  # a task, so that Dask can make it again if its worker dies
        pool = client.get_executor(pure=False)
        stack.callback(pool.shutdown, wait=False)
        yield functools.partial(pool.submit, _do, packed)


def _packed(plan: Plan) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(plan)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the environment cannot be sent to other processes ({error}); use jobs=1") from error


@functools.lru_cache(1)
def _worker(packed: bytes) -> Worker:
    """Kept between tasks, with its solved model and its compiled simulator."""
    return Worker(pickle.loads(packed))


def _do(packed: bytes, tasks: list[Task]) -> list[Piece]:
    return _worker(packed).do(tasks)
