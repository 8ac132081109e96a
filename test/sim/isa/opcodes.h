// The instruction set. To add an opcode, write its function and list it in its file's table.
#pragma once

#include <span>
#include <string_view>

namespace sim::isa {

class Decoder;

struct Opcode {
  std::string_view name;
  void (*decode)(Decoder&);
};

using Opcodes = std::span<const Opcode>;

Opcodes bit_opcodes();
Opcodes comparison_opcodes();
Opcodes conversion_opcodes();
Opcodes float_opcodes();
Opcodes integer_opcodes();
Opcodes memory_opcodes();
Opcodes move_opcodes();
Opcodes synchronization_opcodes();

// Decodes anything but control flow, which is the assembler's.
void decode(Decoder& decoder);

}  // namespace sim::isa
