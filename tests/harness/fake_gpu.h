// The GPU that the emulation and the fake driver pretend to be. Tests choose an old one
// through the environment.
#pragma once

#include <cstdlib>

namespace emulation {

inline int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

inline int DriverVersion() { return Setting("FAKE_GPU_DRIVER", 13000); }
inline int Capability() { return Setting("FAKE_GPU_CAPABILITY", 80); }

}  // namespace emulation
