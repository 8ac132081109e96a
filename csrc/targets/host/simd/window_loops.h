// Reads the windows of a convolution out of its images.
#pragma once

#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

// Planes that share the work of decoding a piece.
constexpr int kPlanesAtOnce = 8;

template <class T, int kStep>
class PieceReader {
 public:
  explicit EXT_INLINE PieceReader(const Piece& piece) : lanes_(piece.lanes) {
    if constexpr (kStep == 2) {
      // Bit i moves to bit 2i.
      lanes_ = (lanes_ | lanes_ << 8) & 0x00ff00ff;
      lanes_ = (lanes_ | lanes_ << 4) & 0x0f0f0f0f;
      lanes_ = (lanes_ | lanes_ << 2) & 0x33333333;
      lanes_ = (lanes_ | lanes_ << 1) & 0x55555555;
    }
  }

  EXT_INLINE Vector<T> operator()(const T* from) const {
    if constexpr (kStep == 1) {
      return load_lanes(from, lanes_);
    } else {
      return evens(load_lanes(from, lanes_), load_lanes(from + kLanes<T>, lanes_ >> kLanes<T>),
                   std::make_integer_sequence<int, kLanes<T>>());
    }
  }

  // Whether it has all lanes, where leaving the mask out saves time.
  EXT_INLINE bool is_whole() const {
#ifdef __AVX512F__
    return false;
#else
    return lanes_ == ((1U << kStep * kLanes<T>)-1) / (2 * kStep - 1);
#endif
  }
  EXT_INLINE Vector<T> whole(const T* from) const {
    return kStep == 1 ? load(from) : (*this)(from);
  }

 private:
  template <int... kLane>
  static EXT_INLINE Vector<T> evens(Vector<T> low, Vector<T> high,
                                    std::integer_sequence<int, kLane...>) {
    return __builtin_shufflevector(low, high, (2 * kLane)...);
  }

  unsigned lanes_;
};

// Calls `visit` with the step and a number of planes as constants, and the first of those planes.
template <class T, class Visit>
EXT_INLINE void in_groups_of_planes(const Windowing<T>& windowing, Visit visit) {
  with_count<2>(windowing.step, [&](auto step) {
    int first = 0;
    for (; first + kPlanesAtOnce <= windowing.count; first += kPlanesAtOnce) {
      visit(step, std::integral_constant<int, kPlanesAtOnce>(), first);
    }
    for (; first < windowing.count; ++first) {
      visit(step, std::integral_constant<int, 1>(), first);
    }
  });
}

template <class T>
void copy_windows(const Windowing<T>& windowing, Rows<T> copies) {
  in_groups_of_planes(windowing, [&](auto step, auto planes, int first) {
    const auto [from, from_stride] = windowing.planes;
    const auto [to, to_stride] = copies;
    for (const Piece* piece = windowing.begin; piece != windowing.end; ++piece) {
      const PieceReader<T, step> read(*piece);
      const T* source = from + first * from_stride + piece->from;
      T* copy = to + first * to_stride + piece->to;
      if (piece->is_first) {
        for (int plane = 0; plane < planes; ++plane, source += from_stride, copy += to_stride) {
          store(copy, read(source));
        }
      } else {
        for (int plane = 0; plane < planes; ++plane, source += from_stride, copy += to_stride) {
          store(copy, blend<T>(piece->lanes, read(source), load(copy)));
        }
      }
    }
  });
}

template <class T>
void correlate_windows(const Windowing<T>& windowing, Rows<const T> factors, Rows<T> totals) {
  in_groups_of_planes(windowing, [&](auto step, auto planes, int first) {
    constexpr int kPlanes = planes;
    const Rows<const T> from = windowing.planes;
    Vector<T> sums[kPlanes] = {};
    for (const Piece* piece = windowing.begin; piece != windowing.end; ++piece) {
      const PieceReader<T, step> read(*piece);
      const T* source = from.data + first * from.stride + piece->from;
      const T* factor = factors.data + first * factors.stride + piece->to;
      unrolled<kPlanes>([&](auto plane) EXT_INLINE_LAMBDA {
        sums[plane] = multiply_add(read(source), load_lanes(factor, piece->lanes), sums[plane]);
        source += from.stride;
        factor += factors.stride;
      });
    }
    unrolled<kPlanes>([&](auto plane) EXT_INLINE_LAMBDA {
      totals.data[(first + plane) * totals.stride] += sum_of_lanes<T>(sums[plane]);
    });
  });
}

template <class T>
void weigh_windows(const Windowing<T>& windowing, Rows<const T> weights, Rows<T> results) {
  in_groups_of_planes(windowing, [&](auto step, auto planes, int first) {
    constexpr int kPlanes = planes;
    const Rows<const T> from = windowing.planes;
    for (const Piece* piece = windowing.begin; piece != windowing.end;) {
      const int to = piece->to;
      Vector<T> sums[kPlanes] = {};
      for (; piece != windowing.end && piece->to == to; ++piece) {
        const PieceReader<T, step> read(*piece);
        const T* source = from.data + first * from.stride + piece->from;
        const T* weight = weights.data + first * weights.stride + piece->tap;
        if (read.is_whole()) {
          unrolled<kPlanes>([&](auto plane) EXT_INLINE_LAMBDA {
            sums[plane] = multiply_add(read.whole(source), broadcast(*weight), sums[plane]);
            source += from.stride;
            weight += weights.stride;
          });
          continue;
        }
        unrolled<kPlanes>([&](auto plane) EXT_INLINE_LAMBDA {
          const Vector<T> sum = multiply_add(read(source), broadcast(*weight), sums[plane]);
          sums[plane] = blend<T>(piece->lanes, sum, sums[plane]);
          source += from.stride;
          weight += weights.stride;
        });
      }
      unrolled<kPlanes>([&](auto plane) EXT_INLINE_LAMBDA {
        store(results.data + (first + plane) * results.stride + to, sums[plane]);
      });
    }
  });
}

template <class T>
void weigh_pixels(const PixelRun<T>& run, Rows<T> results) {
  constexpr int kMostPixels = 6;
  for (int first = 0; first < run.pixels; first += kMostPixels) {
    with_count<kMostPixels>(run.pixels - first, [&](auto pixels) {
      constexpr int kPixels = pixels;
      const auto weigh = [&](int channel, int count) EXT_INLINE_LAMBDA {
        Vector<T> sums[kPixels] = {};
        for (const auto* tap = run.taps; tap != run.taps + run.tap_count; ++tap) {
          const Vector<T> weights = load(tap->weights + channel);
          const T* source = tap->pixel + first * run.step + channel;
          unrolled<kPixels>([&](auto i) EXT_INLINE_LAMBDA {
            sums[i] = multiply_add(load_first<T>(source + i * run.step, count), weights, sums[i]);
          });
        }
        unrolled<kPixels>([&](auto i) EXT_INLINE_LAMBDA {
          store(results.data + (first + i) * results.stride + channel, sums[i]);
        });
      };
      int channel = 0;
      for (; channel + kLanes<T> <= run.channels; channel += kLanes<T>) {
        weigh(channel, kLanes<T>);
      }
      if (channel < run.channels) {
        weigh(channel, run.channels - channel);
      }
    });
  }
}

template <class T>
void correlate_pixels(const PixelRun<T>& run, Rows<const T> factors) {
  for (int channel = 0; channel < run.channels; channel += kLanes<T>) {
    const int count = run.channels - channel;
    for (int first = 0; first < run.tap_count; first += 3) {
      with_count<3>(run.tap_count - first, [&](auto taps) {
        constexpr int kTaps = taps;
        const auto* tap = run.taps + first;
        Vector<T> sums[kTaps] = {};
        for (int pixel = 0; pixel < run.pixels; ++pixel) {
          const Vector<T> factor =
              load_first<T>(factors.data + pixel * factors.stride + channel, count);
          unrolled<kTaps>([&](auto i) EXT_INLINE_LAMBDA {
            sums[i] = multiply_add(load_first<T>(tap[i].pixel + pixel * run.step + channel, count),
                                   factor, sums[i]);
          });
        }
        unrolled<kTaps>([&](auto i) EXT_INLINE_LAMBDA {
          store(tap[i].weights + channel, load(tap[i].weights + channel) + sums[i]);
        });
      });
    }
  }
}

}  // namespace ext::host::EXT_ISA
