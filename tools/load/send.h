// Sends made-up payments.
#pragma once

#include <cstdint>
#include <string>

#include "load/client.h"
#include "load/source.h"

namespace load {

// Returns how many payments were delivered: fewer than asked for after SIGTERM or SIGINT.
int64_t Send(const std::string& topic, const Traffic& traffic);

struct Latency {
  Seconds p50;
  Seconds p99;
  Seconds max;
};

// Sends to an empty `input`, and times each payment from just before it is sent until its balance
// is read, committed, from `output`. The first `warm_up` payments are not counted.
Latency MeasureLatency(const std::string& input, const std::string& output, const Traffic& traffic,
                       int64_t warm_up, Seconds patience);

}  // namespace load
