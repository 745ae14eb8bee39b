"""Builds and installs. Each starts from a copy of the checkout, which is gone before it is used."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from sources import ROOT

# What use and editing leave in a checkout.
LITTER = (
    ".venv/lib/site.py",
    "notes.txt",
    "notebooks/.ipynb_checkpoints/00-tour-checkpoint.ipynb",
    "notebooks/00-tour-Copy1.ipynb",
    "notebooks/Untitled.ipynb",
    "notebooks/saxpy.jsonl",
    "notebooks/__pycache__/cell.cpython-311.pyc",
    "notebooks/solutions/.ipynb_checkpoints/01-checkpoint.ipynb",
    "workbench/.DS_Store",
    "workbench/.errors.py.swp",
    "workbench/__pycache__/errors.cpython-311.pyc",
    "workbench/devices/compiling/include/cmath~",
    "workbench/errors.py.orig",
    "workbench/widgets/core/static/.ipynb_checkpoints/panel-checkpoint.js",
)


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_checkout(names, folder):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


class Installation:
    """A new venv and an empty folder to work in, with no path that leads to the checkout."""

    def __init__(self, home, requirement):
        self.home = home
        self.programs = home / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
        self.folder = home / "my work"
        self.folder.mkdir()
        ours = ("PYTHON", "PYTEST", "WORKBENCH", "JUPYTER", "VIRTUAL_ENV", "PWD", "OLDPWD")
        self.env = {name: text for name, text in os.environ.items() if not name.startswith(ours)}
        path = [each for each in os.get_exec_path() if not Path(each).is_relative_to(ROOT)]
        self.env |= {
            "PATH": os.pathsep.join(path),
            "IPYTHONDIR": str(home / "ipython"),
            "JUPYTER_CONFIG_DIR": str(home / "config"),
            "JUPYTER_DATA_DIR": str(home / "data"),
            "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
            "WORKBENCH_CACHE_DIR": str(home / "cache"),
            "WORKBENCH_DEVICE": "cpu",
            # A plain install has no CuPy, which `doctor` reports as a failure if it sees a GPU.
            "CUDA_VISIBLE_DEVICES": "",
        }
        venv.create(home / "venv", with_pip=True, symlinks=sys.platform != "win32")
        self.run("python", "-m", "pip", "install", "--no-compile", requirement)

    def run(self, program, *arguments):
        return run(self.programs / program, *arguments, cwd=self.folder, env=self.env)


@pytest.fixture(scope="session")
def tracked():
    names = run("git", "ls-files", "-z", cwd=ROOT).split("\0")
    return [name for name in names if (ROOT / name).is_file()]


@pytest.fixture(scope="session")
def shipped(tracked):
    """Each file that the package must hold, and where it is in the checkout."""
    inside = {name: name for name in tracked if name.startswith("workbench/")}
    beside = {f"workbench/{name}": name for name in tracked if name.startswith("notebooks/")}
    return {place: ROOT / name for place, name in (inside | beside).items()}


@pytest.fixture(scope="session")
def built(tracked, tmp_path_factory):
    """Has a wheel in `direct`, and the sdist and a wheel made from it in `through-sdist`."""
    folder = tmp_path_factory.mktemp("built")
    checkout = folder / "checkout"
    copy_checkout(tracked, checkout)
    for name in LITTER:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).write_text("litter")
    run(sys.executable, "-m", "build", "--wheel", "--outdir=direct", checkout, cwd=folder)
    run(sys.executable, "-m", "build", "--outdir=through-sdist", checkout, cwd=folder)
    shutil.rmtree(checkout)
    return folder


@pytest.fixture(scope="session")
def wheel(built):
    (path,) = built.glob("direct/*.whl")
    return path


@pytest.fixture(
    scope="module",
    params=[pytest.param(route, marks=pytest.mark.install(route)) for route in ("wheel", "git")],
)
def installed(request, tracked, tmp_path_factory):
    home = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        yield Installation(home, request.getfixturevalue("wheel"))
    else:
        repository = home / "repository"
        copy_checkout(tracked, repository)
        author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        for command in (["init"], ["add", "--force", "."], [*author, "commit", "-m", "Release"]):
            run("git", *command, cwd=repository)
        installation = Installation(home, f"git+{repository.as_uri()}")
        shutil.rmtree(repository)
        yield installation
    # It is most of a gigabyte, and pytest keeps its last three runs.
    shutil.rmtree(home / "venv")
