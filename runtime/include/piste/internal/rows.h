// The untyped storage behind all state.
#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <piste/codec.h>
#include <piste/internal/stamped.h>

namespace piste {
class Processor;
}

namespace piste::internal {

struct RowType {
  size_t size;
  size_t alignment;
  std::string (*name)();
  void (*construct)(void* value);
  void (*reset)(void* value);
  void (*move)(void* from, void* to);
  void (*destroy)(void* value);
  absl::Status (*encode)(const void* value, std::string* bytes);
  absl::Status (*decode)(std::string_view bytes, void* value);
  // As encode, but quicker where it can leave it to decode to find a fault.
  absl::Status (*stash)(const void* value, std::string* bytes);
  size_t (*heap_bytes)(const void* value, size_t encoded_bytes);
  int64_t* (*stamp)(void* value);  // Null unless it is a Stamped.
  bool keeps_all_it_reads;
};

// What a value holds outside itself. For a type that cannot tell, it is a guess.
template <class T>
size_t HeapBytes(const T& value, size_t encoded_bytes) {
  if constexpr (requires { Codec<T>::HeapBytes(value); }) {
    return Codec<T>::HeapBytes(value);
  } else if constexpr (requires { value.SpaceUsedLong(); }) {
    return std::max(value.SpaceUsedLong(), sizeof(T)) - sizeof(T);
  } else if constexpr (std::same_as<T, std::string>) {
    return value.capacity() < sizeof(T) / 2 ? 0 : value.capacity();
  } else {
    return std::is_trivially_destructible_v<T> ? 0 : 3 * encoded_bytes;
  }
}

template <class T>
size_t HeapBytes(const Stamped<T>& row, size_t encoded_bytes) {
  return HeapBytes(row.value, encoded_bytes);
}

template <class T>
absl::Status Stash(const T& value, std::string* bytes) {
  if constexpr (std::derived_from<Codec<T>, ProtobufCodec<T>>) {
    return EncodeMessage(value, nullptr, bytes);
  } else {
    return Codec<T>::Encode(value, bytes);
  }
}

template <class T>
inline constexpr int64_t* (*kStampOf)(void*) = nullptr;
template <class T>
inline constexpr auto kStampOf<Stamped<T>> =
    +[](void* row) { return &static_cast<Stamped<T>*>(row)->stamp; };

// Whether it is sure to encode again all that it has decoded, as protobuf does with unknown fields.
template <class T>
inline constexpr bool kKeepsAllItReads = std::derived_from<Codec<T>, ProtobufCodec<T>> ||
                                         std::is_arithmetic_v<T> || std::same_as<T, std::string>;
template <class T>
inline constexpr bool kKeepsAllItReads<Stamped<T>> = kKeepsAllItReads<T>;

template <class T>
inline constexpr RowType kRowType = {
    .size = sizeof(T),
    .alignment = alignof(T),
    .name = [] { return std::string(Codec<T>::Name()); },
    .construct = [](void* value) { new (value) T(); },
    .reset = [](void* value) { *static_cast<T*>(value) = T(); },
    .move = [](void* from, void* to) { *static_cast<T*>(to) = std::move(*static_cast<T*>(from)); },
    .destroy = [](void* value) { static_cast<T*>(value)->~T(); },
    .encode = [](const void* value, std::string* bytes) -> absl::Status {
      return Codec<T>::Encode(*static_cast<const T*>(value), bytes);
    },
    .decode = [](std::string_view bytes, void* value) -> absl::Status {
      return Codec<T>::Decode(bytes, static_cast<T*>(value));
    },
    .stash = [](const void* value,
                std::string* bytes) { return Stash(*static_cast<const T*>(value), bytes); },
    .heap_bytes =
        [](const void* value, size_t encoded_bytes) {
          return HeapBytes(*static_cast<const T*>(value), encoded_bytes);
        },
    .stamp = kStampOf<T>,
    .keeps_all_it_reads = kKeepsAllItReads<T>,
};

class Rows {
 public:
  struct Cursor {
    size_t next = 0;
    std::string_view key;
    const void* value = nullptr;  // Null at the end.
  };

  virtual ~Rows() = default;

  virtual const void* Find(std::string_view key) = 0;
  virtual void* Mutable(std::string_view key) = 0;
  virtual bool Erase(std::string_view key) = 0;
  // Sets the stamp of a row that Mutable has just given.
  virtual void Stamp(std::string_view key, void* row, int64_t stamp) = 0;
  virtual size_t size() const = 0;
  virtual void Advance(Cursor& cursor) = 0;
};

enum class StateKind { kTable, kValue, kExpiringTable, kTimers, kWallTimers, kWindows, kSessions };

class StateAccess {
 public:
  static Rows* Declare(Processor* owner, std::string_view name, StateKind kind, const RowType& type,
                       Timing timing = {});
  static std::span<const std::unique_ptr<Rows>> Declared(const Processor& owner);
};

}  // namespace piste::internal
