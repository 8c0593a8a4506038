#include "dlpack.hpp"

namespace kiln::python {

const ExchangeTable* exchange_table_of(nb::handle type) {
  constexpr const char* kCapsuleName = "dlpack_exchange_api";
  static const nb::handle attribute = PyUnicode_InternFromString("__dlpack_c_exchange_api__");
  const nb::object capsule = nb::getattr(type, attribute, nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName) == 0) return nullptr;
  const auto* table =
      static_cast<const ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  while (table != nullptr && table->major != 1) table = table->older;
  return table;
}

bool is_on_card(const nb::dlpack::dltensor& tensor) {
  const std::int32_t type = tensor.device.device_type;
  return type == nb::device::cuda::value || type == nb::device::cuda_managed::value;
}

nb::tuple describe_capsule(const nb::capsule& capsule) {
  const auto address = [](const nb::dlpack::dltensor& tensor) {
    return reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  };
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    return nb::make_tuple(address(*static_cast<nb::dlpack::dltensor*>(capsule.data())), nb::none());
  }
  const auto* managed = static_cast<const ManagedTensor*>(capsule.data("dltensor_versioned"));
  if (managed->major != 1) throw nb::buffer_error("its version of DLPack is not 1");
  return nb::make_tuple(address(managed->tensor), managed->flags);
}

}  // namespace kiln::python
