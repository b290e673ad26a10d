"""Builds a module from each .pyx file. Each instruction set is chosen inside its own C file, except for MSVC."""

import gc
import os
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError
from setuptools.modified import newer_group

# Unaligned inner loops run up to 15% slower, by where the linker happens to put them.
FLAGS = ["/std:c11"] if sys.platform == "win32" else ["-std=c11", "-O3", "-g0", "-falign-loops=64"]
# MSVC has no pragma for these, and without them mixes older instructions with AVX, which is slow.
MSVC_TARGETS = {"csrc/targets/avx2.c": ["/arch:AVX2"], "csrc/targets/avx512.c": ["/arch:AVX512"]}
# These modules spend their time in csrc or in NumPy, and compile in half the time with less optimisation.
WRAPPERS = {
    "chain/answers",
    "chain/exact",
    "chain/pivot",
    "chain/workspace",
    "graph/expansion",
    "graph/junction",
    "graph/propagation",
    "image/filters",
    "image/lattice",
    "interrupt",
    "learning/barrier",
    "learning/descent",
    "learning/dual",
    "learning/losses",
    "learning/margin",
    "learning/paging",
    "learning/vectors",
    "targets",
}
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,  # or each module compiles a type of its own for its functions
    "boundscheck": False,
    "cdivision": True,
    "emit_code_comments": False,
    "freethreading_compatible": True,
    "optimize.unpack_method_calls": False,
    "wraparound": False,
}


def files(folder: str, pattern: str) -> list[str]:
    return sorted(path.as_posix() for path in Path(folder).rglob(pattern))


def module_of(source: str) -> Extension:
    name = source.removesuffix(".pyx").replace("/", ".")
    is_wrapper = source.removeprefix("fastcrf/_kernels/native/").removesuffix(".pyx") in WRAPPERS
    level = ["-O1"] if is_wrapper else ["-O2", "-ftree-vectorize"]  # the last level given is the one that counts
    flags = FLAGS if sys.platform == "win32" else FLAGS + level
    return Extension(name, [source], extra_compile_args=flags)


class BuildKernels(build_ext):
    """Leaves the modules out where no extension at all could be compiled. An error in ours fails the build."""

    def can_compile(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                return False
        return True

    def compile_file(self, source: str, flags: list[str]) -> str:
        """Compile a file unless its object is up to date, and return the path of that."""
        (compiled,) = self.compiler.object_filenames([source], output_dir=self.build_temp)
        if self.force or newer_group([source, "setup.py", *files("csrc", "*.h")], compiled):
            self.compiler.compile([source], self.build_temp, include_dirs=["csrc"], extra_postargs=flags)
        return compiled

    def translate(self, extension: Extension) -> str:
        """Translate a module, and return the path of its C file."""
        (in_c,) = cythonize([extension], build_dir=self.build_temp, compiler_directives=DIRECTIVES, force=self.force)
        return in_c.sources[0]

    def build_extensions(self) -> None:
        if os.environ.get("FASTCRF_REQUIRE_EXTENSION") != "1" and not self.can_compile():
            self.extensions = []
            self.warn("there is no C compiler, or no Python.h: fastcrf will run in pure Python, and far slower")
            return
        self.parallel = os.cpu_count() if self.compiler.compiler_type == "unix" else 1  # MSVC sets itself up lazily
        gc.set_threshold(100_000)  # Cython makes many objects, and little garbage

        # Only linking needs csrc, so each module is compiled as soon as it is translated.
        with ThreadPoolExecutor(self.parallel) as pool:
            slowest_first = files("csrc", "*.c")[::-1]
            targets = MSVC_TARGETS if sysconfig.get_platform() == "win-amd64" else {}
            kernels = [pool.submit(self.compile_file, each, FLAGS + targets.get(each, [])) for each in slowest_first]
            modules = [
                pool.submit(self.compile_file, self.translate(extension), extension.extra_compile_args)
                for extension in self.extensions
            ]

        # csrc becomes a static library, from which the linker gives each module only what it calls.
        library = Path(self.build_temp, self.compiler.library_filename("kernels"))
        library.unlink(missing_ok=True)
        self.compiler.create_static_lib([kernel.result() for kernel in kernels], "kernels", self.build_temp)
        for extension, module in zip(self.extensions, modules, strict=True):
            extension.sources = []
            extension.extra_objects = [module.result(), str(library)]
            extension.depends = extension.extra_objects
        super().build_extensions()


setup(cmdclass={"build_ext": BuildKernels}, ext_modules=list(map(module_of, files("fastcrf", "*.pyx"))))
