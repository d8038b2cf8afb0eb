#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace streamsan::cuda {

// A number as PTX writes it: 17, 0x11U, 0f3F800000, 0d3FF0000000000000 or 1.5.
class PtxLiteral {
 public:
  static std::optional<PtxLiteral> parse(std::string_view text, bool is_negative) {
    const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : ' ';
    const Kind kind = prefix == 'f'                              ? Kind::float32
                      : prefix == 'd'                            ? Kind::float64
                      : text.find('.') != std::string_view::npos ? Kind::decimal
                                                                 : Kind::integer;
    if (kind == Kind::integer && text.ends_with('U')) text.remove_suffix(1);
    const bool is_hexadecimal = prefix == 'x' || prefix == 'f' || prefix == 'd';
    const int base = is_hexadecimal ? 16 : prefix == 'b' ? 2 : text.starts_with('0') ? 8 : 10;
    if (is_hexadecimal || prefix == 'b') text.remove_prefix(2);
    const char* begin = std::to_address(text.begin());
    const char* end = begin + text.size();
    std::uint64_t bits = 0;
    double decimal = 0;
    const auto [stop, error] = kind == Kind::decimal ? std::from_chars(begin, end, decimal)
                                                     : std::from_chars(begin, end, bits, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    if (kind == Kind::decimal) bits = std::bit_cast<std::uint64_t>(decimal);
    const std::uint64_t sign = std::uint64_t{1} << (kind == Kind::float32 ? 31 : 63);
    if (is_negative) bits = kind == Kind::integer ? -bits : bits ^ sign;
    return PtxLiteral(kind, bits);
  }

  [[nodiscard]] std::optional<std::uint64_t> integer() const {
    return kind_ == Kind::integer ? std::optional(bits_) : std::nullopt;
  }

  // As an operand of that size.
  [[nodiscard]] std::uint64_t bits(std::size_t bytes, bool is_float) const {
    if (kind_ == Kind::integer ? !is_float : (kind_ == Kind::float32) == (bytes < 8)) return bits_;
    const double value =
        kind_ == Kind::integer   ? static_cast<double>(static_cast<std::int64_t>(bits_))
        : kind_ == Kind::float32 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits_))
                                 : std::bit_cast<double>(bits_);
    return bytes == 8 ? std::bit_cast<std::uint64_t>(value)
                      : std::bit_cast<std::uint32_t>(static_cast<float>(value));
  }

 private:
  enum class Kind : std::uint8_t { integer, float32, float64, decimal };

  PtxLiteral(Kind kind, std::uint64_t bits) : kind_(kind), bits_(bits) {}

  Kind kind_;
  std::uint64_t bits_;
};

}  // namespace streamsan::cuda
