import numpy as np
import pytest
import tifffile
from formats.examples import SHAPE, assert_denoised, noisy, pixels_of, run, tags_of, tool, write_photo
from PIL import Image

import anynoise
from anynoise.formats.tiff import pages

GEO_TAGS = [
    (33550, 12, 3, (30.0, 30.0, 0.0)),
    (33922, 12, 6, (0, 0, 0, 500000.0, 4100000.0, 0)),
    (34735, 3, 8, (1, 1, 0, 1, 3072, 0, 1, 32611)),
    (42113, 2, 0, "-9999"),
]


def hyperstack(dtype=np.uint16):
    means = 200 + 100 * np.arange(24).reshape(2, 3, 4, 1, 1)
    return noisy((2, 3, 4, *SHAPE), dtype, level=means)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_hyperstack_keeps_each_plane_in_place_and_its_metadata(tmp_path, kind):
    pixels, source = hyperstack(), tmp_path / "a.tif"
    details = {"axes": "TZCYX", "spacing": 2.5, "unit": "um", "Labels": ["µ"] * 24, "finterval": 0.5}
    if kind == "ome":
        details = {
            "axes": "TZCYX",
            "PhysicalSizeX": 0.25,
            "PhysicalSizeZ": 2.5,
            "Channel": {"Name": list("αβγδ")},
        }
    tifffile.imwrite(
        source, pixels, metadata=details, resolution=(4, 4), photometric="minisblack", **{kind: True}
    )
    output, notes = run(source)
    assert not notes
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(output) as after:
        assert after.series[0].axes == "TZCYX"
        assert getattr(after, f"{kind}_metadata") == getattr(before, f"{kind}_metadata")
        assert after.series[0].dataoffset  # in one run, as ImageJ needs
    # Neither Z = 3 nor the channels are mixed: each plane is as if it were alone.
    np.testing.assert_array_equal(pixels_of(output)[1, 2, 3], anynoise.denoise(pixels[1, 2, 3]))
    for index in np.ndindex(2, 3, 4):
        assert_denoised(pixels_of(output)[index], pixels[index])
    with tifffile.TiffFile(run(source, tmp_path / "b.ome.tif", crop=(0, 0, 8, 8))[0]) as converted:
        assert converted.series[0].axes == "TZCYX"
        assert 'PhysicalSizeX="0.25"' in converted.ome_metadata
        assert 'PhysicalSizeZ="2.5"' in converted.ome_metadata


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("uint8", {"compression": "packbits", "rowsperstrip": 7}),
        ("uint16", {"compression": "lzw", "predictor": True, "rowsperstrip": 16}),
        ("int16", {"compression": "zstd", "tile": (32, 32), "bigtiff": True}),
        ("int32", {"compression": "lzma", "planarconfig": "separate"}),
        ("float16", {"tile": (16, 32), "planarconfig": "separate"}),
        ("float32", {"compression": "zlib", "predictor": True, "tile": (16, 16)}),
        ("float64", {"rowsperstrip": 1}),
        ("complex64", {"compression": "zlib"}),
    ],
    ids=str,
)
def test_the_layout_and_every_tag_are_kept(tmp_path, order, dtype, options):
    axes = "SYX" if "planarconfig" in options else "YXS"
    pixels = noisy((3, *SHAPE) if axes == "SYX" else (*SHAPE, 3), dtype)
    extra = [(65000, 2, 0, "5 µm".encode()), (65001, 12, 2, (1.5, 2.5))]
    source = tmp_path / "a.tif"
    tifffile.imwrite(
        source, pixels, photometric="rgb", byteorder=order, description="mine", extratags=extra, **options
    )
    output, _ = run(source)
    np.testing.assert_array_equal(pixels_of(output), anynoise.denoise(pixels, axes=axes), strict=True)

    def tags(path):
        with tifffile.TiffFile(path) as tiff:
            kept = [
                (t.code, t.value)
                for t in tiff.pages[0].tags
                if t.code not in (273, 279, 324, 325, pages.HISTORY)
            ]
            return tiff.byteorder, tiff.is_bigtiff, kept

    assert tags(output) == tags(source)


@pytest.mark.parametrize("order", ["-B", "-L"])
@pytest.mark.parametrize(
    ("dtype", "codec"), [("uint16", "lzw:2"), ("float32", "zip:3"), ("uint8", "packbits")]
)
def test_libtiff_reads_what_is_written(tmp_path, order, dtype, codec):
    pixels = noisy(dtype=dtype)
    tifffile.imwrite(
        tmp_path / "plain.tif",
        pixels,
        byteorder=">" if order == "-B" else "<",
        compression=codec.split(":")[0].replace("zip", "zlib"),
        predictor=":" in codec,
    )
    output, _ = run(tmp_path / "plain.tif", strength=0)
    tool("tiffcp", "-L", "-c", "none", output, tmp_path / "by libtiff.tif")
    np.testing.assert_array_equal(pixels_of(tmp_path / "by libtiff.tif"), pixels)


def test_exif_gps_and_a_maker_note_are_kept(tmp_path):
    source, _ = run(write_photo(tmp_path / "a.jpg"), tmp_path / "a.tif", strength=0)
    tool("exiftool", "-overwrite_original", "-GPSLatitude=51.5", "-IPTC:Keywords=owl", source)
    before, after = tags_of(source, run(source)[0])
    assert (before["Canon:OwnerName"], before["GPS:GPSLatitude"]) == ("Ada", 51.5)
    assert after.pop("IFD0:ImageHistory").startswith(before.pop("IFD0:ImageHistory") + "; anynoise")
    assert after == before


def test_a_geotiff_keeps_its_place_its_nodata_and_its_mask_and_rebuilds_its_overview(tmp_path):
    pixels = noisy((64, 64), np.int16)
    pixels[:9] = -9999
    with tifffile.TiffWriter(source := tmp_path / "a.tif") as tiff:
        tiff.write(pixels, tile=(16, 16), extratags=GEO_TAGS, metadata=None)
        tiff.write(pixels > 0, subfiletype=4, photometric="minisblack", metadata=None)
        tiff.write(pixels[::2, ::2], subfiletype=1, tile=(16, 16), metadata=None)
    with tifffile.TiffFile(source) as before, tifffile.TiffFile(run(source)[0]) as after:
        assert after.geotiff_metadata == before.geotiff_metadata
        full, mask, small = (page.asarray() for page in after.pages)
    np.testing.assert_array_equal(full, anynoise.denoise(pixels, nodata=-9999))
    np.testing.assert_array_equal(mask, pixels > 0)
    assert (small[:4] == -9999).all()
    np.testing.assert_allclose(small[4], full[9].reshape(-1, 2).mean(1), atol=0.5)
    np.testing.assert_allclose(small[5:], full[10:].reshape(-1, 2, 32, 2).mean((1, 3)), atol=0.5)


def test_an_ome_pyramid_is_rebuilt_and_a_second_series_is_denoised(tmp_path):
    pixels, other = noisy((2, 64, 96), np.uint16, level=np.array([[[100]], [[900]]])), noisy((30, 20, 3))
    with tifffile.TiffWriter(source := tmp_path / "a.ome.tif", bigtiff=True) as tiff:
        tiff.write(pixels, subifds=2, tile=(32, 32), metadata={"axes": "CYX"})
        for step in (2, 4):
            tiff.write(pixels[:, ::step, ::step], subfiletype=1, tile=(16, 16))
        tiff.write(other, photometric="rgb")
    with tifffile.TiffFile(run(source)[0]) as after:
        full, _, quarter = (level.asarray() for level in after.series[0].levels)
        assert_denoised(after.series[1].asarray(), other)
    assert_denoised(full[1], pixels[1])
    np.testing.assert_allclose(quarter, full.reshape(2, 16, 4, 24, 4).mean((2, 4)), atol=0.5)
    with tifffile.TiffFile(run(source, tmp_path / "same.ome.tif", strength=0)[0]) as same:
        np.testing.assert_array_equal(same.series[0].levels[2].asarray(), pixels[:, ::4, ::4])


def test_pages_of_different_sizes_are_each_denoised_and_stay_in_order(tmp_path):
    pictures = [noisy((64, 64), level=50), noisy((32, 32), level=120), noisy((64, 64), level=190)]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for picture in pictures:
            tiff.write(picture, metadata=None)
    with tifffile.TiffFile(run(tmp_path / "a.tif")[0]) as after:
        for page, picture in zip(after.pages, pictures, strict=True):
            assert_denoised(page.asarray(), picture)


def ome_naming(*files):
    data = "".join(
        f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{z}</UUID></TiffData>'
        for z, name in enumerate(files)
    )
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        'UUID="urn:uuid:0"><Image ID="Image:0">'
        '<Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="uint8" SizeX="48" SizeY="40" '
        f'SizeZ="{len(files)}" SizeC="1" SizeT="1"><Channel ID="Channel:0:0"/>{data}</Pixels></Image></OME>'
    )


def test_a_renamed_ome_tiff_does_not_point_at_the_noisy_original(tmp_path):
    tifffile.imwrite(
        source := tmp_path / "a.ome.tif", noisy(), description=ome_naming("a.ome.tif"), metadata=None
    )
    output, _ = run(source, dtype="float32")
    assert b"a.ome.tif" not in output.read_bytes()
    assert b'Type="float"' in output.read_bytes()
    assert_denoised(pixels_of(output), noisy())


def test_an_ome_set_of_several_files_stays_a_set_if_its_files_keep_their_names(tmp_path):
    names = ["a.ome.tif", "b.ome.tif"]
    for number, name in enumerate(names):
        xml = ome_naming(*names).replace('UUID="urn:uuid:0"', f'UUID="urn:uuid:{number}"')
        tifffile.imwrite(tmp_path / name, noisy(seed=number), description=xml, metadata=None)
    outputs = [run(tmp_path / name, tmp_path / "out")[0] for name in names]
    assert_denoised(pixels_of(outputs[0]), pixels_of(tmp_path / names[0]))
    alone, notes = run(tmp_path / names[0])
    assert_denoised(pixels_of(alone), noisy(seed=0))
    assert "OME-XML" in notes


def test_an_imagej_stack_with_one_directory_stays_so(tmp_path):
    pixels = noisy((5, *SHAPE), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, truncate=True, byteorder=">")
    with tifffile.TiffFile(run(tmp_path / "a.tif")[0]) as after:
        assert len(after.pages) == 1
        np.testing.assert_array_equal(after.asarray(), anynoise.denoise(pixels))


def test_a_microscopes_own_tiff_changes_in_its_pixels_alone(tmp_path):
    pixels, source = noisy((2, *SHAPE), np.int16), tmp_path / "a.tif"
    with tifffile.TiffWriter(source) as tiff:
        for plane in pixels:
            tiff.write(
                plane, software="SI.LINE_FORMAT_VERSION = 1", description="frameNumbers = 1", metadata=None
            )
    source.write_bytes(source.read_bytes() + b"a block that no tag points to")
    output, _ = run(source)
    expected = source.read_bytes()
    for before, after in zip(pixels, anynoise.denoise(pixels), strict=True):
        expected = expected.replace(before.tobytes(), after.tobytes())
    assert output.read_bytes() == expected != source.read_bytes()


def test_bigtiff_is_used_when_the_output_outgrows_a_classic_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pages, "_CLASSIC_BYTES", 6000)
    tifffile.imwrite(tmp_path / "a.tif", noisy())
    np.save(tmp_path / "a.npy", noisy())
    for name, dtype, big in [("a.tif", None, False), ("a.tif", "float32", True), ("a.npy", "float32", True)]:
        with tifffile.TiffFile(
            run(tmp_path / name, tmp_path / "b.tif", dtype=dtype, overwrite=True)[0]
        ) as after:
            assert after.is_bigtiff == big
            assert_denoised(after.asarray(), noisy())


def test_12_bit_samples_stay_packed_and_saturate(tmp_path):
    pixels = np.minimum(noisy((40, 47), np.uint16, level=4090, sd=200), 4095)
    pixels[:, :20] = 0
    tifffile.imwrite(tmp_path / "a.tif", pixels, bitspersample=12)
    with tifffile.TiffFile(run(tmp_path / "a.tif")[0]) as after:
        assert after.pages[0].bitspersample == 12
        np.testing.assert_array_equal(after.asarray(), np.minimum(anynoise.denoise(pixels), 4095))


def test_jpeg_compression_becomes_deflate_with_a_note(tmp_path):
    tifffile.imwrite(source := tmp_path / "a.tif", noisy((64, 64, 3)), compression="jpeg", tile=(32, 32))
    output, notes = run(source, strength=0)
    assert "JPEG compression became Deflate" in notes
    np.testing.assert_array_equal(np.asarray(Image.open(output)), pixels_of(source))


def test_a_palette_becomes_rgb_but_an_imagej_lookup_table_stays(tmp_path):
    table = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16) * 257
    tifffile.imwrite(tmp_path / "a.tif", noisy(), colormap=table)
    output, notes = run(tmp_path / "a.tif", strength=0)
    assert "palette" in notes
    np.testing.assert_array_equal(pixels_of(output), (table.T // 257)[noisy()])
    tifffile.imwrite(tmp_path / "b.tif", noisy(), colormap=table, imagej=True)
    with tifffile.TiffFile(run(tmp_path / "b.tif")[0]) as after:
        np.testing.assert_array_equal(after.pages[0].colormap, table)
        assert_denoised(after.asarray(), noisy())


def test_bands_are_denoised_apart_and_alpha_among_them_is_kept(tmp_path):
    pixels = noisy((*SHAPE, 5), np.uint16)
    extras = ("unassalpha", 0, 0, 0)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric="minisblack", planarconfig="contig", extrasamples=extras
    )
    expected = anynoise.denoise(pixels, axes="YXC")
    expected[..., 1] = pixels[..., 1]
    np.testing.assert_array_equal(pixels_of(run(tmp_path / "a.tif")[0]), expected)


def test_cielab_chroma_around_zero_does_not_wrap(tmp_path):
    pixels = noisy((*SHAPE, 3), np.int8, level=np.array([100, 0, 0]), sd=5)
    tifffile.imwrite(tmp_path / "a.tif", pixels.view(np.uint8), photometric="cielab")
    assert_denoised(pixels_of(run(tmp_path / "a.tif")[0]).view(np.int8)[..., 1:], pixels[..., 1:])


def test_a_fax_is_copied(tmp_path):
    Image.fromarray(noisy() > 100).save(tmp_path / "a.tif", compression="group4")
    with Image.open(run(tmp_path / "a.tif")[0]) as after:
        assert after.info["compression"] == "group4"
        np.testing.assert_array_equal(after, noisy() > 100)
