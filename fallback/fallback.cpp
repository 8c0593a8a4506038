#include "fallback/fallback.hpp"

#include <algorithm>
#include <vector>

#include "fallback/routine.hpp"

namespace kiln::fallback {
namespace {

Routine translate(const ir::Program& program) {
  Routine routine = allocate(select(program));
  std::size_t deepest = 0;
  for (const ir::Program& subroutine : program.subroutines) {
    deepest =
        std::max(deepest, routine.subroutines.emplace_back(translate(subroutine)).frame_bytes);
  }
  routine.frame_bytes += deepest;
  return routine;
}

std::size_t footprint_of(const std::vector<Routine>& routines) {
  std::size_t bytes = routines.capacity() * sizeof(Routine);
  for (const Routine& routine : routines) {
    bytes += routine.steps.capacity() * sizeof(Step) + routine.constants.capacity() +
             footprint_of(routine.subroutines);
  }
  return bytes;
}

class Interpreter final : public ir::Executable {
 public:
  explicit Interpreter(std::span<const ir::Program> programs) {
    routines_.reserve(programs.size());
    for (const ir::Program& program : programs) {
      routines_.push_back(translate(program));
      frame_bytes_ = std::max(frame_bytes_, routines_.back().frame_bytes);
    }
  }

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    return fallback::run(routines_[stage], arguments, first_task, end_task, scratch);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return frame_bytes_; }

  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    return sizeof(*this) + footprint_of(routines_);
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
          .masked_moves = true,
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
