"""CUDA C++ as a language of `wb.kernel`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection
from typing import Any

from workbench.devices.compiling.program import SourceError
from workbench.devices.selection import get_device
from workbench.errors import CompileError
from workbench.interop import cupy_internals
from workbench.languages.cuda_cpp import serialization
from workbench.languages.cuda_cpp.definition import FILE_TAG, CudaCppDefinition
from workbench.languages.cuda_cpp.kernel_names import kernel_names, only_kernel
from workbench.languages.cuda_cpp.program import base_program
from workbench.languages.cuda_cpp.source import guess_kernel_names, load_source, without_comments
from workbench.languages.definition import Definition
from workbench.languages.language import KernelOptions, Language
from workbench.model.launch.config import Config
from workbench.support.json_fields import Record


class CudaCpp(Language):
    sources = "CUDA C++ text, a path, a cupy.RawKernel"
    file_tag = FILE_TAG

    def takes(self, source: object) -> bool:
        return isinstance(source, str | os.PathLike) or _is_raw_kernel(source)

    def define(self, source: Any, options: KernelOptions) -> Definition:
        name, flags = options.name, options.options
        if _is_raw_kernel(source):
            headers = cupy_internals.include_folder()
            flags = (*source.options, *flags, f"-I{headers}", "-default-device")
            source, name = source.code, name or source.name
        text, macros = load_source(source), Config(options.defines).kwargs
        program = base_program(text, macros, map(str, flags), options.grid_stride)
        try:
            name = name.strip() if name else only_kernel(get_device(), program, options.adjoint)
        except SourceError as error:
            # The user's line is in the message. Our own frames would only bury it.
            raise CompileError(str(error)) from None
        return CudaCppDefinition(
            name=name,
            source=text.text,
            adjoint=options.adjoint,
            grid_stride=options.grid_stride,
            cluster_dim=options.cluster_dim,
            program=program,
            config_macros=options.config_macros,
        )

    def guess_kernel_names(self, source: Any) -> Collection[str]:
        text = source.code if _is_raw_kernel(source) else load_source(source).text
        # The mistake may be in the word __global__.
        plain = re.findall(r"\bvoid\s+(\w+)\s*\(", without_comments(text))
        return {*guess_kernel_names(text), *plain}

    def kernel_names(self, source: Any, options: KernelOptions) -> list[str]:
        program = base_program(load_source(source), {}, options.options, grid_stride=False)
        try:
            names = kernel_names(get_device(), program)
        except SourceError as error:
            raise CompileError(str(error)) from None
        written = {name: place for place, name in enumerate(guess_kernel_names(source))}
        return sorted(names, key=lambda name: written.get(name.rpartition("::")[2], len(written)))

    def from_record(self, record: Record, version: int) -> Definition:
        program = serialization.program_from(record)
        if version == 2:
            program = serialization.skipping_missing_headers(program)
        return CudaCppDefinition.of_record(record, source=program.source, program=program)


def _is_raw_kernel(source: object) -> bool:
    return isinstance(source, getattr(sys.modules.get("cupy"), "RawKernel", ()))
