"""Has Triton and Inductor compile for the virtual GPU, and time nothing."""

import contextlib
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from streamsan._import_hooks import after_import

_ARCHITECTURE = 89  # of the virtual GPU


def prepare(adapter: Path) -> None:
    os.environ["TRITON_LIBCUDA_PATH"] = str(adapter)
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    after_import("torch._inductor.async_compile", _compile_in_process)
    after_import("triton.backends.nvidia.driver", _link_stand_in)
    after_import("triton.backends.nvidia.compiler", _stop_at_ptx)
    after_import("triton.runtime.autotuner", _take_first_config)
    after_import("torch._inductor.runtime.triton_heuristics", _take_inductors_first_config)
    after_import("torch._inductor.runtime.benchmarking", _time_nothing)
    after_import("torch._inductor.config", _take_first_product)


def _compile_in_process(async_compile: ModuleType) -> None:
    """Inductor starts its workers with a PYTHONPATH of its own, so they would find no GPU."""
    async_compile.AsyncCompile.use_process_pool = staticmethod(lambda: False)


def _link_stand_in(driver: ModuleType) -> None:
    """It has the driver's soname, so the launchers in Triton's cache serve a GPU too."""
    driver.libraries[:] = ["streamsan_virtual_cuda"]


def _stop_at_ptx(compiler: ModuleType) -> None:
    backend = compiler.CUDABackend
    cache_key, assemble = backend.hash, backend.make_cubin

    def keep_ptx(self: Any, ptx: str, *options: Any) -> Any:
        is_for_us = self.target.arch == _ARCHITECTURE
        return ptx.encode() if is_for_us else assemble(self, ptx, *options)

    backend.make_cubin = keep_ptx
    backend.hash = lambda self: f"{cache_key(self)}-ptx"


def _take_first_config(autotuner: ModuleType) -> None:
    prune = autotuner.Autotuner.prune_configs

    def first_that_fits(self: Any, options: dict[str, Any]) -> list[Any]:
        from triton.compiler.errors import CompileTimeAssertionFailure

        configs = prune(self, options)
        for config in configs[:-1]:
            with contextlib.suppress(autotuner.OutOfResources, CompileTimeAssertionFailure):
                given = {"grid": (1,)} | options | config.all_kwargs() | {"warmup": True}
                self.fn.run(*self.nargs.values(), **given)._init_handles()
                return [config]
        return list(configs[-1:])

    def compare_nothing(self: Any, *_arguments: Any, **_options: Any) -> list[float]:
        return [1.0, 1.0, 1.0]

    autotuner.Autotuner.prune_configs = first_that_fits
    autotuner.Autotuner._bench = compare_nothing


def _take_inductors_first_config(heuristics: ModuleType) -> None:
    autotuner = heuristics.CachingAutotuner
    compile_all = autotuner._precompile_worker

    def compile_first(self: Any) -> None:
        configs = self.configs or []
        for config in [] if self.compile_results else configs[:-1]:
            self.configs = [config]
            with contextlib.suppress(heuristics.NoTritonConfigsError):
                compile_all(self)
                return
        if not self.compile_results:
            self.configs = configs[-1:]
        compile_all(self)

    autotuner._precompile_worker = compile_first
    autotuner.coordinate_descent_tuning = lambda _self, launcher, *_args, **_options: launcher


def _time_nothing(benchmarking: ModuleType) -> None:
    """Times here say nothing of a GPU's, and their syncs would hide races."""
    for benchmarker in (benchmarking.TritonBenchmarker, benchmarking.InductorBenchmarker):
        benchmarker.benchmark_gpu = lambda *_arguments, **_options: 1.0


def _take_first_product(config: ModuleType) -> None:
    config.test_configs.max_mm_configs = 1
