// Sliding windows. A thread makes one result, and takes its taps in row-major order.
#pragma once

#include "targets/cuda/device/windows.cuh"

namespace ext::cuda {

template <class T, class Outcome>
struct SlidingArguments {
  struct Tables {
    const Int64* bounds;
    const Outcome* weights;
  };

  Int64 threads;
  const T* input;
  void* results;
  Word rounds_to_input;
  Int64 nowhere;
  Divisor inner;
  WindowAxis axes[3];
  Tables tables[3];
};

// These two call visit(place, weight) for what one result reads along an axis. `start` finds what
// stays the same however often the outer axes make them repeat that.
struct Gathering {
  static constexpr auto kSources = &WindowAxis::wide;
  static constexpr auto kResults = &WindowAxis::narrow;

  static EXT_INLINE Index start(const WindowAxis& axis, const auto& tables, Index narrow) {
    return tables.bounds ? tables.bounds[narrow] : narrow * Index(axis.stride.size) - axis.padding;
  }

  template <class Tables, class Visit>
  static EXT_INLINE void along(const WindowAxis& axis, const Tables& tables, Index narrow,
                               Index first, Visit visit) {
    const Index size = axis.wide.size;
    const Index taps =
        tables.bounds ? tables.bounds[axis.narrow.size + narrow] - first : Index(axis.taps.size);
#pragma unroll 1
    for (Index tap = 0; tap < taps; ++tap) {
      const Index wide = first + tap * axis.dilation;
      if (tables.bounds || Word(wide) < Word(size)) {
        visit(wide < 0      ? 0
              : wide < size ? wide
                            : size - 1,
              tables.weights ? tables.weights[narrow * axis.taps.size + tap] : 1);
      }
    }
  }
};

struct Spreading {
  static constexpr auto kSources = &WindowAxis::narrow;
  static constexpr auto kResults = &WindowAxis::wide;

  // The first window that ends after this place. Windows lie evenly, so a guess is near it.
  static EXT_INLINE Index start(const WindowAxis& axis, const auto& tables, Index wide) {
    if (!tables.bounds || wide == 0) {
      return 0;
    }
    const Index windows = axis.narrow.size;
    const Int64* const ends = tables.bounds + windows;
    Index narrow = min(axis.wide.quotient(wide * windows), windows - 1);
    while (narrow > 0 && ends[narrow - 1] > wide) {
      --narrow;
    }
    while (narrow < windows && ends[narrow] <= wide) {
      ++narrow;
    }
    return narrow;
  }

  template <class Tables, class Visit>
  static EXT_INLINE void along(const WindowAxis& axis, const Tables& tables, Index wide,
                               Index first_window, Visit visit) {
    const Index taps = axis.taps.size;
    if (!tables.bounds) {
#pragma unroll 1
      for (Index tap = 0; tap < taps; ++tap) {
        if (const Index narrow = narrow_place(axis, wide, tap); narrow >= 0) {
          visit(narrow, tables.weights ? tables.weights[narrow * taps + tap] : 1);
        }
      }
      return;
    }
    // The edges stand for all taps beyond them.
    const Index lowest = wide == 0 ? math::lowest<Index>() : wide;
    const Index highest = wide == Index(axis.wide.size) - 1 ? math::highest<Index>() : wide;
    const Index windows = axis.narrow.size;
    const Int64* const ends = tables.bounds + windows;
#pragma unroll 1
    for (Index narrow = first_window; narrow < windows && tables.bounds[narrow] <= highest;
         ++narrow) {
      const Index first = tables.bounds[narrow];
#pragma unroll 1
      for (Index at = first > lowest ? first : lowest; at < ends[narrow] && at <= highest; ++at) {
        visit(narrow, tables.weights ? tables.weights[narrow * taps + at - first] : 1);
      }
    }
  }
};

// Calls take(element, weight, place) for each tap, and then stores the outcome.
template <class Direction, class T, class Outcome, class Take>
EXT_INLINE void slide(const SlidingArguments<T, Outcome>& arguments, const Outcome& outcome,
                      Take take) {
  const Index position = thread_number();
  if (position >= arguments.threads) {
    return;
  }
  const auto& axes = arguments.axes;
  const auto& tables = arguments.tables;
  const Index inner = arguments.inner.size;
  const auto sources = [&](int axis) { return Index((axes[axis].*Direction::kSources).size); };
  Digits digits{position};
  const T* plane = arguments.input + digits.next(arguments.inner);
  Index result[3];
  digits.next(result, axes, Direction::kResults);
  plane += digits.rest * sources(0) * sources(1) * sources(2) * inner;
  const auto along = [&](int axis) {
    return [&, axis, start = Direction::start(axes[axis], tables[axis], result[axis])](auto visit) {
      Direction::along(axes[axis], tables[axis], result[axis], start, visit);
    };
  };
  const auto along_z = along(0);
  const auto along_y = along(1);
  const auto along_x = along(2);
  along_z([&](Index z, Outcome deep) {
    along_y([&](Index y, Outcome down) {
      along_x([&](Index x, Outcome across) {
        const Index place = (z * sources(1) + y) * sources(2) + x;
        take(converted<Outcome>(plane[place * inner]), deep * down * across, place);
      });
    });
  });
  if (arguments.rounds_to_input) {
    static_cast<T*>(arguments.results)[position] = converted<T>(outcome);
  } else {
    static_cast<Outcome*>(arguments.results)[position] = outcome;
  }
}

// From -0, a single tap keeps its sign.
template <class T, class Outcome>
EXT_INLINE void add_up(const SlidingArguments<T, Outcome>& arguments) {
  Outcome sum = -Outcome(0);
  slide<Gathering>(arguments, sum, [&](Outcome x, Outcome weight, Index) { sum += x * weight; });
}

template <class T, class Outcome>
EXT_INLINE void spread(const SlidingArguments<T, Outcome>& arguments) {
  Outcome sum = 0;
  slide<Spreading>(arguments, sum, [&](Outcome x, Outcome weight, Index) { sum += x * weight; });
}

template <class T, class Outcome>
EXT_INLINE void find_max(const SlidingArguments<T, Outcome>& arguments) {
  Outcome best = math::lowest<Outcome>();
  slide<Gathering>(arguments, best,
                   [&](Outcome x, Outcome, Index) { best = x > best || x != x ? x : best; });
}

template <class T, class Outcome>
EXT_INLINE void find_place(const SlidingArguments<T, Outcome>& arguments) {
  const Outcome nowhere = arguments.nowhere;
  Outcome best = 0;
  Outcome chosen = nowhere;
  slide<Gathering>(arguments, chosen, [&](Outcome x, Outcome, Index place) {
    if (x > best || x != x || chosen == nowhere) {
      best = x;
      chosen = place;
    }
  });
}

}  // namespace ext::cuda
