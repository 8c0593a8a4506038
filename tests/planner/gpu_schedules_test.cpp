// Every legal schedule for a GPU must give the same values, with no race and no misaligned access,
// at which the stand-in for the driver stops. KILN_TEST_PROGRAMS sets how many programs are run,
// and KILN_TEST_SEED the seed of the first.

#include <utility>

#include "backends/cuda/module.hpp"
#include "ir/plan/alignment.hpp"
#include "tests/planner/random_policy.hpp"
#include "tests/planner/traced.hpp"
#include "tests/support/card.hpp"
#include "tests/support/exact_programs.hpp"

namespace kiln::test {
namespace {

/// Does the runtime's part, with arrays at random alignments and results over inputs where the plan
/// says that they may be.
class Launcher {
 public:
  Launcher(const Traced& traced, Random& random) : traced_(traced), random_(random) {
    for (const Input& input : traced.inputs)
      add_array(input.tensor.type, input.tensor.shape, &input.tensor);
    std::vector<std::uint64_t> words(traced.host.word_count());
    EXPECT_TRUE(traced.host.evaluate({}, traced.extents, words));
    for (std::size_t slot = 0; slot < traced.host.slot_count(); ++slot) {
      arguments_.push_back(static_cast<std::int64_t>(words[slot]));
      alignments_.push_back(ir::kByValue);
    }
    for (const ir::NodeId id : traced.graph.results)
      add_array(static_cast<DType>(traced.graph[id].type),
                traced.lengths_of(traced.graph[id].shape));
  }

  [[nodiscard]] std::span<const int> alignments() const { return alignments_; }

  std::vector<Tensor> run(const ir::Compiled& compiled) {
    const std::vector<std::size_t> homes = place_results(compiled.launch);
    std::vector<std::int64_t> formulas(compiled.launch.formulas.size());
    EXPECT_TRUE(compiled.launch.evaluate(traced_.extents, traced_.strides, formulas));

    const cuda::Device& device = cuda::open(0);
    const cuda::Visit visit(device);
    const cuda::Module module(device, cuda::write_ptx(compiled.programs), nullptr);
    const std::int64_t bytes_a_task = compiled.launch.scratch_bytes.value(formulas);
    const std::int64_t scratch_bytes = bytes_a_task * random_.between(1, 300);
    const cuda::StreamMemory scratch(scratch_bytes, nullptr);
    const cuda::StreamMemory workspace(compiled.launch.workspace_bytes.value(formulas), nullptr);
    // No index is out of range, so there need be nowhere to report one.
    arguments_.insert(arguments_.end(), {static_cast<std::int64_t>(workspace.address()), 0});
    arguments_.insert(arguments_.end(), formulas.begin(), formulas.end());
    for (std::size_t stage = 0; stage < compiled.programs.size(); ++stage) {
      EXPECT_EQ(module.launch(stage, arguments_.data(),
                              compiled.launch.stages[stage].tasks.value(formulas),
                              {scratch.address(), scratch_bytes, bytes_a_task}, nullptr),
                cuda::kSuccess);
    }

    std::vector<Tensor> results;
    for (const std::size_t home : homes) {
      copies_[home].copy_back();
      EXPECT_TRUE(arrays_[home].gaps_are_untouched());
      results.push_back(arrays_[home].read());
    }
    return results;
  }

 private:
  void add_array(DType type, const Ints& shape, const Tensor* values = nullptr) {
    const std::size_t place = arguments_.size();
    const ir::Strides& strides = traced_.strides[place];
    const Array& array = arrays_.emplace_back(type, shape, Ints(strides.begin(), strides.end()));
    if (values != nullptr) array.write(*values);
    const std::int64_t offset = random_.one_in(4) ? random_.between(1, 4) * size_of(type) : 0;
    const View& copy = copies_.emplace_back(array.view(), offset).view();
    std::int64_t bits = arguments_.emplace_back(reinterpret_cast<std::intptr_t>(copy.data()));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (traced_.planned_strides[place][axis] == ir::kDynamicStride) bits |= strides[axis];
    }
    alignments_.push_back(ir::alignment_of(bits));
  }

  /// For each result, the array that will hold it.
  std::vector<std::size_t> place_results(const ir::Launch& launch) {
    std::vector<std::size_t> homes;
    for (std::size_t at = traced_.inputs.size(); at < arrays_.size(); ++at) homes.push_back(at);
    for (const auto& [input, result] : launch.in_place) {
      const std::size_t place = traced_.graph.inputs.size() + result;
      if (std::cmp_greater_equal(input, traced_.inputs.size()) ||
          arrays_[input].view().type() != arrays_[homes[result]].view().type() ||
          traced_.strides[input] != traced_.strides[place] ||
          alignments_[input] < alignments_[place]) {
        continue;
      }
      arguments_[place] = arguments_[input];
      homes[result] = input;
      break;
    }
    return homes;
  }

  const Traced& traced_;
  Random& random_;
  std::vector<Array> arrays_;
  std::vector<DeviceCopy> copies_;
  std::vector<std::int64_t> arguments_;
  std::vector<int> alignments_;
};

TEST(GpuSchedules, RandomOnesAgreeWithTheOracle) {
  if (const std::string obstacle = load_stand_in(); !obstacle.empty()) GTEST_SKIP() << obstacle;
  const ir::Machine machine = cuda::machine();
  for (const std::int64_t seed : seeds(100)) {
    const Case test = exact_program(seed, seed % 4 == 0 ? Theme::mixed : Theme::any);
    if (is_refused_by_cuda(test)) continue;
    const std::vector<Tensor> want = oracle_results(test);

    const Traced traced(test.text, test.inputs);
    Random random(seed);
    Launcher launcher(traced, random);
    ir::Request request = traced.request(machine);
    request.explain = true;
    request.alignments = launcher.alignments();
    request.policy = [&](ir::Draft& draft) { schedule_at_random(draft, random); };
    SCOPED_TRACE(testing::Message() << "KILN_TEST_SEED=" << seed << "\n" << test.text);
    ir::Compiled compiled;
    std::vector<Tensor> got;
    ASSERT_NO_THROW(compiled = ir::compile(request));
    ASSERT_NO_THROW(got = launcher.run(compiled)) << compiled.plan;
    for (std::size_t at = 0; at < want.size(); ++at) {
      ASSERT_EQ(difference(got[at], want[at], test), "") << compiled.plan;
    }
  }
}

}  // namespace
}  // namespace kiln::test
