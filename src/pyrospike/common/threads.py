"""Keeping libraries' threads out of the way of our own."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our products are small, so more threads would only spin on the cores that others need."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield
