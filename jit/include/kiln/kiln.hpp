#pragma once

// All of kiln's C++ interface.

// IWYU pragma: begin_exports
#include <kiln/device.hpp>
#include <kiln/expr.hpp>
#include <kiln/jit.hpp>
#include <kiln/kernel.hpp>
#include <kiln/prepared.hpp>
#include <kiln/process.hpp>
#include <kiln/types.hpp>
#include <kiln/view.hpp>
// IWYU pragma: end_exports
