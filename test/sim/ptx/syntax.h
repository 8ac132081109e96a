// A parsed PTX module. Every string_view points into the module's text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ptx/type.h"

namespace sim::ptx {

// Generic is the space of an address that names none.
enum class Space : uint8_t { Generic, Register, Global, Constant, Shared, Local, Parameter };

struct Operand {
  enum class Kind {
    Name,     // name, or !name
    Integer,  // bits
    Float32,  // bits
    Float64,  // bits
    Address,  // [name + bits]
    List,     // {items} or (items)
    Pair,     // items[0] | items[1]
  };

  Kind kind = Kind::Name;
  std::string_view name = {};
  uint64_t bits = 0;
  bool negated = false;
  std::vector<Operand> items = {};
};

struct Declaration {
  Space space = Space::Register;
  Type type = kB32;
  std::string_view name;
  uint32_t family_size = 0;  // %r<5> declares %r0 to %r4.
  uint64_t elements = 1;     // 0 for an array of unknown size.
  uint64_t alignment = 1;
  std::vector<Operand> initializer;

  uint64_t bytes() const { return elements * type.bytes(); }
};

struct Operation {
  std::optional<Operand> guard;
  std::string_view mnemonic;  // With its modifiers: "ld.global.f32".
  std::vector<Operand> operands;
  uint32_t line = 0;
};

struct Label {
  std::string_view name;
};

// What lies between two braces.
struct Scope {
  std::vector<Declaration> declarations;
  std::vector<std::variant<Operation, Label, Scope>> statements;
};

struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  std::optional<uint64_t> max_threads;  // From __launch_bounds__.
  Scope body;
};

struct Module {
  int architecture = 0;  // 90 for sm_90.
  std::vector<Declaration> variables;
  std::vector<Function> functions;  // Definitions only.
};

}  // namespace sim::ptx
