// Encodes the few x86-64 instructions that a chain needs, for AVX2 or for AVX-512.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace ext::host {

class Assembler {
 public:
  enum General : uint8_t { kRax = 0, kRcx = 1, kRsp = 4, kRsi = 6, kRdi = 7 };

  // A vector register, or else the memory at rax + index * scale + displacement.
  struct Place {
    int vector = -1;
    General index = kRsp;  // which stands for none
    int scale = 1;
    int32_t displacement = 0;
  };

  struct Opcode {
    uint8_t map;  // 1, 2 and 3 stand for 0F, 0F38 and 0F3A
    uint8_t byte;
    bool has_prefix_66;
    bool is_wide;  // the W bit
  };

  explicit Assembler(int register_bytes) : register_bytes_(register_bytes) {}

  // `second` is 0 where the instruction has no such operand. `bytes` is the vector length.
  void vector(Opcode opcode, int first, int second, Place third, int bytes, bool under_k1 = false) {
    const int rm = third.vector < 0 ? 0 : third.vector;
    const int not_r_x_b = (~first & 8) << 4 | (~rm & 16) << 2 | (~rm & 8) << 2;
    const int w_v_pp = opcode.is_wide << 7 | (~second & 15) << 3 | opcode.has_prefix_66;
    if (register_bytes_ == 64) {
      emit({0x62, not_r_x_b | (~first & 16) | opcode.map, w_v_pp | 4,
            bytes / 32 << 5 | (~second & 16) >> 1 | under_k1});
    } else {
      emit({0xC4, not_r_x_b | opcode.map, w_v_pp | bytes / 32 << 2});
    }
    emit({opcode.byte});
    if (third.vector >= 0) {
      emit({0xC0 | (first & 7) << 3 | (rm & 7)});
    } else {
      emit({0x84 | (first & 7) << 3, __builtin_ctz(third.scale) << 6 | third.index << 3 | kRax});
      emit_number(third.displacement);
    }
  }

  // mov rax, [rdi + offset]
  void load_pointer(int32_t offset) {
    emit({0x48, 0x8B, 0x87});
    emit_number(offset);
  }

  // mov rax, address
  void load_address(const void* address) {
    emit({0x48, 0xB8});
    emit_number(address);
  }

  // rcx becomes 0 if the bool at rdi + offset is true, and else rsi.
  void index_unless(int32_t offset) {
    emit({0x0F, 0xB6, 0x8F});  // movzx ecx, byte
    emit_number(offset);
    emit({0x48, 0xFF, 0xC9, 0x48, 0x21, 0xF1});  // dec rcx; and rcx, rsi
  }

  // To an earlier place in the code, unless the last comparison found equality.
  void jump_unless_equal(size_t place) {
    emit({0x0F, 0x85});
    emit_number(static_cast<int32_t>(place - code_.size() - sizeof(int32_t)));
  }

  void emit(std::initializer_list<int> bytes) {
    for (const int byte : bytes) {
      code_.push_back(static_cast<char>(byte));
    }
  }

  void append(const Assembler& other) { code_ += other.code_; }
  const std::string& code() const { return code_; }

 private:
  template <class T>
  void emit_number(T number) {
    code_.append(reinterpret_cast<const char*>(&number), sizeof(T));
  }

  int register_bytes_;
  std::string code_;
};

}  // namespace ext::host
