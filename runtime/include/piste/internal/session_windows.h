#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <piste/internal/fixed_windows.h>

namespace piste::internal {

template <class T>
struct Session {
  Span span;
  int64_t stamp;  // Its end, or if it is late, when it was opened.
  T value{};
};

// One key's open sessions, in the order of their times.
template <class T>
struct SessionList {
  std::vector<Session<T>> open;
};

template <class T>
inline constexpr bool kKeepsAllItReads<SessionList<T>> = kKeepsAllItReads<T>;

template <class T>
class SessionWindows final : DueRows<T, SessionList<T>> {
 public:
  using Merge = std::function<void(T&, const T&)>;

  template <class P>
  SessionWindows(P* owner, std::string_view name, int64_t gap_ms, Merge merge, Lateness lateness)
      : DueRows<T, SessionList<T>>(owner, name, StateKind::kSessions, lateness.grace_ms),
        gap_ms_(gap_ms),
        merge_(std::move(merge)),
        lateness_(lateness) {}

  // Gives whether the time was late: too old to open a session, and in none that is open.
  template <class Change>
  bool Update(std::string_view key, Moment moment, Change& change) {
    const int64_t time = moment.event;
    Span span{time, time + gap_ms_, time + gap_ms_ + lateness_.grace_ms <= moment.closed};
    const auto touches = [&](const Session<T>& session) {
      return session.span.start < time + gap_ms_ && time < session.span.end;
    };
    if (span.late && lateness_.drop) {
      const auto* row = this->FindRow(key);
      if (row == nullptr || std::ranges::none_of(row->value.open, touches)) return true;
    }
    Stamped<SessionList<T>>& row = this->MutableRow(key);
    std::vector<Session<T>>& open = row.value.open;
    auto session = std::ranges::partition_point(
        open, [&](const Session<T>& earlier) { return earlier.span.end <= time; });
    if (session == open.end() || !touches(*session))
      session = open.insert(session, Session<T>{span, moment.clock});
    Widen(*session, span);
    if (const auto next = session + 1; next != open.end() && touches(*next)) {
      Widen(*session, next->span);
      merge_(session->value, next->value);
      open.erase(next);
    }
    Restamp(key, row);
    change(session->value);
    return session->span.late;
  }

 private:
  static void Widen(Session<T>& session, const Span& span) {
    session.span = {std::min(session.span.start, span.start), std::max(session.span.end, span.end),
                    session.span.late && span.late};
    if (!session.span.late) session.stamp = session.span.end;
  }

  static auto FirstToClose(Stamped<SessionList<T>>& row) {
    return std::ranges::min_element(row.value.open, {}, &Session<T>::stamp);
  }

  void Restamp(std::string_view key, Stamped<SessionList<T>>& row) {
    this->rows_->Stamp(key, &row, FirstToClose(row)->stamp);
  }

  int64_t CountTwins(std::string_view key) const override {
    const Stamped<SessionList<T>>& row = *this->FindRow(key);
    return std::ranges::count(row.value.open, row.stamp, &Session<T>::stamp) - 1;
  }

  Due<T> Take(std::string_view key) override {
    Stamped<SessionList<T>>& row = this->MutableRow(key);
    const auto closed = FirstToClose(row);
    Due<T> due = closed->span.With(std::move(closed->value));
    row.value.open.erase(closed);
    if (row.value.open.empty()) {
      this->rows_->Erase(key);
    } else {
      Restamp(key, row);
    }
    return due;
  }

  int64_t gap_ms_;
  Merge merge_;
  Lateness lateness_;
};

}  // namespace piste::internal

// For each session, the last first: its value, the value's size, its span and its stamp.
template <piste::Encodable T>
struct piste::Codec<piste::internal::SessionList<T>> {
  static std::string Name() { return Codec<T>::Name(); }

  static absl::Status Encode(const internal::SessionList<T>& list, std::string* bytes) {
    for (auto session = list.open.rbegin(); session != list.open.rend(); ++session) {
      std::string value;
      if (absl::Status status = Codec<T>::Encode(session->value, &value); !status.ok())
        return status;
      bytes->append(value);
      internal::AppendNumber(std::ssize(value), *bytes);
      session->span.AppendTo(*bytes);
      internal::AppendNumber(session->stamp, *bytes);
    }
    return absl::OkStatus();
  }

  static absl::Status Decode(std::string_view bytes, internal::SessionList<T>* list) {
    do {
      if (bytes.size() < internal::Span::kBytes + 2 * sizeof(int64_t)) return internal::CutShort();
      internal::Session<T>& session = list->open.emplace_back();
      session.stamp = internal::TakeLastNumber(bytes);
      session.span = internal::Span::TakeLast(bytes);
      const auto size = static_cast<size_t>(internal::TakeLastNumber(bytes));
      if (size > bytes.size()) return internal::CutShort();
      absl::Status status = Codec<T>::Decode(bytes.substr(bytes.size() - size), &session.value);
      if (!status.ok()) return status;
      bytes.remove_suffix(size);
    } while (!bytes.empty());
    return absl::OkStatus();
  }
};
