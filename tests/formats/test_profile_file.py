"""Profiles in our own format."""

import json
import random
from dataclasses import fields, replace

import pytest
from sources import SAMPLES, recorded_profile

import workbench as wb
from workbench.analysis.diagnosis import of_several
from workbench.cli import main
from workbench.model.results.diagnostics import casts_doubt, remark
from workbench.model.results.profile import Experiment


def contents(profile):
    if profile is None:
        return None
    plain = {each.name: getattr(profile, each.name) for each in fields(profile)}
    return plain | {
        "kernels": list(map(contents, profile.kernels)),
        "previous": contents(profile.previous),
    }


def test_a_profile_comes_back_whole(tmp_path):
    one, other = map(recorded_profile, ("sixteen_blocks", "serial_section"))
    tried = Experiment("scale", {"block_dim": (32, 4), "maxnreg": 64}, (528,), 1e-5, 4e-4)
    one = replace(one, causes=(one.causes[0]._replace(experiment=tried),), previous=other)
    profile = replace(of_several(one, [one, other]), warnings=("Doubt.", remark("No doubt.")))
    wb.save(profile, tmp_path / "p.wbp")
    loaded = wb.load(tmp_path / "p.wbp")
    assert contents(loaded) == contents(profile)
    assert (str(loaded), list(map(casts_doubt, loaded.warnings))) == (str(profile), [True, False])


def test_version_1_opens():
    profile = wb.load(SAMPLES / "profile-v1.wbp")
    assert (profile.device_name, profile.causes[0].lines, profile.samples) == (
        "NVIDIA H200",
        (7,),
        59884,
    )


def test_damage_is_named_or_harmless(load):
    chance, text = random.Random(0), (SAMPLES / "profile-v1.wbp").read_text()
    with pytest.raises(wb.errors.FormatError, match="newer than"):
        load(text.replace('"version": 1', '"version": 2').encode())
    refused = 0
    for _ in range(150):
        holder = document = json.loads(text)
        while True:
            key = chance.choice(
                list(holder)[2:]
                if holder is document
                else list(holder)
                if type(holder) is dict
                else range(len(holder))
            )
            if not (isinstance(holder[key], dict | list) and holder[key] and chance.random() < 0.8):
                break
            holder = holder[key]
        holder[key] = chance.choice([None, -1, 0, 999, "x", [], {}, [[]], True, float("nan")])
        try:
            profile = load(json.dumps(document).encode())
        except wb.errors.FormatError as error:
            refused += "damaged profile" in str(error)
        else:
            assert profile.verdict in str(profile)
    assert refused > 50


def test_the_command_line_shows_reports_and_compares(tmp_path, capsys):
    slow, fast = (
        str(SAMPLES / "profiles" / f"{n}layer_norm_in_doubles.wbp.gz") for n in ("", "fixed_")
    )
    page = tmp_path / "r.html"
    assert (main(["show", slow]), main(["report", slow, "-o", str(page)])) == (0, 0)
    assert "computes in float64, at line 21" in capsys.readouterr().out
    assert all(each in page.read_text("utf-8") for each in ("Memory traffic", "Roofline", "DFMA"))
    assert (main(["compare", slow, fast]), main(["compare", fast, slow, "-o", str(page)])) == (0, 1)
    assert "A is 3.68 times as fast" in page.read_text("utf-8")
    assert main(["compare", slow, str(SAMPLES / "sweep-v2.jsonl")]) == 2
