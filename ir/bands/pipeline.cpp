// Which tasks run in which band, and which bytes the rings then hold.

#include <algorithm>
#include <map>

#include "ir/bands/bands.hpp"
#include "ir/bands/reach.hpp"
#include "ir/lower/subroutines.hpp"

namespace kiln::ir {
namespace {

constexpr Interval kNothing{INT64_MAX, -1};

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

/// The bytes of one ring that each of a stage's tasks reads, or that each writes.
struct Traffic {
  BufferId buffer;
  bool writes;
  std::vector<Interval> bytes;
};

/// The bytes of one ring that each band reads and writes, in the stages that are planned so far.
struct RingUse {
  std::vector<Interval> read;
  std::vector<Interval> written;
};

class PipelinePlanner {
 public:
  PipelinePlanner(const Plan& plan, StageRun run, std::int64_t band_bytes) : plan_(plan) {
    pipeline_.first_stage = run.first;
    pipeline_.turns.resize(run.end - run.first);
    for (std::size_t at = run.first; at < run.end; ++at) measure(plan.stages[at]);
    for (const auto& [id, use] : uses_) {
      pipeline_.bands =
          std::max(pipeline_.bands, divide_up(plan.buffers[id].bytes.constant, band_bytes));
    }
    for (auto& [id, use] : uses_)
      use.read = use.written = std::vector<Interval>(pipeline_.bands, kNothing);
  }

  std::optional<Pipeline> plan() && {
    if (!is_known_) return std::nullopt;
    // Readers first, since a stage that fills a ring runs just ahead of them.
    for (std::size_t stage = traffic_.size(); stage-- > 0;) give_turns(stage);
    for (std::size_t stage = traffic_.size(); stage-- > 0;) find_lead(stage);
    double whole_bytes = 0;
    for (const auto& [id, use] : uses_) {
      pipeline_.rings.push_back(ring_for(id, use));
      whole_bytes += plan_.buffers[id].nominal_bytes;
    }
    if (static_cast<double>(pipeline_.ring_bytes()) > tuning::kLargestRingShare * whole_bytes)
      return std::nullopt;
    for (const Turns& turns : pipeline_.turns)
      pipeline_.lead = std::max(pipeline_.lead, turns.lead);
    pipeline_.bands_a_task = std::max<std::int64_t>(tuning::kBandsToLead * pipeline_.lead, 1);
    return std::move(pipeline_);
  }

 private:
  void measure(const Stage& stage) {
    const std::vector<Block> tasks = blocks_of_tasks(stage);
    std::vector<Traffic>& own = traffic_.emplace_back();
    for (const Touch& touch : touches_of(stage, plan_)) {
      if (!plan_.buffers[touch.buffer].may_be_ring) continue;
      is_known_ = is_known_ && touch.spread;
      uses_.try_emplace(touch.buffer);
      auto traffic = std::ranges::find(own, touch.buffer, &Traffic::buffer);
      if (traffic == own.end()) {
        traffic = own.insert(traffic, {touch.buffer, touch.writes, {tasks.size(), kNothing}});
      }
      for (std::size_t task = 0; task < tasks.size(); ++task)
        traffic->bytes[task] = hull(traffic->bytes[task], reach_of(touch, tasks[task]));
    }
  }

  [[nodiscard]] bool fills_rings(std::size_t stage) const {
    return std::ranges::any_of(traffic_[stage], &Traffic::writes);
  }

  /// The first band that needs the task; one past the last, if none does.
  [[nodiscard]] std::int64_t band_needing(
      std::size_t stage, std::size_t task,
      const std::map<BufferId, std::vector<std::int64_t>>& read_up_to) const {
    std::int64_t band = pipeline_.bands;
    for (const Traffic& traffic : traffic_[stage]) {
      if (!traffic.writes) continue;
      const std::vector<std::int64_t>& ends = read_up_to.at(traffic.buffer);
      band = std::min(band, std::ranges::lower_bound(ends, traffic.bytes[task].low) - ends.begin());
    }
    return band;
  }

  /// The band that has come as far through the rings as the task reads.
  [[nodiscard]] std::int64_t band_reaching(std::size_t stage, std::size_t task) const {
    std::int64_t band = 0;
    for (const Traffic& traffic : traffic_[stage]) {
      const std::int64_t step =
          divide_up(plan_.buffers[traffic.buffer].bytes.constant, pipeline_.bands);
      band = std::max(band, traffic.bytes[task].high / step);
    }
    return std::min(band, pipeline_.bands - 1);
  }

  void give_turns(std::size_t stage) {
    std::map<BufferId, std::vector<std::int64_t>> read_up_to;
    for (const Traffic& traffic : traffic_[stage]) {
      if (traffic.writes) read_up_to[traffic.buffer] = running_ends(uses_[traffic.buffer].read);
    }
    // Tasks keep their order, so none runs later than one after it.
    const std::size_t tasks = traffic_[stage][0].bytes.size();
    std::vector<std::int64_t>& first_task = pipeline_.turns[stage].first_task;
    first_task.assign(pipeline_.bands + 1, static_cast<std::int64_t>(tasks));
    std::int64_t band = pipeline_.bands;
    for (std::size_t task = tasks; task-- > 0;) {
      band = std::min(band, fills_rings(stage) ? band_needing(stage, task, read_up_to)
                                               : band_reaching(stage, task));
      first_task[band] = static_cast<std::int64_t>(task);
      if (band == pipeline_.bands) continue;
      for (const Traffic& traffic : traffic_[stage]) {
        RingUse& use = uses_[traffic.buffer];
        Interval& bytes = (traffic.writes ? use.written : use.read)[band];
        bytes = hull(bytes, traffic.bytes[task]);
      }
    }
    for (band = pipeline_.bands; band-- > 0;)
      first_task[band] = std::min(first_task[band], first_task[band + 1]);
  }

  /// For each band, the last byte of it or of any before.
  static std::vector<std::int64_t> running_ends(std::span<const Interval> bands) {
    std::vector<std::int64_t> ends;
    ends.reserve(bands.size());
    for (const Interval bytes : bands)
      ends.push_back(std::max(bytes.high, ends.empty() ? -1 : ends.back()));
    return ends;
  }

  /// A stage leads its readers by the age of the oldest bytes that they read.
  void find_lead(std::size_t stage) {
    for (const Traffic& traffic : traffic_[stage]) {
      if (!traffic.writes) continue;
      const RingUse& use = uses_[traffic.buffer];
      const std::vector<std::int64_t> ends = running_ends(use.written);
      std::int64_t age = 0;
      for (std::int64_t band = 0; band < pipeline_.bands; ++band) {
        age = std::max(age,
                       band - (std::ranges::lower_bound(ends, use.read[band].low) - ends.begin()));
      }
      std::int64_t& lead = pipeline_.turns[stage].lead;
      for (std::size_t reader = stage + 1; reader < traffic_.size(); ++reader) {
        const auto reads = std::ranges::find(traffic_[reader], traffic.buffer, &Traffic::buffer);
        if (reads != traffic_[reader].end() && !reads->writes)
          lead = std::max(lead, pipeline_.turns[reader].lead + age);
      }
    }
  }

  [[nodiscard]] Ring ring_for(BufferId id, const RingUse& use) const {
    Ring ring{.buffer = id,
              .argument = -1,
              .offset = pipeline_.rings.empty() ? 0 : pipeline_.ring_bytes(),
              .bytes = 0,
              .windows = std::vector<Ring::Window>(pipeline_.bands)};
    std::int64_t high = 0;
    for (std::size_t band = 0; band < ring.windows.size(); ++band) {
      high = std::max(high, hull(use.read[band], use.written[band]).high + 1);
      ring.windows[band].high = high;
    }
    std::int64_t low = high;
    for (std::size_t band = ring.windows.size(); band-- > 0;) {
      Ring::Window& window = ring.windows[band];
      low = std::min({low, use.read[band].low, use.written[band].low, window.high});
      window.low = low / kCacheLine * kCacheLine;
      const std::int64_t halo = band == 0 ? 0 : ring.windows[band - 1].high - window.low;
      ring.bytes = std::max({ring.bytes, window.high - window.low, tuning::kRingToHalo * halo});
    }
    ring.bytes = next_multiple(ring.bytes, kCacheLine);

    // What is still needed moves back to the start when the ring is full, or when that is nothing.
    Ring::Window last{.origin = ring.windows[0].low, .low = 0, .high = 0};
    for (Ring::Window& window : ring.windows) {
      const bool moves =
          window.high - last.origin > ring.bytes || last.high - window.low < kCacheLine;
      window.origin = moves ? window.low : last.origin;
      last = window;
    }
    return ring;
  }

  const Plan& plan_;
  Pipeline pipeline_;
  std::vector<std::vector<Traffic>> traffic_;  ///< For each stage.
  std::map<BufferId, RingUse> uses_;
  bool is_known_ = true;
};

}  // namespace

void plan_pipeline(Plan& plan, StageRun run, std::int64_t band_bytes, Quantities& quantities) {
  for (std::size_t stage = run.first; stage < run.end; ++stage) {
    if (plan.launch.stages[stage].tasks.constant > tuning::kMostBandedTasks) return;
  }
  std::optional<Pipeline> pipeline = PipelinePlanner(plan, run, band_bytes).plan();
  if (!pipeline) return;
  for (const Stage& stage : std::span(plan.stages).subspan(run.first, run.end - run.first)) {
    const std::int64_t bytes = stage.scratch_bytes.constant + bytes_for_calls(stage);
    pipeline->stage_bytes = std::max(pipeline->stage_bytes, next_multiple(bytes, kCacheLine));
  }
  pipeline->workspace_argument = plan.arrays + Launch::kWorkspace;
  for (Ring& ring : pipeline->rings) {
    const Quantity offset = quantities.ring(ring.buffer);
    plan.buffers[ring.buffer].offset = offset;
    ring.argument = plan.arrays + Launch::kFirstFormula + offset.formula;
  }
  plan.pipelines.push_back(std::move(*pipeline));
}

void make_room_for_rings(Plan& plan, Quantities& quantities) {
  std::int64_t most = 0;
  for (Pipeline& pipeline : plan.pipelines) {
    pipeline.arguments = plan.arrays + Launch::kFirstFormula + std::ssize(quantities.formulas());
    most = std::max(most, pipeline.stage_bytes + pipeline.ring_bytes() + 8 * pipeline.arguments);
  }
  if (most > 0) {
    plan.launch.scratch_bytes =
        quantities.maximum(plan.launch.scratch_bytes, quantities.round_up({most}, kCacheLine));
  }
}

void join_stages(Launch& launch, std::span<const Pipeline> pipelines) {
  for (auto pipeline = pipelines.rbegin(); pipeline != pipelines.rend(); ++pipeline) {
    const auto first = launch.stages.begin() + static_cast<std::ptrdiff_t>(pipeline->first_stage);
    const auto end = first + std::ssize(pipeline->turns);
    for (auto stage = first + 1; stage != end; ++stage)
      first->nanoseconds.constant += stage->nanoseconds.constant;
    first->tasks = {divide_up(pipeline->bands, pipeline->bands_a_task)};
    launch.stages.erase(first + 1, end);
  }
}

}  // namespace kiln::ir
