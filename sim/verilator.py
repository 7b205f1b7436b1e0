"""Compiling Verilog with Verilator, once, and linking programs around it."""

import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from tempfile import gettempdir

from pyrospike.common.cache import cached, plainly_named
from pyrospike.common.drafts import draft_folder
from pyrospike.common.files import write_whole
from pyrospike.common.tools import require_tool, run_program

log = logging.getLogger(__name__)

HARNESS = Path(__file__).parent / "harness"
COVERAGE_FLAGS = ("--coverage-line", "--coverage-toggle")
REPEATED_BYTES = 100_000  # of Verilog, above which a module is compiled once for all its instances
_RULES = "programs.mk"
# Lint is a check of its own; here a warning must not stop a simulation.
_FLAGS = "--cc -Mdir . -Wno-fatal -Wno-lint -Wno-style --timescale 1ns/1ps"
_SPEED = "-O3 --x-assign fast --x-initial fast --no-assert --output-split-cfuncs 500"
_UNIT_BYTES = 2_000_000  # of C++, which are worth a compiler of their own
_INSTANCE = re.compile(rb"^  (\w+) \w+ \(\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Verilated:
    """A compiled model. Only the top module's own wires and the probes are visible."""

    top: str
    folder: Path
    runtime: Path

    def program(self, sources: Mapping[str, bytes], flags: str = "", libraries: str = "") -> Path:
        """An executable from C and C++ `sources` and their headers, named like the top module."""
        ports = (self.folder / "Vtop.h").read_bytes()

        def compile_sources(result: Path) -> None:
            with _scratch(self.folder, runtime=self.runtime) as scratch:
                for name, content in {**sources, "Vtop.h": ports}.items():
                    write_whole(scratch / name, content)
                units = [name for name in sources if name.endswith((".c", ".cpp"))]
                _compile(scratch, units, result, f"PROGRAM_FLAGS={flags}")

        # Models with the same ports share these objects.
        key: list[bytes | str] = [self.runtime.name, ports, flags, *sources, *sources.values()]
        objects = cached("objects", key, compile_sources)

        def link(result: Path) -> None:
            parts = {"objects": objects, "model": self.folder, "runtime": self.runtime}
            with _scratch(self.folder, **parts) as scratch:
                _make(scratch, "program", f"PROGRAM_LIBS={libraries}")
                shutil.copy(scratch / "program", result / self.top)

        return cached("programs", [self.folder.name, objects.name, libraries], link) / self.top


@contextmanager
def _scratch(makefiles: Path | None = None, **links: Path) -> Iterator[Path]:
    """Verilator's makefiles refuse a folder with a space in its path, as the cache may have."""
    with draft_folder(plainly_named(Path(gettempdir()))) as scratch:
        for path in makefiles.glob("*.mk") if makefiles else ():
            shutil.copy(path, scratch)
        for name, target in links.items():
            (scratch / name).symlink_to(target)
        yield scratch


def _make(folder: Path, *arguments: str) -> None:
    command = ["make", "-f", _RULES, f"-j{os.cpu_count()}", "VM_DEFAULT_RULES=0", *arguments]
    run_program(command, folder, require_tool("verilator").environment)


def _compile(folder: Path, units: list[str], result: Path, *settings: str) -> None:
    _make(folder, "objects", f"UNITS={' '.join(units)}", *settings)
    for name in units:
        shutil.copy((folder / name).with_suffix(".o"), result)


def _repeated(sources: Mapping[str, bytes]) -> list[str]:
    """The large modules with several instances, such as a kernel for each lane. Verilator would
    write each instance out again, so they become libraries, whose wires nothing can see."""
    placed = {
        name.removesuffix(".v"): [found.decode() for found in _INSTANCE.findall(text)]
        for name, text in sources.items()
    }
    counts = Counter(module for modules in placed.values() for module in modules)
    return [
        module
        for module, inner in placed.items()
        if (counts[module] - 1) * len(text := sources[f"{module}.v"]) > REPEATED_BYTES
        and not (inner or b"probe_" in text)
    ]


def _units(files: Iterable[Path]) -> dict[str, str]:
    """Verilator's many C++ files as a few, since each costs a compiler's start."""
    sizes = {path.name: path.stat().st_size for path in files}
    once = [name for name in sorted(sizes) if "Slow" in name]  # these run only at the start
    often = sorted(sizes.keys() - once, key=lambda name: (-sizes[name], name))
    wanted = ceil(sum(sizes[name] for name in often) / _UNIT_BYTES)
    shares: list[list[str]] = [[] for _ in range(min(wanted, os.cpu_count() or 1))]
    for name in often:
        min(shares, key=lambda share: sum(sizes[each] for each in share)).append(name)
    units = {f"often{number}.cpp": _joined(share) for number, share in enumerate(shares)}
    return units | {"once.cpp": f'#pragma GCC optimize("O0")\n{_joined(once)}'}


def _joined(files: list[str]) -> str:
    """Without the macro, Verilator's headers let a model meet its libraries in one unit."""
    return "".join(f'#undef VL_PCH_INCLUDED\n#include "{name}"\n' for name in files)


def verilate(sources: Mapping[str, bytes], top: str, *options: str) -> Verilated:
    """`options` go to Verilator, such as `--trace` for waveforms."""
    verilator = require_tool("verilator")
    rules = (HARNESS / _RULES).read_text()
    visible = (
        "`verilator_config\n"
        f'public_flat_rw -module "{top}" -var "*"\n'
        'public_flat_rd -module "*" -var "probe_*_valid"\n'
        'public_flat_rd -module "*" -var "probe_*_data"\n'
    )
    flags = [*_FLAGS.split(), *_SPEED.split(), *options]
    toolchain = [str(verilator.path), verilator.version, rules, *flags]
    libraries = [] if options else _repeated(sources)  # waveforms and coverage need every wire

    def runtime_for(makefiles: Path) -> Path:
        def compile_runtime(result: Path) -> None:
            with _scratch(makefiles, runtime=result) as scratch:
                _make(scratch, "runtime")

        return cached("runtime", toolchain, compile_runtime)

    def compile_model(result: Path) -> None:
        log.info("Compiling %s with Verilator", top)
        with _scratch() as scratch:
            files = {"visible.vlt": visible.encode(), **{f"rtl/{n}": v for n, v in sources.items()}}
            for name, content in {**files, _RULES: rules.encode()}.items():
                write_whole(scratch / name, content)

            def make_library(module: str) -> None:
                named = "--lib-create", module, "--top-module", module
                verilator.run(*flags, *named, f"rtl/{module}.v", cwd=scratch)
                (scratch / f"{module}.sv").replace(scratch / f"rtl/{module}.v")

            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(make_library, libraries))
            named = "--vpi", "--prefix", "Vtop", "--top-module", top
            verilator.run(*flags, *named, *files, cwd=scratch)
            units = _units(scratch.glob("*.cpp"))
            for name, text in units.items():
                write_whole(scratch / name, text)
            (scratch / "runtime").symlink_to(runtime_for(scratch))
            _compile(scratch, list(units), result)
            for name in ("Vtop.h", "Vtop.mk", "Vtop_classes.mk", _RULES):
                shutil.copy(scratch / name, result)

    key: list[bytes | str] = [*toolchain, visible, *libraries, *sources, *sources.values()]
    folder = cached("models", key, compile_model)
    return Verilated(top, folder, runtime_for(folder))
