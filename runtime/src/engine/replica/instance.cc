#include "engine/replica/instance.h"

#include "errors.h"

namespace piste::engine {

absl::StatusOr<Instance> MakeInstance(const internal::StreamWiring& wiring) {
  Instance instance;
  const absl::Status made = Guarded([&] {
    instance.processor = wiring.make_processor();
    instance.state = std::make_unique<state::JournaledState>(*instance.processor);
    return instance.state->changed_bytes() == 0
               ? absl::OkStatus()
               : absl::FailedPreconditionError(
                     "it changes state, which is not loaded yet. Do that in Restore");
  });
  if (!made.ok()) return Within(fmt::format("the constructor of \"{}\"", wiring.name), made);
  return instance;
}

}  // namespace piste::engine
