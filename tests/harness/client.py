"""Talks to the harness program, whose protocol main.cc describes."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[2]
TYPES = ("float16", "bfloat16", "float32", "float64", "int32", "int64", "uint8", "bool")


class Typed(NamedTuple):
    """An array with the type to send it as. A float32 array can stand for bfloat16."""

    array: np.ndarray
    dtype: str


class RawCall(NamedTuple):
    op: str
    inputs: list[Typed]
    attrs: dict
    output_types: list[str]


class Cost(NamedTuple):
    op: str
    attrs: dict
    milliseconds: float
    steps: int  # Of the busiest threads, if the harness was built to count them.


class RefusedError(Exception):
    """The op reported bad input."""


def attr_text(value):
    if isinstance(value, list | tuple):
        return ",".join(map(attr_text, value))
    return str(int(value) if isinstance(value, bool) else value)


def attr_words(attrs):
    return [f"{name}={attr_text(value)}" for name, value in attrs.items()]


def encode(array, dtype):
    if dtype == "bfloat16":
        return (np.asarray(array, np.float32).view(np.uint32) >> 16).astype(np.uint16).tobytes()
    return np.asarray(array).astype(dtype).tobytes()


@dataclass
class Harness:
    command: list
    device: str = "cpu"
    threads: int = 1
    most_blocks: int = 1 << 20  # Only the emulation heeds it.
    misalign: bool = False
    repeats: int = 0
    environment: dict | None = None
    last_cost: Cost | None = field(default=None, init=False)

    def __enter__(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self.environment
        )
        return self

    def __exit__(self, error_type, *_):
        if error_type:
            self.process.kill()
        self.process.communicate()
        # Sanitizers report some findings only through the exit status.
        assert error_type or self.process.returncode == 0, "the harness reported a fault"

    def __call__(self, call: RawCall):
        self._send(call)
        fault, _, rest = self._line(call).partition(" ")
        if fault != "0":
            raise RefusedError(rest)
        milliseconds, steps = rest.split()
        self.last_cost = Cost(call.op, call.attrs, float(milliseconds), int(steps))
        return [self._receive(call, dtype) for dtype in call.output_types]

    def _send(self, call):
        def line(*words):
            self.process.stdin.write(" ".join(map(attr_text, words)).encode() + b"\n")

        settings = self.device, self.threads, self.most_blocks, self.misalign, self.repeats
        line(call.op, *settings, len(call.inputs), *attr_words(call.attrs))
        for array, dtype in call.inputs:
            line(TYPES.index(dtype), np.ndim(array), *np.shape(array))
            self.process.stdin.write(encode(array, dtype))
        line(*map(TYPES.index, call.output_types))
        self.process.stdin.flush()

    def _line(self, call):
        line = self.process.stdout.readline()
        assert line, f"the harness died in {call.op} with {call.attrs}"
        return line.decode().strip()

    def _receive(self, call, dtype):
        shape = [int(length) for length in self._line(call).split()]
        stored = np.dtype("uint16" if dtype == "bfloat16" else dtype)
        data = self.process.stdout.read(int(np.prod(shape)) * stored.itemsize)
        array = np.frombuffer(data, stored).reshape(shape)
        return (array.astype(np.uint32) << 16).view(np.float32) if dtype == "bfloat16" else array
