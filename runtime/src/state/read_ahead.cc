#include "state/read_ahead.h"

#include <algorithm>
#include <utility>

namespace piste::state {
namespace {

constexpr int64_t kMostCredit = 64;

}  // namespace

void ReadAhead::Expect(RowSource& source, std::string_view prefix,
                       std::span<const std::string_view> keys) {
  std::vector<RowQuery> earlier = std::exchange(queries_, {});
  std::erase_if(earlier, [](const RowQuery& query) { return query.key.empty(); });
  credit_ -= std::ssize(earlier);
  queries_.reserve(keys.size());
  for (const std::string_view key : keys) {
    RowQuery query{.key = std::string(prefix).append(key)};
    if (std::ranges::count(queries_, query.key, &RowQuery::key) > 0) continue;
    // A batch that was cut short comes again.
    const auto again = std::ranges::find(earlier, query.key, &RowQuery::key);
    if (again != earlier.end()) ++credit_;
    queries_.push_back(again != earlier.end() ? std::exchange(*again, {}) : std::move(query));
  }
  credit_ = std::clamp(credit_, -kMostCredit, kMostCredit);

  const auto is_answered = [](const RowQuery& query) { return query.found.has_value(); };
  if (credit_ > 0) source.Answer(std::ranges::partition(queries_, is_answered));
  bytes_ = 0;
  for (const RowQuery& query : queries_) bytes_ += query.value.size();
}

absl::StatusOr<bool> ReadAhead::Get(RowSource& source, std::string_view key, std::string& value) {
  const auto expected = std::ranges::find(queries_, key, &RowQuery::key);
  if (expected == queries_.end()) return source.Get(key, value);
  RowQuery query = std::exchange(*expected, {});
  bytes_ -= query.value.size();
  value = std::move(query.value);
  absl::StatusOr<bool> found = query.found ? *query.found : source.Get(key, value);
  // A large row would be read twice.
  credit_ += value.size() <= RowQuery::kMostBytes ? 1 : -1;
  return found;
}

}  // namespace piste::state
