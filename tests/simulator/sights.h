// What a run must see come about, beside the faults that hit.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>

namespace piste::simulator {

// How often each has.
using Tally = std::map<std::string_view, uint64_t>;

inline constexpr std::string_view kTwoOwners = "two owners at work on a partition";
inline constexpr std::string_view kLateLanding = "a request lands after it was given up";
inline constexpr std::string_view kSliceCut = "a slice is cut short";
inline constexpr std::string_view kCallUndone = "a failed call is undone";
inline constexpr std::string_view kLargeRow = "an input makes a row of several pieces";
inline constexpr std::string_view kAbortedInput = "an input transaction is aborted";
inline constexpr std::string_view kEndReached = "a process exits at the end of the input";
inline constexpr std::string_view kSessionEnded = "a dead process's session is ended at once";
inline constexpr std::string_view kJoin = "a machine joins a fleet at work";
inline constexpr std::string_view kPlannedMove = "a process that stays gives up a partition";
inline constexpr std::string_view kWorkersAtOnce = "several workers of a process are at work";
inline constexpr std::string_view kWarmTakeover = "a warm standby takes over";
inline constexpr std::string_view kCacheUsed = "a partition runs on rows from the cache";
inline constexpr std::string_view kSpilledRowRead = "a row that has spilled is read back";
inline constexpr std::string_view kSpilledTableScanned = "a table that has spilled is scanned";
inline constexpr std::string_view kStalled = "processing waits for rows to spill";
inline constexpr std::string_view kFull = "a calm fleet has a process with no room for standbys";
inline constexpr std::string_view kEvenFleet = "a calm fleet has several sharers, and is even";
inline constexpr std::string_view kWarmStandby = "a calm fleet has a warm standby";
inline constexpr std::string_view kPinnedBesideSharers = "a calm fleet is partly pinned";
inline constexpr std::string_view kQuietRestart = "a restart pauses only what it moves";
inline constexpr std::string_view kTimerFired = "a timer fires";
inline constexpr std::string_view kWindowClosed = "a window closes";
inline constexpr std::string_view kLateWindow = "a late window closes";
inline constexpr std::string_view kRowExpired = "a row's TTL runs out";
inline constexpr std::string_view kDeadLetter = "a call ends in a dead letter";
inline constexpr std::string_view kFreshView = "a view must show its last value";
inline constexpr std::string_view kEpochRefused = "the database refuses a stale owner";
inline constexpr std::array kSights{
    kTwoOwners,     kLateLanding,  kSliceCut,     kCallUndone,     kLargeRow,
    kAbortedInput,  kEndReached,   kSessionEnded, kJoin,           kPlannedMove,
    kWorkersAtOnce, kWarmTakeover, kCacheUsed,    kSpilledRowRead, kSpilledTableScanned,
    kStalled,       kFull,         kEvenFleet,    kWarmStandby,    kPinnedBesideSharers,
    kQuietRestart,  kTimerFired,   kWindowClosed, kLateWindow,     kRowExpired,
    kDeadLetter,    kFreshView,    kEpochRefused};

// Those that are known by what a process logs.
struct Remark {
  std::string_view name;
  std::string_view words;
};

inline constexpr auto kRemarks = std::to_array<Remark>({
    {"a stale cache is dropped", "damaged (the journal app.ledger.journal is refused: it holds"},
    {"a standby's stale cache is dropped", "damaged (it holds"},
    {"a foreign cache is dropped", "damaged (it is not the one that was read before"},
    {"a cache from a longer journal is dropped", "has become shorter"},
    {"a damaged cache is dropped", "damaged (the cache is damaged"},
    {"a cache is no longer written", "cannot spill: the disk is full"},
    {"a cache is done without", "cannot spill: the disk cannot be opened"},
    {"a call is tried again", "as planned. Trying again"},
    {"tables outgrow the memory, and cannot spill", "outgrow the setting"},
});

}  // namespace piste::simulator
