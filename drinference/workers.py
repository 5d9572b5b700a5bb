"""Who does the work, and the bar that shows how far it has come."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
SECONDS_BEFORE_BAR = 3.0


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread: our matrices are small, and we share out the rows ourselves."""
    return _blas().limit(limits=1)


def _alone(function: Callable[..., T], *task: Any) -> T:
    """Run a task on one worker. Under Dask a forest would spread further, and sum in any order."""
    with parallel_config(backend="sequential"), single_threaded_blas():
        return function(*task)


def _on_threads(
    function: Callable[..., T], tasks: Iterable[tuple[Any, ...]], threads: int
) -> Iterator[T]:
    """Run a few tasks ahead of the reader. joblib polls for results, which a short pass notices."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(pool.submit(function, *task))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def wants_bar(progress: bool | str) -> bool:
    """Read `progress`. A log or a pipe would keep every redrawn line, so "auto" spares those."""
    if progress != "auto":
        return bool(progress)
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or getattr(sys.stderr, "isatty", bool)()


class Workers:
    """Runs tasks through joblib, and hands back results in order, so that sums never vary."""

    def __init__(self, n_jobs: int | None = None, progress: bool | str = False) -> None:
        self.n_jobs = n_jobs
        self.progress = progress
        # numpy work takes the threads that BLAS would have had, unless the user has chosen.
        blas = max((pool["num_threads"] for pool in _blas().info()), default=1)
        self.threads = blas if n_jobs is None else min(effective_n_jobs(n_jobs), cpu_count())
        self.scratch: dict[Any, Any] | None = None  # results that one job's stages share
        self._bar: Any = None
        self._stages_begun = 0

    @contextmanager
    def showing(self, stages: int) -> Iterator[None]:
        """Show a bar for a job of so many stages."""
        if not wants_bar(self.progress):
            yield
            return
        from tqdm import tqdm

        delay = SECONDS_BEFORE_BAR if self.progress == "auto" else 0
        layout = "{desc}{percentage:3.0f}%|{bar}| {elapsed}"
        with tqdm(total=stages, delay=delay, leave=False, miniters=0, bar_format=layout) as bar:
            self._bar, self._stages_begun = bar, 0
            try:
                yield
            finally:
                self._bar = None

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Keep a `scratch` for one job, so that the results do not hold its memory."""
        self.scratch = {}
        try:
            yield
        finally:
            self.scratch = None

    def begin(self, stage: str) -> None:
        if self._bar is not None:
            self._bar.set_description(stage, refresh=False)
            self._bar.total = max(self._bar.total, self._stages_begun + 1)
            self._bar.update(self._stages_begun - self._bar.n)
            self._stages_begun += 1

    def on_threads(self, function: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        """Yield function(item) for each item, in this process whatever joblib's backend is."""
        if self.threads == 1:
            return map(function, items)
        return _on_threads(function, zip(items), self.threads)

    def map(
        self,
        function: Callable[..., T],
        tasks: Iterable[tuple[Any, ...]],
        count: int,
        *,
        threads: bool = False,
    ) -> Iterator[T]:
        """Yield function(*task) for each of `count` tasks. `threads` is for numpy work."""
        n_jobs = self.n_jobs
        alone = count == 1 or effective_n_jobs(n_jobs) == 1
        if alone and threads and count > 1 and self.threads > 1:
            results: Iterable[T] = _on_threads(function, tasks, self.threads)
        elif alone:
            results = (function(*task) for task in tasks)
        else:
            prefer = "threads" if threads else None
            # The multiprocessing backend can only hand back all its results at once.
            streams = get_active_backend(prefer)[0].supports_return_generator
            parallel = Parallel(n_jobs, prefer=prefer, return_as="generator" if streams else "list")
            results = parallel(delayed(_alone)(function, *task) for task in tasks)
        # A stage may call this again, so each call covers only part of what the stage has left.
        left = 0 if self._bar is None else self._stages_begun - self._bar.n
        for result in results:
            if self._bar is not None:
                self._bar.update(left * (0.3 if threads else 0.9) / count)
            yield result
