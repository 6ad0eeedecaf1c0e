# Links the kernels' own objects into $(OUT)/$(GPU)/harness. The variables are cc/build.mk's.
# GPU is none or emulated. For a real one, tests/gpu_check/build.py builds it.

# The emulation counts basic blocks as steps. The level is fixed so that counts can be compared.
COUNT_STEPS ?= -O2 -fsanitize-coverage=trace-pc
EMULATED_FLAGS := -include tests/harness/cuda_emulation.h $(COUNT_STEPS)
include cc/build.mk

# For a harness that runs only CUDA kernels, another build may lend the CPU's.
ifdef CPU_FROM
LENT := $(filter-out $(OUT)/$(GPU)/%,$(OBJECTS))
OBJECTS := $(filter-out $(LENT),$(OBJECTS)) $(LENT:$(OUT)/%=$(CPU_FROM)/%)
endif

MAIN := $(OUT)/$(GPU)/tests/harness/main.o
ifeq ($(GPU),emulated)
$(MAIN): HOST_FLAGS += -DHARNESS_WITH_EMULATION
endif

.PHONY: harness
harness: $(OUT)/$(GPU)/harness
$(OUT)/$(GPU)/harness: $(MAIN) $(OBJECTS)
	@$(CXX) -o $@ $^ $(CUDA_LIBS) $(LINK_FLAGS)

-include $(MAIN:.o=.d)
