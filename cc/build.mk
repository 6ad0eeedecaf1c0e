# The build recipe. Run it from the folder that holds cc/. tf_roi_ops/_build.py does, for `make`,
# for pip, and for the rebuild after a TensorFlow upgrade.
#
#   kernels   $(OUT)/$(GPU)/libroi_kernels.so, which knows nothing of TensorFlow
#   adapter   $(TF_OUT)/adapter.so, from the flags that _build.py has put in $(TF_OUT)

OUT ?= build/release
TF_OUT ?= $(OUT)/tensorflow
# none, cuda, or emulated, for which g++ compiles the .cu files.
GPU ?= none
NVCC ?= nvcc
OPTIMIZE ?= -O3

include cc/flags.mk
RECIPE := cc/build.mk cc/flags.mk
HOST_FLAGS := $(HOST) -MMD -MP $(OPTIMIZE) $(CXXFLAGS)
LINK_FLAGS := -pthread $(if $(shell command -v ld.gold),-fuse-ld=gold) $(LDFLAGS)

ADAPTER_SOURCES := $(sort $(wildcard cc/kernels/tf/*.cc cc/ops/*.cc))
ISA_SOURCES := $(wildcard cc/kernels/*/cpu*.cc)
CUDA_SOURCES := $(wildcard cc/kernels/*/*.cu)
HOST_SOURCES := $(filter-out $(ADAPTER_SOURCES) $(ISA_SOURCES), \
                             $(wildcard cc/kernels/*.cc cc/kernels/*/*.cc))

OBJECTS := $(HOST_SOURCES:%.cc=$(OUT)/$(GPU)/%.o)
ifneq ($(GPU),none)
OBJECTS += $(CUDA_SOURCES:%.cu=$(OUT)/$(GPU)/%.cu.o)
DISPATCH := -DROI_WITH_CUDA
endif
ifeq ($(GPU),cuda)
# Code for a chip also runs on those with a higher last digit, and PTX on all later ones. nvcc 12
# starts at Pascal, and nvcc 13 at Turing.
CHIPS := $(if $(filter sm_60,$(shell "$(NVCC)" --list-gpu-code)),60 70,75) 80 90
CUDA_ARCHS ?= $(foreach chip,$(CHIPS),-gencode=arch=compute_$(chip),code=sm_$(chip)) \
              -gencode=arch=compute_90,code=compute_90
CUDA_FLAGS := $(CUDA) -MMD -MP $(CUDA_ARCHS) -ccbin $(CXX) $(NVCCFLAGS)
# Objects of another nvcc, or for other chips, must not be linked.
CUDA_STAMP := $(OUT)/cuda/$(firstword $(shell ("$(NVCC)" --version; echo $(CUDA_ARCHS)) | cksum)).stamp
# nvcc may be a link or a script, so ask it where its files are.
ask_nvcc = $(shell "$(NVCC)" --dryrun -o probe probe.cu 2>&1 | sed -n 's/^.. $(1)=//p')
CUDA_LIBS := $(call ask_nvcc,LIBRARIES) -L"$(call ask_nvcc,TOP)/lib" -lcudart_static -ldl -lrt
endif
# The linker keeps the first copy of an inline function, so wider instruction sets must come last.
OBJECTS += $(ISA_SOURCES:%.cc=$(OUT)/baseline/%.o)
ifneq ($(filter x86_64%,$(shell $(CXX) -dumpmachine)),)
# Here the baseline serves only CPUs without AVX2, and is not worth a long compilation.
BASELINE += $(OPTIMIZE:-O3=-O1)
OBJECTS += $(ISA_SOURCES:%.cc=$(OUT)/avx2/%.o) $(ISA_SOURCES:%.cc=$(OUT)/avx512/%.o)
endif

KERNELS ?= $(OUT)/$(GPU)/libroi_kernels.so
# TensorFlow's headers take a minute to parse, so all sources that need them are compiled as one.
# The handler's clash with them.
HANDLER := cc/kernels/tf/xla_handler.cc
ADAPTER_OBJECTS := $(TF_OUT)/cc/ops/ops.o $(HANDLER:%.cc=$(TF_OUT)/%.o)
$(TF_OUT)/cc/ops/ops.o: INCLUDED := $(filter-out $(HANDLER) cc/ops/ops.cc,$(ADAPTER_SOURCES))

.PHONY: kernels adapter
.DELETE_ON_ERROR:
kernels: $(KERNELS)
adapter: $(TF_OUT)/adapter.so

# --exclude-libs keeps our CUDA runtime apart from TensorFlow's.
$(OUT)/$(GPU)/libroi_kernels.so: $(OBJECTS)
	@$(CXX) -shared -o $@ $^ $(CUDA_LIBS) $(LINK_FLAGS) -Wl,-soname,$(@F),--exclude-libs,ALL,-z,defs

$(TF_OUT)/adapter.so: $(ADAPTER_OBJECTS) | $(KERNELS)
	@$(CXX) -shared -s -o $@ $^ $(KERNELS) @$(TF_OUT)/link.flags $(LINK_FLAGS) '-Wl,-rpath,$$ORIGIN'

define compile
@mkdir -p $(@D)
@echo "compiling $@"
@$(1) -c $< -o $@
endef

$(OUT)/$(GPU)/%.o: %.cc $(RECIPE)
	$(call compile,$(CXX) $(HOST_FLAGS) $(DISPATCH))

$(OUT)/baseline/%.o: %.cc $(RECIPE)
	$(call compile,$(CXX) $(HOST_FLAGS) $(BASELINE))

$(OUT)/avx2/%.o: %.cc $(RECIPE)
	$(call compile,$(CXX) $(HOST_FLAGS) $(AVX2))

$(OUT)/avx512/%.o: %.cc $(RECIPE)
	$(call compile,$(CXX) $(HOST_FLAGS) $(AVX512))

$(OUT)/cuda/%.cu.o: %.cu $(RECIPE) $(CUDA_STAMP)
	$(call compile,"$(NVCC)" $(CUDA_FLAGS))

$(CUDA_STAMP):
	@mkdir -p $(@D) && $(RM) $(@D)/*.stamp && touch $@

$(OUT)/emulated/%.cu.o: %.cu $(RECIPE)
	$(call compile,$(CXX) $(HOST_FLAGS) -fno-strict-aliasing $(EMULATED_FLAGS) -x c++)

# The adapter does no arithmetic, so it is optimised lightly and compiles sooner.
$(TF_OUT)/%.o: %.cc $(TF_OUT)/compile.flags $(RECIPE)
	$(call compile,$(CXX) $(COMMON) -MMD -MP -O1 -fPIC -Wall $(CXXFLAGS) @$(TF_OUT)/compile.flags \
	  $(INCLUDED:%=-include %))

-include $(OBJECTS:.o=.d) $(ADAPTER_OBJECTS:.o=.d)
