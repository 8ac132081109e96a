// Complex32 and the float8 types. Programs have none of them, so their bits are spelt out.
#pragma once

#include "aten/support/work.h"

namespace ext::aten {

bool is_narrow(at::ScalarType type);

// Like Work's read and write, for narrow dtypes too. Those read as Complex64 or Float32.
Value read_any(Work& work, const at::TensorBase& tensor);
void write_any(Work& work, const at::TensorBase& tensor, Value value);

}  // namespace ext::aten
