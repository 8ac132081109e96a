// Lets one kernel serve an operator's functional, in-place and out= forms.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>

#include "aten/support/named_tensors.h"

namespace ext::aten {

class Outputs {
 public:
  enum class Form { Functional, InPlace, Out };
  static constexpr size_t kMost = 4;

  explicit Outputs(Form form = Form::Functional, at::Tensor first = {}, at::Tensor second = {},
                   at::Tensor third = {}, at::Tensor fourth = {})
      : form_(form),
        tensors_{std::move(first), std::move(second), std::move(third), std::move(fourth)} {}

  Form form() const { return form_; }
  // Undefined in the functional form until it is prepared.
  at::Tensor& operator[](size_t index) { return tensors_.at(index); }

  // Creates the output, or checks the given one and resizes it if that is allowed.
  const at::Tensor& prepare(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                            at::TensorOptions options);

 private:
  Form form_;
  std::array<at::Tensor, kMost> tensors_;
};

// CPU converts an operand of another dtype into a dense copy before it picks the result's strides.
// This stands in for that copy, and never gets memory.
at::Tensor as_converted_on_cpu(const at::TensorBase& operand, at::ScalarType type);

// The strides that CPU picks where they can differ from the iterator's own; otherwise empty.
std::vector<int64_t> strides_after_conversion(const at::TensorIteratorBase& iterator,
                                              at::ScalarType common_type);

// One of ATen's meta classes. Its `meta` checks the arguments and prepares the outputs.
template <class Meta>
class Inferred final : public Meta {
 public:
  explicit Inferred(Outputs& outputs) : outputs_(outputs) {}

  const at::Tensor& maybe_get_output(int64_t index) override { return outputs_[index]; }

  void set_output_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                          at::TensorOptions options EXT_NAMES_PARAMETER) override {
    set_output_raw_strided(index, sizes, strides, options EXT_NAMES_ARGUMENT);
  }

  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options EXT_NAMES_PARAMETER) override {
    if constexpr (std::is_base_of_v<at::TensorIteratorBase, Meta>) {
      const std::vector<int64_t> cpu_strides = strides_after_conversion(*this, this->common_dtype_);
      name_dimensions(outputs_.prepare(index, sizes, cpu_strides.empty() ? strides : cpu_strides,
                                       options) EXT_NAMES_ARGUMENT);
      Meta::set_output_raw_strided(index, sizes, strides, options EXT_NAMES_ARGUMENT);
    } else {
      name_dimensions(outputs_.prepare(index, sizes, strides, options) EXT_NAMES_ARGUMENT);
    }
  }

 private:
  Outputs& outputs_;
};

}  // namespace ext::aten
