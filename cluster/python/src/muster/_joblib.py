"""The backend behind joblib.parallel_config(backend="muster")."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from joblib.parallel import AutoBatchingMixin, ParallelBackendBase

from muster._executor import Executor, latest_open

# joblib takes a lock, and runs the user's generator of tasks, in a future's callback. That must not hold up the pool's results.
_callbacks = ThreadPoolExecutor(1, "muster-joblib")


def run_batch(batch: Callable[[], object]) -> object:
    return batch()


class Backend(AutoBatchingMixin, ParallelBackendBase):  # type: ignore[misc]
    """Runs each of joblib's batches as a job."""

    default_n_jobs = -1
    supports_retrieve_callback = True

    def __init__(self, pool: Executor | None = None, nesting_level: int | None = None) -> None:
        super().__init__(nesting_level=nesting_level)
        chosen = pool or latest_open()
        if chosen is None:
            raise RuntimeError('the backend "muster" needs a pool: use it inside `with muster.Executor():`, or pass pool=')
        self.pool: Executor = chosen
        # One backend serves all the loops under a parallel_config, so each future is kept with its loop.
        self.pending: dict[Future[Any], object] = {}

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        if n_jobs == 0:
            raise ValueError("n_jobs=0 has no meaning: use -1 for all of the pool's cores")
        if n_jobs is not None and n_jobs > 0:
            return n_jobs
        # With 1, joblib would run the tasks in this process, and a pool that has no worker yet would never be asked for one.
        return max(2, self.pool.cores + 1 + (n_jobs or -1))

    def submit(self, func: Callable[[], object], callback: Callable[[Future[Any]], object]) -> Future[Any]:
        try:
            future = self.pool.submit(run_batch, func)
        except Exception as error:
            # Most batches are submitted from a callback, where an error would be lost and the loop would wait for ever.
            future = Future()
            future.set_exception(error)
        self.pending[future] = getattr(callback, "parallel", None)
        future.add_done_callback(self.pending.pop)
        future.add_done_callback(lambda done: _callbacks.submit(callback, done))
        return future

    def retrieve_result_callback(self, future: Future[Any]) -> Any:
        return future.result()

    # This is the name of submit before joblib 1.5.
    apply_async = submit

    def abort_everything(self, ensure_ready: bool = True) -> None:
        for future, loop in self.pending.copy().items():
            if getattr(loop, "_aborting", True):
                future.cancel()

    def terminate(self) -> None:
        self.reset_batch_stats()
