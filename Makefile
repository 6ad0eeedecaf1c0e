# Tasks for a checkout; `make help` lists them. Each sets up what it needs. The build recipe itself is
# cc/build.mk.

PYTHON ?= python3
VENV ?= .venv
OLDEST ?= .venv-oldest
PEERS ?= .venv-peers
FUZZ_CASES ?= 100000
SEED ?= 0
PORTABLE_SHARE ?= 0.1
CAPABILITIES ?= 90
JAX ?= 0.10.2
OLDEST_ORT := build/oldest-onnxruntime

export TF_CPP_MIN_LOG_LEVEL ?= 2
RUN := $(VENV)/bin/python
# Python compiles the few modules that it imports much sooner than pip compiles them all. It must
# then keep them, which many container images forbid.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := -m pip install --quiet --no-compile
PARALLEL := -n 2 --dist worksteal
SUBMAKE := $(MAKE) --silent -j$(shell nproc)

HARNESS := $(SUBMAKE) -f tests/harness/build.mk harness
EMULATED := $(HARNESS) GPU=emulated
SANITIZED := $(EMULATED) COUNT_STEPS=
ASAN := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1
TSAN := -fsanitize=thread -g1
FAKE := $(CURDIR)/build/fake_gpu
CC_FILES = $(shell find cc tests -name '*.c' -o -name '*.cc' -o -name '*.h' -o -name '*.cu')

.PHONY: build onnxruntime docs help demo test test-slow contexts test-oldest portable lint format wheel release-check bench \
        sweep steps emulate fake-gpu fuzz gpu-check examples cuda bazel clean tools kernels harness \
        asan-harness portable-cases races example-options jax

build: $(VENV)/.ready ## Builds the libraries into tf_roi_ops/
ifneq ($(TF_ROI_OPS_NATIVE),0)
	@nvcc=$$($(RUN) tf_roi_ops/_runtime/nvcc.py) && $(RUN) tf_roi_ops/_runtime/build.py tf_roi_ops "$$nvcc"
endif

# Every instruction set, as the library is for other machines. The copy replaces the file in one step.
onnxruntime: ## Builds the library for ONNX Runtime. Needs micromamba, or its headers in ORT_INCLUDE.
	@$(SUBMAKE) -f cc/build.mk onnxruntime ISA=$(or $(TF_ROI_OPS_ISA),all)
	@cp build/release/libroi_onnxruntime.so tf_roi_ops/onnxruntime.part
	@mv tf_roi_ops/onnxruntime.part tf_roi_ops/libroi_onnxruntime.so

help: ## Lists the targets. Those that run pytest or a benchmark pass ARGS on to it.
	@sed -En 's/^([a-z-]+):.*## /\1\t/p' Makefile | expand -t 16

demo: build ## Pools boxes from a photograph, and times that beside crop_and_resize
	@$(RUN) -m examples.demo

test: build harness ## The quick tests: every case, a cover of them under XLA, and the gradient checks
	$(RUN) -m pytest $(PARALLEL) $(ARGS)

test-slow: build ## The tests that start new processes: workers, fit and reload
	$(RUN) -m pytest $(PARALLEL) -m 'slow and not release' $(ARGS)

# Each program runs once, so LLVM need not optimise it. XLA's own passes still run.
contexts: build ## The rest of the table of contexts: every op in control flow, under XLA and on portable ops
	XLA_FLAGS="--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes" \
	  $(RUN) -m pytest $(PARALLEL) -m contexts tests/contexts $(ARGS)

# pytest's own script and --import-mode keep the checkout's package from hiding the installed one.
test-oldest: $(OLDEST)/.ready ## Installs with pip beside the oldest TensorFlow and Keras, and tests that
	TF_ROI_OPS_ONNXRUNTIME=1 $(OLDEST)/bin/python $(INSTALL) --no-deps --force-reinstall .
	$(OLDEST)/bin/python -I -m tf_roi_ops
	$(OLDEST)/bin/python -I -c 'import ctypes, tf_roi_ops; ctypes.CDLL(tf_roi_ops.onnxruntime_library())'
	$(OLDEST)/bin/pytest --import-mode=append $(PARALLEL) -m 'not (slow or release or contexts or tutorial or harness)' $(ARGS)

portable: build $(VENV)/.export portable-cases ## The cases on portable ops, and exported files in their runtimes
ifneq ($(TF_ROI_OPS_NATIVE),0)
	@$(MAKE) --no-print-directory onnxruntime $(OLDEST_ORT)/.ready
	$(RUN) -m pytest $(PARALLEL) tests/export $(ARGS)
endif

# JAX has a folder of its own, as TensorFlow imports it wherever it finds it.
jax: build build/jax-$(JAX)/.ready ## The functions and layers under JAX, of the version in JAX
	$(WITH_JAX) KERAS_BACKEND=jax XLA_FLAGS=--xla_backend_optimization_level=0 \
	  $(RUN) -m pytest $(PARALLEL) tests/jax_adapter $(ARGS)
	$(WITH_JAX) $(RUN) -m tf_roi_ops | grep "on JAX: passed"
WITH_JAX := PYTHONPATH="$(CURDIR)/build/jax-$(JAX)" TF_ROI_OPS_CACHE=build/cache

examples: build $(VENV)/.export ## Runs each example for a few steps
	$(RUN) -m examples.demo
	$(RUN) -m examples.upright
	$(RUN) -m examples.segnet --epochs 1
	$(RUN) -m pytest -m tutorial tests/examples
	$(RUN) -m examples.faster_rcnn $(BRIEF)
	$(RUN) -m examples.mask_rcnn $(BRIEF)
	$(RUN) -m examples.detr $(BRIEF) --export onnx

example-options: build $(VENV)/.export ## Runs the detector's other options likewise
	$(RUN) -m examples.faster_rcnn $(BRIEF) --deformable --quantize int8
	$(RUN) -m examples.faster_rcnn $(BRIEF) --no-xla --pooling roi_pool
	$(RUN) -m examples.faster_rcnn $(BRIEF) --no-xla --pooling ps_roi_pool
	$(RUN) -m examples.mask_rcnn $(BRIEF) --backbone timm/resnet50.a1_in1k --export tf_saved_model
	$(RUN) -m examples.yolo $(BRIEF) --export onnx --onnx-ops standard
BRIEF := --steps 5 --size 64 64

lint: $(VENV)/.lint ## Checks formatting, lint and types
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	@$(VENV)/bin/clang-format --dry-run --Werror $(CC_FILES)
	$(VENV)/bin/mypy

format: $(VENV)/.lint ## Formats Python, C++ and CUDA
	$(VENV)/bin/ruff check --fix-only --quiet .
	$(VENV)/bin/ruff format .
	@$(VENV)/bin/clang-format -i $(CC_FILES)

# mkdocstrings needs ruff to wrap long signatures.
docs: $(VENV)/.docs $(VENV)/.lint ## Builds the manual as a site in out/site
	NO_MKDOCS_2_WARNING=1 PATH="$(CURDIR)/$(VENV)/bin:$$PATH" mkdocs build --strict

wheel: ## Builds and checks a manylinux wheel in dist/. Needs micromamba.
	PYTHON=$(PYTHON) .ci/wheel

release-check: ## All that .ci/run leaves out
	.ci/release-check

bench: ## Times each workload beside its peers. ARGS may name workloads.
sweep: ## Times the ops over many sizes and types
bench sweep: build $(PEERS)/.ready
	@$(RUN) -m benchmarks.$@ --peers $(PEERS)/bin/python $(ARGS)

steps: $(VENV)/.ready ## Counts the work of the busiest GPU thread. ARGS may name workloads.
	@$(EMULATED)
	@$(RUN) -m benchmarks.steps build/release/emulated/harness $(ARGS)

emulate: asan-harness $(VENV)/.ready ## Runs the CUDA kernels on the CPU, under AddressSanitizer and UBSan
	$(RUN) -m tests.harness.check $(ASAN_ARGS) build/asan/emulated/harness

# ThreadSanitizer cannot cope with wide address randomisation.
races: harness $(VENV)/.ready ## The same under ThreadSanitizer. Run it after changing a CUDA kernel.
	@$(SANITIZED) OUT=build/tsan CPU_FROM=build/release OPTIMIZE=-O1 CXXFLAGS='$(TSAN)' LDFLAGS='$(TSAN)'
	$(RUN) -m tests.harness.check --once setarch -R build/tsan/emulated/harness

fake-gpu: build $(VENV)/.ptxas ## Runs TensorFlow on two fake GPUs
	@$(SUBMAKE) -f tests/gpu/fake_driver/build.mk fake-gpu \
	  OUT=build/fake_gpu/objects CPU_FROM=build/release OPTIMIZE=-O1 COUNT_STEPS= \
	  HEADERS="$$($(RUN) -c 'import tensorflow as tf; print(tf.sysconfig.get_include())')/external"
	PYTHONPATH="$(FAKE)" LD_LIBRARY_PATH="$(FAKE)/lib" TF_CPP_MIN_LOG_LEVEL=3 \
	  $(VENV)/bin/pytest --import-mode=append $(PARALLEL) tests/gpu/fake_driver $(ARGS)

fuzz: build asan-harness ## Makes FUZZ_CASES hostile calls, from SEED
	$(RUN) -m tests.fuzz --cases $(FUZZ_CASES) --seed $(SEED) --portable-share $(PORTABLE_SHARE) $(ARGS) \
	  build/asan/emulated/harness

cuda: kernels $(VENV)/.ready build/sass/.ready ## Compiles the CUDA kernels, and checks their machine code
	@nvcc=$$(TF_ROI_OPS_CUDA=1 $(RUN) tf_roi_ops/_runtime/nvcc.py) && $(SUBMAKE) -f cc/build.mk kernels \
	  OUT=build/checked CPU_FROM=build/release GPU=cuda NVCC="$$nvcc" \
	  CUDA_ARCHS='$(foreach sm,$(CAPABILITIES),-gencode=arch=compute_$(sm),code=sm_$(sm))' \
	  NVCCFLAGS=-Xptxas=--warn-on-spills,--warning-as-error
ifneq ($(filter 90,$(CAPABILITIES)),)
	PATH="$(CURDIR)/build/sass/nvidia/cu13/bin:$$PATH" \
	  $(RUN) -m tests.gpu.machine_code build/checked/cuda/libroi_kernels.so
endif

gpu-check: ## Checks and times the kernels on a real GPU. GPU=emulated rehearses it.
	$(PYTHON) -m tests.gpu_check $(if $(filter emulated,$(GPU)),--rehearse) $(ARGS)

bazel: $(VENV)/.ready ## Builds with Bazel, and runs the self-check. Needs micromamba.
	.ci/bazel $(ARGS)

clean: ## Removes all that was built
	rm -rf build dist out tf_roi_ops/*.so

# What the targets above share.

kernels:
	@$(SUBMAKE) -f cc/build.mk kernels

harness:
	@$(HARNESS)

portable-cases: $(VENV)/.ready
	TF_ROI_OPS_NATIVE=0 $(RUN) -m pytest $(PARALLEL) tests/portable $(ARGS)

# Unoptimised, as that compiles five times sooner.
asan-harness:
	@$(SANITIZED) OUT=build/asan ISA=all OPTIMIZE=-O0 CXXFLAGS='$(ASAN)' LDFLAGS='$(ASAN)'

# Everything that goes into $(VENV), for a caller that then runs several targets at once.
tools: $(VENV)/.docs $(VENV)/.lint $(VENV)/.export $(VENV)/.ptxas

$(VENV)/.ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(RUN) $(INSTALL) -r $<
	@touch $@

$(VENV)/.lint: PACKAGES := ruff==0.17.8 mypy==2.5.0 clang-format==23.1.5
$(VENV)/.export: PACKAGES := 'tf2onnx==1.17.*' onnxruntime 'ai-edge-quantizer==0.10.*'
$(VENV)/.docs: PACKAGES := 'mkdocs<2' mkdocs-material mkdocstrings-python
# XLA needs the ptxas that `tensorflow[and-cuda]` brings.
$(VENV)/.ptxas: PACKAGES := nvidia-cuda-nvcc-cu12
# OpenVINO's other dependency is its telemetry.
$(VENV)/.openvino: PACKAGES := --no-deps openvino
$(VENV)/.export: $(VENV)/.openvino
$(VENV)/.lint $(VENV)/.export $(VENV)/.openvino $(VENV)/.docs $(VENV)/.ptxas: $(VENV)/.ready Makefile
	$(RUN) $(INSTALL) $(PACKAGES)
	@touch $@

$(OLDEST_ORT)/.ready: Makefile | $(VENV)/.ready
	$(RUN) $(INSTALL) --no-deps --upgrade --target $(@D) onnxruntime==1.18.0 'numpy<2'
	@touch $@

build/jax-%/.ready: | $(VENV)/.ready
	$(RUN) $(INSTALL) --no-deps --upgrade --target $(@D) jax==$* jaxlib==$* optax
	@touch $@

build/sass/.ready: | $(VENV)/.ready
	$(RUN) $(INSTALL) --upgrade --target $(@D) nvidia-cuda-cuobjdump==13.5.76 nvidia-cuda-nvdisasm==13.5.76
	@touch $@

$(OLDEST)/.ready: requirements-dev.txt Makefile
	$(PYTHON) -m venv $(OLDEST)
	$(OLDEST)/bin/python $(INSTALL) -r $< tensorflow==2.20.0 keras==3.10.0
	@touch $@

$(PEERS)/.ready: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python $(INSTALL) -r $<
	$(PEERS)/bin/python $(INSTALL) --no-deps openvino
	@touch $@
