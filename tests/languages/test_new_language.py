"""A language that the package does not know gets every tool, with no edit to the package."""

import ctypes
import struct
from contextlib import closing
from dataclasses import dataclass
from math import prod

import numpy as np
import pytest

import workbench as wb
from workbench import errors
from workbench.devices.interfaces.function import HostFunction
from workbench.languages.build import Build
from workbench.languages.definition import Definition
from workbench.languages.language import Language, register, unregister
from workbench.model.launch.signature import Parameter, Signature
from workbench.model.launch.types import Pointer, Scalar

pytestmark = pytest.mark.cpu

FLOAT = Scalar("float", 4, "float")
SIGNATURE = Signature(
    (
        Parameter("x", Pointer("const float*", 8, FLOAT, const=True), 0),
        Parameter("y", Pointer("float*", 8, FLOAT, const=False), 8),
        Parameter("a", FLOAT, 16),
        Parameter("n", Scalar("int", 4, "int"), 20),
    )
)


@dataclass
class Ufunc:
    """The toy language's source. `Ufunc("add")` computes y[i] = x[i] + a, one item per thread."""

    name: str


class UfuncDefinition(Definition):
    language = "Ufunc"
    default_block = 8
    grid_axes = "x"

    def build(self, device, config, adjoint, code=None):
        return Build(HostFunction.of(self.run, SIGNATURE, device.limits), SIGNATURE)

    def run(self, call):
        *addresses, a, n = struct.unpack("<QQfi", call.packet)
        items = min(n, call.bounds.blocks * prod(call.bounds.block))
        x, y = (np.asarray((ctypes.c_float * items).from_address(each)) for each in addresses)
        getattr(np, self.source)(x, np.float32(a), out=y)

    def to_record(self):
        return self.common_record(UfuncLanguage.file_tag)


class UfuncLanguage(Language):
    sources, file_tag = "a Ufunc", "ufunc"

    def takes(self, source):
        return isinstance(source, Ufunc)

    def define(self, source, options):
        options.require_only_name("Ufunc")
        name = options.name or source.name
        return UfuncDefinition(name=name, source=source.name, known_signature=SIGNATURE)

    def from_record(self, record, version):
        return UfuncDefinition.of_record(record)


@pytest.fixture
def multiply():
    wb.set_device("cpu")
    register(UfuncLanguage)
    yield wb.kernel(Ufunc("multiply"))
    unregister(UfuncLanguage)
    del wb.registry["multiply"]


@pytest.fixture
def x():
    return np.arange(20, dtype=np.float32)


@pytest.fixture
def y():
    return np.zeros(20, np.float32)


@pytest.fixture
def cmd(multiply, x, y):
    return wb.launch(multiply, dim=20, inputs=[x, y, 2.0, 20], record_cmd=True)


def test_it_is_registered_and_launches_with_its_own_geometry(multiply, x, y):
    assert (wb.registry["multiply"], multiply.language) == (multiply, "Ufunc")
    assert str(multiply.signature) == "(const float* x, float* y, float a, int n)"
    # The later calls come from the launch cache.
    for a in (2.0, 3.0, 4.0):
        multiply[2](x, y, a, n=20)
        assert y.tolist() == [*(a * x[:16]), 0, 0, 0, 0]
    with pytest.raises(errors.InvalidLaunchError, match="never reads blockIdx.y"):
        multiply[2, 8](x, y, 2.0, 20)
    with pytest.raises(errors.ArgumentTypeError, match="'x'"):
        multiply[2](x.astype(np.int64), y, 2.0, 20)


def test_a_recorded_launch_is_edited_and_logged(cmd, x, y):
    assert (cmd.bounds.grid, cmd.bounds.block, y.any()) == ((3, 1, 1), (8, 1, 1), False)
    cmd.set_param_by_name("a", 5.0)
    cmd.set_param_by_name("y", other := np.zeros_like(y))
    cmd.set_dim(8)
    with wb.record() as log:
        cmd.launch()
    assert other.tolist() == [*(5 * x[:8]), *[0] * 12]
    assert log[0].args["a"] == 5


def test_it_is_captured_and_its_node_is_edited(cmd, x, y):
    with wb.capture() as graph:
        cmd.launch()
    assert not y.any()
    graph.nodes[0].set_param_by_name("a", 7.0)
    graph.launch()
    assert y.tolist() == (7 * x).tolist()


def test_it_is_measured_and_tuned(cmd):
    assert wb.measure(cmd).median > 0
    sweep = wb.tune(cmd, wb.Space(block_dim=[4, 16]))
    assert [trial.status for trial in sweep.trials] == ["ok", "ok"]


def test_it_has_panels_plots_and_frames(multiply, cmd):
    assert cmd.packet.to_frame().name.tolist() == ["x", "y", "a", "n"]
    assert "multiply" in wb.registry.to_frame().to_string()
    for kind in ("bounds", "packet", "occupancy"):
        assert wb.plot(cmd, kind).axes
    with closing(wb.show(multiply)) as panel:
        assert "multiply" in repr(panel)
    with closing(wb.show(cmd)) as panel:
        assert panel.tables["packet"].name.tolist() == ["x", "y", "a", "n"]
        assert wb.plot(panel).axes
    with pytest.raises(errors.DeviceError, match="Ufunc has no compiler for sm_90"):
        cmd.ir()


def test_it_is_saved_and_loaded_until_it_is_unregistered(cmd, x, tmp_path):
    wb.save(cmd, path := tmp_path / "toy.wbl")
    loaded = wb.load(path)
    loaded.launch()
    assert (loaded.kernel.language, loaded.bounds) == ("Ufunc", cmd.bounds)
    assert loaded.args["y"].tolist() == (2 * x).tolist()

    unregister(UfuncLanguage)
    with pytest.raises(errors.WorkbenchError, match="unknown language 'ufunc'"):
        wb.load(path)
    with pytest.raises(errors.ArgumentTypeError, match="or a Warp kernel, but got"):
        wb.kernel(Ufunc("add"))
