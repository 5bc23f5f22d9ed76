#include "state/timetable.h"

#include <algorithm>
#include <utility>

#include "state/row_store.h"

namespace piste::state {
namespace {

constexpr size_t kToleratedEntries = 1024;

}  // namespace

Timetable::Timetable(RowStore& rows, const int64_t& now) : rows_(rows), now_(now) {
  Build();
  rows_.set_timetable(this);
}

Timetable::~Timetable() { rows_.set_timetable(nullptr); }

void Timetable::OnEarlier(std::string_view key, int64_t stamp) {
  // A timer that sets itself again keeps its entry.
  if (!holds_next_ || key != next_.key) agenda_.Add(stamp + rows_.timing().delay_ms, key);
}

const Agenda::Entry* Timetable::NextDue(int64_t now) {
  Agenda::Entry moved{internal::kNever, ""};
  while (holds_next_ || agenda_.TakeDue(now, next_)) {
    // A row that is erased and made again gains an entry each time. One is enough to carry on.
    holds_next_ = next_ != moved;
    if (!holds_next_) continue;
    const int64_t stamp = rows_.StampOf(next_.key);
    const int64_t time = stamp + rows_.timing().delay_ms;
    if (time == next_.time && time <= std::min(now, agenda_.earliest())) return &next_;
    if (stamp != internal::kNever) agenda_.Add(time, next_.key);
    if (time != next_.time) std::swap(moved, next_);
    holds_next_ = false;
  }
  return nullptr;
}

void Timetable::Weed() {
  // Build also walks the rows that have been erased since the last checkpoint.
  const size_t rows = std::max<size_t>(rows_.size(), rows_.arena().end());
  if (agenda_.size() > 2 * rows + kToleratedEntries) Build();
}

void Timetable::Build() {
  agenda_ = {};
  holds_next_ = false;
  rows_.VisitStamps([&](std::string_view key, int64_t stamp) { OnEarlier(key, stamp); });
}

}  // namespace piste::state
