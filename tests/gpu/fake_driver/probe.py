"""Reads what the fake driver and watcher.cc have seen."""

import contextlib
import ctypes
import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import tensorflow as tf

from tf_roi_ops._runtime.loader import library

watcher = library.kernels
HOST = -1
watcher.fake_take_notes.restype = watcher.fake_op_names.restype = ctypes.c_char_p
ALL_OPS = set(watcher.fake_op_names().decode().split())


class Run(NamedTuple):
    op: str
    stream: int
    current_device: int
    pointer_devices: set  # Of its inputs, outputs and scratch.


@dataclass
class Seen:
    runs: list = field(default_factory=list)
    bytes_to_host: int = 0

    @property
    def ops(self):
        return {run.op for run in self.runs}

    @property
    def devices(self):
        return {run.current_device for run in self.runs}


def counter(name):
    return ctypes.c_int64.in_dll(watcher, f"fake_{name}").value


@functools.cache
def compute_stream(device):
    """The stream of TensorFlow's own kernels, with which ours must keep in order."""
    with tf.device(f"/GPU:{device}"):
        tf.constant([1.0, 2.0]) * 2
    stream = counter("stream_of_last_kernel")
    assert ctypes.c_int.from_address(stream).value == device
    return stream


@contextlib.contextmanager
def watching():
    """Checks that each op had all that a real launch needs, and yields what happened."""
    seen, before = Seen(), counter("bytes_to_host")
    watcher.fake_take_notes()
    yield seen
    seen.bytes_to_host = counter("bytes_to_host") - before
    for line in watcher.fake_take_notes().decode().splitlines():
        op, stream, current, *pointers = line.split()
        seen.runs.append(Run(op, int(stream), int(current), set(map(int, pointers))))
    for run in seen.runs:
        assert run.current_device != HOST, f"{run.op} ran on the host"
        assert run.stream == compute_stream(run.current_device), f"{run.op} had the wrong stream"
        assert run.pointer_devices <= {run.current_device}, f"{run.op} had memory from elsewhere"
