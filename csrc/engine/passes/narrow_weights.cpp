#include "engine/passes/narrow_weights.h"

#include <algorithm>

namespace ext::engine {
namespace {

// With more rows, reading the weights is no longer most of the time, and the two dtypes could
// take kernels with different bits. So could tiny matrices.
constexpr int64_t kRowsThatWaitForWeights = 4;
constexpr int64_t kShortestSide = 16;
constexpr size_t kNodesToLookBack = 8;

bool writes(const Node& node, const Buffer* buffer) {
  bool is_written = false;
  for_each_written(node.kernel,
                   [&](int slot) { is_written |= node.buffers[slot].get() == buffer; });
  return is_written;
}

// What the node casts to make all of the factor, element for element; or null.
const Access* bytes_cast_by(const Node& node, const Access& factor, int64_t numel) {
  const Program& body = node.kernel.body;
  const auto is_exact_cast = [](const Instruction& instruction) {
    return instruction.op == Op::Cast && is_floating(instruction.dtype);
  };
  if (!node.is_map() || node.kernel.numel != numel || body.code.size() < 3 ||
      body.code[0].op != Op::Load || body.code[0].dtype != DType::Int8 ||
      !std::all_of(body.code.begin() + 1, body.code.end() - 1, is_exact_cast)) {
    return nullptr;
  }
  const Access& load = body.accesses[body.code[0].slot];
  const Access& store = body.accesses[body.code.back().slot];
  const bool is_whole = load.layout.is_contiguous() && store.layout.is_contiguous() &&
                        store.dtype == factor.dtype && store.offset == 0 && factor.offset == 0 &&
                        factor.span == numel - 1;
  return is_whole ? &load : nullptr;
}

}  // namespace

void read_narrow_weights(Node& node, std::span<const Node> pending) {
  const auto* product = node.kernel.as<Product>();
  if (product == nullptr || product->batch > 1 || product->rows > kRowsThatWaitForWeights ||
      std::min(product->columns, product->depth) < kShortestSide) {
    return;
  }
  Access& factor = node.kernel.arrays[Product::kRight].access;
  const Buffer* const cast = node.buffers[factor.buffer].get();
  const auto recent = pending.last(std::min(pending.size(), kNodesToLookBack));
  const auto writer = std::find_if(recent.rbegin(), recent.rend(),
                                   [&](const Node& earlier) { return writes(earlier, cast); });
  if (writer == recent.rend() || compute_dtype(factor.dtype) != DType::Float32 ||
      std::ranges::count(node.footprints(), cast, &Footprint::buffer) > 1) {
    return;
  }
  const Access* const bytes = bytes_cast_by(*writer, factor, product->columns * product->depth);
  if (bytes == nullptr) {
    return;
  }
  const BufferRef& source = writer->buffers[bytes->buffer];
  if (std::ranges::count(node.buffers, source) == 0 &&
      std::none_of(recent.rbegin(), writer + 1,
                   [&](const Node& later) { return writes(later, source.get()); })) {
    node.buffers[factor.buffer] = source;
    factor.dtype = DType::Int8;
    factor.offset = bytes->offset;
  }
}

}  // namespace ext::engine
