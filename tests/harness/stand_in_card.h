// The card that the emulation and the stand-in driver pretend to be. Tests choose an old one
// through the environment.
#pragma once

#include <cstdlib>

namespace emulation {

inline int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

inline int DriverVersion() { return Setting("STAND_IN_DRIVER", 13000); }
inline int Chip() { return Setting("STAND_IN_CHIP", 80); }

}  // namespace emulation
