// Comparisons. Two values stand in exactly one relation, so each operator is a set of relations.
#include <cmath>
#include <span>

#include "isa/decoder.h"
#include "isa/float_modifiers.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"

namespace sim::isa {
namespace {

struct NamedSet {
  std::string_view name;
  uint32_t members;
};

constexpr uint32_t kLess = 1;
constexpr uint32_t kEqual = 2;
constexpr uint32_t kGreater = 4;
constexpr uint32_t kUnordered = 8;

constexpr NamedSet kOperators[] = {
    {"eq", kEqual},
    {"ne", kLess | kGreater},
    {"lt", kLess},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"ge", kGreater | kEqual},
    {"lo", kLess},
    {"ls", kLess | kEqual},
    {"hi", kGreater},
    {"hs", kGreater | kEqual},
    {"equ", kUnordered | kEqual},
    {"neu", kUnordered | kLess | kGreater},
    {"ltu", kUnordered | kLess},
    {"leu", kUnordered | kLess | kEqual},
    {"gtu", kUnordered | kGreater},
    {"geu", kUnordered | kGreater | kEqual},
    {"num", kLess | kEqual | kGreater},
    {"nan", kUnordered},
};

constexpr uint32_t kZero = 1;
constexpr uint32_t kSubnormal = 2;
constexpr uint32_t kNormal = 4;
constexpr uint32_t kInfinite = 8;
constexpr uint32_t kNaN = 16;

constexpr NamedSet kProperties[] = {
    {"finite", kZero | kSubnormal | kNormal},
    {"infinite", kInfinite},
    {"number", ~kNaN},
    {"notanumber", kNaN},
    {"normal", kZero | kNormal},  // PTX counts zeros as normal.
    {"subnormal", kSubnormal},
};

Slot take_set(Decoder& decoder, std::span<const NamedSet> sets) {
  for (const NamedSet& set : sets) {
    if (decoder.take(set.name)) {
      return decoder.constant(set.members);
    }
  }
  decoder.fail("missing or unsupported condition");
}

void emit_comparison(Decoder& decoder, Type type, Slot result) {
  const auto compare = []<class T>(T a, T b, uint32_t relations) {
    const uint32_t ordered = (a < b) * kLess | (a == b) * kEqual | (a > b) * kGreater;
    return ((ordered != 0 ? ordered : kUnordered) & relations) != 0;
  };
  Slot a = decoder.source(1, type);
  Slot b = decoder.source(2, type);
  if (decoder.take("ftz")) {
    a = decoder.compute(flush_subnormals(type), {a});
    b = decoder.compute(flush_subnormals(type), {b});
  }
  const Handler handler = type.is_float() ? on_floats(type, compare) : on_integers(type, compare);
  decoder.emit(handler, {result, a, b, take_set(decoder, kOperators)});
}

void set_predicate(Decoder& decoder) {
  emit_comparison(decoder, decoder.take_type(), decoder.destination());
}

// True is 1.0 as a float, and all ones as an integer.
void set_value(Decoder& decoder) {
  const Type result_type = decoder.take_type();
  decoder.check(result_type.bits == 32, "unsupported type");
  const Slot holds = decoder.temporary();
  emit_comparison(decoder, decoder.take_type(), holds);
  const Slot truth = decoder.constant(result_type.is_float() ? to_bits(1.0F) : to_bits(-1));
  decoder.emit(lanewise([](bool holds, uint32_t truth) { return holds ? truth : 0; }),
               {decoder.destination(), holds, truth});
}

void test_property(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto test = []<class T>(T a, uint32_t classes) {
    return (__builtin_fpclassify(kNaN, kInfinite, kNormal, kSubnormal, kZero, a) & classes) != 0;
  };
  decoder.emit(on_floats(type, test),
               {decoder.destination(), decoder.source(1, type), take_set(decoder, kProperties)});
}

constexpr Opcode kOpcodes[] = {
    {"setp", set_predicate},
    {"set", set_value},
    {"testp", test_property},
};

}  // namespace

Opcodes comparison_opcodes() { return kOpcodes; }

}  // namespace sim::isa
