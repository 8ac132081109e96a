#include "engine/graph/value.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Exception.h>
#include <c10/util/Half.h>

namespace ext::engine {
namespace {

Result result_of(Op op) {
  switch (op) {
#define EXT_RESULT(Name, operands, types, result, cost) \
  case Op::Name:                                        \
    return Result::result;
    EXT_MATH_OPS(EXT_RESULT)
#undef EXT_RESULT
    default:
      TORCH_INTERNAL_ASSERT(false, name_of(op), " is not a math operation");
  }
}

Value part_of(Value z, Op part) {
  const Instruction& source = z.program->code[z.id];
  const DType dtype = real_dtype(z.dtype);
  return {z.program,
          source.op == Op::MakeComplex ? source.operands[part == Op::ImagPart ? 1 : 0]
                                       : z.program->append({part, dtype, 0, {z.id}}),
          dtype};
}

uint64_t bits_in(DType dtype, double number) {
  switch (dtype) {
    case DType::Float64:
      return bits_of(number);
    case DType::Float32:
      return bits_of(static_cast<float>(number));
    case DType::Float16:
      return c10::Half(static_cast<float>(number)).x;
    case DType::BFloat16:
      return c10::BFloat16(static_cast<float>(number)).x;
    case DType::Bool:
      return number != 0;
    default:
      return static_cast<int64_t>(number);
  }
}

}  // namespace

Value constant_from_bits(Program& program, DType dtype, uint64_t bits) {
  return {&program,
          program.append({Op::Constant, program_dtype(dtype), program.add_constant(bits)}), dtype};
}

Value constant(Value like, double number) {
  const DType dtype = real_dtype(like.dtype);
  return cast(constant_from_bits(*like.program, dtype, bits_in(dtype, number)), like.dtype);
}

Value cast(Value value, DType dtype) {
  if (value.dtype == dtype) {
    return value;
  }
  if (dtype == DType::Bool) {
    return value != 0;
  }
  if (is_complex(dtype)) {
    const Value re = cast(real(value), real_dtype(dtype));
    return make_complex(re,
                        is_complex(value.dtype) ? cast(imag(value), re.dtype) : constant(re, 0));
  }
  if (is_complex(value.dtype)) {
    return cast(real(value), dtype);
  }
  if (program_dtype(value.dtype) == dtype) {
    return {value.program, value.id, dtype};
  }
  if ((is_half(value.dtype) && dtype != DType::Float32) || is_half(dtype)) {
    value = cast(value, DType::Float32);
  }
  return {value.program, value.program->append({Op::Cast, dtype, 0, {value.id}}), dtype};
}

Value bit_cast(Value value, DType dtype) {
  TORCH_INTERNAL_ASSERT(size_of(value.dtype) == size_of(dtype));
  return value.dtype == dtype
             ? value
             : Value{value.program, value.program->append({Op::BitCast, dtype, 0, {value.id}}),
                     dtype};
}

Value real(Value z) { return is_complex(z.dtype) ? part_of(z, Op::RealPart) : z; }

Value imag(Value z) { return is_complex(z.dtype) ? part_of(z, Op::ImagPart) : constant(z, 0); }

Value conj(Value z) {
  if (!is_complex(z.dtype)) {
    return z;
  }
  const Value re = real(z);
  return make_complex(re, -imag(z));
}

Value make_complex(Value re, Value im) {
  TORCH_INTERNAL_ASSERT(re.dtype == im.dtype && is_floating(re.dtype) && !is_half(re.dtype));
  const DType dtype = re.dtype == DType::Float32 ? DType::Complex64 : DType::Complex128;
  return {re.program, re.program->append({Op::MakeComplex, dtype, 0, {re.id, im.id}}), dtype};
}

Value apply(Op op, std::initializer_list<Value> operands) {
  const Value& last = operands.end()[-1];
  if (is_complex(last.dtype)) {
    return apply_complex(op, operands);
  }
  const Result result = result_of(op);
  const DType dtype = result == Result::Truth ? DType::Bool : last.dtype;
  Instruction instruction{op, program_dtype(compute_dtype(dtype))};
  int position = 0;
  for (const Value& operand : operands) {
    const bool is_condition = result == Result::Choice && position == 0;
    TORCH_INTERNAL_ASSERT(operand.program == last.program &&
                          operand.dtype == (is_condition ? DType::Bool : last.dtype));
    instruction.operands[position++] = widen(operand).id;
  }
  return cast({last.program, last.program->append(instruction), compute_dtype(dtype)}, dtype);
}

void raise_if(Value condition, std::string_view message) {
  raise_if_bad_index(condition, constant_from_bits(*condition.program, DType::Int64, 1), 0, message,
                     Fault::Runtime);
}

// The fault tracker reads the two constants, and puts a word's number in place of the first.
void raise_if_bad_index(Value is_bad, Value index, int64_t size, std::string_view op, Fault fault) {
  Program& program = *is_bad.program;
  program.append({Op::Raise,
                  DType::UInt8,
                  program.add_constant(fault_code(op, fault)),
                  {is_bad.id, index.id}});
  program.add_constant(size);
}

}  // namespace ext::engine
