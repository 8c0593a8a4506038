#include "jit/run/binding.hpp"

#include <bit>
#include <cstring>

namespace kiln::detail {
namespace {

ir::Number number_from(DType type, std::int64_t bits, bool is_unsigned) {
  if (type == DType::f64 || type == DType::c128)
    return ir::Number::of_real(std::bit_cast<double>(bits));
  if (type == DType::boolean) return ir::Number::of_bool(bits != 0);
  if (is_unsigned) return ir::Number::of_integer(static_cast<std::uint64_t>(bits));
  return ir::Number::of_integer(bits);
}

std::int64_t distance(std::uint64_t from, std::uint64_t to) {
  return static_cast<std::int64_t>(to - from);
}

}  // namespace

[[gnu::noinline]] Status Binding::measure_dynamic() noexcept {
  *table<Extents>(code_.offsets.extents) = code_.signature.extents(arguments_);
  const std::span strides(table<ir::Strides>(code_.offsets.strides), code_.address_count);
  for (std::size_t at = 0; at < arguments_.size(); ++at) {
    Reach& reach = table<Reach>(code_.offsets.reaches)[at];
    reach = {};
    if (arguments_[at].is_number()) continue;
    const View& view = arguments_[at].view();
    const std::optional<Reach> found = reach_of(view);
    if (!found) return Status::mismatch;
    reach = *found;
    const bool is_output = at >= code_.signature.input_count();
    if (is_output && !reach.empty() && may_overlap_itself(view)) return Status::overlap;
    new (&strides[place(at)]) ir::Strides(view.byte_strides().begin(), view.byte_strides().end());
  }
  if (!code_.launch.evaluate(extents(), strides, formulas())) return Status::mismatch;
  needs_ = code_.needs_given(formulas());
  return Status::ok;
}

bool Binding::take_number(std::size_t at, const void* const* data) noexcept {
  const DType type = arguments_[at].view().type();
  std::int64_t bits = arguments_[at].bits();
  if (data != nullptr) {
    if (data[at] == nullptr) return false;
    bits = *static_cast<const std::uint8_t*>(data[at]);
    if (type != DType::boolean) std::memcpy(&bits, data[at], sizeof(bits));
  }
  numbers()[place(at)] = number_from(type, bits, data == nullptr && arguments_[at].is_unsigned());
  if (type != DType::c128) return true;
  double imaginary = arguments_[at].imaginary();
  if (data != nullptr)
    std::memcpy(&imaginary, static_cast<const double*>(data[at]) + 1, sizeof(double));
  numbers()[place(at) + 1] = ir::Number::of_real(imaginary);
  return true;
}

bool Binding::run_host_program() noexcept {
  const ir::lang::HostProgram& host = code_.trace->traced.host;
  const std::span host_words(table<std::uint64_t>(code_.offsets.host), host.word_count());
  for (std::size_t slot = 0; slot < host.slot_count(); ++slot) {
    set(code_.first_slot + slot, &host_words[slot]);
  }
  return host.evaluate(numbers(), extents(), host_words);
}

Status Binding::bind(const void* const* data) noexcept {
  if (const Status status = measure(); status != Status::ok) return status;
  // In locals, since a store to the words might, for all the compiler knows, change any member.
  const std::span arguments = arguments_;
  const Reach* const reach = reaches();
  const std::uint32_t* const places = code_.places.data();
  std::int64_t* const addresses = words();

  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at].is_number()) [[unlikely]] {
      if (take_number(at, data)) continue;
      return Status::mismatch;
    }
    const void* address = data != nullptr ? data[at] : arguments[at].view().data();
    if (address == nullptr && !reach[at].empty()) return Status::mismatch;
    addresses[places[at]] = reinterpret_cast<std::intptr_t>(address);
  }
  if (code_.offsets.host != code_.offsets.numbers && !run_host_program())
    return Status::number_out_of_range;

  for (std::size_t output = code_.signature.input_count(); output < arguments.size(); ++output) {
    for (std::size_t other = 0; other < output; ++other) {
      if (reach[other].empty()) continue;
      const std::int64_t apart = distance(addresses[places[other]], addresses[places[output]]);
      if (meet(reach[other], reach[output], apart) && clash(other, output)) return Status::overlap;
    }
  }
  return Status::ok;
}

[[gnu::noinline]] bool Binding::clash(std::size_t argument, std::size_t output) const noexcept {
  if (reach(argument).empty() || reach(output).empty()) return false;
  const std::int64_t apart = distance(words()[place(argument)], words()[place(output)]);
  if (!meet(reach(argument), reach(output), apart)) return false;
  const View& earlier = arguments_[argument].view();
  const View& later = arguments_[output].view();
  if (apart != 0) return !interleave(earlier, later, apart);
  const std::size_t inputs = code_.signature.input_count();
  return argument >= inputs || !same_layout(earlier, later) ||
         !code_.in_place[argument * (arguments_.size() - inputs) + output - inputs];
}

std::vector<std::size_t> Binding::clashing_inputs() const {
  const std::size_t inputs = code_.signature.input_count();
  std::vector<std::size_t> clashing;
  for (std::size_t input = 0; input < inputs; ++input) {
    std::size_t output = inputs;
    while (output < arguments_.size() && !clash(input, output)) ++output;
    if (output < arguments_.size()) clashing.push_back(input);
  }
  return clashing;
}

void Binding::attach_device(std::uint64_t workspace, std::uint64_t flag) noexcept {
  words()[code_.address_count + ir::Launch::kWorkspace] = static_cast<std::int64_t>(workspace);
  words()[code_.address_count + ir::Launch::kStopFlag] = static_cast<std::int64_t>(flag);
  std::memcpy(words() + code_.first_slot, table<std::uint64_t>(code_.offsets.host),
              code_.trace->traced.host.slot_count() * sizeof(std::uint64_t));
}

ir::Error Binding::number_error() const {
  return code_.trace->traced.host.explain_failure(numbers(), extents());
}

}  // namespace kiln::detail
