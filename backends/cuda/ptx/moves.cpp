#include "backends/cuda/ptx/moves.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backends/cuda/ptx/integers.hpp"
#include "ir/plan/alignment.hpp"

namespace kiln::cuda {
namespace {

using ir::Type;

/// PTX wants a register in some places.
Operand in_register(Writer& out, const Operand& value) {
  if (!value.is_constant()) return value;
  return out.compute(fmt::format("mov.b{}", width_of(value.bits)), value.bits, {value});
}

std::string address_text(Writer& out, const Pointer& pointer) {
  Operand base = pointer.base;
  std::int64_t offset = pointer.offset;
  if (number(offset).bits == Bits::b64) base = plus(out, base, number(std::exchange(offset, 0)));
  if (pointer.space == kGlobal) base = resize(out, base, Bits::b64);
  return fmt::format("[{}+{}]", text_of(in_register(out, base)), offset);
}

std::string type_text(int bytes) {
  if (bytes < 4) return fmt::format("u{}", 8 * bytes);
  return bytes == 4 ? "b32" : fmt::format("v{}.b32", bytes / 4);
}

std::string list_text(std::span<const Operand> words) {
  return words.size() == 1 ? text_of(words[0]) : "{" + with_commas(words) + "}";
}

/// Puts `bytes` of a value, fewer than a word's, at the end of what the words hold so far.
void append(Writer& out, Words& words, int held, const Operand& value, int bytes) {
  if (held % 4 == 0) return words.push_back(value);
  words.back() = out.compute("bfi.b32", Bits::b32,
                             {value, words.back(), number(held % 4 * 8L), number(8L * bytes)});
}

/// The word that has the byte, shifted to put it lowest.
Operand from_byte(Writer& out, const Words& words, int byte) {
  const Operand& word = words[byte / 4];
  return byte % 4 == 0 ? word : out.compute("shr.u32", Bits::b32, {word, number(byte % 4 * 8L)});
}

/// In the lower half: rounded to nearest even, and NaN if it was.
Operand to_bf16(Writer& out, const Operand& value) {
  const auto op = [&](const char* opcode, Writer::Operands in) {
    return out.compute(opcode, Bits::b32, in);
  };
  const Operand x = in_register(out, value);
  const Operand odd = op("bfe.u32", {x, number(16), number(1)});
  const Operand rounded = op("add.s32", {op("add.s32", {x, number(0x7FFF)}), odd});
  const Operand is_nan = out.compute("setp.nan.f32", Bits::pred, {x, x});
  const Operand quiet = op("or.b32", {x, number(0x400000)});
  return op("shr.u32", {select(out, is_nan, quiet, rounded), number(16)});
}

}  // namespace

Pointer Pointer::operator+(std::int64_t bytes) const {
  return {space, base, offset + bytes, std::min(alignment, ir::alignment_of(bytes))};
}

Words read(Writer& out, const Pointer& from, int bytes, const Operand& guard) {
  const int unit = std::min(bytes, from.alignment);
  Words words;
  for (int done = 0; done < bytes; done += unit) {
    Words part;
    for (int word = 0; word < std::max(unit / 4, 1); ++word)
      part.push_back(guard.is(1) ? out.variable(Bits::b32) : out.variable(number(0)));
    out.write(fmt::format("ld.{}.{} {}, {}", from.space, type_text(unit), list_text(part),
                          address_text(out, from + done)),
              guard);
    for (const Operand& word : part) append(out, words, unit < 4 ? done : 0, word, unit);
  }
  return words;
}

void write(Writer& out, const Pointer& to, int bytes, const Words& words, const Operand& guard) {
  const int unit = std::min(bytes, to.alignment);
  for (int done = 0; done < bytes && !guard.is(0); done += unit) {
    Words part;
    for (int byte = done; byte < done + unit; byte += 4)
      part.push_back(in_register(out, from_byte(out, words, byte)));
    out.write(fmt::format("st.{}.{} {}, {}", to.space, type_text(unit),
                          address_text(out, to + done), list_text(part)),
              guard);
  }
}

Operand unpack(Writer& out, Type element, const Words& words, int place) {
  const int size = size_of(element);
  const int byte = place * size;
  const Operand& word = words[byte / 4];
  if (size == 8) return join(out, {word, words[(byte / 4) + 1]});
  if (size == 4) return word;
  if (element == Type::bf16) {
    return byte % 4 == 0 ? out.compute("shl.b32", Bits::b32, {word, number(16)})
                         : out.compute("and.b32", Bits::b32, {word, number(-0x10000)});
  }
  if (element == Type::f16) {
    const Operand half = out.compute("cvt.u16.u32", Bits::b16, {from_byte(out, words, byte)});
    return out.compute("cvt.f32.f16", Bits::b32, {half});
  }
  return out.compute(is_signed(element) ? "bfe.s32" : "bfe.u32", Bits::b32,
                     {word, number(byte % 4 * 8L), number(8L * size)});
}

Words pack(Writer& out, Type element, std::span<const Operand> values) {
  const int size = size_of(element);
  Words words;
  int held = 0;
  for (Operand value : values) {
    if (element == Type::bf16) value = to_bf16(out, value);
    if (element == Type::f16) {
      const Operand half = out.compute("cvt.rn.f16.f32", Bits::b16, {in_register(out, value)});
      value = out.compute("cvt.u32.u16", Bits::b32, {half});
    }
    for (const Operand& word : split(out, value)) append(out, words, held, word, size);
    held += size;
  }
  return words;
}

Words split(Writer& out, const Operand& value) {
  if (value.bits == Bits::b32) return {value};
  const Words words = {out.variable(Bits::b32), out.variable(Bits::b32)};
  out.write(fmt::format("mov.b64 {}, {}", list_text(words), text_of(in_register(out, value))));
  return words;
}

Operand join(Writer& out, const Words& words) {
  return words.size() == 1 ? words[0] : out.compute("mov.b64", Bits::b64, list_text(words));
}

}  // namespace kiln::cuda
