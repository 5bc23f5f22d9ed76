#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "lane.h"
#include "state/row_source.h"

namespace piste::disk {

// Threads that share a caller's reads, so that several wait for the disk at once. They start when
// they are first needed. Any thread may call it.
class Readers {
 public:
  using Read = absl::FunctionRef<void(std::span<state::RowQuery>)>;

  // Gives each query to one call of `read`, and returns when all the calls have.
  void Share(std::span<state::RowQuery> queries, Read read);

 private:
  struct Shared;

  void Work(const std::shared_ptr<Shared>& shared, size_t next_lane);

  std::once_flag started_;
  std::deque<Lane> lanes_;
};

}  // namespace piste::disk
