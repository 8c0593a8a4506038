// Runs the stages of pipelines in turns.

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/bands/bands.hpp"

namespace kiln::ir {
namespace {

class Banded final : public Executable {
 public:
  Banded(std::unique_ptr<Executable> stages, std::vector<Pipeline> pipelines)
      : stages_(std::move(stages)), pipelines_(std::move(pipelines)) {}

  int run(std::size_t stage, const std::int64_t* arguments, std::int64_t first_task,
          std::int64_t end_task, std::byte* scratch) const noexcept override {
    for (const Pipeline& pipeline : pipelines_) {
      if (stage < pipeline.first_stage) break;
      if (stage == pipeline.first_stage) {
        return run(pipeline, arguments, first_task * pipeline.bands_a_task,
                   std::min(end_task * pipeline.bands_a_task, pipeline.bands), scratch);
      }
      stage += pipeline.turns.size() - 1;
    }
    return stages_->run(stage, arguments, first_task, end_task, scratch);
  }

  [[nodiscard]] std::size_t frame_bytes() const noexcept override { return stages_->frame_bytes(); }

  [[nodiscard]] std::size_t footprint_bytes() const noexcept override {
    std::size_t bytes = stages_->footprint_bytes();
    for (const Pipeline& pipeline : pipelines_) {
      bytes +=
          static_cast<std::size_t>(pipeline.bands) * (pipeline.turns.size() * sizeof(std::int64_t) +
                                                      pipeline.rings.size() * sizeof(Ring::Window));
    }
    return bytes;
  }

 private:
  int run(const Pipeline& pipeline, const std::int64_t* given, std::int64_t first, std::int64_t end,
          std::byte* scratch) const {
    std::byte* const rings = scratch + pipeline.stage_bytes;
    auto* const arguments = reinterpret_cast<std::int64_t*>(rings + pipeline.ring_bytes());
    std::copy_n(given, pipeline.arguments, arguments);
    const std::int64_t workspace = given[pipeline.workspace_argument];

    const std::int64_t start = std::max<std::int64_t>(first - pipeline.lead, 0);
    int failed = 0;
    for (std::int64_t band = start; band < end; ++band) {
      for (const Ring& ring : pipeline.rings) {
        std::byte* const bytes = rings + ring.offset;
        const Ring::Window& now = ring.windows[band];
        if (band > start) slide(bytes, ring.windows[band - 1], now);
        arguments[ring.argument] = reinterpret_cast<std::intptr_t>(bytes) - now.origin - workspace;
      }
      for (std::size_t stage = pipeline.first_stage; const Turns& turns : pipeline.turns) {
        const std::int64_t from = turns.first_task[band];
        const std::int64_t to = turns.first_task[band + 1];
        if (from < to && band + turns.lead >= first)
          failed |= stages_->run(stage, arguments, from, to, scratch);
        if ((failed & kStopped) != 0) return failed;
        ++stage;
      }
    }
    return failed;
  }

  static void slide(std::byte* bytes, const Ring::Window& before, const Ring::Window& now) {
    if (now.origin == before.origin || before.high <= now.low) return;
    std::memmove(bytes + (now.low - now.origin), bytes + (now.low - before.origin),
                 static_cast<std::size_t>(before.high - now.low));
  }

  std::unique_ptr<Executable> stages_;
  std::vector<Pipeline> pipelines_;
};

}  // namespace

std::unique_ptr<Executable> in_bands(std::unique_ptr<Executable> stages,
                                     std::vector<Pipeline> pipelines) {
  if (pipelines.empty()) return stages;
  return std::make_unique<Banded>(std::move(stages), std::move(pipelines));
}

}  // namespace kiln::ir
