#include <kiln/kiln.h>

#include <array>
#include <memory>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Floats = std::vector<float>;
using KernelHandle = std::unique_ptr<kiln_kernel, decltype(&kiln_kernel_free)>;

KernelHandle compiled(const char* text) {
  kiln_kernel* kernel = nullptr;
  EXPECT_EQ(kiln_compile(text, nullptr, &kernel), KILN_OK) << kiln_last_error();
  return {kernel, kiln_kernel_free};
}

DLTensor floats(void* data, std::span<std::int64_t> shape, std::int64_t* strides = nullptr) {
  return {
      data, {kDLCPU, 0}, static_cast<int>(shape.size()), {kDLFloat, 32, 1}, shape.data(), strides,
      0};
}

bool last_error_has(std::string_view words) {
  return std::string_view(kiln_last_error()).find(words) != std::string::npos;
}

TEST(CApi, DescribesResultsAndCalls) {
  const KernelHandle kernel = compiled("x * s + n, x > 2");
  ASSERT_EQ(kiln_input_count(kernel.get()), 3U);
  EXPECT_STREQ(kiln_input_name(kernel.get(), 1), "s");
  EXPECT_EQ(kiln_input_name(kernel.get(), 3), nullptr);

  Floats x = {-1, 0, 1, 2, 3, 4, 5};
  std::array<std::int64_t, 2> shape = {2, 3};
  std::array<std::int64_t, 2> fortran = {1, 2};
  DLTensor input = floats(x.data(), shape, fortran.data());
  input.byte_offset = sizeof(float);
  std::vector arguments = {kiln_tensor(&input), kiln_real(0.5), kiln_integer(10)};
  std::size_t count = 0;
  ASSERT_EQ(kiln_result_count(kernel.get(), arguments.data(), 3, &count), KILN_OK);
  EXPECT_EQ(count, 2U);
  kiln_result mask{};
  mask.size = sizeof(mask);
  EXPECT_EQ(kiln_describe_result(kernel.get(), arguments.data(), 3, 2, &mask), KILN_ERROR_INDEX);
  ASSERT_EQ(kiln_describe_result(kernel.get(), arguments.data(), 3, 1, &mask), KILN_OK);
  EXPECT_EQ(mask.dtype.code, KILN_DL_BOOL);
  EXPECT_EQ(mask.bytes, 6);
  EXPECT_EQ(mask.strides[1], 2);

  Floats y(6);
  std::array<bool, 6> above{};
  const DLTensor first = floats(y.data(), shape);
  const DLTensor second = {&above, {kDLCPU, 0}, mask.ndim, mask.dtype, mask.shape, mask.strides, 0};
  arguments.insert(arguments.end(), {kiln_tensor(&first), kiln_tensor(&second)});
  ASSERT_EQ(kiln_call(kernel.get(), arguments.data(), 5), KILN_OK) << kiln_last_error();
  EXPECT_EQ(y, (Floats{10, 11, 12, 10.5, 11.5, 12.5}));
  EXPECT_EQ(above, (std::array{false, false, false, true, true, true}));
}

TEST(CApi, TakesComplexTensors) {
  Floats z = {1, 2, 3, 4, 5, 6};
  Floats y(4);
  std::array<std::int64_t, 1> shape = {2};
  std::int64_t every_other = 2;
  DLTensor input = floats(z.data(), shape, &every_other);
  DLTensor output = floats(y.data(), shape);
  input.dtype = output.dtype = {kDLComplex, 64, 1};
  const std::array arguments = {kiln_tensor(&input), kiln_tensor(&output)};
  ASSERT_EQ(kiln_call(compiled("z * 1j").get(), arguments.data(), 2), KILN_OK) << kiln_last_error();
  EXPECT_EQ(y, (Floats{-2, 1, -6, 5}));
}

TEST(CApi, GivesAStatusAndACauseForBadInput) {
  kiln_kernel* failed = nullptr;
  EXPECT_EQ(kiln_compile("x +", nullptr, &failed), KILN_ERROR_SYNTAX);
  EXPECT_EQ(kiln_compile(nullptr, nullptr, &failed), KILN_ERROR_VALUE);
  EXPECT_TRUE(last_error_has("text is null"));
  kiln_options options = {sizeof(options), 1, "sse", nullptr, 0};
  EXPECT_EQ(kiln_compile("x", &options, &failed), KILN_ERROR_VALUE);
  EXPECT_TRUE(last_error_has("unknown target 'sse'"));
  options.size = 0;
  EXPECT_EQ(kiln_compile("x", &options, &failed), KILN_ERROR_VALUE);
  EXPECT_TRUE(last_error_has("size field"));
  probe().failing_allocation = probe().allocations;
  EXPECT_EQ(kiln_compile("x", nullptr, &failed), KILN_ERROR_MEMORY);
  EXPECT_EQ(failed, nullptr);

  using Spoil = void (*)(DLTensor&, kiln_argument&);
  const struct {
    Spoil spoil;
    kiln_status status;
    const char* words;
  } cases[] = {
      {[](auto& t, auto&) { t.device.device_type = kDLROCM; }, KILN_ERROR_VALUE, "CPU"},
      {[](auto& t, auto&) { t.dtype.code = kDLComplex; }, KILN_ERROR_TYPE, "element type"},
      {[](auto& t, auto&) { t.dtype.lanes = 4; }, KILN_ERROR_TYPE, "element type"},
      {[](auto& t, auto&) { t.dtype.bits = 64; }, KILN_ERROR_TYPE, "f64"},
      {[](auto& t, auto&) { t.ndim = 9; }, KILN_ERROR_LIMIT, "8 axes"},
      {[](auto& t, auto&) { t.shape = nullptr; }, KILN_ERROR_VALUE, "null shape"},
      {[](auto& t, auto&) { t.shape[0] = INT64_MAX; }, KILN_ERROR_LIMIT, "too large"},
      {[](auto& t, auto&) { t.data = nullptr; }, KILN_ERROR_VALUE, "null data"},
      {[](auto&, auto& a) { a.tensor = nullptr; }, KILN_ERROR_VALUE, "argument 1 has a null"},
      {[](auto&, auto& a) { a.size = 0; }, KILN_ERROR_VALUE, "size field"},
      {[](auto&, auto& a) { a.kind = 99; }, KILN_ERROR_VALUE, "kind"},
      {[](auto&, auto& a) { a.dynamic[2] = 1; }, KILN_ERROR_VALUE, "dynamic mark"},
  };
  const KernelHandle kernel = compiled("-x");
  for (const auto& test : cases) {
    Floats x(4);
    std::array<std::int64_t, 2> shape = {2, 2};
    std::array<std::int64_t, 2> own_shape = shape;
    const DLTensor input = floats(x.data(), shape);
    DLTensor output = floats(x.data(), own_shape);
    std::array arguments = {kiln_tensor(&input), kiln_tensor(&output)};
    test.spoil(output, arguments[1]);
    EXPECT_EQ(kiln_call(kernel.get(), arguments.data(), 2), test.status) << test.words;
    EXPECT_TRUE(last_error_has(test.words)) << kiln_last_error();
  }
  EXPECT_EQ(kiln_call(nullptr, nullptr, 0), KILN_ERROR_VALUE);
  EXPECT_EQ(kiln_call(kernel.get(), nullptr, 2), KILN_ERROR_VALUE);
  const std::vector too_many(257, kiln_real(0));
  EXPECT_EQ(kiln_call(kernel.get(), too_many.data(), too_many.size()), KILN_ERROR_LIMIT);
}

// A field that is added must change the size, so there can be no padding at the end.
#define KILN_ENDS_WITH(type, field) \
  static_assert(offsetof(type, field) + sizeof(type::field) == sizeof(type))
KILN_ENDS_WITH(kiln_argument, stream);
KILN_ENDS_WITH(kiln_options, offload);
KILN_ENDS_WITH(kiln_result, strides);
KILN_ENDS_WITH(kiln_part, count);
KILN_ENDS_WITH(kiln_cache_statistics, evictions);

TEST(CApi, TakesStructsFromEarlierAndLaterReleases) {
  kiln_kernel* raw = nullptr;
  const kiln_options earlier = {offsetof(kiln_options, target), 1, "not to be read", nullptr, 7};
  ASSERT_EQ(kiln_compile("x + 1", &earlier, &raw), KILN_OK);
  const KernelHandle kernel(raw, kiln_kernel_free);

  struct Later {
    kiln_argument known;
    std::int64_t added = 0;
  };
  float y = 0;
  const DLTensor output = floats(&y, {});
  std::array<Later, 2> arguments = {{{kiln_real(2)}, {kiln_tensor(&output)}}};
  for (Later& argument : arguments) argument.known.size = sizeof(Later);
  EXPECT_EQ(kiln_call(kernel.get(), &arguments[0].known, 2), KILN_OK) << kiln_last_error();
  EXPECT_EQ(y, 3);

  const ScopedBudget restore(0);
  kiln_set_cache_budget(12345);
  kiln_cache_statistics statistics = {offsetof(kiln_cache_statistics, evictions), 0, 0, 0, 0, 77};
  ASSERT_EQ(kiln_get_cache_statistics(&statistics), KILN_OK);
  EXPECT_EQ(statistics.budget_bytes, 12345U);
  EXPECT_GT(statistics.compiles, 0U);
  EXPECT_EQ(statistics.evictions, 77U);
}

TEST(CApi, RunsPreparedKernelsInPartsAndAtDynamicLengths) {
  Floats x = random_floats(300 * 100);
  Floats y(x.size());
  std::array<std::int64_t, 2> shape = {300, 100};
  const DLTensor input = floats(x.data(), shape);
  const DLTensor output = floats(y.data(), shape);
  std::array arguments = {kiln_tensor(&input), kiln_tensor(&output)};
  arguments[0].dynamic[1] = 1;
  kiln_prepared* prepared = nullptr;
  ASSERT_EQ(kiln_prepare(compiled("softmax(x)").get(), arguments.data(), 1, &prepared), KILN_OK);
  std::vector<std::byte> memory(kiln_workspace_bytes(prepared, 3));

  const std::array<const void*, 2> data = {x.data(), y.data()};
  const auto run_part = [&](int stage, int index) {
    const kiln_part part = {sizeof(part), stage, index, 3};
    return kiln_run(prepared, data.data(), 2, memory.data(), memory.size(), &part);
  };
  probe() = {};
  for (int stage = 0; stage < kiln_stage_count(prepared); ++stage) {
    for (const int index : {2, 0, 1}) EXPECT_EQ(run_part(stage, index), KILN_OK);
  }
  EXPECT_TRUE(is_softmax(y.data(), x.data(), 300, 100, 100));
  EXPECT_EQ(run_part(0, 3), KILN_ERROR_PART);
  EXPECT_EQ(kiln_run(prepared, data.data(), 2, memory.data(), 8, nullptr), KILN_ERROR_WORKSPACE);

  const auto run_tensors = [&] {
    return kiln_run_tensors(prepared, arguments.data(), 2, memory.data(), memory.size(), nullptr);
  };
  shape[1] = 37;
  EXPECT_EQ(run_tensors(), KILN_OK);
  EXPECT_TRUE(is_softmax(y.data(), x.data(), 300, 37, 37));
  shape[0] = 299;
  EXPECT_EQ(run_tensors(), KILN_ERROR_MISMATCH);
  EXPECT_EQ(probe().allocations + probe().locks + probe().thread_starts, 0);
  EXPECT_STREQ(kiln_status_message(KILN_ERROR_MISMATCH), describe(Status::mismatch));
  kiln_prepared_free(prepared);
}

}  // namespace
}  // namespace kiln::jit_test
