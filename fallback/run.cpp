#include "fallback/handlers.hpp"
#include "fallback/routine.hpp"

namespace kiln::fallback {

int run(const Routine& routine, const std::int64_t* arguments, std::int64_t first_task,
        std::int64_t end_task, std::byte* scratch) {
  std::byte* const start = scratch - routine.frame_bytes;
  const Frame frame(start);
  frame.set(Word::frame, start);
  frame.set(Word::constants, routine.constants.data());
  frame.set(Word::subroutines, routine.subroutines.data());
  frame.set(Word::arguments, arguments);
  frame.set(Word::first_task, first_task);
  frame.set(Word::end_task, end_task);
  frame.set(Word::scratch, reinterpret_cast<std::int64_t>(scratch));
  frame.set(Word::status, 0);
  for (const Step* step = routine.steps.data(); step != nullptr;) step = step->run(*step, frame);
  return frame.get<int>(Word::status);
}

const Step* handlers::call(const Step& step, Frame frame) {
  run(frame.get<const Routine*>(Word::subroutines)[step.immediate],
      frame.get<const std::int64_t*>(Word::arguments), 0, 0, frame.get<std::byte*>(Word::scratch));
  return step.next();
}

}  // namespace kiln::fallback
