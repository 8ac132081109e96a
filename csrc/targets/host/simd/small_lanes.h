// Turns neighbouring matrices into packs with one of them in each lane, and back. These are the
// Lanes of math/small_matrices.h.
#pragma once

#include "math/small_matrices.h"
#include "targets/host/simd/packing.h"

namespace ext::host::EXT_ISA {

// Runs of a register of elements are transposed in registers, and the few that are left move one by
// one. So nothing outside the matrices is touched.
template <class T>
class PackLanes {
 public:
  using Element = T;
  using Number = Pack<T>;

  PackLanes(int64_t first, int64_t end)
      : first_(first), count_(end - first < Number::kLanes ? end - first : Number::kLanes) {}

  static EXT_INLINE bool any(Bits<T> condition) {
    auto parts = condition.part[0];
    for (const auto& part : condition.part) {
      parts |= part;
    }
    return sum_of_lanes<T>(__builtin_convertvector(parts, Vector<T>)) != 0;
  }

  EXT_INLINE void load(Number* to, const math::StridedMatrices& matrices, int rows,
                       int64_t first_column, int columns) const {
    const auto [data, batch_stride, row_stride, column_stride] = matrices;
    const T* const from =
        static_cast<const T*>(data) + first_ * batch_stride + first_column * column_stride;
    if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride == rows)) {
      load_run(to, from, batch_stride, rows * columns);
    } else if ((columns == 1 || column_stride == 1) && row_stride == columns) {
      Number by_rows[math::kSmallOrder * math::kSmallOrder];
      load_run(by_rows, from, batch_stride, rows * columns);
      for (int j = 0; j < columns; ++j) {
        for (int i = 0; i < rows; ++i) {
          copy(to[i + j * rows], by_rows[i * columns + j]);
        }
      }
    } else {
      for (int j = 0; j < columns; ++j) {
        load_each(to + j * rows, from + j * column_stride, batch_stride, rows, row_stride);
      }
    }
  }

  EXT_INLINE void load_integers(Number* to, const math::StridedMatrices& vectors, int count) const {
    load_each(to, static_cast<const int32_t*>(vectors.data) + first_ * vectors.batch_stride,
              vectors.batch_stride, count, 1);
  }

  [[gnu::noinline]] void store(void* array, int64_t size, int64_t first, const Number* from,
                               int count) const {
    T* const to = static_cast<T*>(array) + first_ * size + first;
    if (size == count && fills_most_of_a_square(count)) {
      store_short_runs(to, from, count);
      return;
    }
    const int done = for_each_square(count, [&](int part, int at) EXT_INLINE_LAMBDA {
      Vector<T> square[kLanes<T>];
      unrolled<kLanes<T>>([&](auto i) EXT_INLINE_LAMBDA { square[i] = from[at + i].part[part]; });
      transpose_square<T>(square);
      T* row = to + part * kLanes<T> * size + at;
      unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
        EXT_ISA::store(row, square[lane]);
        row += size;
      });
    });
    store_each(to + done, size, from + done, count - done);
  }

  EXT_INLINE void store_integers(int32_t* array, const Number* from, int count) const {
    store_each(array + first_ * count, count, from, count);
  }

 private:
  // Up to so many elements are quicker one by one than in a square that overlaps the last.
  static constexpr int kFew = kLanes<T> / 4;

  static EXT_INLINE void copy(Number& to, const Number& from) {
    unrolled<EXT_PACK_REGISTERS>([&](auto i) EXT_INLINE_LAMBDA { to.part[i] = from.part[i]; });
  }

  // Returns how many elements it took.
  template <class Visit>
  EXT_INLINE int for_each_square(int count, Visit visit) const {
    const int rest = count % kLanes<T>;
    const int taken = count < kLanes<T> || count_ < Number::kLanes ? 0
                      : rest <= kFew                               ? count - rest
                                                                   : count;
    for (int part = 0; part < EXT_PACK_REGISTERS; ++part) {
      for (int at = 0; at < taken; at += kLanes<T>) {
        visit(part, at_most(at, taken - kLanes<T>));
      }
    }
    return taken;
  }

  // A wide register holds more than a 3x3 matrix. With narrow ones, single moves are as quick.
  EXT_INLINE bool fills_most_of_a_square(int count) const {
    return kLanes<T> >= 16 && count_ == Number::kLanes && count < kLanes<T> &&
           2 * count > kLanes<T>;
  }

  EXT_INLINE static void load_short_runs(Number* to, const T* from, int64_t stride, int count) {
    for (int part = 0; part < EXT_PACK_REGISTERS; ++part) {
      Vector<T> square[kLanes<T>];
      unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
        square[lane] = load_first<T>(from, count);
        from += stride;
      });
      transpose_square<T>(square);
      unrolled<kLanes<T>>([&](auto i) EXT_INLINE_LAMBDA {
        if (i < count) {
          to[i].part[part] = square[i];
        }
      });
    }
  }

  // The runs are adjacent. Each overwrites what the one before has spilt, so they go by a buffer.
  EXT_INLINE static void store_short_runs(T* to, const Number* from, int count) {
    T runs[(Number::kLanes + 1) * kLanes<T>];
    T* next = runs;
    for (int part = 0; part < EXT_PACK_REGISTERS; ++part) {
      Vector<T> square[kLanes<T>];
      unrolled<kLanes<T>>([&](auto i) EXT_INLINE_LAMBDA {
        square[i] = i < count ? from[i].part[part] : Vector<T>{};
      });
      transpose_square<T>(square);
      unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
        EXT_ISA::store(next, square[lane]);
        next += count;
      });
    }
    __builtin_memcpy(to, runs, (next - runs) * sizeof(T));
  }

  [[gnu::noinline]] void load_run(Number* to, const T* from, int64_t stride, int count) const {
    if (stride != 0 && fills_most_of_a_square(count)) {
      load_short_runs(to, from, stride, count);
      return;
    }
    const int done =
        for_each_square(stride == 0 ? 0 : count, [&](int part, int at) EXT_INLINE_LAMBDA {
          Vector<T> square[kLanes<T>];
          const T* row = from + part * kLanes<T> * stride + at;
          unrolled<kLanes<T>>([&](auto lane) EXT_INLINE_LAMBDA {
            square[lane] = EXT_ISA::load(row);
            row += stride;
          });
          transpose_square<T>(square);
          unrolled<kLanes<T>>([&](auto i) EXT_INLINE_LAMBDA { to[at + i].part[part] = square[i]; });
        });
    if (done < count) {
      load_each(to + done, from + done, stride, count - done, 1);
    }
  }

  // Idle lanes repeat the first.
  template <class Stored>
  [[gnu::noinline]] void load_each(Number* to, const Stored* from, int64_t stride, int count,
                                   int64_t step) const {
    using Register [[gnu::vector_size(kLanes<T> * sizeof(Stored))]] = Stored;
    const int lanes = count_;
    for (; count > 0; --count, ++to, from += step) {
      if (stride == 0 || lanes < Number::kLanes) {
        for (Vector<T>& part : to->part) {
          part = broadcast<T>(*from);
        }
        for (int lane = 1; lane < lanes && stride != 0; ++lane) {
          reinterpret_cast<T*>(to)[lane] = from[lane * stride];
        }
        continue;
      }
      const Stored* first = from;
      for (Vector<T>& part : to->part) {
        part = [&]<int... kLane>(std::integer_sequence<int, kLane...>) EXT_INLINE_LAMBDA {
          return __builtin_convertvector((Register{first[kLane * stride]...}), Vector<T>);
        }(std::make_integer_sequence<int, kLanes<T>>());
        first += kLanes<T> * stride;
      }
    }
  }

  template <class Stored>
  [[gnu::noinline]] void store_each(Stored* to, int64_t stride, const Number* from,
                                    int count) const {
    using Register [[gnu::vector_size(kLanes<T> * sizeof(Stored))]] = Stored;
    const int lanes = count_;
    for (; count > 0; --count, ++to, ++from) {
      if (lanes < Number::kLanes) {
        for (int lane = 0; lane < lanes; ++lane) {
          to[lane * stride] = reinterpret_cast<const T*>(from)[lane];
        }
        continue;
      }
      Stored* next = to;
      for (const Vector<T>& part : from->part) {
        const Register stored = __builtin_convertvector(part, Register);
        if (stride == 1) {
          __builtin_memcpy(next, &stored, sizeof(stored));
        } else {
          unrolled<kLanes<T>>([&](auto lane)
                                  EXT_INLINE_LAMBDA { next[lane * stride] = stored[int{lane}]; });
        }
        next += kLanes<T> * stride;
      }
    }
  }

  int64_t first_;
  int count_;
};

}  // namespace ext::host::EXT_ISA
