"""Opening the files that users name. Whatever is wrong with one is a `UsageError`, and nothing is unpickled."""

import contextlib
import os
import textwrap
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..envs.errors import UsageError

if TYPE_CHECKING:
    import numpy as np

MAX_TEXT_BYTES = 64 * 2**20


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The text of a file, refused if it is missing, too large or not UTF-8."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file.")
    if path.stat().st_size > max_bytes:
        raise UsageError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MiB.")
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, 'CSV UTF-8').") from None


def read_array(archive: zipfile.ZipFile, member: str) -> "np.ndarray":
    import numpy as np  # slow to import, and `--help` needs this module

    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def new_file(file: str | os.PathLike[str], suffixes: Sequence[str] = ()) -> Path:
    """Refuses a file that exists, has no folder, or has none of the `suffixes`, if any are given."""
    path = Path(file).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise UsageError(f"{path.name} must end in {' or '.join(suffixes)}.")
    if path.exists():
        raise UsageError(f"{path} already exists. Choose another name, or remove it.")
    if not path.parent.is_dir():
        raise UsageError(f"there is no folder {path.parent} to write {path.name} in.")
    return path


@contextlib.contextmanager
def parsing(complaint: str) -> Iterator[None]:
    """Turns a parser's error into `complaint: cause`. zipfile, NumPy and PyYAML raise a dozen kinds between them."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        cause = textwrap.shorten(str(error).strip('"')[:1000], 300, placeholder=" ...") or type(error).__name__
        raise UsageError(f"{complaint}: {cause.removesuffix('.')}.") from None
