# Builds $(FAKE)/lib, which has the fake driver under the names of NVIDIA's libraries, and
# $(FAKE)/tf_roi_ops, the built package with emulated kernels. HEADERS are TensorFlow's.
GPU := emulated
include tests/harness/build.mk

FAKE := build/fake_gpu
HERE := tests/gpu/fake_driver
DRIVER := $(FAKE)/lib/libcuda.so.1
ALIASES := cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 curand.so.10 cusolver.so.11 \
           cusparse.so.12 cudnn.so.9
SHARED := $(CXX) $(COMMON) -O1 -Wall -fPIC -shared
# The names of the functions with a prefix in some headers.
names = grep -ohE '\b$(1)[A-Z]\w+' $(addprefix "$(HEADERS)"/,$(2))

.PHONY: fake-gpu
fake-gpu: $(FAKE)/libroi_kernels.so $(FAKE)/lib/libnvidia-ml.so.1
	rm -rf $(FAKE)/tf_roi_ops
	cp -r tf_roi_ops $(FAKE)
	cp $< $(FAKE)/tf_roi_ops

# Whatever the fake driver does not define succeeds and does nothing.
$(FAKE)/idle.o: $(HERE)/build.mk
	mkdir -p $(@D)/lib
	{ $(call names,cu(da)?,cuda_cudart/include/cuda.h cuda_cudart/include/cuda_runtime_api.h); \
	  $(call names,cu(dnn|blas),cuda_cudnn/include/*.h cuda_cublas/include/*.h); \
	  printf '__cuda%s\n' InitModule {Push,Pop}CallConfiguration UnregisterFatBinary \
	                      Register{FatBinaryEnd,Function,Var,ManagedVar}; \
	} | sort -u | sed 's/.*/__attribute__((weak)) int &() { return 0; }/' | $(CC) -xc -fPIC -c -o $@ -
$(FAKE)/idle.o: SHELL := bash

$(DRIVER): $(addprefix $(HERE)/,devices.cc memory.cc streams.cc machine.h) $(FAKE)/idle.o
	$(SHARED) -isystem "$(HEADERS)/cuda_cudart/include" -isystem "$(HEADERS)/cuda_nvcc/include" \
	  -o $@ $(filter-out %.h,$^) -Wl,-Bsymbolic,-soname,$(@F)
	for name in $(ALIASES); do ln -sf $(@F) $(@D)/lib$$name; done

# NVML starts and finds its devices, and answers all else with 3, "not supported".
$(FAKE)/lib/libnvidia-ml.so.1: $(FAKE)/idle.o
	$(call names,nvml,cuda_nvml/include/nvml.h) | sort -u | sed -E \
	  -e 's/^nvmlErrorString$$/const char* &() { return "fake-gpu"; }/;t' \
	  -e 's/.*(Init|Shutdown|GetHandleBy).*/int &() { return 0; }/;t' \
	  -e 's/.*/int &() { return 3; }/' | $(CC) -xc -fPIC -shared -o $@ -

$(FAKE)/lib/libroi_emulated.so: $(LINK_INPUTS) $(FAKE)/idle.o
	$(CXX) -shared -o $@ $(OBJECTS) $(LINK_FLAGS) -Wl,-soname,$(@F)

$(FAKE)/libroi_kernels.so: $(HERE)/watcher.cc $(FAKE)/lib/libroi_emulated.so $(DRIVER)
	$(SHARED) -o $@ $^ -Wl,-soname,$(@F)
