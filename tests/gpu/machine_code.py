"""Checks the sm_90 machine code of a CUDA build. Needs cuobjdump and nvdisasm on PATH.

python -m tests.gpu.machine_code LIBRARY
"""

import re
import subprocess
import sys

# The most registers of each hot kernel in float32. More would leave room for fewer threads.
REGISTERS = {
    r"sum_staged_reads_kernel.*Channels<float": 64,
    r"SumFewChannels<.*Channels<float": 48,
    r"dot_staged_reads_kernel.*Channels<float, true": 56,
    r"write_bucket_keys_kernel.*<float>": 40,
    r"sum_chunks_of_lists_kernel.*Channels<float, true": 72,
    r"Gather<8, .*Channels<float": 72,
    r"Gather<[14], .*Channels<float": 64,
    r"spread_window_gradients_kernel.*Traits<float, 4>": 40,
    r"unpool_within_tiles_kernel.*unsigned int, 4": 56,
    r"gather_group_gradient_kernel.*SumGroups<float": 48,
    r"add_up_lines_kernel.*SumByAxes<float": 40,
    r"search_assignment_kernel.*float>": 80,
}
# These load 16 bytes of something other than features, or give a few sums over all that they load.
MAY_STORE_NARROWLY = (
    r"cub::|BoxGradient|PointGradient|RotatedBox<|PlaceRotated|Channels<[\w: ]+, false>"
    r"|add_up_lines_kernel.*Traits<\w+, 1>"
)


def kernels_of(library):
    """The opcodes of each kernel, by its name."""
    dump = subprocess.check_output(
        ["cuobjdump", "--dump-sass", "--gpu-architecture=sm_90", library]
    )
    text = subprocess.check_output(["c++filt"], input=dump).decode()
    parts = [part.partition("\n") for part in text.split("Function : ")[1:]]
    return {name: re.findall(r"\*/\s+(?:@\S+ )?([A-Z][\w.]*)", code) for name, _, code in parts}


def check_registers(library):
    dump = subprocess.check_output(["cuobjdump", "--dump-resource-usage", library])
    text = subprocess.check_output(["c++filt"], input=dump).decode()
    on_sm_90 = "".join(part for part in text.split("arch = ") if part.startswith("sm_90"))
    usage = re.findall(r"Function (.*):\s+REG:(\d+)", on_sm_90)
    for pattern, most in REGISTERS.items():
        counts = [int(count) for name, count in usage if re.search(pattern, name)]
        assert counts and max(counts) <= most, f"{counts} registers in {pattern}"


def starting(opcodes, *prefixes):
    return [opcode for opcode in opcodes if opcode.startswith(prefixes)]


def main(library):
    kernels = kernels_of(library)
    wide = {
        name: starting(opcodes, "STG")
        for name, opcodes in kernels.items()
        if any(".128" in load for load in starting(opcodes, "LDG"))
        and not re.search(MAY_STORE_NARROWLY, name)
    }
    selecting = [ops for name, ops in kernels.items() if "ranking::Select<float>" in name]
    ranking = [test for ops in selecting for test in starting(ops, "FSETP")]
    assert wide and ranking, "the kernels were not found"

    for name, stores in wide.items():
        narrow = [store for store in stores if ".128" not in store]
        # Beside 16 bytes of float64 values, their argmax is only two int32.
        may_be_narrow = len(stores) // 2 if "Traits<double" in name else 0
        assert len(narrow) <= may_be_narrow, f"a narrow store in {name}"
    for name, opcodes in kernels.items():
        # The toolkit's sine of a huge angle keeps an array there, as does a rotated bin.
        assert "Rotated" in name or not starting(opcodes, "STL"), f"local memory in {name}"
        # It marks a kernel that may start before the last one has ended, as CUB's merge sort does.
        assert not starting(opcodes, "ACQBULK"), f"a programmatic dependent launch in {name}"
        for atomic in starting(opcodes, "ATOM", "RED"):
            # In shared memory, an atomic on a 64-bit integer is a compare-and-swap loop too.
            floating = re.search(r"F(16|32|64)|CAS", atomic) and atomic != "ATOMS.CAST.SPIN.64"
            assert not floating, f"a floating-point atomic in {name}"
    assert all(".FTZ" in test for test in ranking), "subnormals are not flushed"
    check_registers(library)
    print(f"{len(kernels)} kernels passed. {len(wide)} load 16 bytes at a time, and store no less.")


if __name__ == "__main__":
    main(sys.argv[1])
