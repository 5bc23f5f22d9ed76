#include "testing/crash_check.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>

#include <piste/event.h>
#include <piste/internal/session_windows.h>

#include "errors.h"

namespace piste::testing {
namespace {

namespace protobuf = google::protobuf;

// For each output and each row, a description of its place and its contents.
using Results = std::map<std::string, std::string>;

std::string Quote(const std::optional<std::string>& bytes) {
  return bytes ? absl::StrCat("\"", absl::CHexEscape(*bytes), "\"") : "null";
}

std::string ShowTime(int64_t millis) {
  return absl::FormatTime(absl::FromUnixMillis(millis), absl::UTCTimeZone());
}

// Equal messages need not have equal bytes, as a map's order is not fixed. Their texts are equal.
// `decode` is given a new message of that type, if there is such a type.
std::string Show(const std::string& type, const std::optional<std::string>& bytes,
                 absl::FunctionRef<bool(protobuf::Message*)> decode) {
  if (int64_t number = 0;
      bytes && type == Codec<int64_t>::Name() && Codec<int64_t>::Decode(*bytes, &number).ok()) {
    return std::to_string(number);
  }
  const protobuf::Descriptor* descriptor =
      protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(type);
  if (!bytes || descriptor == nullptr) return Quote(bytes);
  const std::unique_ptr<protobuf::Message> message(
      protobuf::MessageFactory::generated_factory()->GetPrototype(descriptor)->New());
  protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  return decode(message.get()) && printer.PrintToString(*message, &text) ? "{ " + text + "}"
                                                                         : Quote(bytes);
}

std::string Show(const std::string& type, const std::optional<std::string>& bytes) {
  return Show(type, bytes,
              [&](protobuf::Message* message) { return message->ParseFromString(*bytes); });
}

// JSON and Avro have their maps in order, and may have an envelope that the message lacks.
bool HasProtobufBytes(const Format& format) {
  const Format::Kind kind = format.choices().kind;
  return kind == Format::Kind::kRaw || kind == Format::Kind::kProtobuf;
}

// Nothing if it is none of these events, or holds no protobuf bytes.
std::optional<std::string> ShowEvent(const internal::RegisteredEvents& events,
                                     const std::string& topic, const StoredRecord& record) {
  EventMeta meta;
  if (std::ranges::count(events.topics, topic, &internal::RegisteredTopic::name) == 0 ||
      !HasProtobufBytes(events.declaration.convention.format) ||
      !events.codec->ReadMeta(topic, record.view(), meta).ok())
    return std::nullopt;
  const std::optional<size_t> index = events.codec->Find(meta.name);
  const auto data = index ? events.declaration.events[*index].data : std::nullopt;
  if (!data || data->prototype == nullptr) return std::nullopt;
  return Show(data->name, record.value, [&](protobuf::Message* message) {
    return events.codec->Decode(*index, record.view(), dynamic_cast<void*>(message)).ok();
  });
}

std::string ShowOutput(const internal::Wiring& wiring, const internal::RegisteredTopic& topic,
                       const StoredRecord& record) {
  for (const auto& events : wiring.events) {
    if (auto shown = ShowEvent(*events, topic.name, record)) return *std::move(shown);
  }
  if (topic.transcoder == nullptr) return Show(topic.type, record.value);
  return Show(topic.type, record.value, [&](protobuf::Message* message) {
    return HasProtobufBytes(topic.format) && typeid(*message) == topic.transcoder->identity() &&
           topic.transcoder->Decode(record.view(), dynamic_cast<void*>(message)).ok();
  });
}

// A topic with no type has its values left out, since their bytes alone may differ for no reason.
void CollectTopic(const Sandbox& sandbox, const internal::RegisteredTopic& topic,
                  Results& results) {
  std::map<std::string, size_t> seen;
  for (const auto& [partition, record] : sandbox.Committed(topic.name)) {
    const std::string key = Quote(record.key);
    const std::string place =
        fmt::format("in the topic {}, key {}, record {:3}", topic.name, key, ++seen[key]);
    std::string& text = results[place] =
        topic.type.empty() ? "there" : ShowOutput(sandbox.blueprint().wiring, topic, record);
    for (const Header& header : state::UnpackHeaders(record.packed_headers))
      text += fmt::format(" with {}={}", Quote(header.name), Quote(header.value));
    results[place + "'s timestamp"] = ShowTime(record.timestamp_ms);
  }
}

void CollectOutputs(const Sandbox& sandbox, Results& results) {
  for (const engine::Stream& stream : sandbox.plan().streams) {
    if (!stream.dead_letters.empty()) CollectTopic(sandbox, {.name = stream.dead_letters}, results);
  }
  for (const auto& topic : sandbox.plan().registered) CollectTopic(sandbox, *topic, results);
}

std::string ShowSessions(const std::string& type, std::string_view bytes) {
  internal::SessionList<std::string> list;
  if (!Codec<decltype(list)>::Decode(bytes, &list).ok()) return Quote(std::string(bytes));
  std::string text;
  for (const auto& [span, stamp, value] : list.open)
    text += fmt::format("[{} from {} to {}]", Show(type, value), ShowTime(span.start),
                        ShowTime(span.end));
  return text;
}

std::string ShowRow(const Sandbox::Declaration& declared, std::string_view bytes) {
  using Kind = internal::StateKind;
  const auto& [type, kind] = declared;
  const int64_t stamp =
      kind != Kind::kTable && kind != Kind::kValue ? internal::TakeLastNumber(bytes) : 0;
  if (kind == Kind::kSessions) return ShowSessions(type, bytes);
  const bool is_timer = kind == Kind::kTimers || kind == Kind::kWallTimers;
  return Show(type, std::string(bytes)) + (is_timer ? " due at " + ShowTime(stamp) : "");
}

absl::Status CollectState(const Sandbox& sandbox, const engine::Stream& stream, Results& results) {
  for (const auto& [name, declared] : DeclarationsOf(stream)) {
    for (int32_t partition = 0; partition < stream.partitions; ++partition) {
      PISTE_ASSIGN_OR_RETURN(const auto rows,
                             sandbox.State(stream, partition, name, Stamps::kKept));
      for (const auto& [key, bytes] : rows) {
        results[fmt::format("the row {} of \"{}\" in {}/{}", Quote(key), name, stream.wiring.name,
                            partition)] = ShowRow(declared, bytes);
      }
    }
  }
  return absl::OkStatus();
}

// One record at a time, and what follows from it, so that both runs see the same order.
absl::Status RunToEnd(Sandbox& sandbox, bool crash) {
  while (true) {
    if (crash) {
      PISTE_RETURN_IF_ERROR(sandbox.RunFirst());
      sandbox.Crash();
    }
    PISTE_RETURN_IF_ERROR(sandbox.RunFirst());
    PISTE_RETURN_IF_ERROR(sandbox.Commit());
    if (!sandbox.progressed()) return absl::OkStatus();
    if (!crash) continue;
    sandbox.Crash();
    // Or each takeover would take longer than the one before.
    sandbox.CompactClaims();
  }
}

absl::StatusOr<Results> Replay(Sandbox& original, const DatabaseAccess& database, bool crash) {
  if (database.clear) database.clear();
  // The test's own metrics and observer are not to hear of the copy.
  service::Blueprint blueprint = original.blueprint();
  blueprint.tallies = std::make_shared<engine::Tallies>();
  blueprint.wiring.on_error = nullptr;
  blueprint.settings.policy.exact_clocks = true;
  Sandbox sandbox(blueprint);
  const auto copy_topic = [&](const std::string& name) {
    sandbox.CreateTopic(name, original.kafka().CountPartitions(name));
  };
  for (const auto& topic : original.plan().registered) copy_topic(topic->name);
  for (const Sandbox::Event& event : original.history()) {
    if (const auto* sent = std::get_if<Sandbox::Sent>(&event)) copy_topic(sent->to.topic);
  }
  PISTE_RETURN_IF_ERROR(sandbox.Provision());
  if (crash) sandbox.SpillState();
  PISTE_RETURN_IF_ERROR(RunToEnd(sandbox, crash));
  for (const Sandbox::Event& event : original.history()) {
    if (const auto* sent = std::get_if<Sandbox::Sent>(&event)) {
      PISTE_RETURN_IF_ERROR(sandbox.Send(*sent));
    } else {
      sandbox.MoveClock(std::get<absl::Duration>(event));
    }
    PISTE_RETURN_IF_ERROR(RunToEnd(sandbox, crash));
  }
  Results results;
  if (database.dump) results["the database"] = database.dump();
  CollectOutputs(sandbox, results);
  for (const engine::Stream& stream : sandbox.plan().streams)
    PISTE_RETURN_IF_ERROR(CollectState(sandbox, stream, results));
  return results;
}

}  // namespace

absl::Status CheckCrashes(Sandbox& original, const DatabaseAccess& database) {
  PISTE_RETURN_IF_ERROR(original.Provision());
  if (original.history().empty())
    return absl::FailedPreconditionError("there is nothing to check. Send some records first");
  for (const engine::Stream& stream : original.plan().streams) {
    if (stream.wiring.database == nullptr || (database.clear && database.dump)) continue;
    return absl::FailedPreconditionError(fmt::format(
        "\"{}\" has a database, so CheckCrashes needs functions to clear it and to dump it",
        stream.wiring.name));
  }
  absl::StatusOr<Results> calm = Replay(original, database, false);
  if (!calm.ok()) return Within("without crashes", calm.status());
  absl::StatusOr<Results> crashed = Replay(original, database, true);
  if (!crashed.ok()) return Within("with crashes", crashed.status());

  for (const auto& [place, text] : *calm) crashed->try_emplace(place, "absent");
  for (const auto& [place, text] : *crashed) {
    const std::string& expected = calm->try_emplace(place, "absent").first->second;
    if (text == expected) continue;
    return absl::DataLossError(
        fmt::format("{} is {} without crashes, but {} with them. Keep state in a Table or a Value, "
                    "or save it in Flush and load it in Restore",
                    place, expected, text));
  }
  return absl::OkStatus();
}

}  // namespace piste::testing
