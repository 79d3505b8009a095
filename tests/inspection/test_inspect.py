import io
import json

import h5py
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from stored import RELEASED_FAST

from anynoise.cli import main


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def findings(capsys, *arguments):
    assert main(["inspect", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)["images"][0]


def test_a_movie_with_two_channels(tmp_path, capsys):
    movie = (1000 + noise(3, 2, 48, 48) * [[[20]], [[1]]]).round().astype(np.uint16)
    path = tmp_path / "[bold]a.ome.tif"
    tifffile.imwrite(path, movie, metadata={"axes": "TCYX", "Channel": {"Name": ["[red]GFP", "DAPI"]}})
    assert main(["inspect", str(path)]) == 0
    page = capsys.readouterr().out
    for words in ("[bold]a.ome.tif: 3 × 2 × 48 × 48, axes TCYX, uint16", "[red]GFP", "--across T", "--dtype"):
        assert words in page
    found = {noise["channel"]: noise["sigma"] for noise in findings(capsys, path)["noise"]}
    assert found == pytest.approx({"[red]GFP": 20, "DAPI": 1}, rel=0.1)


def test_levels_are_physical_and_a_mosaics_sites_are_apart(tmp_path, capsys):
    sites = np.tile([[100, 300], [300, 200]], (48, 48))
    unit = fits.PrimaryHDU(sites + 5 * noise(96, 96), fits.Header({"BAYERPAT": "RGGB"}))
    unit.scale("int16", bscale=0.1, bzero=50)
    unit.writeto(tmp_path / "a.fits")
    found = findings(capsys, tmp_path / "a.fits")["noise"]
    assert [site["sigma"] for site in found] == pytest.approx([5] * 4, rel=0.1)
    assert [site["levels"][0][0] for site in found] == pytest.approx([100, 300, 300, 200], abs=1)


def test_stripes_are_called_correlated(tmp_path, capsys):
    np.save(tmp_path / "a.npy", 10 * noise(128, 128) + 3 * noise(128, 1))
    assert main(["inspect", str(tmp_path / "a.npy")]) == 0
    page = capsys.readouterr().out
    assert all(words in page for words in ("correlated:", "between rows", "anynoise adapt"))


def test_a_bad_file_stops_no_other(tmp_path, capsys):
    (tmp_path / "a.png").write_bytes(b"")
    np.save(tmp_path / "b.npy", np.zeros((8, 8)))
    assert main(["inspect", str(tmp_path)]) == 1
    printed = capsys.readouterr()
    assert printed.err == f"error: {tmp_path / 'a.png'}: the file is empty.\n"
    assert "no noise to speak of" in printed.out


def test_an_output_that_lacks_greek_letters(tmp_path, monkeypatch):
    np.save(tmp_path / "a.npy", noise(32, 32))
    pipe = io.BytesIO()
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(pipe, "cp1252"))
    assert main(["inspect", str(tmp_path / "a.npy")]) == 0
    assert b"Level" in pipe.getvalue()


def test_sparse_counts_are_noise_and_get_no_harmful_advice(tmp_path, capsys):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).poisson(0.05, (200, 200)).astype(np.uint16))
    found = findings(capsys, tmp_path / "a.npy")
    assert found["noise"][0]["sigma"] == pytest.approx(0.05**0.5, rel=0.15)
    assert "keep the mean of every region" in found["noise"][0]["plan"]
    assert [tip.split()[0] for tip in found["advice"]] == ["--dtype"]


def test_the_figures_do_not_depend_on_the_model(tmp_path, capsys):
    np.save(tmp_path / "a.npy", noise(64, 64))
    ours, old = (
        findings(capsys, tmp_path / "a.npy", "--model", m)["noise"][0] for m in ("fast", RELEASED_FAST)
    )
    assert ours | {"plan": None} == old | {"plan": None}


def test_one_data_set_of_an_hdf5_file(tmp_path, capsys):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["movie"], file["dark"] = 9 * noise(3, 48, 48), 2 * noise(40, 56)
    found = findings(capsys, path, "--dataset", "/dark")
    assert (found["shape"], found["noise"][0]["sigma"]) == ([40, 56], pytest.approx(2, rel=0.1))
    assert main(["inspect", str(path), "--dataset", "light"]) == 1
    assert "light is no array of this file's own. It has: /dark, /movie." in capsys.readouterr().err
