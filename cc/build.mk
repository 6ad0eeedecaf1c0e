# The build recipe. Run it from the folder that holds cc/. tf_roi_ops/_runtime/build.py does, for `make`,
# for pip, and for the rebuild after a TensorFlow upgrade.
#
#   kernels   $(OUT)/$(GPU)/libroi_kernels.so, which knows nothing of TensorFlow
#   adapter   $(TF_OUT)/adapter.so, from the flags that build.py has put in $(TF_OUT)
#   jax       $(JAX_OUT)/handlers.so, with the headers of the jaxlib in JAX_INCLUDE
#   onnxruntime  $(OUT)/libroi_onnxruntime.so, with the header in ORT_INCLUDE or from
#                conda-forge. GPU must be none.
#
# Objects go to a folder for each way of compiling: host, baseline, avx2, avx512, cuda and emulated.
# None depends on which of the others are built (see kernels/common/backend.h).

OUT ?= build/release
TF_OUT ?= $(OUT)/tensorflow
JAX_OUT ?= $(OUT)/jax
# none, cuda, or emulated, for which g++ compiles the .cu files.
GPU ?= none
# The instruction sets beside the baseline: native (this machine's widest), all, or one by name.
ISA ?= $(or $(TF_ROI_OPS_ISA),native)
NVCC ?= nvcc
OPTIMIZE ?= -O3

RECIPE := cc/build.mk cc/flags.bzl
include cc/flags.bzl
# Each of its strings loses its quotes.
$(foreach name,$(shell grep -o '^[A-Z0-9_]*' cc/flags.bzl),$(eval $(name) := $(subst ",,$($(name)))))
HOST := $(COMMON) $(HOST)

ifneq ($(shell command -v ccache),)
CCACHE := CCACHE_SLOPPINESS=pch_defines,time_macros ccache
endif
# gold links against TensorFlow's huge libraries much sooner than the default linker does.
GOLD := $(shell $(CXX) -fuse-ld=gold -Wl,--version >/dev/null 2>&1 && echo -fuse-ld=gold)
LINK_FLAGS := -pthread $(GOLD) $(LDFLAGS)

# Instruction sets

NATIVE_MACROS := $(shell $(CXX) -march=native -dM -E -x c++ /dev/null 2>/dev/null)
IS_X86 := $(filter x86_64%,$(shell $(CXX) -dumpmachine))
WIDE_all := avx2 avx512
WIDE_native := $(if $(filter __AVX512VL__,$(NATIVE_MACROS)),avx512, \
                 $(if $(filter __AVX2__,$(NATIVE_MACROS)),avx2))
WIDE_avx2 := avx2
WIDE_avx512 := avx512
WIDE_baseline :=
ifeq ($(origin WIDE_$(ISA)),undefined)
$(error TF_ROI_OPS_ISA must be native, all, baseline, avx2 or avx512, got '$(ISA)')
endif
ISAS := baseline $(if $(IS_X86),$(WIDE_$(ISA)))

# Host code checks arguments and plans work. x86's baseline serves only CPUs without AVX2. Neither
# is worth a long compilation.
FLAGS_host := $(HOST) $(OPTIMIZE:-O3=$(LIGHTLY)) $(CXXFLAGS)
FLAGS_baseline := $(HOST) $(if $(IS_X86),$(OPTIMIZE:-O3=-O1),$(OPTIMIZE)) $(CXXFLAGS) $(BASELINE)
FLAGS_avx2 := $(HOST) $(OPTIMIZE) $(CXXFLAGS) $(AVX2)
FLAGS_avx512 := $(HOST) $(OPTIMIZE) $(CXXFLAGS) $(AVX512)
FLAGS_emulated := $(HOST) $(OPTIMIZE) $(CXXFLAGS) $(EMULATED) $(COUNT_STEPS)

# CUDA

ifeq ($(GPU),cuda)
# Code for a compute capability also runs on higher minor versions, and PTX on all later ones. nvcc 12
# starts at Pascal, and nvcc 13 at Turing. Blackwell came with 12.8.
KNOWN := $(patsubst sm_%,%,$(shell "$(NVCC)" --list-gpu-code))
CAPABILITIES := $(if $(filter 60,$(KNOWN)),60 70,75) 80 90 $(filter 100 120,$(KNOWN))
CUDA_ARCHS ?= $(foreach sm,$(CAPABILITIES),-gencode=arch=compute_$(sm),code=sm_$(sm)) \
              -gencode=arch=compute_90,code=compute_90
CUDA_FLAGS := $(COMMON) $(CUDA) $(CUDA_ARCHS) -ccbin $(CXX) $(NVCCFLAGS)
# Objects of another nvcc, or for other GPUs, must not be linked.
CUDA_STAMP := $(OUT)/cuda/$(firstword $(shell ("$(NVCC)" --version; echo $(CUDA_ARCHS)) | cksum)).nvcc
# nvcc may be a link or a script, so ask it where its files are.
ask_nvcc = $(shell "$(NVCC)" --dryrun -o probe probe.cu 2>&1 | sed -n 's/^.. $(1)=//p')
CUDA_LIBS := $(call ask_nvcc,LIBRARIES) -L"$(call ask_nvcc,TOP)/lib" -lcudart_static -ldl -lrt
endif

# Objects

KERNEL_SOURCES = $(wildcard $(addprefix cc/kernels/,*/$(1) common/*/$(1)))
ADAPTER_SOURCES := $(sort $(wildcard cc/kernels/adapters/tensorflow/*.cc cc/ops/*.cc))
ISA_SOURCES := $(call KERNEL_SOURCES,cpu*.cc)
CUDA_SOURCES := $(if $(filter-out none,$(GPU)),$(call KERNEL_SOURCES,*.cu))
HOST_SOURCES := cc/kernels/operator.cc $(filter-out $(ISA_SOURCES),$(call KERNEL_SOURCES,*.cc))

# The CPU's objects may come from another build, as for a test that runs only the CUDA kernels.
CPU_FROM ?= $(OUT)
# The linker keeps the first copy of an inline function, so wider instruction sets must come last.
# tests/install/test_instruction_sets.py checks the result.
OBJECTS := $(HOST_SOURCES:%.cc=$(CPU_FROM)/host/%.o) $(CUDA_SOURCES:%.cu=$(OUT)/$(GPU)/%.cu.o) \
           $(foreach isa,$(ISAS),$(ISA_SOURCES:%.cc=$(CPU_FROM)/$(isa)/%.o))
# A change in the list must link again, though no object is new.
LINK_STAMP := $(OUT)/$(GPU)/$(firstword $(shell echo $(OBJECTS) | cksum)).objects
# The slowest sources start first, so that no core waits at the end.
SLOWEST := $(filter %/roi/cpu_forward.o %/roi/cpu_gradient.o %/nms/cpu.o,$(OBJECTS))
LINK_INPUTS := $(SLOWEST) $(OBJECTS) $(LINK_STAMP)

KERNELS ?= $(OUT)/$(GPU)/libroi_kernels.so
# TensorFlow's headers take a minute to parse, so all sources that need them are compiled as one.
# The handler's clash with them.
HANDLER := cc/kernels/adapters/tensorflow/xla_handler.cc
ADAPTER_OBJECTS := $(TF_OUT)/cc/ops/register.o $(HANDLER:%.cc=$(TF_OUT)/%.o)
UNITED := $(filter-out $(HANDLER) cc/ops/register.cc,$(ADAPTER_SOURCES))
$(TF_OUT)/cc/ops/register.o: INCLUDED := $(UNITED)

# Rules

# Runs a command that lacks its -o. A killed compiler must not leave a short file under the target's
# name, where the next run would take it for finished.
define produce
@mkdir -p $(@D)
@$(1) -o $@.part
@mv $@.part $@
endef

define compile
@echo "compiling $@"
$(call produce,$(CCACHE) $(1) -MMD -MP -MT $@ -MF $(basename $@).d -c $<)
endef

.PHONY: kernels adapter jax onnxruntime
jax: $(JAX_OUT)/handlers.so
onnxruntime: $(OUT)/libroi_onnxruntime.so
kernels: $(KERNELS)
adapter: $(TF_OUT)/adapter.so

# --exclude-libs keeps our CUDA runtime apart from TensorFlow's.
$(OUT)/$(GPU)/libroi_kernels.so: $(LINK_INPUTS) cc/exports.lds
	$(call produce,$(CXX) -shared $(OBJECTS) $(CUDA_LIBS) $(LINK_FLAGS) $(KERNELS_LINK_FLAGS))
KERNELS_LINK_FLAGS = -Wl,-soname,$(@F),--exclude-libs,ALL,--version-script=cc/exports.lds,-z,defs

$(TF_OUT)/adapter.so: $(ADAPTER_OBJECTS) | $(KERNELS)
	$(call produce,$(CXX) -shared -s $^ $(KERNELS) $(LINK_FLAGS) $(ADAPTER_LINK_FLAGS))
ADAPTER_LINK_FLAGS = @$(TF_OUT)/link.flags '-Wl,--exclude-libs,ALL,-rpath,$$ORIGIN'

# It takes seconds, and jaxlib's headers may have changed, so it is always built afresh.
JAX := cc/kernels/adapters/jax
.PHONY: $(JAX_OUT)/handlers.so
$(JAX_OUT)/handlers.so: | $(KERNELS)
	$(call produce,$(CXX) $(COMMON) -O1 -fPIC -shared -s $(CXXFLAGS) -isystem "$$JAX_INCLUDE" \
	  $(JAX)/handlers.cc $(KERNELS) $(LINK_FLAGS) $(JAX_LINK_FLAGS))
JAX_LINK_FLAGS = '-Wl,--version-script=$(JAX)/exports.lds,-z,defs,-rpath,$$ORIGIN'

# It holds the kernels too, so that a server needs one file. It is never unloaded, as sessions
# outlive the options that loaded it.
ORT := cc/kernels/adapters/onnxruntime
ORT_OBJECTS := $(patsubst %.cc,$(OUT)/onnxruntime/%.o,$(wildcard $(ORT)/*.cc cc/ops/*_ops.cc))
$(OUT)/libroi_onnxruntime.so: $(LINK_INPUTS) $(ORT_OBJECTS) $(ORT)/exports.lds
	$(call produce,$(CXX) -shared -s $(ORT_OBJECTS) $(OBJECTS) $(LINK_FLAGS) $(ORT_LINK_FLAGS))
ORT_LINK_FLAGS = -Wl,--exclude-libs,ALL,--version-script=$(ORT)/exports.lds,-z,defs,-z,nodelete

# The runtime's package on PyPI has no header.
ORT_PACKAGE := build/onnxruntime
ORT_INCLUDE ?= $(ORT_PACKAGE)/include/onnxruntime/core/session
.PHONY: onnxruntime-header
onnxruntime-header:
	@test -e "$(ORT_INCLUDE)/onnxruntime_c_api.h" || $(if $(filter file,$(origin ORT_INCLUDE)), \
	  micromamba create -qy --no-deps -p $(ORT_PACKAGE) -c conda-forge 'onnxruntime-cpp=1.24.2=*cpu', \
	  false) || { echo "error: install micromamba, or set ORT_INCLUDE to a folder that holds" \
	                   "onnxruntime_c_api.h." >&2; exit 1; }

$(OUT)/onnxruntime/%.o: %.cc $(OUT)/host/precompiled.h.gch | onnxruntime-header
	$(call compile,$(CXX) $(FLAGS_host) $(call precompiled_in,host) -DROI_WITHOUT_TENSORFLOW \
	  -isystem "$(ORT_INCLUDE)")

$(CUDA_STAMP) $(LINK_STAMP):
	@mkdir -p $(@D) && $(RM) $(@D)/*$(suffix $@) && touch $@

# A compiler that cannot use the folder's precompiled header finds the plain one in cc/.
precompiled_in = -I$(OUT)/$(1) -Icc -fpch-preprocess -include precompiled.h

# The rules of one folder: its name, the ends of an object's and a source's names, and more flags.
define folder_rules
$(OUT)/$(1)/precompiled.h.gch: cc/precompiled.h $(RECIPE)
	$$(call compile,$$(CXX) $$(FLAGS_$(1)) -x c++-header)

$(OUT)/$(1)/%$(2): %$(3) $(OUT)/$(1)/precompiled.h.gch
	$$(call compile,$$(CXX) $$(FLAGS_$(1)) $$(call precompiled_in,$(1)) $(4))

-include $(OUT)/$(1)/precompiled.h.d
endef
$(foreach folder,host baseline avx2 avx512,$(eval $(call folder_rules,$(folder),.o,.cc)))
$(eval $(call folder_rules,emulated,.cu.o,.cu,$(EMULATED_SOURCE)))

$(OUT)/cuda/%.cu.o: %.cu $(RECIPE) $(CUDA_STAMP)
	$(call compile,"$(NVCC)" $(CUDA_FLAGS))

# The adapter does no arithmetic, so it is optimised lightly and compiles sooner.
$(TF_OUT)/%.o: %.cc $(TF_OUT)/compile.flags $(RECIPE)
	$(call compile,$(CXX) $(COMMON) -O1 -fPIC -Wall $(CXXFLAGS) @$(TF_OUT)/compile.flags \
	  $(INCLUDED:%=-include %))
# A new family's file is not yet among the recorded dependencies.
$(TF_OUT)/cc/ops/register.o: $(UNITED)

-include $(OBJECTS:.o=.d) $(ADAPTER_OBJECTS:.o=.d) $(ORT_OBJECTS:.o=.d)
