#include "isa/opcodes.h"

#include "isa/decoder.h"

namespace sim::isa {

void decode(Decoder& decoder) {
  // Some names, such as add, are in both tables of arithmetic.
  const Opcodes arithmetic = decoder.has_float_type() ? float_opcodes() : integer_opcodes();
  for (const Opcodes table : {arithmetic, move_opcodes(), memory_opcodes(), comparison_opcodes(),
                              bit_opcodes(), conversion_opcodes(), synchronization_opcodes()}) {
    for (const Opcode& opcode : table) {
      if (opcode.name == decoder.opcode()) {
        opcode.decode(decoder);
        return;
      }
    }
  }
  decoder.fail("unknown instruction");
}

}  // namespace sim::isa
