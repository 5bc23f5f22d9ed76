#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <piste/context.h>
#include <piste/internal/record.h>

namespace piste::state {

using internal::IsNull;
using internal::Record;

// Records packed end to end in a few large chunks: every record waits in one of these, on its way
// in and on its way out, without an allocation of its own. Chunks are freed as they are popped.
class RecordQueue {
 public:
  bool empty() const { return bytes_ == 0; }
  size_t bytes() const { return bytes_; }

  void Push(const Record& record) {
    const Sizes sizes{.key = SizeOf(record.key),
                      .has_details = HasDetails(record),
                      .value = SizeOf(record.value)};
    char* out = Extend(PackedSize(record));
    out = Put(out, &sizes, sizeof(sizes));
    out = Put(out, record.key.data(), record.key.size());
    out = Put(out, record.value.data(), record.value.size());
    if (!sizes.has_details) return;
    const Details details{record.offset, record.timestamp_ms, record.packed_headers.size()};
    out = Put(out, &details, sizeof(details));
    Put(out, record.packed_headers.data(), record.packed_headers.size());
  }

  // Shows the first records in `room`, at least one unless the queue is empty. They are valid until
  // they are popped.
  std::span<const Record> Peek(std::span<Record> room) const;

  // Takes away `records`, which must be the start of what Peek showed.
  void Pop(std::span<const Record> records);

 private:
  // Each size is one more than the number of bytes, and 0 for null.
  struct Sizes {
    uint32_t key : 31;
    uint32_t has_details : 1;
    uint32_t value;
  };
  // Most outputs and all rows have none.
  struct Details {
    int64_t offset;
    int64_t timestamp_ms;
    uint64_t header_bytes;
  };
  struct Chunk {
    std::unique_ptr<char[]> data;
    size_t capacity;
    size_t begin = 0;
    size_t end = 0;
  };

  static uint32_t SizeOf(std::string_view bytes) {
    return IsNull(bytes) ? 0 : static_cast<uint32_t>(bytes.size() + 1);
  }
  static bool HasDetails(const Record& record) {
    return record.offset != internal::kNoOffset || record.timestamp_ms != internal::kNoTimestamp ||
           !record.packed_headers.empty();
  }
  static size_t PackedSize(const Record& record) {
    return sizeof(Sizes) + record.key.size() + record.value.size() +
           (HasDetails(record) ? sizeof(Details) + record.packed_headers.size() : 0);
  }
  static char* Put(char* out, const void* bytes, size_t size) {
    if (size != 0) std::memcpy(out, bytes, size);
    return out + size;
  }

  char* Extend(size_t size) {
    if (chunks_.empty() || chunks_.back().capacity - chunks_.back().end < size) AddChunk(size);
    Chunk& chunk = chunks_.back();
    bytes_ += size;
    chunk.end += size;
    return chunk.data.get() + chunk.end - size;
  }
  void AddChunk(size_t at_least);

  std::list<Chunk> chunks_;
  size_t bytes_ = 0;
};

// Headers travel as one run of bytes, Record::packed_headers.
void PackHeader(std::string_view name, std::string_view value, std::string& packed);
void PackHeaders(const std::vector<Header>& headers, std::string& packed);
std::vector<Header> UnpackHeaders(std::string_view packed);

}  // namespace piste::state
