#include "disk/sorted_rows.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace piste::disk {
namespace {

constexpr size_t kDigitBytes = 4;
constexpr size_t kFewEntries = 8;
constexpr size_t kReadAhead = 8;
// A size is one byte, or this one and four more.
constexpr uint8_t kLongSize = 255;

char* PutSize(char* out, uint32_t size) {
  *out++ = static_cast<char>(std::min<uint32_t>(size, kLongSize));
  if (size < kLongSize) return out;
  std::memcpy(out, &size, sizeof(size));
  return out + sizeof(size);
}

uint32_t TakeSize(const char*& in) {
  uint32_t size = static_cast<uint8_t>(*in++);
  if (size < kLongSize) return size;
  std::memcpy(&size, in, sizeof(size));
  in += sizeof(size);
  return size;
}

// No row grows by more than a long size, and only a long row grows.
size_t RoomFor(const state::RecordQueue& rows) { return rows.bytes() + rows.bytes() / 32; }

char* PutRow(char* out, const state::Record& row) {
  out = PutSize(out, row.key.size());
  out = PutSize(out, state::IsNull(row.value) ? 0 : row.value.size() + 1);
  return std::ranges::copy(row.value, std::ranges::copy(row.key, out).out).out;
}

uint64_t Digit(std::string_view key, size_t depth) {
  uint64_t digit = 0;
  for (size_t i = depth; i < depth + kDigitBytes; ++i) {
    digit = digit << 8 | (i < key.size() ? static_cast<uint8_t>(key[i]) : 0);
  }
  return digit;
}

uint32_t OffsetOf(uint64_t entry) { return static_cast<uint32_t>(entry); }

}  // namespace

SortedRows::SortedRows(state::RecordQueue rows)
    : bytes_(std::make_unique_for_overwrite<char[]>(RoomFor(rows))) {
  char* out = bytes_.get();
  size_t count = 0;
  for (std::array<state::Record, 64> room; !rows.empty();) {
    const std::span<const state::Record> some = rows.Peek(room);
    for (const state::Record& row : some) out = PutRow(out, row);
    count += some.size();
    rows.Pop(some);
  }
  order_.resize(count);
  Entry next = 0;
  for (Entry& entry : order_) {
    entry = next;
    const Row row = RowOf(entry);
    next = row.key.data() + row.key.size() + row.value.size() - bytes_.get();
  }
  Sort(order_, 0);
}

SortedRows::Row SortedRows::operator[](size_t index) const {
  if (index + kReadAhead < size()) {
    __builtin_prefetch(bytes_.get() + OffsetOf(order_[index + kReadAhead]));
  }
  return RowOf(order_[index]);
}

SortedRows::Row SortedRows::RowOf(Entry entry) const {
  const char* in = bytes_.get() + OffsetOf(entry);
  const uint32_t key = TakeSize(in);
  const uint32_t value = TakeSize(in);
  return {{in, key}, value == 0 ? std::string_view() : std::string_view(in + key, value - 1)};
}

size_t SortedRows::SharedLength(std::span<const Entry> entries, size_t depth) const {
  std::string_view shared = RowOf(entries.front()).key;
  for (const Entry entry : entries) {
    if (shared.size() <= depth) return depth;
    const std::string_view key = RowOf(entry).key;
    if (key.starts_with(shared)) continue;
    shared = {shared.begin(), std::ranges::mismatch(shared, key).in1};
  }
  return std::max(depth, shared.size());
}

void SortedRows::Sort(std::span<Entry> entries, size_t depth) {
  const auto key_of = [this](Entry entry) { return RowOf(entry).key; };
  const auto has_ended = [&](Entry entry) { return key_of(entry).size() <= depth; };
  if (entries.size() <= kFewEntries || std::ranges::all_of(entries, has_ended)) {
    std::ranges::sort(entries, {}, key_of);
    return;
  }
  depth = SharedLength(entries, depth);
  for (Entry& entry : entries) entry = Digit(key_of(entry), depth) << 32 | OffsetOf(entry);
  std::ranges::sort(entries);
  for (auto tie = entries.begin(); tie != entries.end();) {
    const auto differs = [&](Entry entry) { return entry >> 32 != *tie >> 32; };
    const auto end = std::find_if(tie, entries.end(), differs);
    if (end - tie > 1) Sort({tie, end}, depth + kDigitBytes);
    tie = end;
  }
}

}  // namespace piste::disk
