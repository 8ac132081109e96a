#include "targets/cuda/source.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <sstream>

#include "targets/cuda/arguments.h"

namespace ext::cuda {
namespace {

// The same for every reduction, because the order of its additions depends on it.
constexpr int kReduceWidth = 4;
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

void write_expression(std::ostream& out, const Instruction& instruction) {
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
      out << "reduced[lane]";
      return;
    case Op::ReducedIndex:
      out << "reduced_index[lane]";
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

void write_statement(std::ostream& out, const Instruction& instruction, size_t value) {
  out << "      ";
  if (instruction.op == Op::Store) {
    out << "run" << instruction.slot << "[lane] = v" << instruction.operands[0];
  } else if (instruction.op == Op::Raise) {
    out << "if (v" << instruction.operands[0] << " && lanes.is_active(lane)) "
        << "*reinterpret_cast<volatile UInt32*>(fault) = lanes.space.constants[" << instruction.slot
        << "]";
  } else {
    out << "const " << name_of(instruction.dtype) << " v" << value << " = ";
    write_expression(out, instruction);
  }
  out << ";\n";
}

struct ProgramRole {
  std::string_view name;
  int width;
  std::string_view more_parameters;
  std::optional<ValueId> result;
  std::optional<ValueId> displacement;
};

// All loads, then the arithmetic of each lane, then all stores.
void write_program(std::ostream& out, const Program& program, const Variant& variant,
                   const ProgramRole& role) {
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
          << name_of(instruction.dtype) << ">(" << instruction.slot << ");\n";
    } else if (instruction.op == Op::Store) {
      out << "    Run<" << name_of(instruction.dtype) << ", kWidth> run" << instruction.slot
          << ";\n";
    }
  }
  if (role.result) {
    out << "    Run<" << name_of(program.code[*role.result].dtype) << ", kWidth> result;\n";
  }
  out << "#pragma unroll\n    for (int lane = 0; lane < kWidth; ++lane) {\n";
  for (size_t value = 0; value < program.code.size(); ++value) {
    write_statement(out, program.code[value], value);
  }
  if (role.result) {
    out << "      result[lane] = v" << *role.result << ";\n";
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
  out << (role.result ? "    return result;\n" : "") << "  }\n};\n\n";
}

// The name of the kernel's file in device/.
std::string kind_of(const Kernel& kernel) {
  return kernel.scatter              ? "scatter"
         : !kernel.reduction         ? "map"
         : kernel.reduction->is_scan ? "scan"
                                     : "reduce";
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
std::string entry_point_of(const Kernel& kernel) {
  constexpr size_t kLongEnough = 48;
  std::string name = "ext_" + kind_of(kernel);
  if (kernel.reduction) {
    name.append("_").append(name_of(kernel.reduction->reducer));
  }
  for (const Instruction& instruction : kernel.body.code) {
    if (instruction.op >= Op::Cast && name.size() < kLongEnough) {
      name.append("_").append(name_of(instruction.op));
    }
  }
  return name;
}

}  // namespace

Variant variant_for(const Kernel& kernel, const Bindings& bindings) {
  // Room for 8 dimensions at least, so that ordinary shapes never need another kernel.
  constexpr size_t kRankStep = 8;
  size_t rank = shape_of(kernel.body, kernel.numel).size();
  if (const auto& reduction = kernel.reduction) {
    rank = std::max(rank, shape_of(reduction->finish, reduction->results()).size());
  }
  return {kernel.reduction ? kReduceWidth
          : kernel.scatter ? 1
                           : map_width(kernel.body),
          static_cast<int>((rank + kRankStep - 1) / kRankStep * kRankStep), bindings.wide_indices};
}

std::string source_key(const Kernel& kernel, const Variant& variant) {
  static_assert(std::has_unique_object_representations_v<Instruction>);
  std::string key;
  const auto add_numbers = [&](std::initializer_list<size_t> numbers) {
    key.append(reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(size_t));
  };
  const auto add_program = [&](const Program& program) {
    add_numbers({program.code.size(), program.accesses.size(), program.constants.size()});
    key.append(reinterpret_cast<const char*>(program.code.data()), program.code.size_in_bytes());
  };
  add_numbers({static_cast<size_t>(variant.max_rank), variant.wide_indices});
  add_program(kernel.body);
  if (const auto& reduction = kernel.reduction) {
    add_numbers({static_cast<size_t>(reduction->reducer), reduction->indexed, reduction->value,
                 reduces_rows(*reduction), reduction->is_scan});
    add_program(reduction->finish);
  }
  if (const auto& scatter = kernel.scatter) {
    add_numbers({scatter->reducer ? static_cast<size_t>(*scatter->reducer) : SIZE_MAX,
                 scatter->value, scatter->displacement, scatter->slot});
  }
  return key;
}

Source generate_source(const Kernel& kernel, const Variant& variant) {
  std::ostringstream programs;
  programs.imbue(std::locale::classic());
  programs << std::boolalpha;
  const auto finish = [&](const std::string& arguments, const std::string& call) {
    return wrap(kind_of(kernel), variant.wide_indices, entry_point_of(kernel), programs.str(),
                arguments, call);
  };
  if (const auto& scatter = kernel.scatter) {
    write_program(programs, kernel.body, variant,
                  {"Body", 1, ", Int64& displacement", scatter->value, scatter->displacement});
    return finish("ScatterArguments<Body>",
                  c10::str("scatter<", scatter->reducer ? name_of(*scatter->reducer) : "Replace",
                           ", ", name_of(kernel.body.code[scatter->value].dtype), ", ",
                           scatter->slot, ">(arguments)"));
  }
  if (const auto& reduction = kernel.reduction) {
    const bool rows = reduces_rows(*reduction);
    write_program(programs, kernel.body, variant, {"Body", variant.width, "", reduction->value});
    write_program(programs, reduction->finish, variant,
                  {"Finish", rows && !reduction->is_scan ? 1 : variant.width,
                   ", const auto& reduced, const auto& reduced_index"});
    const std::string combination =
        c10::str(name_of(reduction->reducer), ", ",
                 name_of(kernel.body.code[reduction->value].dtype), ", ", reduction->indexed);
    return reduction->is_scan ? finish("ScanArguments<Body, Finish>",
                                       c10::str("scan<", combination, ", ", rows, ">(arguments)"))
                              : finish("ReduceArguments<Body, Finish>",
                                       c10::str("Reduce<Body, Finish, Partial<", combination, ">, ",
                                                rows, ">(arguments).run()"));
  }
  write_program(programs, kernel.body, variant, {"Body", variant.width, ""});
  return finish("MapArguments<Body>", "map(arguments)");
}

Source sort_source(std::string_view step, DType key_type) {
  return wrap("sort", /*wide_indices=*/true, c10::str("ext_sort_", step), "",
              c10::str("SortArguments<", name_of(key_type), ">"), c10::str(step, "(arguments)"));
}

}  // namespace ext::cuda
