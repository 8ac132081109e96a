// Loads, stores and atomics. slots[0] is the address. Threads run one at a time on memory without
// caches, so cache hints change nothing, and memory orders only what counts as a race.
#include <algorithm>
#include <cstring>

#include "isa/decoder.h"
#include "isa/float_modifiers.h"
#include "isa/lanewise.h"
#include "isa/opcodes.h"
#include "isa/symbols.h"
#include "machine/access.h"
#include "machine/block.h"

namespace sim::isa {
namespace {

template <class T>
void execute_load(Warp& warp, const Instruction& instruction, Mask active) {
  const Locations locations =
      locate(warp, instruction, active, Access::Load, sizeof(T) * instruction.elements);
  for (int element = 0; element < instruction.elements; ++element) {
    Lanes& values = warp[instruction.slots[1 + element]];
    for_each_lane(active, [&](int lane) {
      T value;
      std::memcpy(&value, locations[lane] + element * sizeof(T), sizeof(T));
      values[lane] = to_bits(value);
    });
  }
}

template <class T>
void execute_store(Warp& warp, const Instruction& instruction, Mask active) {
  const Locations locations =
      locate(warp, instruction, active, Access::Store, sizeof(T) * instruction.elements);
  for (int element = 0; element < instruction.elements; ++element) {
    const Lanes& values = warp[instruction.slots[1 + element]];
    for (const int lane : LanesOf{active}) {
      const T value = from_bits<T>(values[lane]);
      std::memcpy(locations[lane] + element * sizeof(T), &value, sizeof(T));
    }
  }
}

// slots[1] receives the old value. `inner` computes the new one, in a scratch register.
template <class T>
void execute_atomic(Warp& warp, const Instruction& instruction, Mask active) {
  const Locations locations = locate(warp, instruction, active, Access::Atomic, sizeof(T));
  const auto [address, result, scratch, first, second] = instruction.slots;
  const Instruction update{.slots = {scratch, scratch, first, second}};
  for (const int lane : LanesOf{active}) {
    T old;
    std::memcpy(&old, locations[lane], sizeof(T));
    warp[scratch][lane] = old;
    instruction.inner(warp, update, lane_bit(lane));
    const T updated = from_bits<T>(warp[scratch][lane]);
    std::memcpy(locations[lane], &updated, sizeof(T));
    warp[result][lane] = old;
  }
}

template <class Unsigned>
Handler transfer_of(Access access, bool is_signed) {
  if (access == Access::Store) {
    return execute_store<Unsigned>;
  }
  return is_signed ? execute_load<std::make_signed_t<Unsigned>> : execute_load<Unsigned>;
}

Handler transfer(Access access, Type type) {
  switch (type.bits) {
    case 8:
      return transfer_of<uint8_t>(access, type.is_signed());
    case 16:
      return transfer_of<uint16_t>(access, type.is_signed());
    case 32:
      return transfer_of<uint32_t>(access, type.is_signed());
    case 64:
      return transfer_of<uint64_t>(access, type.is_signed());
    default:
      return nullptr;
  }
}

void execute_fence(Warp& warp, const Instruction&, Mask) { warp.block().ordering.fence(); }

// A release is a fence and then an access, and an acquire the reverse.
class MemoryOrder {
 public:
  explicit MemoryOrder(Decoder& decoder)
      : decoder_(decoder),
        name_(decoder.take_any({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel"})),
        spans_blocks_(decoder.take_any({"cta", "gpu", "sys"}) != "cta") {
    fence_if("release");
  }

  bool is_strong() const { return !name_.empty() && name_ != "weak"; }
  void finish() const { fence_if("acquire"); }

 private:
  void fence_if(std::string_view name) const {
    if (spans_blocks_ && (name_ == name || name_ == "acq_rel")) {
      decoder_.emit(execute_fence, {});
    }
  }

  Decoder& decoder_;
  const std::string_view name_;
  const bool spans_blocks_;
};

void take_cache_hints(Decoder& decoder) {
  decoder.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.take_any({"L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  decoder.take_any({"L2::64B", "L2::128B", "L2::256B"});
}

Instruction& emit_access(Decoder& decoder, Handler handler, const Operand& address) {
  decoder.check(address.kind == Operand::Kind::Address, "needs an address in brackets");
  Space space = decoder.take_space();
  const Symbol base = address.name.empty() ? Symbol{Space::Register, decoder.constant(0)}
                                           : decoder.symbol(address.name);
  if (base.space != Space::Register) {
    const bool is_call_argument = space == Space::Parameter && base.space == Space::Local;
    decoder.check(space == Space::Generic || space == base.space || is_call_argument,
                  "the variable is in another state space");
    space = base.space;
  }
  decoder.check(space != Space::Constant || decoder.opcode() == "ld", "constants are read-only");
  Instruction& instruction = decoder.emit(handler, {base.slot});
  instruction.space = space;
  instruction.immediate = address.bits;
  return instruction;
}

void emit_transfer(Decoder& decoder, Access access, const Operand& address, const Operand& data) {
  const MemoryOrder order(decoder);
  take_cache_hints(decoder);
  const Type type = decoder.take_type();
  const std::string_view vector = decoder.take_any({"v2", "v4"});
  const size_t elements = vector.empty() ? 1 : vector.back() - '0';
  const std::span<const Operand> items =
      data.kind == Operand::Kind::List ? std::span(data.items) : std::span(&data, 1);
  decoder.check(items.size() == elements, "wrong number of elements");
  decoder.check(elements * type.bits <= 128, "wider than 128 bits");

  std::array<Slot, 4> slots = {};
  for (size_t index = 0; index < elements; ++index) {
    slots[index] = access == Access::Load ? decoder.destination(items[index])
                                          : decoder.source(items[index], type);
  }
  Instruction& instruction = emit_access(decoder, transfer(access, type), address);
  instruction.elements = elements;
  std::copy(slots.begin(), slots.end(), instruction.slots.begin() + 1);
  instruction.is_strong = order.is_strong();
  order.finish();
}

void load(Decoder& decoder) {
  decoder.take("nc");
  emit_transfer(decoder, Access::Load, decoder.operand(1), decoder.operand(0));
}

void store(Decoder& decoder) {
  emit_transfer(decoder, Access::Store, decoder.operand(0), decoder.operand(1));
}

Handler float_update(Type type, std::string_view name) {
  if (name != "add") {
    return nullptr;
  }
  if (type == ptx::kF32) {
    // Global memory's adders flush subnormals. Shared memory's would not, but get the same here.
    return lanewise([](float old, float a) { return flushed(flushed(old) + flushed(a)); });
  }
  return type == ptx::kF64 ? lanewise([](double old, double a) { return old + a; }) : nullptr;
}

Handler integer_update(Type type, std::string_view name) {
  const std::pair<std::string_view, Handler> updates[] = {
      {"add", lanewise([](uint64_t old, uint64_t a) { return old + a; })},
      {"and", lanewise([](uint64_t old, uint64_t a) { return old & a; })},
      {"or", lanewise([](uint64_t old, uint64_t a) { return old | a; })},
      {"xor", lanewise([](uint64_t old, uint64_t a) { return old ^ a; })},
      {"exch", lanewise([](uint64_t, uint64_t a) { return a; })},
      {"cas", on_bits(type, []<class T>(T old, T a, T b) { return old == a ? b : old; })},
      {"inc", on_bits(type, []<class T>(T old, T a) -> T { return old >= a ? 0 : old + 1; })},
      {"dec",
       on_bits(type, []<class T>(T old, T a) -> T { return old == 0 || old > a ? a : old - 1; })},
      {"min", on_integers(type, []<class T>(T old, T a) { return std::min(old, a); })},
      {"max", on_integers(type, []<class T>(T old, T a) { return std::max(old, a); })},
  };
  for (const auto& [candidate, update] : updates) {
    if (candidate == name) {
      return update;
    }
  }
  return nullptr;
}

Handler atomic_of_width(int bits) {
  switch (bits) {
    case 16:
      return execute_atomic<uint16_t>;
    case 32:
      return execute_atomic<uint32_t>;
    case 64:
      return execute_atomic<uint64_t>;
    default:
      return nullptr;
  }
}

// red is atom without a result.
void atomic(Decoder& decoder) {
  const MemoryOrder order(decoder);
  const Type type = decoder.take_type();
  const std::string_view name =
      decoder.take_any({"add", "and", "or", "xor", "exch", "cas", "inc", "dec", "min", "max"});
  const Handler update = type.is_float() ? float_update(type, name) : integer_update(type, name);
  decoder.check(update != nullptr, "unsupported operation");

  const bool has_result = decoder.opcode() == "atom";
  const size_t address = has_result ? 1 : 0;
  const Slot result = has_result ? decoder.destination() : decoder.temporary();
  const Slot first = decoder.source(address + 1, type);
  const Slot second = name == "cas" ? decoder.source(address + 2, type) : first;
  Instruction& instruction =
      emit_access(decoder, atomic_of_width(type.bits), decoder.operand(address));
  instruction.inner = update;
  instruction.slots = {instruction.slots[0], result, decoder.temporary(), first, second};
  instruction.is_strong = true;
  order.finish();
}

void fence(Decoder& decoder) {
  decoder.take_any({"sc", "acq_rel"});
  const std::string_view scope = decoder.take_any({"cta", "gl", "gpu", "sys"});
  decoder.check(!scope.empty(), "needs a scope");
  if (scope != "cta") {
    decoder.emit(execute_fence, {});
  }
}

constexpr Opcode kOpcodes[] = {
    {"ld", load},    {"st", store},     {"atom", atomic},
    {"red", atomic}, {"membar", fence}, {"fence", fence},
};

}  // namespace

Opcodes memory_opcodes() { return kOpcodes; }

}  // namespace sim::isa
