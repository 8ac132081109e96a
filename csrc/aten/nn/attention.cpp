#include "aten/nn/attention.h"

#include <ATen/ExpandUtils.h>
#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/_safe_softmax.h>

#include "aten/linalg/products.h"
#include "aten/support/results.h"

namespace ext::aten {
namespace {

int64_t heads_of(const at::Tensor& tensor) { return tensor.dim() > 2 ? tensor.size(-3) : 1; }

// How many query heads share one of the key's, unless that is a mere broadcast.
int64_t group_of(const Attending& attending) {
  const int64_t shared = heads_of(attending.key);
  const int64_t heads = heads_of(attending.query);
  return shared > 1 && heads % shared == 0 && heads_of(attending.value) == shared ? heads / shared
                                                                                  : 1;
}

uint64_t kept_below(double dropout) {
  return 1 - dropout < 1 ? static_cast<uint64_t>(std::ldexp(1 - dropout, 64)) : UINT64_MAX;
}

at::Tensor with_plain_rows(const at::Tensor& tensor) {
  return leading_stride(tensor) ? tensor : tensor.clone(at::MemoryFormat::Contiguous);
}

// A node of either kind, with the arrays and numbers that both have.
class AttentionWork : public Work {
 public:
  explicit AttentionWork(const Attending& attending)
      : AttentionWork(attending,
                      attending.sizes_of(attending.query.size(-2), attending.value.size(-1))) {}

  // In the dtype that the node computes in. It gets the strides if they keep its rows contiguous.
  at::Tensor create(int64_t rows, int64_t columns, at::IntArrayRef strides) const {
    at::DimVector sizes(batch_);
    sizes.append({rows, columns});
    const at::Tensor result = create_result(sizes, strides, type_, device_);
    return leading_stride(result) ? result : create_result(sizes, {}, type_, device_);
  }

  void add_rows(const at::Tensor& tensor, bool is_written = false) {
    add_batch(tensor, {tensor.size(-2), leading_stride(tensor).value_or(0)}, {tensor.size(-1), 1},
              is_written);
  }

  Attention kind;

 private:
  AttentionWork(const Attending& attending, at::IntArrayRef sizes)
      : Work(attending.query, sizes, at::DimVector(sizes.size(), 1)),
        batch_(sizes.slice(0, sizes.size() - 2)),
        type_(real_type_for(attending.query)),
        device_(attending.query.device()) {
    const auto& [query, key, value, mask, scale, is_causal, dropout, draw] = attending;
    check_dtype("attention", Dtypes::Floating, query.scalar_type());
    kind = {c10::multiply_integers(batch_),
            query.size(-2),
            key.size(-2),
            query.size(-1),
            value.size(-1),
            is_causal,
            dropout > 0};
    for (const at::Tensor* input : {&query, &key, &value}) {
      add_rows(with_plain_rows(*input));
    }
    mask.defined() ? add_mask(mask, query.scalar_type()) : leave_array_out();
    for (const uint64_t bits : {engine::bits_of(scale), engine::bits_of(1 / (1 - dropout)),
                                kept_below(dropout), draw.seed, draw.offset}) {
      add_number(bits);
    }
  }

  void add_mask(at::Tensor mask, at::ScalarType input_type) {
    const auto stride_of = [&](int64_t dim) {
      return mask.dim() < -dim || mask.size(dim) == 1 ? 0 : mask.stride(dim);
    };
    mask = mask.scalar_type() == input_type || mask.scalar_type() == type_ ? mask : mask.to(type_);
    mask = stride_of(-1) > 1 || mask.is_neg() ? mask.clone(at::MemoryFormat::Contiguous) : mask;
    add_batch(mask, {kind.queries, stride_of(-2)}, {kind.keys, stride_of(-1)},
              /*is_written=*/false);
  }

  // A dimension of heads that is shorter than the batch's repeats each of them for its group.
  void add_batch(const at::Tensor& tensor, Dim rows, Dim columns, bool is_written) {
    at::DimVector sizes;
    at::DimVector strides;
    const auto add = [&](Dim dim) {
      sizes.push_back(dim.size);
      strides.push_back(dim.stride);
    };
    for (int64_t dim = -std::ssize(batch_) - 2; const int64_t size : batch_) {
      if (tensor.dim() < -dim || tensor.size(dim) == 1) {
        add({size, 0});
      } else {
        add({tensor.size(dim), tensor.stride(dim)});
        add({size / tensor.size(dim), 0});
      }
      ++dim;
    }
    add(rows);
    add(columns);
    add_matrices(view_as(tensor, sizes, strides), is_written);
  }

  at::DimVector batch_;
  at::ScalarType type_;
  c10::Device device_;
};

at::Tensor for_each_query_head(const Attending& attending, const at::Tensor& shared) {
  const int64_t group = group_of(attending);
  const at::Tensor wide = shared.to(at::toOpMathType(shared.scalar_type()));
  return group == 1 ? wide : wide.repeat_interleave(group, -3);
}

Attending::Gradients as_inputs(const Attending& attending, Attending::Gradients gradients) {
  const int64_t group = group_of(attending);
  for (const int index : {0, 1, 2}) {
    at::Tensor& gradient = gradients[index];
    if (index > 0 && group > 1) {
      at::DimVector sizes(gradient.sizes());
      sizes.insert(sizes.end() - 2, group);
      sizes.end()[-4] /= group;
      gradient = gradient.reshape(sizes).sum(-3);
    }
    gradient = gradient.to(attending.query.scalar_type());
  }
  return gradients;
}

// What dropout multiplies each weight by.
at::Tensor dropout_factors(const Attending& attending, at::ScalarType type) {
  at::Tensor factors =
      create_result(attending.sizes_of(attending.query.size(-2), attending.key.size(-2)), {}, type,
                    attending.query.device());
  Work work(factors);
  const auto word = [&](uint64_t bits) { return work.constant(DType::UInt64, bits); };
  const Value counter = cast(work.position(), DType::UInt64) + word(attending.draw.offset);
  const Value is_kept =
      apply(Op::Philox, {counter, word(attending.draw.seed)}) < word(kept_below(attending.dropout));
  work.submit(factors, cast(is_kept, to_dtype(type)) * (1 / (1 - attending.dropout)));
  return factors;
}

}  // namespace

std::optional<at::DimVector> Attending::batch_sizes() const {
  if (std::min({query.dim(), key.dim(), value.dim()}) < 2 || key.size(-1) != query.size(-1) ||
      key.size(-2) != value.size(-2)) {
    return std::nullopt;
  }
  const int64_t rank = std::max({query.dim(), key.dim(), value.dim()});
  const int64_t group = group_of(*this);
  at::DimVector sizes(rank - 2, 1);
  for (const at::Tensor* input : {&query, &key, &value}) {
    for (int64_t dim = -input->dim(); dim < -2; ++dim) {
      const int64_t size = input->size(dim) * (dim == -3 && input != &query ? group : 1);
      int64_t& common = sizes[rank + dim];
      if (size != 1 && common != 1 && size != common) {
        return std::nullopt;
      }
      common = size == 1 ? common : size;
    }
  }
  return sizes;
}

at::DimVector Attending::sizes_of(int64_t rows, int64_t columns) const {
  std::optional<at::DimVector> sizes = batch_sizes();
  TORCH_CHECK(sizes, "Attention cannot take a query of sizes ", query.sizes(), " with a key of ",
              key.sizes(), " and a value of ", value.sizes());
  sizes->append({rows, columns});
  return *std::move(sizes);
}

Attending::Results Attending::attend(at::IntArrayRef strides) const {
  AttentionWork work(*this);
  const at::Tensor norms = work.create(query.size(-2), 2, {});
  const at::Tensor output = work.create(query.size(-2), value.size(-1), strides);
  work.add_dense(view_as(norms, norms.sizes(), {}), /*is_written=*/true);
  work.add_rows(output, /*is_written=*/true);
  work.become(work.kind);
  work.submit();
  return {output.to(query.scalar_type()), norms};
}

Attending::Gradients Attending::differentiate(const at::Tensor& gradient,
                                              const Results& results) const {
  const at::ScalarType type = results.norms.scalar_type();
  const at::Tensor deltas = (gradient.to(type) * results.output.to(type)).sum(-1).contiguous();
  AttentionWork work(*this);
  const at::Tensor norms = results.norms.contiguous();
  work.add_dense(view_as(norms, norms.sizes(), {}));
  work.add_rows(with_plain_rows(gradient));
  work.add_dense(view_as(deltas, deltas.sizes(), {}));
  Gradients gradients;
  for (int index = 0; const at::Tensor* input : {&query, &key, &value}) {
    const bool is_whole =
        input->sizes() == at::IntArrayRef(sizes_of(input->size(-2), input->size(-1)));
    gradients[index] = work.create(input->size(-2), input->size(-1),
                                   is_whole ? dense_strides_of(*input) : std::vector<int64_t>());
    work.add_rows(gradients[index++], /*is_written=*/true);
  }
  work.become(AttentionGradient{work.kind});
  work.submit();
  return as_inputs(*this, std::move(gradients));
}

at::Tensor Attending::weights() const {
  const at::Tensor keys = for_each_query_head(*this, key);
  at::Tensor scores = query.to(keys.scalar_type()).matmul(keys.mT()) * scale;
  if (mask.defined()) {
    scores = scores + mask.to(scores.scalar_type());
  }
  if (is_causal) {
    const at::Tensor all =
        keys.new_ones({query.size(-2), key.size(-2)}, at::TensorOptions(at::kBool));
    scores = scores.masked_fill(all.triu(1), -INFINITY);
  }
  return at::_safe_softmax(scores, -1);
}

Attending::Gradients Attending::differentiate_by_formula(const at::Tensor& gradient) const {
  const at::Tensor all = weights();
  const at::ScalarType type = all.scalar_type();
  const at::Tensor factors = dropout > 0 ? dropout_factors(*this, type) : at::Tensor();
  const auto kept = [&](const at::Tensor& tensor) {
    return dropout > 0 ? tensor * factors : tensor;
  };
  const at::Tensor incoming = gradient.to(type);
  const at::Tensor of_weights = kept(incoming.matmul(for_each_query_head(*this, value).mT()));
  const at::Tensor of_scores = all * (of_weights - (all * of_weights).sum(-1, /*keepdim=*/true));
  return as_inputs(*this, {of_scores.matmul(for_each_query_head(*this, key)) * scale,
                           of_scores.mT().matmul(query.to(type)) * scale,
                           kept(all).mT().matmul(incoming), of_scores});
}

}  // namespace ext::aten
