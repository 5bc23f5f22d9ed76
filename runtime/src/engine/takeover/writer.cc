#include "engine/takeover/writer.h"

#include <utility>

#include "errors.h"

namespace piste::engine {

absl::Status Writer::Advance(bool wanted) {
  if (fencing_.ready()) {
    absl::Status fenced = fencing_.Take();
    if (fenced.ok()) fenced_ = retiring_;
    // If we may not fence it, its claims still stand for whoever may.
    if (!IsTransient(fenced)) retiring_.clear();
    PISTE_RETURN_IF_ERROR(fenced);
  }
  if (retiring()) {
    if (!fencing_.asked()) fencing_ = world_.log.Fence(retiring_);
    return absl::OkStatus();
  }
  if (opening_.ready()) {
    absl::Status opened = opening_.Take();
    if (!opened.ok()) id_.clear();
    return opened;
  }
  if (wanted && id_.empty()) {
    id_ = fmt::format("{}.{}", world_.plan.app, world_.unique_id());
    opening_ = world_.log.OpenWriter(id_);
  }
  return absl::OkStatus();
}

void Writer::Retire() {
  if (ready()) retiring_ = std::exchange(id_, "");
}

}  // namespace piste::engine
