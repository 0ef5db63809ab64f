"""Running one function on many items: on this machine's cores, or on a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

from afdb.errors import AfdbError
from afdb.progress import log, track

Item = TypeVar("Item")
Result = TypeVar("Result")

# How to start an item, and how many items may be under way now.
_Pool = tuple[Callable[[Any], Any], Callable[[], int]]

_CONNECT_SECONDS = 10
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    description: str,
    scheduler: str | None = None,
    processes: bool = False,
    total: int | None = None,
) -> Iterator[Result]:
    """`function` of each item, in order. Only a few items are taken ahead, so `items` may be lazy.

    It runs in threads, or in `processes` for code that is not thread-safe or holds Python's lock, or on
    the Dask workers of a `scheduler`, which have none of this machine's files. Outside threads,
    `function` is a module-level function or a `partial` of one.
    """
    total = len(items) if isinstance(items, Sized) else total
    if total == 0:
        return
    if scheduler is not None:
        pool = _cluster(function, scheduler)
    else:
        pool = _processes(function) if processes else _threads(function)
    with pool as (submit, room):
        yield from track(_in_order(submit, room, items), description, total)  # type: ignore[arg-type]


def limit_torch_threads() -> None:
    """Each worker has one core. torch counts its threads for each calling thread."""
    if (torch := sys.modules.get("torch")) and hasattr(torch, "nn") and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def _in_order(submit: Callable[[Any], Any], room: Callable[[], int], items: Iterable[Any]) -> Iterator[Any]:
    pending: deque[Any] = deque()
    for item in items:
        pending.append(submit(item))
        while len(pending) >= room():
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _call(function: Callable[[Item], Result], item: Item) -> Result:
    limit_torch_threads()
    return function(item)


@contextmanager
def _threads(function: Callable[[Any], Any]) -> Iterator[_Pool]:
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController()
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(libraries.limit(limits=1))
        cores = core_count()
        # BLAS has one setting for the process, OpenMP one for each thread.
        pool = ThreadPoolExecutor(cores, initializer=partial(libraries.limit, limits=1, user_api="openmp"))
        stack.callback(pool.shutdown, cancel_futures=True)
        yield (lambda item: pool.submit(_call, function, item)), (lambda: 4 * cores)


@contextmanager
def _processes(function: Callable[[Any], Any]) -> Iterator[_Pool]:
    # Unlike Python's own, these processes start from any script, and serve the next call too.
    from joblib.externals.loky import BrokenProcessPool, get_reusable_executor

    cores = core_count()
    pool = get_reusable_executor(cores, env=dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        yield (lambda item: pool.submit(function, item)), (lambda: 2 * cores)
    except BrokenProcessPool as error:
        raise AfdbError("A worker process died. Does this machine have enough memory?") from error


@contextmanager
def _cluster(function: Callable[[Any], Any], address: str) -> Iterator[_Pool]:
    try:
        import dask
        from distributed import Client, KilledWorker
        from distributed.client import FutureCancelledError
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise AfdbError("--scheduler needs Dask: pip install 'afdb[cluster]'") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise AfdbError(f"Cannot connect to a Dask scheduler at {address}: {error}") from error
    # Audio is large by nature, and scattered data would be lost with its worker.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            if not client.nthreads():
                log.warning("Waiting for a worker to join the scheduler at %s", address)
                client.wait_for_workers(1)
            shared = client.submit(_unboxed, _Box(function), pure=False)
            yield (
                lambda item: client.submit(_call_on_worker, shared, _Box(item), pure=False),
                lambda: 2 * max(sum(client.nthreads().values()), 1),
            )
        except KilledWorker as error:
            raise AfdbError("Several workers died on the same item. Do they have enough memory?") from error
        except (FutureCancelledError, CommClosedError) as error:
            raise AfdbError(f"Lost the Dask scheduler at {address}. Run the command again.") from error


class _Box:
    """Keeps Dask from reading a tuple or a list as tasks of its own."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _unboxed(box: _Box) -> Any:
    return box.content


def _call_on_worker(function: Callable[[Any], Any], box: _Box) -> Any:
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
    return _call(function, box.content)
