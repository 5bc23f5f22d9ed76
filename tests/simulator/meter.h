// A processor that some seeds add to the app, with all that depends on time or fails in place:
// timers, windows, a table with a TTL, views, retries and dead letters. It publishes a trace of
// each call, which meter_model.h plays through.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <piste/app.h>

namespace piste::simulator {

inline constexpr const char* kMeter = "meter";
inline constexpr const char* kReadings = "readings";
inline constexpr const char* kTraces = "traces";
// Views, of which the second is global. Each partition has one key, which is the topic's name, and
// its value counts up.
inline constexpr const char* kRates = "rates";
inline constexpr const char* kIndex = "index";

// In milliseconds.
inline constexpr int64_t kWindow = 400;
inline constexpr int64_t kHop = 200;
inline constexpr int64_t kSessionGap = 300;
inline constexpr int64_t kGrace = 100;
inline constexpr int64_t kTtl = 700;

void WireMeter(App& app);

// An input. Whatever its action, the amount goes into the key's windows and its row with a TTL.
struct Reading {
  enum Action : char {
    kPlain = 'p',
    kAlarm = 'a',     // Sets the key's timer on the partition's clock, the amount ahead.
    kReminder = 'r',  // The same on the wall clock.
    kCancel = 'c',    // Cancels both.
    kBomb = 'b',      // Sets a timer of its own, whose call fails.
    kFail = 'f',      // These three first change all they can.
    kThrow = 't',
    kFlaky = 'u',  // Unavailable until the amount has passed, and then as kAlarm.
    kFresh = 'v',  // The views must have reached the amount.
  };

  static std::optional<Reading> Parse(const std::string& text);
  std::string ToString() const { return static_cast<char>(action) + std::to_string(amount); }

  Action action = kPlain;
  int64_t amount = 0;
};

std::string BombKey(int64_t offset);

// What the meter publishes for a call.
struct Trace {
  static std::optional<Trace> Parse(const std::string& text);
  std::string ToString() const;

  int32_t partition = 0;
  int64_t number = 0;  // From 1, in the order of the calls.
  std::string source;  // The input topic, or the name of what fell due.
  std::string key;
  int64_t clock = 0;
  int64_t wall = 0;
  // For a record, its row with a TTL before the call. For a Due, its value.
  int64_t value = 0;
  // For a record.
  int64_t offset = 0;
  int64_t rate = 0;
  int64_t index = 0;
  size_t timers = 0;
  // For a Due.
  int64_t start = 0;
  int64_t end = 0;
  bool late = false;
};

}  // namespace piste::simulator
