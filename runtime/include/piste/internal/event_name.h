// Events' names at compile time.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <string_view>

namespace piste::internal {

// A string literal as a template's argument.
template <size_t kSize>
struct EventName {
  static_assert(kSize > 1, "An event's name cannot be empty");

  constexpr EventName(const char (&literal)[kSize]) {
    for (size_t i = 0; i < kSize; ++i) text[i] = literal[i];
  }
  constexpr std::string_view view() const { return {text, kSize - 1}; }

  template <size_t kOther>
  constexpr auto operator+(const EventName<kOther>& other) const {
    char both[kSize + kOther - 1]{};
    for (size_t i = 0; i < sizeof(both); ++i)
      both[i] = i < kSize - 1 ? text[i] : other.text[i - (kSize - 1)];
    return EventName<sizeof(both)>(both);
  }

  char text[kSize]{};
};

inline constexpr EventName kErrorPrefix = "event.error.";
// All error events share a schema, and this is its name.
inline constexpr std::string_view kErrorSchema = "event.error";

}  // namespace piste::internal

namespace piste {
template <internal::EventName Name, class T>
struct Event;
}

namespace piste::internal {

template <class T>
inline constexpr bool kIsEvent = false;
template <EventName Name, class T>
inline constexpr bool kIsEvent<Event<Name, T>> = true;

template <class... Es>
constexpr bool HaveDistinctNames() {
  const auto count = [](std::string_view name) { return ((Es::name() == name ? 1 : 0) + ... + 0); };
  return ((count(Es::name()) == 1) && ...);
}

template <class E, class... Es>
constexpr size_t IndexOfEvent() {
  static_assert((std::same_as<E, Es> || ...), "The topic's Events<...> does not list this event");
  constexpr std::array kMatches{std::same_as<E, Es>...};
  size_t index = 0;
  while (index + 1 < kMatches.size() && !kMatches[index]) ++index;
  return index;
}

}  // namespace piste::internal
