#include "ir/lower/lower.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>
#include <utility>

#include "ir/lower/polling.hpp"
#include "ir/lower/reducer.hpp"
#include "ir/lower/scatter.hpp"
#include "ir/lower/values.hpp"
#include "ir/plan/alignment.hpp"
#include "ir/plan/costs.hpp"
#include "ir/plan/print.hpp"

namespace kiln::ir {
namespace {

/// Stands for a number of turns or tasks that only the call knows.
constexpr std::int64_t kUnknownCount = INT64_MAX;

/// The copies of a body to compute together.
std::size_t batch_size(const Loop& loop, std::size_t copies) {
  const auto count = static_cast<std::int64_t>(copies);
  // A loop with more than `kCopies` has them for its accumulators, which leave no registers spare.
  // A tail's extra vector joins the others, rather than running alone with nothing to overlap.
  const std::int64_t batches = divide_up(count - 1, std::min(loop.interleave, tuning::kCopies));
  return divide_up(count, std::max<std::int64_t>(batches, 1));
}

class Lowering {
 public:
  Lowering(const Plan& plan, const Stage& stage, const Request& request)
      : plan_(plan),
        stage_(stage),
        builder_(request.machine, stage.lanes),
        position_(builder_, plan),
        accessor_(builder_, position_, plan, stage),
        evaluator_(builder_, position_, accessor_, stage, request.accuracy),
        reducer_(builder_, position_, accessor_, evaluator_, stage) {
    if (request.explain) text_.emplace(plan, stage, request);
  }

  Program emit_tasks() && {
    note([](const StageText&) { return "for each task"; });
    const ValueId first = builder_.emit(Opcode::first_task, Kind::scalar, {});
    ValueId end = builder_.emit(Opcode::end_task, Kind::scalar, {});
    if (stage_.copied >= 0) end = scalar(Opcode::mul, end, is_copy_needed());
    resume_ = builder_.scalar(0);
    const std::span carried(&resume_, stops_across_pieces() ? 1 : 0);
    const ValueId task = builder_.open_loop(first, end, 1, carried);
    if (turns_between_polls(work_of_iteration(stage_.body, stage_), most_tasks())) poll();
    find_blocks(task);
    Frame frame{stage_.body};
    emit_body(frame);
    accessor_.release_held();
    builder_.close(carried);
    Program program = std::move(builder_).finish();
    if (stage_.is_on_gpu()) {
      program.grid = {stage_.team, most_tasks(), plan_.arrays + Launch::kStopFlag,
                      argument_alignments(plan_)};
    }
    return program;
  }

 private:
  ValueId scalar(Opcode opcode, ValueId a, ValueId b) { return position_.scalar(opcode, a, b); }

  /// A task's number has one digit for each blocked dim, the innermost dim's varying fastest.
  void find_blocks(ValueId task) {
    DimSet blocked;
    for (const DimId dim : stage_.parallel) {
      if (stage_.dims[dim].is_blocked() && stage_.dims[dim].counter == kNoDim) blocked |= {dim};
    }
    block_.fill(builder_.scalar(0));
    while (!blocked.empty()) {
      const DimId dim = stage_.innermost(blocked);
      blocked -= {dim};
      const ValueId blocks = position_.value(stage_.dims[dim].blocks);
      const ValueId outer =
          blocked.empty() ? builder_.scalar(0) : scalar(Opcode::div, task, blocks);
      block_[dim] = scalar(Opcode::sub, task, scalar(Opcode::mul, outer, blocks));
      task = outer;
    }
    if (stage_.piece_dim != kNoDim) position_.set_piece(block_[stage_.piece_dim]);
  }

  /// 0 if the input and the result start at the same address, else 1. They are then the same array,
  /// since the launcher copies an input that overlaps a result in any other way.
  ValueId is_copy_needed() {
    const ValueId from = position_.base(stage_.copied);
    const ValueId to = position_.base(stage_.stores[0].buffer);
    const ValueId gap =
        scalar(Opcode::max, scalar(Opcode::sub, from, to), scalar(Opcode::sub, to, from));
    return scalar(Opcode::min, gap, builder_.scalar(1));
  }

  [[nodiscard]] std::int64_t most_tasks() const {
    const Quantity tasks = plan_.launch.stages[&stage_ - plan_.stages.data()].tasks;
    return tasks.is_constant() ? tasks.constant : kUnknownCount;
  }

  [[nodiscard]] double work_of_turn(const Loop& loop, int copies) const {
    if (stage_.is_on_gpu()) return 0;  // Nothing stops it, so no loop need be cut to poll.
    const int lanes = loop.lanes || position_.lane() != kNoDim ? stage_.lanes : 1;
    return static_cast<double>(position_.copies() * copies * lanes) *
           work_of_iteration(loop, stage_);
  }

  /// Whether the tasks are the pieces of one search, so that a thread that has found the answer
  /// need not look at its later ones.
  [[nodiscard]] bool stops_across_pieces() const {
    const std::vector<Loop>& loops = stage_.body.inner;
    return loops.size() == 1 && loops[0].accumulation.stops && loops[0].dim == stage_.piece_dim;
  }

  void poll() {
    if (!stage_.is_on_gpu()) builder_.stop_if(position_.stop_flag());
  }

  template <class Describe>
  void note(const Describe& describe) {
    if (text_) builder_.annotate(describe(*text_));
  }

  void emit_loop(const Loop& loop) {
    for (Copy first = 0; first < position_.copies(); first += kMaxCopies) {
      emit_steps(loop.before, {first, std::min(first + kMaxCopies, position_.copies())});
    }
    evaluator_.end_steps();
    Frame frame = reducer_.start(loop);
    if (!stops_across_pieces()) resume_ = builder_.scalar(0);
    const Dim& dim = stage_.dims[loop.dim];
    ValueId first = builder_.scalar(0);
    ValueId limit = position_.value(dim.length);
    if (dim.counter != kNoDim) block_[loop.dim] = position_.counter(dim.counter);
    if (dim.is_blocked()) {
      first = scalar(Opcode::mul, block_[loop.dim], position_.value(dim.span));
      limit = scalar(Opcode::add, first, position_.value(dim.span));
    }
    frame.limit = scalar(Opcode::min, limit, position_.value(dim.length));
    if (stage_.skips(loop.dim, position_.open())) first = keep_to_live_range(frame.limit);
    const bool hands_over = hands_keep_over(loop);
    if (hands_over) builder_.sync();
    if (stage_.turns_once(loop)) {
      emit_turn(frame, first, loop.unroll);
    } else if (loop.dim == stage_.shared) {
      emit_shared_range(frame, first);
    } else if (loop.predicated && !stage_.is_flat(loop)) {
      emit_runs(frame, first, frame.limit, kUnknownCount);
    } else if (stage_.is_ragged(loop)) {
      emit_dynamic_range(frame, first, frame.limit);
    } else {
      emit_constant_range(frame, first, limit);
    }
    if (hands_over) builder_.sync();
    for (std::size_t at = 0; at < loop.reductions.size(); ++at) {
      note([&](const StageText& text) { return text.feed(loop.reductions[at]); });
      reducer_.finish(frame, at);
    }
  }

  /// Moves the limit back, and gives the start. The range has at least one turn, and starts with a
  /// whole vector of any keep.
  ValueId keep_to_live_range(ValueId& limit) {
    const ValueId one = builder_.scalar(1);
    const ValueId end = evaluator_.extreme(stage_.live.bounds[1], Opcode::max);
    limit = scalar(Opcode::min, scalar(Opcode::max, end, one), limit);
    const ValueId zero = builder_.scalar(0);
    const ValueId first = evaluator_.extreme(stage_.live.bounds[0], Opcode::min);
    if (first == zero) return zero;
    return end_of_whole(zero, scalar(Opcode::min, first, scalar(Opcode::sub, limit, one)),
                        stage_.lanes);
  }

  /// Whether the loop is the outermost to fill a keep that other threads of the team will read.
  [[nodiscard]] bool hands_keep_over(const Loop& loop) const {
    if (!stage_.is_on_gpu() || stage_.keeps.empty()) return false;
    bool found = false;
    for_each_loop(loop, [&](Path path) {
      for (const int id : path.back()->keeps) {
        const Keep& keep = stage_.keeps[id];
        const bool is_own = keep.in_registers || keep.whole_vectors || keep.padded;
        found = found || (!is_own && stage_.outermost(keep.inner) == loop.dim);
      }
    });
    return found;
  }

  /// The teams take whole turns together, and then the rest one element at a time.
  void emit_shared_range(Frame& frame, ValueId first) {
    const auto own = [&](ValueId start) {
      return scalar(Opcode::add, start, builder_.emit(Opcode::team, Kind::scalar, {}));
    };
    const Loop& loop = frame.loop;
    const ValueId unrolled =
        loop.unroll == 1 ? frame.limit : end_of_whole(first, frame.limit, stage_.step_of(loop));
    emit_runs(frame, own(first), unrolled, kUnknownCount);
    if (unrolled != frame.limit) emit_turns(frame, own(unrolled), frame.limit, 1, loop.unroll);
  }

  /// Where the last whole step from `first` ends, short of `limit` or at it.
  ValueId end_of_whole(ValueId first, ValueId limit, std::int64_t step) {
    const ValueId length =
        scalar(Opcode::max, scalar(Opcode::sub, limit, first), builder_.scalar(0));
    const ValueId steps = scalar(Opcode::div, length, builder_.scalar(step));
    return scalar(Opcode::add, first, scalar(Opcode::mul, steps, builder_.scalar(step)));
  }

  void emit_constant_range(Frame& frame, ValueId first, ValueId limit) {
    const Loop& loop = frame.loop;
    const Dim& dim = stage_.dims[loop.dim];
    const Machine& machine = builder_.machine();
    const std::int64_t length = dim.length.constant;
    const std::int64_t width = loop.lanes ? stage_.lanes : 1;
    const std::int64_t step = stage_.step_of(loop);
    const std::int64_t ragged = length % width;
    // The keeps of a split dim hold one block, which a vector that is moved back could leave.
    const bool overlaps =
        ragged != 0 && length > width && !machine.masked_moves && dim.counter == kNoDim;
    const std::int64_t whole = (overlaps ? length - width : length) / step * step;

    if (whole == step && !dim.is_blocked() && loop.accumulation.run == 0) {
      emit_turn(frame, first, loop.unroll);
    } else if (whole > 0) {
      const std::int64_t turns = (dim.is_blocked() ? dim.span.constant : whole) / step;
      emit_runs(frame, first, scalar(Opcode::min, limit, builder_.scalar(whole)), turns);
    }
    if (whole == length) return;

    Cursor tail{.counter = builder_.scalar(whole),
                .copies = static_cast<std::size_t>(divide_up(length - whole, width))};
    if (overlaps) tail.overlap = static_cast<int>(width - ragged);
    if (!overlaps && ragged != 0) tail.count = builder_.scalar(ragged);
    if (dim.is_blocked()) {
      const ValueId is_last_block =
          scalar(Opcode::sub, block_[loop.dim], builder_.scalar(dim.blocks.constant - 2));
      emit_branch(frame, is_last_block, tail);
    } else if (loop.accumulation.stops) {
      const ValueId is_undecided = scalar(Opcode::sub, builder_.scalar(1), resume_);
      emit_branch(frame, is_undecided, tail);
    } else {
      emit_copies(frame, tail);
    }
  }

  void emit_dynamic_range(Frame& frame, ValueId first, ValueId limit) {
    const Loop& loop = frame.loop;
    const ValueId unrolled = end_of_whole(first, limit, stage_.step_of(loop));
    const ValueId single = end_of_whole(first, limit, stage_.pitch_of(loop));
    emit_runs(frame, first, unrolled, kUnknownCount);
    if (loop.unroll > 1) emit_turns(frame, unrolled, single, 1, loop.unroll);
    if (!loop.lanes) return;
    const ValueId rest = scalar(Opcode::sub, limit, single);
    if (builder_.known(rest).value_or(1) > 0)
      emit_branch(frame, rest, {.counter = single, .count = rest});
  }

  /// The unrolled loop; cut into runs if it makes a float sum too long to be accurate.
  void emit_runs(Frame& frame, ValueId first, ValueId limit, std::int64_t turns) {
    const Loop& loop = frame.loop;
    const std::int64_t run_turns = loop.accumulation.run;
    if (loop.accumulation.stops && position_.copies() == 1) {
      emit_until_decided(frame, first, limit, turns);
      return;
    }
    if (run_turns == 0) {
      emit_turns(frame, first, limit, loop.unroll, turns);
      return;
    }
    const std::int64_t run = run_turns * stage_.step_of(loop);
    const bool are_even =
        turns != kUnknownCount && turns % run_turns == 0 && !stage_.dims[loop.dim].is_blocked();
    // The first turn of a run need add nothing to zero, if it has code of its own.
    const bool peels =
        run_turns == 1 ||
        (loop.inner.empty() && cost_of_steps(loop, stage_) <= tuning::kLightReductionCost &&
         !builder_.machine().interpreted && !stage_.is_on_gpu());
    emit_block(
        frame, true,
        [&](std::span<ValueId> state) { return builder_.open_loop(first, limit, run, state); },
        [&](ValueId start) {
          if (turns_between_polls(work_of_turn(loop, loop.unroll), turns)) poll();
          ValueId end = scalar(Opcode::add, start, builder_.scalar(run));
          if (!are_even) end = scalar(Opcode::min, end, limit);
          if (peels) {
            emit_turn(frame, start, loop.unroll);
            start = scalar(Opcode::add, start, builder_.scalar(stage_.step_of(loop)));
          }
          if (run_turns > 1) emit_turns(frame, start, end, loop.unroll, run_turns);
          frame.end_run();
        });
  }

  /// A search runs in strips that grow fourfold, so that the looks at the result are few and yet
  /// come soon after it is known. `resume` then moves beyond the end, which skips the other strips.
  void emit_until_decided(Frame& frame, ValueId first, ValueId limit, std::int64_t turns) {
    const ValueId step = builder_.scalar(stage_.step_of(frame.loop));
    const ValueId all = scalar(Opcode::max, scalar(Opcode::sub, limit, first), builder_.scalar(0));
    const ValueId strips =
        scalar(Opcode::min, scalar(Opcode::div, all, step),
               builder_.scalar((std::bit_width(static_cast<std::uint64_t>(turns)) + 3) / 2));
    ValueId resume = resume_;
    ValueId start = first;
    ValueId length = step;
    const auto through = [&](const auto& edge) {
      std::vector<ValueId*> state = frame.state(false);
      state.insert(state.end(), {&resume, &start, &length});
      carry(state, edge);
    };
    const auto close = [&](std::span<ValueId> state) { builder_.close(state); };
    through([&](std::span<ValueId> state) {
      builder_.open_loop(builder_.scalar(0), strips, 1, state);
    });
    const ValueId left = scalar(Opcode::sub, limit, scalar(Opcode::max, start, resume));
    through([&](std::span<ValueId> state) { builder_.open_branch(left, state); });
    const ValueId end = scalar(Opcode::add, start, scalar(Opcode::min, length, left));
    emit_turns(frame, start, end, frame.loop.unroll, turns);
    start = end;
    length = scalar(Opcode::mul, length, builder_.scalar(4));
    builder_.open_branch(reducer_.decided(frame), {&resume, 1});
    resume = builder_.scalar(INT64_MAX);
    builder_.close({&resume, 1});
    through(close);
    through(close);
    resume_ = resume;
  }

  /// A loop that may be long is cut into strips, so that its own turns need not poll.
  void emit_turns(Frame& frame, ValueId first, ValueId limit, int copies, std::int64_t turns) {
    const std::int64_t step = copies * stage_.pitch_of(frame.loop);
    const auto strip = turns_between_polls(work_of_turn(frame.loop, copies), turns);
    const auto open = [&](std::span<ValueId> state) {
      return builder_.open_loop(first, limit, step * strip.value_or(1), state);
    };
    emit_block(frame, false, open, [&](ValueId counter) {
      if (strip) poll();
      if (strip > 1) {
        const ValueId end = scalar(Opcode::add, counter, builder_.scalar(step * *strip));
        emit_turns(frame, counter, scalar(Opcode::min, end, limit), copies, *strip);
      } else {
        emit_turn(frame, counter, copies);
      }
    });
  }

  void emit_branch(Frame& frame, ValueId condition, const Cursor& tail) {
    const auto open = [&](std::span<ValueId> state) {
      builder_.open_branch(condition, state);
      return tail.counter;
    };
    emit_block(frame, false, open, [&](ValueId) { emit_copies(frame, tail); });
  }

  /// Emits a loop or a branch that carries the frame's accumulators.
  template <class Open, class Body>
  void emit_block(Frame& frame, bool around_runs, const Open& open, const Body& body) {
    const auto through = [&](const auto& edge) {
      note([&](const StageText& text) { return text.header(frame.loop); });
      std::vector<ValueId*> state = frame.state(around_runs);
      accessor_.list_held(state);
      carry(state, edge);
    };
    ValueId counter = -1;
    through([&](std::span<ValueId> values) { counter = open(values); });
    body(counter);
    through([&](std::span<ValueId> values) { builder_.close(values); });
  }

  [[nodiscard]] bool is_whole_vectors(const Dim& dim) const {
    return !dim.is_dynamic() && dim.length.constant % stage_.lanes == 0 &&
           dim.span.constant % stage_.lanes == 0;
  }

  void emit_turn(Frame& frame, ValueId counter, int copies) {
    emit_copies(frame, {.counter = counter, .copies = static_cast<std::size_t>(copies)});
  }

  void emit_copies(Frame& frame, Cursor cursor) {
    cursor.dim = frame.loop.dim;
    cursor.lanes = frame.loop.lanes;
    cursor.pitch = stage_.pitch_of(frame.loop);
    if (frame.loop.predicated && !is_whole_vectors(stage_.dims[cursor.dim])) {
      cursor.count = scalar(Opcode::min, scalar(Opcode::sub, frame.limit, cursor.counter),
                            builder_.scalar(stage_.lanes));
    }
    position_.push(cursor);
    emit_body(frame);
    position_.pop();
  }

  void emit_body(Frame& frame) {
    const Loop& loop = frame.loop;
    for (const Loop& inner : loop.inner) emit_loop(inner);

    const std::size_t copies = position_.copies();
    for (const Prefetch& prefetch : loop.prefetches) {
      note([&](const StageText& text) { return text.prefetch(prefetch); });
      accessor_.prefetch(prefetch);
    }
    // Outside the loop that they share, teams all have the same values. The first stores them.
    const bool is_common =
        stage_.shared != kNoDim && !position_.open().has(stage_.shared) && !loop.stores.empty();
    const std::size_t size = loop.is_register_tile ? 1 : batch_size(loop, copies);
    const std::vector<Copy> order =
        loop.is_register_tile ? position_.in_order_of_tile() : std::vector<Copy>();
    for (Copy next = 0; next < copies; next += size) {
      const Copy first = loop.is_register_tile ? order[next] : next;
      const Batch batch{first, std::min(first + size, copies)};
      emit_steps(loop.steps, batch);
      for (const int keep : loop.keeps) {
        note([&](const StageText& text) { return text.keep(keep); });
        evaluator_.fill(keep, batch);
      }
      for (std::size_t at = 0; at < loop.reductions.size(); ++at) {
        note([&](const StageText& text) { return text.feed(loop.reductions[at]); });
        reducer_.feed(frame, at, batch);
      }
      for (const int id : loop.stores) {
        if (!stage_.scatters()) emit_store(stage_.stores[id], batch);
      }
      if (!position_.overlaps() && !is_common) accessor_.flush(false);
    }
    evaluator_.end_steps();
    if (stage_.scatters() && !loop.stores.empty()) {
      note([&](const StageText& text) { return text.store(stage_.stores[0]); });
      emit_scatter(builder_, position_, accessor_, evaluator_, stage_);
    }
    if (is_common) {
      const ValueId team = builder_.emit(Opcode::team, Kind::scalar, {});
      builder_.open_branch(scalar(Opcode::sub, builder_.scalar(1), team), {});
    }
    accessor_.flush(true);
    if (is_common) builder_.close({});
  }

  void emit_steps(const std::vector<Step>& steps, Batch batch) {
    for (const Step& step : steps) {
      note([&](const StageText& text) { return text.step(step); });
      evaluator_.run(step, batch);
    }
  }

  void emit_store(const Store& store, Batch batch) {
    note([&](const StageText& text) { return text.store(store); });
    const DimSet kept = store.dims - store.combines;
    for (Copy copy = batch.first; copy < batch.end; ++copy) {
      if (store.combines.empty()) {
        accessor_.write(store, store.buffer, copy, evaluator_.value(store.value, copy));
      } else if (position_.slot(copy, store.combines) + 1 == position_.slots(store.combines)) {
        reducer_.accumulate(store, plan_.buffers[store.buffer].element,
                            position_.first_alike(copy, kept));
      }
    }
  }

  const Plan& plan_;
  const Stage& stage_;
  ProgramBuilder builder_;
  Position position_;
  Accessor accessor_;
  Evaluator evaluator_;
  Reducer reducer_;
  std::array<ValueId, kMaxDims> block_{};  ///< Which block of each dim is being run.
  ValueId resume_ = -1;                    ///< Where a search may go on: 0, or beyond every end.
  std::optional<StageText> text_;
};

}  // namespace

Program lower(const Plan& plan, const Stage& stage, const Request& request) {
  if (stage.sort) return ProgramBuilder(request.machine, request.machine.lanes).finish();
  return Lowering(plan, stage, request).emit_tasks();
}

}  // namespace kiln::ir
