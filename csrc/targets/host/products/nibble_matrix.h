// A product's right factor of 4-bit numbers. Its rows are the product's columns.
#pragma once

#include "targets/host/products/matrix.h"

namespace ext::host {

// A block's columns are whole groups.
class NibbleMatrix final : public Matrix<float> {
 public:
  NibbleMatrix(const BoundKernel& bound, const Product& product)
      : bound_(bound), product_(product) {}

  void copy(Rows<float> to, const Block& block, PieceList&) const override {
    product_kernels().widen_nibbles(to, at(block), block.rows.count, block.columns.count);
  }
  void add_product(Rows<float> c, Rows<const float> x, int x_rows, const Block& block,
                   bool /*rows_are_lines*/) const {
    product_kernels().add_nibble_dots(c, x, at(block), x_rows, block.rows.count,
                                      block.columns.count);
  }

 private:
  NibbleRows at(const Block& block) const {
    const DType dtype = bound_.kernel->arrays[Product::kScales].access.dtype;
    const int64_t pair =
        block.columns.begin / product_.group_size * product_.columns + block.rows.begin;
    return {reinterpret_cast<const uint8_t*>(bound_.address_of(Product::kRight)) +
                (block.rows.begin * product_.depth + block.columns.begin) / 2,
            product_.depth / 2,
            {bound_.address_of(Product::kScales) + 2 * pair * size_of(dtype), 2 * product_.columns,
             dtype},
            static_cast<int>(product_.group_size)};
  }

  const BoundKernel& bound_;
  const Product& product_;
};

}  // namespace ext::host
