#include <piste/internal/view_link.h>

#include <fmt/core.h>

#include <stdexcept>

#include <piste/processor.h>

namespace piste::internal {

ViewLink* ViewLink::Declare(Processor* owner, std::string_view topic, bool global,
                            const ViewType& type) {
  return owner->views_
      .emplace_back(std::make_shared<ViewLink>(ViewLink{std::string(topic), global, &type}))
      .get();
}

std::span<const std::shared_ptr<ViewLink>> ViewLink::Declared(const Processor& owner) {
  return owner.views_;
}

void ViewLink::ThrowUnbound() const {
  throw std::logic_error(fmt::format(
      "the view of {} is not loaded. Declare it as a member, and read it from Restore on", topic));
}

}  // namespace piste::internal
