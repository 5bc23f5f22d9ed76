#pragma once

#include <memory>
#include <string>

#include <piste/topic.h>

namespace piste::internal {
struct ViewType;
}

namespace piste::engine {

// A view that a processor declares, once or more often.
struct ViewPlan {
  std::shared_ptr<const internal::RegisteredTopic> topic;
  bool global;
  const internal::ViewType* type;

  const std::string& name() const { return topic->name; }
  // The name that it reads under, in Log::ReadInput. It is no processor's, as it has a dot.
  std::string ReaderFor(const std::string& processor) const {
    return global ? "views.global" : processor + ".views";
  }
};

}  // namespace piste::engine
