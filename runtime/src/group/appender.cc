#include "group/appender.h"

#include "errors.h"

namespace piste::group {
namespace {

// Within Kafka's usual limit. A batch holds one announcement at most.
constexpr size_t kMaxRecordBytes = 1'000'000;

}  // namespace

absl::Status Appender::Connect() {
  if (producer_ != nullptr) return absl::OkStatus();
  PISTE_ASSIGN_OR_RETURN(
      auto opened,
      kafka::Producer::Open(
          site_, {{topic_, {.partitions = 1, .max_record_bytes = kMaxRecordBytes}}}, ""));
  PISTE_RETURN_IF_ERROR(opened->PrepareToAppend());
  producer_ = std::move(opened);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Appender::Append(engine::RecordQueue records) {
  PISTE_RETURN_IF_ERROR(Connect());
  engine::Transaction writes;
  writes.push_back({{topic_, 0}, std::move(records)});
  const absl::StatusOr<engine::Receipt> receipt = producer_->Append(std::move(writes));
  if (receipt.ok()) return receipt->front();
  producer_.reset();
  return receipt.status();
}

}  // namespace piste::group
