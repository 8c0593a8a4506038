// Every legal schedule must give the same values.

#include <fmt/format.h>

#include <deque>

#include "backends/backend.hpp"
#include "fallback/sort/stages.hpp"
#include "ir/bands/bands.hpp"
#include "ir/policy/policy.hpp"
#include "tests/planner/random_policy.hpp"
#include "tests/planner/traced.hpp"
#include "tests/support/exact_programs.hpp"
#include "tests/support/masked_programs.hpp"
#include "tests/support/narrow_programs.hpp"
#include "tests/support/real_programs.hpp"

namespace kiln::test {
namespace {

KILN_TEST_ON_EVERY_TARGET(Schedules);

std::int64_t address_of(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

/// Memory that is aligned to 64 bytes, and ends at a guard page.
Array lines_for(std::int64_t bytes) { return {DType::u8, {(bytes / 64 + 1) * 64}, {1}}; }

/// Does the runtime's part, but runs each stage's tasks a few at a time in a random order.
std::vector<Tensor> launch(const Traced& traced, const ir::Compiled& compiled,
                           const Backend& backend, Random& random) {
  std::vector<std::int64_t> arguments;
  std::vector<Array> arrays;
  const auto add_array = [&](DType type, const Ints& shape) -> const Array& {
    const ir::Strides& strides = traced.strides[arguments.size()];
    arrays.emplace_back(type, shape, Ints(strides.begin(), strides.end()));
    arguments.push_back(address_of(arrays.back().data()));
    return arrays.back();
  };
  for (const Input& input : traced.inputs) {
    add_array(input.tensor.type, input.tensor.shape).write(input.tensor);
  }
  std::vector<std::uint64_t> words(traced.host.word_count());
  EXPECT_TRUE(traced.host.evaluate({}, traced.extents, words));
  for (std::size_t slot = 0; slot < traced.host.slot_count(); ++slot) {
    arguments.push_back(address_of(&words[slot]));
  }
  for (const ir::NodeId id : traced.graph.results) {
    add_array(static_cast<DType>(traced.graph[id].type), traced.lengths_of(traced.graph[id].shape));
  }

  std::vector<std::int64_t> formulas(compiled.launch.formulas.size());
  EXPECT_TRUE(compiled.launch.evaluate(traced.extents, traced.strides, formulas));
  const auto executable =
      fallback::with_sorts(ir::in_bands(backend.compile(compiled.programs, ""), compiled.pipelines),
                           compiled.sorts, backend.machine().lanes);
  const auto frame = static_cast<std::int64_t>(executable->frame_bytes());
  const std::int64_t scratch_bytes = compiled.launch.scratch_bytes.value(formulas);
  const Array workspace = lines_for(compiled.launch.workspace_bytes.value(formulas));
  const Array scratch = lines_for(frame + scratch_bytes);
  const std::int64_t never_stop = 0;
  arguments.insert(arguments.end(), {address_of(workspace.data()), address_of(&never_stop)});
  arguments.insert(arguments.end(), formulas.begin(), formulas.end());
  for (std::size_t stage = 0; stage < compiled.launch.stages.size(); ++stage) {
    const std::int64_t tasks = compiled.launch.stages[stage].tasks.value(formulas);
    const std::int64_t together = random.pick(std::array{1, 1, 3, 1000});
    for (const std::int64_t run : random.permutation(ir::divide_up(tasks, together))) {
      std::fill_n(scratch.data() + frame, scratch_bytes, std::byte{0x7B});
      EXPECT_EQ(executable->run(stage, arguments.data(), run * together,
                                std::min((run + 1) * together, tasks), scratch.data() + frame),
                0);
    }
  }

  std::vector<Tensor> results;
  for (const Array& result : std::span(arrays).subspan(traced.inputs.size())) {
    EXPECT_TRUE(result.gaps_are_untouched());
    results.push_back(result.read());
  }
  return results;
}

/// Runs a random program, with bands so small that its temporaries may be rings. Gives whether any
/// was one.
bool check_program(std::int64_t seed, const Case& test, Target target, bool at_random) {
  if (testing::Test::HasFailure()) return false;  // One is enough to read.
  const Backend& backend = *std::ranges::find(kBackends, name_of(target), &Backend::name);
  ir::Machine machine = backend.machine();
  // The ways that suit other cores than this one must be right too.
  if (machine.all_widths && seed % 2 == 1) {
    machine.fetches_late = !machine.fetches_late;
    machine.slow_gathers = !machine.slow_gathers;
    machine.slow_divider = !machine.slow_divider;
  }
  const std::vector<Tensor> want = oracle_results(test);

  const Traced traced(test.text, test.inputs);
  Random random(seed);
  ir::Request request = traced.request(machine);
  request.explain = true;
  request.band_bytes = random.pick(std::array{64, 200, 512});
  if (at_random) request.policy = [&](ir::Draft& draft) { schedule_at_random(draft, random); };
  SCOPED_TRACE(testing::Message() << "KILN_TEST_SEED=" << seed << "\n" << test.text);
  ir::Compiled compiled;
  EXPECT_NO_THROW(compiled = ir::compile(request));
  if (testing::Test::HasFailure()) return false;
  const std::vector<Tensor> got = launch(traced, compiled, backend, random);
  for (std::size_t at = 0; at < want.size(); ++at) {
    EXPECT_EQ(difference(got[at], want[at], test), "") << compiled.plan;
  }
  return !compiled.pipelines.empty();
}

TEST_P(Schedules, RandomOnesAgreeWithTheOracle) {
  for (const std::int64_t seed : seeds(is_slow() ? 15 : 500)) {
    check_program(seed, exact_program(seed), GetParam(), true);
  }
}

TEST_P(Schedules, OfScansAndScattersAgreeWithTheOracle) {
  for (const std::int64_t seed : seeds(is_slow() ? 5 : 150)) {
    check_program(seed, exact_program(seed, Theme::serial), GetParam(), true);
  }
}

TEST_P(Schedules, OfTheWholeLanguageAgreeWithTheOracle) {
  for (const std::int64_t seed : seeds(is_slow() ? 5 : 150)) {
    check_program(seed, exact_program(seed, Theme::mixed), GetParam(), true);
  }
}

TEST_P(Schedules, InBandsAgreeWithTheOracle) {
  const Ints all = seeds(is_slow() ? 5 : 200);
  std::int64_t with_rings = 0;
  for (const std::int64_t seed : all) {
    with_rings +=
        check_program(seed, exact_program(seed, Theme::windows), GetParam(), seed % 3 == 0) ? 1 : 0;
  }
  // The usual programs must go on covering rings. Among others their share is left to chance.
  if (all.front() == 1) {
    EXPECT_GE(with_rings, std::ssize(all) / 25);
  }
}

TEST_P(Schedules, ThatSkipMaskedTurnsAgreeWithTheOracle) {
  for (const std::int64_t seed : seeds(is_slow() ? 5 : 200)) {
    Random random(seed);
    check_program(seed, masked_program(random), GetParam(), true);
  }
}

TEST_P(Schedules, OfWordsAndNearLookUpsAgreeWithTheOracle) {
  for (const std::int64_t seed : seeds(is_slow() ? 4 : 120)) {
    Random random(seed);
    const Case test = seed % 4 == 0 ? resampling(random) : narrow_product(random);
    check_program(seed, test, GetParam(), true);
  }
}

/// Products, pieces and blocks begin at sizes that the oracle would take too long over.
TEST(LargePrograms, PassTheVerifiers) {
  for (const std::int64_t seed : seeds(emulator().empty() ? 400 : 10)) {
    Random random(seed);
    RealProgram program(seed, random.pick(std::array{300'000, 3'000'000, 100'000'000}));
    const std::string& last = program.variables().back().name;
    const std::string results = random.pick(
        std::array{program.some_results(), "min(" + last + ")", "sum(" + last + "), " + last});
    std::string shapes;
    for (const Input& input : program.inputs()) {
      shapes += fmt::format("{}: {}, symbols {}\n", input.name, to_string(input.tensor.shape),
                            to_string(input.symbols));
    }
    const Traced traced(program.text() + results, program.inputs());
    for (const ir::Machine& machine : {avx2_machine(), avx512_machine(), interpreter_machine()}) {
      ASSERT_NO_THROW(ir::compile(traced.request(machine))) << "KILN_TEST_SEED=" << seed << "\n"
                                                            << shapes << program.text() << results;
    }
  }
}

TEST(Schedule, MaySplitADimBeforeTermsAreRewritten) {
  const ir::Machine machine = avx2_machine();
  const Traced traced("x[:, j] + x[:, j + 1]", inputs_from("x=u8:40x64 j=i32:32"));
  ir::Request request = traced.request(machine);
  request.policy = [&](ir::Draft& draft) {
    draft.apply(ir::Split{draft.stage().order[0], 2});
    draft.apply(ir::Lanes{32});
    ir::nest_with_cheapest_lanes(draft);
  };
  EXPECT_NO_THROW(ir::compile(request)) << "the verifier wants each term to name the counter";
}

TEST(Schedule, MayPackAMaskedRowBeforeItsBoundsAreKnown) {
  const ir::Machine machine = avx512_machine();
  const Traced traced("sum(where(arange(128) <= arange(17)[:, None], x * w, 0), 1)",
                      inputs_from("x=f32:17x128 w=f32:128"));
  ir::Request request = traced.request(machine);
  request.explain = true;
  request.policy = [&](ir::Draft& draft) {
    const std::vector<ir::Term>& terms = draft.stage().terms;
    const auto w = std::ranges::find(terms, 1, &ir::Term::buffer);
    draft.apply(ir::Pack{static_cast<ir::TermId>(w - terms.begin())});
    draft.apply(ir::Serialise{draft.stage().order[0]});
    ir::nest_with_cheapest_lanes(draft);
  };
  // The verifier refuses a tail of no lanes, which the row of whole vectors must not get.
  EXPECT_NE(ir::compile(request).plan.find("scratch0[i1] = "), std::string::npos);
}

TEST(Schedule, IsAllThatAPolicyDoes) {
  const ir::Machine machine = avx2_machine();
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    const Case test = exact_program(seed);
    const Traced traced(test.text, test.inputs);
    ir::Request request = traced.request(machine);
    request.explain = true;
    std::deque<ir::Schedule> schedules;
    request.policy = [&](ir::Draft& draft) {
      ir::schedule_for_machine(draft);
      schedules.push_back(draft.schedule());
    };
    const std::string plan = ir::compile(request).plan;
    request.policy = [&](ir::Draft& draft) {
      for (const ir::Directive& directive : schedules.front()) draft.apply(directive);
      schedules.pop_front();
    };
    EXPECT_EQ(ir::compile(request).plan, plan);
  }
}

TEST(Schedule, ThatIsNotLegalIsAnError) {
  const ir::Machine machine = avx2_machine();
  const Traced traced("sum(x, 1)", inputs_from("x=f32:30x40"));
  const auto compile_with = [&](const ir::Directive& directive) {
    ir::Request request = traced.request(machine);
    request.policy = [&](ir::Draft& draft) {
      draft.apply(directive);
      ir::nest_with_cheapest_lanes(draft);
    };
    return ir::compile(request);
  };
  EXPECT_NO_THROW(compile_with(ir::Split{1, 16}));
  EXPECT_THROW(compile_with(ir::Reorder{{1, 0}}), ir::Error) << "the sum around its results";
  EXPECT_THROW(compile_with(ir::Merge{0, 1}), ir::Error) << "a kept dim with a reduced one";
  EXPECT_THROW(compile_with(ir::Unroll{1, 2}), ir::Error) << "before there are loops";
}

}  // namespace
}  // namespace kiln::test
