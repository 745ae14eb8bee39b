import random

import pytest

import workbench as wb
from workbench.widgets.core import entries


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("1024 × 768", (1024, 768)),
        ("16x16X2", (16, 16, 2)),
        ("(256, 256)", (256, 256)),
        ("16,16", (16, 16)),
        ("1,000,000", (10**6,)),
        ("1,024 × 2", (1024, 2)),
        ("1,920 x 1,080", (1920, 1080)),
        ("1,500, 300", (1500, 300)),
        ("2**20 * 3", (2**20, 3)),
        ("1e9", (10**9,)),
        ("0x100", (256,)),
        ("9007199254740993", (2**53 + 1,)),
    ],
)
def test_sizes(text, sizes):
    assert entries.sizes("dim", text) == sizes
    assert entries.sizes("dim", entries.sizes_text(sizes)) == sizes


def test_a_space_reads_back():
    values = {
        "T": ["float", "unsigned int", "a; B = 2"],
        "N": [-1, 2.5],
        "ON": [True, False],
        "S": [(1, 2), (3, 4)],
    }
    assert entries.space(entries.space_text(values)) == values
    assert entries.space(" T = float, double ; ON=[true] ;") == {
        "T": ["float", "double"],
        "ON": [True],
    }


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_any_text_is_read_or_refused_by_name():
    pieces = [
        *"0123456789,.;=x×^*e-+() '\"_[]\0",
        "inf",
        "nan",
        "N=",
        "9" * 500,
        "1e999",
        "0x",
        "²",
        "٣",
    ]
    chance, read = random.Random(0), 0
    readers = (
        entries.space,
        lambda t: entries.sizes("dim", t),
        lambda t: entries.number(t, True),
        lambda t: entries.number(t, False),
    )
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(0, 6)))
        for reader in readers:
            try:
                reader(text)
                read += 1
            except wb.WorkbenchError:
                continue
    assert read > 500
