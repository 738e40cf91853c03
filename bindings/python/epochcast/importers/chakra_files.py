"""Finds the files of a Chakra trace, which has one for each rank."""

import re
from collections import defaultdict
from pathlib import Path

from epochcast.errors import InputError
from epochcast.output import note_read

_FILE_NAME = re.compile(r"(?P<prefix>.*?)[._-]?(?P<rank>[0-9]{1,9})?\.et(\.gz)?", re.IGNORECASE | re.DOTALL)


def is_chakra_trace(path: Path) -> bool:
    """Whether it is a .et file, the prefix of some, or a folder that holds no model's config.json."""
    if path.is_dir():
        return not (path / "config.json").exists() or bool(_traces_in(path))
    if _FILE_NAME.fullmatch(path.name):
        return True
    return not path.exists() and path.parent.is_dir() and path.name in _traces_in(path.parent)


def trace_files(path: Path) -> tuple[str, dict[int, Path]]:
    """The trace's name, and its files in the order of their ranks."""
    if not path.is_dir() and (named := _FILE_NAME.fullmatch(path.name)):
        return named["prefix"] or "trace", {int(named["rank"] or 0): path}
    traces = _traces_in(path) if path.is_dir() else {path.name: _traces_in(path.parent)[path.name]}
    if not any(traces.values()):
        raise InputError(f"{path}: holds no Chakra trace, whose files are named PREFIX.RANK.et or PREFIX.RANK.et.gz")
    (prefix, found), *others = traces.items()
    if others:
        raise InputError(
            f"{path}: holds {len(traces)} traces ({', '.join(list(traces)[:20])}); name one, as in {path / prefix}"
        )
    files: dict[int, Path] = {}
    for rank, file in sorted(found):
        if files.setdefault(rank, file) != file:
            raise InputError(f"{file}: is a second file of rank {rank}, beside {files[rank].name}")
    note_read(*files.values())
    return prefix or path.resolve().name, files


def _traces_in(folder: Path) -> dict[str, list[tuple[int, Path]]]:
    """Each prefix, with its ranks and their files. Hidden files, such as those of macOS, are passed over."""
    traces = defaultdict(list)
    try:
        names = sorted(file.name for file in folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: cannot read: {error.strerror}") from error
    for name in names:
        if not name.startswith(".") and (named := _FILE_NAME.fullmatch(name)):
            traces[named["prefix"]].append((int(named["rank"] or 0), folder / name))
    return traces
