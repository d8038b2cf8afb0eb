"""The folder that CMake's find_package(streamsan) reads."""

import zlib
from pathlib import Path

from streamsan import _adapter
from streamsan._adapter import cache, layout, pytorch

_PACKAGE_CONFIG = layout.PACKAGE / "cmake"


def config_folder() -> Path:
    """Build the adapter if need be. Without PyTorch, there is only streamsan::streamsan."""
    torch = pytorch.find()
    if torch is None or torch.obstacle():
        return _PACKAGE_CONFIG
    adapter = _adapter.provide(_adapter.EVERYTHING)
    if adapter == layout.PACKAGE:
        return _PACKAGE_CONFIG
    settings = (
        f"set(_streamsan_adapter [==[{adapter}]==])\nset(streamsan_TORCH_VERSION {torch.version})\n"
    )
    folder = (
        cache.root() / "cmake" / f"{zlib.crc32(ascii([layout.PACKAGE, settings]).encode()):08x}"
    )
    if not (folder / "streamsanConfigVersion.cmake").exists():
        with cache.writing("CMake needs a file that names the adapter"):
            folder.mkdir(parents=True, exist_ok=True)
            for name in ("streamsanConfig.cmake", "streamsanConfigVersion.cmake"):
                (folder / name).write_text(f"{settings}include([==[{_PACKAGE_CONFIG / name}]==])\n")
    return folder
