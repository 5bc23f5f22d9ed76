#include "engine/task/key_order.h"

namespace piste::engine {
namespace {

// A queue takes so much, however little it holds.
constexpr size_t kQueueBytes = 1024;

}  // namespace

KeyOrder::~KeyOrder() {
  while (!jobs_.empty()) PopFront();
}

Job& KeyOrder::Add(Inputs::Input& input, const Record& record) {
  Job& job = jobs_.emplace_back(Job{.number = added_++, .input = &input});
  job.storage.Push(record);
  job.storage.Peek({&job.record, 1});
  Charge(job, job.storage.bytes());
  const auto earlier = IsNull(record.key) ? last_of_key_.end() : last_of_key_.find(record.key);
  if (earlier == last_of_key_.end()) {
    ready_[job.number] = &job;
  } else {
    earlier->second->next_of_key = &job;
    last_of_key_.erase(earlier);
  }
  if (!IsNull(record.key)) last_of_key_[job.record.key] = &job;
  return job;
}

Job* KeyOrder::TakeReady(uint64_t limit) {
  if (ready_.empty() || ready_.begin()->first >= limit) return nullptr;
  return ready_.extract(ready_.begin()).mapped();
}

void KeyOrder::Finish(Job& job) {
  job.finished = true;
  for (const Write& write : job.outputs) Charge(job, write.records.bytes());
  if (job.next_of_key != nullptr) {
    ready_[job.next_of_key->number] = job.next_of_key;
  } else if (!IsNull(job.record.key)) {
    last_of_key_.erase(job.record.key);
  }
}

void KeyOrder::PopFront() {
  held_bytes_ -= jobs_.front().bytes;
  jobs_.pop_front();
}

void KeyOrder::Charge(Job& job, size_t bytes) {
  job.bytes += kQueueBytes + bytes;
  held_bytes_ += kQueueBytes + bytes;
}

}  // namespace piste::engine
