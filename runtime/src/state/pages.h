#pragma once

#include <cstddef>
#include <memory>

namespace piste::state {

// Zeroed memory at a fixed address. A large block is resident only where it has been touched, and
// asks for huge pages, since a table's random reads would otherwise miss the TLB too.
class Pages {
 public:
  Pages(size_t bytes, size_t alignment);

  std::byte* data() const { return memory_.get(); }
  // The contents from `offset` on are no longer needed, and need not stay resident.
  void ReleaseFrom(size_t offset);

 private:
  struct Release {
    size_t bytes;
    size_t alignment;
    void operator()(std::byte* memory) const;
  };

  std::unique_ptr<std::byte, Release> memory_;
};

}  // namespace piste::state
