// Keeps what was made for a structure, and evicts the least recently used.
#pragma once

#include <list>
#include <unordered_map>

#include "targets/ir/key.h"

namespace ext {

// It takes no lock.
template <class Value>
class Cache {
 public:
  // The most that its entries may weigh together. The newest one stays whatever it weighs.
  explicit Cache(size_t capacity) : capacity_(capacity) {}
  Cache(const Cache&) = delete;
  Cache& operator=(const Cache&) = delete;

  // Null if there is none. A value stays where it is until a later call evicts it.
  Value* find(const Key& key) {
    const auto known = entries_.find(key);
    if (known == entries_.end()) {
      return nullptr;
    }
    by_last_use_.splice(by_last_use_.end(), by_last_use_, known->second.place);
    return &known->second.value;
  }

  template <class Make>
  Value& find_or_make(const Key& key, Make make, size_t weight = 1) {
    if (Value* known = find(key)) {
      return *known;
    }
    Value value = make();
    while (!entries_.empty() && weight_ + weight > capacity_) {
      const auto oldest = entries_.find(*by_last_use_.front());
      weight_ -= oldest->second.weight;
      entries_.erase(oldest);
      by_last_use_.pop_front();
    }
    std::list<const Key*> place(1);  // first, so that a lack of memory leaves the cache whole
    auto& [kept_key, entry] = *entries_.emplace(key, Entry{std::move(value), weight}).first;
    entry.place = place.begin();
    *entry.place = &kept_key;
    by_last_use_.splice(by_last_use_.end(), place);
    weight_ += weight;
    return entry.value;
  }

  void clear() {
    by_last_use_.clear();
    entries_.clear();
    weight_ = 0;
  }

 private:
  struct Entry {
    Value value;
    size_t weight;
    std::list<const Key*>::iterator place;
  };

  const size_t capacity_;
  size_t weight_ = 0;
  std::unordered_map<Key, Entry, Key::Hash> entries_;
  std::list<const Key*> by_last_use_;
};

}  // namespace ext
