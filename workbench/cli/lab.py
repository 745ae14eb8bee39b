"""`workbench lab`: the user's own copies of the notebooks, opened in JupyterLab."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from workbench.errors import FileAccessError, WorkbenchError

TOUR = "00-tour.ipynb"


def shipped_notebooks() -> list[Path]:
    """They are inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    folder = (
        package / "notebooks" if (package / "notebooks").is_dir() else package.parent / "notebooks"
    )
    return sorted(folder.glob("*.ipynb"))


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that the folder lacks. One that is there is never touched."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for notebook in shipped_notebooks():
            target, content = folder / notebook.name, notebook.read_bytes()
            if not os.path.lexists(target):
                with target.open("xb") as file:
                    file.write(content)
                print(f"Copied {target}")
            elif not target.is_file() or target.read_bytes() != content:
                print(f"Kept your {target}. Rename it to get a fresh copy.")
    except OSError as error:
        raise FileAccessError(
            f"Cannot copy the notebooks to '{folder}': {error.strerror}. Choose another with --dir."
        ) from error


def run(folder: Path, jupyter_options: Sequence[str]) -> int:
    if find_spec("jupyterlab") is None:
        raise WorkbenchError(
            f'JupyterLab is missing. Run: "{sys.executable}" -m pip install jupyterlab'
        )
    folder = folder.expanduser().absolute()
    copy_notebooks(folder)
    sys.stdout.flush()
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={folder}"]
    command += [f"--LabApp.default_url=/lab/tree/{TOUR}", *jupyter_options]
    # This environment's kernel must win over any "python3" kernel that the user has installed.
    environment = {"JUPYTER_PREFER_ENV_PATH": "1", **os.environ}
    if sys.platform != "win32":
        os.execve(sys.executable, command, environment)
    with subprocess.Popen(command, env=environment) as server:
        # Ctrl-C reaches the server too, which asks before it stops.
        while server.returncode is None:
            with contextlib.suppress(KeyboardInterrupt):
                server.wait()
    return server.returncode
