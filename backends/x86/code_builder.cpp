#include "backends/x86/code_builder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace kiln::x86 {
namespace {

bool fits_immediate(std::int64_t number) { return std::in_range<std::int32_t>(number); }

}  // namespace

CodeBuilder::CodeBuilder(Isa isa, std::size_t expected_nodes) {
  constexpr std::size_t kTypicalConstants = 32;
  code_.isa = isa;
  code_.nodes.reserve(expected_nodes);
  code_.pool.bytes.reserve(32 * kTypicalConstants);
  code_.pool.entries.reserve(kTypicalConstants);
  for (Value parameter = kArguments; parameter <= kEndTask; ++parameter) {
    general(kIdNone, {}).as(Form::parameter);
  }
}

Draft CodeBuilder::append(Mnemonic mnemonic, File file, int width, Sources sources) {
  Node& node = code_.nodes.emplace_back();
  node.mnemonic = mnemonic;
  node.file = file;
  node.width = static_cast<std::uint8_t>(width);
  node.note = note_;
  int count = 0;
  bool has_address = false;
  for (const Source& source : sources) {
    int read = source.width;
    if (source.value == kMemory) {
      has_address = true;
      node.uses[Node::kBase] = source.address.base;
      node.uses[Node::kIndex] = source.address.index;
      node.scale = static_cast<std::uint8_t>(source.address.scale);
      node.displacement = source.address.displacement;
    } else if (read == 0) {
      const Node& from = code_[source.value];
      read = from.file != File::vector ? 8 : file == File::vector ? width : this->width();
    }
    node.uses[count] = source.value;
    node.widths[count++] = static_cast<std::uint8_t>(read);
  }
  if (file == File::vector && !has_address) node.foldable = static_cast<std::int16_t>(count - 1);
  return {code_, code_.size() - 1};
}

Draft CodeBuilder::vector(Mnemonic mnemonic, int width, Sources sources) {
  return append(mnemonic, File::vector, width, sources);
}

Draft CodeBuilder::general(Mnemonic mnemonic, Sources sources, int width) {
  return append(mnemonic, File::general, width, sources);
}

Draft CodeBuilder::mask(Mnemonic mnemonic, Sources sources) {
  return append(mnemonic, File::mask, 8, sources);
}

Draft CodeBuilder::effect(Mnemonic mnemonic, Sources sources) {
  return append(mnemonic, File::none, 0, sources);
}

Draft CodeBuilder::store(Mnemonic mnemonic, Sources sources) {
  last_store_ = code_.size();
  return effect(mnemonic, sources).as(Form::store);
}

Draft CodeBuilder::repeat(Node node) {
  node.note = note_;
  code_.nodes.push_back(node);
  return {code_, code_.size() - 1};
}

Value CodeBuilder::copy(Value value) {
  if (code_[value].file == File::vector) return vector(kIdVmovups, {value});
  return code_[value].file == File::mask ? mask(kIdKmovq, {value}) : general(kIdMov, {value});
}

Value CodeBuilder::pooled(Mnemonic mnemonic, File file, std::span<const std::int64_t> numbers,
                          int element_size) {
  // The entry is written first, and taken back if the pool turns out to have it.
  std::vector<std::uint8_t>& bytes = code_.pool.bytes;
  const std::size_t before = bytes.size();
  const std::size_t size = numbers.size() * element_size;
  const std::size_t alignment = std::min<std::size_t>(std::bit_ceil(size), 64);
  const std::size_t offset = (before + alignment - 1) & ~(alignment - 1);
  bytes.resize(offset + size + sizeof(std::int64_t));
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    std::memcpy(&bytes[offset + at * element_size], &numbers[at], sizeof(std::int64_t));
  }
  std::memset(&bytes[offset + size], 0, sizeof(std::int64_t));
  std::uint64_t hash = size;
  std::uint64_t any_bits = 0;
  for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes[offset + at], sizeof word);
    hash = ir::mix(hash, word);
    any_bits |= word;
  }
  const Value value = constants_.intern(hash, code_.size(), [&](Value other) {
    const Node& node = code_[other];
    return node.mnemonic == mnemonic && node.uses[0] == kMemory &&
           std::cmp_equal(node.immediate, size) &&
           std::memcmp(&bytes[node.displacement], &bytes[offset], size) == 0;
  });
  if (value != code_.size()) {
    bytes.resize(before);
    return value;
  }
  bytes.resize(offset + size);
  const Pool::Entry entry{static_cast<int>(offset), static_cast<int>(size), element_size};
  code_.pool.entries.push_back(entry);
  const int read = mnemonic == kIdLea ? 0 : entry.size;
  const int written = file != File::vector ? 8 : mnemonic == kIdVmovups ? read : width();
  const Draft node =
      append(mnemonic, file, written, {{Address{.displacement = entry.offset}, read}})
          .as(Form::constant);
  node->immediate = entry.size;
  node->is_zero = file == File::vector && any_bits == 0;
  return node;
}

Value CodeBuilder::integer(std::int64_t number) {
  if (!fits_immediate(number)) return pooled(kIdMov, File::general, {&number, 1}, 8);
  const Value value =
      constants_.intern(ir::mix(1, static_cast<std::uint64_t>(number)), code_.size(),
                        [&](Value other) { return small(other) == number; });
  if (value == code_.size()) {
    general(kIdMov, {}, number < 0 ? 8 : 4).with(static_cast<int>(number)).as(Form::constant);
  }
  return value;
}

std::optional<std::int32_t> CodeBuilder::small(Value value) const {
  const Node& node = code_[value];
  if (node.form != Form::constant || !node.has_immediate) return std::nullopt;
  return node.immediate;
}

Value CodeBuilder::argument(std::int64_t position) {
  const Address address{.base = kArguments, .displacement = static_cast<int>(8 * position)};
  return general(kIdMov, {{address, 8}}).as(Form::constant);
}

Value CodeBuilder::splat(std::int64_t bits, int element_size) {
  if (element_size < 4) {
    const std::int64_t low = bits & ((1 << 8 * element_size) - 1);
    return splat(low * (element_size == 1 ? 0x01010101 : 0x00010001), 4);
  }
  Splat& recent =
      recent_splats_[ir::mix(0, static_cast<std::uint64_t>(bits)) % recent_splats_.size()];
  if (recent.bits == bits && recent.element_size == element_size) return recent.value;
  // AVX2 has no broadcasting operands, so its constants are stored whole.
  const Mnemonic broadcast = element_size == 8 ? kIdVbroadcastsd : kIdVbroadcastss;
  const Value value = avx512() ? pooled(broadcast, File::vector, {&bits, 1}, element_size)
                               : elements(Elements(width() / element_size, bits), element_size);
  recent = {bits, element_size, value};
  return value;
}

Value CodeBuilder::elements(const Elements& numbers, int element_size) {
  return pooled(kIdVmovups, File::vector, numbers, element_size);
}

Value CodeBuilder::mask_bits(std::uint64_t bits) {
  const auto number = static_cast<std::int64_t>(bits);
  return pooled(kIdKmovq, File::mask, {&number, 1}, 8);
}

Value CodeBuilder::table(std::span<const std::int64_t> numbers, int element_size) {
  return pooled(kIdLea, File::general, numbers, element_size);
}

Value CodeBuilder::pointer(const Address& address) {
  if (address.index == kNone && address.displacement == 0) return address.base;
  return general(kIdLea, {{address, 0}});
}

Value CodeBuilder::add(Value a, Value b) {
  if (const auto number = small(b)) return pointer({.base = a, .displacement = *number});
  return pointer({.base = a, .index = b});
}

Address CodeBuilder::offset(Address address, std::int64_t bytes) {
  const auto total =
      static_cast<std::int64_t>(static_cast<std::uint64_t>(bytes) + address.displacement);
  if (fits_immediate(total)) {
    address.displacement = static_cast<std::int32_t>(total);
  } else {
    address.base = add(address.base, integer(bytes));
  }
  return address;
}

Value CodeBuilder::open(Form form, Mnemonic jump, std::span<const Value> carried) {
  for (const Value initial : carried) {
    append(kIdNone, code_[initial].file, 0, {initial}).unfolded().as(Form::carry);
  }
  const Draft opener = effect(jump, {}).as(form);
  opener->immediate = static_cast<std::int32_t>(carried.size());
  return last_control_ = opener;
}

Value CodeBuilder::open_loop(std::span<const Value> carried, Value limit) {
  const auto first = small(carried[0]);
  const auto last = small(limit);
  const Value opener =
      open(Form::loop, first && last && *first < *last ? kIdNone : kIdJge, carried);
  code_[opener].uses[0] = limit;
  return opener;
}

Value CodeBuilder::close(Value opener, std::span<Value> carried, std::int64_t step) {
  const int count = code_[opener].immediate;
  const Value first_carry = opener - count;
  const bool is_loop = code_[opener].form == Form::loop;
  const Value increment = is_loop ? integer(step) : kNone;
  // Carries that live in the frame are overwritten one by one, so none may feed another directly.
  for (int at = 0; at < count; ++at) {
    const Value next = carried[at];
    if (next >= first_carry && next < opener && next != first_carry + at) carried[at] = copy(next);
  }
  for (const Value next : carried) effect(kIdNone, {next}).as(Form::next);
  const Draft end = effect(kIdNone, {}).as(Form::end);
  end->uses[0] = code_[opener].uses[0];
  end->uses[1] = increment;
  end->immediate = count;
  end->partner = opener;
  end->note = code_[opener].note;
  code_[opener].partner = end;
  for (int at = 0; at < count; ++at) {
    append(kIdNone, code_[first_carry + at].file, 0, {}).as(Form::result);
  }
  last_control_ = end;
  return end + 1;
}

}  // namespace kiln::x86
