"""Files that are written whole or not at all, and never over a file that the same command reads."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from epochcast.errors import InputError

_inputs: ContextVar[set[Path]] = ContextVar("inputs")


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Decorates a command. Within it, no file that was passed to `note_read` is written."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def note_read(*paths: str | bytes | os.PathLike[str]) -> None:
    _inputs.get(set()).update(Path(os.fsdecode(path)) for path in paths)


def refuse_overwriting_input(path: Path) -> None:
    for source in _inputs.get(set()) if path.is_file() else ():
        if source.exists() and source.samefile(path):
            named = "a file" if source == path else source
            raise InputError(f"{path}: would overwrite {named}, which this command reads; name another file to write")


def write_whole(path: Path, content: str | bytes) -> None:
    refuse_overwriting_input(path)
    in_place = path.exists() and not path.is_file()  # A device or a pipe cannot be replaced.
    draft = path if in_place else Path(f"{path.resolve()}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        if not in_place:
            draft.replace(path.resolve())
    except OSError as error:
        raise InputError(f"{path}: cannot write: {error.strerror}") from error
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)
