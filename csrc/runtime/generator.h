// The device's random number generators. Their state is a seed and a counter.
#pragma once

#include <ATen/core/Generator.h>

namespace ext::runtime {

at::Generator create_generator(int device);
const at::Generator& default_generator(int device);
void seed_default_generators(uint64_t seed);

struct Draw {
  uint64_t seed;
  uint64_t offset;
};

// Takes `count` counter values from the generator, or from the device's default one.
Draw advance_generator(const std::optional<at::Generator>& generator, int device, uint64_t count);

}  // namespace ext::runtime
