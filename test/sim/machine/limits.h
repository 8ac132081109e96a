// The simulated GPU's dimensions, which are an H100's.
#pragma once

#include <array>
#include <cstdint>

namespace sim {

using Dim3 = std::array<uint32_t, 3>;

inline uint64_t volume(const Dim3& size) { return uint64_t{size[0]} * size[1] * size[2]; }

// The coordinates of the `index`th point of a box; x varies fastest.
inline Dim3 coordinates(uint64_t index, const Dim3& size) {
  return {static_cast<uint32_t>(index % size[0]), static_cast<uint32_t>(index / size[0] % size[1]),
          static_cast<uint32_t>(index / size[0] / size[1])};
}

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxBlockThreads = 1024;
inline constexpr Dim3 kMaxBlock = {1024, 1024, 64};
inline constexpr Dim3 kMaxGrid = {0x7fffffff, 65535, 65535};
inline constexpr int kMaxSharedBytes = 48 * 1024;
inline constexpr int kMaxSharedBytesOnRequest = 227 * 1024;
inline constexpr int kMaxParameterBytes = 32764;
inline constexpr int kMaxAccessBytes = 16;
inline constexpr int kSectorBytes = 32;

// Fills whatever has no defined value. It reads as NaN in every floating-point type, or as -1.
inline constexpr uint8_t kPoisonByte = 0xff;
inline constexpr uint64_t kPoisonWord = ~uint64_t{0};

}  // namespace sim
