#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include <set>
#include <string>
#include <string_view>

#include <vector>

#include <piste/internal/stamped.h>

#include "state/record_queue.h"

namespace piste::state {

// Keys, each with a time, that come out in the order of time and key. They wait unsorted in a few
// hundred buckets, which are the wider the further off they are, so what a key costs does not
// depend on how many there are.
class Agenda {
 public:
  struct Entry {
    int64_t time;
    std::string key;

    auto operator<=>(const Entry&) const = default;
  };

  void Add(int64_t time, std::string_view key);
  // Takes the first entry, if its time is at most `now`.
  bool TakeDue(int64_t now, Entry& entry);

  int64_t earliest() const {
    if (!overdue_.empty()) return std::min(overdue_.begin()->time, earliest_sorted());
    return earliest_sorted();
  }
  size_t size() const { return size_; }
  size_t bytes() const { return bytes_ + sorted_.capacity() * sizeof(Sorted) + keys_.capacity(); }

 private:
  struct Bucket {
    RecordQueue entries;
    int64_t earliest = internal::kNever;
  };
  struct Sorted {
    int64_t time;
    uint64_t abbreviation;
    size_t key_begin;
    size_t key_size;
  };

  int64_t earliest_sorted() const {
    return sorted_.empty() ? earliest_waiting_ : sorted_.back().time;
  }
  std::string_view KeyOf(const Sorted& entry) const {
    return std::string_view(keys_).substr(entry.key_begin, entry.key_size);
  }
  void Wait(int64_t time, std::string_view key);
  void MoveHorizon(int64_t now);
  void Unpack(RecordQueue entries);
  void Sort();

  size_t size_ = 0;
  // Later entries wait in buckets, and the others are sorted.
  int64_t horizon_ = -1;
  std::map<int64_t, Bucket> buckets_;  // By the start of their span.
  int64_t earliest_waiting_ = internal::kNever;
  size_t bytes_ = 0;

  std::vector<Sorted> sorted_;  // The first is at the back.
  std::string keys_;
  std::multiset<Entry> overdue_;  // Those that were added behind the horizon.
};

}  // namespace piste::state
