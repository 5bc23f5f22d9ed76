"""Turns the signals that ask a program to end into an exception, so that cleanup runs."""

import signal
from types import FrameType

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def exit_on_signals() -> None:
    """The first signal raises SystemExit. Later ones are dropped, to let cleanup finish."""
    exiting = False

    def on_signal(number: int, _frame: FrameType | None) -> None:
        nonlocal exiting
        if not exiting:
            exiting = True
            raise SystemExit(128 + number)

    for number in ENDING_SIGNALS:
        # As under nohup.
        if number != signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, on_signal)
