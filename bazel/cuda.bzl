"""Compiles .cu files with nvcc."""

load("//:cc/flags.bzl", "COMMON", "CUDA")

def _code_for(capabilities):
    return " ".join(["-gencode=arch=compute_%d,code=sm_%d" % (sm, sm) for sm in capabilities])

_FLAGS = [
    COMMON,
    CUDA,
    "-gencode=arch=compute_90,code=compute_90",
    "$$($(location @local_cuda//:nvcc) --list-gpu-code | grep -qx sm_60 && echo %s || echo %s)" %
    (_code_for([60, 70, 80, 90]), _code_for([75, 80, 90])),
    "$$($(location @local_cuda//:nvcc) --list-gpu-code | grep -qx sm_120 && echo %s)" %
    _code_for([100, 120]),
]

def cuda_objects(sources, headers):
    """Declares an object file for each source, and returns their names."""
    objects = [source + ".pic.o" for source in sources]
    for source, out in zip(sources, objects):
        native.genrule(
            name = "nvcc_" + source,
            srcs = [source] + headers,
            outs = [out],
            tools = ["@local_cuda//:nvcc"],
            cmd = "$(location @local_cuda//:nvcc) %s -c $(location %s) -o $@" % (" ".join(_FLAGS), source),
            tags = ["manual"],
        )
    return objects
