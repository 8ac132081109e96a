// One instruction set's loops for sliding windows.
#include "targets/host/simd/sliding_kernels.h"

#include "targets/host/simd/vector.h"
#include "targets/ir/kinds.h"

namespace ext::host::EXT_ISA {
namespace {

// Integers travel in the registers of floating-point numbers.
template <class T>
struct Lanes {
  using Carrier = std::conditional_t<sizeof(T) == sizeof(float), float, double>;
  using Numbers = std::conditional_t<math::kSame<T, Carrier>, Vector<Carrier>,
                                     typename Registers<Carrier>::Integers>;
  static constexpr int kCount = kLanes<Carrier>;

  static EXT_INLINE Numbers all(T number) { return number - Numbers{}; }
  static EXT_INLINE Numbers read(const T* from, int count) {
    return Numbers(load_first<Carrier>(reinterpret_cast<const Carrier*>(from), count));
  }
  static EXT_INLINE void write(T* to, Numbers numbers) {
    __builtin_memcpy(to, &numbers, sizeof(numbers));
  }
};

// Calls fold(registers, lanes in each, first term, last term, element in a term, result).
template <class T, class Fold>
EXT_INLINE void for_each_window(const TermLists<T>& lists, Fold fold) {
  constexpr int kCount = Lanes<T>::kCount;
  constexpr std::integral_constant<int, 4> kSeveral;
  constexpr std::integral_constant<int, 1> kOne;
  const auto [terms, starts, windows, length, step] = lists;
  for (int window = 0; length == kCount && window < windows; ++window) {
    fold(kOne, kCount, terms + starts[window], terms + starts[window + 1], 0, window * kCount);
  }
  for (int window = 0; length != kCount && window < windows; ++window) {
    const Term<T>* const begin = terms + starts[window];
    const Term<T>* const end = terms + starts[window + 1];
    int64_t at = 0;
    for (; at + kSeveral * kCount <= length; at += kSeveral * kCount) {
      fold(kSeveral, kCount, begin, end, at, window * length + at);
    }
    for (; at + kCount <= length; at += kCount) {
      fold(kOne, kCount, begin, end, at, window * length + at);
    }
    if (at < length) {
      fold(kOne, static_cast<int>(length - at), begin, end, at, window * length + at);
    }
  }
}

// `combine` takes the outcome so far, an element and its weight. `note` sees the final one.
template <class T, class Combine, class Note>
EXT_INLINE void combine_terms(const TermLists<T>& lists, const T* from, T start, T* to,
                              Combine combine, Note note) {
  using L = Lanes<T>;
  const int64_t step = lists.step;
  for_each_window(lists, [&](auto registers, int count, const Term<T>* term, const Term<T>* end,
                             int64_t at, int64_t result) EXT_INLINE_LAMBDA {
    constexpr int kRegisters = registers;
    typename L::Numbers outcomes[kRegisters];
    unrolled<kRegisters>([&](auto i) EXT_INLINE_LAMBDA { outcomes[i] = L::all(start); });
    for (; term != end; ++term) {
      const T* source = from + term->at * step + at;
      const auto weight = L::all(term->weight);
      unrolled<kRegisters>([&](auto i) EXT_INLINE_LAMBDA {
        outcomes[i] = combine(outcomes[i], L::read(source + i * L::kCount, count), weight);
      });
    }
    unrolled<kRegisters>([&](auto i) EXT_INLINE_LAMBDA {
      L::write(to + result + i * L::kCount, outcomes[i]);
      note(outcomes[i]);
    });
  });
}

template <class T>
void add_up(const TermLists<T>& lists, const T* from, T start, T* to) {
  combine_terms(
      lists, from, start, to,
      [](auto sum, auto x, auto weight) EXT_INLINE_LAMBDA {
        if constexpr (std::is_integral_v<T>) {
          using Wrapping = Registers<typename Lanes<T>::Carrier>::Unsigned;
          return decltype(sum)(Wrapping(sum) + Wrapping(x) * Wrapping(weight));
        } else {
          return multiply_add(x, weight, sum);
        }
      },
      [](auto) {});
}

template <class T>
bool find_max(const TermLists<T>& lists, const T* from, T* to) {
  // As a signed integer, -0 is the lowest of all.
  using Bits = Registers<typename Lanes<T>::Carrier>::Integers;
  Bits lowest{};
  combine_terms(
      lists, from, math::lowest<T>(), to,
      [](auto best, auto x, auto) EXT_INLINE_LAMBDA {
        const auto larger = x > best ? x : best;
        return math::is_nan(x) ? x : larger;
      },
      [&](auto best) EXT_INLINE_LAMBDA { lowest = Bits(best) < lowest ? Bits(best) : lowest; });
  const auto negative_zeros = Bits(Lanes<T>::all(-T(0)));
  bool is_found = false;
  for (int lane = 0; lane < Lanes<T>::kCount; ++lane) {
    is_found |= lowest[lane] == negative_zeros[lane];
  }
  return is_found && !std::is_integral_v<T>;
}

template <class T>
void find_place(const TermLists<T>& lists, const T* from, const T* from_places, T* to,
                T* to_places) {
  using L = Lanes<T>;
  const int64_t step = lists.step;
  for_each_window(lists, [&](int registers, int count, const Term<T>* begin, const Term<T>* end,
                             int64_t at, int64_t result) EXT_INLINE_LAMBDA {
    for (; registers > 0; --registers, at += L::kCount, result += L::kCount) {
      auto best = L::all(math::lowest<T>());
      auto chosen = L::all(static_cast<T>(Sliding::kNowhere));
      for (const Term<T>* term = begin; term != end; ++term) {
        const auto x = L::read(from + term->at * step + at, count);
        auto place = L::all(term->weight);
        if (from_places != nullptr) {
          place += L::read(from_places + term->at * step + at, count);
        }
        const auto earlier = place < chosen ? place : chosen;
        const auto later = place > chosen ? place : chosen;
        const auto among_numbers = x > best ? place : x == best ? earlier : chosen;
        const auto among_nans = math::is_nan(best) ? later : place;
        chosen = math::is_nan(x) ? among_nans : among_numbers;
        const auto of_equals = place == chosen ? x : best;
        const auto larger = x > best ? x : x == best ? of_equals : best;
        best = math::is_nan(x) ? x : larger;
      }
      L::write(to + result, best);
      L::write(to_places + result, chosen);
    }
  });
}

template <class T>
void widen_bytes(T* __restrict to, const uint8_t* __restrict from, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    to[i] = from[i];
  }
}

template <class T>
constexpr SlidingLoops<T> kLoops{add_up<T>, find_max<T>, find_place<T>, widen_bytes<T>};

}  // namespace

const SlidingKernels kSlidingKernels{kLoops<float>, kLoops<double>, kLoops<int32_t>,
                                     kLoops<int64_t>};

}  // namespace ext::host::EXT_ISA
