#include "isa/assembler.h"

#include <algorithm>
#include <unordered_map>

#include "isa/decoder.h"
#include "isa/opcodes.h"
#include "status.h"
#include "text.h"

namespace sim::isa {
namespace {

class Assembler {
 public:
  Assembler(Kernel& kernel, const ptx::Module& module, const GlobalAddresses& globals)
      : code_(kernel.code), module_(module), symbols_(kernel, globals) {}

  void add_kernel(const ptx::Function& entry) {
    symbols_.open_scope(module_.variables);
    for (const ptx::Declaration& parameter : entry.parameters) {
      symbols_.add_kernel_parameter(parameter);
    }
    add_function(entry);
    code_.push_back({.flow = Flow::Exit});

    for (Instruction& instruction : code_) {
      const Flow flow = instruction.flow;
      if (flow == Flow::Jump || flow == Flow::BranchIf || flow == Flow::BranchUnless) {
        instruction.immediate = target_positions_[instruction.immediate];
      }
    }
  }

 private:
  // Until the end, a branch names its target by an index into `target_positions_`.
  using Target = size_t;

  struct Frame {
    const ptx::Function* function;
    Target end;
  };

  Target new_target() {
    target_positions_.push_back(0);
    return target_positions_.size() - 1;
  }

  void place(Target target) { target_positions_[target] = code_.size(); }

  void add_function(const ptx::Function& function) {
    frames_.push_back({&function, new_target()});
    symbols_.open_scope(function.results);
    symbols_.open_scope(function.parameters);
    add_scope(function.body);
    symbols_.close_scope();
    symbols_.close_scope();
    place(frames_.back().end);
    frames_.pop_back();
  }

  void add_scope(const ptx::Scope& scope) {
    symbols_.open_scope(scope.declarations);
    labels_.emplace_back();
    for (const auto& statement : scope.statements) {
      if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        labels_.back()[label->name] = new_target();
      }
    }
    for (const auto& statement : scope.statements) {
      if (const auto* operation = std::get_if<ptx::Operation>(&statement)) {
        add_operation(*operation);
      } else if (const auto* label = std::get_if<ptx::Label>(&statement)) {
        place(labels_.back()[label->name]);
      } else {
        add_scope(std::get<ptx::Scope>(statement));
      }
    }
    labels_.pop_back();
    symbols_.close_scope();
  }

  void add_operation(const ptx::Operation& operation) {
    Decoder decoder(operation, symbols_, code_);
    if (decoder.opcode() == "bra" || decoder.opcode() == "ret") {
      decoder.take("uni");
      const Target target = decoder.opcode() == "ret" ? frames_.back().end : label(decoder);
      if (operation.guard) {
        add_branch(decoder, *operation.guard, true, target);
      } else {
        decoder.emit(Flow::Jump).immediate = target;
      }
    } else if (operation.guard) {
      // Branching around guarded operations spares every other instruction a guard of its own.
      const Target after = new_target();
      add_branch(decoder, *operation.guard, false, after);
      add_unguarded(decoder);
      place(after);
    } else {
      add_unguarded(decoder);
    }
    decoder.finish();
  }

  void add_branch(Decoder& decoder, const Operand& guard, bool when, Target target) {
    const Slot predicate = decoder.symbol(guard.name).slot;
    Instruction& branch = decoder.emit(when != guard.negated ? Flow::BranchIf : Flow::BranchUnless);
    branch.slots[0] = predicate;
    branch.immediate = target;
  }

  Target label(Decoder& decoder) const {
    const std::string_view name = decoder.operand(0).name;
    for (auto scope = labels_.rbegin(); scope != labels_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) {
        return found->second;
      }
    }
    decoder.fail(text("unknown label '", name, "'"));
  }

  void add_unguarded(Decoder& decoder) {
    if (decoder.opcode() == "call") {
      add_call(decoder);
    } else if (decoder.opcode() == "exit") {
      decoder.emit(Flow::Exit);
    } else {
      decode(decoder);
    }
  }

  // call (results), name, (arguments), where either list may be left out.
  void add_call(Decoder& decoder) {
    decoder.take("uni");
    const Operand empty_list{.kind = Operand::Kind::List};
    const bool has_results = decoder.operand(0).kind == Operand::Kind::List;
    const size_t name = has_results ? 1 : 0;
    const bool has_arguments = name + 1 < decoder.operand_count();

    const ptx::Function& callee = function_named(decoder, decoder.operand(name).name);
    for (const Frame& frame : frames_) {
      decoder.check(frame.function != &callee, "recursion is unsupported");
    }
    bind(decoder, callee.results, has_results ? decoder.operand(0) : empty_list);
    bind(decoder, callee.parameters, has_arguments ? decoder.operand(name + 1) : empty_list);
    symbols_.open_scope(module_.variables);  // The caller's names must not hide these.
    add_function(callee);
    symbols_.close_scope();
  }

  const ptx::Function& function_named(const Decoder& decoder, std::string_view name) const {
    for (const ptx::Function& function : module_.functions) {
      if (function.name == name) {
        return function;
      }
    }
    decoder.fail(text("the module does not define the function '", name, "'"));
  }

  void bind(Decoder& decoder, const std::vector<ptx::Declaration>& parameters,
            const Operand& arguments) {
    decoder.check(arguments.items.size() == parameters.size(), "wrong number of arguments");
    for (size_t index = 0; index < parameters.size(); ++index) {
      const Symbol argument = decoder.symbol(arguments.items[index].name);
      decoder.check(argument.space == Space::Local, "arguments must be .param variables");
      symbols_.bind(parameters[index], argument);
    }
  }

  std::vector<Instruction>& code_;
  const ptx::Module& module_;
  Symbols symbols_;
  std::vector<Frame> frames_;
  std::vector<std::unordered_map<std::string_view, Target>> labels_;  // One map for each scope.
  std::vector<size_t> target_positions_;
};

void check_size(const Kernel& kernel, const char* what, uint64_t bytes, uint64_t limit) {
  if (bytes > limit) {
    throw Error(Status::InvalidPtx, text("kernel ", kernel.name, " has ", bytes, " bytes of ", what,
                                         "; the limit is ", limit));
  }
}

}  // namespace

Kernel assemble(const ptx::Module& module, const ptx::Function& entry,
                const GlobalAddresses& globals) {
  Kernel kernel;
  kernel.name = entry.name;
  kernel.max_threads = std::min(kernel.max_threads, entry.max_threads.value_or(kMaxBlockThreads));
  Assembler(kernel, module, globals).add_kernel(entry);
  kernel.code.shrink_to_fit();
  check_size(kernel, "parameters", kernel.parameter_bytes, kMaxParameterBytes);
  check_size(kernel, "shared memory", kernel.shared_bytes, kMaxSharedBytes);
  return kernel;
}

}  // namespace sim::isa
