// The softmax within attention. A lane is a query, so nothing is combined across lanes.
#pragma once

#include "targets/host/simd/library_functions.h"
#include "targets/host/simd/vector.h"

namespace ext::host::EXT_ISA {

template <class T>
constexpr T kHidden = -__builtin_inf();

template <class T>
void adjust(Scores<T> scores, T scale, Rows<const T> mask, int diagonal, T* tops) {
  for (int left = 0; left < scores.width; left += kLanes<T>) {
    Vector<T> top = load(tops + left);
    for (int key = 0; key < scores.keys; ++key) {
      T* place = scores.data + key * scores.width + left;
      Vector<T> score = load(place) * scale;
      if (mask.data != nullptr) {
        score += load(mask.data + key * mask.stride + left);
      }
      if (diagonal + key > left) {
        score = lane_numbers<T>() < diagonal + key - left ? broadcast(kHidden<T>) : score;
      }
      store(place, score);
      top = score > top ? score : top;
    }
    store(tops + left, top);
  }
}

template <class T>
void exponentiate(Scores<T> scores, const T* shifts, T* totals) {
  static_assert(EXT_PACK_REGISTERS <= Scores<T>::kSpareRows);
  for (int left = 0; left < scores.width; left += kLanes<T>) {
    const Vector<T> shift = load(shifts + left);
    Vector<T> total{};
    for (int key = 0; key < scores.keys; key += EXT_PACK_REGISTERS) {
      T* place = scores.data + key * scores.width + left;
      Pack<T> pack;
      unrolled<EXT_PACK_REGISTERS>([&](auto i) EXT_INLINE_LAMBDA {
        pack.part[i] =
            key + i < scores.keys ? load(place + i * scores.width) - shift : broadcast(kHidden<T>);
      });
      pack = exp(pack);
      unrolled<EXT_PACK_REGISTERS>([&](auto i) EXT_INLINE_LAMBDA {
        store(place + i * scores.width, pack.part[i]);
        total += pack.part[i];
      });
    }
    store(totals + left, load(totals + left) + total);
  }
}

template <class T>
void scale(Scores<T> scores, Rows<const T> factors) {
  for (int key = 0; key < scores.keys; ++key) {
    for (int left = 0; left < scores.width; left += kLanes<T>) {
      T* place = scores.data + key * scores.width + left;
      store(place, load(place) * load(factors.data + key * factors.stride + left));
    }
  }
}

template <class T>
void differentiate(Scores<T> gradients, const T* weights, const T* deltas) {
  for (int key = 0; key < gradients.keys; ++key) {
    for (int left = 0; left < gradients.width; left += kLanes<T>) {
      const int at = key * gradients.width + left;
      store(gradients.data + at,
            load(weights + at) * (load(gradients.data + at) - load(deltas + left)));
    }
  }
}

}  // namespace ext::host::EXT_ISA
