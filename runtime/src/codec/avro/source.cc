#include "codec/avro/source.h"

#include "codec/limits.h"
#include "errors.h"

namespace piste::codec::avro {

std::optional<bool> Source::Truth() const {
  if (type_->kind != Type::kBoolean) return std::nullopt;
  return Get(value_.iface->get_boolean) != 0;
}

std::optional<json::Whole> Source::IntegerFromOther() const {
  if (is_string()) return json::WholeNumber(*Bytes());
  const std::optional<double> real = Real();
  return real ? json::WholeNumber(*real) : std::nullopt;
}

std::optional<double> Source::Real() const {
  if (type_->kind == Type::kDouble) return Get(value_.iface->get_double);
  if (type_->kind == Type::kFloat) return Get(value_.iface->get_float);
  if (is_integer()) return static_cast<double>(Long());
  return is_string() ? json::RealNumber(*Bytes()) : std::nullopt;
}

std::optional<json::Seconds> Source::Timestamp() const {
  if (is_string()) return json::ParseTimestamp(*Bytes());
  const int64_t ticks = type_->ticks_per_second;
  if (ticks == 0) return std::nullopt;
  const int64_t number = Long();
  const int64_t rest = number % ticks;
  const json::Seconds time{
      number / ticks - (rest < 0 ? 1 : 0),
      static_cast<int32_t>((rest < 0 ? rest + ticks : rest) * (json::kNanosPerSecond / ticks))};
  return json::IsTimestamp(time) ? std::optional(time) : std::nullopt;
}

std::optional<Source> Source::Find(std::string_view path) const {
  if (path.empty()) return *this;
  const std::string_view wanted = json::TakeName(path);
  for (size_t i = 0, size = is_object() ? Size() : 0; i < size; ++i) {
    if (const Source member(*this, i); member.name_ == wanted) return member.Find(path);
  }
  return std::nullopt;
}

absl::StatusOr<json::Element> Source::AsJson() const {
  std::string text;
  PISTE_RETURN_IF_ERROR(AppendJson(text));
  return json::Parser::OfThisThread().Parse(text);
}

absl::Status Source::AppendJson(std::string& out) const {
  FieldError error;
  return Print(out, error) ? absl::OkStatus() : error.status();
}

bool Source::Print(std::string& out, FieldError& error) const {
  if (out.size() > kMaxValueBytes)
    return error.Set(fmt::format("as JSON it has more than {} bytes", kMaxValueBytes));
  if (is_object() || is_array()) return PrintChildren(out, error);
  if (is_string()) return json::AppendString(*Bytes(), out) || error.Set("it is not UTF-8");
  if (const auto bytes = Bytes()) {
    json::AppendBase64(*bytes, out);
  } else if (is_integer()) {
    json::AppendNumber(Long(), out);
  } else if (const auto real = Real()) {
    json::AppendReal(*real, out);
  } else {
    out += is_null() ? "null" : *Truth() ? "true" : "false";
  }
  return true;
}

bool Source::PrintChildren(std::string& out, FieldError& error) const {
  const auto print = [&](const Source& child) {
    if (!child.Print(out, error)) return false;
    out += ',';
    return true;
  };
  const auto print_item = [&](size_t index, const Source& item) {
    return print(item) || error.InItem(index);
  };
  const auto print_member = [&](std::string_view name, const Source& member) {
    out += json::Quoted(name) + ':';
    return print(member) || (type_->kind == Type::kMap ? error.InEntry(name) : error.InField(name));
  };
  out += is_array() ? '[' : '{';
  if (!(is_array() ? EachItem(print_item) : EachMember(print_member))) return false;
  json::Close(is_array() ? ']' : '}', out);
  return true;
}

std::string Source::Expected(std::string_view what) const {
  if (type_->is_decimal) return "it is a decimal, which is not converted. Make the field `bytes`";
  if (Bytes() && !Text()) return fmt::format("expected {}, not bytes that are not UTF-8", what);
  const absl::StatusOr<json::Element> element = AsJson();
  return element.ok() ? json::Expected(what, *element) : Cause(element.status());
}

std::string Source::WhyNoTimestamp() const {
  if (type_->ticks_per_second != 0) return "it is out of range for a Timestamp";
  return is_integer() ? "its schema does not say that it is a timestamp"
                      : Expected(json::kSomeTimestamp);
}

}  // namespace piste::codec::avro
