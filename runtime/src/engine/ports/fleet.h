// What an app's processes know of each other.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace piste::engine {

struct PartitionId {
  std::string processor;
  int32_t number;

  auto operator<=>(const PartitionId&) const = default;
  std::string ToString() const { return processor + "/" + std::to_string(number); }
};

// How far a process has got with its copy of a partition's state.
enum class Warmth { kCold, kCached, kWarming, kWarm };

// What a process announces.
struct Member {
  std::string host;
  int32_t pid = 0;
  int32_t workers = 1;
  // The processors that it runs, with their partition counts.
  std::map<std::string, int32_t> processors;
  // From --partition: it insists on these, and takes no others.
  std::set<int32_t> pinned;
  // Those that are warming or warm.
  std::map<PartitionId, Warmth> copies;
  // Its local cache has these from the process before it, and it has not opened them yet.
  std::set<PartitionId> cached;
  // It is to be given nothing, and relieved of what it holds.
  bool leaving = false;
  // It has no memory to spare for standbys.
  bool full = false;
  // A command wants these, so all others are to step aside.
  std::set<PartitionId> borrowed;
  // HOST:PORT, if it serves HTTP.
  std::string http;

  bool operator==(const Member&) const = default;
  bool Runs(const PartitionId& partition) const;
  // The partitions of its copies.
  std::set<PartitionId> Copied() const;
  // For a partition that it runs. It never changes, so state need not move between threads.
  int32_t WorkerOf(const PartitionId& partition) const;
};

// As JSON. docs/formats.md is the reference.
std::string EncodeMember(const Member& member);
// Gives nothing for what piste did not write.
std::optional<Member> DecodeMember(const std::string& json);

struct Seat {
  static Seat HeldBy(std::string member, const std::string& host, int32_t pid);

  // 0 while another process holds the seat. Otherwise it differs for each time that we win it.
  uint64_t tenure = 0;
  // The holder's name in the fleet, if it gave one.
  std::string member;
  // Who another holder is, in words.
  std::string holder;

  bool operator==(const Seat&) const = default;
};

struct Fleet {
  // Our own name. It is among the members only while the rest is a full and recent picture.
  std::string self;
  std::map<std::string, Member> members;
  // The seats that are taken, of the processors that we have announced.
  std::map<PartitionId, Seat> seats;

  bool operator==(const Fleet&) const = default;
  bool IsBorrowed(const PartitionId& partition) const;
};

}  // namespace piste::engine
