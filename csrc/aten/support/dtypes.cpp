#include "aten/support/dtypes.h"

#include <c10/util/Load.h>
#include <c10/util/TypeCast.h>

#include <bit>

#include "engine/graph/task.h"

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
      throw engine::Unsupported({__func__, __FILE__, __LINE__},
                                c10::str("The ext device has no kernels for ", type));
  }
}

using engine::bits_of;

bool accepts(Dtypes accepted, at::ScalarType type) {
  const bool is_complex = at::isComplexType(type);
  switch (accepted) {
    case Dtypes::All:
      return true;
    case Dtypes::Real:
      return !is_complex;
    case Dtypes::Numbers:
      return type != at::kBool;
    case Dtypes::NoBool:
      return type != at::kBool && !is_complex;
    case Dtypes::Inexact:
      return at::isFloatingType(type) || is_complex;
    case Dtypes::Floating:
      return at::isFloatingType(type);
    default:
      return at::isIntegralType(type, /*includeBool=*/accepted == Dtypes::NoFloating);
  }
}

bool is_native_complex(at::ScalarType type) {
  return type == at::kComplexFloat || type == at::kComplexDouble;
}

}  // namespace

bool is_native(at::ScalarType type) {
#define EXT_OR(Theirs, Type, Ours) || type == at::ScalarType::Theirs
  return is_native_complex(type) EXT_NATIVE_TYPES(EXT_OR);
#undef EXT_OR
}

DType to_dtype(at::ScalarType type) {
  if (is_native_complex(type)) {
    return type == at::kComplexFloat ? DType::Complex64 : DType::Complex128;
  }
  return with_native_type(type, [](auto, DType dtype) { return dtype; });
}

DType integer_of_size(int bytes, bool is_signed) {
  constexpr DType kTypes[][2] = {{DType::UInt8, DType::Int8},
                                 {DType::UInt16, DType::Int16},
                                 {DType::UInt32, DType::Int32},
                                 {DType::UInt64, DType::Int64}};
  return kTypes[std::countr_zero<unsigned>(bytes)][is_signed];
}

void check_dtype(const char* op, Dtypes accepted, at::ScalarType type) {
  TORCH_CHECK_NOT_IMPLEMENTED(accepts(accepted, type), "\"", op, "\" not implemented for '", type,
                              "'");
}

uint64_t checked_bits(const at::Scalar& number, at::ScalarType type) {
  return with_native_type(type, [&]<class T>(T, DType) { return bits_of(number.to<T>()); });
}

uint64_t cast_bits(const at::Scalar& number, at::ScalarType type) {
  return with_native_type(type, [&]<class T>(T, DType) {
    if (number.isComplex()) {
      return bits_of(c10::convert<T>(number.toComplexDouble()));
    }
    if (number.isFloatingPoint()) {
      return bits_of(c10::convert<T>(number.toDouble()));
    }
    return bits_of(number.type() == at::kUInt64 ? c10::convert<T>(number.toUInt64())
                                                : c10::convert<T>(number.toLong()));
  });
}

at::Scalar element_of(const at::TensorBase& tensor) {
  if (tensor.scalar_type() == at::kComplexFloat) {
    return *static_cast<const c10::complex<float>*>(tensor.const_data_ptr());
  }
  if (tensor.scalar_type() == at::kComplexDouble) {
    return *static_cast<const c10::complex<double>*>(tensor.const_data_ptr());
  }
  return with_native_type(tensor.scalar_type(), [&]<class T>(T, DType) {
    return at::Scalar(c10::load<T>(tensor.const_data_ptr()));
  });
}

}  // namespace ext::aten
