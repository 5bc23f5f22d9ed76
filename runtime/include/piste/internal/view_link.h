// A View with its type erased, as the engine takes it.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>

#include <piste/internal/rows.h>

namespace piste::internal {

struct ViewType {
  const RowType& row;
  const std::type_info& identity;
  std::shared_ptr<void> (*make)();
};

template <class T>
inline constexpr ViewType kViewType = {
    kRowType<T>, typeid(T), []() -> std::shared_ptr<void> { return std::make_shared<T>(); }};

class ViewSource {
 public:
  virtual ~ViewSource() = default;
  virtual const void* Find(std::string_view key) = 0;
  virtual size_t size() const = 0;
};

struct ViewLink {
  static ViewLink* Declare(Processor* owner, std::string_view topic, bool global,
                           const ViewType& type);
  static std::span<const std::shared_ptr<ViewLink>> Declared(const Processor& owner);

  ViewSource& Source() const {
    if (source == nullptr) ThrowUnbound();
    return *source;
  }
  [[noreturn]] void ThrowUnbound() const;

  std::string topic;
  bool global;
  const ViewType* type;
  ViewSource* source = nullptr;  // Set before the instance's first call.
};

}  // namespace piste::internal
