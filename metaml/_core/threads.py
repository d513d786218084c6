"""The native thread limits and warning filters that concurrent calls share."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController


class ReferenceCountedContext:
    """A process-wide context, entered by its first concurrent user and exited by its last."""

    def __init__(self, create_context: Callable[[], AbstractContextManager[object]]) -> None:
        self._create_context = create_context
        self._lock, self._user_count, self._exit_stack = threading.Lock(), 0, ExitStack()
        if hasattr(os, "register_at_fork"):  # a child must not inherit the lock from another thread
            release = self._lock.release
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=release, after_in_child=release
            )

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._user_count:
                self._exit_stack.enter_context(self._create_context())
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if not self._user_count:
                    self._exit_stack.close()


_scan_libraries = cache(ThreadpoolController)


@cache
def _find_libraries(user_api: str) -> ThreadpoolController:
    return _scan_libraries().select(user_api=user_api)


def limit_openmp_in_this_thread(thread_count: int) -> AbstractContextManager[object]:
    """Set the limit at once. Used as a context manager, the result restores the previous one."""
    return _find_libraries("openmp").limit(limits=thread_count)


def _has_per_thread_limit(library: LibController) -> bool:
    uses_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    return uses_openmp or library.internal_api == "mkl"


def _set_blas_thread_count(library: LibController, thread_count: int) -> None:
    # threadpoolctl ignores every thread but the first that set OpenBLAS's limit. Of overlapping
    # calls, however, the one that restores the limit need not be the one that set it.
    OpenBLASController.clear_controlling_thread(force=True)
    library.set_num_threads(thread_count)
    OpenBLASController.clear_controlling_thread()


@contextmanager
def _limit_blas(per_thread: bool) -> Iterator[None]:
    """Limit to one thread the libraries whose limit is `per_thread`, or else process-wide."""
    original_counts = [
        (library, library.num_threads)
        for library in _find_libraries("blas").lib_controllers
        if _has_per_thread_limit(library) == per_thread and library.num_threads != 1
    ]
    for library, _ in original_counts:
        _set_blas_thread_count(library, 1)
    try:
        yield
    finally:
        for library, thread_count in original_counts:
            if library.num_threads == 1:  # otherwise the application has since set its own limit
                _set_blas_thread_count(library, thread_count)


_limit_process_wide_blas = ReferenceCountedContext(lambda: _limit_blas(per_thread=False))


@contextmanager
def limit_blas_to_one_thread() -> Iterator[None]:
    """Limit BLAS to one thread. Calls from different threads may overlap in any order."""
    with _limit_process_wide_blas(), _limit_blas(per_thread=True):
        yield


_ignores_warnings = ContextVar("ignores_warnings", default=False)


class _ThreadMatchingCategory(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _ignores_warnings.get()


class _TrainingWarning(Warning, metaclass=_ThreadMatchingCategory):
    """As a filter's category, matches all warnings of the threads that ignore them, and no others.

    Before Python 3.14 all threads share one list of filters.
    """


@contextmanager
def _install_warning_filter() -> Iterator[None]:
    # Libraries call catch_warnings in training threads, and overlapping calls can leak filters.
    with warnings.catch_warnings(action="ignore", category=_TrainingWarning):
        yield


_share_warning_filter = ReferenceCountedContext(_install_warning_filter)


def ignore_warnings_in_this_thread() -> None:
    """Ignore this worker thread's warnings whenever any thread is inside `suppress_warnings`."""
    _ignores_warnings.set(True)


@contextmanager
def suppress_warnings() -> Iterator[None]:
    """Ignore the warnings of the calling thread and of worker threads, and of no other thread."""
    token = _ignores_warnings.set(True)
    try:
        with _share_warning_filter():
            yield
    finally:
        _ignores_warnings.reset(token)
