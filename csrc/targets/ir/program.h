// The elementwise language that the engine writes and the targets run.
#pragma once

#include <c10/util/SmallVector.h>

#include <array>
#include <cstdint>
#include <string_view>

#include "math/ops.h"
#include "targets/ir/layout.h"

// The names are also the C++ types in math/scalar.h.
#define EXT_NUMBER_TYPES(TYPE) \
  TYPE(UInt8)                  \
  TYPE(UInt16)                 \
  TYPE(UInt32)                 \
  TYPE(UInt64)                 \
  TYPE(Int8)                   \
  TYPE(Int16)                  \
  TYPE(Int32)                  \
  TYPE(Int64)                  \
  TYPE(Float32)                \
  TYPE(Float64)
#define EXT_SUMMED_TYPES(TYPE) EXT_NUMBER_TYPES(TYPE) TYPE(Complex64) TYPE(Complex128)
#define EXT_STORED_TYPES(TYPE) EXT_SUMMED_TYPES(TYPE) TYPE(Float16) TYPE(BFloat16)

// The operations that are not in math/'s tables, and their operand counts.
//   Load          the element of accesses[slot]
//   Index         the element offset that accesses[slot] would read, as Int64
//   Constant      constants[slot]
//   Reduced       in a finish, the result of folds[slot]; in a body, the sum of a product
//   ReducedIndex  and where along the reduced dimensions the result stood
//   Store         writes its operand to accesses[slot]
//   Raise         where its first operand is true, writes the Int64 second to
//                 faults[constants[slot]]
//   Gather        the element of accesses[slot], displaced by an Int64; zero outside the span
//   Search*       where its operand belongs in the sorted row that accesses[slot] spans, as Int64
// From Cast on, operations touch no memory. A BitCast keeps the bits of a value of its own size.
#define EXT_BUILT_IN_OPS(OP) \
  OP(Load, 0)                \
  OP(Index, 0)               \
  OP(Constant, 0)            \
  OP(Reduced, 0)             \
  OP(ReducedIndex, 0)        \
  OP(Store, 1)               \
  OP(Raise, 2)               \
  OP(Gather, 1)              \
  OP(SearchLeft, 1)          \
  OP(SearchRight, 1) OP(Cast, 1) OP(BitCast, 1) OP(RealPart, 1) OP(ImagPart, 1) OP(MakeComplex, 2)
#define EXT_OPS(OP) EXT_BUILT_IN_OPS(OP) EXT_MATH_OPS(OP)

#define EXT_ENUMERATOR(Name, ...) Name,

namespace ext {

// Bool never reaches a program, where a truth value is a UInt8 that holds 0 or 1.
enum class DType : uint8_t { EXT_STORED_TYPES(EXT_ENUMERATOR) Bool };

constexpr bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

// Of integers.
constexpr bool is_signed(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::Int64; }

constexpr bool is_floating(DType dtype) {
  return dtype == DType::Float32 || dtype == DType::Float64 || is_half(dtype);
}

constexpr bool is_complex(DType dtype) {
  return dtype == DType::Complex64 || dtype == DType::Complex128;
}

// The dtype that arithmetic on `dtype` is done in.
constexpr DType compute_dtype(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

constexpr int size_of(DType dtype) {
#define EXT_SIZE(Name) sizeof(math::Name),
  constexpr int kSizes[] = {EXT_STORED_TYPES(EXT_SIZE) 1};
#undef EXT_SIZE
  return kSizes[static_cast<int>(dtype)];
}

enum class Op : uint8_t { EXT_OPS(EXT_ENUMERATOR) };

// The result column of the operation tables in math/.
enum class Result { Same, Truth, Choice };

constexpr int arity(Op op) {
#define EXT_ARITY(Name, operands, ...) operands,
  constexpr int kArities[] = {EXT_OPS(EXT_ARITY)};
#undef EXT_ARITY
  return kArities[static_cast<int>(op)];
}

constexpr bool reads_memory(Op op) {
  return op == Op::Load || op == Op::Gather || op == Op::SearchLeft || op == Op::SearchRight;
}
constexpr bool moves_memory(Op op) { return reads_memory(op) || op == Op::Store; }

// Roughly how many additions it takes as long as.
int cost_of(Op op);

std::string_view name_of(DType dtype);
std::string_view name_of(Op op);

// A value is named by the position of the instruction that makes it.
using ValueId = uint16_t;

struct Instruction {
  Op op;
  DType dtype;  // of the result
  uint16_t slot = 0;
  std::array<ValueId, 3> operands{};
};

// Where each element of the iteration lies in one buffer. Offset and strides count elements.
struct Access {
  static constexpr int kNoBuffer = -1;  // an Index

  int buffer;
  DType dtype;
  int64_t offset;
  Layout layout;
  // For a gather, search or scatter: an element may lie up to so much past where the layout says.
  int64_t span = 0;

  Reach reach() const {
    const Reach regular = layout.reach();
    return {regular.lowest, regular.highest + span};
  }
};

// The Stores come last in the code. No element reads or writes what another one writes, so
// elements can run in any order.
struct Program {
  c10::SmallVector<Instruction, 8> code;
  c10::SmallVector<Access, 3> accesses;
  c10::SmallVector<uint64_t, 2> constants;  // each in its dtype's bits

  ValueId append(const Instruction& instruction) {
    code.push_back(instruction);
    return code.size() - 1;
  }
  uint16_t add_access(Access access) {
    accesses.push_back(std::move(access));
    return accesses.size() - 1;
  }
  uint16_t add_constant(uint64_t bits) {
    constants.push_back(bits);
    return constants.size() - 1;
  }
};

}  // namespace ext
