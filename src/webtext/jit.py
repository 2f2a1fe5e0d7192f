"""Compiles inner loops with numba, which is imported only when one of them is first called."""

from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        update_wrapper(self, function)

    @cached_property
    def _compiled(self) -> Any:
        import numba

        compile = partial(numba.njit, self._function, nogil=True, error_model="numpy")
        try:
            return compile(cache=True)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return compile()

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._compiled._numba_type_

    def __call__(self, *args: Any) -> Any:
        return self._compiled(*args)


def kernel(function: _Function) -> _Function:
    """Compile a function of arrays and numbers on first use, and cache the machine code on disk.

    numba notices changes only in a kernel's own file, so kernels that call each other must share a file.
    """
    return cast(_Function, _Kernel(function))
