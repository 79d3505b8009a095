"""The storage of Zarr: a store, which is a folder or a URL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from anynoise.formats.guard import read_as
from anynoise.formats.single_file import Output as FileOutput
from anynoise.formats.source import Edit, Metadata, Source
from anynoise.formats.stack import Stack
from anynoise.formats.table import Format
from anynoise.formats.zarr.creating import create
from anynoise.formats.zarr.draft import drafting, require_writable
from anynoise.formats.zarr.reading import Reader


@contextmanager
def open_source(found: Format, path: Path, max_pixels: int) -> Iterator[Source]:
    with read_as(path, found.name):
        source = Reader(path)
    yield source


class Output(FileOutput):
    def require_free(self) -> None:
        require_writable(self.place, self.source, self.overwrite)

    @contextmanager
    def creating(self, stacks: Sequence[Stack], metadata: Metadata, edit: Edit) -> Iterator[None]:
        with drafting(self.place, self.source, self.overwrite) as draft:
            claimed = [stack.mapped(draft.claim.passing) for stack in stacks]
            draft.documents = create(draft.claim.folder, claimed, metadata, edit)
            yield
