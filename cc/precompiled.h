// The system headers that nearly every source needs. They take longer to parse than most sources
// take to compile, so cc/build.mk precompiles them. Sources still include what they use.
#ifndef ROI_PRECOMPILED_H
#define ROI_PRECOMPILED_H

#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#ifdef ROI_VECTOR_BYTES
#include "cc/kernels/common/cpu/intrinsics.h"
#endif

#endif
