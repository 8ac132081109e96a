#include "targets/cuda/compile/source.h"

#include <c10/util/FunctionRef.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <sstream>

namespace ext::cuda {
namespace {

// Unrolling a longer program costs more in registers and compile time than it gains.
constexpr int kShortCode = 24;

// Enough for a few loads to be on their way at once. Each lane takes registers for its offsets.
int strided_lanes(const Program& program) {
  return program.accesses.size() <= 3 ? 4 : program.accesses.size() <= 6 ? 2 : 1;
}

// The way to one of several values in nested Pairs.
std::string path_to(size_t fold, size_t folds) {
  std::string path;
  for (size_t i = 0; i < fold; ++i) {
    path += ".rest";
  }
  return fold + 1 < folds ? path + ".first" : path;
}

// "open a, open b, c close close"
std::string nested(std::span<const Fold> folds, std::string_view open, std::string_view close,
                   c10::function_ref<std::string(const Fold&)> write) {
  return folds.size() == 1 ? write(folds[0])
                           : c10::str(open, write(folds[0]), ", ",
                                      nested(folds.subspan(1), open, close, write), close);
}

struct ProgramRole {
  std::string name;
  bool is_heavy;
  int copies = 1;  // that the compiler makes of it even then
  std::string_view more_parameters;
  std::span<const Fold> results;  // only their values count
  std::optional<ValueId> displacement;
  size_t folds = 0;  // that a finish reads
  bool is_in_sequence = false;
};

// Whether a heavy program would hold too much of this operation's code.
bool is_called(const Instruction& instruction, const Program& program, const ProgramRole& role) {
  const int size = code_size(instruction);
  if (!role.is_heavy || instruction.op < Op::Cast || size == 1) {
    return false;
  }
  const int64_t copies =
      role.copies * std::ranges::count(program.code, instruction.op, &Instruction::op);
  return (copies > 1 || role.is_in_sequence) && copies * size > kLightCode;
}

void write_expression(std::ostream& out, const Instruction& instruction, const Program& program,
                      const ProgramRole& role) {
  const size_t folds = role.folds;
  const std::string_view type = name_of(instruction.dtype);
  const int slot = instruction.slot;
  const int first = instruction.operands[0];
  switch (instruction.op) {
    case Op::Load:
      out << "run" << slot << "[lane]";
      return;
    case Op::Index:
      out << "Int64(lanes.space.bases[" << slot << "]) + lanes.offset(" << slot << ", lane)";
      return;
    case Op::Constant:
      out << "lanes.space.template constant<" << type << ">(" << slot << ")";
      return;
    case Op::Reduced:
      out << "reduced[lane]" << path_to(slot, folds);
      return;
    case Op::ReducedIndex:
      out << "reduced_index[lane]" << path_to(slot, folds);
      return;
    case Op::Gather:
      out << "gather<" << type << ">(lanes, " << slot << ", lane, v" << first << ")";
      return;
    case Op::SearchLeft:
    case Op::SearchRight:
      out << "search<" << (instruction.op == Op::SearchRight) << ">(lanes, " << slot << ", lane, v"
          << first << ")";
      return;
    case Op::BitCast:
      out << "from_bits<" << type << ">(v" << first << ")";
      return;
    case Op::Cast:
      out << "Cast<" << type << ">::apply(v" << first << ")";
      return;
    default:
      if (is_called(instruction, program, role)) {
        out << "apart<" << name_of(instruction.op) << ">(v" << first;
      } else {
        out << name_of(instruction.op) << "::apply(v" << first;
      }
      for (int i = 1; i < arity(instruction.op); ++i) {
        out << ", v" << instruction.operands[i];
      }
      out << ")";
  }
}

void write_statement(std::ostream& out, const Program& program, size_t value,
                     const ProgramRole& role) {
  const Instruction& instruction = program.code[value];
  out << "      ";
  if (instruction.op == Op::Store) {
    out << "run" << instruction.slot << "[lane] = v" << instruction.operands[0];
  } else if (instruction.op == Op::Raise) {
    out << "if (v" << instruction.operands[0] << " && lanes.is_active(lane)) "
        << "reinterpret_cast<volatile Int64*>(fault)[lanes.space.constants[" << instruction.slot
        << "]] = v" << instruction.operands[1];
  } else {
    out << "const " << name_of(instruction.dtype) << " v" << value << " = ";
    write_expression(out, instruction, program, role);
  }
  out << ";\n";
}

// All loads, then the arithmetic of each lane, then all stores.
void write_program(std::ostream& out, const Program& program, const Variant& variant,
                   const ProgramRole& role) {
  out << "struct " << role.name << " {\n"
      << "  using Space = cuda::" << (role.is_in_sequence ? "RowSpace<" : "Space<")
      << slots(program.accesses.size()) << ", " << slots(program.constants.size()) << ", "
      << variant.max_rank << ">;\n";
  if (!role.results.empty()) {
    out << "  using Value = " << nested(role.results, "Pair<", ">", [&](const Fold& fold) {
      return std::string(name_of(program.code[fold.value].dtype));
    }) << ";\n";
  }
  // A sequence has several programs to compile, and finds most of its arrays in shared memory.
  const bool takes_one_lane = role.is_heavy || (role.is_in_sequence && program.code.size() > 8);
  const bool is_unrolled = code_size(program) <= kShortCode && !role.is_in_sequence;
  out << "  static constexpr int kWidth = " << variant.width << ";\n"
      << "  static constexpr int kUnroll = " << (is_unrolled ? 4 : 1) << ";\n"
      << "  static constexpr int kStridedLanes = "
      << (takes_one_lane ? 1 : std::min(variant.width, strided_lanes(program))) << ";\n"
      << "  static constexpr bool kIsHeavy = " << role.is_heavy << ";\n"
      << "  template <class Lanes>\n"
      << "  static EXT_INLINE auto apply(const Lanes& lanes, Word fault" << role.more_parameters
      << ") {\n";
  // Those that are turned wait at barriers, so the others start first.
  for (const bool is_turned : {false, true}) {
    for (const Instruction& load : program.code) {
      if (load.op == Op::Load && variant.turning.turns(load.slot) == is_turned) {
        out << "    const auto run" << load.slot << " = lanes.template load"
            << (is_turned ? "_turned<" : "<") << name_of(load.dtype) << ">(" << load.slot << ");\n";
      }
    }
  }
  for (const Instruction& store : program.code) {
    if (store.op == Op::Store) {
      out << "    Run<" << name_of(store.dtype) << ", Lanes::kLanes> run" << store.slot << ";\n";
    }
  }
  out << (role.results.empty() ? "" : "    Run<Value, Lanes::kLanes> result;\n")
      << "#pragma unroll\n    for (int lane = 0; lane < Lanes::kLanes; ++lane) {\n";
  for (size_t value = 0; value < program.code.size(); ++value) {
    write_statement(out, program, value, role);
  }
  if (!role.results.empty()) {
    out << "      result[lane] = " << nested(role.results, "{", "}", [](const Fold& fold) {
      return "v" + std::to_string(fold.value);
    }) << ";\n";
  }
  if (role.displacement) {
    out << "      displacement = v" << *role.displacement << ";\n";
  }
  out << "    }\n";
  for (const Instruction& instruction : program.code) {
    if (instruction.op == Op::Store) {
      out << "    lanes.store(" << instruction.slot << ", run" << instruction.slot << ");\n";
    }
  }
  out << (role.results.empty() ? "" : "    return result;\n") << "  }\n};\n\n";
}

// Writes Body, and Finish if there is one, with a suffix to their names.
Variant write_programs(std::ostream& out, const Job& job, size_t step) {
  const auto& [kernel, bindings] = job.steps[step];
  const std::string suffix = job.is_sequence() ? std::to_string(step) : "";
  const Variant variant = variant_for(*kernel, bindings, job.steps.size());
  ProgramRole body{
      .name = "Body" + suffix, .is_heavy = variant.is_heavy, .is_in_sequence = job.is_sequence()};
  Fold scattered{};
  if (const auto* scatter = kernel->as<Scatter>()) {
    scattered.value = scatter->value;
    body.more_parameters = ", Int64& displacement";
    body.results = {&scattered, 1};
    body.displacement = scatter->displacement;
  } else if (const Folding* folding = kernel->folding()) {
    body.results = folding->folds;
    write_program(out, folding->finish, variant,
                  {.name = "Finish" + suffix,
                   .is_heavy = is_heavy(folding->finish, job.steps.size()),
                   .copies = reduces_rows(*folding) ? 1 : variant.width,
                   .more_parameters = ", const auto& reduced, const auto& reduced_index",
                   .folds = folding->folds.size(),
                   .is_in_sequence = job.is_sequence()});
  }
  write_program(out, kernel->body, variant, body);
  return variant;
}

// The template arguments of a Partial.
std::string combination_of(const Fold& fold, const Program& body) {
  return c10::str(name_of(fold.reducer), ", ", name_of(body.code[fold.value].dtype), ", ",
                  fold.indexed ? "true" : "false");
}

std::string partial_of(const Folding& reduction, const Program& body) {
  return nested(reduction.folds, "Partials<", ">",
                [&](const Fold& fold) { return "Partial<" + combination_of(fold, body) + ">"; });
}

// Without the 1 in its bounds, ptxas spills registers to fit one more block.
Source wrap(const std::string& kind, bool wide_indices, const std::string& entry_point,
            const std::string& programs, const std::string& arguments, const std::string& call) {
  return {entry_point,
          c10::str("using Index = ", wide_indices ? "long long" : "int", ";\n",
                   "#include \"targets/cuda/device/", kind, ".cuh\"\n\nnamespace ext::cuda {\n\n",
                   programs, "extern \"C\" __global__ void __launch_bounds__(kThreads, 1)\n",
                   entry_point, "(const __grid_constant__ ", arguments, " arguments) {\n  ", call,
                   ";\n}\n\n}  // namespace ext::cuda\n")};
}

// Names the first few operations, for profilers and error reports.
std::string entry_point_of(const std::string& kind, const Kernel& kernel) {
  constexpr size_t kLongEnough = 48;
  std::string name = "ext_" + kind;
  if (const Folding* folding = kernel.folding()) {
    for (const Fold& fold : folding->folds) {
      name.append("_").append(name_of(fold.reducer));
    }
  }
  for (const Instruction& instruction : kernel.body.code) {
    if (instruction.op >= Op::Cast && name.size() < kLongEnough) {
      name.append("_").append(name_of(instruction.op));
    }
  }
  return name;
}

Source sequence_source(const Job& job, std::ostringstream& programs) {
  const std::span<const BoundKernel> steps = job.steps;
  std::string members;
  std::string calls;
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::string suffix = std::to_string(i);
    write_programs(programs, job, i);
    const auto* reduction = steps[i].kernel->as<Reduction>();
    members += c10::str(
        "  StepArguments<",
        reduction ? c10::str("ReduceArguments<Body", suffix, ", Finish") : "MapArguments<Body",
        suffix, ">> step", suffix, ";\n");
    calls +=
        c10::str("    ",
                 reduction ? "reduce_rows<" + partial_of(*reduction, steps[i].kernel->body) + ">"
                           : "map_rows",
                 "(arguments.step", suffix, ", first, end);\n");
  }
  programs << "struct SequenceArguments {\n  RowArguments rows;\n" << members << "};\n\n";
  Source source =
      wrap("rows", steps[0].bindings.wide_indices, entry_point_of("rows", *steps[0].kernel),
           programs.str(), "SequenceArguments",
           "for_each_turn(arguments.rows, [&](Index first, Index end) {\n" + calls + "  })");
  source.takes_spare_shared_memory = true;
  return source;
}

}  // namespace

Source generate_source(const Job& job) {
  const std::span<const BoundKernel> steps = job.steps;
  std::ostringstream programs;
  programs.imbue(std::locale::classic());
  programs << std::boolalpha;
  if (job.is_sequence()) {
    return sequence_source(job, programs);
  }
  const Kernel& kernel = *steps[0].kernel;
  const bool turns = write_programs(programs, job, 0).turning.across > 0;
  const std::string kind(turns ? "turn" : name_of(kernel.kind));  // also its file in device/
  const auto finish = [&](const std::string& arguments, const std::string& call) {
    return wrap(kind, steps[0].bindings.wide_indices, entry_point_of(kind, kernel), programs.str(),
                arguments, call);
  };
  if (const auto* scatter = kernel.as<Scatter>()) {
    return finish("ScatterArguments<Body>",
                  c10::str("scatter<", scatter->reducer ? name_of(*scatter->reducer) : "Replace",
                           ", ", name_of(kernel.body.code[scatter->value].dtype), ", ",
                           scatter->slot, ">(arguments)"));
  }
  if (const Folding* reduction = kernel.folding()) {
    const char* rows = reduces_rows(*reduction) ? "true" : "false";
    return kernel.as<Scan>() != nullptr
               ? finish("ScanArguments<Body, Finish>",
                        c10::str("scan<", combination_of(reduction->folds[0], kernel.body), ", ",
                                 rows, ">(arguments)"))
               : finish("ReduceArguments<Body, Finish>",
                        c10::str("Reduce<Body, Finish, ", partial_of(*reduction, kernel.body), ", ",
                                 rows, ">(arguments).run()"));
  }
  return finish(turns ? "TurnArguments<Body>" : "MapArguments<Body>", kind + "(arguments)");
}

Source step_source(std::string_view kind, std::string_view step, const std::string& arguments,
                   bool wide_indices) {
  return wrap(std::string(kind), wide_indices, c10::str("ext_", kind, "_", step), "", arguments,
              c10::str(step, "(arguments)"));
}

}  // namespace ext::cuda
