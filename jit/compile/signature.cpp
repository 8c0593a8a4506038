#include "jit/compile/signature.hpp"

#include <algorithm>
#include <tuple>

#include "ir/plan/alignment.hpp"

namespace kiln::detail {
namespace {

std::uint64_t magnitude(std::int64_t stride) {
  const auto bits = static_cast<std::uint64_t>(stride);
  return stride < 0 ? 0 - bits : bits;
}

/// Whether `axis` steps over whole runs of `other`, so that its stride may follow their length.
bool lies_outside(const View& view, std::size_t axis, std::size_t other) {
  const std::uint64_t step = magnitude(view.byte_strides()[axis]);
  const std::uint64_t other_step = magnitude(view.byte_strides()[other]);
  if (other_step == 0 || step != other_step) return other_step != 0 && step > other_step;
  // Equal steps arise when the inner axis has length 1. If both have, C order is the best guess.
  return view.shape()[other] == 1 && axis != other && (view.shape()[axis] > 1 || axis < other);
}

std::int64_t stride_in_signature(const View& view, const Form& form, std::size_t axis) {
  if (form.is_empty || form.shape[axis] == 1) return 0;
  for (std::size_t other = 0; other < view.rank(); ++other) {
    if (form.shape[other].is_symbolic() && lies_outside(view, axis, other)) {
      return ir::kDynamicStride;
    }
  }
  return view.byte_strides()[axis];
}

/// What divides the address and the dynamic strides. Such a stride is usually a length times that
/// of a dynamic axis, so only the latter's alignment is counted on: a new length needs no new code.
int alignment_of(const View& view, const Form& form) {
  if (form.is_empty) return ir::kWidestAccess;
  const bool strides_vary = std::ranges::count(form.strides, ir::kDynamicStride) > 0;
  std::int64_t bits = reinterpret_cast<std::intptr_t>(view.data());
  for (std::size_t axis = 0; strides_vary && axis < view.rank(); ++axis) {
    if (form.strides[axis] == ir::kDynamicStride || form.shape[axis].is_symbolic()) {
      bits |= view.byte_strides()[axis];
    }
  }
  return ir::alignment_of(bits);
}

bool same_kind(const Form& form, const Argument& argument) {
  return argument.view().type() == form.type && argument.view().rank() == form.shape.size() &&
         argument.is_number() == form.is_number && argument.view().device() == form.device &&
         (argument.view().writable() || !form.is_output);
}

bool fits(const Form& form, const View& view, Extents& extents) {
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    const std::int64_t length = view.shape()[axis];
    const ir::Extent extent = form.shape[axis];
    if (extent.is_symbolic()) {
      std::int64_t& value = extents[extent.symbol()];
      if (length < 1 || (value != 0 && value != length)) return false;
      value = length;
    } else if (length != extent.length()) {
      return false;
    }
    const std::int64_t stride = form.strides[axis];
    if (stride != view.byte_strides()[axis] && stride != ir::kDynamicStride && length != 1 &&
        !form.is_empty) {
      return false;
    }
  }
  return form.alignment == 0 || alignment_of(view, form) >= form.alignment;
}

}  // namespace

void Signature::add_input(const Argument& input, bool ignores_marks) {
  const View& view = input.view();
  ir::Shape shape;
  for (std::size_t axis = 0; axis < view.rank(); ++axis) {
    const bool varies = view.symbol(axis) >= 0 && view.shape()[axis] > 0 && !ignores_marks;
    shape.push_back(varies ? ir::Extent::symbolic(view.symbol(axis)) : view.shape()[axis]);
    is_dynamic_ |= varies;
    has_details_ |= varies;
  }
  add(input, shape);
  ++input_count_;
}

void Signature::add_derived_lengths(const ir::lang::DerivedLengths& lengths) {
  if (!lengths.empty()) derived_ = &lengths;
}

void Signature::add_output(const View& output, const ir::Shape& result) {
  add(output, result);
  forms_.back().is_output = true;
}

void Signature::add_alignments(std::span<const Argument> arguments) {
  for (std::size_t at = 0; at < forms_.size(); ++at) {
    if (!forms_[at].is_number)
      forms_[at].alignment = alignment_of(arguments[at].view(), forms_[at]);
  }
  has_details_ = true;
}

void Signature::add(const Argument& argument, const ir::Shape& shape) {
  const bool is_empty = std::find(shape.begin(), shape.end(), 0) != shape.end();
  const View& view = argument.view();
  Form form = {view.type(), argument.is_number(), false, is_empty, view.device(), shape, {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    form.strides.push_back(stride_in_signature(view, form, axis));
  }
  forms_.push_back(form);
}

[[gnu::noinline]] bool Signature::accepts(std::span<const Argument> arguments) const noexcept {
  if (arguments.size() != forms_.size()) return false;
  Extents extents;
  if (is_dynamic_) extents = {};
  const Argument* argument = arguments.data();
  for (const Form& form : forms_) {
    if (!same_kind(form, *argument) || !fits(form, argument->view(), extents)) return false;
    if (++argument == arguments.data() + input_count_ && !derive(extents)) return false;
  }
  return true;
}

bool Signature::matches(std::span<const Argument> arguments) const noexcept {
  if (has_details_) return accepts(arguments) && has_same_details(arguments);
  // The short way, which most calls take.
  if (arguments.size() != forms_.size()) return false;
  const Argument* argument = arguments.data();
  for (const Form& form : forms_) {
    const View& view = argument->view();
    if (!same_kind(form, *argument++) || (view.is_dynamic() && !form.is_output)) return false;
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      const std::int64_t length = view.shape()[axis];
      if (length != form.shape[axis].length()) return false;
      if (view.byte_strides()[axis] != form.strides[axis] && length != 1 && !form.is_empty) {
        return false;
      }
    }
  }
  return true;
}

[[gnu::noinline]] bool Signature::has_same_details(
    std::span<const Argument> arguments) const noexcept {
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    const Form& form = forms_[at];
    const View& view = arguments[at].view();
    if (form.alignment != 0 && alignment_of(view, form) != form.alignment) return false;
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      const ir::Extent extent = form.shape[axis];
      const int symbol = extent.is_symbolic() ? extent.symbol() : -1;
      if (!form.is_output && view.symbol(axis) != symbol) return false;
      if (stride_in_signature(view, form, axis) != form.strides[axis]) return false;
    }
  }
  return true;
}

Extents Signature::extents(std::span<const Argument> arguments) const noexcept {
  Extents extents{};
  for (std::size_t at = 0; is_dynamic_ && at < input_count_; ++at) {
    const ir::Shape& shape = forms_[at].shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].is_symbolic()) {
        extents[shape[axis].symbol()] = arguments[at].view().shape()[axis];
      }
    }
  }
  std::ignore = derive(extents);
  return extents;
}

bool Signature::admits(std::span<const Argument> inputs) const noexcept {
  if (derived_ == nullptr) return true;
  Extents all = extents(inputs);
  return derive(all);
}

std::vector<std::int64_t> Signature::key(std::int64_t kernel) const {
  std::size_t size = 1;
  for (const Form& form : forms_) size += 1 + 2 * form.shape.size();
  std::vector<std::int64_t> words;
  words.reserve(size);
  words.push_back(kernel);
  for (const Form& form : forms_) {
    const auto rank = static_cast<std::int64_t>(form.shape.size());
    words.push_back((std::int64_t{form.device} + 1) << 32 | form.alignment << 24 | rank << 16 |
                    static_cast<int>(form.type) << 8 | (form.is_number ? 1 : 0));
    for (const ir::Extent extent : form.shape) words.push_back(extent.length());
    words.insert(words.end(), form.strides.begin(), form.strides.end());
  }
  return words;
}

Dims lengths_of(const ir::Shape& shape, const Extents& extents) {
  Dims lengths;
  for (const ir::Extent extent : shape) {
    lengths.push_back(extent.is_symbolic() ? extents[extent.symbol()] : extent.length());
  }
  return lengths;
}

}  // namespace kiln::detail
