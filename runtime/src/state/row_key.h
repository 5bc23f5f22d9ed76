#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace piste::state {

// A key at the end of a row. It is held in the bytes that follow this object if they have room for
// it, and on the heap if not.
class RowKey {
  struct [[gnu::packed]] Remote {
    const char* data;
    uint32_t size;
  };

 public:
  static constexpr size_t kLeastRoom = sizeof(Remote);
  static constexpr size_t kMostRoom = 128;

  RowKey(std::string_view key, size_t room) {
    if (key.size() <= room && key.size() <= kMostRoom) {
      size_ = static_cast<uint8_t>(key.size());
      key.copy(bytes(), key.size());
      return;
    }
    char* copy = new char[key.size()];
    key.copy(copy, key.size());
    const Remote remote{copy, static_cast<uint32_t>(key.size())};
    std::memcpy(bytes(), &remote, sizeof(remote));
  }
  RowKey(const RowKey&) = delete;
  RowKey& operator=(const RowKey&) = delete;
  ~RowKey() {
    if (size_ == kRemote) delete[] view().data();
  }

  std::string_view view() const {
    if (size_ != kRemote) return {bytes(), size_};
    Remote remote;
    std::memcpy(&remote, bytes(), sizeof(remote));
    return {remote.data, remote.size};
  }

  size_t heap_bytes() const { return size_ == kRemote ? view().size() : 0; }

  // memcmp's wide loads would reach into the next row, which has not been prefetched.
  bool operator==(std::string_view other) const {
    const std::string_view own = view();
    if (own.size() != other.size()) return false;
    if (own.size() < kWord) return std::ranges::mismatch(own, other).in1 == own.end();
    const auto same_word = [&](size_t at) { return std::memcmp(&own[at], &other[at], kWord) == 0; };
    for (size_t at = 0; at + kWord < own.size(); at += kWord) {
      if (!same_word(at)) return false;
    }
    return same_word(own.size() - kWord);
  }

 private:
  static constexpr size_t kWord = 8;
  static constexpr uint8_t kRemote = 255;

  char* bytes() const { return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(this + 1)); }

  uint8_t size_ = kRemote;
};

}  // namespace piste::state
