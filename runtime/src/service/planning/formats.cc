#include <algorithm>

#include "codec/transcoders.h"
#include "errors.h"
#include "service/planning/blueprint.h"
#include "service/planning/events.h"

namespace piste::service {
namespace {

bool IsRead(const engine::Plan& plan, const std::string& topic) {
  const auto reads = [&](const engine::Stream& stream) {
    return stream.wiring.InputOf(topic) != nullptr ||
           std::ranges::count(stream.views, topic, &engine::ViewPlan::name) > 0;
  };
  return std::ranges::any_of(plan.streams, reads) || std::ranges::any_of(plan.elsewhere, reads);
}

}  // namespace

std::shared_ptr<const internal::Transcoder> TranscoderFor(Blueprint& blueprint,
                                                          std::string_view topic,
                                                          const internal::ValueType& type,
                                                          const Format& format) {
  if (format == Raw()) return nullptr;
  if (blueprint.schemas == nullptr)
    blueprint.schemas = registry::OpenSchemas(blueprint.settings.registry);
  auto transcoder = codec::MakeTranscoder(topic, type, format, blueprint.schemas);
  blueprint.mistake.Update(Within(fmt::format("the topic {}", topic), transcoder.status()));
  return std::move(transcoder).value_or(nullptr);
}

absl::Status PrepareToWrite(const engine::Plan& plan) {
  for (const auto& topic : plan.registered) {
    if (topic->transcoder == nullptr || IsRead(plan, topic->name)) continue;
    PISTE_RETURN_IF_ERROR(
        Within("cannot write to " + topic->name, topic->transcoder->PrepareToWrite()));
  }
  return PrepareToWriteEvents(plan);
}

}  // namespace piste::service
