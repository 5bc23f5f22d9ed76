#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

namespace piste::host {

// Owns a file descriptor, or the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  bool is_open() const { return number_ >= 0; }
  int get() const { return number_; }

  // Empty if it cannot be read.
  std::string ReadStart(size_t most_bytes) const {
    std::string text(most_bytes, '\0');
    text.resize(std::max<ssize_t>(pread(number_, text.data(), text.size(), 0), 0));
    return text;
  }

  // In one call. If it gives false, errno says why.
  bool WriteWhole(std::string_view text) const {
    errno = ENOSPC;  // A short write sets none.
    return write(number_, text.data(), text.size()) == std::ssize(text);
  }

 private:
  int number_;
};

}  // namespace piste::host
