// What App::Observe is shown: the same that /metrics is made of.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string_view>

namespace piste {

struct Observation {
  enum Kind {
    // `count` records have been processed since the last such one. Up to ten a second.
    kProcessed,
    // The partition's lag has changed to `count`. It is measured once a second.
    kLag,
    // A worker has committed `count` bytes for its partitions. `time` is the commit's.
    kCheckpoint,
    // The partition is running, `time` after the worker first claimed it.
    kTakeover,
    // The part of that time that went on its state, of `count` rows.
    kRestore,
    // The `time` that a sampled record has spent in one phase. It stands for `count` records.
    kDecode,
    kHandle,
    kEncode,
    kPublish,
  };

  Kind kind;
  // Empty and -1 for a checkpoint. The view holds until the observer returns.
  std::string_view processor;
  int32_t partition = -1;
  uint64_t count = 0;
  absl::Duration time;
};

}  // namespace piste
