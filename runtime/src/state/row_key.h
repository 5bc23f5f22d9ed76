#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace piste::state {

// A key in 23 bytes, so that with a flag byte and a small message a row is one cache line. Keys of
// up to 22 bytes are held in place.
class RowKey {
 public:
  explicit RowKey(std::string_view key) {
    if (key.size() <= kInPlace) {
      size_ = static_cast<uint8_t>(key.size());
      key.copy(bytes_.data(), key.size());
      return;
    }
    char* copy = new char[key.size()];
    key.copy(copy, key.size());
    const Remote remote{copy, key.size()};
    std::memcpy(bytes_.data(), &remote, sizeof(remote));
  }
  RowKey(const RowKey&) = delete;
  RowKey& operator=(const RowKey&) = delete;
  ~RowKey() {
    if (size_ == kRemote) delete[] view().data();
  }

  std::string_view view() const {
    if (size_ != kRemote) return {bytes_.data(), size_};
    Remote remote;
    std::memcpy(&remote, bytes_.data(), sizeof(remote));
    return {remote.data, remote.size};
  }

 private:
  struct Remote {
    const char* data;
    size_t size;
  };
  static constexpr size_t kInPlace = 22;
  static constexpr uint8_t kRemote = 255;

  std::array<char, kInPlace> bytes_;
  uint8_t size_ = kRemote;
};

}  // namespace piste::state
