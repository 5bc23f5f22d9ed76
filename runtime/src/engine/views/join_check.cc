#include "engine/views/join_check.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace piste::engine {
namespace {

// One chance in a million.
constexpr double kBitsOfProof = 20;
constexpr size_t kMostKeysOfTopic = 16'384;

}  // namespace

JoinCheck::JoinCheck(const Plan& plan, const Stream& stream)
    : hashes_(plan.key_hashes), partitions_(stream.partitions) {
  for (const ViewPlan& view : stream.views) {
    if (!view.global) topics_.try_emplace(view.name());
  }
  if (stream.stateful || !topics_.empty()) {
    for (const internal::InputWiring& input : stream.wiring.inputs)
      topics_.try_emplace(input.topic);
  }
  if (!plan.policy.checks_joins || partitions_ == 1 || topics_.size() == 1) topics_.clear();
  for (auto& [topic, evidence] : topics_) evidence.misfits.resize(hashes_.size());
}

void JoinCheck::Note(const TopicPartition& partition, std::span<const Record> records) {
  const std::lock_guard lock(mutex_);
  if (refused_) return;
  std::optional<Proof> proof;
  // It goes on after a proof, as more keys tell better which hashes these are.
  for (const Record& record : records) {
    // Some clients scatter empty keys as they do null ones.
    if (record.key.empty()) continue;
    auto clash = NoteKey(partition.topic, record.key, {partition.partition, record.offset});
    if (!proof) proof = std::move(clash);
  }
  if (!proof) proof = FindMisfit();
  if (!proof) return;
  refusal_ = Refusal(*proof);
  refused_.store(true, std::memory_order_release);
}

std::optional<JoinCheck::Proof> JoinCheck::NoteKey(const std::string& topic, std::string_view key,
                                                   Sighting seen) {
  Evidence& own = topics_.at(topic);
  for (size_t hash = 0; hash < hashes_.size(); ++hash) {
    if (own.misfits[hash]) continue;
    const int32_t expected = hashes_[hash].partition_of(key, partitions_);
    if (expected != seen.partition) own.misfits[hash] = {seen, expected};
  }
  const size_t digest = std::hash<std::string_view>()(key);
  if (own.keys.size() < kMostKeysOfTopic) own.keys.try_emplace(digest, seen);
  for (const auto& [other, evidence] : topics_) {
    const auto same = evidence.keys.find(digest);
    if (other != topic && same != evidence.keys.end() && same->second.partition != seen.partition)
      return Proof{topic, other, {seen, same->second.partition}};
  }
  return std::nullopt;
}

std::optional<JoinCheck::Proof> JoinCheck::FindMisfit() const {
  for (const auto& [other, fitting] : topics_) {
    for (size_t hash = 0; hash < hashes_.size(); ++hash) {
      if (fitting.misfits[hash] || !BeyondCoincidence(fitting)) continue;
      for (const auto& [topic, evidence] : topics_) {
        if (evidence.misfits[hash]) return Proof{topic, other, *evidence.misfits[hash]};
      }
    }
  }
  return std::nullopt;
}

bool JoinCheck::BeyondCoincidence(const Evidence& evidence) const {
  return static_cast<double>(evidence.keys.size()) * std::log2(partitions_) >= kBitsOfProof;
}

std::string JoinCheck::NameHash(const std::string& topic) const {
  const Evidence& evidence = topics_.at(topic);
  std::string names;
  for (size_t hash = 0; hash < hashes_.size(); ++hash) {
    if (!evidence.misfits[hash]) names += (names.empty() ? "" : " or ") + hashes_[hash].name;
  }
  if (names.empty()) return "no one known hash";
  return BeyondCoincidence(evidence) ? names : "perhaps " + names;
}

// It gives the key's place, since the key itself may be private.
absl::Status JoinCheck::Refusal(const Proof& proof) const {
  return absl::FailedPreconditionError(fmt::format(
      "{0} and {1} are joined, but partitioned differently: {0} by {2}, and {1} by {3}. The key "
      "at {0} partition {4} offset {5} belongs in partition {6} of {1}. Re-key one of them through "
      "a new topic, with the setting `partitioner` naming the other's hash. If their keys are "
      "placed by hand, restart with --set join.check=off",
      proof.topic, proof.other, NameHash(proof.topic), NameHash(proof.other),
      proof.key.seen.partition, proof.key.seen.offset, proof.key.expected_partition));
}

}  // namespace piste::engine
