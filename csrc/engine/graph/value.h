// Symbolic values. Computing with them appends instructions to a program.
#pragma once

#include <cstring>
#include <initializer_list>

#include "engine/graph/faults.h"
#include "targets/ir/program.h"

namespace ext::engine {

// Every operation rounds to the operands' dtype, as an eager operator would: half types are
// widened to Float32 and rounded back.
struct Value {
  Program* program;
  ValueId id;
  DType dtype;
};

// How a dtype is held in a program.
constexpr DType program_dtype(DType dtype) { return dtype == DType::Bool ? DType::UInt8 : dtype; }

// The dtype of a complex number's parts. A real dtype stays.
constexpr DType real_dtype(DType dtype) {
  return dtype == DType::Complex64    ? DType::Float32
         : dtype == DType::Complex128 ? DType::Float64
                                      : dtype;
}

template <class T>
uint64_t bits_of(T number) {
  uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof(T));
  return bits;
}

// Of a real dtype.
Value constant_from_bits(Program& program, DType dtype, uint64_t bits);
// A number in the dtype of `like`.
Value constant(Value like, double number);

Value cast(Value value, DType dtype);
inline Value widen(Value value) { return cast(value, compute_dtype(value.dtype)); }

// To a real dtype of the same size.
Value bit_cast(Value value, DType dtype);

// These three also take real values.
Value real(Value z);
Value imag(Value z);
Value conj(Value z);
Value make_complex(Value re, Value im);

// The operands have one dtype, except for the condition of a Where.
Value apply(Op op, std::initializer_list<Value> operands);
// Where `apply` sends complex operands; formulas/ spells the operation out.
Value apply_complex(Op op, std::initializer_list<Value> operands);

inline Value operator-(Value x) { return apply(Op::Neg, {x}); }
inline Value operator!(Value x) { return apply(Op::Eq, {x, constant(x, 0)}); }

#define EXT_VALUE_OPERATOR(symbol, result)                                                       \
  inline Value operator symbol(Value a, Value b) { return result; }                              \
  inline Value operator symbol(Value a, double b) { return operator symbol(a, constant(a, b)); } \
  inline Value operator symbol(double a, Value b) { return operator symbol(constant(b, a), b); }

EXT_VALUE_OPERATOR(+, apply(a.dtype == DType::Bool ? Op::BitwiseOr : Op::Add, {a, b}))
EXT_VALUE_OPERATOR(-, apply(Op::Sub, {a, b}))
EXT_VALUE_OPERATOR(*, apply(a.dtype == DType::Bool ? Op::BitwiseAnd : Op::Mul, {a, b}))
EXT_VALUE_OPERATOR(/, apply(Op::Div, {a, b}))
EXT_VALUE_OPERATOR(&, apply(Op::BitwiseAnd, {a, b}))
EXT_VALUE_OPERATOR(|, apply(Op::BitwiseOr, {a, b}))
EXT_VALUE_OPERATOR(^, apply(Op::BitwiseXor, {a, b}))
EXT_VALUE_OPERATOR(<<, apply(Op::LeftShift, {a, b}))
EXT_VALUE_OPERATOR(>>, apply(Op::RightShift, {a, b}))
EXT_VALUE_OPERATOR(<, apply(Op::Lt, {a, b}))
EXT_VALUE_OPERATOR(<=, apply(Op::Le, {a, b}))
EXT_VALUE_OPERATOR(>, apply(Op::Lt, {b, a}))
EXT_VALUE_OPERATOR(>=, apply(Op::Le, {b, a}))
EXT_VALUE_OPERATOR(==, apply(Op::Eq, {a, b}))
EXT_VALUE_OPERATOR(!=, apply(Op::Ne, {a, b}))

#undef EXT_VALUE_OPERATOR

inline Value abs(Value x) { return apply(Op::Abs, {x}); }
inline Value exp(Value x) { return apply(Op::Exp, {x}); }
inline Value log(Value x) { return apply(Op::Log, {x}); }
inline Value is_nan(Value x) { return apply(Op::Ne, {x, x}); }
inline Value minimum(Value a, Value b) { return apply(Op::Minimum, {a, b}); }
inline Value maximum(Value a, Value b) { return apply(Op::Maximum, {a, b}); }
inline Value mul_add(Value a, Value b, Value c) {
  return a.dtype == DType::Bool ? a * b + c : apply(Op::MulAdd, {a, b, c});
}
inline Value where(Value condition, Value if_true, Value if_false) {
  return apply(Op::Where, {condition, if_true, if_false});
}

// It is an error in the data if the condition is true for any element.
void raise_if(Value condition, std::string_view message);
// The same for an Int64 index into so many elements, which the message then names. 0 is never bad.
void raise_if_bad_index(Value is_bad, Value index, int64_t size, std::string_view op, Fault fault);

}  // namespace ext::engine
