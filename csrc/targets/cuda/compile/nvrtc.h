// NVIDIA's run-time compiler. It needs no GPU and no driver.
#pragma once

#include <string>
#include <vector>

namespace ext::cuda {

struct Compiled {
  std::string ptx;
  std::string cubin;  // empty for a compute_ architecture
  std::string log;    // for an sm_ architecture, with the registers and spills
};

// Every function loads NVRTC at its first call, and throws if it cannot be found.

// The architecture to compile for a GPU of this compute capability (90 for 9.0): its own where
// NVRTC knows it, else the newest older one, as PTX that the driver finishes.
std::string architecture_for(int capability);

Compiled compile(const std::string& source, const std::string& architecture);

// All that shapes a compilation besides its source: NVRTC's version, the options, the headers.
std::string compiler_fingerprint(const std::string& architecture);

std::string describe_nvrtc();

}  // namespace ext::cuda
