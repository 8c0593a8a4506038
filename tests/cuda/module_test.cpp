// Launching PTX that was written by hand, so that only the launch is on trial.
#include "backends/cuda/module.hpp"

#include <array>

#include "ir/error.hpp"
#include "tests/cuda/floats.hpp"

namespace kiln::cuda_test {
namespace {

/// Each thread is a task, which sends its number through its scratch to its place in an array.
cuda::Ptx numbering() {
  constexpr const char* kText = R"(
    .version 7.0
    .target sm_75
    .address_size 64
    .visible .entry number(.param .u64 first, .param .u64 end, .param .u64 scratch,
                           .param .u64 bytes, .param .u64 out) {
      .reg .u64 %first, %end, %scratch, %bytes, %out, %at, %task;
      .reg .u32 %block, %thread;
      .reg .f32 %value;
      .reg .pred %idle;
      ld.param.u64 %first, [first];
      ld.param.u64 %end, [end];
      ld.param.u64 %scratch, [scratch];
      ld.param.u64 %bytes, [bytes];
      ld.param.u64 %out, [out];
      mov.u32 %block, %ctaid.x;
      mov.u32 %thread, %tid.x;
      mad.lo.u32 %thread, %block, 32, %thread;
      cvt.u64.u32 %at, %thread;
      add.u64 %task, %first, %at;
      setp.ge.u64 %idle, %task, %end;
      @%idle ret;
      mad.lo.u64 %scratch, %at, %bytes, %scratch;
      mad.lo.u64 %out, %task, 4, %out;
      cvt.rn.f32.u64 %value, %task;
      st.global.f32 [%scratch], %value;
      ld.global.f32 %value, [%scratch];
      st.global.f32 [%out], %value;
      ret;
    })";
  return {kText, {{"number", 32, 32, {1}, true}}};
}

TEST(Module, LaunchesInBatchesThatFitTheScratch) {
  const cuda::Device& device = cuda::open(0);
  const cuda::Module module(device, numbering(), nullptr);
  for (const auto& [batch, launches] : {std::pair{100, 1}, {99, 2}, {40, 3}, {1, 100}}) {
    const Floats out(std::vector<float>(100, -1));
    const Floats scratch(std::vector<float>(16 * batch));
    const std::array<std::int64_t, 2> arguments = {0, reinterpret_cast<std::int64_t>(out.data())};
    const cuda::Visit visit(device);
    launches_run();
    EXPECT_EQ(
        module.launch(0, arguments.data(), 100,
                      {reinterpret_cast<cuda::Address>(scratch.data()), 64 * batch, 64}, nullptr),
        cuda::kSuccess);
    EXPECT_EQ(out.read(), counting(100));
    EXPECT_EQ(launches_run(), launches);
  }
}

TEST(Module, RefusesMoreParametersThanALaunchTakes) {
  cuda::Ptx ptx = numbering();
  ptx.entries[0].arguments.resize(509);
  EXPECT_THROW(cuda::Module(cuda::open(0), ptx, nullptr), ir::Error);
}

}  // namespace
}  // namespace kiln::cuda_test
