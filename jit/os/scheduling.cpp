#include "jit/os/scheduling.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <functional>
#include <string_view>

// Nothing here sets what is already right, since a sandbox may kill a process for the attempt.
namespace kiln::detail {

CpuSet CpuSet::of(pid_t thread) noexcept {
  CpuSet cpus;
  sched_getaffinity(thread, sizeof(cpus.sets_), cpus.sets_.data());
  return cpus;
}

CpuSet CpuSet::for_workers() noexcept {
  CpuSet cpus = of(getpid());
  const CpuSet own = of_this_thread();
  CPU_OR_S(sizeof(cpus.sets_), cpus.sets_.data(), cpus.sets_.data(), own.sets_.data());
  return cpus;
}

std::size_t CpuSet::hash() const noexcept {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&sets_), sizeof(sets_)});
}

void CpuSet::impose_on(pthread_t thread) const noexcept {
  CpuSet now;
  if (pthread_getaffinity_np(thread, sizeof(sets_), now.sets_.data()) == 0 &&
      std::memcmp(&now.sets_, &sets_, sizeof(sets_)) != 0) {
    pthread_setaffinity_np(thread, sizeof(sets_), sets_.data());
  }
}

void adopt_priority_of_process() noexcept {
  const pid_t process = getpid();
  const int policy = sched_getscheduler(process);
  sched_param priority{};
  if (policy >= 0 && (policy & SCHED_RESET_ON_FORK) == 0 && policy != sched_getscheduler(0) &&
      sched_getparam(process, &priority) == 0) {
    sched_setscheduler(0, policy, &priority);
  }
  errno = 0;
  const int niceness = getpriority(PRIO_PROCESS, process);
  if (niceness != getpriority(PRIO_PROCESS, 0) && errno == 0) {
    setpriority(PRIO_PROCESS, 0, niceness);
  }
}

}  // namespace kiln::detail
