#include "jit/api/c_arguments.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <optional>

#include "jit/api/enums.hpp"

namespace kiln::detail {
namespace {

using Problem = CArguments::Problem;

struct TypeCode {
  DType type;
  std::uint8_t code;
};

// The most common come first.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {DType::f32, kDLFloat},
    {DType::f64, kDLFloat},
    {DType::f16, kDLFloat},
    {DType::bf16, kDLBfloat},
    {DType::i64, kDLInt},
    {DType::i32, kDLInt},
    {DType::i16, kDLInt},
    {DType::i8, kDLInt},
    {DType::u8, kDLUInt},
    {DType::u16, kDLUInt},
    {DType::u32, kDLUInt},
    {DType::u64, kDLUInt},
    {DType::boolean, KILN_DL_BOOL},
    {DType::c64, kDLComplex},
    {DType::c128, kDLComplex},
});
static_assert(kTypeCodes.size() == kPublicTypeCount);

std::optional<DType> from_dlpack(DLDataType wanted) {
  for (const auto [type, code] : kTypeCodes) {
    if (code == wanted.code && size_of(type) * 8 == wanted.bits && wanted.lanes == 1) return type;
  }
  return std::nullopt;
}

bool is_on_host(const DLTensor& tensor) {
  const auto device = tensor.device.device_type;
  return device == kDLCPU || device == kDLCUDAHost || device == kDLROCMHost;
}

bool is_on_card(const DLTensor& tensor) {
  const auto [device, number] = tensor.device;
  return (device == kDLCUDA || device == kDLCUDAManaged) && number >= 0;
}

Problem convert_tensor(const kiln_argument& from, Argument* to) {
  if (from.tensor == nullptr) return {Error::Kind::value, "has a null tensor"};
  const DLTensor& tensor = *from.tensor;
  if (!is_on_host(tensor) && !is_on_card(tensor)) {
    return {Error::Kind::value,
            "is not in the CPU's memory (kDLCPU) or in an NVIDIA card's (kDLCUDA)"};
  }
  const std::optional<DType> type = from_dlpack(tensor.dtype);
  if (!type) return {Error::Kind::type, "has an element type that kiln lacks"};
  if (tensor.ndim > KILN_MAX_RANK) return {Error::Kind::limit, "has more than 8 axes"};
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    return {Error::Kind::value, "has a negative ndim or a null shape"};
  }

  const Dims shape = std::span(tensor.shape, tensor.ndim);
  Dims strides = shape;
  std::int64_t packed = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t stride = tensor.strides != nullptr ? tensor.strides[axis] : packed;
    if (__builtin_mul_overflow(stride, size_of(*type), &strides[axis]) ||
        (shape[axis] > 1 && __builtin_mul_overflow(packed, shape[axis], &packed))) {
      return {Error::Kind::limit, "is too large: its size or its addresses overflow"};
    }
  }

  auto* data = static_cast<std::byte*>(tensor.data);
  View view(data != nullptr ? data + tensor.byte_offset : nullptr, *type, shape, strides);
  for (int axis = 0; axis < KILN_MAX_RANK; ++axis) {
    if (from.dynamic[axis] == 0) continue;
    if (axis >= tensor.ndim || from.dynamic[axis] > kMaxSymbols) {
      return {Error::Kind::value, "has a dynamic mark above 16, or on an axis that it lacks"};
    }
    view = view.dynamic(axis, from.dynamic[axis] - 1);
  }
  if (is_on_card(tensor)) view = view.on_device(tensor.device.device_id, from.stream);
  new (to) Argument(view);
  return {};
}

Problem convert(const kiln_argument& from, Argument* to) {
  switch (from.kind) {
    case KILN_TENSOR:
      return convert_tensor(from, to);
    case KILN_REAL:
      new (to) Argument(from.real);
      return {};
    case KILN_INTEGER:
      new (to) Argument(from.integer);
      return {};
    case KILN_BOOLEAN:
      new (to) Argument(from.integer != 0);
      return {};
    default:
      return {Error::Kind::value, "is of an unknown kind"};
  }
}

}  // namespace

DLDataType to_dlpack(DType type) noexcept {
  return {std::ranges::find(kTypeCodes, type, &TypeCode::type)->code,
          static_cast<std::uint8_t>(size_of(type) * 8), 1};
}

CArguments::CArguments(const kiln_argument* arguments, std::size_t count) noexcept {
  if (count == 0) return;
  if (arguments == nullptr) {
    problem_ = {Error::Kind::value, "is missing: the list is null"};
    return;
  }
  if (count > kCapacity) {
    problem_ = {Error::Kind::limit, "is past the limit of 256 inputs and outputs", kCapacity};
    return;
  }
  // The caller's structs may be of another release, so their own size gives their spacing.
  const std::size_t size = arguments->size;
  const auto* bytes = reinterpret_cast<const std::byte*>(arguments);
  for (std::size_t at = 0; at < count; ++at) {
    const auto argument = read_struct<kiln_argument>(bytes + at * size, size);
    problem_ = size >= offsetof(kiln_argument, real) && argument.size == size
                   ? convert(argument, &items_[at])
                   : Problem{Error::Kind::value, "does not have its size field set"};
    problem_.argument = at;
    if (problem_.kind) return;
  }
  size_ = count;
}

}  // namespace kiln::detail
