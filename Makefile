# Tasks for a checkout. Each sets up what it needs. The build recipe itself is cc/build.mk.

PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers
RUN := TF_CPP_MIN_LOG_LEVEL=2 $(VENV)/bin/python
FUZZ_CASES ?= 100000
SEED ?= 0

# Without a GPU nothing here could run CUDA kernels, so do not wait for nvcc unless asked to.
ifeq ($(shell nvidia-smi -L 2>/dev/null | grep '^GPU'),)
export TF_ROI_OPS_CUDA ?= 0
endif

HARNESS := $(MAKE) --silent -f tests/harness/build.mk -j$(shell nproc) harness
EMULATED := $(HARNESS) GPU=emulated
SANITIZED := $(EMULATED) COUNT_STEPS=
ASAN := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -g1
TSAN := -fsanitize=thread -g1
STAND_IN := $(CURDIR)/build/stand_in_gpu

.PHONY: build test portable demo bench sweep emulate steps stand-in fuzz gpu-check asan-harness clean

build: $(VENV)/.ready
	@nvcc=$$($(RUN) tf_roi_ops/_nvcc.py) && $(RUN) tf_roi_ops/_build.py tf_roi_ops "$$nvcc"

test: build
	@$(HARNESS)
	$(RUN) -m pytest -n 2 --dist worksteal $(ARGS)

# The slow tests of the stock ops, and exported files in their runtimes.
portable: build
	@$(RUN) -m pip install --quiet 'tf2onnx>=1.17' onnxruntime ai-edge-litert
	$(RUN) -m pytest -n 2 --dist worksteal tests/portable $(ARGS)

demo: build
	@$(RUN) -m examples.demo

# ARGS may name workloads: make bench ARGS=align_box
bench sweep: build $(PEERS)/.ready
	@$(RUN) -m benchmarks.$@ --peers $(PEERS)/bin/python $(ARGS)

# Runs the CUDA kernels on the CPU. ThreadSanitizer cannot cope with wide address randomisation.
emulate: asan-harness $(VENV)/.ready
	@$(HARNESS)
	@$(SANITIZED) OUT=build/tsan CPU_FROM=build/release OPTIMIZE=-O1 CXXFLAGS='$(TSAN)' LDFLAGS='$(TSAN)'
	$(RUN) -m tests.harness.check build/asan/emulated/harness
	$(RUN) -m tests.harness.check --once setarch -R build/tsan/emulated/harness

# ARGS may name workloads.
steps: $(VENV)/.ready
	@$(EMULATED)
	@$(RUN) -m benchmarks.steps build/release/emulated/harness $(ARGS)

# Runs TensorFlow on two stand-in GPUs. XLA needs the ptxas that `tensorflow[and-cuda]` brings.
stand-in: build
	@$(RUN) -m pip install --quiet nvidia-cuda-nvcc-cu12
	@$(MAKE) --silent -f tests/stand_in_gpu/build.mk -j$(shell nproc) stand-in \
	  OUT=build/stand_in_gpu/objects CPU_FROM=build/release OPTIMIZE=-O1 COUNT_STEPS= \
	  HEADERS="$$($(RUN) -c 'import tensorflow as tf; print(tf.sysconfig.get_include())')/external"
	PYTHONPATH="$(STAND_IN)" LD_LIBRARY_PATH="$(STAND_IN)/lib" TF_CPP_MIN_LOG_LEVEL=3 \
	  $(VENV)/bin/pytest --import-mode=append -n 2 --dist worksteal tests/stand_in_gpu $(ARGS)

fuzz: build asan-harness
	$(RUN) -m tests.fuzz --cases $(FUZZ_CASES) --seed $(SEED) $(ARGS) build/asan/emulated/harness

# Unoptimised, as that compiles five times sooner.
asan-harness:
	@$(SANITIZED) OUT=build/asan OPTIMIZE=-O0 CXXFLAGS='$(ASAN)' LDFLAGS='$(ASAN)'

# Needs nvcc, and a $(PYTHON) with NumPy, PyTorch and torchvision. GPU=emulated rehearses it.
gpu-check:
	$(PYTHON) -m tests.gpu_check $(if $(filter emulated,$(GPU)),--rehearse) $(ARGS)

$(VENV)/.ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@

$(PEERS)/.ready: benchmarks/requirements-peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet -r $<
	$(PEERS)/bin/pip install --quiet --no-deps openvino
	@touch $@

clean:
	rm -rf build dist out tf_roi_ops/*.so
