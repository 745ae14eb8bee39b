"""Types from a mangled name, and from where pointers were found."""

import pytest

from workbench.devices.compiling.symbols import readable_names
from workbench.languages.compiled.parameter_types import declared_types, signature_of
from workbench.model.launch.packet import Packet
from workbench.model.launch.packet_fields import fields
from workbench.model.launch.types import Pointer


def parts(declaration, slots, pointers):
    signature = signature_of(declaration, slots, pointers)
    return fields(Packet(signature, bytes(signature.size), {}), opened=["arg1", "arg2"])


@pytest.mark.parametrize(
    ("declaration", "types"),
    [
        ("saxpy", []),
        ("k()", []),
        ("void (anonymous namespace)::k<A<1, 2> >(A<1, 2>, int*)", ["A<1, 2>", "int*"]),
        (
            "k(f(int, int)::{lambda(float)#1}, void (*)(int))",
            ["f(int, int)::{lambda(float)#1}", "void (*)(int)"],
        ),
    ],
)
def test_a_declaration_is_split_at_its_own_commas(declaration, types):
    assert declared_types(declaration) == types


def test_one_of_pytorchs_kernels():
    symbol = (
        "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEE"
        "St5arrayIPcLm3EEEEviT0_T1_"
    )
    found = parts(readable_names(symbol)[1], [(0, 4), (4, 4), (8, 24)], [8, 16, 24])
    assert [(each.label, each.type.name) for each in found] == [
        ("arg0", "int"),
        ("arg1", "at::native::CUDAFunctor_add<float>"),
        ("arg2", "std::array<char*, 3ul>"),
        *((f"arg2[{n}]", "char*") for n in range(3)),
    ]


def test_a_struct_is_its_pointers_and_the_words_between_them():
    found = parts("k(float const*, P)", [(0, 8), (8, 35)], [0, 16, 24])
    assert (found[0].type.target.dtype_name, found[0].type.const) == ("float32", True)
    assert [(each.label, each.offset, each.end) for each in found[2:]] == [
        ("arg1.words_0", 8, 16),
        ("arg1.pointer_8", 16, 24),
        ("arg1.pointer_16", 24, 32),
        ("arg1.bytes_24", 32, 43),
    ]


@pytest.mark.parametrize("declaration", ["k", "k(int)", "k(long, double)", "k(int, int)"])
def test_an_address_is_a_pointer_whatever_the_name_says(declaration):
    first, second = signature_of(declaration, [(0, 8), (8, 4)], [0])
    assert (type(first.type), second.size) == (Pointer, 4)
