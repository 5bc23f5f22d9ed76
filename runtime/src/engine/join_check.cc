#include "engine/join_check.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "engine/crew.h"

namespace piste::engine {
namespace {

// One chance in a million.
constexpr double kBitsOfProof = 20;
constexpr size_t kMostKeysOfTopic = 16'384;

constexpr size_t kFirstRecords = 2048;
constexpr size_t kRecordsAhead = 256;
// After the first records, for a producer that goes wrong later.
constexpr uint32_t kBatchesBetweenSamples = 1024;
constexpr size_t kRecordsInSample = 8;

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

KeyWitness::KeyWitness(const World& world, const std::string& processor, TopicPartition partition)
    : check_(world.crew.JoinCheckOf(processor)),
      partition_(std::move(partition)),
      allowance_(kFirstRecords) {
  if (check_ != nullptr && !check_->Covers(partition_.topic)) check_ = nullptr;
}

bool KeyWitness::Due() {
  if (check_ == nullptr) return false;
  if (allowance_ == 0 && ++batches_passed_ % kBatchesBetweenSamples == 0)
    allowance_ = kRecordsInSample;
  return allowance_ > 0;
}

void KeyWitness::Show(const RecordQueue& queue) {
  std::array<Record, kRecordsAhead> room;
  Show(queue.Peek(room));
}

void KeyWitness::Show(std::span<const Record> records) {
  records = {std::ranges::lower_bound(records, next_offset_, {}, &Record::offset), records.end()};
  records = records.first(std::min(records.size(), allowance_));
  if (records.empty()) return;
  allowance_ -= records.size();
  next_offset_ = records.back().offset + 1;
  check_->Note(partition_, records);
}

}  // namespace piste::engine
