#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <random>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Copy);

/// Address space that takes memory only where it is touched.
class Expanse {
 public:
  explicit Expanse(std::size_t floats)
      : bytes_(floats * sizeof(float)),
        data_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  Expanse(const Expanse&) = delete;
  Expanse& operator=(const Expanse&) = delete;
  ~Expanse() { munmap(data_, bytes_); }

  [[nodiscard]] float* data() const {
    return data_ != MAP_FAILED ? static_cast<float*>(data_) : nullptr;
  }

 private:
  std::size_t bytes_;
  void* data_;
};

std::vector<float*> elements_of(const View& view) {
  std::vector<float*> elements;
  for (std::int64_t at = 0; at < view.size(); ++at) {
    auto* address = static_cast<std::byte*>(const_cast<void*>(view.data()));
    std::int64_t rest = at;
    for (std::size_t axis = 0; axis < view.rank(); rest /= view.shape()[axis++]) {
      address += rest % view.shape()[axis] * view.byte_strides()[axis];
    }
    elements.push_back(reinterpret_cast<float*>(address));
  }
  return elements;
}

void fill(const View& view) {
  const std::vector<float> values = random_floats(view.size());
  const float* next = values.data();
  for (float* element : elements_of(view)) *element = *next++;
}

std::vector<std::uint32_t> bits_of(const View& view) {
  std::vector<std::uint32_t> bits;
  for (const float* element : elements_of(view))
    bits.push_back(std::bit_cast<std::uint32_t>(*element));
  return bits;
}

/// Whether writing over `x`, backwards, gives the bits that writing elsewhere does.
void expect_same_bits(const Kernel& kernel, const View& x, const Expanse& memory,
                      const Expanse& other) {
  Dims strides = x.byte_strides();
  std::int64_t start = static_cast<const float*>(x.data()) - memory.data();
  start += (x.shape()[0] - 1) * strides[0] / 4;
  strides[0] = -strides[0];
  const View over(memory.data() + start, DType::f32, x.shape(), strides);
  const View apart = over.with_data(other.data() + start);
  fill(x);
  kernel(x, apart);
  kernel(x, over);
  EXPECT_EQ(bits_of(over), bits_of(apart));
}

TEST_P(Copy, ASparseInputGivesTheBitsThatItWouldWithoutOverlap) {
  constexpr std::size_t kFloats = 1 << 24;
  const Expanse memory(kFloats);
  const Expanse other(kFloats);
  std::minstd_rand random(1);
  const int rounds = GetParam() == Target::llvm || !test::emulator().empty() ? 2 : 25;
  for (const char* text :
       {"exp(x) + 1", "x - mean(x)", "softmax(x, 0)", "x * sum(x * x, (0, -1), True)"}) {
    const Kernel overlapped = kernel(text, 2);
    for (int round = 0; round < rounds; ++round) {
      Dims shape = {2 + random() % 40, 1 + random() % 9, 1 + random() % 20};
      Dims strides = shape;
      std::array<std::size_t, 3> order = {0, 1, 2};
      std::rotate(order.begin(), order.begin() + static_cast<int>(random() % 3), order.end());
      std::int64_t span = 1;
      for (const std::size_t axis : order) {
        const std::int64_t step =
            axis == order[2] ? span + 5000 : span * std::array{1, 1, 2, 20}[random() % 4];
        strides[axis] = random() % 4 == 0 ? -step : step;
        span = step * shape[axis];
      }
      SCOPED_TRACE(testing::Message() << text << ", round " << round);
      const View x(memory.data() + kFloats / 2, shape, strides);
      expect_same_bits(overlapped, round % 3 == 0 ? x.dynamic(0) : x, memory, other);
    }
  }
}

TEST_P(Copy, TakesMemoryForTheElementsAndNotForTheGaps) {
  KILN_SKIP_IF_EMULATED();
  if (is_sanitized()) GTEST_SKIP() << "a sanitizer has mappings of its own";
  constexpr std::int64_t kPitch = std::int64_t{1} << 26;
  const Expanse memory(41 * kPitch);
  const Expanse other(41 * kPitch);
  if (memory.data() == nullptr || other.data() == nullptr) GTEST_SKIP() << "no address space";
  const auto expect_small = [](const char* text, const View& x, const auto&... places) {
    const Kernel overlapped = kernel(text);
    probe().largest_allocation = 0;
    expect_same_bits(overlapped, x, places...);
    EXPECT_LT(probe().largest_allocation, 16 << 20) << text;
  };
  for (const char* text : {"x + 1", "x - mean(x)", "softmax(x, 0)", "layer_norm(x)"}) {
    expect_small(text, View(memory.data(), {40}, {kPitch}), memory, other);
    expect_small(text, View(memory.data(), {40, 3}, {kPitch, 1}), memory, other);
    expect_small(text, View(memory.data(), {4, 10}, {10 * kPitch, kPitch}).dynamic(0), memory,
                 other);
  }
}

TEST(CopyOfATracedInput, DoesNotRunTheFunctionAgain) {
  int runs = 0;
  const Kernel numbered = jit([&](const Expr& x) { return x[Slice{.step = -1}] + ++runs; });
  std::vector<float> memory(100'001);
  const View column(memory.data(), {2}, {100'000});
  numbered(column, column);
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(memory[0], 1);

  const View packed(&memory[1], {2});
  numbered(packed, column);
  EXPECT_EQ(memory[0], 2);
}

}  // namespace
}  // namespace kiln::jit_test
