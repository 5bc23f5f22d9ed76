#pragma once

#include <cstdint>
#include <string_view>

#include "state/agenda.h"

namespace piste::state {

class RowStore;

// When the rows of one timed table fall due, while a task runs on it. Every row has an entry that
// is not later than the row. A row that is put off or erased leaves its entry as it is, to be
// checked when its time comes, so most changes cost nothing here.
class Timetable {
 public:
  // Reads every row's stamp. `now` is what a table with a TTL stamps its changed rows with.
  Timetable(RowStore& rows, const int64_t& now);
  Timetable(const Timetable&) = delete;
  Timetable& operator=(const Timetable&) = delete;
  ~Timetable();

  // The row is new, or has got an earlier stamp.
  void OnEarlier(std::string_view key, int64_t stamp);

  // No row is due before then.
  int64_t earliest() const {
    return holds_next_ ? std::min(next_.time, agenda_.earliest()) : agenda_.earliest();
  }
  // Between calls of user code: the row that is due first, if any is by `now`. It stays due until
  // it is erased or put off.
  const Agenda::Entry* NextDue(int64_t now);
  // Between calls of user code: drops outdated entries, if there are many.
  void Weed();

  RowStore& rows() const { return rows_; }
  int64_t now() const { return now_; }
  size_t bytes() const { return agenda_.bytes(); }

 private:
  void Build();

  RowStore& rows_;
  const int64_t& now_;
  Agenda agenda_;
  Agenda::Entry next_{};
  bool holds_next_ = false;
};

}  // namespace piste::state
