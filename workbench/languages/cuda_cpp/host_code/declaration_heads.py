"""Finds where one declaration ends, and the landmarks that tell what it is."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from workbench.languages.cuda_cpp.host_code.macros import DEVICE_WORDS
from workbench.languages.cuda_cpp.host_code.tokens import Token, is_word

CLASS_KEYS = ("struct", "class", "union", "enum")
_ATTRIBUTE = re.compile(
    r"__(?:attribute|(?:builtin_)?align|launch_bounds|cluster_dims|block_size|maxnreg|asm|typeof"
    r"|restrict|device|host|global|constant|shared|managed)__"
    r"|__declspec|alignas|decltype|noexcept|throw|requires|typeof"
)


@dataclass
class Head:
    """All numbers are indices of tokens, and `stop` is one past the declaration's last.

    `outer` has the tokens outside brackets, template arguments and initializers. `parameters` is
    the `(` of a function's, and `body` the `{` of a function or a class.
    """

    stop: int
    outer: list[int] = field(default_factory=list)
    parameters: int | None = None
    body: int | None = None
    assigned: int | None = None
    operator: bool = False
    closed: bool = False


def is_attribute(word: str) -> bool:
    return _ATTRIBUTE.fullmatch(word) is not None


def scan(
    tokens: Sequence[Token], pairs: dict[int, int], start: int, limit: int, macros: Collection[str]
) -> Head:
    """Read the declaration at `start`. `macros` are those that take arguments."""
    head = Head(limit)
    index = start
    in_value = in_initializers = has_key = False
    macro_call: int | None = None
    while index < limit:
        text = tokens[index].text
        before = tokens[index - 1].text if index > start else ""
        undecided = head.parameters is None and head.assigned is None
        if text == "}" or (text == "{" and index not in pairs):
            head.stop = max(index, start + 1) if text == "}" else limit
            return head
        if text == ";":
            head.stop, head.closed = index + 1, True
            return head
        if text == "operator" and undecided:
            head.outer.append(index)
            head.operator = True
            index += 2
            while index < limit and tokens[index].text not in ("(", ";", "{", "}"):
                index += 1
            continue
        if text == "<" and not in_value and head.parameters is None:
            index = _after_angles(tokens, pairs, index, limit)
            continue
        if text == "{" and head.assigned is None:
            if undecided and not has_key and before == ")":
                head.parameters = macro_call
            if head.parameters is None:
                head.body = index if has_key and head.body is None else head.body
            elif not (in_initializers and (is_word(before) or before == ">")):
                head.body, index = index, pairs[index] + 1
                while index + 1 < limit and tokens[index].text == "catch":
                    index = pairs.get(pairs.get(index + 1, index) + 1, index) + 1
                head.stop, head.closed = index, True
                return head
        elif text == "(" and undecided and head.body is None:
            after_key = index - 2 >= start and tokens[index - 2].text in CLASS_KEYS
            if before in macros:
                macro_call = index
            elif head.operator or not (is_attribute(before) or after_key or before in CLASS_KEYS):
                head.parameters = index
        elif text == "=":
            head.assigned, in_value = head.assigned or index, True
        elif text == ",":
            in_value = False
        elif text == ":" and head.parameters is not None:
            in_initializers = True
        elif not in_value:
            has_key |= text in CLASS_KEYS
        if not in_value:
            head.outer.append(index)
        index = pairs.get(index, index) + 1
    return head


def _after_angles(tokens: Sequence[Token], pairs: dict[int, int], index: int, limit: int) -> int:
    """Skip template arguments. If they never close, one `<` was a less-than, as in `A<N < 4>`."""
    depth, after_last = 0, None
    while index < limit and (text := tokens[index].text) not in (";", "}", *DEVICE_WORDS):
        after = pairs.get(index, index) + 1
        if text == "{" and (after >= limit or tokens[after].text not in (">", ",", "&&", "||")):
            break
        depth += (text == "<") - (text == ">")
        if not depth:
            return after
        index, after_last = after, after if text == ">" else after_last
    return after_last or index
