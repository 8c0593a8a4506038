#include <array>
#include <barrier>
#include <thread>

#include "tests/jit/harness.hpp"

namespace kiln::jit_test {
namespace {

using Floats = std::vector<float>;
using Bytes = std::vector<std::byte>;
template <std::size_t Count>
using Addresses = std::array<const void*, Count>;

KILN_TEST_ON_EVERY_TARGET(PreparedRun);

TEST_P(PreparedRun, NeedsNoAllocationLockOrThreadAndOutlivesItsKernel) {
  const Prepared softmax = kernel("softmax(x * s)", 4)
                               .prepare(std::array<Argument, 2>{View(DType::f32, {300, 500}), 0.0});
  const Floats x = random_floats(300 * 500);
  Floats y(x.size());
  const double scale = 1;
  Bytes workspace(softmax.workspace_bytes() + 1);
  // A thread that has never called kiln has nothing to reuse.
  std::thread([&] {
    const Status status =
        softmax.run(Addresses<3>{x.data(), &scale, y.data()}, std::span(workspace).subspan(1));
    EXPECT_EQ(probe().allocations + probe().locks + probe().thread_starts, 0);
    EXPECT_EQ(status, Status::ok);
  }).join();
  EXPECT_TRUE(is_softmax(y.data(), x.data(), 300, 500, 500));
}

TEST_P(PreparedRun, PartsOnTheHostsThreadsGiveTheBitsOfACall) {
  const Floats x = random_floats(600 * 500);
  const View input(x.data(), {600, 500});
  const Kernel whiten = kernel("softmax(x - mean(x, 0)) / sum(x * x)", 2);
  Floats want(x.size());
  whiten(input, input.with_data(want.data()));

  const Prepared prepared = whiten.prepare(std::array<Argument, 1>{input});
  EXPECT_GT(prepared.stages(), 1);
  for (const int count : {1, 3, 7}) {
    Floats y(x.size());
    Bytes workspace(prepared.workspace_bytes(count), std::byte{0xff});
    std::barrier between_stages(count);
    const auto work = [&](int index) {
      for (int stage = 0; stage < prepared.stages(); ++stage) {
        EXPECT_EQ(prepared.run(Addresses<2>{x.data(), y.data()}, workspace, {stage, index, count}),
                  Status::ok);
        between_stages.arrive_and_wait();
      }
    };
    std::vector<std::thread> workers;
    workers.reserve(count);
    for (int index = 0; index < count; ++index) workers.emplace_back(work, index);
    for (std::thread& worker : workers) worker.join();
    EXPECT_TRUE(y == want) << count << " parts";
  }
}

TEST_P(PreparedRun, RefusesWhatItCannotDoAndWritesNothing) {
  std::array<std::int8_t, 16> memory = {1, 2, 3, 4};
  const auto before = memory;
  std::int8_t* x = memory.data();
  const View view(x, {4});
  const Prepared add = kernel("x + n").prepare(std::array<Argument, 2>{view, 0});
  Bytes workspace(add.workspace_bytes());
  const std::int64_t one = 1;
  const std::int64_t too_large = 128;
  const Addresses<3> good = {x, &one, x + 8};

  EXPECT_EQ(add.run(Addresses<3>{x, &one, x + 1}, workspace), Status::overlap);
  EXPECT_EQ(add.run(Addresses<3>{x, &too_large, x + 8}, workspace), Status::number_out_of_range);
  EXPECT_EQ(add.run(Addresses<3>{x, nullptr, x + 8}, workspace), Status::mismatch);
  EXPECT_EQ(add.run(Addresses<3>{nullptr, &one, x + 8}, workspace), Status::mismatch);
  EXPECT_EQ(add.run(Addresses<2>{x, &one}, workspace), Status::mismatch);
  EXPECT_EQ(add.run(std::array<Argument, 3>{view, 1.0, view}, workspace), Status::mismatch);
  EXPECT_EQ(add.run(std::array<Argument, 3>{view, 1, View(x, {3})}, workspace), Status::mismatch);
  EXPECT_EQ(add.run(good, {}), Status::small_workspace);
  EXPECT_EQ(add.run(good, std::span(workspace).first(workspace.size() - 65)),
            Status::small_workspace);
  EXPECT_EQ(add.run(good, workspace, {0, 0, 100}), Status::small_workspace);
  for (const Part part : {Part{-1, 0, 1}, {add.stages(), 0, 1}, {0, 1, 1}, {0, -1, 1}, {0, 0, 0}}) {
    EXPECT_EQ(add.run(good, workspace, part), Status::no_such_part);
  }
  EXPECT_EQ(memory, before);

  EXPECT_EQ(add.run(Addresses<3>{x, &one, x}, workspace), Status::ok);
  EXPECT_EQ(memory, (std::array<std::int8_t, 16>{2, 3, 4, 5}));
}

TEST_P(PreparedRun, ReportsAnIndexOutOfRange) {
  const Prepared look_up =
      kernel("x[i]").prepare(std::array<Argument, 2>{View(DType::f32, {2}), View(DType::i32, {1})});
  Bytes workspace(look_up.workspace_bytes());
  const Floats x = {5, 6};
  float y = 0;
  int index = -1;
  EXPECT_EQ(look_up.run(Addresses<3>{x.data(), &index, &y}, workspace), Status::ok);
  EXPECT_EQ(y, 6);
  index = 2;
  EXPECT_EQ(look_up.run(Addresses<3>{x.data(), &index, &y}, workspace), Status::index_out_of_range);
}

}  // namespace
}  // namespace kiln::jit_test
