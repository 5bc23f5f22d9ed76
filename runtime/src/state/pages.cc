#include "state/pages.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace piste::state {
namespace {

constexpr size_t kMappedFrom = size_t{256} << 10;

std::byte* Allocate(size_t bytes, size_t alignment) {
  if (bytes < kMappedFrom) {
    void* memory = ::operator new(bytes, std::align_val_t{alignment});
    return static_cast<std::byte*>(std::memset(memory, 0, bytes));
  }
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

}  // namespace

Pages::Pages(size_t bytes, size_t alignment)
    : memory_(Allocate(bytes, alignment), Release{bytes, alignment}) {}

void Pages::Release::operator()(std::byte* memory) const {
  if (bytes < kMappedFrom) {
    ::operator delete(memory, std::align_val_t{alignment});
  } else {
    munmap(memory, bytes);
  }
}

}  // namespace piste::state
