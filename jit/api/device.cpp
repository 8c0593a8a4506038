#include <kiln/device.hpp>

#include "backends/cuda/driver.hpp"
#include "jit/api/errors.hpp"
#include "jit/compile/targets.hpp"
#include "jit/os/locks.hpp"

namespace kiln {

std::vector<Device> devices() {
  return detail::with_public_errors([] {
    const auto lock = detail::hold(detail::Lock::driver);
    std::vector<Device> all;
    for (const cuda::Card& card : cuda::cards()) {
      all.push_back({card.name, card.capability, card.bytes});
    }
    return all;
  });
}

std::shared_ptr<void> detail::allocate_on_device(int device, std::size_t bytes) {
  return with_public_errors([&] {
    const cuda::Device& opened = open_device(device);
    const cuda::Visit visit(opened);
    visit.check();
    cuda::Address address = 0;
    cuda::check(cuda::api().allocate(&address, bytes > 0 ? bytes : 1), "allocate a result");
    return std::shared_ptr<void>(reinterpret_cast<void*>(address), [&opened, address](void*) {
      const cuda::Visit again(opened);
      if (again.result() == cuda::kSuccess) cuda::api().free(address);
    });
  });
}

void detail::wait_for_stream(int device, void* stream) {
  with_public_errors([&] {
    const cuda::Visit visit(open_device(device));
    visit.check();
    if (cuda::is_capturing(stream)) {
      throw Error(Error::Kind::value,
                  "the call has to wait for a stream that is being captured in a graph: pass only "
                  "arrays of the library that is capturing");
    }
    cuda::check(cuda::api().wait(stream), "finish a stream's work");
  });
}

}  // namespace kiln
