"""The kiln command, run as a user runs it, on files that NumPy writes and reads."""

import io
import os
import pickle
import platform
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

KILN = os.environ["KILN_COMMAND"]
TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="has no x86 back end")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KILN_TARGET", raising=False)


def kiln(*words):
    done = subprocess.run([KILN, *words], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def refusal(*words, status=1):
    done = subprocess.run([KILN, *words], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.startswith("kiln: ")
    return done.stderr


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version=version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def with_type(descr):
    return with_header(f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}")


def copied(data):
    Path("x.npy").write_bytes(data)
    kiln("run", "x", "x=x.npy", "-o", "y.npy")
    return Path("y.npy").read_bytes()


def test_softmax_of_attention_scores_agrees_with_numpy():
    x = np.random.default_rng(0).standard_normal((12, 512, 512), np.float32) * 8
    mask = np.triu(np.full((512, 512), -np.inf, np.float32), 1)
    np.save("x.npy", x)
    np.save("mask.npy", mask)
    words = ["x=x.npy", "mask=mask.npy", "-o", "y.npy", "--threads", "2"]
    kiln("run", "softmax(x * 0.125 + mask)", *words)
    e = np.exp(x.astype(np.float64) * 0.125 + mask)
    np.testing.assert_allclose(np.load("y.npy"), e / e.sum(-1, keepdims=True), rtol=2e-6)


@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("code", TYPES)
def test_reads_every_type(code, byte_order):
    x = (np.arange(12).reshape(3, 4) * 11).astype(code)
    y = np.load(io.BytesIO(copied(npy(x.astype(byte_order + code)))))
    np.testing.assert_array_equal(y, x, strict=True)


def test_reads_each_spelling_of_a_type_as_numpy_does():
    codes = [*TYPES, "b1", "f04", *np.typecodes["All"]]
    spellings = [order + code for order in ["", *"<>=|"] for code in codes] + [*np.sctypeDict]
    numbers = [s for s in spellings if s != "a" and np.dtype(s).newbyteorder("=") in TYPES]
    assert {"f4", "<f", "float32", ">H", "uintp"} <= {*numbers}
    for spelling in numbers:
        data = with_type(spelling) + np.array([-2, 0, 99]).astype(spelling).tobytes()
        x = np.load(io.BytesIO(data))
        assert copied(data) == copied(npy(x.astype(x.dtype.newbyteorder("=")))), spelling


@pytest.mark.parametrize("spelling", ["<V2", ">V2", "|V2", "V2", "bfloat16"])
def test_reads_two_raw_bytes_as_bfloat16(spelling):
    bits = np.array([0xBFC0, 0, 0x4000], ">u2" if spelling[0] == ">" else "u2")
    Path("x.npy").write_bytes(with_type(spelling) + bits.tobytes())
    assert kiln("run", "x", "x=x.npy") == "bf16 3\n[-1.5, 0, 2]\n"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (2, 0, 3), (2, 3, 4), (1, 2) * 4])
def test_reads_every_version_and_shape_in_fortran_order(shape, version):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape).T
    np.testing.assert_array_equal(np.load(io.BytesIO(copied(npy(x, version)))), x, strict=True)


def test_bfloat16_goes_through_files_as_ml_dtypes_saves_it():
    kiln("run", "x.astype(bf16)", "x=-1.5", "-o", "y.npy")
    assert b"'<V2'" in Path("y.npy").read_bytes()
    assert np.load("y.npy").view(np.uint16) == 0xBFC0
    assert kiln("run", "x", "x=y.npy") == "bf16\n-1.5\n"


@pytest.mark.parametrize("spelling", ["<c8", ">c8", "<c16", ">D", "complex64"])
def test_complex_numbers_go_through_files(spelling):
    x = np.array([1 + 2j, -0.5j]).astype(spelling)
    Path("x.npy").write_bytes(npy(x))
    kiln("run", "x * 1j", "x=x.npy", "-o", "y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), x * 1j, strict=True)
    assert kiln("run", "x + 1", "x=x.npy") == f"c{8 * x.itemsize} 2\n[2+2j, 1-0.5j]\n"


def test_reads_from_a_pipe_and_writes_to_one():
    words = [KILN, "run", "x * 2", "x=/dev/stdin", "-o", "/dev/stdout"]
    data = subprocess.run(words, input=npy(np.arange(3)), capture_output=True, check=True).stdout
    assert np.load(io.BytesIO(data)).tolist() == [0, 2, 4]


GOOD = npy(np.ones(4, np.float32))
BAD_FILES = [
    (b"", "empty"),
    (GOOD[:4], "truncated"),
    (GOOD[:40], "truncated"),
    (GOOD[:-1], "takes 16 bytes, and 15 follow"),
    (GOOD + GOOD, "several arrays"),
    (GOOD[:6] + b"\4" + GOOD[7:], "version 4.0"),
    (b"1,2,3\n4,5,6\n", "not a .npy file"),
    (b"PK\3\4" + bytes(30), "zip archive"),
    (pickle.dumps(np.ones(3)), "pickle"),
    (npy(np.array([{}])), "pickled"),
    (npy(np.ones(2, np.clongdouble)), "no type"),
    (npy(np.array(["a"])), "strings"),
    (npy(np.zeros(2, "M8[s]")), "dates"),
    (npy(np.zeros(2, "V4")), "no type"),
    (with_type("<float32"), 'no type for its elements, "<float32"'),
    (with_type("f4x"), "no type"),
    (with_type("\x1b[2J"), r'"\x1b[2J"'),
    (with_type(""), "no type"),
    (with_type("c"), "strings"),
    (with_type("object"), "pickled"),
    (npy(np.zeros(2, [("a", "f4")])), "records"),
    (npy(np.ones((1,) * 9)), "9 axes"),
    (with_header("{'descr': '<f4'}"), "damaged"),
    (with_shape("(-1,)"), "damaged"),
    (with_shape((2**40,)), "truncated"),
    (with_shape((2**40, 2**40)), "too large"),
]


@pytest.mark.parametrize(("data", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES])
def test_names_what_is_wrong_with_a_file(data, cause):
    Path("x.npy").write_bytes(data)
    message = refusal("run", "x", "x=x.npy")
    assert "x.npy" in message
    assert cause in message


@pytest.mark.parametrize(
    "words",
    [
        ["x +", "x=1", "-o", "y.npy"],
        ["x[i]", "x=f32:2", "i=i32:50", "-o", "y.npy"],
        ["x, x + 1", "x=1", "-o", "y.npy"],
        ["x, x + 1", "x=1", "-o", "y.npy", "-o", "missing/z.npy"],
        ["x, x + 1", "x=1", "-o", "y.npy", "-o", "./y.npy"],
        ["x, x + 1", "x=1", "-o", "y.npy", "-o", "."],
        ["x, x + 1", "x=1", "-o", "y.npy", "-o", "/dev/full"],
    ],
)
def test_a_failed_run_changes_no_file(words):
    Path("y.npy").write_text("precious")
    refusal("run", *words)
    assert os.listdir() == ["y.npy"]
    assert Path("y.npy").read_text() == "precious"


def test_an_output_may_replace_an_input_and_keeps_its_link_and_mode():
    np.save("x.npy", np.arange(3))
    Path("x.npy").chmod(0o640)
    Path("link.npy").symlink_to("x.npy")
    kiln("run", "x + 1, sum(x)", "-o", "link.npy", "x=x.npy", "-o", "sum.npy")
    assert (np.load("x.npy").tolist(), np.load("sum.npy")) == ([1, 2, 3], 3)
    assert Path("link.npy").is_symlink()
    assert Path("x.npy").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("words", "printed"),
    [
        (["arange(4).reshape(2, 2) * s", "s=0.5"], "f32 2x2\n[[0, 0.5],\n [1, 1.5]]\n"),
        (["arange(2000)"], "i32 2000\n[0, 1, 2, ..., 1997, 1998, 1999]\n"),
        (["a - b, a < b", "b=-2", "a=+1"], "i32\n3\nbool\nFalse\n"),
        (["x.astype(f16), y.astype(f16)", "x=-0.1", "y=1e9"], "f16\n-0.099976\nf16\ninf\n"),
        (["-floor(x)", "x=1.5"], "f32\n-1\n"),
        (["where(c, x, 0)", "c=True", "x=-inf"], "f32\n-inf\n"),
        (["x", "x=u8:0x3"], "u8 0x3\n[]\n"),
        (["all(x == x[0])", "x=f32:4x3:0,-2"], "bool\nTrue\n"),
    ],
)
def test_prints_results(words, printed):
    assert kiln("run", *words) == printed


@pytest.mark.parametrize("name", ["f16", "f32", "f64", "bf16"])
def test_fills_each_operand_with_its_own_repeatable_values(name):
    words = ["stack([x, y]).astype(f64)", f"x={name}:500", f"y={name}:500", "-o"]
    kiln("run", *words, "first.npy")
    kiln("run", *words, "second.npy")
    x, y = values = np.load("first.npy")
    np.testing.assert_array_equal(values, np.load("second.npy"))
    assert -1 <= values.min() < -0.9
    assert 0.9 < values.max() < 1
    assert np.mean(x == y) < 0.1


@pytest.mark.parametrize("text", ["y = x + 1\ny * 2\n", "\ufeff\ty = x + 1  # é\r\n\r\ny * 2"])
def test_reads_a_kernel_from_a_file(text):
    Path("kernel.txt").write_bytes(text.encode())
    assert kiln("run", "-f", "kernel.txt", "x=2") == "i32\n6\n"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["x + y", "x=1"], "y has no value"),
        (["x", "x=1", "z=1"], 'no input "z"'),
        (["x", "x=1", "x=2"], "twice"),
        (["x", "+", "y"], "quote"),
        (["x", "x=gone.npy"], "No such file"),
        (["x", "x=0,5"], "NAME=NUMBER"),
        (["x", "x=99999999999999999999"], "does not fit i64"),
        (["x", "x=f33:4"], "f32"),
        (["x", "x=f32:4,4"], "64x1000"),
        (["x", "x=f32:-4"], "negative"),
        (["x", "x=f32:4x4:1"], "one stride for each"),
        (["x", "x=f32:9999999999x9999999999"], "too large"),
        (["x", "x=1", "--target", "gpu"], "fallback"),
        (["x", "x=1", "--accuracy", "best"], "precise"),
        (["x", "x=1", "-o", ""], "name of an output file is empty"),
        (["-f", "gone.txt"], "No such file"),
        (["-f", "/dev/zero"], "1 MB"),
    ],
)
def test_names_what_is_wrong_with_an_argument(words, cause):
    assert cause in refusal("run", *words)


@pytest.mark.parametrize("words", [[], ["frobnicate"], ["run"], ["dump", "x", "--fast"]])
def test_misuse_has_its_own_status(words):
    assert "--help" in refusal(*words, status=2)


def test_help_is_about_the_subcommand():
    assert "--emit" in kiln("dump", "--help")


def test_info_says_which_targets_run():
    report = dict(line.split(maxsplit=1) for line in kiln("info").splitlines())
    assert report[report["default"]] == "usable"
    for target in ["avx512", "avx2", "llvm", "fallback", "cuda"]:
        words = ["run", "x + 1", "x=1", "--target", target]
        if report[target] == "usable":
            assert kiln(*words) == "i32\n2\n"
        else:
            assert report[target].removeprefix("unusable: ") in refusal(*words)


def test_ptx_needs_no_card():
    assert ".target sm_75" in kiln("dump", "x + 1", "x=f32:100", "--emit", "ptx")
    assert "ask for its ptx" in refusal("dump", "x + 1", "x=f32:100", "--target", "cuda")


@pytest.mark.skipif("KILN_STANDIN_FILE" not in os.environ, reason="has no stand-in for the driver")
def test_a_card_is_listed_and_runs_kernels(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(Path(os.environ["KILN_STANDIN_FILE"]).parent))
    monkeypatch.setenv("CUDA_STANDIN_ARCH", "sm_75")
    monkeypatch.setenv("CUDA_STANDIN_DEVICES", "2")
    assert "device 1  Tesla T4, sm_75, 15.0 GiB\n" in kiln("info")
    words = ["max(x, 0) + n", "x=i16:5x7:1,-9", "n=3"]
    assert kiln("run", *words, "--target", "cuda") == kiln("run", *words)
    report = kiln("bench", *words, "--target", "cuda")
    assert "Tesla T4" in report and "(70 bytes read, 14 written)" in report


def test_bench_counts_each_byte_once():
    text = kiln("bench", "x + b", "x=f32:64x1000", "b=f32:64x1000:0,1", "--threads", "1")
    report = dict(line.split(maxsplit=1) for line in text.splitlines())
    assert list(report) == ["target", "compile", "call", "traffic", "limit"]
    assert "260000 bytes read, 256000 written" in report["traffic"]


@on_x86
@pytest.mark.parametrize("target", ["avx2", "avx512"])
@pytest.mark.parametrize(
    "words",
    [
        ["softmax(x * 0.125 + mask)", "x=f32:12x512x512", "mask=f32:512x512"],
        ["argmax(x, 0), var(x, -1)", "x=f64:100x37"],
        ["x.T + y // 7", "x=u8:33x65", "y=i16:65x33"],
        ["sin(x[i]).astype(f16)", "x=bf16:100", "i=i64:77"],
    ],
)
def test_clang_assembles_the_dump(words, target):
    clang = shutil.which("clang-19") or shutil.which("clang") or pytest.skip("needs clang")
    Path("kernel.s").write_text(kiln("dump", *words, "--target", target))
    subprocess.run([clang, "-Werror", "-c", "-x", "assembler", "kernel.s"], check=True)
    assert Path("kernel.o").stat().st_size > 0
