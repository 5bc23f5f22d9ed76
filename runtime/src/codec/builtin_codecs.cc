#include <piste/internal/builtin_codecs.h>

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <climits>

#include <piste/internal/wiring.h>

#include "codec/wire.h"

namespace piste::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// Strings may hold invalid UTF-8, and a recursive type may nest beyond the parser's limit. Any type
// that nests this deep is taken for recursive.
constexpr int kPlainDepth = 8;

bool HasRiskyField(const Descriptor& type, int depth) {
  if (depth > kPlainDepth || type.extension_range_count() > 0) return true;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor& field = *type.field(i);
    if (field.type() == FieldDescriptor::TYPE_STRING) return true;
    const Descriptor* nested = field.message_type();
    if (nested != nullptr && HasRiskyField(*nested, depth + 1)) return true;
  }
  return false;
}

std::string TypeOf(const Message& message) { return std::string(message.GetTypeName()); }

absl::Status MissingFields(const Message& message) {
  return absl::InvalidArgumentError(fmt::format("{} lacks required fields: {}", TypeOf(message),
                                                message.InitializationErrorString()));
}

}  // namespace

bool MayWriteUnreadable(const Message& prototype) {
  const auto* full = dynamic_cast<const google::protobuf::Message*>(&prototype);
  return full == nullptr || HasRiskyField(*full->GetDescriptor(), 0);
}

absl::Status EncodeMessage(const Message& message, Message* probe, std::string* bytes) {
  if (!message.IsInitialized()) return MissingFields(message);
  if (!message.AppendPartialToString(bytes)) {
    return absl::InvalidArgumentError(
        fmt::format("{} is over protobuf's limit of 2 GiB", TypeOf(message)));
  }
  if (probe != nullptr && !probe->ParsePartialFromString(*bytes)) {
    return absl::InvalidArgumentError(
        fmt::format("{} could never be read again: a string field is not UTF-8 (make it `bytes`), "
                    "or messages nest deeper than 100",
                    TypeOf(message)));
  }
  return absl::OkStatus();
}

absl::Status DecodeMessage(std::string_view bytes, Message* message) {
  if (bytes.size() > INT_MAX ||
      !message->ParsePartialFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    return absl::InvalidArgumentError(
        fmt::format("its {} bytes do not decode as {}{}", bytes.size(), TypeOf(*message),
                    codec::LooksFramed(bytes) ? ". They start as Confluent's framing does, which "
                                                "piste::Protobuf().Framed() reads"
                                              : ""));
  }
  return message->IsInitialized() ? absl::OkStatus() : MissingFields(*message);
}

absl::Status WrongSizeForNumber(std::string_view type, size_t expected, size_t actual) {
  return absl::InvalidArgumentError(
      fmt::format("its {} bytes do not decode as {}, which takes {}", actual, type, expected));
}

absl::Status NoOverloadForTombstone(std::string_view type) {
  return absl::InvalidArgumentError(
      fmt::format("it is a tombstone. List piste::Deleted<{0}> in StreamProcessor<...>, and add "
                  "the overload Process(const piste::Deleted<{0}>&, piste::Context&)",
                  type));
}

}  // namespace piste::internal
