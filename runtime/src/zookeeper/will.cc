#include "zookeeper/will.h"

#include <functional>

namespace piste::zookeeper {
namespace {

constexpr std::string_view kKind = "ZooKeeper";

[[gnu::constructor(101)]] void ServeIfWatcher() {
  host::Watcher::Serve(kKind, [](const std::string& servers, const std::string& credentials) {
    Session::End(servers, credentials, {}).IgnoreError();
  });
}

}  // namespace

host::Will::Terms WillTerms(const Options& options) {
  const std::string servers(options.servers());
  return {.kind = kKind,
          .folder = options.sessions_folder,
          .servers = servers,
          .directions = servers,
          .end = std::bind_front(Session::End, servers)};
}

}  // namespace piste::zookeeper
