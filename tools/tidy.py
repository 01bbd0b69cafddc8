"""Runs clang-tidy for tools/lint, skipping what has passed before.

Usage: tidy.py BUILD_DIRECTORY JOBS FILE...

A pass is remembered under a hash of all that could change it: clang-tidy's version and settings,
the compile command, and the contents of the source and of every header it reads. Paths are taken
from the root of the tree, so clones share the cache.

Much of the time goes to parsing the same system headers, so those are precompiled for each target.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skiff" / "tidy"
TIDY = "clang-tidy-22"
CLANG = "clang++-22"
LEAST_SOURCES_TO_PRECOMPILE = 4


def run(command: Sequence[str], directory: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@functools.cache
def system_includes(path: Path) -> set[str]:
    """The other projects' headers that one of our files includes."""
    if not path.is_relative_to(ROOT) or path.is_relative_to(ROOT / "build"):
        return set()
    return set(re.findall(r"^#include <((?!skiff/).+)>", path.read_text(), re.MULTILINE))


@functools.cache
def settings(directory: Path) -> str:
    return run([TIDY, "--version"]).stdout + run([TIDY, "--dump-config"], directory).stdout


class Source:
    """An entry of compile_commands.json."""

    def __init__(self, entry: dict[str, str]) -> None:
        self.path = Path(entry["file"]).resolve()
        self.directory = Path(entry["directory"])
        self.command = [word for word in shlex.split(entry["command"]) if word != "-Werror"]
        output = self.command.index("-o")
        del self.command[output : output + 2]
        self.flags = tuple(word for word in self.command[1:] if word not in ("-c", entry["file"]))
        self.precompiled: Path | None = None
        self._inputs: list[Path] | None = None

    def inputs(self) -> list[Path]:
        """The files that compiling this reads, or none if it cannot be preprocessed."""
        if self._inputs is None:
            result = run(self.command + ["-M"], self.directory)
            words = re.findall(r"(?:\\.|[^\s\\])+", result.stdout if result.returncode == 0 else "")
            self._inputs = [(self.directory / w.replace("\\ ", " ")).resolve() for w in words[1:]]
        return self._inputs

    @functools.cached_property
    def stamp(self) -> Path:
        parts = [settings(self.path.parent), *self.command]
        parts += [f"{path} {content_hash(path)}" for path in self.inputs()]
        return CACHE / hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()

    def check(self, build: str) -> bool:
        extra = ["-include-pch", str(self.precompiled)] if self.precompiled else []
        extra = [f"--extra-arg={word}" for word in extra]
        result = run([TIDY, "--quiet", "-p", build, *extra, str(self.path)])
        passed = result.returncode == 0
        report = "" if passed else "\n" + result.stdout + result.stderr
        print(f"clang-tidy {os.path.relpath(self.path, ROOT)}{report}", flush=True)
        if passed and self.inputs():
            self.stamp.touch()
        return passed


def precompile(sources: list[Source], header: Path) -> None:
    """Precompiles the system headers that half of `sources` read. They all have the same flags."""
    if len(sources) < LEAST_SOURCES_TO_PRECOMPILE:
        return
    readers: Counter[str] = Counter()
    for source in sources:
        readers.update({name for path in source.inputs() for name in system_includes(path)})
    common = sorted(name for name, count in readers.items() if 2 * count >= len(sources))
    header.write_text("".join(f"#include <{name}>\n" for name in common))
    output = header.with_suffix(".pch")
    command = [CLANG, *sources[0].flags, "-w", "-fpch-instantiate-templates", "-x", "c++-header"]
    subprocess.run([*command, header, "-o", output], cwd=sources[0].directory, check=True)
    for source in sources:
        source.precompiled = output


def source_for(path: Path, sources: list[Source]) -> Source | None:
    """The source that is `path`, or else the nearest one that includes it."""
    if path.suffix != ".h":
        return next((source for source in sources if source.path == path), None)

    def distance(source: Source) -> tuple[bool, int]:
        return source.path.stem != path.stem, -len(os.path.commonpath([source.path, path]))

    return next((s for s in sorted(sources, key=distance) if path in s.inputs()), None)


def main(build: str, jobs: str, *files: str) -> int:
    entries = json.loads(Path(build, "compile_commands.json").read_text())
    generated = Path(build).resolve()
    sources = [s for s in map(Source, entries) if not s.path.is_relative_to(generated)]
    CACHE.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(int(jobs)) as pool:
        found = list(pool.map(lambda file: source_for(Path(file).resolve(), sources), files))
        for file, source in zip(files, found, strict=True):
            if source is None:
                print(f"clang-tidy cannot check {file}: nothing in the build compiles it")
        chosen = dict.fromkeys(source for source in found if source)
        list(pool.map(Source.inputs, chosen))
        changed = [source for source in chosen if not source.stamp.exists()]
        targets: defaultdict[tuple[str, ...], list[Source]] = defaultdict(list)
        for source in changed:
            targets[source.flags].append(source)
        headers = [Path(scratch, f"{number}.h") for number in range(len(targets))]
        list(pool.map(precompile, targets.values(), headers))
        passed = list(pool.map(lambda source: source.check(build), changed))
    return 0 if all(found) and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
