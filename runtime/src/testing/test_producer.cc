#include <piste/testing.h>

#include <utility>

#include "service/settings/flags.h"
#include "testing/memory_outlet.h"

namespace piste::testing {

TestProducer::TestProducer(const std::vector<std::string>& flags)
    : Producer("test"), own_app_(std::make_unique<TestApp>()), app_(*own_app_) {
  Configure(flags);
}

TestProducer::TestProducer(TestApp& app, const std::vector<std::string>& flags)
    : Producer("test"), app_(app) {
  Configure(flags);
}

// The last callbacks must run while the app is there.
TestProducer::~TestProducer() { Close().IgnoreError(); }

void TestProducer::Configure(const std::vector<std::string>& flags) {
  blueprint().mistake = service::ApplyFlags(flags, blueprint().settings, blueprint().help);
  blueprint().schemas = app_.sandbox_->blueprint().schemas;
}

void TestProducer::FailDeliveries(absl::Status failure) {
  failure_ = std::move(failure);
  if (memory_ != nullptr) memory_->set_failure(failure_);
}

absl::StatusOr<std::unique_ptr<engine::Outlet>> TestProducer::Connect(
    const std::vector<std::string>& topics) {
  for (const std::string& topic : topics) app_.sandbox_->CreateTopic(topic, 1);
  auto outlet = std::make_unique<MemoryOutlet>(*app_.sandbox_,
                                               blueprint().settings.kafka.partitioner, failure_);
  memory_ = outlet.get();
  return std::unique_ptr<engine::Outlet>(std::move(outlet));
}

}  // namespace piste::testing
