// Makes up payments and sends them.
#pragma once

#include <cstdint>
#include <string>

#include "load/client.h"

namespace load {

struct Traffic {
  int64_t count = 0;
  int64_t keys = 0;
  int64_t time_step = 0;  // Milliseconds between times, from 1970. Zero gives the present time.
  int64_t rate = 0;       // Records a second. Zero is as fast as possible.
  uint64_t seed = 1;
  bool in_turn = false;  // Pays each account once before any twice, in a scattered order.
  bool json = false;
};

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
