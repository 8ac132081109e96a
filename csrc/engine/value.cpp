#include "engine/value.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Exception.h>
#include <c10/util/Half.h>

#include <cstring>

#include "engine/faults.h"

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

template <class T>
uint64_t bits_of(T number) {
  uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof(T));
  return bits;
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
  return constant_from_bits(*like.program, like.dtype, bits_in(like.dtype, number));
}

Value cast(Value value, DType dtype) {
  if (value.dtype == dtype) {
    return value;
  }
  if (dtype == DType::Bool) {
    return value != 0;
  }
  if (program_dtype(value.dtype) == dtype) {
    return {value.program, value.id, dtype};
  }
  if ((is_half(value.dtype) && dtype != DType::Float32) || is_half(dtype)) {
    value = cast(value, DType::Float32);
  }
  return {value.program, value.program->append({Op::Cast, dtype, 0, {value.id}}), dtype};
}

Value apply(Op op, std::initializer_list<Value> operands) {
  const Value& last = operands.end()[-1];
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

void raise_if(Value condition, const char* message) {
  Program& program = *condition.program;
  program.append(
      {Op::Raise, DType::UInt8, program.add_constant(fault_code(message)), {condition.id}});
}

}  // namespace ext::engine
