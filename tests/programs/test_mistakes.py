"""Each mistake in samples/mistakes.cu is named with its line, and nothing else is."""

import re
import signal
from contextlib import closing

import pytest

import workbench as wb
from workbench.programs.cpu.memory import DeviceMemory

pytestmark = pytest.mark.cpu


def marked(samples, pattern):
    lines = (samples / "mistakes.cu").read_text().split("\n")
    found = ((re.search(f"// {pattern}$", line), n) for n, line in enumerate(lines, 1))
    return [(*match.groups(), number) for match, number in found if match]


@pytest.mark.parametrize(
    ("case", "returncode"),
    [
        ("calls", 0),
        ("read", -signal.SIGSEGV),
        ("library", -signal.SIGSEGV),
        ("stale", -signal.SIGSEGV),
        ("free", -signal.SIGABRT),
        ("host", 0),
        ("freed", 0),
        ("freed_before", 0),
        ("beside", 0),
        ("offsets", -signal.SIGSEGV),
        ("stack", -signal.SIGSEGV),
    ],
)
def test_kinds_and_lines(run_sample, samples, case, returncode):
    run = run_sample("mistakes.cu", case)
    found = [(each.kind, each.host.line) for each in run.findings]
    assert sorted(found) == sorted(marked(samples, rf"{case}: (\w+)"))
    assert all(f"At line {each.host.line}," in each.message for each in run.findings)
    assert (run.returncode, run.ok) == (returncode, False)


def test_repeats_are_counted_and_a_checked_launch_is_only_a_warning(run_sample):
    run = run_sample("mistakes.cu", "calls")
    assert [each.count for each in run.findings if each.kind == "unchecked_launch"] == [3]
    assert ["block of 2,048 threads" in each for each in run.warnings] == [True]
    assert run.stdout == ""


def test_a_short_copy_that_may_be_meant_is_only_a_warning(run_sample, samples):
    run = run_sample("mistakes.cu", "short")
    assert (run.ok, len(run.warnings)) == (True, 2)
    for words, line in marked(samples, "warns: (.+)"):
        assert any(f"At line {line}," in each and words in each for each in run.warnings)


def test_a_stray_pointer_names_its_argument_and_both_lines(run_sample, samples):
    (finding,) = run_sample("mistakes.cu", "host").findings
    assert finding.name == "x"
    assert finding.lines == (marked(samples, "kernel")[0][0], finding.host.line)


def test_a_kernels_fault_leads_to_its_launch(run_sample, samples):
    run = run_sample("mistakes.cu", "bounds")
    (finding,) = run.findings
    assert (finding.kind, finding.name, finding.index) == ("out_of_bounds", "x", 64)
    assert [finding.lines] == marked(samples, "kernel")
    assert wb.check(run.launches[finding.launch]).findings[0].index == 64
    assert run.to_frame()["findings"].tolist() == ["out_of_bounds"]


def test_pointers_outside_their_arrays_are_no_mistake(samples, tmp_path):
    run = wb.run(samples / "offsets.cu", check=True, device="cpu")
    sums = [int(line.split()[-1]) // 128 for line in run.stdout.splitlines()]
    assert (sums, run.ok) == ([1, 1, 2, 2, 3, 1, 3, 4, 4, 5, 1, 1], True)
    wb.save(run.launches[0], tmp_path / "before.wbl")
    loaded = wb.load(tmp_path / "before.wbl", device="cpu")
    loaded.launch()
    assert loaded.state.call.references[0].buffer.owner.tolist() == [1] * 128


def test_following_a_pointer_before_its_array_is_out_of_bounds(run_sample):
    (finding,) = run_sample("mistakes.cu", "before").findings
    assert (finding.kind, finding.name, finding.index) == ("out_of_bounds", "x", -1)


def test_margins_shrink_before_addresses_run_out():
    with closing(DeviceMemory()) as memory:
        memory.capacity = 200 << 30
        made = [memory.allocate("device", 4, ()) for _ in range(20_000)]
        assert made[0].margin >= 256 << 20
        assert all(memory.find_near(each.address - 512) is each for each in made)
        late = memory.allocate("device", 1 << 20, ())
        assert memory.find_near(late.address - late.size) is late
        assert memory.allocate("device", 199 << 30, ())


def test_a_host_pointer_that_is_not_followed_is_not_blamed(run_sample):
    (finding,) = run_sample("mistakes.cu", "unused").findings
    assert (finding.kind, finding.name) == ("out_of_bounds", "pair.device")


def test_a_timeout_names_the_loop_and_keeps_the_output(samples):
    run = wb.run(samples / "mistakes.cu", ["loop"], timeout=1, device="cpu")
    assert [(each.kind, *each.lines) for each in run.findings] == marked(samples, r"loop: (\w+)")
    assert (run.stdout, run.returncode) == ("looping\n", -signal.SIGKILL)


@pytest.mark.parametrize(("index", "kinds"), [(0, ["unsynchronized"]), (80, [])])
def test_the_host_may_use_its_own_part_of_managed_memory(index, kinds):
    source = """__global__ void fill(int* x) { x[threadIdx.x] = threadIdx.x; }
    int main(int, char** argv) {
        int* x;
        cudaMallocManaged(&x, 100 * sizeof(int));
        fill<<<1, 75>>>(x);
        x[atoi(argv[1])] = 1;
        cudaDeviceSynchronize();
    }"""
    assert [each.kind for each in wb.run(source, [index], device="cpu").findings] == kinds


def test_a_stray_ampersand_in_a_copy_is_named():
    source = """int main() {
        float *device, value = 1;
        cudaMalloc(&device, 4);
        cudaMemcpy(&device, &value, 4, cudaMemcpyHostToDevice);
    }"""
    (finding,) = wb.run(source, device="cpu").findings
    assert (finding.kind, "and not &d_x" in finding.advice) == ("copy_direction", True)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("cudaMemcpy(table, &d, 4, cudaMemcpyHostToDevice)", "Use cudaMemcpyToSymbol"),
        ("put<<<1, 1, 4>>>(table + 1)", "the address that 'table' has in host code"),
        ("put<<<1, 1, 4>>>(nullptr)", "Check that cudaMalloc succeeded"),
        ("put<<<1, 1>>>(d)", "as the third value in <<<>>>"),
    ],
)
def test_advice_is_in_a_programs_own_terms(statement, words):
    source = """__device__ int table[4];
    __global__ void put(int* x) { extern __shared__ int s[]; *s = 1, *x = *s; }
    int main() { int* d; cudaMalloc(&d, 4); STATEMENT; }"""
    (finding,) = wb.run(source.replace("STATEMENT", statement), device="cpu").findings
    assert words in str(finding)


def test_a_program_does_not_inherit_an_unlimited_stack():
    import resource

    source = """#include <stdio.h>
    #include <sys/resource.h>
    int main() {
        cudaDeviceSynchronize();
        rlimit limit;
        getrlimit(RLIMIT_STACK, &limit);
        printf("%lu", limit.rlim_cur >> 20);
    }"""
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if hard != resource.RLIM_INFINITY:
        pytest.skip("the limit cannot be lifted here")
    resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
    try:
        assert wb.run(source, device="cpu").stdout == "512"
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, (soft, hard))
