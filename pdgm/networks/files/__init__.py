"""Save and load networks. The file's name picks the format; loading runs no code."""

import gzip
import os
import shutil
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from pdgm.errors import LimitError, PdgmError, PdgmTypeError, PdgmValueError
from pdgm.networks.files import bif, native, xmlbif

MAX_BYTES = 2**29  # of one file, once unpacked

_FORMATS = {".json": native, ".bif": bif, ".xmlbif": xmlbif, ".bifxml": xmlbif, ".xml": xmlbif}


def read(path: str | os.PathLike[str], build: Callable) -> Any:
    """Read a file, and `build` the network from its parts."""
    path, form, packed = _format(path)
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            content = bytearray()
            while block := file.read(2**20):
                content += block
                _check_size(content)
        return native.read(bytes(content), build) if form is native else build(form.read(content))
    except (PdgmError, UnicodeDecodeError, gzip.BadGzipFile, EOFError, zlib.error) as error:
        cause = str(error)
        if isinstance(error, UnicodeDecodeError):
            line = error.object.count(b"\n", 0, error.start) + 1
            cause = f"line {line}: the text is not UTF-8. Save it again in that encoding."
        elif not isinstance(error, PdgmError):
            cause = f"it is not a whole gzip file ({error})."
        kind = LimitError if isinstance(error, LimitError) else PdgmValueError
        raise kind(f"{path.name} cannot be loaded: {cause}") from None


def save(network: Any, path: str | os.PathLike[str], *, rename: bool = False) -> None:
    """Write a network, so that `path` holds either all of the new file or all of the old one.

    BIF and XMLBIF refuse labels that they cannot hold, unless `rename` lets them be respelled.
    """
    path, form, packed = _format(path)
    content = form.write(network, rename).encode()
    _check_size(content)
    target = Path(os.path.realpath(path))  # write through a link, as open() would
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists():
            target.open("r+b").close()  # a write-protected file is not replaced
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(gzip.compress(content, compresslevel=6, mtime=0) if packed else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _format(path: str | os.PathLike[str]) -> tuple[Path, ModuleType, bool]:
    if not isinstance(path, str | os.PathLike):
        raise PdgmTypeError(f"The path must be text or a Path, not a {type(path).__name__}.")
    path = Path(path).expanduser()
    name = path.name.lower()
    for suffix, form in _FORMATS.items():
        if name.removesuffix(".gz").endswith(suffix):
            return path, form, name.endswith(".gz")
    raise PdgmValueError(
        f"The name {path.name!r} does not tell the format. End it in .json, .bif or .xmlbif, "
        "and add .gz for a compressed file."
    )


def _check_size(content: bytes | bytearray) -> None:
    if len(content) > MAX_BYTES:
        raise LimitError(f"A network's file may hold at most {MAX_BYTES >> 20} MiB, unpacked.")
