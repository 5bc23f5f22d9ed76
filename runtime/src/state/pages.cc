#include "state/pages.h"

#include <sys/mman.h>
#include <unistd.h>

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

void Pages::ReleaseFrom(size_t offset) {
  const size_t bytes = memory_.get_deleter().bytes;
  const auto page = static_cast<size_t>(getpagesize());
  const size_t from = (offset + page - 1) / page * page;
  if (bytes >= kMappedFrom && from < bytes) madvise(data() + from, bytes - from, MADV_DONTNEED);
}

void Pages::Release::operator()(std::byte* memory) const {
  if (bytes < kMappedFrom) {
    ::operator delete(memory, std::align_val_t{alignment});
  } else {
    munmap(memory, bytes);
  }
}

}  // namespace piste::state
