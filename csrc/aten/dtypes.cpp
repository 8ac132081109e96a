#include "aten/dtypes.h"

#include <c10/util/Load.h>
#include <c10/util/TypeCast.h>

#include <cstring>

// ATen's name, its C++ type, our name.
#define EXT_NATIVE_TYPES(TYPE)            \
  TYPE(Bool, bool, Bool)                  \
  TYPE(Byte, uint8_t, UInt8)              \
  TYPE(UInt16, uint16_t, UInt16)          \
  TYPE(UInt32, uint32_t, UInt32)          \
  TYPE(UInt64, uint64_t, UInt64)          \
  TYPE(Char, int8_t, Int8)                \
  TYPE(Short, int16_t, Int16)             \
  TYPE(Int, int32_t, Int32)               \
  TYPE(Long, int64_t, Int64)              \
  TYPE(Half, c10::Half, Float16)          \
  TYPE(BFloat16, c10::BFloat16, BFloat16) \
  TYPE(Float, float, Float32)             \
  TYPE(Double, double, Float64)

namespace ext::aten {
namespace {

// Calls `visit` with a zero of the C++ type, and our dtype.
template <class Visit>
auto with_native_type(at::ScalarType type, Visit visit) {
  switch (type) {
#define EXT_CASE(Theirs, Type, Ours) \
  case at::ScalarType::Theirs:       \
    return visit(Type(), DType::Ours);
    EXT_NATIVE_TYPES(EXT_CASE)
#undef EXT_CASE
    default:
      TORCH_CHECK_NOT_IMPLEMENTED(false, "The ext device has no kernels for ", type);
  }
}

template <class T>
uint64_t bits_of(T number) {
  uint64_t bits = 0;
  std::memcpy(&bits, &number, sizeof(T));
  return bits;
}

}  // namespace

bool is_native(at::ScalarType type) {
#define EXT_OR(Theirs, Type, Ours) || type == at::ScalarType::Theirs
  return false EXT_NATIVE_TYPES(EXT_OR);
#undef EXT_OR
}

DType to_dtype(at::ScalarType type) {
  return with_native_type(type, [](auto, DType dtype) { return dtype; });
}

void check_dtype(const char* op, Dtypes accepted, at::ScalarType type) {
  const bool is_bool = type == at::kBool;
  const bool is_floating = at::isFloatingType(type);
  const bool is_accepted = accepted == Dtypes::All || (accepted == Dtypes::NoBool && !is_bool) ||
                           accepted == (is_floating ? Dtypes::Floating : Dtypes::NoFloating) ||
                           (accepted == Dtypes::Integers && !is_bool && !is_floating);
  TORCH_CHECK_NOT_IMPLEMENTED(is_accepted, "\"", op, "\" not implemented for '", type, "'");
}

uint64_t checked_bits(const at::Scalar& number, at::ScalarType type) {
  return with_native_type(type, [&]<class T>(T, DType) { return bits_of(number.to<T>()); });
}

uint64_t cast_bits(const at::Scalar& number, at::ScalarType type) {
  return with_native_type(type, [&]<class T>(T, DType) {
    if (number.isFloatingPoint()) {
      return bits_of(c10::convert<T>(number.toDouble()));
    }
    return bits_of(number.type() == at::kUInt64 ? c10::convert<T>(number.toUInt64())
                                                : c10::convert<T>(number.toLong()));
  });
}

at::Scalar element_of(const at::TensorBase& tensor) {
  return with_native_type(tensor.scalar_type(), [&]<class T>(T, DType) {
    return at::Scalar(c10::load<T>(tensor.const_data_ptr()));
  });
}

}  // namespace ext::aten
