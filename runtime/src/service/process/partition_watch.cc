#include "service/process/partition_watch.h"

#include <algorithm>
#include <utility>

#include "errors.h"
#include "kafka/admin.h"
#include "service/brokers.h"
#include "service/planning/undeclared_inputs.h"
#include "service/process/supervisor.h"

namespace piste::service {
namespace {

constexpr std::chrono::seconds kCountEvery(2);

std::vector<std::string> InputsOf(const engine::Plan& plan, engine::Catalog& catalog) {
  // What is missed now is found at the next look.
  std::set<std::string> topics = UndeclaredInputs(catalog, plan);
  for (const engine::Stream& stream : plan.streams) {
    for (const internal::InputWiring& input : stream.wiring.inputs) topics.insert(input.topic);
  }
  return {topics.begin(), topics.end()};
}

}  // namespace

PartitionWatch::PartitionWatch(const Settings& settings, const engine::Plan& draft,
                               engine::Report report)
    : settings_(settings), draft_(draft), report_(std::move(report)), thread_([this] {
        const absl::Status failure = Follow();
        const std::lock_guard lock(mutex_);
        if (!failure.ok()) count_ = failure;
      }) {}

PartitionWatch::~PartitionWatch() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  if (site_) site_->Close();
  closed_.notify_one();
}

absl::StatusOr<std::set<int32_t>> PartitionWatch::partitions() const {
  const std::lock_guard lock(mutex_);
  if (!count_.ok()) return count_.status();
  const std::set<int32_t>& chosen = settings_.policy.partitions;
  std::set<int32_t> numbers = chosen.empty() ? NumbersBelow(*count_) : chosen;
  if (numbers.size() <= Supervision::kMaxWorkers) return numbers;
  return absl::InvalidArgumentError(
      fmt::format("there are {} partitions, and at most {} workers. Give --workers a number, or "
                  "choose some with --partition",
                  numbers.size(), Supervision::kMaxWorkers));
}

absl::Status PartitionWatch::Follow() {
  if (!settings_.policy.partitions.empty()) return absl::OkStatus();
  absl::StatusOr<kafka::Options> options = FindBrokers(settings_);
  if (!options.ok()) return options.status();
  {
    const std::lock_guard lock(mutex_);
    if (closing_) return absl::OkStatus();
    site_.emplace(*std::move(options), report_);
  }
  const auto admin = kafka::Admin::Open(*site_);
  if (!admin.ok()) return admin.status();
  const absl::StatusOr<engine::Topics> topics = (*admin)->Describe(InputsOf(draft_, **admin));
  if (!topics.ok()) return topics.status();
  // With no input there, the one worker makes a missing dead-letter topic, or says what is wrong.
  int32_t most = 1;
  for (const auto& [name, facts] : *topics) most = std::max(most, facts.partitions);
  while (AnnounceAndWait(most)) {
    for (const std::string& input : InputsOf(draft_, **admin))
      most = std::max(most, (*admin)->CountPartitions(input).value_or(0));
  }
  return absl::OkStatus();
}

bool PartitionWatch::AnnounceAndWait(int32_t count) {
  std::unique_lock lock(mutex_);
  count_ = count;
  return !closed_.wait_for(lock, kCountEvery, [&] { return closing_; });
}

}  // namespace piste::service
