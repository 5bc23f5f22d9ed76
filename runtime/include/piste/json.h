// JSON with no schema, as nlohmann::json, in topics and in state. piste.h leaves this header out,
// since it is slow to compile.
#pragma once

#include <absl/status/status.h>
#include <nlohmann/json.hpp>

#include <string>
#include <string_view>

#include <piste/codec.h>
#include <piste/internal/rows.h>
#include <piste/internal/transcoder.h>

template <>
struct piste::Codec<nlohmann::json> {
  // This lets a type be used with piste::Json() and piste::Avro().
  static constexpr bool kIsJson = true;

  static std::string Name() { return "json"; }

  static absl::Status Encode(const nlohmann::json& value, std::string* bytes) {
    try {
      *bytes = value.dump();
    } catch (const nlohmann::json::exception& error) {
      return absl::InvalidArgumentError(error.what());
    }
    return internal::CheckJson(*bytes);
  }

  static absl::Status Decode(std::string_view bytes, nlohmann::json* value) {
    if (absl::Status checked = internal::CheckJson(bytes); !checked.ok()) return checked;
    try {
      *value = nlohmann::json::parse(bytes);
    } catch (const nlohmann::json::exception& error) {
      return absl::InvalidArgumentError(error.what());
    }
    return absl::OkStatus();
  }

  // For the memory budget.
  static size_t HeapBytes(const nlohmann::json& value) {
    constexpr size_t kMemberBytes = 96;  // A node of a std::map.
    if (value.is_string()) return sizeof(std::string) + value.get_ref<const std::string&>().size();
    if (!value.is_structured()) return 0;
    size_t bytes = sizeof(nlohmann::json::object_t);
    for (auto member = value.begin(); member != value.end(); ++member) {
      bytes += value.is_object() ? kMemberBytes + member.key().size() : sizeof(value);
      bytes += HeapBytes(*member);
    }
    return bytes;
  }
};

template <>
inline constexpr bool piste::internal::kKeepsAllItReads<nlohmann::json> = true;
