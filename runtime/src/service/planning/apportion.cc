#include <algorithm>

#include "errors.h"
#include "service/planning/blueprint.h"

namespace piste::service {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kLeastMemory = 96 * kMiB;
// The program itself, and each worker's Kafka clients with their queues.
constexpr size_t kProcessBytes = 20 * kMiB;
constexpr size_t kWorkerBytes = 8 * kMiB;
constexpr size_t kMostInboxBytes = 16 * kMiB;

}  // namespace

size_t DefaultMemory(size_t limit) { return std::max(limit / 3 * 2, kLeastMemory); }

absl::Status Apportion(const Settings& settings, size_t limit, engine::Policy& policy) {
  const auto workers = static_cast<size_t>(policy.workers);
  const size_t memory = settings.memory_bytes != 0 ? settings.memory_bytes : DefaultMemory(limit);
  if (!settings.buffer_given)
    policy.buffer_bytes = std::min(policy.buffer_bytes, memory / 20 / workers);
  policy.inbox_bytes = std::min(kMostInboxBytes, memory / 32 / workers);
  policy.cache_bytes = settings.cache ? std::min(memory / 7, 1024 * kMiB) : 0;

  // One checkpoint is being filled, one is being sent, and the producer holds a part of that again.
  const size_t worker = kWorkerBytes + policy.buffer_bytes * 5 / 2 + 2 * policy.inbox_bytes;
  const size_t rest = kProcessBytes + workers * worker + policy.cache_bytes;
  if (rest + memory / 16 > memory) {
    return absl::InvalidArgumentError(fmt::format(
        "`memory` is {} MiB, and the buffers of {} threads alone would take {} MiB. Raise it, or "
        "lower --threads or checkpoint.buffer",
        memory / kMiB, workers, rest / kMiB));
  }
  policy.table_bytes = memory - rest;
  return absl::OkStatus();
}

}  // namespace piste::service
