// What every cache of planned work goes by: all of a structure but its constants and addresses.
#pragma once

#include <algorithm>
#include <bit>

#include "targets/ir/kernel.h"

namespace ext {

// A forgotten field would be a wrong number. So each struct is taken either as its bytes or through
// a structured binding, which stops compiling when the struct grows.
class Key {
 public:
  struct Hash {
    size_t operator()(const Key& key) const {
      // The products do not wait for one another, unlike the standard hash's.
      uint64_t hash = 0;
      for (const uint64_t word : key.words_) {
        hash = std::rotl(hash, 23) + word * 0x9e3779b97f4a7c15;
      }
      return hash ^ hash >> 32;
    }
  };

  bool operator==(const Key&) const = default;
  void clear() { words_.clear(); }

  // Integers, enumerators and pointers.
  void add_words(auto... words) {
    uint64_t* next = extend(sizeof...(words));
    ((*next++ = uint64_t(words)), ...);
  }

  template <class T>
  void add_bytes(const T* items, size_t count) {
    static_assert(std::has_unique_object_representations_v<T>);
    const size_t words = ceil_div(count * sizeof(T), sizeof(uint64_t));
    uint64_t* const first = extend(1 + words);
    first[words] = 0;
    first[0] = count;
    std::copy_n(reinterpret_cast<const std::byte*>(items), count * sizeof(T),
                reinterpret_cast<std::byte*>(first + 1));
  }

  void add(const Layout& layout);
  void add(const Access& access);
  void add(const Program& program);
  void add(const Kernel& kernel);

 private:
  uint64_t* extend(size_t count) {
    words_.resize_for_overwrite(words_.size() + count);
    return words_.end() - count;
  }

  c10::SmallVector<uint64_t, 0> words_;
};

}  // namespace ext
