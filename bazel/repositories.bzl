"""Repository rules that find the installed TensorFlow and CUDA toolkit."""

_ASK_TENSORFLOW = """
import json, tensorflow as tf
flags = [flag for flag in tf.sysconfig.get_compile_flags() if not flag.startswith("-I")]
print(json.dumps([tf.__version__, tf.sysconfig.get_include(), tf.sysconfig.get_lib(), flags]))
"""

_TENSORFLOW_BUILD = """
cc_library(
    name = "tensorflow",
    srcs = glob(["*.so.2"]),
    textual_hdrs = glob(["include/**"]),
    includes = ["include", "include/external/highwayhash", "include/external/farmhash_archive/src"],
    visibility = ["//visibility:public"],
)
"""

_CUDA_BUILD = """
exports_files(["nvcc"])

cc_library(
    name = "runtime",
    srcs = ["libcudart_static.a"],
    linkopts = ["-ldl", "-lrt"],
    visibility = ["//visibility:public"],
)
"""

def _local_tensorflow(ctx):
    python = ctx.os.environ.get("PYTHON", "python3")
    answer = ctx.execute([python, "-c", _ASK_TENSORFLOW])
    if answer.return_code:
        fail("%s cannot import TensorFlow. Set PYTHON to one that can.\n%s" % (python, answer.stderr))
    version, include, lib, flags = json.decode(answer.stdout.splitlines()[-1])
    ctx.watch(lib + "/__init__.py")  # An upgrade must run this rule again.
    ctx.symlink(include, "include")
    for name in ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2"]:
        ctx.symlink(lib + "/" + name, name)
    ctx.file("BUILD", _TENSORFLOW_BUILD)
    ctx.file("build_info.bzl", "TF_VERSION = %r\nTF_COPTS = %r\n" % (version, flags))

def _local_cuda(ctx):
    nvcc = ctx.os.environ.get("NVCC") or ctx.which("nvcc")
    if not nvcc:
        fail("--define cuda=true needs nvcc 12 or 13. Put it on PATH, or set NVCC to its path.")
    steps = ctx.execute([nvcc, "--dryrun", "-o", "probe", "probe.cu"]).stderr
    top = steps.split("#$ TOP=")[1].splitlines()[0]
    found = [ctx.path("%s/%s/libcudart_static.a" % (top, lib)) for lib in ["lib64", "lib"]]
    ctx.symlink([path for path in found if path.exists][0], "libcudart_static.a")
    ctx.file("nvcc", "#!/bin/sh\nexec '%s' \"$@\"\n" % nvcc, executable = True)
    ctx.file("BUILD", _CUDA_BUILD)

local_tensorflow = repository_rule(_local_tensorflow, environ = ["PYTHON", "PATH"], local = True)
local_cuda = repository_rule(_local_cuda, environ = ["NVCC", "PATH"], local = True)
