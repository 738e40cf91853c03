"""Files that are written whole or not at all."""

import os
from pathlib import Path

from epochcast.errors import InputError


def write_whole(path: Path, content: str | bytes) -> None:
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
