// The vectors are explicit, so LLVM only chooses instructions and registers.
#include "targets/host/jit/ir_loop.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "targets/host/jit/ir_text.h"
#include "targets/host/simd/tile_kernels.h"

namespace ext::host {
namespace {

constexpr int kCacheLine = 64;

IrValue integer(int64_t number) { return {text_of(number), "i64"}; }

Op op_of(Reducer reducer) {
  return reducer == Reducer::Sum    ? Op::Add
         : reducer == Reducer::Prod ? Op::Mul
         : reducer == Reducer::Min  ? Op::Minimum
                                    : Op::Maximum;
}

// Combining it with a value gives that value's bits.
std::string identity_of(Reducer reducer, DType dtype) {
  const bool is_min = reducer == Reducer::Min;
  if (reducer == Reducer::Sum || reducer == Reducer::Prod) {
    const bool is_sum = reducer == Reducer::Sum;
    return is_floating(dtype) ? (is_sum ? "-0.0" : "1.0") : (is_sum ? "0" : "1");
  }
  if (is_floating(dtype)) {
    return is_min ? "0x7FF0000000000000" : "0xFFF0000000000000";
  }
  if (dtype < DType::Int8) {
    return is_min ? "-1" : "0";
  }
  const int64_t highest = INT64_MAX >> (64 - 8 * size_of(dtype));
  return text_of(is_min ? highest : ~highest);
}

class LoopWriter {
 public:
  LoopWriter(const LoopSpec& spec, int register_bytes)
      : spec_(spec),
        register_bytes_(register_bytes),
        ports_(spec.ports.size()),
        values_(spec.code.size()) {}

  std::string write(std::string_view name) {
    for (size_t id = 0; id < spec_.code.size(); ++id) {
      prepare(id);
    }
    width_ = spec_.width;
    ir_.write_to(turns_);
    spec_.has_one_turn ? write_one_turn() : write_all_turns();
    return text_of(
        "@zeros = private constant [", kBlock * kLargestElement, " x i8] zeroinitializer\n",
        "!0 = !{i32 1}\n", "define void @", name,
        "(ptr %ports, i64 %rows, i64 %count, i64 %ahead, ptr %constants, ptr %faults) nounwind {\n",
        "entry:\n", once_, "br label %each_row\n",
        "each_row:\n%row = phi i64 [0, %entry], [%next_row, %row_done]\n", each_row_,
        "br label %before0\n", turns_,
        "br label %row_done\nrow_done:\n%next_row = add i64 %row, 1\n",
        "%more = icmp slt i64 %next_row, %rows\nbr i1 %more, label %each_row, label %end\n",
        "end:\nret void\n}\n");
  }

 private:
  // How often a value changes.
  enum class Level { Once, EachRow, EachTurn };

  struct Value {
    Level level = Level::Once;
    IrValue own;     // for one position, or for the turn that is being written
    IrValue spread;  // unless it changes each turn: a register full of it
  };

  struct PortValues {
    Pattern pattern = Pattern::Dense;
    IrValue row;  // where it begins
    IrValue step;
    IrValue span;
    IrValue lanes;              // a fold's memory
    bool is_displaced = false;  // lane by lane
  };

  std::string& text_at(Level level) {
    return level == Level::Once ? once_ : level == Level::EachRow ? each_row_ : turns_;
  }

  // Writes all of an instruction that stands outside the turns.
  void prepare(size_t id) {
    const Instruction& instruction = spec_.code[id];
    const Op op = instruction.op;
    Level& level = values_[id].level;
    for (const ValueId operand : std::span(instruction.operands).first(arity(op))) {
      level = std::max(level, values_[operand].level);
    }
    if (op == Op::Raise) {
      level = std::max(level, Level::EachRow);
    }
    if (op == Op::Load || op == Op::Index || op == Op::Gather || op == Op::Store) {
      const bool is_uniform = spec_.ports[instruction.slot].pattern == Pattern::Uniform;
      level = std::max(level, is_uniform ? Level::EachRow : Level::EachTurn);
      open_port(instruction);
    }
    if (level != Level::EachTurn) {
      ir_.write_to(text_at(level));
      values_[id].own = compute(instruction);
    }
  }

  void open_port(const Instruction& instruction) {
    const bool is_index = instruction.op == Op::Index;
    const auto field = [&](size_t offset, std::string_view element) {
      const auto place = static_cast<int64_t>(instruction.slot * sizeof(Port) + offset);
      return ir_.load(ir_.advance({"%ports", "ptr"}, integer(place)), element, 1);
    };
    ir_.write_to(once_);
    const IrValue start = field(offsetof(Port, start), is_index ? "i64" : "ptr");
    const IrValue row_step = field(offsetof(Port, row_step), "i64");
    PortValues& port = ports_[instruction.slot];
    port = {spec_.ports[instruction.slot].pattern,
            {},
            field(offsetof(Port, step), "i64"),
            field(offsetof(Port, span), "i64")};
    if (port.pattern == Pattern::Folded) {
      port.lanes = ir_.define("ptr", 1, "alloca ", running_results(instruction).type(), ", align ",
                              register_bytes_);
    }
    ir_.write_to(each_row_);
    const IrValue skipped = ir_.binary("mul", row_step, {"%row", "i64"});
    port.row = is_index ? ir_.binary("add", start, skipped) : ir_.advance(start, skipped);
    if (instruction.op != Op::Gather) {
      return;
    }
    const Value& displacement = values_[instruction.operands[0]];
    port.is_displaced = displacement.level == Level::EachTurn;
    if (!port.is_displaced) {
      const IrValue is_within = ir_.compare("icmp ule", displacement.own, port.span);
      port.row = displace(port.row, displacement.own, is_within, instruction.dtype);
      const bool is_dense = port.pattern == Pattern::Dense;
      port.step = ir_.select(is_within, is_dense ? integer(-1) : port.step, integer(0));
      port.pattern = is_dense ? Pattern::Either : port.pattern;
    }
  }

  IrValue displace(const IrValue& address, const IrValue& elements, const IrValue& is_within,
                   DType dtype) {
    return ir_.select(is_within, element_at(address, elements, dtype), {"@zeros", "ptr"});
  }

  IrValue element_at(const IrValue& address, const IrValue& index, DType dtype) {
    return ir_.advance(address, ir_.binary("mul", index, integer(size_of(dtype))));
  }

  void write_one_turn() {
    position_ = integer(0);
    ir_.line("before0:");
    write_body();
  }

  // The widest, then a quarter as wide, then single positions.
  void write_all_turns() {
    int number = 0;
    write_turns(number++);
    if (width_ > 4 && std::has_single_bit<unsigned>(width_)) {
      width_ = std::max(4, width_ / 4);
      write_turns(number++);
    }
    if (std::exchange(width_, 1) > 1) {
      write_turns(number++);
    }
    ir_.line("before", number, ":");
    for_each_fold(
        [&](const Instruction& store, const IrValue& running) { finish_fold(store, running); });
  }

  void write_body() {
    for (size_t id = 0; id < spec_.code.size(); ++id) {
      if (values_[id].level == Level::EachTurn) {
        values_[id].own = compute(spec_.code[id]);
      }
    }
  }

  // A loop over as many whole turns as the row has left.
  void write_turns(int number) {
    const bool is_first = number == 0;
    position_ = {text_of("%position", number), "i64"};
    const std::string next = text_of("%next", number);
    const std::string before = text_of("%before", number);
    const std::string again = text_of("%again", number);
    ir_.line("before", number, ":");
    if (number == 1) {
      save_running_results();
    }
    ir_.line("br label %test", number, "\ntest", number, ":");
    ir_.line(position_.name, " = phi i64 [", is_first ? "0" : text_of("%position", number - 1),
             ", ", before, "], [", next, ", ", again, "]");
    for_each_fold([&](const Instruction& store, const IrValue& running) {
      if (is_first) {
        const std::string identity = identity_of(spec_.ports[store.slot].reducer, store.dtype);
        ir_.line(running.name, " = phi ", running.type(), " [", running.literal(identity).name,
                 ", ", before, "], [", running.name, ".next, ", again, "]");
      }
    });
    ir_.line(next, " = add i64 ", position_.name, ", ", width_);
    const IrValue fits = ir_.compare("icmp sle", {next, "i64"}, {"%count", "i64"});
    ir_.line("br ", fits.typed(), ", label %turn", number, ", label %before", number + 1);
    ir_.line("turn", number, ":");
    write_body();
    ir_.line("br label ", again, "\nagain", number, ":\nbr label %test", number);
  }

  template <class Visit>
  void for_each_fold(Visit visit) const {
    for (const Instruction& store : spec_.code) {
      if (store.op == Op::Store && ports_[store.slot].pattern == Pattern::Folded) {
        visit(store, running_results(store));
      }
    }
  }

  static IrValue running_results(const Instruction& store) {
    return {text_of("%running", store.slot), element_of(store.dtype),
            fold_lanes(size_of(store.dtype))};
  }

  void save_running_results() {
    for_each_fold([&](const Instruction& store, const IrValue& running) {
      ir_.store(ports_[store.slot].lanes, running);
    });
  }

  // A value that lasts waits in one register, however many a turn's values take.
  IrValue operand(ValueId id) {
    Value& value = values_[id];
    if (value.level == Level::EachTurn || width_ == 1) {
      return value.own;
    }
    const DType dtype = spec_.code[id].dtype;
    if (value.spread.name.empty()) {
      ir_.write_to(text_at(value.level));
      const int positions = std::min(width_, register_bytes_ / size_of(dtype));
      value.spread = ir_.resize(value.own, positions * lanes_of(dtype));
      ir_.write_to(turns_);
    }
    return ir_.resize(value.spread, width_ * lanes_of(dtype));
  }

  IrValue compute(const Instruction& instruction) {
    const auto& [op, dtype, slot, operands] = instruction;
    c10::SmallVector<IrValue, 3> inputs;
    for (int i = 0; i < arity(op); ++i) {
      inputs.push_back(operand(operands[i]));
    }
    switch (op) {
      case Op::Constant:
        return constant(slot, element_of(dtype));
      case Op::Index:
        return index(ports_[slot]);
      case Op::Load:
      case Op::Gather:
        return load(ports_[slot], dtype, inputs);
      case Op::Store:
        store(instruction, inputs[0]);
        return {};
      case Op::Raise:
        raise(slot, inputs[0], inputs[1]);
        return {};
      default:
        return write_operation(ir_, op, dtype, spec_.code[operands[arity(op) - 1]].dtype, inputs);
    }
  }

  IrValue constant(int slot, std::string_view element) {
    const IrValue address = element_at({"%constants", "ptr"}, integer(slot), DType::UInt64);
    return ir_.load(address, element, 1);
  }

  IrValue index(const PortValues& port) {
    if (port.pattern == Pattern::Uniform) {
      return port.row;
    }
    ir_.write_to(once_);
    const IrValue within_turn = ir_.pack(
        "i64", width_, [&](int lane) { return ir_.binary("mul", port.step, integer(lane)); });
    ir_.write_to(turns_);
    const IrValue first = ir_.binary("add", port.row, ir_.binary("mul", position_, port.step));
    return ir_.binary("add", ir_.resize(first, width_), within_turn);
  }

  // Of the turn's first element.
  IrValue address_in(const PortValues& port, DType dtype) {
    switch (port.pattern) {
      case Pattern::Uniform:
        return port.row;
      case Pattern::Strided:
        return ir_.advance(port.row, ir_.binary("mul", position_, port.step));
      case Pattern::Either:
        return element_at(port.row, ir_.binary("and", position_, port.step), dtype);
      case Pattern::Prefetched:
        prefetch(port, dtype);
        [[fallthrough]];
      default:
        return element_at(port.row, position_, dtype);
    }
  }

  void prefetch(const PortValues& port, DType dtype) {
    if (width_ < spec_.width) {
      return;
    }
    const IrValue later = ir_.binary("add", position_, {"%ahead", "i64"});
    const IrValue first = element_at(port.row, later, dtype);
    for (int byte = 0; byte < width_ * size_of(dtype); byte += kCacheLine) {
      ir_.line("call void @llvm.prefetch(", ir_.advance(first, integer(byte)).typed(),
               ", i32 0, i32 3, i32 1)");
    }
  }

  IrValue load(const PortValues& port, DType dtype, c10::ArrayRef<IrValue> displacements) {
    IrValue address = address_in(port, dtype);
    const std::string_view element = element_of(dtype);
    if (!port.is_displaced && (port.pattern != Pattern::Strided || width_ == 1)) {
      return ir_.load(address, element, width_ * lanes_of(dtype));
    }
    return ir_.pack(element, width_, [&](int lane) {
      if (lane > 0 && port.pattern != Pattern::Uniform) {
        address = ir_.advance(address, port.step);
      }
      if (!port.is_displaced) {
        return ir_.load(address, element, 1);
      }
      const IrValue elements = ir_.extract(displacements[0], lane);
      const IrValue is_within = ir_.compare("icmp ule", elements, port.span);
      return ir_.load(displace(address, elements, is_within, dtype), element, 1);
    });
  }

  void store(const Instruction& instruction, const IrValue& value) {
    const PortValues& port = ports_[instruction.slot];
    if (port.pattern == Pattern::Folded) {
      spec_.has_one_turn ? fold_short_row(instruction, value) : fold(instruction, value);
      return;
    }
    IrValue address = address_in(port, instruction.dtype);
    if (port.pattern == Pattern::Streamed && width_ == spec_.width) {
      ir_.line("store ", value.typed(), ", ", address.typed(), ", align ",
               std::min(kCacheLine, width_ * size_of(instruction.dtype)), ", !nontemporal !0");
    } else if (port.pattern == Pattern::Strided && width_ > 1) {
      for (int lane = 0; lane < width_; ++lane, address = ir_.advance(address, port.step)) {
        ir_.store(address, ir_.extract(value, lane));
      }
    } else {
      ir_.store(address, value);
    }
  }

  IrValue combine(const Instruction& store, const IrValue& earlier, const IrValue& later) {
    return write_operation(ir_, op_of(spec_.ports[store.slot].reducer), store.dtype, store.dtype,
                           {earlier, later});
  }

  void fold_short_row(const Instruction& store, IrValue values) {
    while (folds_in_pairs(width_) && values.lanes % 2 == 0) {
      const auto every_other = [&](int first) {
        return ir_.shuffle(values, values, values.lanes / 2,
                           [&](int lane) { return 2 * lane + first; });
      };
      const IrValue earlier = every_other(0);
      values = combine(store, earlier, every_other(1));
    }
    IrValue total = ir_.extract(values, 0);
    for (int lane = 1; lane < values.lanes; ++lane) {
      total = combine(store, total, ir_.extract(values, lane));
    }
    ir_.store(ports_[store.slot].row, total);
  }

  void finish_fold(const Instruction& store, const IrValue& running) {
    IrValue lanes = ir_.load(ports_[store.slot].lanes, running.element, running.lanes);
    for (int half = running.lanes / 2; half > 0; half /= 2) {
      const IrValue upper = ir_.shuffle(lanes, lanes, half, [&](int lane) { return half + lane; });
      lanes = combine(store, ir_.resize(lanes, half), upper);
    }
    ir_.store(ports_[store.slot].row, lanes);
  }

  // In registers during the widest turns, and then in memory.
  void fold(const Instruction& store, const IrValue& value) {
    const IrValue running = running_results(store);
    if (width_ < spec_.width) {
      const IrValue lane = ir_.binary("and", position_, integer(running.lanes - 1));
      const IrValue address = element_at(ports_[store.slot].lanes, lane, store.dtype);
      ir_.store(address, combine(store, ir_.load(address, value.element, width_), value));
      return;
    }
    IrValue total = running;
    for (int first = 0; first < width_; first += running.lanes) {
      total =
          combine(store, total,
                  ir_.shuffle(value, value, running.lanes, [&](int lane) { return first + lane; }));
    }
    ir_.line(running.name, ".next = bitcast ", total.typed(), " to ", total.type());
  }

  // The first number stays.
  void raise(int slot, const IrValue& conditions, const IrValue& numbers) {
    IrValue fails = ir_.compare("icmp ne", conditions, conditions.literal(0));
    IrValue lanes = fails;
    if (width_ > 1) {
      const std::string bits = text_of("i", width_);
      lanes =
          ir_.convert("zext", ir_.define(bits, 1, "bitcast ", fails.typed(), " to ", bits), "i64");
      fails = ir_.compare("icmp ne", lanes, integer(0));
    }
    const std::string label = ir_.new_name();
    ir_.line("br ", fails.typed(), ", label %", label, ", label %", label, ".done\n", label, ":");
    IrValue number = numbers;
    if (width_ > 1) {
      const IrValue first = ir_.intrinsic("cttz", {lanes, {"true", "i1"}});
      number = ir_.define("i64", 1, "extractelement ", numbers.typed(), ", ", first.typed());
    }
    const IrValue word = element_at({"%faults", "ptr"}, constant(slot, "i64"), DType::Int64);
    ir_.define("", 1, "cmpxchg ", word.typed(), ", i64 0, ", number.typed(), " seq_cst seq_cst");
    ir_.line("br label %", label, ".done\n", label, ".done:");
  }

  const LoopSpec& spec_;
  const int register_bytes_;
  IrText ir_;
  std::string once_;
  std::string each_row_;
  std::string turns_;
  std::vector<PortValues> ports_;
  std::vector<Value> values_;
  int width_ = 1;
  IrValue position_;
};

}  // namespace

std::string write_loop(const LoopSpec& spec, std::string_view name, int register_bytes) {
  return LoopWriter(spec, register_bytes).write(name);
}

}  // namespace ext::host
