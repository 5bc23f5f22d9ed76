#pragma once

#include <string_view>

#include <piste/app.h>

#include "service/planning/blueprint.h"

namespace piste::test {

// Shows what it has been told. Given a name alone, it reads no flags and no environment.
struct OpenApp : App {
  using App::App;
  explicit OpenApp(std::string_view name) : App(name) {}
  using App::blueprint;
};

}  // namespace piste::test
