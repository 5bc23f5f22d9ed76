#include "disk/readers.h"

#include <algorithm>
#include <atomic>
#include <latch>
#include <memory>

namespace piste::disk {
namespace {

constexpr size_t kReaders = 7;
// Gets that are made together share the work of finding each file's filter.
constexpr size_t kQueriesPerRead = 8;

// A thread that wakes late finds nothing left, and so uses neither the queries nor `read`.
struct SharedReads {
  SharedReads(std::span<state::RowQuery> queries, Readers::Read read)
      : queries(queries), read(read), unanswered(std::ssize(queries)) {}

  void Work() {
    for (size_t from; (from = next.fetch_add(kQueriesPerRead)) < queries.size();) {
      const size_t count = std::min(kQueriesPerRead, queries.size() - from);
      read(queries.subspan(from, count));
      unanswered.count_down(static_cast<ptrdiff_t>(count));
    }
  }

  const std::span<state::RowQuery> queries;
  const Readers::Read read;
  std::atomic<size_t> next = 0;
  std::latch unanswered;
};

}  // namespace

void Readers::Share(std::span<state::RowQuery> queries, Read read) {
  const auto reads = std::make_shared<SharedReads>(queries, read);
  for (size_t i = 0; i < kReaders && (i + 1) * kQueriesPerRead < queries.size(); ++i) {
    std::call_once(started_, [&] { lanes_.resize(kReaders); });
    lanes_[i].Post([reads] { reads->Work(); });
  }
  reads->Work();
  reads->unanswered.wait();
}

}  // namespace piste::disk
