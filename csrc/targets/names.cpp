// The names of dtypes, operations and reducers, which are also those of their types in math/.
#include "targets/kernel.h"

#define EXT_NAME(Name, ...) #Name,

namespace ext {

std::string_view name_of(DType dtype) {
  static constexpr std::string_view kNames[] = {EXT_STORED_TYPES(EXT_NAME) "Bool"};
  return kNames[static_cast<int>(dtype)];
}

std::string_view name_of(Op op) {
  static constexpr std::string_view kNames[] = {EXT_OPS(EXT_NAME)};
  return kNames[static_cast<int>(op)];
}

std::string_view name_of(Reducer reducer) {
  static constexpr std::string_view kNames[] = {EXT_SCAN_REDUCERS(EXT_NAME)};
  return kNames[static_cast<int>(reducer)];
}

}  // namespace ext
