#include "state/agenda.h"

#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace piste::state {
namespace {

// A bucket spans about this part of its distance from the horizon.
constexpr int64_t kBucketsPerDoubling = 8;
constexpr size_t kKeptSortedEntries = 4096;

}  // namespace

void Agenda::Add(int64_t time, std::string_view key) {
  ++size_;
  if (time > horizon_) return Wait(time, key);
  overdue_.insert({time, std::string(key)});
}

bool Agenda::TakeDue(int64_t now, Entry& entry) {
  if (earliest() > now) return false;
  if (sorted_.empty() && overdue_.empty()) MoveHorizon(now);
  --size_;
  if (sorted_.empty() ||
      (!overdue_.empty() &&
       std::pair(overdue_.begin()->time, std::string_view(overdue_.begin()->key)) <
           std::pair(sorted_.back().time, KeyOf(sorted_.back())))) {
    entry = std::move(overdue_.extract(overdue_.begin()).value());
    return true;
  }
  entry.time = sorted_.back().time;
  entry.key = KeyOf(sorted_.back());
  sorted_.pop_back();
  if (!sorted_.empty()) return true;
  keys_.clear();
  if (sorted_.capacity() > kKeptSortedEntries) {
    sorted_.shrink_to_fit();
    keys_.shrink_to_fit();
  }
  return true;
}

void Agenda::Wait(int64_t time, std::string_view key) {
  const auto width = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>((time - horizon_) / kBucketsPerDoubling + 1)));
  Bucket& bucket = buckets_[time & -width];
  const size_t before = bucket.entries.bytes();
  bucket.entries.Push({.key = key, .value = {reinterpret_cast<const char*>(&time), sizeof(time)}});
  bytes_ += bucket.entries.bytes() - before;
  bucket.earliest = std::min(bucket.earliest, time);
  earliest_waiting_ = std::min(earliest_waiting_, time);
}

void Agenda::MoveHorizon(int64_t now) {
  horizon_ = now;
  for (auto bucket = buckets_.begin(); bucket != buckets_.end() && bucket->first <= now;) {
    if (bucket->second.earliest > now) {
      ++bucket;
      continue;
    }
    RecordQueue entries = std::move(bucket->second.entries);
    bucket = buckets_.erase(bucket);
    Unpack(std::move(entries));
  }
  earliest_waiting_ = internal::kNever;
  for (const auto& [start, bucket] : buckets_) {
    if (start >= earliest_waiting_) break;
    earliest_waiting_ = std::min(earliest_waiting_, bucket.earliest);
  }
  Sort();
}

void Agenda::Unpack(RecordQueue entries) {
  bytes_ -= entries.bytes();
  std::array<Record, 64> room;
  while (!entries.empty()) {
    const std::span<const Record> batch = entries.Peek(room);
    for (const Record& record : batch) {
      int64_t time = 0;
      std::memcpy(&time, record.value.data(), sizeof(time));
      if (time > horizon_) {
        Wait(time, record.key);
      } else {
        sorted_.push_back({time, 0, keys_.size(), record.key.size()});
        keys_.append(record.key);
      }
    }
    entries.Pop(batch);
  }
}

// Keys tend to begin alike. The eight bytes after that nearly always decide, without a cache miss.
void Agenda::Sort() {
  std::string_view shared = KeyOf(sorted_.front());
  for (const Sorted& entry : sorted_)
    shared = {shared.begin(), std::ranges::mismatch(shared, KeyOf(entry)).in1};
  for (Sorted& entry : sorted_) {
    const std::string_view rest = KeyOf(entry).substr(shared.size());
    for (size_t i = 0; i < sizeof(entry.abbreviation); ++i)
      entry.abbreviation =
          entry.abbreviation << 8 | (i < rest.size() ? static_cast<uint8_t>(rest[i]) : 0U);
  }
  std::ranges::sort(sorted_, [&](const Sorted& a, const Sorted& b) {
    if (a.time != b.time) return a.time > b.time;
    return a.abbreviation != b.abbreviation ? a.abbreviation > b.abbreviation : KeyOf(a) > KeyOf(b);
  });
}

}  // namespace piste::state
