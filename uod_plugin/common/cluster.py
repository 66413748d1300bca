"""Jobs done one after another on this machine, or side by side on a Dask cluster."""

from __future__ import annotations

from contextlib import contextmanager
from functools import partial
from typing import Any, Callable, Iterable, Iterator, Sequence, Tuple, TypeVar

from uod_plugin import __version__
from uod_plugin.common.errors import UodError
from uod_plugin.common.text import quoted

Job = TypeVar("Job")
Result = TypeVar("Result")
_Pending = Iterator[Tuple[Any, Callable[[], Any]]]

CONNECT_S = 10
FIRST_WORKER_S = 120


def run_jobs(
    function: Callable[[Job], Result], jobs: Iterable[Job], scheduler: str | None = None
) -> Iterator[tuple[Job, Result]]:
    """Yield each job with `function(job)` as it finishes. Earlier jobs start first.

    A job that raises does not stop the others: the first error is raised after their results. On a cluster, the job
    of a lost worker is started again on another, so it must be safe to repeat, and its paths must be absolute.
    """
    jobs = list(jobs)
    here: _Pending = ((job, partial(function, job)) for job in jobs)
    errors = []
    for job, outcome in here if scheduler is None else _on_cluster(function, jobs, scheduler):
        try:
            result = outcome()
        except Exception as error:
            errors.append(error)
        else:
            yield job, result
    if errors:
        raise errors[0]


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A Dask client whose scheduler has workers, all with this version of the package."""
    try:
        from distributed import Client
    except ImportError:
        raise UodError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    name = f"--scheduler {quoted(scheduler)}"
    if not scheduler.strip():  # Dask would start a cluster of its own
        raise UodError(f"{name}: is not an address such as tcp://HOST:8786")
    try:
        client = Client(scheduler, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, AssertionError, RuntimeError) as error:
        raise UodError(f"{name}: cannot be reached: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_S)
        except Exception:  # the type of a time-out differs between versions of Dask and Python
            raise UodError(f"{name}: has had no worker for {FIRST_WORKER_S} s; start one with `dask worker`") from None
        versions = client.run(lambda: __import__("uod_plugin").__version__, on_error="return")
        for worker, version in versions.items():
            if version != __version__:
                raise UodError(f"{name}: the worker {worker} does not have uod_plugin {__version__}: {version}")
        yield client


def _on_cluster(function: Callable[[Any], Any], jobs: Sequence[Any], scheduler: str) -> _Pending:
    with connected(scheduler) as client:
        from distributed import as_completed

        # In a partial, Dask does not search a job for tasks of its own.
        futures = {
            client.submit(partial(function, job), pure=False, priority=-place): job for place, job in enumerate(jobs)
        }
        for future in as_completed(list(futures), loop=client.loop):
            yield futures.pop(future), partial(_result, future, scheduler)
            future.release()  # or Dask would do the job again when the worker that holds its result is lost


def _result(future: Any, scheduler: str) -> Any:
    from distributed import CancelledError, KilledWorker

    try:
        return future.result()
    except KilledWorker:
        raise UodError(
            f"--scheduler {quoted(scheduler)}: one job lost several workers in turn; see their logs"
        ) from None
    except CancelledError:
        raise UodError(f"--scheduler {quoted(scheduler)}: the connection was lost; run the command again") from None
