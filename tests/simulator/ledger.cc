#include "simulator/ledger.h"

#include <fmt/core.h>

#include <sstream>
#include <stdexcept>
#include <utility>

#include <piste/piste.h>

#include "state/journal_keys.h"

namespace piste::simulator {
namespace {

constexpr std::string_view kFail = "fail";
constexpr std::string_view kThrow = "throw";
constexpr std::string_view kUnsavable = "unsavable";
constexpr std::string_view kLarge = "large";  // Followed by the number of pieces.

class Ledger : public StreamProcessor<std::string, Deleted<std::string>, int64_t> {
 public:
  explicit Ledger(Topic<std::string> entries) : entries_(std::move(entries)) {}

  absl::Status Restore(Partition& /*partition*/) override {
    count_ = saved_count_.Get();
    return absl::OkStatus();
  }

  absl::Status Flush(const Checkpoint& /*checkpoint*/) override {
    *saved_count_.Mutable() = count_;
    return absl::OkStatus();
  }

  // A command that fails does all its damage first.
  absl::Status Process(const std::string& command, Context& context) override {
    absl::Status published = PublishEntry(context, command == kSurvey);
    if (command == kSow) Sow(context.key());
    if (command == kWeed) Weed();
    std::string* row = rows_.Mutable(context.key());
    *row = NextRow(*row, command);
    if (command == kThrow) throw std::runtime_error("as commanded");
    if (command == kUnsavable) rows_.Put(std::string(state::kMaxKeyBytes + 1, 'k'), "");
    return command == kFail ? absl::InternalError("as commanded") : std::move(published);
  }

  absl::Status Process(const Deleted<std::string>& /*tombstone*/, Context& context) override {
    absl::Status published = PublishEntry(context, false);
    rows_.Erase(context.key());
    return published;
  }

  absl::Status Process(const int64_t& amount, Context& context) override {
    return Process(AmountCommand(amount), context);
  }

 private:
  void Sow(std::string_view key) {
    for (int number = 0; number < kSownRows; ++number) {
      std::string* row = rows_.Mutable(SownKey(key, number));
      *row = NextRow(*row, SownKey(key, number));
    }
  }

  void Weed() {
    for (const auto& [key, row] : rows_) {
      // A row that cannot be saved stays, or its command would not fail.
      if (IsWeed(row) && key.size() <= state::kMaxKeyBytes) rows_.Erase(key);
    }
  }

  absl::Status PublishEntry(Context& context, bool survey) {
    const std::string surveyed = survey ? Survey(rows_) : "";
    const std::string* row = survey ? &surveyed : rows_.Find(context.key());
    const Entry entry{.partition = context.partition(),
                      .number = ++count_,
                      .topic = std::string(context.topic()),
                      .offset = context.offset(),
                      .rows = rows_.size(),
                      .former_row = row != nullptr ? Digest(*row) : 0};
    return context.Publish(entries_, context.key(), entry.ToString());
  }

  Table<std::string> rows_{this, "rows"};
  int64_t count_ = 0;
  Value<int64_t> saved_count_{this, "count"};
  Topic<std::string> entries_;
};

class Audit : public StreamProcessor<std::string> {
 public:
  explicit Audit(Topic<std::string> audits) : audits_(std::move(audits)) {}

  absl::Status Process(const std::string& entry, Context& context) override {
    std::string* history = histories_.Mutable(context.key());
    *history = NextRow(*history, entry);
    return context.Publish(audits_, context.key(), *history);
  }

 private:
  Table<std::string> histories_{this, "histories"};
  Topic<std::string> audits_;
};

}  // namespace

void WireLedger(App& app) {
  const auto commands = app.Register<std::string>(kCommands);
  const auto amounts = app.Register<int64_t>(kAmounts);
  const auto entries = app.Register<std::string>(kEntries);
  app.Stream<Ledger>("ledger", {commands, amounts}, entries);
  app.Stream<Audit>("audit", {entries}, app.Register<std::string>(kAudits));
}

std::optional<std::string> InventValue(std::string_view topic, bool large_rows, Dice& dice) {
  if (topic == kAmounts) {
    if (dice.OneIn(40)) return "not a number";
    std::string bytes;
    Codec<int64_t>::Encode(dice.Below(1000), &bytes).IgnoreError();
    return bytes;
  }
  if (dice.OneIn(25)) return std::string(dice.Pick({kFail, kThrow, kUnsavable}));
  if (dice.OneIn(15)) return std::string(dice.Pick({kSow, kWeed, kSurvey}));
  if (dice.OneIn(4)) return std::nullopt;
  if (large_rows && dice.OneIn(8)) return fmt::format("{}{}", kLarge, dice.Between(2, 3));
  return fmt::format("put{}", dice.Below(1000));
}

bool Fails(std::string_view topic, const std::optional<std::string>& value) {
  if (topic == kAmounts) return value->size() != sizeof(int64_t);
  return value == kFail || value == kThrow || value == kUnsavable;
}

std::optional<Entry> Entry::Parse(const std::string& text) {
  Entry entry;
  std::istringstream in(text);
  in >> entry.partition >> entry.number >> entry.topic >> entry.offset >> entry.rows >>
      entry.former_row;
  return in ? std::optional(entry) : std::nullopt;
}

std::string Entry::ToString() const {
  return fmt::format("{} {} {} {} {} {}", partition, number, topic, offset, rows, former_row);
}

size_t Digest(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

std::string NextRow(std::string_view row, std::string_view command) {
  const size_t digest = Digest(row) * 31 + Digest(command);
  std::string next = std::to_string(digest);
  if (command.starts_with(kLarge)) {
    const size_t full_pieces = command.back() - '1';
    next.append(full_pieces * state::kPieceBytes, static_cast<char>(digest));
  }
  return next;
}

std::string SownKey(std::string_view key, int number) { return fmt::format("{}.{}", key, number); }

bool IsWeed(std::string_view row) { return Digest(row) % 4 != 0; }

std::string AmountCommand(int64_t amount) { return fmt::format("add{}", amount); }

}  // namespace piste::simulator
