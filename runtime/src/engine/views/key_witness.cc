#include "engine/views/key_witness.h"
#include <algorithm>
#include <array>
#include <utility>
#include "engine/sharing/crew.h"
#include "state/row_arena.h"

namespace piste::engine {
namespace {

constexpr size_t kFirstRecords = 2048;
constexpr size_t kRecordsAhead = 256;
// After the first records, for a producer that goes wrong later.
constexpr size_t kRecordsBetweenSamples = 32'768;
constexpr size_t kBatchesBetweenSamples = kRecordsBetweenSamples / state::kBatchSize;
constexpr size_t kRecordsInSample = 8;

}  // namespace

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
