"""A kernel is compiled with the headers that were meant, or not at all."""

import numpy as np
import pytest
from sources import listed

import workbench as wb
from workbench import errors
from workbench.devices.compiling import disk_cache
from workbench.devices.compiling.headers import Headers
from workbench.languages.cuda_cpp.program import CudaCppProgram

MISSING = '#include "confg.h"\n'
KERNEL = "\n__global__ void k(int* out) { *out = V; }\n"
DEFAULT = "#ifndef V\n#define V 1\n#endif\n"
MAIN = "int main() { k<<<1, 1>>>(0); }\n"


def either(condition):
    return f"#if {condition}\n#define V 2\n#else\n#define V 1\n#endif\n"


def result(xp, source, **options):
    out = xp.zeros(1, np.int32)
    wb.kernel(source, **options)[1](out, block_dim=1)
    return listed(out)[0]


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_a_missing_header_that_may_set_a_macro_is_refused_with_each_way_on(xp, tmp_path):
    source = MISSING + DEFAULT + KERNEL
    with pytest.raises(errors.CompileError, match=r'"confg.h", at line 1.*may set V.*-I.*-UV'):
        wb.kernel(source)
    write(tmp_path, {"inc/confg.h": "#define V 3"})
    assert result(xp, source, options=["-Iinc"]) == 3
    assert result(xp, source, defines={"V": 2}) == 2
    assert result(xp, source, options=["-UV"]) == 1


@pytest.mark.nvrtc
def test_nvrtc_refuses_it_too():
    from workbench.devices.cuda.compiling import nvrtc

    source = MISSING + DEFAULT + KERNEL
    with pytest.raises(errors.CompileError, match=r'"confg.h", at line 1.*may set V'):
        nvrtc.kernel_symbols(CudaCppProgram(source, "k.cu"), "sm_90")
    assert nvrtc.kernel_symbols(CudaCppProgram(source, "k.cu", options=("-UV",)), "sm_90")


def at_stake(source, folder):
    program = CudaCppProgram(source + KERNEL + MAIN, "k.cu", headers=Headers.of(source, [folder]))
    return [stake.reason or " ".join(stake.macros) for stake in program.device_code.stakes]


OWN_HEADERS = {
    "defaults.h": "#ifndef MODE\n#define MODE 1\n#endif\n",
    "fast.h": "#ifndef FAST_H\n#define FAST_H 1\nconst int V = 2;\n#endif\n",
    "fixed.h": "#pragma once\n#define MODE 1\n",
}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (either("defined(_DOUBLE)"), "_DOUBLE"),
        ("#ifndef WIDE\n#define NARROW\n#endif\n" + either("defined NARROW"), "NARROW WIDE"),
        ("#define MODE LEVEL\n" + either("MODE > 1"), "LEVEL"),
        ('#include "defaults.h"\n' + either("MODE == 2"), "MODE"),
        ('#ifdef FAST\n#include "fast.h"\n#endif\n', "FAST"),
        ("#if 0\n#elif LATE\nconst int V = 1;\n#endif\n", "LATE"),
        ("#ifdef TIGHT\n#pragma pack(1)\n#endif\n", "TIGHT"),
        (
            "#ifndef HAS_F\n#define HAS_F\n__device__ void f() {}\n#endif\nint x;\n#undef X\n",
            "HAS_F",
        ),
        ("__device__ void f() {\n#ifdef DEBUG\n__trap();\n#endif\n}", "DEBUG"),
    ],
)
def test_every_way_from_a_macro_to_device_code_is_followed(tmp_path, text, named):
    write(tmp_path, OWN_HEADERS)
    assert at_stake(MISSING + text, tmp_path) == [named]


@pytest.mark.parametrize(
    "source",
    [
        MISSING + "#ifdef VERBOSE\nvoid report() {}\n#define LEVEL 2\n#endif\n",
        MISSING + '#include "fast.h"\n',
        MISSING + '#include "fixed.h"\n' + either("MODE == 2"),
        MISSING + either("__CUDA_ARCH__ >= 800 && !defined(_WIN32) && __has_include(<a/b.h>)"),
        MISSING + "#ifndef M_PI\n#define M_PI 3.14\n#endif\n#define V M_PI\n",
        MISSING + "#if _MSC_VER\n#define A 1\n#else\n#define A 2\n#endif\n" + either("A > 1"),
        MISSING + "#define REAL Wide\n" + either("defined(REAL) && defined REAL"),
        DEFAULT + MISSING,
        "#include <dirent.h>\n#include <arpa/inet.h>\n#include <png.h>\n" + DEFAULT,
    ],
)
def test_a_missing_header_that_decides_no_device_code_is_skipped(tmp_path, source):
    write(tmp_path, OWN_HEADERS)
    assert at_stake(source, tmp_path) == []


def test_a_missing_header_that_the_compiler_never_reaches_is_no_error(xp):
    unreached = f'#ifdef _WIN32\n{MISSING}#endif\n#if __has_include("confg.h")\n{MISSING}#endif\n'
    assert result(xp, unreached + DEFAULT + KERNEL) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"__global__ void k(int* out) {{\n{MISSING}}}", "in the middle of device code"),
        (
            f"template <class T> struct Of {{ enum {{ n = 1 }}; }};\n{MISSING}"
            f"#define V Of<int>::n{KERNEL}",
            "may specialize the template 'Of'",
        ),
        (MISSING + "__global__ void k(float3* x) { *x = *x + *x; }", "confg.h.*was not found"),
    ],
)
def test_a_missing_header_that_may_hold_device_code_is_named(device, source, message):
    with pytest.raises(errors.CompileError, match=message):
        wb.kernel(source)


def test_a_header_that_appears_is_seen_and_saved(xp, tmp_path):
    source = either('__has_include("fast.h")') + KERNEL
    assert result(xp, source) == 1
    before = wb.registry["k"].definition.fingerprint()
    write(tmp_path, {"fast.h": ""})
    assert result(xp, source) == 2
    assert wb.registry["k"].definition.fingerprint() != before
    wb.save(wb.launch("k", 1, [xp.zeros(1, np.int32)], record_cmd=True), "k.wbl")
    (tmp_path / "fast.h").unlink()
    loaded = wb.load("k.wbl")
    loaded.launch()
    assert listed(loaded.args["out"]) == [2]


@pytest.mark.parametrize(
    ("source", "known"),
    [
        ('/* settings */ # /**/ include \\\n "v.h"', True),
        ("#if A && \\\n __has_include ( <v.h> )", True),
        ('#define HAS(name) __has_include(name)\n#if HAS("v.h")', True),
        ('#define HAS(name) __has_include(name)\n#define IS_THERE HAS("v.h")', True),
        ("#if defined(__has_include)\n#include_next <v.h>", True),
        ('#define NAME "v.h"\n#if __has_include(NAME)', False),
        ("#define HAS(name) __has_include(name)\n#if HAS(NAME)", False),
    ],
)
def test_a_header_is_in_the_key_however_it_is_named_or_there_is_no_key(tmp_path, source, known):
    def digest():
        return CudaCppProgram(source, "k.cu", headers=Headers.of(source, [tmp_path])).digest

    before = digest()
    write(tmp_path, {"v.h": ""})
    assert (digest() not in (before, None)) if known else (digest() is None)


def test_the_first_folder_with_a_header_hides_the_others(xp, tmp_path):
    write(tmp_path, {"a/v.h": "#undef V\n#define V 1", "b/v.h": "#undef V\n#define V 2"})
    source = '#include "a/v.h"\n#include "b/v.h"\n#include "v.h"' + KERNEL
    assert result(xp, source, options=["-Ia", "-Ib"]) == 1
    assert result(xp, source, options=["-Ib", "-Ia"]) == 2
    write(tmp_path, {"v.h": "#undef V\n#define V 3"})
    assert result(xp, source, options=["-Ib", "-Ia"]) == 3


def test_a_header_beside_the_source_does_not_hide_the_one_that_nvcc_would_take(xp, tmp_path):
    write(tmp_path, {"v.h": "#define V 1", "a/v.h": "#define V 2", "b/w.h": '#include "v.h"'})
    for include in ("<v.h>", "<w.h>"):
        with pytest.raises(errors.ArgumentValueError, match="'v.h' could be .*nvcc would take"):
            wb.kernel(f"#include {include}{KERNEL}", options=["-Ia", "-Ib"])
    assert result(xp, f"#include <v.h>{KERNEL}", options=["-I.", "-Ia"]) == 1


ELSEWHERE = {
    "src/k.cu": '#include "v.h"' + KERNEL,
    "src/v.h": "#define V 111",
    "v.h": "#define V 2",
}


def test_the_working_folder_does_not_hide_a_header_beside_the_source(xp, tmp_path):
    write(tmp_path, ELSEWHERE)
    assert result(xp, "src/k.cu") == 111


@pytest.mark.cpu
@pytest.mark.nvrtc
def test_nor_does_it_for_nvrtc(tmp_path):
    wb.set_device("cpu")
    write(tmp_path, ELSEWHERE)
    assert ", 111;" in wb.kernel("src/k.cu").ptx()


def test_a_pre_include_is_read_anew_on_each_device(xp, tmp_path):
    for value, options in enumerate((["--pre-include=v.h"], ["-include", "v.h"]), start=2):
        write(tmp_path, {"inc/v.h": f"#define V {value}"})
        assert result(xp, DEFAULT + KERNEL, options=["-Iinc", *options]) == value


def test_the_environment_gives_no_headers(xp, tmp_path, monkeypatch):
    write(tmp_path, {"inc/from_cpath.h": ""})
    monkeypatch.setenv("CPATH", str(tmp_path / "inc"))
    assert result(xp, either("__has_include(<from_cpath.h>)") + KERNEL) == 1


def test_a_toolkit_that_is_installed_anew_has_another_stamp(tmp_path):
    write(tmp_path, {"libnvrtc.so": "1", "include/cuda_fp16.h": "1"})
    paths = [str(tmp_path / "libnvrtc.so"), str(tmp_path / "include")]
    stamps = {disk_cache.stamp(paths), disk_cache.stamp(paths)}
    for name in ("libnvrtc.so", "include/cuda_fp16.h"):
        write(tmp_path, {name: "22"})
        stamps.add(disk_cache.stamp(paths))
    assert len(stamps) == 3
