# Builds the two libraries against the TensorFlow of $PYTHON (by default, python3 on PATH):
#
#   bazel build //:libraries [--define cuda=true]

load("@local_tensorflow//:build_info.bzl", "TF_COPTS", "TF_VERSION")
load("//:cc/flags.bzl", "AVX2", "AVX512", "BASELINE", "COMMON", "HOST")
load("//bazel:cuda.bzl", "cuda_objects")

package(default_visibility = ["//visibility:public"])

config_setting(
    name = "cuda",
    define_values = {"cuda": "true"},
)

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

HEADERS = glob(["cc/**/*.h"])

ADAPTER_SOURCES = glob([
    "cc/kernels/adapters/tensorflow/*.cc",
    "cc/ops/*.cc",
])

ISA_SOURCES = glob(["cc/kernels/**/cpu*.cc"])

# Bazel splits each string into its words.
COPTS = [COMMON, HOST, "-O3"]

[cc_library(
    name = isa,
    srcs = ISA_SOURCES + HEADERS,
    copts = COPTS + [flags],
    linkstatic = True,
    alwayslink = True,
) for isa, flags in [("baseline", BASELINE), ("avx2", AVX2), ("avx512", AVX512)]]

cc_binary(
    name = "libroi_kernels.so",
    srcs = HEADERS + glob(
        ["cc/kernels/**/*.cc"],
        exclude = ["cc/kernels/adapters/**"] + ISA_SOURCES,
    ) + select({
        ":cuda": cuda_objects(glob(["cc/kernels/**/*.cu"]), HEADERS),
        "//conditions:default": [],
    }),
    copts = COPTS,
    additional_linker_inputs = ["cc/exports.lds"],
    linkopts = [
        "-pthread",
        "-Wl,-soname,libroi_kernels.so,--exclude-libs,ALL",
        "-Wl,--version-script=$(location cc/exports.lds)",
    ],
    linkshared = True,
    # Wider instruction sets must come last.
    deps = [":baseline"] + select({
        ":x86_64": [":avx2", ":avx512"],
        "//conditions:default": [],
    }) + select({
        ":cuda": ["@local_cuda//:runtime"],
        "//conditions:default": [],
    }),
)

# TensorFlow's headers are slow to parse, so all sources that need them are compiled as one. The
# handler's headers clash with them.
HANDLER = "cc/kernels/adapters/tensorflow/xla_handler.cc"

genrule(
    name = "joined_adapter",
    srcs = [source for source in ADAPTER_SOURCES if source != HANDLER],
    outs = ["adapter.cc"],
    cmd = "cat $(SRCS) > $@",
)

cc_binary(
    name = "roi_ops-tf%s.so" % TF_VERSION,
    srcs = ["adapter.cc", HANDLER] + HEADERS + [":libroi_kernels.so"],
    copts = TF_COPTS + ["-O1", "-DNDEBUG"],
    linkopts = ["-Wl,-rpath,$$ORIGIN"],
    linkshared = True,
    deps = ["@local_tensorflow//:tensorflow"],
)

# Copy both into tf_roi_ops/.
filegroup(
    name = "libraries",
    srcs = [":libroi_kernels.so", ":roi_ops-tf%s.so" % TF_VERSION],
)
