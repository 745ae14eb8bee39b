"""Bytes into text."""

import random

import pytest

from workbench.devices.compiling.headers import read_source
from workbench.support.decoding import decoded

ENCODINGS = ["cp1252", "utf-8", "utf-8-sig", "utf-16"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text", ["µs", "B,time (µs)\n1,2\n", "– Größe;€\r\n", "// coding: koi8-r, 5 µs\n", "a+AGE-", ""]
)
def test_short_texts(text, encoding):
    assert decoded(text.encode(encoding)) == text


def test_unicode_is_never_taken_for_another_encoding():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("ab ,;\n\t\x1b1(µé€–✓✗注я", k=rng.randrange(1, 30)))
        assert decoded(text.encode(rng.choice(ENCODINGS[1:]))) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_source_keeps_its_strings(tmp_path, encoding):
    text = '__global__ void k() { printf("5 µs"); }\n'
    (tmp_path / "k.cu").write_bytes(text.encode(encoding))
    assert read_source(tmp_path / "k.cu", "the source") == text


def test_comments_in_any_other_encoding_leave_the_code_as_it_is():
    assert decoded("// 　説明。\nint x;".encode("shift_jis")).endswith("\nint x;")
