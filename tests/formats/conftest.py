import gzip
import json

import pytest

import workbench as wb


@pytest.fixture
def load(tmp_path):
    """Load some bytes as a file, and check that loading leaves the file as it was."""

    def read(data, **options):
        path = tmp_path / "sweep"
        path.write_bytes(data)
        try:
            return wb.load(path, **options)
        finally:
            assert path.read_bytes() == data

    return read


@pytest.fixture
def file(tmp_path):
    def write(document, name="file"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        data = json.dumps(document).encode()
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write
