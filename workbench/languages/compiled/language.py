"""Cubins as a language of launch files. `wb.kernel` does not take them."""

from __future__ import annotations

from typing import Any

from workbench.languages.compiled.definition import FILE_TAG, CompiledDefinition
from workbench.languages.definition import Definition
from workbench.languages.language import KernelOptions, Language
from workbench.support.json_fields import Record


class Compiled(Language):
    sources, file_tag = "", FILE_TAG

    def takes(self, source: object) -> bool:
        return False

    def define(self, source: Any, options: KernelOptions) -> Definition:
        raise NotImplementedError

    def from_record(self, record: Record, version: int) -> Definition:
        return CompiledDefinition.from_record(record)
