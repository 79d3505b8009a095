"""The storage of most formats: one file, perhaps gzipped."""

import gzip
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

from anynoise.atomic import require_free, writing
from anynoise.formats.guard import read_as
from anynoise.formats.places import Place
from anynoise.formats.source import Edit, Metadata, Source
from anynoise.formats.stack import Stack
from anynoise.formats.table import Format

GZIP_SIGNATURE = b"\x1f\x8b\x08"


def is_gzipped(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(GZIP_SIGNATURE)) == GZIP_SIGNATURE


def open_bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path) if is_gzipped(path) else path.open("rb"))


@contextmanager
def open_source(found: Format, path: Path, max_pixels: int) -> Iterator[Source]:
    """`opening.open_image` holds the result to `max_pixels`, so only a storage of many files needs that."""
    module = found.load(path)
    with open_bytes(path) as file:
        with read_as(path, found.name):
            source = module.Reader(path, file)
        yield source


@dataclass(frozen=True)
class Output:
    """A place to write in one format. It takes its name only when the block that wrote it ends well."""

    format: Format
    place: Place
    source: Path  # what it is made from
    overwrite: bool
    gzipped: bool = False

    @property
    def path(self) -> Path:
        """For its name. Only a local place can be opened through it."""
        return Path(self.place)

    def require_free(self) -> None:
        require_free(self.path, self.source, self.overwrite)

    @contextmanager
    def creating(self, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> Iterator[None]:
        """Write these planes anew."""
        with self._file() as out:
            self.format.load(self.place).create(out, stacks, metadata, edit)
            yield

    @contextmanager
    def rewriting(self, source: Source, stacks: Sequence[Stack], edit: Edit) -> Iterator[None]:
        """Write `source` again with these pixels, if its `can_rewrite` allows."""
        with self._file() as out:
            source.rewrite(out, stacks, edit)
            yield

    @contextmanager
    def _file(self) -> Iterator[BinaryIO]:
        with writing(self.path, self.overwrite) as file, ExitStack() as layers:
            yield layers.enter_context(_gzipping(file, self.path.resolve().parent)) if self.gzipped else file


@contextmanager
def _gzipping(out: BinaryIO, folder: Path) -> Iterator[BinaryIO]:
    """A seekable file, in `folder`, whose content ends up in `out` compressed and without a timestamp."""
    with tempfile.TemporaryFile(dir=folder) as plain:
        yield cast(BinaryIO, plain)
        plain.seek(0)
        with gzip.GzipFile("", "wb", compresslevel=4, fileobj=out, mtime=0) as packed:
            shutil.copyfileobj(plain, packed, 1 << 20)
