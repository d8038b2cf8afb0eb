from streamsan._report import Report


class StreamsanError(RuntimeError):
    """streamsan cannot do its job. The message names the cause."""


class SyncError(RuntimeError):
    """A call blocked the host under the sync mode "error"."""


class SyncWarning(UserWarning):
    """A call blocked the host under the sync mode "warn"."""


class RaceError(RuntimeError):
    """A certain race was found inside `streamsan.check()`."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report
