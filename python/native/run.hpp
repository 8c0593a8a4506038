#pragma once

#include <kiln/kernel.hpp>
#include <kiln/process.hpp>
#include <span>

namespace kiln::python {

/// Calls the kernel as a good citizen of Python: other threads run during all but the briefest
/// work, and signal handlers during long work. What a handler raises stops the call. Needs the GIL.
void run(const Kernel& kernel, std::span<const Argument> arguments, detail::HostThreads threads);

}  // namespace kiln::python
