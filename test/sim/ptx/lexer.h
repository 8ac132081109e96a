// Splits PTX into words and single punctuation marks.
#pragma once

#include <cstdint>
#include <string_view>

namespace sim::ptx {

// Refuses a module with CUDA_ERROR_INVALID_PTX.
[[noreturn]] void reject(uint32_t line, std::string_view reason);

// A word is a name, a number, a directive, a quoted string or a mnemonic with its modifiers.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  // Empty at the end of the text.
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  void advance();
  void skip_blanks_and_comments();
  size_t length_through(std::string_view terminator, size_t from) const;

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace sim::ptx
