// Moves between registers, and conversions of addresses.
#include "isa/decoder.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"
#include "machine/addresses.h"

namespace sim::isa {
namespace {

Type part_type(Decoder& decoder, Type whole, const Operand& parts) {
  const int count = parts.items.size();
  decoder.check(count == 2 || count == 4, "needs two or four parts");
  return {Type::Kind::Bits, whole.bits / count};
}

// mov.b64 whole, {low, high}
void pack(Decoder& decoder, Type type, const Operand& parts) {
  const Type part = part_type(decoder, type, parts);
  const Handler append_below = lanewise([](uint64_t upper, uint64_t lower, uint32_t bits) {
    return upper << bits | (lower & ((uint64_t{1} << bits) - 1));
  });
  Slot whole = decoder.source(parts.items.back(), part);
  for (size_t index = parts.items.size() - 1; index-- > 0;) {
    const Slot result = index == 0 ? decoder.destination() : decoder.temporary();
    const Slot lower = decoder.source(parts.items[index], part);
    decoder.emit(append_below, {result, whole, lower, decoder.constant(part.bits)});
    whole = result;
  }
}

// mov.b64 {low, high}, whole
void unpack(Decoder& decoder, Type type, const Operand& parts) {
  const Type part = part_type(decoder, type, parts);
  const Slot whole = decoder.source(1, type);
  const Handler shift = lanewise([](uint64_t a, uint32_t by) { return a >> by; });
  for (size_t index = 0; index < parts.items.size(); ++index) {
    const Slot result = decoder.destination(parts.items[index]);
    decoder.emit(shift, {result, whole, decoder.constant(index * part.bits)});
  }
}

void move(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (decoder.operand(0).kind == Operand::Kind::List) {
    unpack(decoder, type, decoder.operand(0));
  } else if (decoder.operand(1).kind == Operand::Kind::List) {
    pack(decoder, type, decoder.operand(1));
  } else {
    decoder.emit_operation(copy_bits(), {type});
  }
}

void select(Decoder& decoder) {
  const Type type = decoder.take_type();
  const auto choose = [](uint64_t a, uint64_t b, bool first) { return first ? a : b; };
  decoder.emit_operation(lanewise(choose), {type, type, ptx::kPredicate});
}

void convert_address(Decoder& decoder) {
  const Space space = decoder.take_space();
  decoder.check(space != Space::Generic && decoder.take("u64"), "needs a state space and .u64");
  const uint64_t offset = decoder.take("to") ? -window_start(space) : window_start(space);
  decoder.emit(lanewise([](uint64_t a, uint64_t b) { return a + b; }),
               {decoder.destination(), decoder.source(1, ptx::kB64), decoder.constant(offset)});
}

constexpr Opcode kOpcodes[] = {{"mov", move}, {"selp", select}, {"cvta", convert_address}};

}  // namespace

Opcodes move_opcodes() { return kOpcodes; }

}  // namespace sim::isa
