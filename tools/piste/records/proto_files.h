// Message types from .proto files that are read at run time.
#pragma once

#include <absl/status/statusor.h>
#include <google/protobuf/descriptor.h>

#include <map>
#include <string>
#include <vector>

#include "frame/command.h"

namespace piste::command {

// The descriptors last as long as the process, as the JSON mapping needs.
class ProtoFiles {
 public:
  void Declare(Syntax& syntax);
  bool given() const { return !paths_.empty(); }
  absl::Status Load();

  // By its full name. Null if there is none.
  const google::protobuf::Descriptor* Find(const std::string& name) const;
  // As a person would name it: the package may be left out, and so may the name of an only message.
  absl::StatusOr<const google::protobuf::Descriptor*> Choose(const std::string& name) const;

 private:
  std::string ChooseName(const std::string& path);
  absl::Status Build(const std::string& name, const std::string& path);
  absl::Status Import(const std::string& name);

  std::vector<std::string> paths_;
  std::vector<std::string> folders_;
  std::vector<std::string> importers_;
  std::map<std::string, std::string> texts_;  // Of the files that are built, by name.
  std::vector<const google::protobuf::Descriptor*> messages_;  // Of the files that were given.
};

}  // namespace piste::command
