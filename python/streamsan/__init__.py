"""streamsan finds races between CUDA streams. Importing it loads neither PyTorch nor CUDA.

A run imports it before pytest can, which would warn of that without this mark: PYTEST_DONT_REWRITE
"""

from streamsan._annotations import declare, name
from streamsan._check import check
from streamsan._errors import RaceError, StreamsanError, SyncError, SyncWarning
from streamsan._native import VERSION as __version__  # noqa: N811
from streamsan._nvtx import annotate
from streamsan._report import Report
from streamsan._sync_mode import get_sync_mode, set_sync_mode, sync_mode

__all__ = [
    "RaceError",
    "Report",
    "StreamsanError",
    "SyncError",
    "SyncWarning",
    "__version__",
    "annotate",
    "check",
    "declare",
    "get_sync_mode",
    "name",
    "set_sync_mode",
    "sync_mode",
]
