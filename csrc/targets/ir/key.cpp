#include "targets/ir/key.h"

namespace ext {
namespace {

template <class Plain>
void add_kind(Key& key, const Plain& kind) {
  key.add_bytes(&kind, 1);
}

void add_kind(Key&, const Map&) {}

void add_kind(Key& key, const std::derived_from<Folding> auto& folding) {
  const auto& [slabs, folds, finish] = folding;
  key.add_bytes(&slabs, 1);
  key.add_bytes(folds.data(), folds.size());
  key.add(finish);
}

void add_kind(Key& key, const Scatter& scatter) {
  const auto& [slabs, reducer, value, displacement, slot, is_shared] = scatter;
  key.add_bytes(&slabs, 1);
  key.add_words(reducer.has_value(), reducer.value_or(Reducer::Sum), value, displacement, slot,
                is_shared);
}

}  // namespace

void Key::add(const Layout& layout) {
  add_words(layout.dims().size());
  for (const auto [size, stride] : layout.dims()) {
    add_words(size, stride);
  }
}

void Key::add(const Access& access) {
  const auto& [buffer, dtype, offset, layout, span] = access;
  add_words(static_cast<uint64_t>(buffer) << 8 | static_cast<uint64_t>(dtype), offset, span);
  add(layout);
}

void Key::add(const Program& program) {
  const auto& [code, accesses, constants] = program;
  add_bytes(code.data(), code.size());
  add_words(accesses.size() << 32 | constants.size());
  for (const Access& access : accesses) {
    add(access);
  }
}

void Key::add(const Kernel& kernel) {
  const auto& [numel, body, kind, arrays, numbers] = kernel;
  add_words(numel, kind.index() << 32 | arrays.size() << 16 | numbers.size());
  add(body);
  std::visit([&](const auto& details) { add_kind(*this, details); }, kind);
  for (const auto& [access, row_stride, column_stride, is_written] : arrays) {
    add(access);
    add_words(row_stride, column_stride, is_written);
  }
}

}  // namespace ext
