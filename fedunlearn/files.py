"""Files and folders that appear whole or not at all, even if the process is killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedunlearn.errors import InputError

# The mode of a file that only its owner may read.
PRIVATE = 0o600


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a path beside `path` to write a file or folder to. It then takes that one's place."""
    partial = partial_of(path)
    remove(partial)
    try:
        yield partial
        sync(partial)
        partial.replace(path)
        sync(path.parent)
    finally:
        remove(partial)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes, mode: int = 0o666) -> None:
    with written_whole(path) as partial:
        partial.touch(mode)
        partial.write_bytes(content)


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def sync(path: Path) -> None:
    """Wait until a file's content, or a folder's list of files, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def make_private_folder(path: Path, called: str) -> None:
    """Make it if need be, and refuse one that cannot be written to."""
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError as error:
        raise InputError(f"{called} cannot be written to: {error.strerror}") from None


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill, which becomes `path`. Nothing of the user's is overwritten."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as partial:
            partial.mkdir()
            yield partial
    elif path.is_dir() and not any(path.iterdir()):
        yield path  # it may be a mount point, or the working directory
    else:
        raise InputError(f"{path} exists, and is not an empty folder. Choose another name.")
