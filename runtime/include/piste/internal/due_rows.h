#pragma once

#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <utility>

#include <piste/due.h>
#include <piste/internal/rows.h>
#include <piste/processor.h>

namespace piste::internal {

// A member of a processor whose rows, of the type Row, come back as Due<T>.
template <class T, class Row = T>
class DueRows : private Expiry {
 public:
  DueRows(const DueRows&) = delete;
  DueRows& operator=(const DueRows&) = delete;

 protected:
  template <class P>
  DueRows(P* owner, std::string_view name, StateKind kind, int64_t delay_ms)
      : rows_(StateAccess::Declare(owner, name, kind, kRowType<Stamped<Row>>, {delay_ms, this})),
        name_(name),
        owner_(*owner) {
    static_assert(std::derived_from<P, Handles<Due<T>>>,
                  "A processor with Timers<T> or Windows<T> must list piste::Due<T> in its "
                  "StreamProcessor<...>");
    handler_ = owner;
  }
  ~DueRows() = default;

  const Stamped<Row>* FindRow(std::string_view row_key) const {
    return static_cast<const Stamped<Row>*>(rows_->Find(row_key));
  }
  Stamped<Row>& MutableRow(std::string_view row_key) {
    return *static_cast<Stamped<Row>*>(rows_->Mutable(row_key));
  }

  Rows* rows_;

 private:
  // Removes what is due from the row.
  virtual Due<T> Take(std::string_view row_key) = 0;

  absl::Status Fire(std::string_view row_key, Context& context) final {
    return Hand(Take(row_key), context);
  }
  absl::Status Discard(std::string_view row_key, Due<std::string>* encoded) final {
    const Due<T> due = Take(row_key);
    *encoded = {{}, name_, due.start, due.end, due.late};
    return Codec<T>::Encode(due.value, &encoded->value);
  }
  absl::Status Refire(const Due<std::string>& encoded, Context& context) final {
    Due<T> due{T(), {}, encoded.start, encoded.end, encoded.late};
    const absl::Status decoded = Codec<T>::Decode(encoded.value, &due.value);
    return decoded.ok() ? Hand(std::move(due), context) : decoded;
  }

  absl::Status Hand(Due<T> due, Context& context) {
    due.name = name_;
    // So that a window can be added to a longer one that it lies in.
    context.event_ms_ = ToMillis(std::max(due.start, due.end - absl::Milliseconds(1)));
    const auto process = [&] { return handler_->Process(due, context); };
    const Hooks* hooks = Hooks::Of(owner_);
    return hooks == nullptr ? process() : hooks->Surround(typeid(due), nullptr, context, process);
  }

  std::string name_;
  const Hookable& owner_;
  Handles<Due<T>>* handler_ = nullptr;
};

}  // namespace piste::internal
