"""Reads an x86-64 library's machine code: which functions can be reached, and what each needs."""

import bisect
import re
import subprocess
from dataclasses import dataclass

BASELINE, AVX2, AVX512 = range(3)

# In 64-bit code, the first bytes c4 and c5 start a VEX instruction and 62 an EVEX one.
_NEEDS_AVX = re.compile(r":\t(6[457] )*c[45] ")
_NEEDS_AVX512 = re.compile(r":\t(6[457] )*62 |%k[0-7]")
# A kernel's overload for an instruction set. It is called only on a CPU that has the set.
_ENTRY_POINT = re.compile(r"roi::\w+\(roi::(Avx2|Avx512)[,)]")


@dataclass
class Function:
    name: str
    needs: int  # The widest instruction set in its code.
    mentions: set[int]  # The addresses that it calls, jumps to or takes.

    @property
    def guarded_by(self):
        entry = _ENTRY_POINT.match(self.name)
        return {"Avx2": AVX2, "Avx512": AVX512}[entry[1]] if entry else BASELINE


class CallGraph:
    def __init__(self, library):
        def objdump(*options):
            return subprocess.check_output(["objdump", *options, library], text=True)

        parts = re.split(r"\n([0-9a-f]{16}) <(.*)>:\n", objdump("-dC", "--insn-width=16"))
        self.functions = {}
        for start, name, code in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            needs = AVX512 if _NEEDS_AVX512.search(code) else int(bool(_NEEDS_AVX.search(code)))
            self.functions[int(start, 16)] = Function(name, needs, _found(r" (\w+) <", code))
        self._starts = sorted(self.functions)
        self._end = max(_found(r"(?m)^ *(\w+):\t", parts[-1]))
        # The roots are what is exported, and what data points to, such as static constructors. A
        # virtual function is reached only through code that mentions its class's table.
        self._roots = _found(r"(?m)^(\w+) .* DF \.text", objdump("-T"))
        symbols = _pairs(r"(?m)^(\w+) .*\t(\w+) .* _ZTV", objdump("-t"))
        self._tables = {range(start, start + size): set() for start, size in symbols}
        for place, target in _pairs(r"(?m)^(\w+) \w+RELATIVE +\*ABS\*\+0x(\w+)", objdump("-R")):
            self._table_at(place, default=self._roots).add(target)

    def _table_at(self, address, default):
        return next((table for span, table in self._tables.items() if address in span), default)

    def reachable_on(self, cpu):
        reached, waiting = {}, list(self._roots)
        while waiting:
            address = waiting.pop()
            if not self._starts[0] <= address <= self._end:
                waiting += [entry for entry in self._table_at(address, ()) if entry <= self._end]
                continue
            start = self._starts[bisect.bisect_right(self._starts, address) - 1]
            function = self.functions[start]
            if start not in reached and function.guarded_by <= cpu:
                reached[start] = function
                waiting += function.mentions
        return list(reached.values())

    def illegal_on(self, cpu):
        return [function.name for function in self.reachable_on(cpu) if function.needs > cpu]


def _found(pattern, text):
    return {int(number, 16) for number in re.findall(pattern, text)}


def _pairs(pattern, text):
    return [(int(first, 16), int(second, 16)) for first, second in re.findall(pattern, text)]
