#include "codec/row_json.h"

#include <absl/time/time.h>
#include <fmt/core.h>
#include <google/protobuf/dynamic_message.h>

#include <algorithm>
#include <map>
#include <memory>

#include <piste/internal/session_windows.h>

#include "codec/json/mapping.h"

namespace piste::codec {
namespace {

using google::protobuf::Descriptor;
using internal::Span;
using stored::State;

template <class Number>
bool AppendIfNumber(std::string_view type, std::string_view bytes, std::string& out) {
  Number number{};
  if (type != Codec<Number>::Name() || !Codec<Number>::Decode(bytes, &number).ok()) return false;
  if constexpr (std::is_floating_point_v<Number>) {
    json::AppendReal(number, out);
  } else {
    out += fmt::format("{}", number);
  }
  return true;
}

template <class... Numbers>
bool AppendIfOneOf(const std::tuple<Numbers...>& /*kinds*/, std::string_view type,
                   std::string_view bytes, std::string& out) {
  return (AppendIfNumber<Numbers>(type, bytes, out) || ...);
}

// What all rows of one type need.
struct Decoder {
  explicit Decoder(const Descriptor& type) : shape(json::ShapeOf(type)) {
    static auto& factory = *new google::protobuf::DynamicMessageFactory;
    if (json::CheckSupported(shape).ok()) message.reset(factory.GetPrototype(&type)->New());
  }

  const json::Shape& shape;
  std::unique_ptr<google::protobuf::Message> message;  // Null if JSON cannot show it.
};

// WireToJson needs the bytes as the serialiser writes them, which stored ones need not be.
bool AppendMessage(const Descriptor& type, std::string_view bytes, std::string& out) {
  thread_local std::map<const Descriptor*, Decoder> decoders;
  const auto& [shape, message] = decoders.try_emplace(&type, type).first->second;
  return message != nullptr && internal::DecodeMessage(bytes, message.get()).ok() &&
         json::WireToJson(shape, message->SerializeAsString(), {}, out).ok();
}

bool AppendDecoded(std::string_view type, const Descriptor* message, std::string_view bytes,
                   std::string& out) {
  if (message != nullptr) return AppendMessage(*message, bytes, out);
  if (type == "bytes") return false;
  if (AppendIfOneOf(kNumbers, type, bytes, out)) return true;
  // The user's own codec may write JSON. A bare number may as well be binary.
  const absl::StatusOr<json::Element> root = json::Parser::OfThisThread().Parse(bytes);
  if (!root.ok() || (type != "json" && !root->is_object() && !root->is_array())) return false;
  out += json::ExactText(bytes);
  return true;
}

void AppendValue(std::string_view type, const Descriptor* message, std::string_view bytes,
                 std::string& out) {
  if (std::string decoded; AppendDecoded(type, message, bytes, decoded)) {
    out += "\"value\":" + decoded;
  } else {
    AppendBytesMember("value", bytes, out);
  }
}

void AppendTime(std::string_view name, int64_t millis, std::string& out) {
  if (millis == internal::kNever) return;
  out += fmt::format(
      R"("{}":"{}",)", name,
      absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(millis), absl::UTCTimeZone()));
}

void AppendSpan(const Span& span, std::string& out) {
  AppendTime("start", span.start, out);
  AppendTime("end", span.end, out);
  if (span.late) out += "\"late\":true,";
}

void AppendSessions(std::string_view type, const Descriptor* message, std::string_view bytes,
                    std::string& out) {
  internal::SessionList<std::string> list;
  if (!Codec<decltype(list)>::Decode(bytes, &list).ok())
    return AppendBytesMember("value", bytes, out);
  out += "\"sessions\":[";
  for (const auto& session : list.open) {
    out += '{';
    AppendSpan(session.span, out);
    AppendValue(type, message, session.value, out);
    out += "},";
  }
  json::Close(']', out);
}

}  // namespace

void AppendBytesMember(std::string_view name, std::string_view bytes, std::string& out) {
  const auto is_control = [](unsigned char c) {
    return (c < ' ' && c != '\t' && c != '\n' && c != '\r') || c == 0x7f;
  };
  if (std::string text;
      std::ranges::none_of(bytes, is_control) && json::AppendString(bytes, text)) {
    out += fmt::format("\"{}\":{}", name, text);
  } else {
    out += fmt::format("\"{}_base64\":", name);
    json::AppendBase64(bytes, out);
  }
}

std::string RowToJson(const State& state, std::string_view row_key, std::string_view bytes,
                      const Descriptor* message) {
  const State::Kind kind = state.kind();
  std::string times;
  if (kind == State::WINDOWS && row_key.size() >= Span::kBytes)
    AppendSpan(Span::TakeLast(row_key), times);
  if (kind != State::TABLE && kind != State::VALUE && bytes.size() >= sizeof(int64_t)) {
    const int64_t stamp = internal::TakeLastNumber(bytes);
    if (kind == State::EXPIRING_TABLE) AppendTime("changed", stamp, times);
    if (kind == State::TIMERS || kind == State::WALL_TIMERS) AppendTime("due", stamp, times);
  }

  std::string out = "{";
  AppendBytesMember("key", row_key, out);
  out += ',' + times;
  (kind == State::SESSIONS ? AppendSessions : AppendValue)(state.type(), message, bytes, out);
  return out + '}';
}

}  // namespace piste::codec
