#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

namespace piste::registry {

class Registry;
class Schemas;

struct Options {
  std::vector<std::string> urls;  // Of one registry. They are tried in turn.
  std::string user;
  std::string password;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;
  std::string key_password;
  std::chrono::milliseconds timeout{};
  bool auto_register = false;
};

// Over HTTP. Nothing is sent until the first call.
std::shared_ptr<Registry> OpenRemote(const Options& options);

// Null if there is no URL.
std::shared_ptr<Schemas> OpenSchemas(const Options& options);

}  // namespace piste::registry
