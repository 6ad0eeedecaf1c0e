workspace(name = "tf_roi_ops")

load("//bazel:repositories.bzl", "local_cuda", "local_tensorflow")

local_tensorflow(name = "local_tensorflow")

local_cuda(name = "local_cuda")
