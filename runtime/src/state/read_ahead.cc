#include "state/read_ahead.h"

#include <algorithm>
#include <string>
#include <utility>

namespace piste::state {
namespace {

constexpr int64_t kMostCredit = 64;

auto FindQuery(std::vector<RowQuery>& queries, std::string_view key) {
  const auto query = std::ranges::lower_bound(queries, key, {}, &RowQuery::key);
  return query != queries.end() && query->key == key ? query : queries.end();
}

}  // namespace

void ReadAhead::Expect(RowSource& source, std::string_view prefix,
                       std::span<std::string_view> keys) {
  std::vector<RowQuery> earlier = std::exchange(queries_, {});
  credit_ -= std::ssize(earlier);
  std::ranges::sort(keys);
  for (const std::string_view key : std::span(keys.begin(), std::ranges::unique(keys).begin())) {
    RowQuery& query = queries_.emplace_back(RowQuery{std::string(prefix).append(key)});
    // A batch that was cut short comes again.
    if (const auto again = FindQuery(earlier, query.key); again != earlier.end()) {
      ++credit_;
      query.found = again->found;
      query.value = std::move(again->value);
    }
  }
  credit_ = std::clamp(credit_, -kMostCredit, kMostCredit);

  if (credit_ > 0) {
    const auto is_answered = [](const RowQuery& query) { return query.found.has_value(); };
    source.Answer(std::ranges::partition(queries_, is_answered));
    std::ranges::sort(queries_, {}, &RowQuery::key);
  }
  bytes_ = 0;
  for (const RowQuery& query : queries_) bytes_ += query.value.size();
}

absl::StatusOr<bool> ReadAhead::Get(RowSource& source, std::string_view key, std::string& value) {
  const auto query = FindQuery(queries_, key);
  if (query == queries_.end()) return source.Get(key, value);
  bytes_ -= query->value.size();
  value = std::move(query->value);
  absl::StatusOr<bool> found = query->found ? *query->found : source.Get(key, value);
  queries_.erase(query);
  // A large row would be read twice.
  credit_ += value.size() <= RowQuery::kMostBytes ? 1 : -1;
  return found;
}

}  // namespace piste::state
