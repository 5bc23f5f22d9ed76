#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <string_view>

#include "codec/json/document.h"
#include "codec/json/time_text.h"

namespace piste::codec::json {

// A value within a record, as Mapping reads it. Another format whose fields go by name needs only a
// class with these members, as avro::Source is.
class Source {
 public:
  explicit Source(Element element) : element_(element) {}

  bool is_null() const { return element_.is_null(); }
  bool is_string() const { return element_.is_string(); }
  bool is_object() const { return element_.is_object(); }
  bool is_array() const { return element_.is_array(); }

  // Each is absent if the value cannot be read as that.
  std::optional<bool> Truth() const { return As<bool>(element_); }
  std::optional<Whole> Integer() const { return WholeNumber(element_); }
  std::optional<double> Real() const { return RealNumber(element_); }
  std::optional<std::string_view> Text() const { return As<std::string_view>(element_); }
  std::optional<std::string> Bytes() const { return Base64(element_); }
  std::optional<Seconds> Timestamp() const { return ParseTimestamp(Text().value_or("")); }

  // Of an object and of an array. Both stop when `visit` gives false, and then give false.
  bool EachMember(const auto& visit) const {
    const Object object = *As<Object>(element_);
    for (const auto [name, member] : object) {
      if (!visit(name, Source(member))) return false;
    }
    return true;
  }
  bool EachItem(const auto& visit) const {
    const Array array = *As<Array>(element_);
    size_t index = 0;
    for (const Element item : array) {
      if (!visit(index++, Source(item))) return false;
    }
    return true;
  }

  // The empty path leads to the value itself.
  std::optional<Source> Find(std::string_view path) const {
    const std::optional<Element> found = json::Find(element_, path);
    return found ? std::optional(Source(*found)) : std::nullopt;
  }

  // Valid until this thread's Parser is next used.
  absl::StatusOr<Element> AsJson() const { return element_; }
  absl::Status AppendJson(std::string& out) const {
    out += json::Text(element_);
    return absl::OkStatus();
  }

  // For errors.
  static constexpr std::string_view kBytes = "bytes in base64";
  std::string Expected(std::string_view what) const { return json::Expected(what, element_); }
  std::string WhyNoTimestamp() const { return Expected(kSomeTimestamp); }

 private:
  Element element_;
};

}  // namespace piste::codec::json
