// The flags that say how a topic's values are written, and the conversion that they choose.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <vector>

#include <piste/context.h>
#include <piste/format.h>

#include "frame/command.h"
#include "records/proto_files.h"
#include "records/value.h"

namespace piste::command {

class TopicFormat {
 public:
  void Declare(Syntax& syntax);
  absl::Status Open(const std::string& topic, const service::Settings& settings);

  // Appends the member "value", or "value_base64". Unavailable is the registry's fault, and any
  // other error the record's.
  absl::Status Print(const internal::Record& record, std::string& out);

  absl::Status PrepareToWrite() { return transcoder_->PrepareToWrite(); }
  absl::Status Encode(codec::json::Element value, ExactText text, std::string& bytes,
                      std::vector<Header>& headers);

 private:
  absl::StatusOr<Format> ChooseFormat();
  absl::StatusOr<std::unique_ptr<Value>> ChooseValue();
  absl::Status CheckNothingIsLost(const internal::Record& record);
  bool has_named_fields() const;

  ProtoFiles protos_;
  std::string type_;
  std::string kind_;
  std::string int64_;
  bool id_in_header_ = false;
  bool ignore_unknown_ = false;
  Format::Choices choices_;

  std::unique_ptr<Value> value_;
  std::shared_ptr<const internal::Transcoder> transcoder_;
  // Reads JSON or Avro as it is, to show what the message would drop.
  std::shared_ptr<const internal::Transcoder> verbatim_;
};

}  // namespace piste::command
