"""Reading text as people save it, and writing files without ever losing the old one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdlab.errors import InputError

FilePath = str | os.PathLike[str]


def read_text(path: FilePath) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file."""
    import charset_normalizer

    try:
        match = charset_normalizer.from_path(Path(path), cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252")
    return str(match)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a new file to write, which takes the place of `path` only once it is whole."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        draft.touch()
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()
