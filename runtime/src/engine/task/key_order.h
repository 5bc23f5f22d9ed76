#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>

#include <cstdint>
#include <deque>
#include <map>
#include <string_view>

#include "engine/task/inputs.h"

namespace piste::engine {

// A record that has been taken from its input, and what its call has come to.
struct Job {
  uint64_t number;  // Its place in the merged inputs.
  Inputs::Input* input;
  RecordQueue storage;
  Record record;
  Job* next_of_key = nullptr;
  bool redriven = false;
  bool left_out = false;  // Of a replay: it gets no call.

  Duration backoff{};
  bool finished = false;
  absl::Status status;
  Transaction outputs;
  size_t bytes = 0;
};

// The records that a concurrent processor has in hand, oldest first, and which of them may be
// called: one that has no unfinished record of its key before it. Null keys wait for nothing.
class KeyOrder {
 public:
  // Counts the jobs' memory in `held_bytes`.
  explicit KeyOrder(size_t& held_bytes) : held_bytes_(held_bytes) {}
  KeyOrder(const KeyOrder&) = delete;
  KeyOrder& operator=(const KeyOrder&) = delete;
  ~KeyOrder();

  // Copies the record.
  Job& Add(Inputs::Input& input, const Record& record);
  // The oldest job that may be called, if its number is below `limit`.
  Job* TakeReady(uint64_t limit);
  // Lets the next record of its key go.
  void Finish(Job& job);
  // Null unless the oldest job is finished.
  Job* finished_front() {
    return !jobs_.empty() && jobs_.front().finished ? &jobs_.front() : nullptr;
  }
  void PopFront();

  uint64_t first_number() const { return added_ - jobs_.size(); }
  size_t size() const { return jobs_.size(); }

 private:
  void Charge(Job& job, size_t bytes);

  size_t& held_bytes_;
  uint64_t added_ = 0;
  std::deque<Job> jobs_;
  std::map<uint64_t, Job*> ready_;
  // The key's bytes are those of the job.
  absl::flat_hash_map<std::string_view, Job*> last_of_key_;
};

}  // namespace piste::engine
