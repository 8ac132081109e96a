#include "aten/indexing/ranks.h"

#include "aten/support/results.h"
#include "engine/schedule/device.h"

namespace ext::aten {
namespace {

at::Tensor keys_of(const at::Tensor& rows, bool descending) {
  at::Tensor keys = create_result(
      rows.sizes(), {}, rows.element_size() == 8 ? at::kUInt64 : at::kUInt32, rows.device());
  Work work(keys);
  work.submit(keys, sort_key(work.read(rows)) ^ (descending ? -1 : 0));
  return keys;
}

void submit_sort(const at::Tensor& positions, const at::Tensor& keys, const Sort& sort) {
  Work work(keys);
  work.add_dense(view_of(keys, to_dtype(keys.scalar_type())));
  work.add_dense(view_of(positions, DType::Int64), /*is_written=*/true);
  work.become(sort);
  work.submit();
}

}  // namespace

Value sort_key(Value x) {
  const int bytes = size_of(x.dtype);
  const DType signed_type = integer_of_size(bytes, true);
  const double sign_bit = -std::ldexp(1, 8 * bytes - 1);
  if (is_floating(x.dtype)) {
    const Value bits = bit_cast(x + 0, signed_type);
    const Value ordered = where(bits < 0, bits ^ -1, bits ^ sign_bit);
    x = where(is_nan(x), constant(bits, -1), ordered);
  } else if (x.dtype == signed_type) {
    x = x ^ sign_bit;
  }
  return cast(x, integer_of_size(bytes, false));
}

at::Tensor positions_by_rank(const at::Tensor& self, int64_t dim, bool descending, int64_t first,
                             int64_t count) {
  const at::Tensor rows = self.transpose(dim, -1);
  at::DimVector sizes(rows.sizes());
  const int64_t length = std::exchange(sizes.back(), count);
  const at::Tensor positions = create_result(sizes, {}, at::kLong, self.device());
  if (positions.numel() > 0 && first == 0 && count == 1) {
    Work work(rows);
    const Value key = sort_key(work.read(rows)) ^ (descending ? -1 : 0);
    work.submit(positions,
                work.reduce_with_index(Reducer::Min, key, DimMask().set(rows.dim() - 1)).index);
  } else if (positions.numel() > 0) {
    const bool is_direct = engine::sorts_elements() && rows.is_contiguous() && !rows.is_neg();
    const at::Tensor keys = is_direct ? rows : keys_of(rows, descending);
    submit_sort(positions, keys,
                {8 * self.element_size(), rows.numel() / length, length, first, count,
                 is_direct && descending});
  }
  return positions.transpose(dim, -1);
}

void list_set_elements(const at::Tensor& positions, const at::Tensor& mask) {
  submit_sort(positions, mask,
              {.bits = 8,
               .rows = 1,
               .length = mask.numel(),
               .first = 0,
               .count = positions.numel(),
               .is_descending = 1});
}

}  // namespace ext::aten
