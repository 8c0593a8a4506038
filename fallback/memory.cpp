#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "fallback/handlers.hpp"
#include "fallback/lane.hpp"
#include "fallback/lanewise.hpp"

namespace kiln::fallback::handlers {
namespace {

/// In integers, since the origin of a gather may lie outside every array.
std::uint64_t origin_of(const Step& step, Frame frame) {
  return static_cast<std::uint64_t>(frame.scalar(step.in[0])) +
         static_cast<std::uint64_t>(frame.scalar(step.in[1])) * step.scale +
         static_cast<std::uint64_t>(step.immediate);
}

std::byte* pointer_to(std::uint64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// The elements that a load or a store names.
template <class T>
struct Elements {
  Elements(const Step& step, Frame frame)
      : first(pointer_to(origin_of(step, frame))),
        stride(frame.scalar(step.in[2])),
        count(static_cast<std::size_t>(frame.scalar(step.in[3]))) {}

  std::byte* operator[](std::size_t at) const {
    return first + static_cast<std::int64_t>(at) * stride;
  }
  [[nodiscard]] bool contiguous() const { return stride == sizeof(T); }
  /// Whether they are laid out as the step's vector is, padding and all.
  [[nodiscard]] bool form_vector(const Step& step) const {
    return contiguous() && count == step.blocks * kBlock;
  }

  std::byte* first;
  std::int64_t stride;
  std::size_t count;
};

template <class T>
const Step* load_lanes(const Step& step, Frame frame) {
  const Elements<T> from(step, frame);
  std::byte* const out = frame.at(step.out);
  if (from.contiguous()) {
    std::memcpy(out, from.first, from.count * sizeof(T));
  } else {
    // Four at a time, which compilers join into one store.
    std::size_t at = 0;
    for (; at + 4 <= from.count; at += 4) {
      const std::array four{read<T>(from[at]), read<T>(from[at + 1]), read<T>(from[at + 2]),
                            read<T>(from[at + 3])};
      for (std::size_t one = 0; one < 4; ++one) write(out, at + one, four[one]);
    }
    for (; at < from.count; ++at) write(out, at, read<T>(from[at]));
  }
  const T padding = read<T>(from.first);
  for (std::size_t at = from.count, end = step.blocks * kBlock; at < end; ++at) {
    write(out, at, padding);
  }
  return step.next();
}

template <class T>
const Step* broadcast_element(const Step& step, Frame frame) {
  const T element = read<T>(pointer_to(origin_of(step, frame)));
  return map_lanes(step, frame, [element] { return element; });
}

template <class T>
const Step* borrow_lanes(const Step& step, Frame frame) {
  const Elements<T> from(step, frame);
  if (from.form_vector(step)) {
    frame.set(step.pointer, from.first);
    return step.next();
  }
  frame.set(step.pointer, frame.at(step.out));
  return load_lanes<T>(step, frame);
}

/// Whether writing lanes at `target` would spoil a later lane of an input of `producer`.
bool spoils_input(const Step& producer, Frame frame, const std::byte* target) {
  const auto start = reinterpret_cast<std::uintptr_t>(target);
  const std::size_t pitch = producer.out.pitch;
  return std::ranges::any_of(producer.in, [&](Operand in) {
    if (in.base < Word::count) return false;
    const auto source = reinterpret_cast<std::uintptr_t>(frame.at(in));
    if (source == start && in.pitch == pitch) return false;
    return source < start + producer.blocks * pitch &&
           start < source + std::size_t{producer.blocks} * in.pitch;
  });
}

template <class T>
const Step* aim_lanes(const Step& step, Frame frame) {
  const Elements<T> to(step, frame);
  const bool direct = to.form_vector(step) && !spoils_input(*step.next(), frame, to.first);
  frame.set(step.pointer, direct ? to.first : frame.at(step.out));
  return step.next();
}

template <class T>
const Step* store_lanes(const Step& step, Frame frame) {
  const Elements<T> to(step, frame);
  const std::byte* const in = frame.at(step.in[4]);
  if (in == to.first) return step.next();
  if (to.contiguous() && to.count > 1) {
    std::memcpy(to.first, in, to.count * sizeof(T));
  } else {
    for (std::size_t at = 0; at < to.count; ++at) write(to[at], 0, read<T>(in, at));
  }
  return step.next();
}

template <class T, class Offset>
const Step* gather_lanes(const Step& step, Frame frame) {
  const std::uint64_t origin = origin_of(step, frame);
  const auto scale = static_cast<std::uint64_t>(frame.scalar(step.in[3]));
  const auto element = [=](Offset offset) {
    return read<T>(pointer_to(origin + static_cast<std::uint64_t>(offset) * scale));
  };
  return map_lanes(step, frame, element, Cursor<Offset>(frame, step.in[2]));
}

template <class T>
const Step* table_lanes(const Step& step, Frame frame) {
  const std::byte* const entries = frame.at(step.in[1]);
  const auto last = static_cast<T>(step.immediate);
  const auto entry = [=](T at) {
    return static_cast<T>(read<std::int64_t>(entries, lane::min(at, last)));
  };
  return map_lanes(step, frame, entry, Cursor<T>(frame, step.in[0]));
}

/// What `pick` makes of an unsigned integer of that many bytes.
template <class Pick>
Handler by_size(int bytes, Pick pick) {
  if (bytes == 1) return pick(std::uint8_t{});
  if (bytes == 2) return pick(std::uint16_t{});
  return bytes == 4 ? pick(std::uint32_t{}) : pick(std::uint64_t{});
}

}  // namespace

Handler copy(int bytes) {
  return by_size(bytes, []<class T>(T) { return kLanewise<lane::same<T>>; });
}

Handler load(int bytes) {
  return by_size(bytes, []<class T>(T) -> Handler { return load_lanes<T>; });
}

Handler broadcast(int bytes) {
  return by_size(bytes, []<class T>(T) -> Handler { return broadcast_element<T>; });
}

Handler borrow(int bytes) {
  return by_size(bytes, []<class T>(T) -> Handler { return borrow_lanes<T>; });
}

Handler aim(int bytes) {
  return by_size(bytes, []<class T>(T) -> Handler { return aim_lanes<T>; });
}

Handler store(int bytes) {
  return by_size(bytes, []<class T>(T) -> Handler { return store_lanes<T>; });
}

Handler gather(int bytes, ir::Kind offsets) {
  return by_size(bytes, [offsets]<class T>(T) -> Handler {
    return is_wide(offsets) ? gather_lanes<T, std::int64_t> : gather_lanes<T, std::int32_t>;
  });
}

Handler table(int bytes) {
  return bytes == 8 ? table_lanes<std::uint64_t> : table_lanes<std::uint32_t>;
}

}  // namespace kiln::fallback::handlers
