#include "monitor/look_ups.h"

#include <algorithm>
#include <utility>

#include <piste/internal/fixed_windows.h>

#include "errors.h"

namespace piste::monitor {
namespace {

std::vector<std::string> RowKeysOf(state::RowStore& table, const std::string& key) {
  if (table.kind() != internal::StateKind::kWindows) return {key};
  std::vector<std::string> keys = table.KeysStartingWith(key);
  std::erase_if(keys, [&](const std::string& row_key) {
    return row_key.size() != key.size() + internal::Span::kBytes;
  });
  std::ranges::sort(keys);
  return keys;
}

// If the cache fails to give a spilled row, the task notices before its next call.
Found Read(const engine::Task& task, const LookUp& look_up) {
  std::vector<StoredRow> rows;
  PISTE_RETURN_IF_ERROR(Guarded([&] {
    for (state::RowStore* table : state::StoresOf(task.processor())) {
      if (table->name() != look_up.table) continue;
      for (const std::string& key : RowKeysOf(*table, look_up.key)) {
        const void* value = table->Find(key);
        if (value == nullptr) continue;
        rows.push_back({.key = key});
        PISTE_RETURN_IF_ERROR(table->type().encode(value, &rows.back().bytes));
      }
    }
    return absl::OkStatus();
  }));
  return rows;
}

}  // namespace

void LookUps::Add(const std::shared_ptr<LookUp>& look_up) {
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [](const auto& waiting) { return waiting.expired(); });
  waiting_.push_back(look_up);
  any_waiting_ = true;
}

void LookUps::OnCut(TaskOf task_of) {
  committing_ = true;
  ReadWhatIsIntact(task_of);
}

void LookUps::OnCommitOver(bool committed) {
  committing_ = false;
  for (Reading& reading : std::exchange(read_, {})) {
    if (committed) {
      reading.look_up->answer.set_value(std::move(reading.found));
    } else {
      Add(reading.look_up);
    }
  }
}

engine::Time LookUps::AfterStep(TaskOf task_of) {
  const engine::Time oldest = ReadWhatIsIntact(task_of);
  if (!committing_) OnCommitOver(true);
  return oldest;
}

engine::Time LookUps::ReadWhatIsIntact(TaskOf task_of) {
  engine::Time oldest = engine::Time::max();
  if (!any_waiting_) return oldest;
  std::unique_lock lock(mutex_);
  const auto taken = std::exchange(waiting_, {});
  any_waiting_ = false;
  lock.unlock();

  for (const std::weak_ptr<LookUp>& waiting : taken) {
    const std::shared_ptr<LookUp> look_up = waiting.lock();
    if (look_up == nullptr) continue;
    const engine::Task* task = task_of(look_up->partition);
    if (task == nullptr) {
      look_up->answer.set_value(absl::UnavailableError("it has just stopped running here"));
    } else if (task->intact()) {
      read_.push_back({look_up, Read(*task, *look_up)});
    } else {
      oldest = std::min(oldest, look_up->asked_at);
      Add(look_up);
    }
  }
  return oldest;
}

}  // namespace piste::monitor
