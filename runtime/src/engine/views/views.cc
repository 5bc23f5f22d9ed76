#include "engine/views/views.h"

#include <algorithm>
#include <optional>
#include <utility>

#include <piste/internal/view_link.h>

#include "engine/sharing/crew.h"
#include "engine/views/view_loader.h"
#include "engine/views/view_rows.h"

namespace piste::engine {

// What a View reads from. A co-partitioned one has its own copy and loader.
class PartitionViews::Member final : public internal::ViewSource {
 public:
  Member(const World& world, const ViewPlan& view, PartitionId owner)
      : world_(world),
        view_(view),
        owner_(std::move(owner)),
        copy_(view.global ? world.crew.GlobalView(view.name()) : own_copy_),
        pins_rows_(view.global && world.plan.policy.workers > 1) {}

  const void* Find(std::string_view key) override {
    if (rows_ == nullptr) return nullptr;
    if (!pins_rows_) return rows_->Find(key);
    std::shared_ptr<const void> value = rows_->Pin(key);
    if (value == nullptr) return nullptr;
    return pinned_.emplace_back(std::move(value)).get();
  }
  size_t size() const override { return rows_ != nullptr ? rows_->size() : 0; }

  absl::StatusOr<bool> Load(Time now) {
    pinned_.clear();
    if (view_.global) return false;
    if (!loader_) loader_.emplace(world_, view_, copy_, owner_);
    return loader_->Advance(now);
  }
  // Until it is ready again, the last rows stay for the sake of a Flush.
  bool Refresh() {
    std::shared_ptr<const ViewRows> rows = copy_.RowsFor(ticket_);
    if (rows == nullptr) return false;
    rows_ = std::move(rows);
    return true;
  }
  void Drop() {
    loader_.reset();
    rows_.reset();
    pinned_.clear();
  }
  void CatchUp() { ticket_ = copy_.Demand(); }

  const ViewPlan& view() const { return view_; }
  bool warm() const { return copy_.RowsFor(ViewCopy::kFirstTicket) != nullptr; }
  Time advance_by() const { return loader_ ? loader_->advance_by() : Time::max(); }

 private:
  const World& world_;
  const ViewPlan& view_;
  const PartitionId owner_;
  ViewCopy own_copy_;
  ViewCopy& copy_;
  std::optional<ViewLoader> loader_;
  ViewCopy::Ticket ticket_ = ViewCopy::kFirstTicket;

  std::shared_ptr<const ViewRows> rows_;
  // Another thread may replace a row while a handler holds it.
  const bool pins_rows_;
  std::vector<std::shared_ptr<const void>> pinned_;
};

PartitionViews::PartitionViews(const World& world, const Stream& stream, int32_t number) {
  for (const ViewPlan& view : stream.views)
    members_.push_back(
        std::make_unique<Member>(world, view, PartitionId{stream.wiring.name, number}));
}

PartitionViews::~PartitionViews() = default;

absl::StatusOr<bool> PartitionViews::Advance(Time now) {
  const bool was_ready = std::exchange(ready_, true);
  bool worked = false;
  for (const auto& member : members_) {
    absl::StatusOr<bool> loaded = member->Load(now);
    ready_ &= loaded.ok() && member->Refresh();
    if (!loaded.ok()) return loaded;
    worked |= *loaded;
  }
  return worked || ready_ != was_ready;
}

Time PartitionViews::advance_by() const {
  Time by = Time::max();
  for (const auto& member : members_) by = std::min(by, member->advance_by());
  return by;
}

void PartitionViews::Drop() {
  for (const auto& member : members_) member->Drop();
}

void PartitionViews::CatchUp() {
  for (const auto& member : members_) member->CatchUp();
  ready_ = members_.empty();
}

void PartitionViews::CatchUp(const std::string& topic) {
  for (const auto& member : members_) {
    if (member->view().name() != topic) continue;
    member->CatchUp();
    ready_ = false;
  }
}

bool PartitionViews::warm() const { return std::ranges::all_of(members_, &Member::warm); }

void PartitionViews::Bind(const Processor& processor) const {
  for (const auto& link : internal::ViewLink::Declared(processor)) {
    for (const auto& member : members_) {
      const ViewPlan& view = member->view();
      if (view.name() == link->topic && view.global == link->global &&
          view.type->identity == link->type->identity)
        link->source = member.get();
    }
  }
}

}  // namespace piste::engine
