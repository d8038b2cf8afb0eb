"""Runs the program as a child, so that a report follows however it ends."""

import contextlib
import os
import resource
import signal
from collections.abc import Callable, Iterator

from streamsan._errors import StreamsanError

_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}
_AWAITED = _FORWARDED | {signal.SIGCHLD}


@contextlib.contextmanager
def signals_held() -> Iterator[None]:
    """Threads that start in this block, such as the driver's, will never take our signals."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def run(command: list[str], environment: dict[str, str], meanwhile: Callable[[], None]) -> int:
    """Return the exit status, or minus the signal that ended it. Call `meanwhile` every second."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    try:
        child = os.posix_spawnp(
            command[0],
            command,
            environment,
            setsigmask=mask,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
        )
    except OSError as error:
        raise StreamsanError(f"cannot run {command[0]}: {error.strerror}") from None
    while True:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        received = signal.sigtimedwait(_AWAITED, 1)
        if received is None:
            meanwhile()
        # What the terminal sends has no sender, and reaches the child by itself.
        elif received.si_signo != signal.SIGCHLD and received.si_pid not in (0, child):
            os.kill(child, received.si_signo)


def die_by_signal(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the program's core dump must stay
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
    os.kill(os.getpid(), number)
