"""Parses what is typed into a panel. Everything comes as text, so no 64-bit integer is rounded."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from workbench.errors import ArgumentValueError
from workbench.support.text import shortened

MAX_CHARS = 20_000
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_POWER = re.compile(r"(\d{1,4})(?:\^|\*\*)(\d{1,2})")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_SETTING = re.compile(r"""(?:'[^']*'|"[^"]*"|[^;])+""")


def _quoted(text: str) -> str:
    return repr(shortened(text.strip(), 40))


def _exact(word: str) -> int | Decimal | None:
    if power := _POWER.fullmatch(word):
        return int(int(power[1]) ** int(power[2]))
    if re.fullmatch(r"[-+]?0x[0-9a-f]{1,64}", word):
        return int(word, 16)
    return Decimal(word) if len(word) <= 400 and _DECIMAL.fullmatch(word) else None


def number(text: str, whole: bool) -> int | float:
    """Read a scalar. With `whole`, one such as 1e6 comes as an integer."""
    word = text.strip().lower().replace("_", "").replace("−", "-")
    if word in ("true", "false"):
        return word == "true"
    if word.lstrip("+-") in ("inf", "nan"):
        return float(word)
    value = _exact(word if whole else re.sub(r"^([^x]*)f$", r"\1", word))
    if value is None:
        raise ArgumentValueError(
            f"{_quoted(text)} is not a number. Write one such as 42, 0x2a, 2^20 or 2.5."
        )
    # As an integer, one that is too large for a float is refused by the binder, not made infinite.
    rounded = int(value)
    return rounded if value == rounded and (whole or abs(rounded) > 1e308) else float(value)


def count(name: str, text: str, least: int, most: int | None = None) -> int:
    word = text.strip()
    value = _exact(
        word.replace(",", "") if _THOUSANDS.fullmatch(word) else word.lower().replace("_", "")
    )
    if value is None or value != int(value) or value < least or (most is not None and value > most):
        reach = f"from {least:,} " + ("up" if most is None else f"to {most:,}")
        raise ArgumentValueError(f"{name} must be a whole number {reach}, but got {_quoted(text)}.")
    return int(value)


def sizes(name: str, text: str) -> tuple[int, ...]:
    """Read one to four axes, as in `1024 × 768`, `1024x768` or `(1024, 768)`."""
    word = text.strip().strip("()[]").strip().rstrip(",")
    if _THOUSANDS.fullmatch(word) and ",0" not in word:
        raise ArgumentValueError(
            f"{_quoted(word)} could be one number or several. "
            f"Write {word.replace(',', '')} or {word.replace(',', ' x ')}."
        )
    one = _THOUSANDS.fullmatch(word) or re.fullmatch(r"0x[0-9a-fA-F]+", word)
    axes = [word] if one else re.split(r"[×xX]|(?<!\*)\*(?!\*)", word)
    if len(axes) == 1 and not one:
        axes = re.split(r",\s+" if ", " in word else ",", word)
    return tuple(count(name, each, least=0) for each in axes)


def sizes_text(axes: Sequence[int]) -> str:
    return " × ".join(map(str, axes))


def space(text: str) -> dict[str, list[Any]]:
    """Read `TILE = 8, 16; num_warps = 4, 8`. Values are literals or bare words."""
    if len(text) > MAX_CHARS:
        raise ArgumentValueError(
            f"That is over {MAX_CHARS:,} characters. Pass a wb.Space to wb.show."
        )
    values: dict[str, list[Any]] = {}
    for setting in _SETTING.findall(text.strip()) or [""]:
        name, equals, listed = map(str.strip, setting.partition("="))
        if not (equals and name.isidentifier()):
            raise ArgumentValueError("Write the values to try as in: TILE = 16, 32; num_warps = 4")
        if name in values:
            raise ArgumentValueError(f"'{name}' is given twice.")
        values[name] = _values(name, listed)
    return values


def _values(name: str, text: str) -> list[Any]:
    if re.search(r"\d,0\d\d\b", text):
        raise ArgumentValueError("Commas separate values. Write a number such as 1000 without any.")
    words = {"true": True, "false": False}
    try:
        body = ast.parse(text, mode="eval").body
        nodes = body.elts if isinstance(body, ast.Tuple | ast.List) else [body]
        return [
            words.get(n.id, n.id) if isinstance(n, ast.Name) else ast.literal_eval(n) for n in nodes
        ]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise ArgumentValueError(
            f"Cannot read the values of '{name}' from {_quoted(text)}. Separate values with "
            "commas, and parameters with semicolons. Put text of more than one word in quotes."
        ) from None


def space_text(values: Mapping[str, Sequence[Any]]) -> str:
    return "; ".join(f"{name} = {', '.join(map(repr, each))}" for name, each in values.items())
