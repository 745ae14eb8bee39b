"""How clang compiles device code to unoptimized LLVM IR, whichever headers it has."""

from __future__ import annotations

import re
from collections.abc import Iterable

from workbench.devices.cpu.abi import MAX_LOCAL_BYTES
from workbench.devices.cpu.compiling.ptx.syntax import with_percents_doubled

FLAGS = (
    "-x cuda --cuda-device-only --cuda-gpu-arch=sm_90 --cuda-feature=+ptx80 -nocudainc -nocudalib "
    "--cuda-path=/nonexistent -O0 -Xclang -disable-O0-optnone -g "
    "-Xclang -debug-info-kind=standalone -fno-discard-value-names -ftrivial-auto-var-init=pattern "
    f"-ftrivial-auto-var-init-max-size={MAX_LOCAL_BYTES} -S -emit-llvm"
)
# nvcc ignores one that no loop follows, but clang refuses it.
_STRAY_UNROLL = re.compile(
    r"(?m)^[ \t]*#[ \t]*pragma[ \t]+unroll\b[^\n/\\]*(?=$|/[/*])(?!.*\n\s*(?:for|while|do)\b)"
)


def takes_option(option: str) -> bool:
    """Tell whether one of NVRTC's options has an effect here."""
    return option.lstrip("-").startswith(("std=", "DNDEBUG", "U", "pre-include="))


def options_of(options: Iterable[str]) -> list[str]:
    taken = ("-" + each.lstrip("-") for each in options if takes_option(each))
    return [re.sub("^-pre-include=", "--include=", each) for each in taken]


def respelt(text: str) -> str:
    return with_percents_doubled(_STRAY_UNROLL.sub("", text))
