#include "fallback/fallback.hpp"

#include <algorithm>
#include <vector>

#include "fallback/routine.hpp"

namespace kiln::fallback {
namespace {

class Interpreter final : public ir::Executable {
 public:
  explicit Interpreter(std::span<const ir::Program> programs) {
    routines_.reserve(programs.size());
    for (const ir::Program& program : programs) {
      routines_.push_back(allocate(select(program)));
      frame_bytes_ = std::max(frame_bytes_, routines_.back().frame_bytes);
    }
  }

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    const Routine& routine = routines_[stage];
    std::byte* const start = scratch - routine.frame_bytes;
    const Frame frame(start);
    frame.set(Word::frame, start);
    frame.set(Word::constants, routine.constants.data());
    frame.set(Word::arguments, arguments);
    frame.set(Word::first_task, first_task);
    frame.set(Word::end_task, end_task);
    frame.set(Word::scratch, reinterpret_cast<std::int64_t>(scratch));
    frame.set(Word::status, 0);
    for (const Step* step = routine.steps.data(); step != nullptr;) step = step->run(*step, frame);
    return frame.get<int>(Word::status);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return frame_bytes_; }

  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    std::size_t bytes = sizeof(*this) + routines_.capacity() * sizeof(Routine);
    for (const Routine& routine : routines_) {
      bytes += routine.steps.capacity() * sizeof(Step) + routine.constants.capacity();
    }
    return bytes;
  }

 private:
  std::vector<Routine> routines_;
  std::size_t frame_bytes_ = 0;
};

#if defined(__FP_FAST_FMA) || defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kBaselineHasFma = true;
#else
constexpr bool kBaselineHasFma = false;
#endif

}  // namespace

ir::Machine machine() {
  return {.lanes = kMaxLanes,
          .interpreted = true,
          .fma = kBaselineHasFma,
          .wide_converts = true,
          .library = true,
          .cheap_partials = true,
          .shuffles = false,
          .overlaps_chains = false,
          .speed = {.nanoseconds = 2,
                    .nanoseconds_a_lane = 0.08,
                    .instructions_a_lane = 1.0 / 32,
                    .scattered = 10,
                    .scattered_a_lane = 0}};
}

std::unique_ptr<ir::Executable> compile(std::span<const ir::Program> programs) {
  return std::make_unique<Interpreter>(programs);
}

}  // namespace kiln::fallback
