#include "jit/os/locks.hpp"

#include <pthread.h>

#include <array>
#include <cstddef>

namespace kiln::detail {
namespace {

constinit std::array<std::mutex, static_cast<std::size_t>(Lock::count)> mutexes;

void lock_all() {
  for (std::mutex& mutex : mutexes) mutex.lock();
}

void unlock_all() {
  for (std::mutex& mutex : mutexes) mutex.unlock();
}

[[maybe_unused]] const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);

}  // namespace

std::unique_lock<std::mutex> hold(Lock lock) {
  return std::unique_lock(mutexes[static_cast<std::size_t>(lock)]);
}

}  // namespace kiln::detail
