// Turns a dtype or a reducer into its type in math/.
#pragma once

#include "targets/ir/kernel.h"

#define EXT_VISIT_TYPE(Name) \
  case DType::Name:          \
    return visit(math::Name());
#define EXT_VISIT_REDUCER(Name) \
  case Reducer::Name:           \
    return visit(math::Name());

namespace ext::host {

// Each calls `visit` with a value of the type. The half types are not visited.
template <class Visit>
auto with_real_type(DType dtype, Visit visit) -> decltype(visit(0)) {
  switch (dtype) {
    EXT_NUMBER_TYPES(EXT_VISIT_TYPE)
    default:
      return decltype(visit(0))();
  }
}

template <class Visit>
auto with_type(DType dtype, Visit visit) -> decltype(visit(0)) {
  switch (dtype) {
    EXT_SUMMED_TYPES(EXT_VISIT_TYPE)
    default:
      return decltype(visit(0))();
  }
}

template <class Visit>
auto with_reducer(Reducer reducer, Visit visit) -> decltype(visit(math::Sum())) {
  switch (reducer) { EXT_SCAN_REDUCERS(EXT_VISIT_REDUCER) }
  return {};
}

}  // namespace ext::host
