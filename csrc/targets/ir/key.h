// What every cache of planned work goes by: all of a structure but its constants and addresses.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "targets/ir/kernel.h"

namespace ext {

// A forgotten field would be a wrong number. So each struct is taken either as its bytes or through
// a structured binding, which stops compiling when the struct grows.
class Key {
 public:
  struct Hash {
    size_t operator()(const Key& key) const {
      return std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(key.words_.data()), key.words_.size() * sizeof(uint64_t)});
    }
  };

  bool operator==(const Key&) const = default;
  void clear() { words_.clear(); }

  // Integers, enumerators and pointers.
  void add_words(auto... words) { (words_.push_back(uint64_t(words)), ...); }

  template <class T>
  void add_bytes(const T* items, size_t count) {
    static_assert(std::has_unique_object_representations_v<T>);
    add_words(count);
    const size_t at = words_.size();
    words_.resize(at + ceil_div(count * sizeof(T), sizeof(uint64_t)));
    std::copy_n(reinterpret_cast<const std::byte*>(items), count * sizeof(T),
                reinterpret_cast<std::byte*>(words_.data() + at));
  }

  void add(const Layout& layout);
  void add(const Access& access);
  void add(const Program& program);
  void add(const Kernel& kernel);

 private:
  std::vector<uint64_t> words_;
};

}  // namespace ext
