"""A variable that only the source's host code would set is not run as zero."""

import pytest
from sources import listed

import workbench as wb
from workbench import errors
from workbench.languages.cuda_cpp.host_code.variable_writes import set_by_host_code

SOURCE = """
__constant__ int c;
__device__ int table[2];
__device__ void put(int* where, int value) { where[threadIdx.x] = value; }
__device__ int get(const int* where) { return where[threadIdx.x]; }
__global__ void constant(int* x) { *x = c * K; }
__global__ void neither(int* x) { *x = 3; }
__global__ void init(int value) { put(table, value); }
__global__ void lookup(int* x) { *x = get(table) + 1; }
int main() { int h[2] = {1, 2}; cudaMemcpyToSymbol(c, h, 4); cudaMemcpyToSymbol(table, h, 8); }
"""


@pytest.fixture
def kernel(device):
    wb.registry.clear()
    return lambda name: wb.kernel(SOURCE, name, defines={"K": 1})


@pytest.fixture
def x(xp):
    return xp.full(1, -1, "i4")


def test_every_way_to_run_it_is_refused_until_it_is_set(kernel, x):
    constant = kernel("constant")
    cmd = constant[1](x, block_dim=1, record_cmd=True)
    with wb.capture() as graph:
        cmd.launch()
    tuned = wb.autotune(wb.Space(K=[1]), key=[], cache=False, isolate=False)(constant)
    for run in (
        lambda: constant[1](x, block_dim=1),
        cmd.launch,
        graph.launch,
        lambda: wb.measure(cmd),
        lambda: wb.measure(graph),
        lambda: wb.check(cmd),
        lambda: wb.tune(cmd, wb.Space(K=[1]), progress=False),
        lambda: tuned[1](x, block_dim=1),
    ):
        with pytest.raises(errors.InvalidLaunchError, match=r"host code sets 'c'.*variables\['c'"):
            run()
    assert listed(x) == [-1]
    constant.variables["c"] = 5
    graph.launch()
    assert listed(x) == [5]


def test_a_kernel_that_does_not_read_it_runs(kernel, x):
    kernel("neither")[1](x, block_dim=1)
    assert listed(x) == [3]


def test_a_kernel_may_set_it_even_to_zero_but_not_while_it_is_measured(kernel, x):
    init, lookup = kernel("init")[1](0, block_dim=2, record_cmd=True), kernel("lookup")
    wb.measure(init)
    with pytest.raises(errors.InvalidLaunchError, match="host code sets 'table'"):
        lookup[1](x, block_dim=1)
    init.launch()
    lookup[1](x, block_dim=1)
    assert listed(x) == [1]


def test_an_earlier_node_or_a_hook_may_set_it(kernel, x):
    init, lookup, constant = map(kernel, ("init", "lookup", "constant"))
    with wb.capture() as graph:
        init[1](6, block_dim=2)
        lookup[1](x, block_dim=1)
    wb.measure(graph)
    graph.launch()
    assert listed(x) == [7]
    config = wb.Config(pre_hook=lambda meta: constant.variables.__setitem__("c", 9))
    constant[1](x, block_dim=1, config=config)
    assert listed(x) == [9]


def test_a_header_may_be_what_sets_it(x, tmp_path):
    (tmp_path / "upload.h").write_text(
        "#define UPLOAD(name, from) cudaMemcpyToSymbolAsync(d_##name, &from, sizeof from)\n"
    )
    (tmp_path / "k.cu").write_text("""#include "upload.h"
        namespace app { __constant__ int d_size; }
        __global__ void k(int* x) { *x = app::d_size; }
        int main() { using namespace app; int n = 1; UPLOAD(size, n); }""")
    with pytest.raises(errors.InvalidLaunchError, match="host code sets 'app::d_size'"):
        wb.kernel(tmp_path / "k.cu")[1](x)


@pytest.mark.parametrize(
    ("host", "is_set"),
    [
        ("void f() { CHECK(cudaMemcpyToSymbol((const void*)&c[1], h, 4)); }", True),
        ('void f() { cudaMemcpyToSymbol("c", h, 4); }', True),
        ("#define COPY cudaMemcpyToSymbol\n#define IT c\nvoid f() { COPY(IT, h, 4); }", True),
        ("#define A(s) B(0,s)\n#define B(n,s) cudaMemcpyToSymbol(s,h,4)\nvoid f() { A(c); }", True),
        ("template <class T> void up(int n, T& s) { cudaMemcpyToSymbol(s, h, n); }\n"
         "void f() { up<int[2]>(4, c); }", True),
        ("void f() { auto up = [&](auto& s) { cudaMemcpyToSymbol(s, h, 4); }; up(c); }", True),
        ("void f() { cudaGetSymbolAddress((void**)&p, c); cudaMemcpy(p, h, 4, kind); }", True),
        ("void f() { cudaGraphAddMemcpyNodeToSymbol(&n, g, NULL, 0, c, h, 4, 0, kind); }", True),
        ("#ifndef __CUDACC_RTC__\nvoid f() { cudaMemcpyToSymbol(c, h, 4); }\n#endif", True),
        ("__managed__ int c[2]; void f() { for (int i : is) c[i] += 1; }", True),
        ("__managed__ int c[2]; __global__ void k() { c[0] = 1; } int f() { return c[0]; }", False),
        ("void f() { cudaGetSymbolAddress((void**)&p, c); cudaMemcpy(h, p, 4, kind); }", False),
        ("void f() { cudaMemcpyFromSymbol(h, c, 4); cudaMemcpyToSymbol(d[c], c, 4); }", False),
        ("void up(int* c) { cudaMemcpyToSymbol(c, h, 4); } void f() { up(d); }", False),
        ("#define UNUSED cudaMemcpyToSymbol(c, h, 4)\n// cudaMemcpyToSymbol(c, h, 4);", False),
        ("#if 0\nvoid f() { cudaMemcpyToSymbol(c, h, 4); }\n#endif", False),
    ],
)  # fmt: skip
def test_the_ways_in_which_host_code_sets_one(host, is_set):
    assert ("c" in set_by_host_code([host])) == is_set
