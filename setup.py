"""Builds the one extension. Each instruction set is chosen inside its own C file, so all files share their flags."""

import sys
from pathlib import Path

from setuptools import Extension, setup


def files(folder: str, pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path(folder).rglob(pattern))


setup(
    ext_modules=[
        Extension(
            "fastcrf._kernels._native",
            sources=["fastcrf/_kernels/_native.pyx", *files("csrc", "*.c")],
            depends=[*files("csrc", "*.h"), *files("fastcrf/_kernels", "*.pxi")],
            include_dirs=["csrc"],
            extra_compile_args=["/std:c11"] if sys.platform == "win32" else ["-std=c11", "-O3", "-g0"],
        )
    ]
)
