#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "fallback/handlers.hpp"
#include "fallback/routine.hpp"
#include "ir/machine.hpp"

namespace kiln::fallback {
namespace {

using Form = Value::Form;
using Role = Node::Role;
/// Of a node in the draft.
using Position = std::int32_t;

constexpr std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

/// When a value is needed, and where it is kept.
struct Life {
  Position last_use = -1;
  Position last_read_before_assign = -1;
  std::size_t depth = 0;     ///< The loops around it, each pass of which writes it anew.
  ValueId owner = kNoValue;  ///< An earlier value whose register it shares.
  bool shares = false;
  Word pointer = Word::frame;  ///< Says where it is, if that may be the caller's memory.
  Position store = -1;         ///< The store into whose memory it may be computed directly.
  std::uint32_t offset = 0;    ///< Of its register.
};

class Allocator {
 public:
  explicit Allocator(Draft draft)
      : draft_(std::move(draft)),
        blocks_(round_up(static_cast<std::size_t>(draft_.lanes), kBlock) / kBlock),
        lives_(draft_.values.size()) {}

  Routine run() && {
    find_lives();
    share_registers();
    if (draft_.lanes % kBlock == 0) use_memory_in_place();
    assign_registers();
    return {emit_steps(), std::move(draft_.constants), round_up(frame_bytes_, ir::kCacheLine)};
  }

 private:
  [[nodiscard]] Position size() const { return static_cast<Position>(draft_.nodes.size()); }

  /// A value that a loop reads but does not write lives until the loop ends.
  void find_lives() {
    std::vector<Position> loop_ends;
    for (Position at = 0; at < size(); ++at) {
      const Node& node = draft_.nodes[at];
      for (const ValueId in : node.in) {
        if (in == kNoValue) continue;
        Life& life = lives_[in];
        life.last_use =
            std::max(life.last_use, life.depth < loop_ends.size() ? loop_ends[life.depth] : at);
      }
      if (node.role == Role::open_loop) {
        loop_ends.push_back(node.partner);
        for (Position end = node.partner - 1; draft_.nodes[end].role == Role::assign; --end) {
          lives_[draft_.nodes[end].out].depth = loop_ends.size();
        }
      }
      if (node.role == Role::close && node.run != nullptr) loop_ends.pop_back();
      if (node.out == kNoValue) continue;
      Life& life = lives_[node.out];
      life.last_read_before_assign = std::exchange(life.last_use, at);
      life.depth = loop_ends.size();
    }
  }

  ValueId owner(ValueId value) {
    ValueId root = value;
    while (lives_[root].owner != kNoValue) root = lives_[root].owner;
    while (value != root) value = std::exchange(lives_[value].owner, root);
    return root;
  }

  /// Makes copies needless, so that an accumulator is updated where it is.
  void share_registers() {
    std::vector<Position> openers;
    for (Position at = 0; at < size(); ++at) {
      const Node& node = draft_.nodes[at];
      if (node.role == Role::open_loop || node.role == Role::open_branch) openers.push_back(at);
      if (node.role == Role::close) openers.pop_back();
      if (node.role != Role::copy && node.role != Role::assign) continue;
      const ValueId from = node.in[0];
      const Value& source = draft_.values[from];
      if (source.fixed || source.form != draft_.values[node.out].form) continue;
      if (node.role == Role::copy) {
        // A carried value lives until it is assigned, so this holds of it only after its block.
        if (lives_[from].last_use == at) share(from, node.out);
        continue;
      }
      const Position first_write = draft_.values[owner(from)].defined;
      if (first_write > openers.back() && first_write >= lives_[node.out].last_read_before_assign) {
        share(node.out, from);
      }
    }
  }

  void share(ValueId earlier, ValueId later) {
    lives_[owner(later)].owner = owner(earlier);
    lives_[earlier].shares = lives_[later].shares = true;
  }

  /// A loaded vector stays where it is if nothing is stored while it lives. A stored one is made
  /// where it is going if memory is not otherwise touched in between, nor written while it lives.
  void use_memory_in_place() {
    std::vector<Position> next_store(draft_.nodes.size() + 1, size());
    for (Position at = size() - 1; at >= 0; --at) {
      const Role role = draft_.nodes[at].role;
      next_store[at] = role == Role::store || role == Role::call ? at : next_store[at + 1];
    }
    const auto in_memory = [&](ValueId value) {
      return value != kNoValue && lives_[value].pointer != Word::frame;
    };
    const auto may_move = [&](ValueId value, Position after) {
      return !lives_[value].shares && lives_[value].last_use < next_store[after + 1] &&
             words_ <= std::numeric_limits<std::uint16_t>::max();
    };
    Position last_touch = 0;
    for (Position at = 0; at < size(); ++at) {
      const Node& node = draft_.nodes[at];
      if (node.role == Role::load && may_move(node.out, at)) {
        lives_[node.out].pointer = static_cast<Word>(words_++);
      }
      if (node.role == Role::store && can_aim(node, last_touch) && may_move(node.in[4], at)) {
        lives_[node.in[4]].pointer = static_cast<Word>(words_++);
        lives_[node.in[4]].store = at;
      }
      if (node.role >= Role::load || std::ranges::any_of(node.in, in_memory)) last_touch = at;
    }
  }

  /// Whether the stored vector is computed after `last_touch`, and after its address is known.
  [[nodiscard]] bool can_aim(const Node& store, Position last_touch) const {
    const Value& value = draft_.values[store.in[4]];
    if (value.form != Form::varying || value.defined < last_touch ||
        draft_.nodes[value.defined].role > Role::copy) {
      return false;
    }
    return std::all_of(store.in.begin(), store.in.begin() + 4,
                       [&](ValueId in) { return draft_.values[in].defined < value.defined; });
  }

  /// The register freed last is taken first, so that few are used and they stay in the cache.
  void assign_registers() {
    std::vector<std::pair<Position, ValueId>> deaths;
    for (ValueId value = 0; value < std::ssize(lives_); ++value) {
      Position& last_use = lives_[owner(value)].last_use;
      last_use = std::max(last_use, lives_[value].last_use);
    }
    for (ValueId value = 0; value < std::ssize(lives_); ++value) {
      if (draft_.values[value].fixed || owner(value) != value) continue;
      deaths.emplace_back(std::max(lives_[value].last_use, draft_.values[value].defined + 1),
                          value);
    }
    std::ranges::sort(deaths);

    std::array<std::vector<std::uint32_t>, 12> free;  // By form and lane size.
    const auto free_like = [&](const Value& value) -> std::vector<std::uint32_t>& {
      return free[static_cast<std::size_t>(value.form) * 4 + std::countr_zero(value.lane_bytes)];
    };
    frame_bytes_ = words_ * sizeof(std::int64_t);
    auto death = deaths.begin();
    for (ValueId value = 0; value < std::ssize(lives_); ++value) {  // In the order of definition.
      const Value& born = draft_.values[value];
      if (born.fixed || owner(value) != value) continue;
      for (; death != deaths.end() && death->first <= born.defined; ++death) {
        free_like(draft_.values[death->second]).push_back(lives_[death->second].offset);
      }
      if (std::vector<std::uint32_t>& registers = free_like(born); !registers.empty()) {
        lives_[value].offset = registers.back();
        registers.pop_back();
      } else {
        lives_[value].offset = new_register(born);
      }
    }
  }

  std::uint32_t new_register(const Value& value) {
    const bool is_scalar = value.form == Form::scalar;
    const std::size_t offset = is_scalar ? frame_bytes_ : round_up(frame_bytes_, ir::kCacheLine);
    frame_bytes_ = offset + value.lane_bytes * (is_scalar ? 1 : kBlock * blocks_of(value));
    return static_cast<std::uint32_t>(offset);
  }

  [[nodiscard]] std::size_t blocks_of(const Value& value) const {
    return value.form == Form::uniform ? 1 : blocks_;
  }

  Operand register_of(ValueId id) {
    const Value& value = draft_.values[id];
    const std::size_t pitch = value.form == Form::varying ? kBlock * value.lane_bytes : 0;
    return {lives_[owner(id)].offset, Word::frame, static_cast<std::uint16_t>(pitch)};
  }

  Operand place_of(ValueId id) {
    if (id == kNoValue) return {};
    if (const std::optional<Operand>& fixed = draft_.values[id].fixed) return *fixed;
    const Operand home = register_of(id);
    return lives_[id].pointer == Word::frame ? home : Operand{0, lives_[id].pointer, home.pitch};
  }

  Step step_for(const Node& node) {
    Step step{.run = node.run,
              .out = place_of(node.out),
              .in = {},
              .immediate = node.immediate,
              .blocks = static_cast<std::uint16_t>(
                  node.out == kNoValue ? blocks_ : blocks_of(draft_.values[node.out])),
              .lanes = static_cast<std::uint16_t>(draft_.lanes),
              .scale = node.scale};
    std::ranges::transform(node.in, step.in.begin(), [&](ValueId in) { return place_of(in); });
    return step;
  }

  /// The step that decides whether `value` is in the memory of `access` or in its register.
  Step locate(ValueId value, const Node& access, Handler (*handler)(int)) {
    Step step = step_for(access);
    step.run = handler(draft_.values[value].lane_bytes);
    step.out = register_of(value);
    step.pointer = lives_[value].pointer;
    return step;
  }

  std::vector<Step> emit_steps() {
    std::vector<Step> steps;
    steps.reserve(draft_.nodes.size() + words_ - static_cast<std::size_t>(Word::count));
    std::vector<std::int32_t> openers;
    for (const Node& node : draft_.nodes) {
      const auto here = static_cast<std::int32_t>(steps.size());
      const bool copies = node.role == Role::copy || node.role == Role::assign;
      if (copies && owner(node.out) == owner(node.in[0])) continue;
      if (node.out != kNoValue && lives_[node.out].pointer != Word::frame) {
        if (node.role == Role::load) {
          steps.push_back(locate(node.out, node, handlers::borrow));
          continue;
        }
        steps.push_back(locate(node.out, draft_.nodes[lives_[node.out].store], handlers::aim));
      }
      if (node.run != nullptr) steps.push_back(step_for(node));
      if (node.role == Role::open_loop || node.role == Role::open_branch) openers.push_back(here);
      if (node.role == Role::close) {
        const std::int32_t opener = openers.back();
        openers.pop_back();
        if (node.run != nullptr) steps.back().jump = opener + 1 - here;
        steps[opener].jump = static_cast<std::int32_t>(steps.size()) - opener;
      }
    }
    return steps;
  }

  Draft draft_;
  std::size_t blocks_;
  std::vector<Life> lives_;
  std::size_t words_ = static_cast<std::size_t>(Word::count);
  std::size_t frame_bytes_ = 0;
};

}  // namespace

Routine allocate(Draft draft) { return Allocator(std::move(draft)).run(); }

}  // namespace kiln::fallback
