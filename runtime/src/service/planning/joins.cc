#include "service/planning/joins.h"

#include <algorithm>

#include <piste/internal/view_link.h>

#include "engine/replica/instance.h"
#include "errors.h"
#include "kafka/options.h"
#include "service/planning/blueprint.h"

namespace piste::service {
namespace {

template <kafka::Partitioner kPartitioner>
int32_t PartitionOf(std::string_view key, int32_t partitions) {
  return kafka::PartitionOf(kPartitioner, key, partitions);
}

absl::StatusOr<engine::ViewPlan> DraftView(const internal::ViewLink& link, engine::Plan& plan) {
  const std::string type = link.type->row.name();
  const auto topic = RegisterIfNew(link.topic, type, plan);
  const auto& transcoder = topic->transcoder;
  if (topic->type != type || (transcoder && transcoder->identity() != link.type->identity)) {
    return absl::InvalidArgumentError(
        fmt::format("the topic {} is viewed as {}, and elsewhere registered or viewed as {}",
                    link.topic, type, topic->type));
  }
  return engine::ViewPlan{topic, link.global, link.type};
}

// Views of one topic may share their rows, for which equal names of codecs are not enough.
absl::Status CheckSameType(const engine::ViewPlan& view, const engine::Plan& plan) {
  for (const engine::Stream& stream : plan.streams) {
    for (const engine::ViewPlan& other : stream.views) {
      if (other.topic != view.topic || other.type->identity == view.type->identity) continue;
      return absl::InvalidArgumentError(
          fmt::format("the topic {} is viewed as two C++ types. Use one", view.name()));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckView(const engine::ViewPlan& view, const engine::Stream& stream,
                       const engine::Topics& topics) {
  const engine::TopicFacts& facts = topics.at(view.name());
  if (!facts.cleanup_policy.empty() && !facts.compacted()) {
    return absl::FailedPreconditionError(
        fmt::format("the topic {} has cleanup.policy={}, so retention would take keys from its "
                    "view. Set it to compact",
                    view.name(), facts.cleanup_policy));
  }
  if (view.global) return absl::OkStatus();
  for (const internal::InputWiring& input : stream.wiring.inputs) {
    const int32_t count = topics.at(input.topic).partitions;
    if (count == facts.partitions) continue;
    return absl::FailedPreconditionError(
        fmt::format("the processor \"{}\" joins topics that need equal partition counts, but {} "
                    "has {} and {} has {}. Re-key one of them through a new topic, or make the "
                    "view piste::kGlobal",
                    stream.wiring.name, input.topic, count, view.name(), facts.partitions));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DraftJoins(engine::Plan& plan) {
  using enum kafka::Partitioner;
  plan.key_hashes = {{"murmur2", PartitionOf<kMurmur2>},
                     {"fnv1a", PartitionOf<kFnv1a>},
                     {"crc32", PartitionOf<kCrc32>}};
  for (engine::Stream& stream : plan.streams) {
    const absl::StatusOr<engine::Instance> spare = engine::MakeInstance(stream.wiring);
    if (!spare.ok()) return spare.status();
    for (const auto& link : internal::ViewLink::Declared(*spare->processor)) {
      const absl::StatusOr<engine::ViewPlan> view = DraftView(*link, plan);
      if (!view.ok()) return view.status();
      PISTE_RETURN_IF_ERROR(CheckSameType(*view, plan));
      const auto same = [&](const engine::ViewPlan& other) {
        return other.topic == view->topic && other.global == view->global;
      };
      if (std::ranges::none_of(stream.views, same)) stream.views.push_back(*view);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckViews(const engine::Plan& plan) {
  for (const engine::Stream& stream : plan.streams) {
    for (const engine::ViewPlan& view : stream.views)
      PISTE_RETURN_IF_ERROR(CheckView(view, stream, plan.topics));
  }
  return absl::OkStatus();
}

}  // namespace piste::service
