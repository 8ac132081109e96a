// The operations of math/ that are cheap and exact, so that any instructions give the same bits.
// The others run in their precompiled loops. No instruction has a fast-math flag.
#include <c10/util/Exception.h>

#include "targets/host/jit/ir_text.h"
#include "targets/host/jit/loop_spec.h"

namespace ext::host {
namespace {

bool is_integer(DType dtype) { return dtype <= DType::Int64; }

// An operation that is one instruction, or one intrinsic after a dot.
struct Spelling {
  Op op;
  std::string_view for_floats;
  std::string_view for_signed;
  std::string_view for_unsigned;
};

constexpr Spelling kSpellings[] = {
    {Op::Add, "fadd", "add", "add"},
    {Op::Sub, "fsub", "sub", "sub"},
    {Op::Mul, "fmul", "mul", "mul"},
    {Op::Div, "fdiv"},
    {Op::BitwiseAnd, "", "and", "and"},
    {Op::BitwiseOr, "", "or", "or"},
    {Op::BitwiseXor, "", "xor", "xor"},
    {Op::Eq, "fcmp oeq", "icmp eq", "icmp eq"},
    {Op::Ne, "fcmp une", "icmp ne", "icmp ne"},
    {Op::Lt, "fcmp olt", "icmp slt", "icmp ult"},
    {Op::Le, "fcmp ole", "icmp sle", "icmp ule"},
    {Op::Abs, ".fabs"},
    {Op::Floor, ".floor"},
    {Op::Trunc, ".trunc"},
    {Op::Ceil, ".ceil"},
    {Op::Round, ".roundeven"},
    {Op::Sqrt, ".sqrt"},
    {Op::Copysign, ".copysign"},
    {Op::MulAdd, ".fma"},
    {Op::Minimum, "", ".smin", ".umin"},
    {Op::Maximum, "", ".smax", ".umax"},
};

std::string_view spelling_of(Op op, DType dtype) {
  for (const Spelling& each : kSpellings) {
    if (each.op == op) {
      return !is_integer(dtype) ? each.for_floats
             : is_signed(dtype) ? each.for_signed
                                : each.for_unsigned;
    }
  }
  return {};
}

IrValue is_nan(IrText& ir, const IrValue& x) { return ir.compare("fcmp uno", x, x); }

// As math::truncate_to_integer.
IrValue truncate(IrText& ir, const IrValue& x, DType to) {
  constexpr std::string_view kTwoToThe63 = "9223372036854775808.0";
  if (to == DType::UInt64) {
    const IrValue limit = x.literal(kTwoToThe63);
    const IrValue is_upper = ir.compare("fcmp oge", x, limit);
    const IrValue low =
        truncate(ir, ir.select(is_upper, ir.binary("fsub", x, limit), x), DType::Int64);
    return ir.select(is_upper, ir.binary("xor", low, low.literal(INT64_MIN)), low);
  }
  const bool is_wide = to == DType::Int64 || to == DType::UInt32 || to == DType::UInt8;
  const std::string_view limit = is_wide ? kTwoToThe63 : "2147483648.0";
  const IrValue fits = ir.compare("fcmp olt", ir.intrinsic("fabs", x), x.literal(limit));
  const IrValue safe = ir.select(fits, x, x.literal(text_of("-", limit)));
  return ir.convert("trunc", ir.convert("fptosi", safe, is_wide ? "i64" : "i32"), element_of(to));
}

IrValue round_to_bfloat16(IrText& ir, const IrValue& x) {
  const IrValue bits = ir.convert("bitcast", x, "i32");
  const IrValue shift = bits.literal(16);
  const IrValue is_odd = ir.binary("and", ir.binary("lshr", bits, shift), bits.literal(1));
  const IrValue biased = ir.binary("add", ir.binary("add", bits, bits.literal(0x7fff)), is_odd);
  const IrValue nearest_even = ir.binary("lshr", biased, shift);
  return ir.convert("trunc", ir.select(is_nan(ir, x), bits.literal(0x7fc0), nearest_even), "i16");
}

IrValue cast(IrText& ir, const IrValue& x, DType from, DType to) {
  if (from == to) {
    return x;
  }
  if (from == DType::Float16) {
    return ir.convert("fpext", ir.convert("bitcast", x, "half"), "float");
  }
  if (from == DType::BFloat16) {
    const IrValue bits = ir.convert("zext", x, "i32");
    return ir.convert("bitcast", ir.binary("shl", bits, bits.literal(16)), "float");
  }
  if (to == DType::Float16) {
    return ir.convert("bitcast", ir.convert("fptrunc", x, "half"), "i16");
  }
  if (to == DType::BFloat16) {
    return round_to_bfloat16(ir, x);
  }
  const bool widens = size_of(to) > size_of(from);
  if (!is_integer(from)) {
    return is_integer(to) ? truncate(ir, x, to)
                          : ir.convert(widens ? "fpext" : "fptrunc", x, element_of(to));
  }
  if (!is_integer(to)) {
    return ir.convert(is_signed(from) ? "sitofp" : "uitofp", x, element_of(to));
  }
  return ir.convert(!widens ? "trunc" : is_signed(from) ? "sext" : "zext", x, element_of(to));
}

IrValue shift(IrText& ir, Op op, DType dtype, const IrValue& x, const IrValue& count) {
  const IrValue most = x.literal(8 * size_of(dtype) - 1);
  if (op == Op::RightShift && is_signed(dtype)) {
    return ir.binary("ashr", x, ir.intrinsic("umin", {count, most}));
  }
  const IrValue shifted = ir.binary(op == Op::LeftShift ? "shl" : "lshr", x, count);
  return ir.select(ir.compare("icmp ule", count, most), shifted, x.literal(0));
}

// In this form, the inner choice is the processor's own minimum or maximum.
IrValue extreme(IrText& ir, Op op, const IrValue& a, const IrValue& b) {
  const IrValue wins = ir.compare(op == Op::Minimum ? "fcmp olt" : "fcmp ogt", b, a);
  const IrValue chosen = ir.select(wins, b, a);
  return ir.select(is_nan(ir, b), b, chosen);
}

IrValue part_of(IrText& ir, const IrValue& z, int part) {
  return ir.shuffle(z, z, z.lanes / 2, [&](int lane) { return 2 * lane + part; });
}

IrValue interleave(IrText& ir, const IrValue& re, const IrValue& im) {
  return ir.shuffle(re, im, 2 * re.lanes, [&](int lane) { return lane / 2 + lane % 2 * re.lanes; });
}

IrValue multiply_complex(IrText& ir, const IrValue& a, const IrValue& b) {
  const auto swapped = ir.shuffle(a, a, a.lanes, [](int lane) { return lane ^ 1; });
  const auto re = ir.shuffle(b, b, b.lanes, [](int lane) { return lane & ~1; });
  const auto im = ir.shuffle(b, b, b.lanes, [](int lane) { return lane | 1; });
  const IrValue straight = ir.binary("fmul", a, re);
  const IrValue crossed = ir.binary("fmul", swapped, im);
  const IrValue difference = ir.binary("fsub", straight, crossed);
  return ir.shuffle(difference, ir.binary("fadd", straight, crossed), a.lanes,
                    [&](int lane) { return lane + lane % 2 * a.lanes; });
}

}  // namespace

bool has_instructions(Op op, DType dtype, DType from) {
  switch (op) {
    case Op::Cast:
    case Op::BitCast:
      return !is_complex(dtype) && !is_complex(from);
    case Op::RealPart:
    case Op::ImagPart:
    case Op::MakeComplex:
    case Op::Neg:
    case Op::Abs:
    case Op::Rsqrt:
    case Op::Minimum:
    case Op::Maximum:
    case Op::LeftShift:
    case Op::RightShift:
    case Op::MulAdd:
    case Op::Where:
      return true;
    default:
      return !spelling_of(op, from).empty();
  }
}

IrValue write_operation(IrText& ir, Op op, DType dtype, DType from,
                        c10::ArrayRef<IrValue> operands) {
  const IrValue& a = operands.front();
  const IrValue& b = operands[operands.size() > 1 ? 1 : 0];
  if (op == Op::Mul && is_complex(dtype)) {
    return multiply_complex(ir, a, b);
  }
  if (const std::string_view spelling = spelling_of(op, from); !spelling.empty()) {
    return spelling[0] == '.' ? ir.intrinsic(spelling.substr(1), operands)
           : spelling.find("cmp") != std::string_view::npos
               ? ir.convert("zext", ir.compare(spelling, a, b), "i8")
               : ir.binary(spelling, a, b);
  }
  switch (op) {
    case Op::Cast:
      return cast(ir, a, from, dtype);
    case Op::BitCast:
      return ir.convert("bitcast", a, element_of(dtype));
    case Op::RealPart:
    case Op::ImagPart:
      return part_of(ir, a, op == Op::RealPart ? 0 : 1);
    case Op::MakeComplex:
      return interleave(ir, a, b);
    case Op::Neg:
      return is_integer(dtype) ? ir.binary("sub", a.literal(0), a)
                               : ir.define(a.element, a.lanes, "fneg ", a.typed());
    case Op::Abs:
      return is_signed(dtype) ? ir.intrinsic("abs", {a, {"false", "i1"}}) : a;
    case Op::Rsqrt:
      return ir.binary("fdiv", a.literal("1.0"), ir.intrinsic("sqrt", a));
    case Op::Minimum:
    case Op::Maximum:
      return extreme(ir, op, a, b);
    case Op::LeftShift:
    case Op::RightShift:
      return shift(ir, op, dtype, a, b);
    case Op::MulAdd:
      return ir.binary("add", ir.binary("mul", a, b), operands[2]);
    case Op::Where:
      return ir.select(ir.compare("icmp ne", a, a.literal(0)), b, operands[2]);
    default:
      TORCH_INTERNAL_ASSERT(false, name_of(op), " has no instructions");
  }
}

}  // namespace ext::host
