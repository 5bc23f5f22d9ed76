#include "disk/readers.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <utility>

namespace piste::disk {
namespace {

constexpr size_t kReaders = 7;
// Gets that are made together share the work of finding each file's filter.
constexpr size_t kQueriesPerRead = 8;

}  // namespace

struct Readers::Shared {
  Shared(std::span<state::RowQuery> queries, Read read)
      : queries(queries), read(read), unanswered(std::ssize(queries)) {}

  const std::span<state::RowQuery> queries;
  const Read read;
  std::atomic<size_t> next = 0;
  std::latch unanswered;
};

void Readers::Share(std::span<state::RowQuery> queries, Read read) {
  const auto shared = std::make_shared<Shared>(queries, read);
  Work(shared, 0);
  shared->unanswered.wait();
}

// Each thread wakes the next, so reads that never wait for the disk wake no more than there are
// cores. One that wakes late finds nothing left, and so uses neither the queries nor `read`.
void Readers::Work(const std::shared_ptr<Shared>& shared, size_t next_lane) {
  const size_t all = shared->queries.size();
  bool may_wake = next_lane < kReaders;
  for (size_t from; (from = shared->next.fetch_add(kQueriesPerRead)) < all;) {
    const size_t count = std::min(kQueriesPerRead, all - from);
    if (from + count < all && std::exchange(may_wake, false)) {
      std::call_once(started_, [&] { lanes_.resize(kReaders); });
      lanes_[next_lane].Post([this, shared, next_lane] { Work(shared, next_lane + 1); });
    }
    shared->read(shared->queries.subspan(from, count));
    shared->unanswered.count_down(static_cast<ptrdiff_t>(count));
  }
}

}  // namespace piste::disk
