"""Holds back Ctrl-C during a collective call, until all ranks can act on it together.

Python would raise `KeyboardInterrupt` between two steps of the call, and the other ranks would wait in the next step.
"""

import functools
import signal
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class HeldInterrupt:
    """A handler for SIGINT that notes the first signal, and raises on the second."""

    is_pending = False

    def __call__(self, *_: object) -> None:
        if self.is_pending:
            raise KeyboardInterrupt
        self.is_pending = True


def _handler_of_this_thread() -> object:
    return signal.getsignal(signal.SIGINT) if threading.current_thread() is threading.main_thread() else None


def held_interrupt() -> HeldInterrupt | None:
    """Returns the running call's handler, if Ctrl-C may cancel that call."""
    handler = _handler_of_this_thread()
    return handler if isinstance(handler, HeldInterrupt) else None


def collective(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Lets Ctrl-C cancel a function of several steps on all ranks, unless the program handles that signal itself."""

    @functools.wraps(function)
    def holding(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        if _handler_of_this_thread() is not signal.default_int_handler:
            return function(*arguments, **keywords)
        signal.signal(signal.SIGINT, handler := HeldInterrupt())
        try:
            result = function(*arguments, **keywords)
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        # The signal came too late to cancel the last step, so the call has ended on all ranks.
        if handler.is_pending:
            raise KeyboardInterrupt
        return result

    return holding
