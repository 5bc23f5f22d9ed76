#pragma once

#include <set>
#include <string>

#include "codec/json/document.h"

namespace piste::registry {

// The full names of a schema's types.
struct AvroNames {
  std::set<std::string> defined;
  std::set<std::string> used;
};

AvroNames NamesInAvro(codec::json::Element schema);

}  // namespace piste::registry
