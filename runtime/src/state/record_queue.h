#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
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
  RecordQueue() = default;
  RecordQueue(RecordQueue&& other) noexcept { *this = std::move(other); }
  RecordQueue& operator=(RecordQueue&& other) noexcept {
    chunks_ = std::exchange(other.chunks_, {});
    bytes_ = std::exchange(other.bytes_, 0);
    return *this;
  }

  bool empty() const { return bytes_ == 0; }
  size_t bytes() const { return bytes_; }

  void Push(const Record& record) {
    char* out = Extend(PackedSize(record));
    if (IsBrief(record)) {
      *out++ = static_cast<char>(SizeOf(record.key));
      *out++ = static_cast<char>(SizeOf(record.value));
    } else {
      *out++ = static_cast<char>(kFull);
      const FullHead head{record.offset, record.timestamp_ms, SizeOf(record.key),
                          SizeOf(record.value), SizeOf(record.packed_headers)};
      out = Put(out, &head, sizeof(head));
      out = Put(out, record.packed_headers.data(), record.packed_headers.size());
    }
    out = Put(out, record.key.data(), record.key.size());
    Put(out, record.value.data(), record.value.size());
  }

  // Shows the first records in `room`, at least one unless the queue is empty. They are valid until
  // they are popped.
  std::span<const Record> Peek(std::span<Record> room) const;

  // Takes away `records`, which must be the start of what Peek showed.
  void Pop(std::span<const Record> records);
  // Takes away the last records, back to when it had so many bytes.
  void Truncate(size_t bytes);

 private:
  // A record begins with the two bytes of its sizes, as most outputs and rows can, or with kFull
  // and a FullHead. Each size is one more than the number of bytes, and 0 for null.
  static constexpr uint8_t kFull = 255;
  struct [[gnu::packed]] FullHead {
    int64_t offset;
    int64_t timestamp_ms;
    uint32_t key;
    uint32_t value;
    uint32_t headers;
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
  static bool IsBrief(const Record& record) {
    return record.offset == internal::kNoOffset && record.timestamp_ms == internal::kNoTimestamp &&
           record.packed_headers.empty() && record.key.size() + 1 < kFull &&
           record.value.size() < kFull;
  }
  static size_t PackedSize(const Record& record) {
    return record.key.size() + record.value.size() +
           (IsBrief(record) ? 2 : 1 + sizeof(FullHead) + record.packed_headers.size());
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
// Takes the first header's name and value from `packed`, which is not empty.
std::pair<std::string_view, std::string_view> TakeHeader(std::string_view& packed);
// The value of the last header of that name. Null if there is none.
std::string_view LastHeader(std::string_view packed, std::string_view name);

}  // namespace piste::state
