#include "targets/cuda/compile/source.h"

#include <c10/util/Exception.h>
#include <c10/util/FunctionRef.h>
#include <c10/util/StringUtil.h>

#include <algorithm>
#include <sstream>

namespace ext::cuda {
namespace {

// Unrolling a longer program costs more in registers and compile time than it gains.
constexpr size_t kShortProgram = 16;

int map_width(const Program& body) {
  int widest = 1;
  for (const Instruction& instruction : body.code) {
    if (reads_memory(instruction.op) || instruction.op == Op::Store) {
      widest = std::max(widest, size_of(instruction.dtype));
    }
  }
  const int limit = body.code.size() <= kShortProgram       ? 16
                    : body.code.size() <= 4 * kShortProgram ? 8
                                                            : 4;
  return std::min(16 / widest, limit);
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

void write_expression(std::ostream& out, const Instruction& instruction, size_t folds) {
  const std::string_view type = name_of(instruction.dtype);
  const int slot = instruction.slot;
  const int first = instruction.operands[0];
  switch (instruction.op) {
    case Op::Load:
      out << "run" << slot << "[lane]";
      return;
    case Op::Index:
      out << "lanes.index(" << slot << ", lane)";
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
      out << name_of(instruction.op) << "::apply(v" << first;
      for (int i = 1; i < arity(instruction.op); ++i) {
        out << ", v" << instruction.operands[i];
      }
      out << ")";
  }
}

void write_statement(std::ostream& out, const Instruction& instruction, size_t value,
                     size_t folds) {
  out << "      ";
  if (instruction.op == Op::Store) {
    out << "run" << instruction.slot << "[lane] = v" << instruction.operands[0];
  } else if (instruction.op == Op::Raise) {
    out << "if (v" << instruction.operands[0] << " && lanes.is_active(lane)) "
        << "reinterpret_cast<volatile Int64*>(fault)[lanes.space.constants[" << instruction.slot
        << "]] = v" << instruction.operands[1];
  } else {
    out << "const " << name_of(instruction.dtype) << " v" << value << " = ";
    write_expression(out, instruction, folds);
  }
  out << ";\n";
}

struct ProgramRole {
  std::string name;
  int width;
  std::string_view more_parameters;
  std::span<const Fold> results;  // only their values count
  std::optional<ValueId> displacement;
  size_t folds = 0;  // that a finish reads
};

// All loads, then the arithmetic of each lane, then all stores.
void write_program(std::ostream& out, const Program& program, const Bindings& bindings,
                   const Variant& variant, const ProgramRole& role) {
  const auto shift_of = [&](int slot) {
    return bindings.row_bytes(program.accesses[slot]) > 0
               ? c10::str(", local_shift(lanes, ", slot, ")")
               : "";
  };
  out << "struct " << role.name << " {\n"
      << "  using Space = cuda::Space<" << slots(program.accesses.size()) << ", "
      << slots(program.constants.size()) << ", " << variant.max_rank << ">;\n"
      << "  static constexpr int kWidth = " << role.width << ";\n"
      << "  static constexpr int kUnroll = " << (program.code.size() <= kShortProgram ? 4 : 1)
      << ";\n"
      << "  static EXT_INLINE auto apply(const auto& lanes, Word fault" << role.more_parameters
      << ") {\n";
  for (const Instruction& instruction : program.code) {
    if (instruction.op == Op::Load) {
      out << "    const auto run" << instruction.slot << " = lanes.template load<"
          << name_of(instruction.dtype) << ">(" << instruction.slot << shift_of(instruction.slot)
          << ");\n";
    } else if (instruction.op == Op::Store) {
      out << "    Run<" << name_of(instruction.dtype) << ", kWidth> run" << instruction.slot
          << ";\n";
    }
  }
  if (!role.results.empty()) {
    out << "    Run<" << nested(role.results, "Pair<", ">", [&](const Fold& fold) {
      return std::string(name_of(program.code[fold.value].dtype));
    }) << ", kWidth> result;\n";
  }
  out << "#pragma unroll\n    for (int lane = 0; lane < kWidth; ++lane) {\n";
  for (size_t value = 0; value < program.code.size(); ++value) {
    write_statement(out, program.code[value], value, role.folds);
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
      out << "    lanes.store(" << instruction.slot << ", run" << instruction.slot
          << shift_of(instruction.slot) << ");\n";
    }
  }
  out << (role.results.empty() ? "" : "    return result;\n") << "  }\n};\n\n";
}

// Writes Body, and Finish if there is one, with a suffix to their names.
void write_programs(std::ostream& out, const BoundKernel& bound, const std::string& suffix) {
  const Program& body = bound.kernel->body;
  const Variant variant = variant_for(*bound.kernel, bound.bindings);
  const auto write = [&](const Program& program, const ProgramRole& role) {
    write_program(out, program, bound.bindings, variant, role);
  };
  if (const auto* scatter = bound.kernel->as<Scatter>()) {
    const Fold result{.value = scatter->value};
    write(body, {"Body", 1, ", Int64& displacement", {&result, 1}, scatter->displacement});
  } else if (const Folding* reduction = bound.kernel->folding()) {
    write(body, {"Body" + suffix, variant.width, "", reduction->folds});
    write(reduction->finish,
          {"Finish" + suffix,
           reduces_rows(*reduction) && bound.kernel->as<Scan>() == nullptr ? 1 : variant.width,
           ", const auto& reduced, const auto& reduced_index",
           {},
           {},
           reduction->folds.size()});
  } else {
    write(body, {"Body" + suffix, variant.width, ""});
  }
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

Source sequence_source(std::span<const BoundKernel> steps, std::ostringstream& programs) {
  std::string members;
  std::string calls;
  for (size_t i = 0; i < steps.size(); ++i) {
    const std::string suffix = std::to_string(i);
    write_programs(programs, steps[i], suffix);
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
  return wrap("rows", steps[0].bindings.wide_indices, entry_point_of("rows", *steps[0].kernel),
              programs.str(), "SequenceArguments",
              "for_each_turn(arguments.rows, [&](Index first, Index end) {\n" + calls + "  })");
}

}  // namespace

Sizes shape_of(const Program& program, int64_t numel) {
  CommonShape shape;
  shape.include(Layout::contiguous(numel));
  for (const Access& access : program.accesses) {
    TORCH_INTERNAL_ASSERT(shape.include(access.layout));
  }
  return numel == 1 ? Sizes{1} : shape.sizes();
}

Variant variant_for(const Kernel& kernel, const Bindings& bindings) {
  // Room for 8 dimensions at least, so that ordinary shapes never need another kernel.
  constexpr size_t kRankStep = 8;
  size_t rank = shape_of(kernel.body, kernel.numel).size();
  if (const Folding* folding = kernel.folding()) {
    rank = std::max(rank, shape_of(folding->finish, kernel.results()).size());
  }
  return {kernel.folding() != nullptr       ? kReduceWidth
          : kernel.as<Scatter>() != nullptr ? 1
                                            : map_width(kernel.body),
          static_cast<int>((rank + kRankStep - 1) / kRankStep * kRankStep), bindings.wide_indices};
}

Source generate_source(const Job& job) {
  const std::span<const BoundKernel> steps = job.steps;
  std::ostringstream programs;
  programs.imbue(std::locale::classic());
  programs << std::boolalpha;
  if (job.is_sequence()) {
    return sequence_source(steps, programs);
  }
  const Kernel& kernel = *steps[0].kernel;
  write_programs(programs, steps[0], "");
  const std::string kind(name_of(kernel.kind));  // also its file in device/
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
  return finish("MapArguments<Body>", "map(arguments)");
}

Source step_source(std::string_view kind, std::string_view step, const std::string& arguments,
                   bool wide_indices) {
  return wrap(std::string(kind), wide_indices, c10::str("ext_", kind, "_", step), "", arguments,
              c10::str(step, "(arguments)"));
}

}  // namespace ext::cuda
