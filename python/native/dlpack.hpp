#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <cstdint>
#include <memory>

// DLPack's structs from release 1.0 on, which nanobind keeps to itself.
namespace kiln::python {

namespace nb = nanobind;

/// `DLManagedTensorVersioned`.
struct ManagedTensor {
  std::uint32_t major, minor;
  void* manager;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  nb::dlpack::dltensor tensor;

  struct Release {
    void operator()(ManagedTensor* managed) const {
      if (managed->deleter != nullptr) managed->deleter(managed);
    }
  };
};
using OwnedTensor = std::unique_ptr<ManagedTensor, ManagedTensor::Release>;

/// `DLPackExchangeAPI`: C functions with which a library shares its arrays and names its stream.
/// They return 0, or set a Python error.
struct ExchangeTable {
  std::uint32_t major, minor;
  const ExchangeTable* older;
  void* allocate;
  int (*share)(void* array, ManagedTensor** shared);
  void* adopt;
  int (*view)(void* array, nb::dlpack::dltensor* borrowed);
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** stream);
};

/// Null if the class has none in a version that is known here.
const ExchangeTable* exchange_table_of(nb::handle type);

bool is_on_card(const nb::dlpack::dltensor& tensor);

/// The address of a DLPack capsule's array, and its flags, or None if it is too old to have any.
nb::tuple describe_capsule(const nb::capsule& capsule);

}  // namespace kiln::python
