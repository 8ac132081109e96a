#include "ptx/lexer.h"

#include <algorithm>

#include "status.h"
#include "text.h"

namespace sim::ptx {
namespace {

bool is_word_character(char c) {
  const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  const bool is_digit = c >= '0' && c <= '9';
  return is_letter || is_digit || c == '_' || c == '.' || c == '%' || c == '$';
}

size_t word_length(std::string_view rest) {
  size_t length = 0;
  while (length < rest.size()) {
    if (is_word_character(rest[length])) {
      length += 1;
    } else if (rest.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

}  // namespace

void reject(uint32_t line, std::string_view reason) {
  throw Error(Status::InvalidPtx, text("PTX line ", line, ": ", reason));
}

Lexer::Lexer(std::string_view source) : rest_(source) { advance(); }

std::string_view Lexer::next() {
  if (token_.empty()) {
    fail_expecting("more text");
  }
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) {
    return false;
  }
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) {
    fail_expecting(text("'", token, "'"));
  }
}

void Lexer::fail_expecting(std::string_view expected) const {
  reject(line_, text("expected ", expected, ", found '", token_, "'"));
}

void Lexer::advance() {
  skip_blanks_and_comments();
  const size_t length =
      rest_.starts_with('"') ? length_through("\"", 1) : std::max<size_t>(word_length(rest_), 1);
  token_ = rest_.substr(0, length);
  rest_.remove_prefix(token_.size());
}

void Lexer::skip_blanks_and_comments() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = length_through("\n", 2);
    } else if (rest_.starts_with("/*")) {
      length = length_through("*/", 2);
    } else if (rest_.front() > ' ') {
      return;
    }
    line_ += std::count(rest_.begin(), rest_.begin() + length, '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::length_through(std::string_view terminator, size_t from) const {
  const size_t position = rest_.find(terminator, from);
  return position == std::string_view::npos ? rest_.size() : position + terminator.size();
}

}  // namespace sim::ptx
