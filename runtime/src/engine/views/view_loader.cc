#include "engine/views/view_loader.h"

#include <algorithm>
#include <array>
#include <utility>

#include <piste/internal/view_link.h>

#include "engine/sharing/crew.h"
#include "engine/task/failures.h"
#include "engine/views/view_rows.h"
#include "errors.h"
#include "state/row_arena.h"

namespace piste::engine {
namespace {

constexpr std::chrono::milliseconds kDecodeAgainAfter(100);
constexpr std::chrono::seconds kOpenAgainAfter(1);
constexpr std::chrono::seconds kLookAgainEvery(3);

// Unavailable means that the same record may decode later.
absl::Status Decode(const ViewPlan& view, const Record& record, void* value) {
  if (view.topic->transcoder != nullptr) return view.topic->transcoder->Decode(record, value);
  return view.type->row.decode(record.value, value);
}

absl::StatusOr<ViewRows::Row> RowOf(const ViewPlan& view, int32_t partition, const Record& record) {
  ViewRows::Row row{.timestamp_ms = record.timestamp_ms, .partition = partition};
  if (IsNull(record.value)) return row;
  absl::Status decoded = Guarded([&] {
    std::shared_ptr<void> value = view.type->make();
    PISTE_RETURN_IF_ERROR(Decode(view, record, value.get()));
    row.value = std::move(value);
    return absl::OkStatus();
  });
  if (IsWorthRetrying(decoded)) return absl::UnavailableError(decoded.message());
  row.kind = decoded.ok() ? ViewRows::Row::kValue : ViewRows::Row::kUnreadable;
  if (!decoded.ok()) {
    row.value = std::make_shared<std::string>(
        fmt::format("the view's record at topic {} partition {} offset {} does not decode: {}",
                    view.name(), partition, record.offset, Cause(decoded)));
  }
  return row;
}

}  // namespace

ViewLoader::ViewLoader(const World& world, const ViewPlan& view, ViewCopy& copy, PartitionId owner)
    : world_(world), view_(view), copy_(copy), owner_(std::move(owner)) {}

ViewLoader::~ViewLoader() {
  copy_.Serve(0, nullptr);
  world_.crew.memory().MoveUnspillable(accounted_bytes_, 0);
}

absl::StatusOr<bool> ViewLoader::Advance(Time now) {
  if (paused_until_ && now < *paused_until_) return false;
  paused_until_.reset();
  if (parts_.empty()) Open();

  bool worked = false;
  absl::Status read;
  for (Part& part : parts_) {
    if (read.ok()) read = Read(part, worked);
  }
  if (read.ok()) {
    warned_of_waiting_ = false;
    ServeTickets(now);
  } else if (IsTransient(read)) {
    WarnOnce(warned_of_waiting_, "waiting to decode a record: " + Cause(read));
    paused_until_ = now + kDecodeAgainAfter;
  } else if (absl::IsDataLoss(read) || absl::IsNotFound(read)) {
    StartOver(read, now);
  } else {
    // Once, so that the worker can still commit and hand over.
    paused_until_ = Time::max();
    copy_.Serve(0, nullptr);
    return Within("the view of " + view_.name(), read);
  }
  Account();
  const bool news = copy_.Serve(read.ok() ? served_ : 0, rows_);
  return worked || news;
}

Time ViewLoader::advance_by() const {
  return paused_until_.value_or(serving_ != 0 ? look_again_at_ : Time::max());
}

void ViewLoader::Open() {
  const int32_t first = view_.global ? 0 : owner_.number;
  const int32_t count = view_.global ? world_.plan.topics.at(view_.name()).partitions : 1;
  rows_ = std::make_shared<ViewRows>(view_.type->row, count > 1);
  stored::InputPosition start;
  start.set_topic(view_.name());
  start.set_next_offset(Feed::kEarliest);
  const Headers headers = view_.topic->reads_headers() ? Headers::kRead : Headers::kLeftOut;
  for (int32_t number = first; number < first + count; ++number) {
    const TopicPartition partition{view_.name(), number};
    parts_.push_back({partition,
                      Feed(world_, {view_.ReaderFor(owner_.processor), number}, start, headers),
                      KeyWitness(world_, owner_.processor, partition)});
    parts_.back().feed.NeverEnd();
  }
}

// Into new rows, since a handler on another thread may be reading the old ones.
void ViewLoader::StartOver(const absl::Status& cause, Time now) {
  paused_until_ = warned_of_loss_ ? now + kOpenAgainAfter : now;
  WarnOnce(warned_of_loss_,
           absl::IsNotFound(cause)
               ? "waiting for its topic to be made again: " + Cause(cause)
               : "loading it anew, as its topic was made again, or has lost unread records");
  parts_.clear();
  rows_.reset();
  served_ = serving_ = 0;
}

absl::Status ViewLoader::Read(Part& part, bool& worked) {
  std::array<Record, state::kBatchSize> room;
  while (true) {
    PISTE_RETURN_IF_ERROR(part.feed.Advance());
    const std::span<const Record> records = part.feed.Peek(room);
    if (records.empty()) return absl::OkStatus();
    part.witness.Examine(records);
    PISTE_RETURN_IF_ERROR(Load(part, records));
    part.feed.Consume(records);
    worked = true;
  }
}

// All of the batch or none.
absl::Status ViewLoader::Load(Part& part, std::span<const Record> records) {
  std::array<ViewRows::Update, state::kBatchSize> updates;
  size_t count = 0;
  for (const Record& record : records) {
    if (IsNull(record.key)) continue;
    PISTE_ASSIGN_OR_RETURN(ViewRows::Row row, RowOf(view_, part.partition.partition, record));
    if (row.kind == ViewRows::Row::kUnreadable && !warned_of_record_) {
      WarnOnce(warned_of_record_,
               *static_cast<const std::string*>(row.value.get()) +
                   ". Looking up such a key fails, until a later record replaces it");
    }
    updates[count++] = {record.key, std::move(row), record.value.size()};
  }
  rows_->Apply(std::span(updates).first(count));
  return absl::OkStatus();
}

// The goal is the high watermark, as committed records may lie behind an open transaction. It is
// measured again now and then, in case the topic has been made again since, and is shorter.
void ViewLoader::ServeTickets(Time now) {
  const bool begins = serving_ == 0;
  if (begins && copy_.demanded() == served_) return;
  if (begins) serving_ = copy_.demanded();
  const bool looks = begins || now >= look_again_at_;
  if (looks) look_again_at_ = now + kLookAgainEvery;

  for (Part& part : parts_) {
    bool measures = begins || (looks && !part.extent.asked() && !part.reached_goal());
    if (begins) {
      part.goal = INT64_MAX;
    } else if (part.extent.ready()) {
      const absl::StatusOr<Extent> extent = part.extent.Take();
      if (extent.ok()) part.goal = std::min(part.goal, extent->end);
      measures = IsTransient(extent.status());
    }
    if (measures) part.extent = world_.log.Measure(part.partition);
  }

  if (std::ranges::all_of(parts_, &Part::reached_goal)) {
    rows_->FinishLoading();
    served_ = std::exchange(serving_, 0);
    warned_of_loss_ = false;
  } else if (looks && !begins) {
    world_.report(Severity::kInfo,
                  fmt::format("{}: loading, {} rows so far", Name(), rows_->size()));
  }
}

void ViewLoader::Account() {
  MemoryBudget& memory = world_.crew.memory();
  const size_t bytes = rows_ != nullptr ? rows_->bytes() : 0;
  if (bytes == accounted_bytes_) return;
  memory.MoveUnspillable(std::exchange(accounted_bytes_, bytes), bytes);
  if (!memory.overrun_by_unspillable() || warned_of_memory_) return;
  world_.crew.NoteFull();
  WarnOnce(warned_of_memory_, "views outgrow the setting `memory`, and cannot spill. Raise it");
}

void ViewLoader::WarnOnce(bool& warned, const std::string& message) const {
  if (!std::exchange(warned, true))
    world_.report(Severity::kWarning, fmt::format("{}: {}", Name(), message));
}

std::string ViewLoader::Name() const {
  return view_.global ? "the global view of " + view_.name()
                      : fmt::format("{}: the view of {}", owner_.ToString(), view_.name());
}

}  // namespace piste::engine
