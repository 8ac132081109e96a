// Bags. A thread makes one result, so neighbours read neighbouring elements of the same rows.
#pragma once

#include "targets/cuda/device/windows.cuh"

namespace ext::cuda {

template <class T, class Outcome>
struct BagArguments {
  Int64 threads;
  void* results;
  Word rounds_to_table;
  Int64 batch;
  Int64 rows;
  Int64 entries;
  Divisor inner;
  Divisor bags;
  Divisor outer;
  const T* table;
  const Int64* picks;
  const Outcome* weights;
  const Int64* begins;
  const Int64* ends;
};

// combine(outcome, element, is_first) gives the next outcome.
template <class T, class Outcome, class Combine>
EXT_INLINE void combine_bag(const BagArguments<T, Outcome>& arguments, Outcome outcome,
                            Combine combine) {
  const Index position = thread_number();
  if (position >= arguments.threads) {
    return;
  }
  const Index inner = arguments.inner.size;
  const Index bags = arguments.bags.size;
  Digits digits{position};
  const T* column = arguments.table + digits.next(arguments.inner);
  Index bag = digits.next(arguments.bags);
  column += digits.rest * arguments.rows * inner;
  bag += arguments.outer.quotient(digits.rest) * bags;
  const bool is_listed = arguments.begins != nullptr;
  const Index begin = is_listed ? Maximum::apply(arguments.begins[bag], 0LL) : bag;
  const Index end =
      is_listed ? Minimum::apply(arguments.ends[bag], arguments.entries) : arguments.entries;
  const Index step = is_listed ? 1 : arguments.batch * bags;
  bool is_first = true;
  for (Index entry = begin; entry < end; entry += step) {
    if (const Index row = arguments.picks ? arguments.picks[entry] : entry;
        Word(row) < Word(arguments.rows)) {
      const auto x = converted<Outcome>(column[row * inner]);
      outcome = combine(outcome, arguments.weights ? x * arguments.weights[entry] : x, is_first);
      is_first = false;
    }
  }
  if (arguments.rounds_to_table) {
    static_cast<T*>(arguments.results)[position] = converted<T>(outcome);
  } else {
    static_cast<Outcome*>(arguments.results)[position] = outcome;
  }
}

#define EXT_BAG_STEP(name, Reducer)                                               \
  template <class T, class Outcome>                                               \
  EXT_INLINE void name(const BagArguments<T, Outcome>& arguments) {               \
    combine_bag(arguments, Reducer::identity<Outcome>(),                          \
                [](Outcome a, Outcome b, bool) { return Reducer::apply(a, b); }); \
  }
EXT_BAG_STEP(sum_of, Sum)
EXT_BAG_STEP(product_of, Prod)
EXT_BAG_STEP(min_of, Min)
EXT_BAG_STEP(max_of, Max)

template <class T, class Outcome>
EXT_INLINE void first_max_of(const BagArguments<T, Outcome>& arguments) {
  combine_bag(arguments, Max::identity<Outcome>(), [](Outcome best, Outcome x, bool is_first) {
    return is_first || x > best ? x : best;
  });
}

}  // namespace ext::cuda
