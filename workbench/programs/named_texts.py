"""Writes a program's texts, given by name as a `Run` keeps them, to files that can be built."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from workbench.errors import ArgumentTypeError, ArgumentValueError
from workbench.languages.cuda_cpp.source import COMMENT_OR_STRING
from workbench.support.text import brief

# Comments and strings match too, with no `path`, so that nothing inside them does.
_INCLUDE = re.compile(
    r"""(?P<directive>#[ \t]*include[ \t]*)(?P<mark>["<])(?P<path>[^">\n]+)[">]"""
    f"|{COMMENT_OR_STRING.pattern}",
    COMMENT_OR_STRING.flags,
)
# Nothing that could lead out of the folder.
_NAME = re.compile(r"(?:(?!\.\.?/)[\w. +-]{1,200}/){0,16}(?!\.\.?$)[\w. +-]{1,200}")


def write_files(texts: Mapping[str, str], folder: Path) -> list[Path]:
    """Return the files that no other includes.

    A run does not keep its -I folders, so each #include is pointed at the file of its name.
    """
    for name, text in texts.items():
        if not (isinstance(name, str) and isinstance(text, str)):
            raise ArgumentTypeError(
                f"wb.run needs each file's name and text, but got {brief(name)}: {brief(text)}."
            )
        if not _NAME.fullmatch(name):
            raise ArgumentValueError(f"A file needs a plain name, as in 'main.cu', not {name!r}.")
    includes = [(name, each) for name in texts for each in _INCLUDE.finditer(texts[name])]
    quoted = {_file_for(each, name, texts) for name, each in includes if each["mark"] == '"'}
    included: set[str] = set()

    def pointed(name: str, include: re.Match[str]) -> str:
        found = _file_for(include, name, texts)
        # <sys/types.h> is not the program's own "types.h".
        if not found or (include["mark"] == "<" and include["path"] != found and found in quoted):
            return include[0]
        included.add(found)
        path = posixpath.relpath(f"/{found}", posixpath.dirname(f"/{name}"))
        return f'{include["directive"]}"{path}"'

    for name, text in texts.items():
        path, changed = folder / name, _INCLUDE.sub(partial(pointed, name), text)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(changed, encoding="utf-8", errors="replace")
        except OSError as error:
            raise ArgumentValueError(f"{name!r} could not be written: {error.strerror}.") from None
    return [folder / name for name in texts if name not in included]


def _file_for(include: re.Match[str], includer: str, names: Collection[str]) -> str | None:
    if not (path := include["path"]):
        return None
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), path))
    others = [each for each in names if each != includer]
    if beside in others:
        return beside
    if endings := [each for each in others if beside.endswith(f"/{each}")]:
        return max(endings, key=len)
    found = [each for each in others if each.endswith(f"/{path}")]
    if len(found) > 1 and include["mark"] == '"':
        raise ArgumentValueError(
            f"{includer} includes {path!r}, which could be {found[0]} or {found[1]}. Write the "
            "files out, and run them with -I for the right folder."
        )
    return found[0] if len(found) == 1 else None
