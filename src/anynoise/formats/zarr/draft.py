"""Write a store so that nothing can open it until it is whole, and so that a later run can take it up.

The documents that make files a store are written last. On a local disk the files also lie under a
hidden name until then; behind a URL they lie in place, since moving them there would copy them.
"""

import json
import os
import posixpath
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from anynoise._version import __version__
from anynoise.atomic import ask_approval, draft_of, take_owner, writing
from anynoise.errors import AnynoiseError, FormatError
from anynoise.formats.places import LEDGER, NODE_FILES, Place
from anynoise.formats.stamps import InputChangedError
from anynoise.formats.zarr.folder import Folder, encoded
from anynoise.formats.zarr.hierarchy import DOCUMENT_FILES
from anynoise.formats.zarr.stamp import StoreStamp

_CLAIM = ".anynoise-run-"
_SECONDS_BETWEEN_SAVES = 1.0
_LEDGER_FORMAT = 2


@dataclass
class Ledger:
    identity: str = ""  # of the input and the settings; none if the run cannot be resumed
    blocks: dict[str, list[int]] = field(default_factory=dict)  # they number the tasks, so they never change
    first_undone: int = 0
    done_ahead: list[int] = field(default_factory=list)
    format: int = _LEDGER_FORMAT
    version: str = __version__

    def __contains__(self, task: int) -> bool:
        return task < self.first_undone or task in self.done_ahead

    @property
    def has_work(self) -> bool:
        return bool(self.first_undone or self.done_ahead)

    def add(self, task: int) -> None:
        self.done_ahead.append(task)
        while self.first_undone in self.done_ahead:
            self.done_ahead.remove(self.first_undone)
            self.first_undone += 1


@dataclass(frozen=True)
class Claim:
    """One run's right to write a folder. The next run takes it away, so that no straggler spoils its work."""

    folder: Folder
    key: str
    output: Place

    @contextmanager
    def held(self) -> Iterator[None]:
        with _writing_to(self.output):
            try:
                self.folder.read(self.key)
            except FileNotFoundError:
                raise FormatError(
                    f"{self.output}: another run has taken it over, or a worker cannot see that place."
                ) from None
            yield

    def passing(self, pixels: np.ndarray) -> np.ndarray:
        with self.held():
            return pixels


@dataclass
class Draft:
    claim: Claim
    ledger: Ledger
    documents: dict[str, bytes] = field(default_factory=dict)  # written when all else is
    _saved_at: float = 0.0

    def note_done(self, task: int) -> None:
        self.ledger.add(task)
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        with self.claim.held():
            _write_ledger(self.claim.folder, self.ledger)
        self._saved_at = time.monotonic()


def is_finished(place: Place) -> bool:
    with _writing_to(place):
        names = Folder(place).listing()
    return LEDGER not in names and any(name in names for name in NODE_FILES)


def require_writable(output: Place, source: Place, overwrite: bool) -> None:
    with _writing_to(output):
        if _lies_in(output, source) or _lies_in(source, output):
            raise FormatError(
                f"{output}: the output is the input, holds it or lies in it. Choose another name."
            )
        _require_free(output, overwrite)


@contextmanager
def drafting(output: Place, source: Place, overwrite: bool, identity: str = "") -> Iterator[Draft]:
    """A store that becomes `output` if the block ends well. Otherwise it stays, if any of it can be used."""
    final = Path(os.path.realpath(output)) if isinstance(output, Path) else output
    # Without an identity it is a file's run, which watches its own input.
    stamp = StoreStamp(source) if identity else None
    identity = f"{identity} {stamp.digest}" if stamp else ""
    with _writing_to(output):
        require_writable(output, source, overwrite)
        in_place = LEDGER in Folder(output).listing()
        folder = Folder(draft_of(final) if isinstance(final, Path) and not in_place else final)
        ledger = _ledger_to_resume(folder, identity, output, overwrite)
        claim = Claim(folder, _CLAIM + uuid.uuid4().hex, output)
        if ledger is None:
            _write_ledger(folder, Ledger())
        # Earlier runs lose their claims, and an old store stops being one, before any pixels go.
        for name in folder.listing():
            if name.startswith(_CLAIM) or name in DOCUMENT_FILES:
                folder.remove(name)
        if ledger is None:
            for name in folder.listing().keys() - {LEDGER}:
                folder.remove(name)
        folder.write(claim.key, b"")
    draft = Draft(claim, ledger or Ledger(identity))
    try:
        with _writing_to(output, OSError):
            yield draft
        if stamp:
            stamp.require_unchanged()
        ask_approval(Path(folder.place), Path(final).resolve())
        with claim.held():
            _publish(draft, final, overwrite)
    except BaseException as error:
        with suppress(AnynoiseError), claim.held():
            if draft.ledger.has_work and not isinstance(error, InputChangedError):
                draft.save()
            else:
                folder.remove()
        raise


def _publish(draft: Draft, final: Place, overwrite: bool) -> None:
    folder = draft.claim.folder
    if isinstance(folder.place, Path):
        # Zarr leaves such a file when it is killed as it writes a chunk.
        for path in folder.place.rglob("*.partial"):
            if re.search(r"\.[0-9a-f]{32}\.partial$", path.name):
                path.unlink()
    for key in sorted(
        draft.documents, key=lambda key: (-key.count("/"), posixpath.basename(key) != ".zattrs")
    ):
        folder.write(key, draft.documents[key])
    if isinstance(final, Path) and isinstance(folder.place, Path):
        old = draft_of(final.with_name(final.name + ".old"))
        if folder.place != final:
            _require_free(draft.claim.output, overwrite)
            if final.exists():
                _keep_owner(folder.place, final)
                shutil.rmtree(old, ignore_errors=True)
                final.rename(old)
            folder.place.rename(final)
        shutil.rmtree(old, ignore_errors=True)
    for key in (draft.claim.key, LEDGER):
        Folder(final).remove(key)


def _keep_owner(new: Path, old: Path) -> None:
    ours, theirs = new.stat(), old.stat()
    if (ours.st_uid, ours.st_gid) != (theirs.st_uid, theirs.st_gid):
        for path in chain([new], new.rglob("*")):
            take_owner(path, theirs)


def _require_free(output: Place, overwrite: bool) -> None:
    if isinstance(output, str) and re.search(r"[*?[]", output):  # fsspec would delete whatever they match
        raise FormatError(f"{output}: an output's URL cannot hold *, ? or [.")
    names = Folder(output).listing()
    if names and LEDGER not in names:
        if not is_finished(output):
            raise FormatError(f"{output}: the output exists, and is not a Zarr store. Choose another name.")
        if not overwrite:
            raise FormatError(
                f"{output}: the output exists. Pass --overwrite to replace it, or --skip-existing."
            )


def _lies_in(inner: Place, outer: Place) -> bool:
    if isinstance(inner, Path) and isinstance(outer, Path):
        lineage = (inner.resolve(), *inner.resolve().parents)
        return outer.exists() and any(path.exists() and path.samefile(outer) for path in lineage)
    return (Folder(inner).address + "/").startswith(Folder(outer).address + "/")


def _ledger_to_resume(folder: Folder, identity: str, output: Place, overwrite: bool) -> Ledger | None:
    try:
        stored = json.loads(folder.read(LEDGER))
        if stored["format"] > _LEDGER_FORMAT and not overwrite:
            raise FormatError(
                f"{output}: a newer anynoise left it unfinished. Upgrade to resume it, or pass --overwrite."
            )
        ledger = Ledger(**{"version": "0.1.0", **stored})  # Format 1 named none.
    except (FileNotFoundError, ValueError, TypeError, KeyError):
        return None
    if identity and (ledger.identity, ledger.format) == (identity, _LEDGER_FORMAT):
        return ledger
    if overwrite or not ledger.has_work:
        return None
    if ledger.version != __version__:
        raise FormatError(
            f"{output}: anynoise {ledger.version} left it unfinished, and {__version__} may give other "
            f"pixels. Finish it with anynoise {ledger.version}, or pass --overwrite to start again."
        )
    raise FormatError(
        f"{output}: an unfinished run had other settings, or the input has changed since, or the model. "
        "Repeat that command to resume it, or pass --overwrite to start again."
    )


def _write_ledger(folder: Folder, ledger: Ledger) -> None:
    if isinstance(folder.place, Path):
        with writing(folder.place / LEDGER, overwrite=True) as file:
            file.write(encoded(asdict(ledger)))
    else:
        folder.write(LEDGER, encoded(asdict(ledger)))


@contextmanager
def _writing_to(output: Place, faults: type[Exception] = Exception) -> Iterator[None]:
    try:
        yield
    except (AnynoiseError, MemoryError):
        raise
    except faults as error:  # Each file system has errors of its own.
        cause = (
            getattr(error, "strerror", None) or " ".join(str(error).split())[:200].rstrip(".") or repr(error)
        )
        raise FormatError(f"{output}: cannot be written: {cause}.") from error
