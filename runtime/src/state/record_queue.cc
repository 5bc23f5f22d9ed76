#include "state/record_queue.h"

#include <algorithm>

namespace piste::state {
namespace {

constexpr size_t kSmallestChunk = size_t{1} << 10;
constexpr size_t kLargestChunk = size_t{64} << 10;
constexpr size_t kReadAhead = 1024;

template <class T>
T TakeFixed(const char*& in) {
  T value;
  std::memcpy(&value, in, sizeof(T));
  in += sizeof(T);
  return value;
}

std::string_view TakeBytes(const char*& in, size_t size_plus_one) {
  if (size_plus_one == 0) return {};
  const std::string_view bytes(in, size_plus_one - 1);
  in += bytes.size();
  return bytes;
}

}  // namespace

std::span<const Record> RecordQueue::Peek(std::span<Record> room) const {
  if (empty()) return {};
  const Chunk& chunk = chunks_.front();
  const char* in = chunk.data.get() + chunk.begin;
  const char* const end = chunk.data.get() + chunk.end;
  size_t count = 0;
  while (in != end && count < room.size()) {
    Record& record = room[count++];
    // Each record's place depends on the one before, and the chunk may be in another core's cache.
    __builtin_prefetch(in + kReadAhead);
    __builtin_prefetch(in + kReadAhead + 64);
    if (const auto key = TakeFixed<uint8_t>(in); key != kFull) {
      const auto value = TakeFixed<uint8_t>(in);
      record = {.key = TakeBytes(in, key), .value = TakeBytes(in, value)};
      continue;
    }
    const auto head = TakeFixed<FullHead>(in);
    record.packed_headers = TakeBytes(in, head.headers);
    record.key = TakeBytes(in, head.key);
    record.value = TakeBytes(in, head.value);
    record.offset = head.offset;
    record.timestamp_ms = head.timestamp_ms;
  }
  return room.first(count);
}

void RecordQueue::Pop(std::span<const Record> records) {
  if (records.empty()) return;
  size_t size = 0;
  for (const Record& record : records) size += PackedSize(record);
  bytes_ -= size;
  Chunk& chunk = chunks_.front();
  chunk.begin += size;
  if (chunk.begin == chunk.end) chunks_.pop_front();
}

void RecordQueue::Truncate(size_t bytes) {
  while (bytes_ > bytes) {
    Chunk& chunk = chunks_.back();
    const size_t cut = std::min(bytes_ - bytes, chunk.end - chunk.begin);
    bytes_ -= cut;
    chunk.end -= cut;
    if (chunk.begin == chunk.end) chunks_.pop_back();
  }
}

void RecordQueue::AddChunk(size_t at_least) {
  const size_t usual = std::clamp(4 * bytes_, kSmallestChunk, kLargestChunk);
  // A large record gets an exact fit, since the rest of its chunk would often go unused.
  const size_t capacity =
      at_least > usual / 8 && usual == kLargestChunk ? at_least : std::max(usual, at_least);
  chunks_.push_back({std::make_unique_for_overwrite<char[]>(capacity), capacity});
}

void PackHeader(std::string_view name, std::string_view value, std::string& packed) {
  for (const std::string_view part : {name, value}) {
    const auto size_plus_one = static_cast<uint32_t>(IsNull(part) ? 0 : part.size() + 1);
    packed.append(reinterpret_cast<const char*>(&size_plus_one), sizeof(size_plus_one));
    packed.append(part);
  }
}

void PackHeaders(const std::vector<Header>& headers, std::string& packed) {
  for (const Header& header : headers) {
    PackHeader(header.name, header.value ? *header.value : std::string_view(), packed);
  }
}

std::vector<Header> UnpackHeaders(std::string_view packed) {
  std::vector<Header> headers;
  while (!packed.empty()) {
    const auto [name, value] = TakeHeader(packed);
    Header& header = headers.emplace_back(Header{std::string(name)});
    if (!IsNull(value)) header.value = value;
  }
  return headers;
}

std::pair<std::string_view, std::string_view> TakeHeader(std::string_view& packed) {
  const char* in = packed.data();
  const std::string_view name = TakeBytes(in, TakeFixed<uint32_t>(in));
  const std::string_view value = TakeBytes(in, TakeFixed<uint32_t>(in));
  packed.remove_prefix(in - packed.data());
  return {name, value};
}

std::string_view LastHeader(std::string_view packed, std::string_view name) {
  std::string_view found;
  while (!packed.empty()) {
    if (const auto header = TakeHeader(packed); header.first == name) found = header.second;
  }
  return found;
}

}  // namespace piste::state
