"""Each format's public samples, as seen by tools other than our own readers."""

import nibabel
import numpy as np
import OpenEXR
import pydicom
import pytest
import tifffile
from astropy.io import fits
from formats.examples import pixels_of, tags_of
from PIL import Image, ImageSequence

from anynoise.cli import main
from anynoise.formats import format_by_suffix

# Our record, and what follows from it.
RECORD = ("PNG:History", "IFD0:ImageHistory", "File:Comment")
PALETTE = (
    "ColorType", "BitDepth", "Palette", "Transparency", "BackgroundColor", "PaletteHistogram", "ColorMap",
    "BitsPerSample", "PhotometricInterpretation", "SamplesPerPixel",
)  # fmt: skip


def denoise_all(shared_data, out, *flags):
    folder = shared_data / "formats"
    assert main(["denoise", str(folder), "-o", str(out), "--quiet", *flags]) == 0
    sources = sorted(path for path in folder.rglob("*") if format_by_suffix(path.name))
    pairs = [(path, out / path.relative_to(folder)) for path in sources]
    assert sorted(path for path in out.rglob("*") if path.is_file()) == [output for _, output in pairs]
    return pairs


@pytest.fixture(scope="module")
def unchanged(shared_data, tmp_path_factory):
    return denoise_all(shared_data, tmp_path_factory.mktemp("strength 0"), "--strength", "0")


def of_format(pairs, *names):
    found = [pair for pair in pairs if format_by_suffix(pair[0].name).name in names]
    assert found
    return found


def arrays_in(path):
    kind = format_by_suffix(path.name).name
    if kind == "TIFF":
        with tifffile.TiffFile(path) as tiff:
            pages = [(page.asarray(), page.keyframe.colormap) for page in tiff.pages]
        return [pixels if table is None else table.T[pixels] for pixels, table in pages]
    if kind == "FITS":
        with fits.open(path, memmap=False) as units:
            return [unit.data for unit in units]
    if kind == "WebP":
        with Image.open(path) as image:
            return [np.asarray(frame) for frame in ImageSequence.Iterator(image)]
    return [pixels_of(path)]


def test_every_sample_is_denoised(shared_data, tmp_path):
    for source, output in denoise_all(shared_data, tmp_path):
        assert [(a.shape, a.dtype) for a in arrays_in(output)] == [
            (a.shape, a.dtype) for a in arrays_in(source)
        ], source


def test_strength_0_keeps_every_pixel(unchanged):
    for source, output in unchanged:
        for before, after in zip(arrays_in(source), arrays_in(output), strict=True):
            np.testing.assert_array_equal(after, before, strict=True, err_msg=str(source))


def test_strength_0_keeps_every_tag_that_exiftool_finds(unchanged):
    pairs = of_format(unchanged, "PNG", "JPEG", "WebP", "TIFF")
    sources, outputs = zip(*pairs, strict=True)
    for source, before, after in zip(sources, tags_of(*sources), tags_of(*outputs), strict=True):
        changed = {key for key in before | after if before.get(key) != after.get(key)} - set(RECORD)
        if before.get("PNG:ColorType") == 3 or "IFD0:ColorMap" in before:
            changed = {key for key in changed if key.split(":")[1] not in PALETTE}
        if source.name.endswith(".ome.tif"):  # it no longer names the old file
            old, new = (tifffile.xml2dict(tags["IFD0:ImageDescription"])["OME"] for tags in (before, after))
            planes = old["Image"]["Pixels"]["TiffData"]
            for plane in planes if isinstance(planes, list) else [planes]:
                del plane["UUID"]
            assert new == old
            changed.remove("IFD0:ImageDescription")
        assert not changed, source


def test_strength_0_keeps_the_headers_that_each_library_reads(unchanged):
    for source, output in of_format(unchanged, "FITS"):
        with fits.open(source) as old, fits.open(output) as new:
            for before, after in zip(old, new, strict=True):
                assert [card.image for card in after.header.cards][:-1] == [
                    card.image for card in before.header.cards
                ]
    for source, output in of_format(unchanged, "NIfTI"):
        before, after = nibabel.load(source).header, nibabel.load(output).header
        assert after.binaryblock == before.binaryblock
        assert after.extensions[:-1] == list(before.extensions)
    for source, output in of_format(unchanged, "MRC"):
        assert output.read_bytes()[:220] == source.read_bytes()[:220]
    for source, output in of_format(unchanged, "EXR"):
        before, after = (dict(OpenEXR.File(str(path)).header()) for path in (source, output))
        del after["anynoise"]
        assert repr(after) == repr(before)
    for source, output in of_format(unchanged, "DICOM"):
        before, after = (pydicom.dcmread(path) for path in (source, output))
        assert after.file_meta.TransferSyntaxUID == before.file_meta.TransferSyntaxUID
        ours = (
            "SOPInstanceUID",
            "SeriesInstanceUID",
            "ImageType",
            "FrameType",
            "DerivationDescription",
            "PixelData",
        )
        old, new = (
            [
                (e.tag, e.value)
                for e in dataset.iterall()
                if e.VR != "SQ" and e.keyword not in ours and e.tag.element
            ]
            for dataset in (before, after)
        )
        assert new == old, source
