#include "ptx/parser.h"

#include <bit>
#include <utility>

#include "ptx/lexer.h"
#include "status.h"
#include "text.h"

namespace sim::ptx {
namespace {

std::optional<Space> space_named(std::string_view directive) {
  static constexpr std::pair<std::string_view, Space> kSpaces[] = {
      {".reg", Space::Register},  {".global", Space::Global}, {".const", Space::Constant},
      {".shared", Space::Shared}, {".local", Space::Local},   {".param", Space::Parameter},
  };
  for (const auto& [name, space] : kSpaces) {
    if (name == directive) {
      return space;
    }
  }
  return std::nullopt;
}

bool is_number(std::string_view token) {
  return !token.empty() && token.front() >= '0' && token.front() <= '9';
}

class Parser {
 public:
  explicit Parser(std::string_view source) : lexer_(source) {}

  Module module(int newest_version) {
    Module module;
    check_version(newest_version);
    module.architecture = architecture();
    lexer_.expect(".address_size");
    lexer_.expect("64");
    while (!lexer_.peek().empty()) {
      skip_linkage();
      if (space_named(lexer_.peek())) {
        declarations(module.variables);
      } else if (std::optional<Function> definition = function()) {
        module.functions.push_back(std::move(*definition));
      }
    }
    return module;
  }

 private:
  void check_version(int newest) {
    require(lexer_.accept(".version"), Status::InvalidImage, "the image is neither PTX nor ELF");
    const std::string_view version = lexer_.next();
    const size_t dot = version.find('.');
    const uint64_t major = number<uint64_t>(version.substr(0, dot));
    const uint64_t minor = number<uint64_t>(version.substr(dot + 1));
    if (std::cmp_greater(major * 10 + minor, newest)) {
      throw Error(Status::UnsupportedPtxVersion,
                  text("PTX ", version, " is newer than ", newest / 10, ".", newest % 10));
    }
  }

  int architecture() {
    lexer_.expect(".target");
    if (!lexer_.peek().starts_with("sm_")) {
      lexer_.fail_expecting("an architecture");
    }
    return number<int>(lexer_.next().substr(3));
  }

  // A module is never linked with another.
  void skip_linkage() {
    for (const std::string_view linkage : {".visible", ".extern", ".weak"}) {
      lexer_.accept(linkage);
    }
  }

  // Gives nothing for a prototype.
  std::optional<Function> function() {
    Function function;
    function.is_kernel = lexer_.accept(".entry");
    if (!function.is_kernel) {
      lexer_.expect(".func");
      function.results = parameters();
    }
    function.name = lexer_.next();
    function.parameters = parameters();
    attributes(function);
    if (lexer_.accept(";")) {
      return std::nullopt;
    }
    function.body = scope();
    return function;
  }

  std::vector<Declaration> parameters() {
    std::vector<Declaration> list;
    if (!lexer_.accept("(") || lexer_.accept(")")) {
      return list;
    }
    do {
      if (lexer_.peek() != ".param") {
        lexer_.fail_expecting(".param");
      }
      list.push_back(declarator(specifiers()));
    } while (lexer_.accept(","));
    lexer_.expect(")");
    return list;
  }

  void attributes(Function& function) {
    while (true) {
      if (lexer_.accept(".maxntid")) {
        uint64_t threads = 1;
        do {
          threads *= integer();
        } while (lexer_.accept(","));
        function.max_threads = threads;
      } else if (lexer_.accept(".minnctapersm") || lexer_.accept(".maxnreg")) {
        integer();  // These only steer register allocation.
      } else if (!lexer_.accept(".noreturn")) {
        return;
      }
    }
  }

  void declarations(std::vector<Declaration>& list) {
    const Declaration common = specifiers();
    do {
      list.push_back(declarator(common));
    } while (lexer_.accept(","));
    lexer_.expect(";");
  }

  Declaration specifiers() {
    Declaration declaration;
    declaration.space = space_named(lexer_.next()).value_or(Space::Generic);
    const uint64_t alignment = lexer_.accept(".align") ? integer() : 1;
    const std::string_view name = lexer_.peek();
    const std::optional<Type> type =
        name.starts_with('.') ? type_named(name.substr(1)) : std::nullopt;
    if (!type) {
      lexer_.fail_expecting("a type");
    }
    lexer_.next();
    declaration.type = *type;
    declaration.alignment = std::max<uint64_t>(alignment, type->bytes());
    skip_pointee_hints();
    return declaration;
  }

  // ".ptr .global .align 4" describes what a parameter points to, for the optimizer.
  void skip_pointee_hints() {
    if (lexer_.accept(".ptr")) {
      lexer_.accept(".global");
      if (lexer_.accept(".align")) {
        integer();
      }
    }
  }

  Declaration declarator(Declaration declaration) {
    declaration.name = lexer_.next();
    if (lexer_.accept("<")) {
      declaration.family_size = integer();
      lexer_.expect(">");
    }
    while (lexer_.accept("[")) {
      declaration.elements *= lexer_.peek() == "]" ? 0 : integer();
      lexer_.expect("]");
    }
    if (lexer_.accept("=")) {
      Operand value = operand();
      if (value.kind == Operand::Kind::List) {
        declaration.initializer = std::move(value.items);
      } else {
        declaration.initializer.push_back(std::move(value));
      }
    }
    return declaration;
  }

  Scope scope() {
    Scope result;
    lexer_.expect("{");
    while (!lexer_.accept("}")) {
      if (lexer_.peek() == "{") {
        result.statements.emplace_back(scope());
      } else if (lexer_.accept(".pragma")) {
        lexer_.next();  // Pragmas only steer the optimizer.
        lexer_.expect(";");
      } else if (space_named(lexer_.peek())) {
        declarations(result.declarations);
      } else {
        label_or_operation(result);
      }
    }
    return result;
  }

  void label_or_operation(Scope& parent) {
    Operation operation;
    operation.line = lexer_.line();
    if (lexer_.accept("@")) {
      operation.guard = operand();
    }
    operation.mnemonic = lexer_.next();
    if (!operation.guard && lexer_.accept(":")) {
      parent.statements.emplace_back(Label{operation.mnemonic});
      return;
    }
    operation.operands = operands_until(";");
    parent.statements.emplace_back(std::move(operation));
  }

  std::vector<Operand> operands_until(std::string_view terminator) {
    std::vector<Operand> list;
    if (lexer_.accept(terminator)) {
      return list;
    }
    do {
      list.push_back(operand());
    } while (lexer_.accept(","));
    lexer_.expect(terminator);
    return list;
  }

  Operand operand() {
    if (lexer_.accept("{")) {
      return {.kind = Operand::Kind::List, .items = operands_until("}")};
    }
    if (lexer_.accept("(")) {
      return {.kind = Operand::Kind::List, .items = operands_until(")")};
    }
    if (lexer_.accept("[")) {
      return address();
    }
    if (lexer_.peek() == "-" || is_number(lexer_.peek())) {
      return literal();
    }
    Operand name;
    name.negated = lexer_.accept("!");
    name.name = lexer_.next();
    if (lexer_.accept("|")) {
      return {.kind = Operand::Kind::Pair, .items = {name, operand()}};
    }
    return name;
  }

  Operand address() {
    Operand result{.kind = Operand::Kind::Address};
    if (is_number(lexer_.peek())) {
      result.bits = integer();
    } else {
      result.name = lexer_.next();
      result.bits = lexer_.accept("+") ? integer() : 0;
    }
    lexer_.expect("]");
    return result;
  }

  Operand literal() {
    const bool negative = lexer_.accept("-");
    std::string_view token = lexer_.next();
    if (!negative && (token.starts_with("0f") || token.starts_with("0F"))) {
      return {.kind = Operand::Kind::Float32, .bits = number<uint32_t>(token.substr(2), 16)};
    }
    if (!negative && (token.starts_with("0d") || token.starts_with("0D"))) {
      return {.kind = Operand::Kind::Float64, .bits = number<uint64_t>(token.substr(2), 16)};
    }
    if (token.find('.') != std::string_view::npos) {
      const double value = negative ? -number<double>(token) : number<double>(token);
      return {.kind = Operand::Kind::Float64, .bits = std::bit_cast<uint64_t>(value)};
    }
    if (token.ends_with('U')) {
      token.remove_suffix(1);
    }
    const bool is_hex = token.starts_with("0x") || token.starts_with("0X");
    const uint64_t magnitude = is_hex ? number<uint64_t>(token.substr(2), 16)
                                      : number<uint64_t>(token, token.starts_with('0') ? 8 : 10);
    return {.kind = Operand::Kind::Integer, .bits = negative ? -magnitude : magnitude};
  }

  uint64_t integer() {
    const Operand value = literal();
    if (value.kind != Operand::Kind::Integer) {
      reject(lexer_.line(), "expected an integer");
    }
    return value.bits;
  }

  template <class T>
  T number(std::string_view digits, auto... base) const {
    const std::optional<T> value = to_number<T>(digits, base...);
    if (!value) {
      reject(lexer_.line(), text("'", digits, "' is not a number"));
    }
    return *value;
  }

  Lexer lexer_;
};

}  // namespace

Module parse(std::string_view source, int newest_version) {
  return Parser(source).module(newest_version);
}

}  // namespace sim::ptx
