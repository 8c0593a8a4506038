#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

namespace kiln::bench {

/// Numbers spread over [-4, 4), starting on a page so that no contender is lucky with alignment.
class Floats {
 public:
  explicit Floats(std::int64_t count) {
    constexpr std::size_t kPage = 4096;
    data_.reset(static_cast<float*>(std::aligned_alloc(kPage, (count * 4 / kPage + 2) * kPage)));
    if (!data_) throw std::bad_alloc();
    for (std::int64_t at = 0; at < count; ++at) {
      data()[at] =
          static_cast<float>(static_cast<std::uint32_t>(at * 2654435761) >> 8) * 0x1p-21F - 4;
    }
  }

  [[nodiscard]] float* data() const { return data_.get(); }

 private:
  std::unique_ptr<float, void (*)(void*)> data_{nullptr, std::free};
};

}  // namespace kiln::bench
