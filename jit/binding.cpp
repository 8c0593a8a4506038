#include "jit/binding.hpp"

#include <bit>
#include <cstring>

namespace kiln::detail {
namespace {

ir::Number number_from(DType type, std::int64_t bits, bool is_unsigned) {
  if (type == DType::f64) return ir::Number::of_real(std::bit_cast<double>(bits));
  if (type == DType::boolean) return ir::Number::of_bool(bits != 0);
  if (is_unsigned) return ir::Number::of_integer(static_cast<std::uint64_t>(bits));
  return ir::Number::of_integer(bits);
}

ir::Number number_at(DType type, const void* address) {
  std::int64_t bits = *static_cast<const std::uint8_t*>(address);
  if (type != DType::boolean) std::memcpy(&bits, address, sizeof(bits));
  return number_from(type, bits, false);
}

}  // namespace

Status Binding::measure_dynamic() noexcept {
  *table<Extents>(offsets_.extents) = code_.signature.extents(arguments_);
  const std::span strides(table<ir::Strides>(offsets_.strides), code_.address_count);
  for (std::size_t at = 0; at < arguments_.size(); ++at) {
    Reach& reach = table<Reach>(offsets_.reaches)[at];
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
  return code_.launch.evaluate(extents(), strides, formulas()) ? Status::ok : Status::mismatch;
}

bool Binding::run_host_program() noexcept {
  const ir::lang::HostProgram& host = code_.trace->traced.host;
  const std::span host_words(table<std::uint64_t>(offsets_.host), host.word_count());
  const std::size_t first_slot = code_.signature.input_count() - code_.number_count;
  for (std::size_t slot = 0; slot < host.slot_count(); ++slot) {
    set(first_slot + slot, &host_words[slot]);
  }
  return host.evaluate(numbers(), extents(), host_words);
}

Status Binding::bind(const void* const* data) noexcept {
  if (const Status status = measure(); status != Status::ok) return status;
  const Reach* reach = reaches();
  const std::size_t inputs = code_.signature.input_count();
  bool clashes = false;
  for (std::size_t at = 0; at < arguments_.size(); ++at) {
    const Argument& argument = arguments_[at];
    const void* address = data != nullptr ? data[at] : argument.view().data();
    if (argument.is_number()) {
      if (data != nullptr && address == nullptr) return Status::mismatch;
      const DType type = argument.view().type();
      numbers()[place(at)] = data != nullptr
                                 ? number_at(type, address)
                                 : number_from(type, argument.bits(), argument.is_unsigned());
      continue;
    }
    if (address == nullptr && !reach[at].empty()) return Status::mismatch;
    set(place(at), address);
    if (at < inputs || reach[at].empty()) continue;
    for (std::size_t other = 0; other < at; ++other) {
      if (reach[other].empty()) continue;
      clashes |= meet(reach[other], reach[at], distance(other, at)) && clash(other, at);
    }
  }
  if (offsets_.host != offsets_.numbers && !run_host_program()) return Status::number_out_of_range;
  return clashes ? Status::overlap : Status::ok;
}

bool Binding::clash(std::size_t argument, std::size_t output) const noexcept {
  if (reach(argument).empty() || reach(output).empty()) return false;
  const std::int64_t apart = distance(argument, output);
  if (!meet(reach(argument), reach(output), apart)) return false;
  const View& earlier = arguments_[argument].view();
  const View& later = arguments_[output].view();
  if (apart != 0) return !interleave(earlier, later, apart);
  const std::size_t inputs = code_.signature.input_count();
  return argument >= inputs || !same_layout(earlier, later) ||
         !code_.in_place[argument * (arguments_.size() - inputs) + output - inputs];
}

ir::Error Binding::number_error() const {
  return code_.trace->traced.host.explain_failure(numbers(), extents());
}

}  // namespace kiln::detail
