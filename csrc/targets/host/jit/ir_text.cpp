#include "targets/host/jit/ir_text.h"

namespace ext::host {

std::string_view element_of(DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::Complex64) {
    return "float";
  }
  if (dtype == DType::Float64 || dtype == DType::Complex128) {
    return "double";
  }
  const int size = size_of(dtype);
  return size == 1 ? "i8" : size == 2 ? "i16" : size == 4 ? "i32" : "i64";
}

IrValue IrText::binary(std::string_view opcode, const IrValue& a, const IrValue& b) {
  return define(a.element, a.lanes, opcode, " ", a.typed(), ", ", b.name);
}

IrValue IrText::compare(std::string_view opcode, const IrValue& a, const IrValue& b) {
  return define("i1", a.lanes, opcode, " ", a.typed(), ", ", b.name);
}

IrValue IrText::convert(std::string_view opcode, const IrValue& x, std::string_view element) {
  return x.element == element ? x
                              : define(element, x.lanes, opcode, " ", x.typed(), " to ",
                                       IrValue{{}, element, x.lanes}.type());
}

IrValue IrText::select(const IrValue& condition, const IrValue& if_true, const IrValue& if_false) {
  return define(if_true.element, if_true.lanes, "select ", condition.typed(), ", ", if_true.typed(),
                ", ", if_false.typed());
}

// LLVM's parser declares an intrinsic, and adds the types to its name.
IrValue IrText::intrinsic(std::string_view name, c10::ArrayRef<IrValue> arguments) {
  std::string list;
  for (const IrValue& argument : arguments) {
    list += text_of(list.empty() ? "" : ", ", argument.typed());
  }
  const IrValue& first = arguments[0];
  return define(first.element, first.lanes, "call ", first.type(), " @llvm.", name, "(", list, ")");
}

IrValue IrText::extract(const IrValue& x, int lane) {
  return x.lanes == 1 ? x : define(x.element, 1, "extractelement ", x.typed(), ", i32 ", lane);
}

IrValue IrText::pack(std::string_view element, int lanes,
                     c10::function_ref<IrValue(int)> scalar_of) {
  if (lanes == 1) {
    return scalar_of(0);
  }
  IrValue vector{"poison", element, lanes};
  for (int lane = 0; lane < lanes; ++lane) {
    const IrValue scalar = scalar_of(lane);
    vector = define(element, lanes, "insertelement ", vector.typed(), ", ", scalar.typed(),
                    ", i32 ", lane);
  }
  return vector;
}

IrValue IrText::shuffle(const IrValue& a, const IrValue& b, int lanes,
                        c10::function_ref<int(int)> source_of) {
  if (lanes == 1) {
    return extract(source_of(0) < a.lanes ? a : b, source_of(0) % a.lanes);
  }
  if (a.lanes == 1) {
    const IrValue pair = pack(a.element, 2, [&](int lane) { return lane == 0 ? a : b; });
    return shuffle(pair, pair, lanes, source_of);
  }
  std::string sources;
  for (int lane = 0; lane < lanes; ++lane) {
    sources += text_of(lane == 0 ? "i32 " : ", i32 ", source_of(lane));
  }
  return define(a.element, lanes, "shufflevector ", a.typed(), ", ", b.typed(), ", <", lanes,
                " x i32> <", sources, ">");
}

IrValue IrText::resize(const IrValue& x, int lanes) {
  return x.lanes == lanes ? x : shuffle(x, x, lanes, [&](int lane) { return lane % x.lanes; });
}

IrValue IrText::advance(const IrValue& pointer, const IrValue& bytes) {
  return define("ptr", 1, "getelementptr i8, ", pointer.typed(), ", ", bytes.typed());
}

IrValue IrText::load(const IrValue& pointer, std::string_view element, int lanes) {
  return define(element, lanes, "load ", IrValue{{}, element, lanes}.type(), ", ", pointer.typed(),
                ", align 1");
}

void IrText::store(const IrValue& pointer, const IrValue& x) {
  line("store ", x.typed(), ", ", pointer.typed(), ", align 1");
}

}  // namespace ext::host
