"""The contenders written in C++, each built for this CPU when it is first needed."""

import ctypes
import functools
import os
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from ctypes import c_int64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from workload import Arrays, Workload, f32, page_aligned

CACHE_LINE = 64


@functools.cache
def library(name: str, *link_flags: str) -> ctypes.CDLL:
    """Builds NAME.cpp. Packages in this Python's environment come before the system's."""
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O3", "-march=native", "-fopenmp"]
    for prefix in (sys.prefix, f"{sysconfig.get_path('platlib')}/cmeel.prefix"):
        command += [f"-isystem{prefix}/include", f"-isystem{prefix}/include/eigen3"]
        command += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    command += ["-idirafter/usr/include/eigen3", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        command += [str(Path(__file__).with_name(f"{name}.cpp")), "-o", f"{folder}/{name}.so"]
        build = subprocess.run([*command, *link_flags], capture_output=True, text=True)
        if build.returncode != 0:
            errors = [line for line in build.stderr.splitlines() if "error" in line]
            raise ImportError(f"{name}.cpp does not build: {errors[0] if errors else build.stderr}")
        try:
            return ctypes.CDLL(f"{folder}/{name}.so")
        except OSError as error:
            raise ImportError(error) from error


def primitive_call(function: Any, name: str, x: np.ndarray, *first: Any) -> Callable[[], Any]:
    out = page_aligned(np.zeros(() if name in ("sum", "max") else x.shape, f32))
    arguments = (*first, c_void_p(x.ctypes.data), c_void_p(out.ctypes.data))

    def call() -> np.ndarray:
        function(*arguments)
        return out

    return call


def onednn(workload: Workload, inputs: Arrays, threads: int) -> Callable[[], Any] | None:
    if workload.primitive is None:
        return None
    (name, axis), x, built = workload.primitive, inputs["x"], library("onednn", "-ldnnl")
    built.create.restype = c_void_p
    primitive = built.create(name.encode(), x.ndim, (c_int64 * x.ndim)(*x.shape), axis)
    return primitive_call(built.run, name, x, c_void_p(primitive))


def eigen(workload: Workload, inputs: Arrays, threads: int) -> Callable[[], Any] | None:
    if workload.primitive is None:
        return None
    (name, axis), x = workload.primitive, inputs["x"]
    if axis != x.ndim - 1:
        return None
    rows, length = c_int64(x.size // x.shape[-1]), c_int64(x.shape[-1])
    return primitive_call(getattr(library("eigen"), f"run_{name}"), name, x, rows, length)


def move_bytes(read: int, written: int, streaming: bool, threads: int) -> Callable[[], Any]:
    """Moves as many bytes as a workload must, and computes nothing."""
    buffers = [page_aligned(np.ones(size + CACHE_LINE, np.uint8)) for size in (read, written)]
    source, destination = (c_void_p(buffer.ctypes.data) for buffer in buffers)
    reads, writes = c_int64(read // CACHE_LINE), c_int64(written // CACHE_LINE)
    move = library("limit").move_lines

    def call() -> list[np.ndarray]:
        move(source, reads, destination, writes, streaming, threads)
        return buffers

    return call
