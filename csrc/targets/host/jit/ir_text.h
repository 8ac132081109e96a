// Writes LLVM's assembly language.
#pragma once

#include <c10/util/ArrayRef.h>
#include <c10/util/FunctionRef.h>

#include <string>

#include "targets/ir/program.h"

namespace ext::host {

// Unlike a stream, it knows no locale.
std::string text_of(const auto&... parts) {
  std::string text;
  const auto add = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      text += std::to_string(part);
    } else {
      text += part;
    }
  };
  (add(parts), ...);
  return text;
}

// With one lane it is a scalar. A complex number takes two lanes.
struct IrValue {
  std::string name;
  std::string_view element;
  int lanes = 1;

  std::string type() const {
    return lanes == 1 ? std::string(element) : text_of("<", lanes, " x ", element, ">");
  }
  std::string typed() const { return text_of(type(), " ", name); }
  // Of the same type.
  IrValue literal(const auto& number) const {
    return {lanes == 1 ? text_of(number) : text_of("splat (", element, " ", number, ")"), element,
            lanes};
  }
};

// Half types are held as their bits.
std::string_view element_of(DType dtype);
inline int lanes_of(DType dtype) { return is_complex(dtype) ? 2 : 1; }

class IrText {
 public:
  // Later lines go to the end of this text.
  void write_to(std::string& text) { text_ = &text; }
  void line(const auto&... parts) { *text_ += text_of(parts..., "\n"); }
  std::string new_name() { return text_of("v", names_++); }

  IrValue define(std::string_view element, int lanes, const auto&... parts) {
    IrValue value{"%" + new_name(), element, lanes};
    line(value.name, " = ", parts...);
    return value;
  }

  IrValue binary(std::string_view opcode, const IrValue& a, const IrValue& b);
  IrValue compare(std::string_view opcode, const IrValue& a, const IrValue& b);
  IrValue convert(std::string_view opcode, const IrValue& x, std::string_view element);
  IrValue select(const IrValue& condition, const IrValue& if_true, const IrValue& if_false);
  // The result has the first argument's type.
  IrValue intrinsic(std::string_view name, c10::ArrayRef<IrValue> arguments);

  IrValue extract(const IrValue& x, int lane);
  // Gathers scalars into a vector.
  IrValue pack(std::string_view element, int lanes, c10::function_ref<IrValue(int)> scalar_of);
  // `source_of` counts through the lanes of `a`, then those of `b`.
  IrValue shuffle(const IrValue& a, const IrValue& b, int lanes,
                  c10::function_ref<int(int)> source_of);
  // Repeats or cuts.
  IrValue resize(const IrValue& x, int lanes);

  IrValue advance(const IrValue& pointer, const IrValue& bytes);
  IrValue load(const IrValue& pointer, std::string_view element, int lanes);
  void store(const IrValue& pointer, const IrValue& x);

 private:
  std::string* text_ = nullptr;
  int names_ = 0;
};

// An operation for which has_instructions() holds.
IrValue write_operation(IrText& ir, Op op, DType dtype, DType from,
                        c10::ArrayRef<IrValue> operands);

}  // namespace ext::host
