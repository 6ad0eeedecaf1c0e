# Links the kernels' own objects into $(OUT)/$(GPU)/harness. The variables are cc/build.mk's.
# GPU is none or emulated. For a real one, tests/gpu_check/build.py builds it.

include cc/build.mk

MAIN := $(OUT)/$(GPU)/tests/harness/main.o
$(MAIN): tests/harness/main.cc $(RECIPE)
	$(call compile,$(CXX) $(FLAGS_host) $(if $(filter emulated,$(GPU)),-DHARNESS_WITH_EMULATION))

.PHONY: harness
harness: $(OUT)/$(GPU)/harness
$(OUT)/$(GPU)/harness: $(LINK_INPUTS) $(MAIN)
	$(call produce,$(CXX) $(MAIN) $(OBJECTS) $(LINK_FLAGS))

-include $(MAIN:.o=.d)
