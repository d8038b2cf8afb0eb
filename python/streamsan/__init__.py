"""streamsan finds races between CUDA streams. Importing it loads neither PyTorch nor CUDA."""

from streamsan._annotations import declare, name
from streamsan._check import check
from streamsan._errors import RaceError, StreamsanError
from streamsan._native import VERSION as __version__  # noqa: N811
from streamsan._report import Report

__all__ = ["RaceError", "Report", "StreamsanError", "__version__", "check", "declare", "name"]
