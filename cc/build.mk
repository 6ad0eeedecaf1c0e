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
# Turing, Ampere and Ada, Hopper, and PTX for later chips.
CUDA_ARCHS ?= -gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80 \
              -gencode=arch=compute_90,code=sm_90 -gencode=arch=compute_90,code=compute_90

# A fused multiply-add rounds differently, which would move bin edges from one device to the next.
COMMON := -std=c++17 -I. -DNDEBUG -MMD -MP
HOST_FLAGS := $(COMMON) $(OPTIMIZE) -fPIC -ffp-contract=off -fno-math-errno -fvisibility=hidden \
              -Wall -Wno-psabi $(CXXFLAGS)
CUDA_FLAGS := $(COMMON) -O3 --fmad=false --extended-lambda --expt-relaxed-constexpr $(CUDA_ARCHS) \
              -ccbin $(CXX) -Xcompiler=-fPIC,-fvisibility=hidden $(NVCCFLAGS)
AVX2 := -mavx2 -mfma -mf16c
AVX512 := $(AVX2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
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
# nvcc may be a link or a script, so ask it where its files are.
ask_nvcc = $(shell $(NVCC) --dryrun -o probe probe.cu 2>&1 | sed -n 's/^.. $(1)=//p')
CUDA_LIBS := $(call ask_nvcc,LIBRARIES) -L"$(call ask_nvcc,TOP)/lib" -lcudart_static -ldl -lrt
endif
# The linker keeps the first copy of an inline function, so wider instruction sets must come last.
OBJECTS += $(ISA_SOURCES:%.cc=$(OUT)/baseline/%.o)
ifneq ($(filter x86_64%,$(shell $(CXX) -dumpmachine)),)
OBJECTS += $(ISA_SOURCES:%.cc=$(OUT)/avx2/%.o) $(ISA_SOURCES:%.cc=$(OUT)/avx512/%.o)
endif

KERNELS ?= $(OUT)/$(GPU)/libroi_kernels.so
ADAPTER_OBJECTS := $(ADAPTER_SOURCES:%.cc=$(TF_OUT)/%.o)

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

$(OUT)/$(GPU)/%.o: %.cc cc/build.mk
	$(call compile,$(CXX) $(HOST_FLAGS) $(DISPATCH))

$(OUT)/baseline/%.o: %.cc cc/build.mk
	$(call compile,$(CXX) $(HOST_FLAGS) -DROI_VECTOR_BYTES=16)

$(OUT)/avx2/%.o: %.cc cc/build.mk
	$(call compile,$(CXX) $(HOST_FLAGS) -DROI_VECTOR_BYTES=32 $(AVX2))

$(OUT)/avx512/%.o: %.cc cc/build.mk
	$(call compile,$(CXX) $(HOST_FLAGS) -DROI_VECTOR_BYTES=64 $(AVX512))

$(OUT)/cuda/%.cu.o: %.cu cc/build.mk
	$(call compile,$(NVCC) $(CUDA_FLAGS))

$(OUT)/emulated/%.cu.o: %.cu cc/build.mk
	$(call compile,$(CXX) $(HOST_FLAGS) -fno-strict-aliasing $(EMULATED_FLAGS) -x c++)

# The adapter does no arithmetic, so it is optimised lightly and compiles sooner.
$(TF_OUT)/%.o: %.cc $(TF_OUT)/compile.flags cc/build.mk
	$(call compile,$(CXX) $(COMMON) -O1 -fPIC -Wall $(CXXFLAGS) @$(TF_OUT)/compile.flags)

-include $(OBJECTS:.o=.d) $(ADAPTER_OBJECTS:.o=.d)
