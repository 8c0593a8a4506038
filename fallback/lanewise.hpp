#pragma once

#include <cstddef>
#include <utility>

#include "fallback/step.hpp"

namespace kiln::fallback {

/// Walks the blocks of an input.
template <class T>
class Cursor {
 public:
  Cursor(Frame frame, Operand operand) : block_(frame.at(operand)), pitch_(operand.pitch) {}
  T operator[](std::size_t lane) const { return read<T>(block_, lane); }
  void advance() { block_ += pitch_; }

 private:
  const std::byte* block_;
  std::size_t pitch_;
};

/// Sets each lane of the step's result to `function` of that lane of the inputs. The result is
/// exactly an input or else apart from it, which is what the pragma promises.
template <class Function, class... In>
[[gnu::always_inline]] inline const Step* map_lanes(const Step& step, Frame frame,
                                                    Function function, Cursor<In>... in) {
  using Out = decltype(function(in[0]...));
  std::byte* out = frame.at(step.out);
  const std::byte* const end = out + step.blocks * kBlock * sizeof(Out);
#pragma GCC unroll 1
  do {
#ifdef __clang__
#pragma clang loop vectorize(assume_safety) vectorize_width(kBlock) unroll(disable)
#else
#pragma omp simd
#endif
    for (std::size_t lane = 0; lane < kBlock; ++lane) write(out, lane, function(in[lane]...));
    (in.advance(), ...);
    out += kBlock * sizeof(Out);
  } while (out != end);
  return step.next();
}

template <auto kFunction, class Signature = decltype(kFunction)>
struct Lanewise;

template <auto kFunction, class Out, class... In>
struct Lanewise<kFunction, Out (*)(In...)> {
  [[gnu::flatten]] static const Step* run(const Step& step, Frame frame) {
    return [&]<std::size_t... kInput>(std::index_sequence<kInput...>) {
      return map_lanes(
          step, frame, [](In... lane) { return kFunction(lane...); },
          Cursor<In>(frame, step.in[kInput])...);
    }(std::index_sequence_for<In...>());
  }
};

/// The handler that applies a function of scalars to every lane.
template <auto kFunction>
inline constexpr Handler kLanewise = Lanewise<kFunction>::run;

}  // namespace kiln::fallback
