"""Refuses a file's name that promises another format than the one that would be written."""

from __future__ import annotations

import mimetypes
from pathlib import Path

from workbench.errors import ArgumentValueError
from workbench.formats import registry

# Formats of this field, and others that Python's own table lacks in some versions.
_OTHERS = (
    ".cubin .fatbin .ptx .sass .cu .cuh .cpp .hpp .ll .ttir .ttgir .llir .ncu-rep .nsys-rep .npy "
    ".npz .pt .pth .pkl .pickle .safetensors .onnx .h5 .hdf5 .mat .parquet .feather .arrow .db "
    ".sqlite .xlsx .xls .ods .docx .tsv .yaml .yml .toml .md .tex .ipynb .webp .gz .bz2 .xz .zst "
    ".tgz .7z"
)


def require_name(name: str, writer: registry.Writer) -> None:
    """Refuse a name with the suffix of another format. A suffix of no known format is allowed."""
    suffix = Path(name.lower().removesuffix(".gz" if writer.can_gzip else "")).suffix
    known = {*_OTHERS.split(), *mimetypes.MimeTypes().types_map[True]}
    known.update(*(each.all_suffixes for each in registry.writers()))
    if suffix in known and suffix not in writer.all_suffixes:
        raise ArgumentValueError(
            f"The name '{name}' promises a {suffix} file, but {writer.description} would be "
            f"written. End the name in {writer.all_suffixes[0]}."
        )
