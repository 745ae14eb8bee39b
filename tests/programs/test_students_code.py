"""Programs as students write them, and a teacher's run of one that was handed in."""

import pytest

import workbench as wb
from workbench.devices.cpu.compiling.spellings import for_clang
from workbench.errors import ArgumentTypeError, ArgumentValueError, CompileError
from workbench.model.results.run import by_file_name

pytestmark = pytest.mark.cpu

HEADER = """
__global__ void say(char** words) { printf("%s %s|", words[0], words[1]); }
inline void launch(char** words) { say << <1, 1 >> > (words); }
"""
HABITS = r"""#include <cuda.h>
#include <math_functions.h>
#include "../common/book.h"
#include "more.cu"
int send, read;
int main(int argc, char**) {
    char** words;
    cudaMallocManaged(&words, 16), cudaMallocManaged(words, 3), words[1] = NULL;
    strcpy(words[0], "hi");
    launch(words);
    say << < 1, 1 >> > (words);
    nothing<<<1, 1>>>(), cudaDeviceSynchronize();
    printf("%g %g %g %g|", rsqrtf(4.f * argc), sinpi(argc), cospi(argc), sinpif(1.5f * argc));
    printf("%d << <1 >> > ()", CUDA_VERSION + send + read);
}"""


def write(files, folder):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return [folder / name for name in files]


def test_habits_that_nvcc_allows_and_a_run_from_the_saved_sources(tmp_path):
    files = {"common/book.h": HEADER, "hw/main.cu": HABITS}
    files["hw/more.cu"] = "__global__ void nothing() {}"
    run = wb.run(write(files, tmp_path)[1], device="cpu")
    assert (run.stdout, run.ok) == ("hi (null)|hi (null)|0.5 0 -1 -1|13000 << <1 >> > ()", True)
    wb.save(run, tmp_path / "hw.wbr")
    for name in files:
        (tmp_path / name).unlink()
    again = wb.run(wb.load(tmp_path / "hw.wbr", device="cpu").sources, device="cpu")
    assert (again.name, set(again.sources)) == ("main.cu", {"main.cu", "book.h", "more.cu"})
    assert wb.compare(run, again).ok
    # Its files are gone by now, and a check compiles the kernel again.
    assert wb.check(again.launches[-1]).findings == ()


@pytest.mark.parametrize(
    "text",
    ["friend S& operator<< <T>(S&, A<B<C>> >());", "// k << <1, 2 >> > ()", 'R"(" << <1 >> > ())"'],
)
def test_what_is_no_launch_stays(text):
    assert for_clang(text) == text


def test_a_launch_may_be_spaced_at_either_end_or_end_a_macro():
    text = "#define GO k << <1, 2 >> >\nj<<<3, 4>>> /**/ (), k<<<5, 6 >> > ()"
    assert for_clang(text) == "#define GO k <<< 1, 2  >>>\nj<<<3, 4>>> /**/ (), k<<<5, 6  >>> ()"


def test_a_launchs_size_may_be_a_list_in_braces():
    text = "k<<<{1, 2}, {8, 8}>>>({3}); k<<<dim3{2}, f(1, {2}, 3)>>>();"
    assert for_clang(text) == text.replace("{1, 2}, {8", "dim3{1, 2}, dim3{8")


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ({"../main.cu": ""}, ArgumentValueError, "plain name"),
        ({"/main.cu": ""}, ArgumentValueError, "plain name"),
        ({"a": "", "a/main.cu": ""}, ArgumentValueError, "could not be written"),
        ({"main.cu": b""}, ArgumentTypeError, "name and text"),
        ("main() {}", CompileError, "Write `int main"),
        ("int main(int n, char**) { int v[n] = {0}; }", CompileError, "Make the length const"),
        (
            '__global__ void k() { printf("%d", blockDim); }\nint main() { k<<<1, 1>>>(); }',
            CompileError,
            "such as blockDim.x",
        ),
    ],
)
def test_a_refusal_names_its_cause(source, error, words):
    with pytest.raises(error, match=words):
        wb.run(source, device="cpu")


def test_files_of_one_name_and_a_header_named_like_one_of_cudas(tmp_path):
    files = {
        "main.cu": '#include "math_functions.h"\n/*\n#include "util.cu"\n*/\nint a(), b();\n'
        "int main() { return twice(a() + b()); }",
        "a/util.cu": "int a() { return 20; }",
        "b/util.cu": "int b() { return 1; }",
        "math_functions.h": "int twice(int n) { return 2 * n; }",
    }
    run = wb.run(write(files, tmp_path)[:3], device="cpu")
    assert sorted(run.sources.values()) == sorted(files.values())
    assert (run.returncode, wb.run(run.sources, device="cpu").returncode) == (42, 42)


def test_headers_of_one_name_are_told_apart_in_a_runs_sources(tmp_path):
    files = {
        "hw/main.cu": '#include "size.h"\n#include "../lib/tile.h"\n'
        'int main() { printf("%d %d", ROWS, TILE), fflush(stdout); *(volatile int*)0 = 1; }',
        "hw/size.h": "#define ROWS 3",
        "lib/tile.h": '#include "size.h"\n#define TILE (2 * EDGE)',
        "lib/size.h": "#define EDGE 8",
    }
    run = wb.run(write(files, tmp_path)[0], device="cpu")
    again = wb.run(run.sources, device="cpu")
    assert run.sources == {name.removeprefix("hw/"): text for name, text in files.items()}
    assert (run.stdout, again.stdout, again.findings[0].host) == ("3 16", "3 16", ("main.cu", 3))
    assert set(by_file_name(run.sources)) == {"main.cu", "tile.h"}
    with pytest.raises(ArgumentValueError, match=r"could be hw/size\.h or lib/size\.h"):
        wb.run({**files, "other.cu": '#include "size.h"'}, device="cpu")


@pytest.mark.parametrize(
    "call",
    [
        "fwrite(FROM, 1, 10000, file)",
        "write(fileno(file), FROM, 10000)",
        "pwrite(fileno(file), FROM, 10000, 0)",
        'read(open("/dev/zero", O_RDONLY), FROM, 10000)',
        'pread(open("/dev/zero", O_RDONLY), FROM, 10000, 0)',
    ],
)
def test_a_file_takes_managed_memory_beside_what_a_kernel_writes(call):
    source = f"#define MOVE(FROM) (size_t){call}\n#include <fcntl.h>\n#include <unistd.h>\n"
    source += """__global__ void k(int* x) { for (int i = 0; i < 2500; ++i) x[i] = 7; }
    int main() {
        int *rows, *x;
        cudaMallocManaged(&rows, 2 * 2500 * sizeof(int));
        FILE* file = tmpfile();
        setvbuf(file, NULL, _IONBF, 0);
        k<<<1, 1>>>(rows);
        printf("%zu ", MOVE(rows + 2500));
        printf("%zu", MOVE(rows));
        cudaMalloc(&x, 4), cudaDeviceReset(), cudaFree(x);
    }"""
    run = wb.run(source, device="cpu")
    found = [(each.kind, each.host.line) for each in run.findings]
    assert (run.stdout, found) == ("10000 10000", [("unsynchronized", 12), ("double_free", 13)])
    assert "which cudaDeviceReset at line 13 freed" in run.findings[1].message
