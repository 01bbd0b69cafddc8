"""Runs clang-tidy for tools/lint, skipping what has passed before.

Usage: tidy.py BUILD_DIRECTORY JOBS FILE...

A pass is remembered under a hash of all that could change it: clang-tidy's version and settings,
the compile command, and the contents of the source and of every header it reads. Paths are taken
from the root of the tree, so clones share the cache.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "skiff" / "tidy"
TIDY = "clang-tidy-22"


def run(command: Sequence[str], directory: Path | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, errors="replace")


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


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
        self._inputs: list[Path] | None = None

    def inputs(self) -> list[Path]:
        """The files that compiling this reads, or none if it cannot be preprocessed."""
        if self._inputs is None:
            result = run(self.command + ["-M"], self.directory)
            words = re.findall(r"(?:\\.|[^\s\\])+", result.stdout if result.returncode == 0 else "")
            self._inputs = [(self.directory / w.replace("\\ ", " ")).resolve() for w in words[1:]]
        return self._inputs

    def stamp(self) -> Path:
        parts = [settings(self.path.parent), *self.command]
        parts += [f"{path} {content_hash(path)}" for path in self.inputs()]
        return CACHE / hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()

    def check(self, build: str) -> bool:
        stamp = self.stamp()
        if stamp.exists():
            return True
        result = run([TIDY, "--quiet", "-p", build, str(self.path)])
        passed = result.returncode == 0
        report = "" if passed else "\n" + result.stdout + result.stderr
        print(f"clang-tidy {os.path.relpath(self.path, ROOT)}{report}", flush=True)
        if passed and self.inputs():
            stamp.touch()
        return passed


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

    with ThreadPoolExecutor(int(jobs)) as pool:
        found = list(pool.map(lambda file: source_for(Path(file).resolve(), sources), files))
        for file, source in zip(files, found, strict=True):
            if source is None:
                print(f"clang-tidy cannot check {file}: nothing in the build compiles it")
        chosen = dict.fromkeys(source for source in found if source)
        passed = list(pool.map(lambda source: source.check(build), chosen))
    return 0 if all(found) and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
