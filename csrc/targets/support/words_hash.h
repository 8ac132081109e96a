// For caches whose key is a list of integers.
#pragma once

#include <string_view>

namespace ext {

struct WordsHash {
  size_t operator()(const auto& words) const {
    return std::hash<std::string_view>()(
        {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(words[0])});
  }
};

}  // namespace ext
