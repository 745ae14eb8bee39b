"""`wb.run`, its recorded launches, its cell magic and its command."""

import os
import signal
import subprocess
import sys
import threading
from types import ModuleType

import pytest

import workbench as wb
from workbench.cli import main
from workbench.errors import ArgumentTypeError, ArgumentValueError, CompileError, DeviceError
from workbench.programs import process
from workbench.programs.cpu import memory, session
from workbench.programs.cuda import nvcc
from workbench.programs.sources import Sources

SUMS = r"""#include <stdio.h>
template <class T> __global__ void add(const T* x, T* y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] += x[i];
}
int main(int argc, char** argv) {
    float host[100], *x, *y, scale = 1;
    scanf("%f", &scale);
    for (int i = 0; i < 100; ++i) host[i] = i * scale;
    cudaMalloc(&x, 400), cudaMalloc(&y, 400), cudaMemset(y, 0, 400);
    cudaMemcpy(x, host, 400, cudaMemcpyHostToDevice);
    for (int i = 0; i < 3; ++i) add<<<2, 32>>>(x, y, 100);
    cudaMemcpy(host, y, 400, cudaMemcpyDeviceToHost);
    printf("%g\n", host[99]);
    for (int i = 1; i < argc; ++i) fprintf(stderr, "[%s]", argv[i]);
    exit(argc - 1);
}
"""
RACE = """__global__ void count(int* x) { *x += 1; }
int main() { int* x; cudaMalloc(&x, 4); count<<<2, 1>>>(x); return cudaDeviceSynchronize(); }
"""


def test_arguments_input_output_and_launches(device):
    run = wb.run(SUMS, ["a b", 7], "2")
    assert (run.stdout, run.stderr, run.returncode) == ("594\n", "[a b][7]", 2)
    assert str(run).startswith("kernel.cu exited with code 2 after 3 launches.\n594")
    assert run.to_frame()["kernel"].tolist() == ["add<float>"] * 3
    assert [wb.to_numpy(each.args["y"])[99] for each in run.launches] == [0, 198, 396]
    assert "add<float>" not in wb.registry

    first, second, _ = run.launches
    assert first.state.call.references[0].address == second.state.call.references[0].address
    first.launch()
    assert [wb.to_numpy(each.args["y"])[1] for each in run.launches] == [2, 2, 4]
    assert wb.check(second).findings == ()
    assert {each.array for each in wb.trace(second).patterns} == {"x", "y"}
    sweep = wb.tune(second, wb.Space(block_dim=[32, 64]))
    assert {each.status for each in sweep.trials} <= {"ok", "pruned"}
    assert (second.bounds.grid, second.bounds.block) == ((2, 1, 1), (32, 1, 1))


@pytest.mark.cpu
def test_the_log_is_bounded_and_says_so():
    run = wb.run(SUMS, record_bytes=1700, device="cpu")
    assert (run.stdout, len(run.launches)) == ("297\n", 1)
    assert ["record_bytes" in each and "2 times" in each for each in run.warnings] == [True]


@pytest.mark.cpu
def test_check_finds_a_race():
    assert wb.run(RACE, device="cpu").ok
    run = wb.run(RACE, check=True, device="cpu")
    assert [(each.kind, each.lines, each.launch) for each in run.findings] == [("race", (1,), 0)]


def test_several_files_and_the_cxx_library(device, tmp_path):
    files = {
        "lib/twice.h": "#include <vector>\nvoid twice(std::vector<int>&);",
        "seven.c": "int seven(void) { int class = 7; return class; }",
        "twice.cu": """#include "twice.h"
            __global__ void times(int* x) { x[threadIdx.x] *= FACTOR; }
            void twice(std::vector<int>& v) {
                int* x; cudaMallocManaged(&x, 8); x[0] = v.at(0), x[1] = v.at(1);
                times<<<1, 2>>>(x); cudaDeviceSynchronize(); v.assign(x, x + 2);
            }""",
        "main.cpp": """#include <cuda_runtime.h>
            #include <iostream>
            #include <twice.h>
            extern "C" int seven();
            int main() {
                std::vector<int> v{1, seven()}, none;
                twice(v);
                std::cout << std::to_string(v[1]) + " " << cudaGetErrorString(cudaGetLastError());
                try { twice(none); } catch (std::out_of_range&) { std::cout << " caught"; }
            }""",
    }
    (tmp_path / "lib").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    run = wb.run(
        [tmp_path / each for each in files], options=["-I", tmp_path / "lib", "-DFACTOR=2"]
    )
    assert (run.name, run.stdout, run.ok) == ("main.cpp", "14 no error caught", True)
    assert wb.to_numpy(run.launches[0].args["x"]).tolist() == [1, 7]


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("int main() {\n  return 1 +;\n}", "at line 2:\n    return 1 \\+;"),
        ("int main() { cudaIpcCloseMemHandle(0); }", "cudaIpcCloseMemHandle is part of CUDA"),
        ("#include <cublas_v2.h>\nint main() {}", "does not have cuBLAS"),
        ("int helper(int);\nint main() { helper(1); }", r"defines 'helper\(int\)', which line 2"),
        ("__global__ void k() {}", "has no main"),
        (
            "int one() { return 1; }\n__global__ void k(int* x) { *x = one(); }\n"
            "int main() { k<<<1, 1>>>(nullptr); }",
            r"(?s)at line 2.*call to __host__ function",
        ),
    ],
)
def test_what_does_not_build_is_named(source, message):
    with pytest.raises(CompileError, match=message):
        wb.run(source, device="cpu")


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"args": "1 2"}, ArgumentTypeError, "args must be a list"),
        ({"stdin": 3}, ArgumentTypeError, "stdin must be"),
        ({"timeout": 0}, ArgumentValueError, "positive"),
        ({"options": ["-lcublas"]}, ArgumentValueError, "'-lcublas'"),
        ({"source": []}, ArgumentValueError, "no source file"),
    ],
)
def test_bad_arguments(keywords, error, message):
    with pytest.raises(error, match=message):
        wb.run(**{"source": SUMS, "device": "cpu"} | keywords)


@pytest.mark.cpu
def test_an_interrupt_ends_the_program_and_names_its_line(tmp_path):
    source = r"""#include <unistd.h>
        int main(int, char** argv) {
            FILE* pipe = fopen(argv[1], "w");
            fprintf(pipe, "%d", getpid()), fclose(pipe); for (;;) sleep(1);
        }"""
    os.mkfifo(pipe := tmp_path / "started")
    ids = []

    def interrupt():
        ids.append(int(pipe.read_text()))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt, match="interrupted at line 4"):
        wb.run(source, [pipe], device="cpu")
    assert not os.path.exists(f"/proc/{ids[0]}")


def test_a_cell_with_a_main_runs_and_binds_its_kernels(device, capsys):
    shell = pytest.importorskip("IPython").InteractiveShell()
    shell.run_line_magic("load_ext", "workbench")
    shown = shell.run_cell_magic("cuda", """--args '-n "a b"' --stdin 3 --result made""", SUMS)
    assert tuple(capsys.readouterr()) == ("891\n", "[-n][a b]")
    assert shown is shell.user_ns["made"]
    assert shell.user_ns["add"] is wb.registry["add<float>"]
    assert shell.run_cell_magic("cuda", "--no-run", RACE) is wb.registry["count"]
    with pytest.raises(ArgumentValueError, match="--check is for a cell's main"):
        shell.run_cell_magic("cuda", "--check", "__global__ void k() {}")


@pytest.mark.cpu
def test_the_command(tmp_path, capsys):
    (tmp_path / "sums.cu").write_text(SUMS)
    (tmp_path / "race.cu").write_text(RACE)
    command = [sys.executable, "-m", "workbench", "run", "--device", "cpu", tmp_path / "sums.cu"]
    done = subprocess.run(
        [*command, "--", "a.cu", "--check"], input=b"2", capture_output=True, check=False
    )
    assert (done.stdout, done.stderr, done.returncode) == (b"594\n", b"[a.cu][--check]", 2)
    assert main(["run", "--check", "--device", "cpu", str(tmp_path / "race.cu")]) == 1
    assert capsys.readouterr().err.startswith("workbench: race: In 'count', launched at line 2")


@pytest.mark.cpu
def test_the_command_ends_when_its_output_is_closed(tmp_path):
    (tmp_path / "yes.cu").write_text('int main() { for (;;) puts("y"), cudaDeviceSynchronize(); }')
    command = [sys.executable, "-m", "workbench", "run", "--device", "cpu", tmp_path / "yes.cu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"y\n"
            process.stdout.close()
            assert (process.wait(60), process.stderr.read()) == (141, b"")
        finally:
            process.kill()


def test_the_command_saves_a_run_whose_launches_replay(device, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sums.cu").write_text(SUMS)
    (tmp_path / "input").write_text("2")
    with open("input") as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["run", "--device", device.name, "--save", "sums.wbr", "sums.cu"]) == 0
    assert tuple(capsys.readouterr()) == ("594\n", "workbench: Saved the run as sums.wbr.\n")
    run = wb.load("sums.wbr", device="cpu")
    assert (run.stdin, run.stdout, run.device_name) == ("2", "594\n", device.description)
    run.launches[2].launch()
    assert run.launches[2].args["y"][99] == 594


@pytest.mark.parametrize(
    ("name", "message"), [("sums.cu", "End the name in .wbr"), ("no/a.wbr", "Cannot write")]
)
def test_the_command_refuses_a_name_before_it_runs(name, message, tmp_path, capsys):
    assert main(["run", "--save", str(tmp_path / name), "missing.cu"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.cpu
def test_a_launch_that_a_file_cannot_hold_is_left_out_of_it(tmp_path):
    source = """__global__ void rows(float** x) { if (*x) **x = 1; }
    __global__ void past(float* x) { x[2] = 1; }
    int main() { float** x; cudaMalloc(&x, 8); rows<<<1, 1>>>(x); past<<<1, 1>>>((float*)x); }"""
    run = wb.run(source, device="cpu")
    with pytest.warns(wb.errors.WorkbenchWarning, match="'rows' ran, but is not in the file"):
        wb.save(run, tmp_path / "run.wbr")
    loaded = wb.load(tmp_path / "run.wbr", device="cpu")
    assert (loaded.verdict, len(run.launches)) == (run.verdict, 2)
    assert loaded.launches[loaded.findings[0].launch].kernel.name == "past"


@pytest.mark.cpu
@pytest.mark.parametrize("place", ["notebook", "terminal", "script"])
def test_a_long_launch_shows_its_progress_to_a_person(place, monkeypatch, capsys):
    source = """__global__ void nothing() {}
    int main() { printf("Wait"), fflush(stdout); nothing<<<2000, 256>>>(); cudaDeviceReset(); }"""
    monkeypatch.setattr("workbench.programs.cpu.progress.DELAY_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: place == "terminal")
    run = wb.run(source, echo=True, device="cpu")
    shown = ["\n\rRunning nothing" in each for each in capsys.readouterr()]
    assert shown == [place == "notebook", place == "terminal"]
    assert (run.stdout, run.stderr, run.ok) == ("Wait", "", True)


def test_a_timeout_is_a_finding_on_any_device(device):
    run = wb.run("#include <unistd.h>\nint main() { for (;;) sleep(1); }", timeout=0.3)
    assert [each.kind for each in run.findings] == ["timeout"]
    assert run.verdict.startswith("kernel.cu was stopped, with an error")


def test_the_command_says_where_it_was_interrupted(monkeypatch, capsys):
    def interrupted(*_, **__):
        raise KeyboardInterrupt("The program was interrupted at line 4.")

    monkeypatch.setattr("workbench.cli.run.run", interrupted)
    assert main(["run", "loop.cu"]) == 130
    assert capsys.readouterr().err == "workbench: The program was interrupted at line 4.\n"


def test_a_missing_nvcc_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr(nvcc, "find_nvcc", lambda: None)
    with pytest.raises(DeviceError, match='needs nvcc.*device="cpu"'):
        nvcc.build(Sources.of(SUMS, ()), "sm_90", tmp_path, records=True)


@pytest.mark.cpu
def test_math_on_integers_in_a_kernel_and_on_the_host():
    source = """
    __global__ void k(int* x) { *x = pow(*x, 2) + sqrt(*x); }
    int main() {
        int* x;
        cudaMallocManaged(&x, 4), *x = 9;
        k<<<1, 1>>>(x), cudaDeviceSynchronize();
        printf("%d %g", *x, pow(3, 2) + std::sqrt(4));
    }"""
    assert wb.run(source, device="cpu").stdout == "84 11"


@pytest.mark.cpu
def test_many_managed_allocations_and_holes_do_not_use_up_the_mappings(monkeypatch):
    monkeypatch.setattr(session, "_MOST_MAPPINGS", 300)
    monkeypatch.setattr(session, "_COUNT_MAPPINGS_EVERY", 20)
    source = r"""#include <stdio.h>
    int mappings() {
        FILE* file = fopen("/proc/self/maps", "r");
        int lines = 0;
        for (int c; (c = fgetc(file)) != EOF;) lines += c == '\n';
        return lines;
    }
    int main() {
        int *all[1000], *last, sum = 0;
        for (int i = 0; i < 1000; ++i) cudaMallocManaged(all + i, 4), *all[i] = 1;
        int before_holes = mappings();
        for (int i = 0; i < 1000; i += 2) cudaFree(all[i]), sum += *all[i + 1];
        cudaMallocManaged(&last, 4);
        printf("%d %d %d", sum, before_holes < 350, mappings() < 350), fflush(stdout);
        return last[1024];
    }"""
    run = wb.run(source, device="cpu")
    assert (run.stdout, len(run.warnings)) == ("500 1 1", 1)
    assert "too many managed or pinned allocations" in run.warnings[0]
    assert "went out of bounds, to offset 4,096 of 4 bytes" in run.findings[0].message


@pytest.mark.cpu
def test_binary_outputs_that_differ_are_not_the_same():
    source = "#include <stdio.h>\nint main() { putchar(getchar()); }"
    a, b = (wb.run(source, stdin=each, device="cpu", echo=False) for each in (b"\xc8", b"\xc9"))
    found = wb.compare(a, b)
    assert (a.stdout, found.ok) == (r"\xc8", False)
    assert found.warnings == ("They were given different input.",)


def test_headers_of_one_name_are_all_kept(tmp_path):
    names = ["a/util.h", "b/util.h", "b/other.h"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"// {name}")
    (tmp_path / "main.cu").write_text(text := "".join(f'#include "{name}"\n' for name in names))
    assert Sources.of(tmp_path / "main.cu", []).texts_by_name == {
        "main.cu": text,
        "a/util.h": "// a/util.h",
        "b/util.h": "// b/util.h",
        "b/other.h": "// b/other.h",
    }


@pytest.mark.cpu
def test_outputs_that_differ_only_past_what_is_kept_are_not_the_same(monkeypatch):
    monkeypatch.setattr(process, "MAX_KEPT_BYTES", 2)
    first, again, other = (wb.run(SUMS, stdin=each, device="cpu") for each in ("2", "2", "2.01"))
    assert first.stdout[:2] == other.stdout[:2] == "59"
    assert (wb.compare(first, again).ok, wb.compare(first, other).ok) == (True, False)


@pytest.mark.cpu
def test_libraries_that_are_loaded_at_device_memorys_addresses_are_moved(monkeypatch):
    """With no limit on the stack, Linux on x86-64 loads them in the TiB below this address."""
    import resource

    monkeypatch.setattr(memory, "_PLACES", [0x155555556000 - memory.ARENA_BYTES])
    before = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (before[1], before[1]))
    try:
        run = wb.run(SUMS, ["x"], "2", device="cpu")
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, before)
    assert (run.stdout, run.stderr, run.findings) == ("594\n", "[x]", ())
