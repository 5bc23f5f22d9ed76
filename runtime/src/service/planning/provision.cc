#include <algorithm>
#include <span>
#include <vector>

#include "engine/own_topics.h"
#include "engine/takeover/journal_marks.h"
#include "engine/task/dead_letter.h"
#include "errors.h"
#include "service/planning/blueprint.h"
#include "service/planning/declarations.h"
#include "service/planning/joins.h"
#include "service/planning/undeclared_inputs.h"
#include "state/journal_keys.h"

namespace piste::service {
namespace {

constexpr size_t kLargestOwnRecord = state::kPieceBytes + 2 * state::kMaxKeyBytes;

absl::Status CountPartitions(const engine::Topics& topics, engine::Stream& stream) {
  const std::string& first = stream.wiring.inputs.front().topic;
  for (const internal::InputWiring& input : stream.wiring.inputs) {
    const int32_t count = topics.at(input.topic).partitions;
    if (stream.stateful && count != topics.at(first).partitions) {
      return absl::FailedPreconditionError(
          fmt::format("the processor \"{}\" has state, so its inputs need equal partition counts, "
                      "but {} has {} and {} has {}",
                      stream.wiring.name, first, topics.at(first).partitions, input.topic, count));
    }
    stream.partitions = std::max(stream.partitions, count);
  }
  return absl::OkStatus();
}

// For topics that the cluster has just listed. Nobody has misspelt their names.
absl::Status CheckStillThere(
    std::span<const std::shared_ptr<const internal::RegisteredTopic>> found,
    const engine::Topics& topics) {
  for (const auto& topic : found) {
    if (topics.contains(topic->name)) continue;
    return absl::UnavailableError(
        fmt::format("the topic {} is just being created or deleted. Start again", topic->name));
  }
  return absl::OkStatus();
}

absl::Status CheckInputs(engine::Plan& plan) {
  for (const auto& topic : plan.registered)
    PISTE_RETURN_IF_ERROR(CheckExists(topic->name, plan.topics));
  int32_t most = 0;
  for (engine::Stream& stream : plan.streams) {
    PISTE_RETURN_IF_ERROR(CountPartitions(plan.topics, stream));
    most = std::max(most, stream.partitions);
  }
  if (const auto beyond = plan.policy.partitions.lower_bound(most);
      beyond != plan.policy.partitions.end()) {
    return absl::InvalidArgumentError(fmt::format(
        "--partition {} does not exist: the inputs have partitions 0 to {}", *beyond, most - 1));
  }
  return absl::OkStatus();
}

absl::Status CreateMissing(engine::Catalog& catalog, const std::vector<engine::OwnTopic>& own,
                           engine::Topics& topics) {
  std::vector<engine::OwnTopic> missing;
  std::vector<std::string> names;
  for (const engine::OwnTopic& topic : own) {
    if (topics.contains(topic.name)) continue;
    missing.push_back(topic);
    names.push_back(topic.name);
  }
  if (missing.empty()) return absl::OkStatus();
  PISTE_RETURN_IF_ERROR(catalog.Create(missing));
  absl::StatusOr<engine::Topics> created = catalog.Describe(names);
  if (created.ok()) topics.merge(*created);
  return created.status();
}

engine::OwnTopic DeadLettersOf(const engine::Stream& stream, const engine::Topics& topics) {
  size_t largest = 0;
  for (const internal::InputWiring& input : stream.wiring.inputs)
    largest = std::max(largest, topics.at(input.topic).max_record_bytes);
  return engine::DeadLettersTopic(stream.dead_letters, stream.partitions,
                                  largest + engine::kDeadLetterExtraBytes);
}

absl::Status CheckOwnTopic(const engine::OwnTopic& topic, const engine::Topics& topics) {
  const std::string& name = topic.name;
  const auto found = topics.find(name);
  if (found == topics.end()) {
    return absl::UnavailableError(fmt::format(
        "the topic {} was created, but not all brokers know it yet. Start again", name));
  }
  const engine::TopicFacts& facts = found->second;
  if (facts.cleanup_policy.empty()) {
    return absl::PermissionDeniedError(
        fmt::format("cannot read the settings of {}. Grant DescribeConfigs on it", name));
  }
  if (!topic.compacted) {
    if (facts.cleanup_policy == "delete") return absl::OkStatus();
    return absl::FailedPreconditionError(fmt::format(
        "the topic {} is compacted, which would lose dead letters. Set cleanup.policy=delete",
        name));
  }
  if (facts.cleanup_policy != "compact") {
    return absl::FailedPreconditionError(
        fmt::format("the topic {} has cleanup.policy={}, so retention would delete state. Set it "
                    "to compact alone",
                    name, facts.cleanup_policy));
  }
  if (facts.max_record_bytes < kLargestOwnRecord) {
    return absl::FailedPreconditionError(
        fmt::format("the topic {} needs max.message.bytes of 512 KiB or more", name));
  }
  return absl::OkStatus();
}

absl::Status CheckJournalFits(const engine::Plan& plan, const engine::Stream& stream) {
  const engine::TopicFacts& journal = plan.topics.at(stream.journal);
  if (stream.stateful && journal.partitions != stream.partitions) {
    return absl::FailedPreconditionError(fmt::format(
        "the state of \"{}\" is in {} partitions of {}, but its input now has {}, so keys have "
        "moved. Start afresh with `{}`",
        stream.wiring.name, journal.partitions, stream.journal, stream.partitions,
        engine::StartAfreshCommand(plan.app, stream.wiring.name)));
  }
  return absl::OkStatus();
}

absl::Status GrowToFit(engine::Catalog& catalog, const engine::OwnTopic& topic,
                       engine::Topics& topics) {
  int32_t& partitions = topics.at(topic.name).partitions;
  if (partitions >= topic.partitions) return absl::OkStatus();
  partitions = topic.partitions;
  absl::Status grown = catalog.Grow(topic.name, partitions);
  if (!absl::IsPermissionDenied(grown)) return grown;
  return absl::PermissionDeniedError(
      fmt::format("{}. Grant Alter on it, or give it {} partitions", Cause(grown), partitions));
}

// Another processor may read them, so they must have their partitions before its are counted.
absl::Status ProvideRegisteredDeadLetters(engine::Catalog& catalog, engine::Plan& plan,
                                          std::vector<engine::Stream>& streams) {
  const auto exists = [&](const internal::InputWiring& input) {
    return plan.topics.contains(input.topic);
  };
  for (engine::Stream& stream : streams) {
    const auto is_its = [&](const auto& topic) { return topic->name == stream.dead_letters; };
    if (std::ranges::none_of(plan.registered, is_its) ||
        !std::ranges::all_of(stream.wiring.inputs, exists))
      continue;
    PISTE_RETURN_IF_ERROR(CountPartitions(plan.topics, stream));
    const engine::OwnTopic topic = DeadLettersOf(stream, plan.topics);
    PISTE_RETURN_IF_ERROR(CreateMissing(catalog, {topic}, plan.topics));
    PISTE_RETURN_IF_ERROR(CheckOwnTopic(topic, plan.topics));
    PISTE_RETURN_IF_ERROR(GrowToFit(catalog, topic, plan.topics));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Provision(engine::Catalog& catalog, engine::Plan& plan) {
  const size_t declared = plan.registered.size();
  PISTE_RETURN_IF_ERROR(AddUndeclaredInputs(catalog, plan));
  std::vector<std::string> names{plan.claims.topic};
  for (const auto& topic : plan.registered) names.push_back(topic->name);
  for (const engine::Stream& stream : plan.streams) {
    names.push_back(stream.journal);
    if (!stream.dead_letters.empty() && std::ranges::count(names, stream.dead_letters) == 0)
      names.push_back(stream.dead_letters);
  }
  absl::StatusOr<engine::Topics> topics = catalog.Describe(names);
  if (!topics.ok()) return topics.status();
  plan.topics = *std::move(topics);
  PISTE_RETURN_IF_ERROR(CheckStillThere(std::span(plan.registered).subspan(declared), plan.topics));
  // Each pass gets at least one step along any chain of readers of dead letters.
  for (size_t pass = 0; pass < plan.streams.size() + plan.elsewhere.size(); ++pass) {
    PISTE_RETURN_IF_ERROR(ProvideRegisteredDeadLetters(catalog, plan, plan.elsewhere));
    PISTE_RETURN_IF_ERROR(ProvideRegisteredDeadLetters(catalog, plan, plan.streams));
  }
  PISTE_RETURN_IF_ERROR(CheckInputs(plan));
  PISTE_RETURN_IF_ERROR(CheckViews(plan));

  std::vector<engine::OwnTopic> own{engine::ClaimsTopic(plan.app)};
  for (const engine::Stream& stream : plan.streams) {
    own.push_back(engine::JournalTopic(stream.journal, stream.partitions));
    if (!stream.dead_letters.empty()) own.push_back(DeadLettersOf(stream, plan.topics));
  }
  PISTE_RETURN_IF_ERROR(CreateMissing(catalog, own, plan.topics));
  for (const engine::OwnTopic& topic : own)
    PISTE_RETURN_IF_ERROR(CheckOwnTopic(topic, plan.topics));
  for (const engine::Stream& stream : plan.streams)
    PISTE_RETURN_IF_ERROR(CheckJournalFits(plan, stream));
  for (const engine::OwnTopic& topic : own)
    PISTE_RETURN_IF_ERROR(GrowToFit(catalog, topic, plan.topics));
  return absl::OkStatus();
}

}  // namespace piste::service
