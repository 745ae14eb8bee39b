"""A launch file that is cut, damaged, oversized or made up is refused, and compiles nothing."""

import io
import json
import random
import zipfile
from functools import cache, partial

import pytest
from sources import SAMPLES

import workbench as wb
from workbench.errors import FormatError
from workbench.formats.launch import archive as launch_archive

SAMPLE = SAMPLES / "graph-v2-cpu.wbl"


@cache
def members():
    with zipfile.ZipFile(SAMPLE) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(files, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def edited(edit):
    manifest = json.loads(members()["manifest.json"])
    edit(manifest)
    return packed(members() | {"manifest.json": json.dumps(manifest)})


@pytest.fixture
def load(load):
    return partial(load, device="cpu")


def test_a_file_cut_anywhere_is_refused(load):
    data = SAMPLE.read_bytes()
    for length in range(0, len(data), 23):
        with pytest.raises(FormatError, match="cut short" if length else "empty"):
            load(data[:length])


def contents(graph):
    launch = graph.nodes[0]
    arrays = [reference.buffer.owner.tobytes() for reference in launch.state.call.references]
    return arrays, launch.state.definition.fingerprint(), launch.bounds, str(graph)


def test_a_changed_byte_is_refused_or_changes_nothing(load):
    data, chance, refused = SAMPLE.read_bytes(), random.Random(0), 0
    places = [*range(60), *range(len(data) - 500, len(data)), *chance.sample(range(len(data)), 100)]
    original = contents(load(data))
    for place in places:
        damaged = bytearray(data)
        damaged[place] ^= 1 << chance.randrange(8)
        try:
            found = contents(load(damaged))
        except FormatError:
            refused += 1
            continue
        assert found == original
    assert refused > 300


def test_any_value_in_a_manifest_is_taken_or_refused_by_name(load):
    chance = random.Random(0)
    odd = [
        None,
        -1,
        0,
        1,
        3,
        2**70,
        1.5,
        True,
        "",
        "O",
        "x",
        "../a",
        [],
        [0],
        [[1]],
        ["a", 2],
        {},
        {"a": 1},
    ]

    def slots(value):
        keys = value if isinstance(value, dict) else range(len(value))
        for key in keys:
            yield value, key
            if isinstance(value[key], dict | list):
                yield from slots(value[key])

    refused = 0
    for _ in range(700):
        manifest = json.loads(members()["manifest.json"])
        holder, key = chance.choice(list(slots(manifest)))
        holder[key] = chance.choice(odd)
        try:
            graph = load(packed(members() | {"manifest.json": json.dumps(manifest)}))
        except (FormatError, wb.errors.InvalidLaunchError):
            refused += 1
            continue
        assert all(str(node) for node in graph.nodes)
    assert refused > 400


def doubling(manifest):
    manifest["types"].append({"name": "", "size": 0, "kind": "opaque"})
    for _ in range(40):
        member = {"name": "m", "type": len(manifest["types"]) - 1, "offset": 0, "bits": None}
        facts = {"tag": "", "vector": False, "alignment": 1, "members": [member, member]}
        manifest["types"].append({"name": "", "size": 0, "kind": "struct", **facts})


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.update(version=launch_archive.FORMAT.current + 1), "Update Kernel Workbench"),
        (lambda m: m.update(version=1), "format version 1, from before the first release"),
        (lambda m: m.update(format="other"), "not a launch, a graph or a run"),
        (lambda m: m["kernels"][0]["headers"].update({"../../x.h": ""}), "not a plain relative"),
        (lambda m: m["kernels"][0].update(source='#include "/etc/hosts"'), "not stored with it"),
        (lambda m: m["builds"][0]["config"].update(ir_override="a.ptx"), "outside the file"),
        (lambda m: m["arrays"][0].update(shape=[10**6]), "past the end"),
        (lambda m: m["arrays"][0].update(dtype="O"), "dtype object"),
        (lambda m: m["regions"][0].update(size=2**30), "wrong size"),
        (lambda m: m["regions"][0].update(size=2**50), "over the limit of 64 GiB"),
        (lambda m: m["regions"][0].update(gaps=[{"start": 2, "end": 1}]), "out of order"),
        (lambda m: m.update(nodes=[{}] * 100_001), "limit of 100,000 nodes"),
        (doubling, "200,000 parts"),
    ],
)
def test_a_made_up_manifest_is_refused(load, edit, message):
    with pytest.raises(FormatError, match=message):
        load(edited(edit))


def test_other_and_oversized_zips_are_refused(load, monkeypatch):
    for data, message in (
        (packed({"a.txt": ""}), "is a zip file, but not"),
        (packed(members(), zipfile.ZIP_DEFLATED), "compressed"),
        (packed({"manifest.json": "[" * 100_000}), "damaged"),
    ):
        with pytest.raises(FormatError, match=message):
            load(data)
    for limit, message in (
        ("MAX_MANIFEST_BYTES", "manifest of .* over the limit"),
        ("MAX_BYTES", "over the limit of 1,000 B for"),
    ):
        monkeypatch.setattr(launch_archive, limit, 1000)
        with pytest.raises(FormatError, match=message):
            load(SAMPLE.read_bytes())


@pytest.mark.cpu
def test_a_source_that_no_longer_fits_its_packet_is_refused_at_launch(load):
    def widen(manifest):
        kernel = manifest["kernels"][0]
        kernel["source"] = kernel["source"].replace("float* none", "float* none, int more")

    with pytest.raises(wb.errors.InvalidLaunchError, match="was saved with the parameters"):
        load(edited(widen)).launch()


@pytest.mark.cpu
def test_a_packet_that_another_compiler_laid_out_otherwise_is_laid_out_again(load):
    def spread(manifest):
        for parameter in manifest["builds"][0]["parameters"][1:]:
            parameter["offset"] += 8
        node = manifest["nodes"][0]
        node["packet"] = node["packet"][:48] + "00" * 8 + node["packet"][48:]

    graphs = load(edited(spread)), load(SAMPLE.read_bytes())
    for graph in graphs:
        graph.launch()
    assert contents(graphs[0]) == contents(graphs[1])
