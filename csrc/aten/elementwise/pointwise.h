// Elementwise operators as rows: ATen's meta class, the names, the dtypes and a formula.
#pragma once

#include "aten/support/define.h"
#include "aten/support/work.h"

namespace ext::aten {

// The work of an operator whose operands a TensorIterator has broadcast and promoted.
class Pointwise : public Work {
 public:
  Pointwise(const at::TensorIteratorBase& iterator, const char* op, Dtypes accepted)
      : Work(iterator.output_base()), iterator_(iterator) {
    check_dtype(op, accepted, type());
  }

  // The dtype that the operands are promoted to.
  at::ScalarType type() const { return iterator_.common_dtype(); }
  Value input(int index) { return read(iterator_.input_base(index), type()); }
  Value argument(const at::Scalar& value) { return number(value, type()); }
  // In float for half types, without being rounded to them first.
  Value wide_argument(const at::Scalar& value) {
    return number(value, at::isReducedFloatingType(type()) ? at::kFloat : type());
  }
  void finish(Value result) { submit(iterator_.output_base(), result); }

 private:
  const at::TensorIteratorBase& iterator_;
};

using UnaryFormula = Value (*)(Value);
using BinaryFormula = Value (*)(Value, Value);

template <class Meta>
void unary(torch::Library& library, const Overloads& names, Dtypes accepted, UnaryFormula formula) {
  define_pure(library, names, [=, op = names.functional](Outputs& outputs, const at::Tensor& self) {
    Inferred<Meta> iterator(outputs);
    iterator.meta(self);
    Pointwise work(iterator, op.c_str(), accepted);
    work.finish(formula(work.input(0)));
  });
}

// `Other` is at::Tensor, or at::Scalar where the meta class makes the number an operand.
template <class Meta, class Other = at::Tensor>
void binary(torch::Library& library, const Overloads& names, Dtypes accepted,
            BinaryFormula formula) {
  define_pure(
      library, names,
      [=, op = names.functional](Outputs& outputs, const at::Tensor& self, const Other& other) {
        Inferred<Meta> iterator(outputs);
        iterator.meta(self, other);
        Pointwise work(iterator, op.c_str(), accepted);
        const Value first = work.input(0);
        work.finish(formula(first, work.input(1)));
      });
}

// The formula of an operator that is one operation of math/.
template <Op kOp>
Value operation(Value x) {
  return apply(kOp, {x});
}

template <Op kOp>
Value operation(Value a, Value b) {
  return apply(kOp, {a, b});
}

// A formula of several steps that half types compute in float, and round once.
template <auto kFormula, class... Values>
Value in_float(Value first, Values... rest) {
  return cast(kFormula(widen(first), widen(rest)...), first.dtype);
}

// Meta classes for operators that ATen has none for.
struct SameTypeMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self) { build_borrowing_unary_op(maybe_get_output(), self); }
};

struct FloatResultMeta : at::TensorIteratorBase {
  void meta(const at::Tensor& self) { build_borrowing_unary_float_op(maybe_get_output(), self); }
};

}  // namespace ext::aten
