// kiln's own declarations of the driver, against cuda.h.
#include "backends/cuda/api.hpp"

#include <cuda.h>
#include <gtest/gtest.h>

#include <type_traits>

namespace kiln::cuda {
namespace {

/// Whether a value of one type can be passed as the other: an enumeration as an integer of its
/// size, and a handle as `void*`.
template <class Ours, class Theirs>
constexpr bool passes_as() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_const_v<OurTarget> != std::is_const_v<TheirTarget>) {
      return false;
    } else if constexpr (std::is_void_v<OurTarget>) {
      return std::is_void_v<TheirTarget> || std::is_class_v<TheirTarget>;
    } else {
      return passes_as<OurTarget, TheirTarget>();
    }
  } else if constexpr (std::is_integral_v<Ours> &&
                       (std::is_integral_v<Theirs> || std::is_enum_v<Theirs>)) {
    return sizeof(Ours) == sizeof(Theirs);
  } else {
    return false;
  }
}

template <class... Ours, class... Theirs>
constexpr bool agrees(Result (*)(Ours...), CUresult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) return (passes_as<Ours, Theirs>() && ...);
  return false;
}

#define KILN_QUOTED(word) #word

TEST(Api, DeclaresEachFunctionAsTheHeaderDoes) {
  // The header renames a function whose newest version has a suffix.
#define KILN_CHECK(name, symbol, ...)                 \
  EXPECT_TRUE(agrees(Api().name, symbol)) << #symbol; \
  EXPECT_STREQ(#symbol, KILN_EXPANDED(symbol));
#define KILN_EXPANDED(word) KILN_QUOTED(word)
  KILN_CUDA_FUNCTIONS(KILN_CHECK)
  KILN_CUDA_SETTINGS(KILN_CHECK)

  EXPECT_FALSE(agrees(Api().device_count, cuDeviceGet));
  EXPECT_FALSE(agrees(Api().device_bytes, cuDeviceGet));
  EXPECT_FALSE(agrees(Api().upload, cuMemcpyDtoDAsync));
}

TEST(Api, HasTheConstantsOfTheHeader) {
  EXPECT_EQ(sizeof(Result), sizeof(CUresult));
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_EQ(kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_EQ(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_EQ(kPointerDevice, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  EXPECT_EQ(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(reinterpret_cast<CUstream>(kStreamOfThread), CU_STREAM_PER_THREAD);
  EXPECT_EQ(0, CU_STREAM_CAPTURE_STATUS_NONE);
}

}  // namespace
}  // namespace kiln::cuda
