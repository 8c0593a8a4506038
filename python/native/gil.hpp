// Before 3.14, Python ends a daemon thread that asks for the GIL during shutdown by unwinding its
// stack. Through nanobind's guards, which are noexcept, that aborts the process. These guards leave
// such a thread asleep instead, as Python now does itself.

#pragma once

#include <Python.h>
#include <unistd.h>

namespace kiln::python {

[[noreturn]] inline void sleep_until_exit() {
  while (true) pause();
}

class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      sleep_until_exit();
    }
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

class GilHeld {
 public:
  GilHeld() {
    try {
      state_ = PyGILState_Ensure();
    } catch (...) {
      sleep_until_exit();
    }
  }
  GilHeld(const GilHeld&) = delete;
  GilHeld& operator=(const GilHeld&) = delete;
  ~GilHeld() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_ = PyGILState_LOCKED;
};

}  // namespace kiln::python
