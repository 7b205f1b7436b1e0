"""Compiling Verilog with Verilator, once, and linking programs around it."""

import logging
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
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
ACTIVITY_FLAGS = ("--trace-saif", "--trace-max-width", "65536", "--trace-max-array", "0")
LIBRARY_BYTES = 150_000  # of Verilog in all of a module's instances, above which it is set apart
_LONGEST_JOIN = 1000  # pieces; Verilator's dataflow pass may spend a minute on a longer one
_UNIT_BYTES = 2_000_000  # of C++, which are worth a compiler of their own
_RULES = "programs.mk"
# Lint is a check of its own; here a warning must not stop a simulation.
_FLAGS = "--cc -Mdir . -Wno-fatal -Wno-lint -Wno-style --timescale 1ns/1ps"
_SPEED = "-O3 --x-assign fast --x-initial fast --no-assert --output-split-cfuncs 500"
_TOP = "--vpi --prefix Vtop"
_VISIBLE = """`verilator_config
public_flat_rw -module "{top}" -var "*"
public_flat_rd -module "*" -var "probe_*_valid"
public_flat_rd -module "*" -var "probe_*_data"
tracing_off -scope "*$*"
"""
_INSTANCE = re.compile(rb"^  (\w+) \w+ \(\r?$", re.MULTILINE)
_JOIN = re.compile(rb"\{[^{}]*\}")
_TABLE_ENTRY = re.compile(rb"^    \w+\[\d+\] = .*\n", re.MULTILINE)


@dataclass(frozen=True)
class Verilated:
    """A compiled model. Only the top module's own wires and the probes are visible."""

    top: str
    folder: Path
    runtime: Path

    def program(self, sources: Mapping[str, bytes], flags: str = "", libraries: str = "") -> Path:
        """An executable from C and C++ `sources` and their headers, named like the top module."""
        # Models with the same ports have the same header, and so share these objects.
        files = {**sources, "Vtop.h": (self.folder / "Vtop.h").read_bytes()}
        key: list[bytes | str] = [self.runtime.name, flags, *files, *files.values()]
        objects = cached(
            "objects", key, lambda result: _compile(self.runtime, files, result, flags)
        )

        def link(result: Path) -> None:
            with _scratch(self.runtime, objects=objects, model=self.folder) as scratch:
                _make(scratch, "program", f"PROGRAM_LIBS={libraries}")
                shutil.copy(scratch / "program", result / self.top)

        return cached("programs", [self.folder.name, objects.name, libraries], link) / self.top


def harness(*names: str) -> dict[str, bytes]:
    return {name: (HARNESS / name).read_bytes() for name in names}


def _workshop() -> Path:
    """Verilator's makefiles refuse a folder with a space in its path, as the cache may have."""
    return plainly_named(Path(gettempdir()))


@contextmanager
def _scratch(runtime: Path, **links: Path) -> Iterator[Path]:
    with draft_folder(_workshop()) as scratch:
        for path in runtime.glob("*.mk"):
            shutil.copy(path, scratch)
        for name, target in {"runtime": runtime, **links}.items():
            (scratch / name).symlink_to(target)
        yield scratch


def _make(folder: Path, *arguments: str) -> None:
    command = ["make", "-f", _RULES, f"-j{os.cpu_count()}", "VM_DEFAULT_RULES=0", *arguments]
    run_program(command, folder, require_tool("verilator").environment)


def _compile(runtime: Path, files: Mapping[str, bytes], result: Path, flags: str = "") -> None:
    units = [name for name in files if name.endswith((".c", ".cpp"))]
    with _scratch(runtime) as scratch:
        for name, content in files.items():
            write_whole(scratch / name, content)
        _make(scratch, "objects", f"UNITS={' '.join(units)}", f"PROGRAM_FLAGS={flags}")
        for name in units:
            shutil.copy((scratch / name).with_suffix(".o"), result)


def _has_long_join(text: bytes) -> bool:
    return any(each.count(b",") > _LONGEST_JOIN for each in _JOIN.findall(text))


def _libraries(sources: Mapping[str, bytes]) -> list[str]:
    """The large modules without probes, such as a kernel. Verilator would write one out again for
    each lane, while a library is compiled once. Nothing can see its wires."""
    placed = {name: _INSTANCE.findall(text) for name, text in sources.items()}
    counts = Counter(f"{module.decode()}.v" for each in placed.values() for module in each)
    return [
        name.removesuffix(".v")
        for name, text in sources.items()
        if counts[name] and not placed[name] and b"probe_" not in text
        if counts[name] * len(_TABLE_ENTRY.sub(b"", text)) > LIBRARY_BYTES or _has_long_join(text)
    ]


def _units(folder: Path) -> dict[str, bytes]:
    """Verilator's many C++ files as a few, since each costs a compiler's start."""
    sizes = {path: path.stat().st_size for path in sorted(folder.glob("*.cpp"))}
    once = [path for path in sizes if "Slow" in path.name]  # these run only at the start
    often = sorted((path for path in sizes if path not in once), key=lambda path: -sizes[path])
    wanted = ceil(sum(sizes[path] for path in often) / _UNIT_BYTES)
    shares: list[list[Path]] = [[] for _ in range(min(wanted, os.cpu_count() or 1))]
    for path in often:
        min(shares, key=lambda share: sum(sizes[each] for each in share)).append(path)
    units = {f"often{number}.cpp": _joined(share) for number, share in enumerate(shares)}
    return units | {"once.cpp": b'#pragma GCC optimize("O0")\n' + _joined(once)}


def _joined(files: list[Path]) -> bytes:
    """Without the macro, Verilator's headers let a model meet its libraries in one unit."""
    return b"".join(b'#undef VL_PCH_INCLUDED\n#include "%s"\n' % bytes(path) for path in files)


def _runtime(options: tuple[str, ...]) -> Path:
    """Verilator's own library, and the makefiles that know its compiler."""
    verilator, rules = require_tool("verilator"), (HARNESS / _RULES).read_text()
    flags = [*_FLAGS.split(), *_TOP.split(), *options]

    def compile_runtime(result: Path) -> None:
        with _scratch(result) as scratch:
            write_whole(scratch / _RULES, rules)
            write_whole(scratch / "empty.v", "module empty (input clk); endmodule\n")
            verilator.run(*flags, "empty.v", cwd=scratch)
            _make(scratch, "runtime")
            for path in scratch.glob("*.mk"):
                shutil.copy(path, result)

    return cached("runtime", [*_toolchain(), *flags], compile_runtime)


def _toolchain() -> list[str]:
    verilator = require_tool("verilator")
    return [str(verilator.path), verilator.version, (HARNESS / _RULES).read_text(), _FLAGS, _TOP]


def _translate(
    folder: Path,
    sources: Mapping[str, bytes],
    top: str,
    libraries: list[str],
    options: tuple[str, ...],
) -> None:
    """Leaves the model's C++ in `folder`."""
    verilator, files = require_tool("verilator"), [f"rtl/{name}" for name in sources]
    for name, content in zip(files, sources.values(), strict=True):
        write_whole(folder / name, content)
    write_whole(folder / "visible.vlt", _VISIBLE.format(top=top))

    def run(module: str, files: list[str], *more: str) -> None:
        if any(_has_long_join((folder / name).read_bytes()) for name in files):
            more = *more, "-fno-dfg"
        verilator.run(
            *_FLAGS.split(), *_SPEED.split(), *more, "--top-module", module, *files, cwd=folder
        )

    def make_library(module: str) -> None:
        run(module, [f"rtl/{module}.v"], "--lib-create", module)
        (folder / f"{module}.sv").replace(folder / f"rtl/{module}.v")  # which calls the library

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(make_library, libraries))
    run(top, ["visible.vlt", *files], *_TOP.split(), *options)


def verilate(sources: Mapping[str, bytes], top: str, *options: str) -> Verilated:
    """`options` go to Verilator, such as `--trace` for waveforms."""
    # Waveforms and coverage need every wire. Vivado infers a kernel's activity from its ports'.
    libraries = _libraries(sources) if options in ((), ACTIVITY_FLAGS) else []

    def compile_model(result: Path) -> None:
        log.info("Compiling %s with Verilator", top)
        with ThreadPoolExecutor(1) as pool, draft_folder(_workshop()) as folder:
            runtime = pool.submit(_runtime, options)
            _translate(folder, sources, top, libraries, options)
            _compile(runtime.result(), _units(folder), result)
            shutil.copy(folder / "Vtop.h", result)

    key: list[bytes | str] = [*_toolchain(), _SPEED, _VISIBLE, *options, top, *libraries]
    key += [*sources, *sources.values()]
    return Verilated(top, cached("models", key, compile_model), _runtime(options))
