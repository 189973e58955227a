"""Where a sweep's tasks run: threads for compiled code, processes for Python, or a Dask cluster."""

import functools
import importlib
import itertools
import logging
import os
import pickle
import signal
import site
import sys
import threading
import uuid
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

from tdlab.engine.loop import LANES
from tdlab.errors import InputError, missing_extra
from tdlab.studies import evidence
from tdlab.studies.pieces import Piece
from tdlab.studies.plan import Plan, Task
from tdlab.studies.runner import Stopped
from tdlab.studies.work import Worker
from tdlab.usercode.interrupting import interrupting

Submit = Callable[[list[Task]], Future[list[Piece]]]
_PROCESS, _unpacking = uuid.uuid4(), threading.Lock()


class OtherCode(Exception):
    """A worker's import of the user's code does not behave as the caller's does."""


def results(plan: Plan, tasks: list[Task], jobs: int, cluster: Any) -> Generator[tuple[Task, Piece]]:
    """Each task with its result, as it finishes. Closing this stops those that have not."""
    in_python = not all(setting.source.env.compiled for setting in plan.settings)
    left, jobs = {task.name: task for task in tasks}, min(jobs, len(tasks))
    if tasks and (cluster or jobs > 1):
        pool = _cluster(plan, cluster) if cluster else (_processes if in_python else _threads)(plan, jobs)
        groups = _groups(tasks, 1 if cluster or in_python else len(tasks) // jobs)
        ahead = len(tasks) if cluster else 2 * jobs  # a pool of processes with a longer queue cannot stop cleanly
        try:
            with pool as submit:
                for task, piece in _finishing(submit, groups, ahead):
                    yield left.pop(task.name), piece
        except OtherCode as what:
            cause = f"{what} are not the same in the workers, which import your files afresh, as in this process"
            if cluster:
                raise InputError(f"{cause}; give each machine the same files, and reload them here") from None
            logging.getLogger("tdlab").warning("The sweep runs on one core: %s.", cause)
    worker = Worker(plan)
    for group in _groups(list(left.values()), 1 if in_python else len(left)):
        yield from zip(group, worker.do(group), strict=True)


def _finishing(submit: Submit, waiting: Iterator[list[Task]], ahead: int) -> Iterator[tuple[Task, Piece]]:
    futures: dict[Future[list[Piece]], list[Task]] = {}
    finished: SimpleQueue[Future[list[Piece]]] = SimpleQueue()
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
    worker, threads = Worker(plan), list[int]()
    pool = ThreadPoolExecutor(jobs, initializer=lambda: threads.append(threading.get_ident()))
    try:
        yield lambda tasks: pool.submit(worker.do, tasks)
    finally:
        worker.stop.set()
        # Ctrl-C reaches only the main thread, and another may be in a step that never ends.
        with interrupting(threads, Stopped):
            pool.shutdown(cancel_futures=True)


@contextmanager
def _processes(plan: Plan, jobs: int) -> Iterator[Submit]:
    """New processes each time: old ones would hold old modules, and joblib's shared ones are the user's."""
    from joblib.externals.loky import ProcessPoolExecutor

    packed, pool = _packed(plan, []), ProcessPoolExecutor(jobs)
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
    pool.shutdown(wait=False)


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
        # A task, so that Dask can make it again if its worker dies.
        packed = client.submit(bytes, _packed(plan, _users_modules()))
        pool = client.get_executor(pure=False)
        stack.callback(pool.shutdown, wait=False)
        yield functools.partial(pool.submit, _do, packed)


def _users_modules() -> list[str]:
    """Those loaded from outside Python's own folders and tdlab's."""
    installed = (os.path.dirname(os.__file__), *site.getsitepackages(), site.getusersitepackages())  # noqa: PTH120
    files = {name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in list(sys.modules.items())}
    own = {name for name, file in files.items() if file.endswith(".py") and not file.startswith(installed)}
    return [name for name in own if name.partition(".")[0] not in ("tdlab", "__main__", "__mp_main__")]


def _packed(plan: Plan, modules: list[str]) -> bytes:
    """The plan, with the modules that a worker must import anew, and probes to tell whether it got the same code."""
    import cloudpickle

    try:
        pickled = cloudpickle.dumps(plan)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"the environment cannot be sent to other processes ({error}); use jobs=1") from error
    probes = evidence.take_probes(plan, _numbers(plan))
    return pickle.dumps(
        (pickled, modules if any(map(plan.runs_users_code, _numbers(plan))) else [], probes, _PROCESS, uuid.uuid4())
    )  # no two are equal


def _numbers(plan: Plan) -> dict[int, str]:
    return {number: str(number) for number in range(len(plan.settings))}


@functools.lru_cache(1)
def _worker(packed: bytes) -> Worker:
    """Kept between the tasks of one sweep, with its solved model and its compiled simulator."""
    pickled, modules, probes, caller, _ = pickle.loads(packed)
    if caller != _PROCESS:  # a cluster can be threads of the caller's own process
        for name in modules:
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
    plan = pickle.loads(pickled)
    if what := evidence.difference(plan, probes, _numbers(plan)):
        raise OtherCode(what)
    return Worker(plan)


def _do(packed: bytes, tasks: list[Task]) -> list[Piece]:
    with _unpacking:
        worker = _worker(packed)
    return worker.do(tasks)
