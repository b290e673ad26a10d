"""Builds the one extension. Each instruction set is chosen inside its own C file, so all files share their flags."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError


def files(folder: str, pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path(folder).rglob(pattern))


class BuildKernels(build_ext):
    """Leaves the extension out where no extension at all could be compiled. An error in ours fails the build."""

    def can_compile(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            (probe := Path(folder, "probe.c")).write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                return False
        return True

    def use_all_cores(self) -> None:
        """setuptools compiles an extension's files one by one. The slowest of ours sort last, so start from the end."""
        compile_files = self.compiler.compile

        def compile_at_once(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return list(pool.map(lambda source: compile_files([source], **options)[0], sources[::-1]))[::-1]

        self.compiler.compile = compile_at_once

    def build_extensions(self) -> None:
        if os.environ.get("FASTCRF_REQUIRE_EXTENSION") == "1" or self.can_compile():
            if self.compiler.compiler_type == "unix":  # MSVC sets itself up on its first file
                self.use_all_cores()
            super().build_extensions()
        else:
            self.extensions = []
            self.warn("there is no C compiler, or no Python.h: fastcrf will run in pure Python, and far slower")


setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[
        Extension(
            "fastcrf._kernels._native",
            sources=["fastcrf/_kernels/_native.pyx", *files("csrc", "*.c")],
            depends=[*files("csrc", "*.h"), *files("fastcrf/_kernels", "*.pxi")],
            include_dirs=["csrc"],
            extra_compile_args=["/std:c11"] if sys.platform == "win32" else ["-std=c11", "-O3", "-g0"],
        )
    ],
)
